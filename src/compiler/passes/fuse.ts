/**
 * Decides which values are stored; everything else is computed inside the kernel that reads it.
 *
 * Nodes are visited from the outputs back, so all readers of a result have their kernel by then. Each leaves a `Use`
 * that says where in that kernel, and how often, it reads. A result joins its readers' kernel if they all read it in
 * the same place and nothing would be computed twice.
 */
import { ELEMENT_BYTES } from '../../base/element.js';
import { sameShape, type Shape } from '../../base/shape.js';
import type { Value } from '../../graph/ir.js';
import { type Group, MOST_INPUTS } from '../schedule/group.js';
import {
  isLiteral,
  isPlacingView,
  type Operation,
  type PlacingView,
  producersOf,
  type ReductionNode,
  roleOf,
  useCounts,
} from '../schedule/operation.js';
import type { AssembledGraph } from './concat.js';

/** Kernels are written by recursion over their nodes. */
const MOST_NODES = 160;
const MOST_VIEWS_IN_A_ROW = 12;
/** Below this many channels, gathering through a transpose is cheaper than a kernel that stores it. */
const FEW_CHANNELS = 8;

interface Draft {
  readonly root: Operation;
  readonly constant: boolean;
  readonly operands: Set<Value>;
  size: number;
  /** The anchor, or the one promised a place because operations on its result have already joined. */
  anchor?: Operation;
  rows?: { readonly space: Space; readonly axis: number; readonly reductions: ReductionNode[]; collapsed: boolean };
  /** The space in which the anchor or the rows give their results. */
  exit?: Space;
}

/** A coordinate system inside a kernel. Elementwise operations stay in one; each view starts another. */
interface Space {
  readonly draft: Draft;
  readonly shape: Shape;
  /**
   * `placed`: each element is read at most once, and its place in the output is known. `once`: read at most once.
   * `often`: read again and again. `gathered`: at positions that leave only a stored tensor to read from.
   */
  readonly reads: 'placed' | 'once' | 'often' | 'gathered';
  /** From this space to the output, where `reads` is `placed`. */
  readonly path: readonly PlacingView[];
  readonly views: number;
}

/** Where the readers of a value are. `scattered` means in several spaces. */
type Use =
  Space | { readonly scattered: true; readonly views: number; readonly stored: boolean; readonly often: boolean };

/** What is known of a value that follows from one anchor through operations that only that value needs. */
interface Chain {
  readonly anchor: Operation;
  /** The smallest element along the way, before this value. */
  readonly narrowest: number;
}

const readsOften = (use: Use): boolean => ('scattered' in use ? use.often : use.reads === 'often');
const needsMemory = (use: Use): boolean => ('scattered' in use ? use.stored : use.reads === 'gathered');

function merge(a: Use | undefined, b: Use): Use {
  if (!a || a === b) return b;
  const [stored, often] = [needsMemory(a) || needsMemory(b), readsOften(a) || readsOften(b)];
  return { scattered: true, views: Math.max(a.views, b.views), stored, often };
}

/** The one axis along which `shape` is broadcast to fill the space; -1 if it fills it as it is. */
function broadcastAxis(shape: Shape, space: Space): number | undefined {
  const axes = shape.flatMap((extent, axis) => (extent === space.shape[axis] ? [] : [axis]));
  return shape.length !== space.shape.length || axes.length > 1 ? undefined : (axes[0] ?? -1);
}

/** Deeper nodes last. When two products meet in a sum, the later then takes it, and the other can run early. */
function sortByDepth(nodes: readonly Operation[]): Operation[] {
  const depths = new Map<Value, number>();
  const depthOf = (node: Operation): number => depths.get(node.outputs[0])!;
  for (const node of nodes) {
    const before = node.inputs.reduce((deepest, input) => Math.max(deepest, depths.get(input) ?? 0), 0);
    for (const output of node.outputs) depths.set(output, before + (roleOf(node) === 'anchor' ? 1 : 0));
  }
  return [...nodes].sort((a, b) => depthOf(a) - depthOf(b));
}

