/**
 * Gives each tiled product its weights in the order in which its tiles read them. That order is a chain of views. Tiles
 * read through it where the weights are narrow or already lie well; otherwise a kernel of its own stores a copy.
 */
import { ELEMENT_BYTES } from '../../base/element.js';
import { elementCount } from '../../base/shape.js';
import { readersOf } from '../../graph/dataflow.js';
import type { Value } from '../../graph/ir.js';
import { NodeBuilder } from '../../graph/node-builder.js';
import type { TiledGroup } from '../schedule/form.js';
import { groupOf, type Stage, stageOf } from '../schedule/group.js';
import { roleOf } from '../schedule/operation-table.js';
import { movesInnermostAxis, type Operation } from '../schedule/operation.js';
import { depthOf } from '../schedule/product-shape.js';
import { isStaged, type TiledProduct, type VectorProduct } from '../schedule/tiling.js';
import type { PassContext } from './context.js';
import type { AssembledGraph } from './fuse/concat.js';
import { mapForm } from './tile/index.js';
import { nodesOfOperand } from './tile/needs.js';

type Tiled = Exclude<TiledProduct, VectorProduct>;

/** The weights in the order in which the tiles read them, padded with zeros to whole tiles and slabs. */
function packingViews(b: NodeBuilder<Operation>, weights: Value, product: Tiled): Value {
  const { shape, layout } = product;
  const { taps, slab, slabs, columnTiles } = layout;
  const [batches] = weights.type.shape;
  const depth = depthOf(shape) / taps;
  if (product.engine === 'workgroup')
    return b.transpose(b.cast(b.reshape(weights, [batches, shape.columns, depth]), shape.operand), [0, 2, 1]);
  const matrices = product.engine === 'matrix' ? product : undefined;
  const blockColumns = matrices && !matrices.tiling.stageWeights ? matrices.layout.unit.n : layout.columns;
  const blocks = (columnTiles * layout.columns) / blockColumns;
  // CPUs multiply single 32-bit elements fastest, so their weights are widened ahead of time.
  const element = product.engine === 'cpu' ? (shape.accumulator === 'f32' ? 'f32' : 'i32') : shape.operand;
  const run = matrices?.layout.unit.k ?? 4 / ELEMENT_BYTES[element];

  const flat = b.reshape(weights, [batches, shape.columns, taps, depth]);
  const padded = b.padTo(flat, [batches, blocks * blockColumns, taps, slabs * slab], 0);
  const split = b.reshape(padded, [batches, blocks, blockColumns, taps, slabs, slab / run, run]);
  const order = matrices?.tiling.stageWeights ? [0, 1, 4, 2, 3, 5, 6] : [0, 1, 4, 3, 5, 2, 6];
  const ordered = b.cast(b.transpose(split, order), element);
  return b.reshape(ordered, [elementCount(ordered.type.shape)]);
}

/** Staged matrices take whole cells along the depth, and that is how weights lie in most models. */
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
  const mapOf = (stage: Stage<'map'>, constant: boolean): TiledGroup => ({
    ...groupOf([stage], constant),
    form: mapForm(stage, machine),
  });

  const packed = groups.flatMap((group): TiledGroup[] => {
    const stage = group.stages.find((each) => each.kind === 'product');
    if (group.form.kind !== 'tiles' || !stage) return [group];
    const { product } = group.form;
    const [x, weights, ...addends] = stage.anchor.inputs;
    const own = nodesOfOperand(stage, 1);
    const isCopied = !graph.decoded.has(weights) && !liesWell(stage, product);
    // A map that only this product reads is done on the way, so that the weights are not stored twice.
    const [source] = own[0]?.inputs ?? [weights];
    const isSole =
      group.stages.flatMap(({ nodes }) => nodes).filter(({ inputs }) => inputs.includes(source)).length === 1 &&
      source !== x &&
      !addends.includes(source);
    const map = isCopied && isSole && own.every((node) => node.inputs.length === 1) ? maps.get(source) : undefined;
    if (map) absorbed.add(map);

    const b = new NodeBuilder<Operation>();
    for (const node of [...(map?.stages[0].nodes ?? []), ...own]) b.append(node);
    const views = packingViews(b, weights, product);
    const isStored = !b.producerOf(views);
    const anchor = { ...stage.anchor, inputs: [x, views, ...addends] };
    const others = stage.nodes.map((node) => (node === stage.anchor ? anchor : node));
    // A copy has a value of its own, in case the stage computes the same one for another purpose.
    const copy = isCopied && !isStored ? b.copy(views) : undefined;
    if (copy) anchor.inputs[1] = copy;
    const rebuilt = stageOf({ ...stage, anchor }, copy ? others : [...b.all, ...others], stage.exits);
    const stages = group.stages.map((each) => (each === stage ? rebuilt : each));
    const result = { ...group, ...groupOf(stages, group.constant), outputs: group.outputs };
    if (!copy) return [result];
    const copying = stageOf({ kind: 'map', shape: copy.type.shape } as const, b.all, [{ value: copy, path: [] }]);
    return [mapOf(copying, weights.constant !== undefined || graph.hoisted.has(weights)), result];
  });
  return packed.filter((group) => !absorbed.has(group));
}
