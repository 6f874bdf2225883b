/**
 * Gives each tiled product its weights in the order in which its tiles read them. That order is a chain of views. Tiles
 * read through it where the weights are narrow, or arrive at run time and lie well; otherwise a kernel of its own stores a copy.
 */
import { ELEMENT_BYTES, type ElementType } from '../../base/element.js';
import { elementCount, type Shape } from '../../base/shape.js';
import { readersOf } from '../../graph/dataflow.js';
import type { Value } from '../../graph/ir.js';
import { isLiteral, NodeBuilder } from '../../graph/node-builder.js';
import type { Form, TiledGroup, Walk } from '../schedule/form.js';
import { groupOf, type Stage, stageOf } from '../schedule/group.js';
import type { Machine } from '../schedule/machine.js';
import { roleOf } from '../schedule/operation-table.js';
import { movesInnermostAxis, type Operation } from '../schedule/operation.js';
import { depthOf } from '../schedule/product-shape.js';
import { isStaged, type TiledProduct, type Unit, type VectorProduct } from '../schedule/tiling.js';
import type { PassContext } from './context.js';
import type { AssembledGraph } from './fuse/concat.js';
import { runsThrough } from './strides.js';
import { mapForm } from './tile/index.js';
import { nodesOfOperand } from './tile/needs.js';

type Tiled = Exclude<TiledProduct, VectorProduct>;

/** How the tiles read a product's weights. */
interface Order {
  /** The weights as batches, columns, taps and the depth of each tap. */
  readonly shape: Shape;
  /** The columns as tiles and their columns, then the taps, and the depth as slabs, steps and their elements. */
  readonly parts: Shape;
  readonly element: ElementType;
}

const PACKED_ORDER = [0, 1, 4, 3, 5, 2, 6];
const WALKED_ELEMENTS: readonly ElementType[] = ['f32', 'f16', 'bf16', 'i8'];

function orderOf(weights: Value, product: Tiled): Order {
  const { shape, layout } = product;
  const { taps, slab, slabs, columnTiles } = layout;
  const [batches] = weights.type.shape;
  // CPUs multiply single 32-bit elements fastest, so their weights are widened ahead of time.
  const isWidened = product.engine === 'cpu' && !product.layout.isPacked;
  const element = isWidened ? (shape.accumulator === 'f32' ? 'f32' : 'i32') : shape.operand;
  const word = 4 / ELEMENT_BYTES[element];
  // Unstaged matrices take fragments, whose order is the same for every tiling, so that pipelines for other shapes share them.
  const unit = product.engine === 'matrix' && !product.tiling.stageWeights ? product.layout.unit : undefined;
  const run = product.engine === 'matrix' ? slab : word;
  const parts = unit
    ? [batches, (columnTiles * layout.columns) / unit.n, unit.n, taps, 1, (slabs * slab) / unit.k, unit.k]
    : [batches, columnTiles, layout.columns, taps, slabs, slab / run, run];
  return { shape: [batches, shape.columns, taps, depthOf(shape) / taps], parts, element };
}

/** The weights in the order in which the tiles read them, padded with zeros to whole tiles and slabs. */
function packingViews(b: NodeBuilder<Operation>, weights: Value, product: Tiled, order: Order): Value {
  const { shape, parts, element } = order;
  const [batches, columns, taps, depth] = shape;
  if (product.engine === 'workgroup')
    return b.transpose(b.cast(b.reshape(weights, [batches, columns, depth]), element), [0, 2, 1]);
  const whole = [batches, parts[1] * parts[2], taps, elementCount(parts.slice(4))];
  const split = b.reshape(b.padTo(b.reshape(weights, shape), whole, 0), parts);
  const ordered = b.cast(b.transpose(split, PACKED_ORDER), element);
  return b.reshape(ordered, [elementCount(ordered.type.shape)]);
}

/** Undefined unless `chain` only moves and casts a constant, and each of its axes keeps to few runs. */
function walkOf(chain: readonly Operation[], weights: Value, { shape, parts }: Order): Walk | undefined {
  const [source] = chain[0]?.inputs ?? [weights];
  const axes =
    source.constant && !isLiteral(source) && WALKED_ELEMENTS.includes(source.type.element) && runsThrough(chain, shape);
  if (!axes || axes.some((runs, axis) => runs.length > (axis < 3 ? 1 : 2))) return undefined;
  const [outer, inner] = [axes[3].at(-2), axes[3].at(-1)];
  const strides = [...axes.slice(0, 3).map(([run]) => run), outer, inner].map((run) => run?.stride ?? 0);
  return {
    parts: PACKED_ORDER.slice(1).map((axis) => parts[axis]),
    columns: shape[1],
    depth: shape[3],
    inner: inner?.extent ?? 1,
    strides,
  };
}

function packingForm(
  copying: Stage<'map'>,
  product: Tiled,
  order: Order,
  walk: Walk | undefined,
  machine: Machine,
): Form {
  const unit = laneOrderUnit(product);
  const width = unit ? (unit.k * unit.n) / machine.device.subgroupSize : 4 / ELEMENT_BYTES[order.element];
  return unit || walk ? { kind: 'packing', width, unit, walk } : mapForm(copying, machine);
}