function findChains(graph: AssembledGraph): Map<Value, Chain> {
  const chains = new Map<Value, Chain>();
  const uses = useCounts(graph);
  for (const node of graph.nodes) {
    const [output] = node.outputs;
    const role = roleOf(node);
    if (role === 'anchor') chains.set(output, { anchor: node, narrowest: Infinity });
    const varying = node.inputs.filter((input) => !input.constant && !graph.derived.has(input));
    const chain = varying.length === 1 && uses.get(varying[0]) === 1 ? chains.get(varying[0]) : undefined;
    if (!chain || !(role === 'pointwise' || node.op === 'RESHAPE')) continue;
    chains.set(output, { ...chain, narrowest: Math.min(chain.narrowest, ELEMENT_BYTES[varying[0].type.element]) });
  }
  return chains;
}

/** Workgroup matrices go straight to memory, so such a product's kernel takes only a cast to f16, and copies. */
function workgroupResults(graph: AssembledGraph): Set<Value> {
  const results = new Set<Value>();
  const uses = useCounts(graph);
  for (const node of graph.nodes) {
    const [[input], [output]] = [node.inputs, node.outputs];
    if (node.op === 'PRODUCT' && node.attributes.tiling.engine === 'workgroup') results.add(output);
    if (!results.has(input) || uses.get(input) !== 1) continue;
    const isCopy = node.op === 'RESHAPE' && sameShape(input.type.shape, output.type.shape);
    if (isCopy || (node.op === 'CAST' && output.type.element === 'f16')) results.add(output).delete(input);
  }
  return results;
}

class Fuser {
  readonly drafts: Draft[] = [];
  readonly stored: Set<Value>;
  private readonly uses = new Map<Value, Use>();
  private readonly chains: Map<Value, Chain>;

  constructor(
    private readonly graph: AssembledGraph,
    private readonly enabled: boolean,
  ) {
    this.stored = new Set([...graph.outputs, ...graph.placements.keys(), ...workgroupResults(graph)]);
    this.chains = findChains(graph);
  }

  visit(node: Operation): void {
    const [output] = node.outputs;
    if (this.graph.assembled.has(node)) return void this.stored.add(output);
    const use = this.uses.get(output);
    if (use && !this.stored.has(output) && !needsMemory(use) && this.joins(node, use)) return this.enter(node, use);

    const constant = node.outputs.every((value) => this.graph.derived.has(value));
    const draft: Draft = { root: node, constant, operands: new Set(), size: 0 };
    this.drafts.push(draft);
    for (const value of node.outputs) this.stored.add(value);
    this.enter(node, { draft, shape: output.type.shape, reads: 'placed', path: [], views: 0 });
  }

  private joins(node: Operation, use: Use): boolean {
    const role = roleOf(node);
    const [output] = node.outputs;
    if (role === 'view' && node.op !== 'CONCAT') return use.views < MOST_VIEWS_IN_A_ROW && !this.isSlowView(node, use);
    if ('scattered' in use || role === 'special') return false;
    const { draft } = use;
    const added = new Set(node.inputs.filter((input) => !isLiteral(input) && !draft.operands.has(input)));
    if (draft.size >= MOST_NODES || draft.operands.size + added.size - 1 > MOST_INPUTS) return false;
    if (role === 'view') return use.views < MOST_VIEWS_IN_A_ROW;
    if (!this.enabled || use.reads === 'often' || this.graph.derived.has(output) !== draft.constant) return false;

    const axis = broadcastAxis(output.type.shape, use);
    if (axis === undefined) return false;
    if (role === 'reduction') return this.admitsReduction(node as ReductionNode, use, axis);
    const chain = this.chains.get(output);
    if (
      chain &&
      axis === -1 &&
      use.reads === 'placed' &&
      !draft.rows &&
      (draft.anchor ?? chain.anchor) === chain.anchor
    ) {
      draft.anchor = chain.anchor;
      return true;
    }
    // An anchor that cannot join ends its own kernel at the chain's narrowest value.
    return !chain || chain.narrowest < ELEMENT_BYTES[output.type.element];
  }

  private isSlowView(node: Operation, use: Use): boolean {
    if (node.op !== 'TRANSPOSE' || !readsOften(use)) return false;
    const { perms } = node.attributes;
    return perms[perms.length - 1] !== perms.length - 1 && node.outputs[0].type.shape[perms.length - 1] >= FEW_CHANNELS;
  }

  private admitsReduction(node: ReductionNode, space: Space, broadcast: number): boolean {
    const { anchor, rows } = space.draft;
    const { axis } = node.attributes;
    if (anchor) return false;
    if (broadcast === -1) return !rows && space.reads === 'placed';
    if (broadcast !== axis || !sameShape(node.inputs[0].type.shape, space.shape)) return false;
    return rows ? rows.space === space && rows.axis === axis : space.reads === 'placed';
  }

