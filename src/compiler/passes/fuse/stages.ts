/**
 * Decides which values are stored; everything else is computed inside the kernel that reads it.
 *
 * Nodes are visited from the outputs back, so all readers of a result have their kernel by then. Each leaves a note
 * that says where in that kernel, and how often, it reads. A result joins its readers' kernel if they all read it in
 * the same place and nothing would be computed twice.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { sameShape, type Shape } from '../../../base/shape.js';
import { producersOf, useCounts } from '../../../graph/dataflow.js';
import type { Value } from '../../../graph/ir.js';
import { isLiteral } from '../../../graph/node-builder.js';
import { type Group, groupOf, type Loop, MOST_ADDRESSES, MOST_NODES, stageOf } from '../../schedule/group.js';
import { isAnchor, roleOf, rowOf } from '../../schedule/operation-table.js';
import {
  isPlacingView,
  isWidening,
  movesInnermostAxis,
  type Operation,
  type PlacingView,
  type ReductionNode,
} from '../../schedule/operation.js';
import type { AssembledGraph } from './concat.js';

const MOST_CHAINED_NODES = 24;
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
   * `often`: read again and again.
   */
  readonly reads: 'placed' | 'once' | 'often';
  /** From this space to the output, where `reads` is `placed`. */
  readonly path: readonly PlacingView[];
  readonly views: number;
}

/** Where the readers of a value are. `scattered` means in several spaces. */
type Readers =
  Space | { readonly scattered: true; readonly views: number; readonly inRuns: boolean; readonly often: boolean };

/** What is known of a value that follows from one anchor through operations that only that value needs. */
interface Chain {
  readonly anchor: Operation;
  /** The smallest element along the way, before this value. */
  readonly narrowest: number;
}

const readsOften = (readers: Readers): boolean => ('scattered' in readers ? readers.often : readers.reads === 'often');
const readsInRuns = (readers: Readers): boolean => ('scattered' in readers ? readers.inRuns : !readers.draft.constant);

function merge(a: Readers | undefined, b: Readers): Readers {
  if (!a || a === b) return b;
  const [inRuns, often] = [readsInRuns(a) || readsInRuns(b), readsOften(a) || readsOften(b)];
  return { scattered: true, views: Math.max(a.views, b.views), inRuns, often };
}

/** The one axis along which `shape` is broadcast to fill the space; -1 if it fills it as it is. */
function broadcastAxis(shape: Shape, space: Space): number | undefined {
  const axes = shape.flatMap((extent, axis) => (extent === space.shape[axis] ? [] : [axis]));
  return shape.length !== space.shape.length || axes.length > 1 ? undefined : (axes[0] ?? -1);
}

/** Whether the work on the node's result can join its kernel. */
function leadsOn(node: Operation): boolean {
  return isAnchor(node) && node.outputs.length === 1 && roleOf(node) !== 'special';
}

/** Deeper nodes last. When two products meet in a sum, the later then takes it, and the other can run early. */
function sortByDepth(nodes: readonly Operation[]): Operation[] {
  const depths = new Map<Value, number>();
  const depthOf = (node: Operation): number => depths.get(node.outputs[0])!;
  for (const node of nodes) {
    const before = node.inputs.reduce((deepest, input) => Math.max(deepest, depths.get(input) ?? 0), 0);
    for (const output of node.outputs) depths.set(output, before + (leadsOn(node) ? 1 : 0));
  }
  return [...nodes].sort((a, b) => depthOf(a) - depthOf(b));
}