function laneOrderUnit(product: Tiled): Unit | undefined {
  return isStaged(product) && product.layout.inLaneOrder ? product.layout.unit : undefined;
}

/** Staged matrices take whole cells along the depth, as the keys of attention lie. */
function liesWell(stage: Stage<'product'>, product: Tiled): boolean {
  if (product.engine !== 'matrix' || !isStaged(product) || !product.tiling.stageWeights) return false;
  const { element } = stage.anchor.inputs[1].type;
  const isAligned = element === product.shape.operand && (product.shape.channels * ELEMENT_BYTES[element]) % 16 === 0;
  return isAligned && nodesOfOperand(stage, 1).every((node) => roleOf(node) === 'view' && !movesInnermostAxis(node));
}

export function pack(groups: readonly TiledGroup[], graph: AssembledGraph, { machine }: PassContext): TiledGroup[] {
  const readers = readersOf(groups);
  const pinned = new Set([...graph.outputs, ...graph.placements.keys()]);
  const maps = new Map<Value, TiledGroup>();
  for (const group of groups) {
    const [value] = group.outputs;
    const isPrivate = group.outputs.length === 1 && !pinned.has(value) && readers.get(value)?.length === 1;
    if (
      isPrivate &&
      group.stages.length === 1 &&
      group.stages[0].kind === 'map' &&
      group.stages[0].exits[0].path.length === 0
    )
      maps.set(value, group);
  }
  const absorbed = new Set<TiledGroup>();
  /** Products that read the same weights in the same order share one copy. */
  const copies = new Map<Value, Map<string, Value>>();

  /** The stage with its weights in order, and the kernel that stores them so, if one does. */
  const packStage = (group: TiledGroup, stage: Stage<'product'>, product: Tiled): [Stage, TiledGroup?] => {
    const [x, weights, ...addends] = stage.anchor.inputs;
    const own = nodesOfOperand(stage, 1);
    const isFixed = weights.constant !== undefined || graph.hoisted.has(weights);
    const isCopied = !graph.decoded.has(weights) && (isFixed || !liesWell(stage, product));
    // A map that only this product reads is done on the way, so that the weights are not stored twice.
    const [source] = own[0]?.inputs ?? [weights];
    const reads = group.stages.flatMap(({ nodes }) => nodes.flatMap(({ inputs }) => inputs));
    const isSole = [source, ...own.map(({ outputs }) => outputs[0])].every(
      (value) => reads.filter((each) => each === value).length === 1,
    );
    const map = isCopied && isSole && own.every((node) => node.inputs.length === 1) ? maps.get(source) : undefined;
    if (map) absorbed.add(map);

    const b = new NodeBuilder<Operation>();
    for (const node of [...(map?.stages[0].nodes ?? []), ...own]) b.append(node);
    const chain = [...b.all];
    const order = orderOf(weights, product);
    const views = packingViews(b, weights, product, order);
    // A copy has a value of its own, in case the stage computes the same one for another purpose.
    const ownCopy = isCopied && (laneOrderUnit(product) ?? b.producerOf(views)) ? b.copy(views) : undefined;
    const known = copies.get(weights) ?? copies.set(weights, new Map()).get(weights)!;
    const key = JSON.stringify([order, laneOrderUnit(product), product.engine === 'workgroup']);
    const copy = ownCopy && (known.get(key) ?? known.set(key, ownCopy).get(key)!);
    const anchor = { ...stage.anchor, inputs: [x, copy ?? views, ...addends] };
    const others = stage.nodes.map((node) => (node === stage.anchor ? anchor : node));
    const rebuilt = stageOf({ ...stage, anchor }, copy ? others : [...b.all, ...others], stage.exits);
    if (!copy || copy !== ownCopy) return [rebuilt];
    const copying = stageOf({ kind: 'map', shape: copy.type.shape } as const, b.all, [{ value: copy, path: [] }]);
    // On a CPU, the divisions of a walk would take longer than compiling a kernel for each shape does.
    const walks = machine.style === 'gpu' && product.engine !== 'workgroup';
    const form = packingForm(copying, product, order, walks ? walkOf(chain, weights, order) : undefined, machine);
    return [rebuilt, { ...groupOf([copying], isFixed), form }];
  };

  const packed = groups.flatMap((group): TiledGroup[] => {
    const { form } = group;
    if (form.kind !== 'tiles' && !('products' in form)) return [group];
    const products = form.kind === 'tiles' ? [form.product] : [...form.products];
    const results = group.stages.map((stage): [Stage, TiledGroup?] =>
      stage.kind === 'product' ? packStage(group, stage, products.shift()!) : [stage],
    );
    const { stages, inputs } = groupOf(
      results.map(([stage]) => stage),
      group.constant,
    );
    return [...results.flatMap(([, copying]) => copying ?? []), { ...group, stages, inputs }];
  });
  return packed.filter((group) => !absorbed.has(group));
}