  /** Makes the node part of the kernel, and tells its inputs how it reads them. */
  private enter(node: Operation, use: Use): void {
    const read = (input: Value, where: Use): unknown => this.uses.set(input, merge(this.uses.get(input), where));
    if ('scattered' in use) {
      return void read(node.inputs[0], { ...use, views: use.views + 1, often: use.often || repeatsElements(node) });
    }
    const { draft } = use;
    draft.size++;
    draft.operands.delete(node.outputs[0]);
    for (const input of node.inputs) if (!isLiteral(input)) draft.operands.add(input);

    const role = roleOf(node);
    if (role === 'anchor' || role === 'special') [draft.anchor, draft.exit] = [node, use];
    if (role === 'reduction') return void read(node.inputs[0], this.rowsFor(node as ReductionNode, use));
    node.inputs.forEach((input, position) => read(input, inputSpace(node, position, use)));
  }

  private rowsFor(node: ReductionNode, space: Space): Space {
    const { draft } = space;
    if (!draft.rows) {
      const { shape } = node.inputs[0].type;
      const collapsed = !sameShape(shape, space.shape);
      const rowSpace: Space = collapsed ? { draft, shape, reads: 'once', path: [], views: 0 } : space;
      draft.rows = { space: rowSpace, axis: node.attributes.axis, reductions: [], collapsed };
      draft.exit = space;
    }
    draft.rows.reductions.unshift(node);
    return draft.rows.space;
  }
}

function repeatsElements(node: Operation): boolean {
  return node.op === 'TILE' || node.op === 'RESIZE';
}

function poolsWholeImage(node: Operation): boolean {
  const [, height, width] = node.outputs[0].type.shape;
  return node.op === 'AVG_POOL2D' && height * width === 1;
}

/** How a node that is read in `space` reads one of its own inputs. */
function inputSpace(node: Operation, position: number, space: Space): Space {
  const { shape } = node.inputs[position].type;
  const within = (reads: Space['reads'], views: number = 0): Space => ({ ...space, shape, reads, path: [], views });
  const role = roleOf(node);
  if (role === 'view') {
    // A broadcast view is read again for each position along the axes that it lacks.
    const often =
      space.reads === 'often' || repeatsElements(node) || !sameShape(node.outputs[0].type.shape, space.shape);
    if (often || space.reads !== 'placed' || !isPlacingView(node))
      return within(often ? 'often' : 'once', space.views + 1);
    return { ...within('placed', space.views + 1), path: [node, ...space.path] };
  }
  if (node.op === 'PRODUCT' && position <= 1 && (position === 1 || node.attributes.tiling.engine === 'workgroup'))
    return within('gathered');
  if (node.op === 'ARGMAX' || poolsWholeImage(node)) return within('once');
  const isParameter = (node.op === 'TABLE' || node.op === 'RESCALE') && position > 0;
  return role === 'pointwise' && node.op !== 'GATHER' && node.op !== 'RESIZE' && !isParameter ? space : within('often');
}

function finish(draft: Draft, stored: ReadonlySet<Value>, producers: ReadonlyMap<Value, Operation>): Group {
  const nodes = new Set<Operation>();
  const inputs = new Set<Value>();
  const collect = (node: Operation): void => {
    if (nodes.has(node)) return;
    for (const input of node.inputs) {
      const producer = stored.has(input) ? undefined : producers.get(input);
      if (producer) collect(producer);
      else if (!isLiteral(input)) inputs.add(input);
    }
    nodes.add(node);
  };
  collect(draft.root);
  const { rows, anchor, constant } = draft;
  return {
    nodes: [...nodes],
    inputs: [...inputs],
    outputs: draft.root.outputs,
    anchor: anchor && nodes.has(anchor) ? anchor : undefined,
    rows: rows && { shape: rows.space.shape, axis: rows.axis, reductions: rows.reductions, collapsed: rows.collapsed },
    path: draft.exit?.path ?? [],
    constant,
  };
}

/** The graph's kernels, each after those that it reads from. With `enabled` false, only views are fused. */
export function fuse(graph: AssembledGraph, enabled: boolean = true): Group[] {
  const fuser = new Fuser(graph, enabled);
  for (const node of sortByDepth(graph.nodes).reverse()) fuser.visit(node);
  const producers = producersOf(graph.nodes);
  return fuser.drafts.reverse().map((draft) => finish(draft, fuser.stored, producers));
}