function findChains(graph: AssembledGraph): Map<Value, Chain> {
  const uses = useCounts(graph);
  /** Every value that follows from one anchor, with the nodes on the way. It is a chain if they leak nothing else. */
  const cones = new Map<Value, Chain & { readonly nodes: ReadonlySet<Operation> }>();
  const chains = new Map<Value, Chain>();
  for (const node of graph.nodes) {
    const [output] = node.outputs;
    if (leadsOn(node)) {
      cones.set(output, { anchor: node, narrowest: Infinity, nodes: new Set([node]) });
      chains.set(output, cones.get(output)!);
    }
    if (roleOf(node) !== 'pointwise' && node.op !== 'RESHAPE') continue;
    const varying = node.inputs.filter((input) => !input.constant && !graph.hoisted.has(input));
    if (
      node.op !== 'RESHAPE' &&
      node.inputs.some((input, i) => varying.includes(input) && rowOf(node).reads(node, i) !== 'in place')
    )
      continue;
    const before = varying.flatMap((input) => cones.get(input) ?? []);
    if (
      before.length === 0 ||
      before.length < varying.length ||
      before.some(({ anchor }) => anchor !== before[0].anchor)
    )
      continue;
    const nodes = new Set([...before.flatMap((cone) => [...cone.nodes]), node]);
    if (nodes.size > MOST_CHAINED_NODES) continue;
    const widths = varying.map((input, i) =>
      Math.min(before[i].narrowest, chains.has(input) ? ELEMENT_BYTES[input.type.element] : Infinity),
    );
    const cone = { anchor: before[0].anchor, narrowest: Math.min(...widths), nodes };
    cones.set(output, cone);
    const inner = useCounts({ nodes: [...nodes], outputs: [] });
    if ([...nodes].every((each) => each === node || inner.get(each.outputs[0]) === uses.get(each.outputs[0])))
      chains.set(output, cone);
  }
  return chains;
}

class Fuser {
  readonly drafts: Draft[] = [];
  readonly stored: Set<Value>;
  private readonly readers = new Map<Value, Readers>();
  private readonly chains: Map<Value, Chain>;

  constructor(
    private readonly graph: AssembledGraph,
    private readonly enabled: boolean,
  ) {
    this.stored = new Set([...graph.outputs, ...graph.placements.keys()]);
    this.chains = findChains(graph);
  }

  visit(node: Operation): void {
    const [output] = node.outputs;
    if (this.graph.assembled.has(node)) return void this.stored.add(output);
    const readers = this.readers.get(output);
    if (readers && !this.stored.has(output) && this.joins(node, readers)) return this.enter(node, readers);

    const constant = node.outputs.every((value) => this.graph.hoisted.has(value));
    const draft: Draft = { root: node, constant, operands: new Set(), size: 0 };
    this.drafts.push(draft);
    for (const value of node.outputs) this.stored.add(value);
    this.enter(node, { draft, shape: output.type.shape, reads: 'placed', path: [], views: 0 });
  }

  private joins(node: Operation, readers: Readers): boolean {
    const role = roleOf(node);
    const [output] = node.outputs;
    if (role === 'view' && node.op !== 'CONCAT')
      return readers.views < MOST_VIEWS_IN_A_ROW && !this.isSlowView(node, readers);
    // Like a view, it is cheaper to repeat than to store.
    const isFree =
      this.enabled && isWidening(node) && !this.graph.hoisted.has(output) && readers.views < MOST_VIEWS_IN_A_ROW;
    if (isFree && ('scattered' in readers || readsOften(readers))) return true;
    if ('scattered' in readers || (isAnchor(node) && !leadsOn(node))) return false;
    const { draft } = readers;
    const added = new Set(node.inputs.filter((input) => !isLiteral(input) && !draft.operands.has(input)));
    if (draft.size >= MOST_NODES || draft.operands.size + added.size > MOST_ADDRESSES) return false;
    if (role === 'view') return readers.views < MOST_VIEWS_IN_A_ROW;
    if (!this.enabled || readers.reads === 'often' || this.graph.hoisted.has(output) !== draft.constant) return false;

    const axis = broadcastAxis(output.type.shape, readers);
    if (axis === undefined) return false;
    if (role === 'reduction') return this.admitsReduction(node as ReductionNode, readers, axis);
    const chain = this.chains.get(output);
    if (
      chain &&
      axis === -1 &&
      readers.reads === 'placed' &&
      !draft.rows &&
      (draft.anchor ?? chain.anchor) === chain.anchor
    ) {
      draft.anchor = chain.anchor;
      return true;
    }
    // An anchor that cannot join ends its own kernel at the chain's narrowest value, or at the sum that follows it.
    const isSum =
      draft.anchor &&
      node.inputs.every((input) => this.chains.has(input) && sameShape(input.type.shape, output.type.shape));
    const ended = chain ? [chain] : isSum ? node.inputs.map((input) => this.chains.get(input)!) : [];
    return ended.length === 0 || ended.some(({ narrowest }) => narrowest < ELEMENT_BYTES[output.type.element]);
  }

  /** Such a view is stored, so that its readers load whole vectors. That of a constant costs nothing in a run. */
  private isSlowView(node: Operation, readers: Readers): boolean {
    const isHoistable = this.graph.hoisted.has(node.outputs[0]) && readsInRuns(readers);
    return (
      movesInnermostAxis(node) &&
      (isHoistable || (readsOften(readers) && node.outputs[0].type.shape.at(-1)! >= FEW_CHANNELS))
    );
  }

  private admitsReduction(node: ReductionNode, space: Space, broadcast: number): boolean {
    const { anchor, rows } = space.draft;
    const { axis } = node.attributes;
    if (anchor) return false;
    // Sums of one tensor and of its squares, say, share their rows.
    const sharesRows =
      rows?.collapsed &&
      space === space.draft.exit &&
      rows.axis === axis &&
      sameShape(rows.space.shape, node.inputs[0].type.shape);
    if (broadcast === -1) return rows ? sharesRows === true : space.reads === 'placed';
    if (broadcast !== axis || !sameShape(node.inputs[0].type.shape, space.shape)) return false;
    return rows ? rows.space === space && rows.axis === axis : space.reads === 'placed';
  }

  /** Makes the node part of the kernel, and tells its inputs how it reads them. */
  private enter(node: Operation, readers: Readers): void {
    const read = (input: Value, where: Readers): unknown =>
      this.readers.set(input, merge(this.readers.get(input), where));
    if ('scattered' in readers) {
      return void read(node.inputs[0], {
        ...readers,
        views: readers.views + 1,
        often: readers.often || rowOf(node).reads(node, 0) === 'often',
      });
    }
    const { draft } = readers;
    draft.size++;
    draft.operands.delete(node.outputs[0]);
    for (const input of node.inputs) if (!isLiteral(input)) draft.operands.add(input);

    const role = roleOf(node);
    if (isAnchor(node)) [draft.anchor, draft.exit] = [node, readers];
    if (role === 'reduction') return void read(node.inputs[0], this.rowsFor(node as ReductionNode, readers));
    node.inputs.forEach((input, position) => read(input, inputSpace(node, position, readers)));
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

/** How a node that is read in `space` reads one of its own inputs. */
function inputSpace(node: Operation, position: number, space: Space): Space {
  const { shape } = node.inputs[position].type;
  const within = (reads: Space['reads'], views: number = 0): Space => ({ ...space, shape, reads, path: [], views });
  const reading = rowOf(node).reads(node, position);
  if (roleOf(node) === 'view') {
    // A broadcast view is read again for each position along the axes that it lacks.
    const often = space.reads === 'often' || reading === 'often' || !sameShape(node.outputs[0].type.shape, space.shape);
    if (often || space.reads !== 'placed' || !isPlacingView(node))
      return within(often ? 'often' : 'once', space.views + 1);
    return { ...within('placed', space.views + 1), path: [node, ...space.path] };
  }
  return reading === 'in place' ? space : within(reading);
}

function loopOf({ root, anchor, rows, exit }: Draft): Loop {
  if (rows)
    return {
      kind: 'rows',
      shape: rows.space.shape,
      axis: rows.axis,
      reductions: rows.reductions,
      collapsed: rows.collapsed,
    };
  // An anchor that was promised a place, and did not take it, has set no exit.
  return anchor && exit
    ? ({ kind: roleOf(anchor), anchor } as Loop)
    : { kind: 'map', shape: root.outputs[0].type.shape };
}

/** A group of one stage for each stored value, after those that it reads from. With `enabled` false, only views are fused. */
export function formStages(graph: AssembledGraph, enabled: boolean): Group[] {
  const fuser = new Fuser(graph, enabled);
  for (const node of sortByDepth(graph.nodes).reverse()) fuser.visit(node);
  const { drafts, stored } = fuser;
  const producers = producersOf(graph.nodes);
  return drafts.reverse().map((draft) => {
    const { root, exit, constant } = draft;
    const producerOf = (value: Value): Operation | undefined =>
      stored.has(value) && !root.outputs.includes(value) ? undefined : producers.get(value);
    const exits = root.outputs.map((value) => ({ value, path: exit?.path ?? [] }));
    return groupOf([stageOf(loopOf(draft), producerOf, exits)], constant);
  });
}
