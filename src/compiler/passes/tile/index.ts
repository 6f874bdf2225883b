/** Gives each group its form: how its work is dealt out to workgroups and threads. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { invariant, UnsupportedError } from '../../../base/errors.js';
import { ceilDiv, gcd } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { Form, TiledGroup, TilesForm, TranspositionForm } from '../../schedule/form.js';
import { type Group, MOST_ADDRESSES, type Stage } from '../../schedule/group.js';
import type { Machine } from '../../schedule/machine.js';
import { isPlacingView, movesInnermostAxis } from '../../schedule/operation.js';
import { hasFewRows } from '../../schedule/product-shape.js';
import { productKey } from '../../schedule/spelling.js';
import { CPU_STEP, isStaged, type TiledProduct, type VectorProduct } from '../../schedule/tiling.js';
import type { PassContext } from '../context.js';
import type { Hoisting } from '../fuse/hoisting.js';
import { attentionForm } from './attention.js';
import { blockForm, isBlock } from './block.js';
import { chainForm } from './chain.js';
import { momentsForm, momentsInTiles } from './moments.js';
import { followerOf, needsOf } from './needs.js';
import { hasShuffles, keptTeams, rowWork, teamsForm, vectorWidth } from './teams.js';

const TRANSPOSED = { storedBytes: 16, loadedElements: 4, neighbours: 2 };
/** In a smaller tensor, more threads are worth more than fewer loads. */
const FEWEST_TRANSPOSED_ELEMENTS = 2 ** 20;

/** For a large transposition that a map's result follows from, through nothing but views and casts. */
function transpositionForm({ nodes, exits }: Stage<'map'>): TranspositionForm | undefined {
  let [{ value }] = exits;
  for (let position = nodes.length - 1; position >= 0 && exits.length === 1 && exits[0].path.length === 0; position--) {
    const node = nodes[position];
    if (node.outputs[0] !== value) continue;
    if (node.op === 'SLICE' || (!isPlacingView(node) && node.op !== 'CAST')) break;
    [value] = node.inputs;
    if (!movesInnermostAxis(node)) continue;
    const [from, { element, shape }] = [value.type.shape.at(-1)!, node.outputs[0].type];
    if (elementCount(shape) < FEWEST_TRANSPOSED_ELEMENTS || from % 2 !== 0 || shape.at(-1)! % 2 !== 0) break;
    const stored = gcd(shape.at(-1)!, TRANSPOSED.storedBytes / ELEMENT_BYTES[element]);
    const [loaded, neighbours] = [
      gcd(from, TRANSPOSED.loadedElements),
      gcd(shape.at(-1)! / stored, TRANSPOSED.neighbours),
    ];
    return { kind: 'transposition', node: position, loaded, stored, neighbours };
  }
  return undefined;
}

export function mapForm(stage: Stage<'map'>, machine: Machine): Form {
  const elements = elementCount(stage.shape);
  return transpositionForm(stage) ?? { kind: 'map', width: vectorWidth(stage, machine, elements, elements) };
}

function specialForm(stage: Stage<'special'>, machine: Machine): Form {
  const { op, inputs, outputs } = stage.anchor;
  const elements = elementCount(outputs[0].type.shape);
  if (op === 'FFT2D' || op === 'RFFT2D') return { kind: 'fourier' };
  if (op === 'SCATTER') {
    const updateWidth = vectorWidth(stage, machine, outputs[0].type.shape[2], elementCount(inputs[2].type.shape));
    return { kind: 'scatter', copyWidth: vectorWidth(stage, machine, elements, elements), updateWidth };
  }
  invariant(op === 'MIN_SAD' || op === 'MIN_SAD_COST' || op === 'RAW_SAD', `${op} has no kernel`);
  // The result holds two components for each block.
  return { kind: 'motion', sharers: ceilDiv(machine.threadsToFill, elements / 2) };
}

/** The neighbouring results that a thread finishes and stores as one vector. They never straddle the last column. */
function resultWidth({ exits }: Stage, product: Exclude<TiledProduct, VectorProduct>): number {
  const { shape, layout } = product;
  const isNarrow = ELEMENT_BYTES[exits[0].value.type.element] < 4;
  const isWide = isStaged(product) && isNarrow && product.layout.spilledRows * layout.columns >= 8 * layout.threads;
  return gcd(gcd(shape.columns, layout.columns), isWide ? 8 : CPU_STEP);
}

function tilesForm(
  stages: readonly Stage[],
  stage: Stage<'product'>,
  product: Exclude<TiledProduct, VectorProduct>,
  machine: Machine,
): TilesForm {
  const [first, last] = [stages[0], stages[stages.length - 1]];
  const { threads, rows } = product.layout;
  const width = resultWidth(stage, product);
  const moments =
    last.kind === 'moments' ? (momentsInTiles(last, product, width, machine) ?? momentsForm(last, machine)) : undefined;
  const work =
    first.kind === 'rows' &&
    rowWork(first, { ...machine, style: 'gpu', threadsToFill: threads }, first.shape, first.axis);
  const shuffles = hasShuffles(machine, threads) && (work !== false || (moments !== undefined && !moments.partial));
  // The tile leaves no shared memory for an exchange, so a team is a part of a subgroup, or one thread.
  const teams = work ? keptTeams({ ...work, tasks: rows }, threads, machine) : undefined;
  const statistics = teams && { ...teams, size: Math.min(teams.size, shuffles ? machine.device.subgroupSize : 1) };
  return {
    kind: 'tiles',
    product,
    width,
    subgroups: shuffles || product.engine === 'matrix' || product.engine === 'workgroup',
    statistics,
    moments,
  };
}

function formOf({ stages }: Group, hoisting: Hoisting, context: PassContext): Form {
  const { machine, tiles } = context;
  const [first, last] = [stages[0], stages[stages.length - 1]];
  const tiled = (stage: Stage<'product'>, statistics?: Stage<'rows'>): TiledProduct => {
    const follower = stage === first && last.kind === 'window' ? followerOf(last.anchor) : undefined;
    const shape = { ...stage.anchor.attributes.shape, follower };
    const product = tiles.choose(shape, needsOf(stage, hoisting, machine, statistics));
    if (!product)
      throw new UnsupportedError(`the product ${productKey(shape)} fits no tiling on ${machine.device.name}`);
    return product;
  };
  if (
    stages.length > 1 &&
    stages.every((stage) => stage.kind === 'product' && !hasFewRows(stage.anchor.attributes.shape))
  ) {
    return chainForm(stages as Stage<'product'>[], machine)!;
  }
  if (isBlock(stages)) return blockForm(stages, tiles)!;
  const main = stages.findLast((stage) => stage.kind === 'product');
  if (main) {
    const alone = tiled(main);
    const product = alone.engine !== 'vector' && first.kind === 'rows' ? tiled(main, first) : alone;
    if (product.engine !== 'vector') return tilesForm(stages, main, product, machine);
  }
  if (last.kind === 'map') return mapForm(last, machine);
  if (last.kind === 'attention')
    return attentionForm(last.anchor, context, last.inputs.length + last.exits.length <= MOST_ADDRESSES - 1)!;
  if (last.kind === 'moments') return momentsForm(last, machine);
  if (last.kind === 'special') return specialForm(last, machine);
  return teamsForm(stages, machine, (stage) =>
    stage.kind === 'product' ? (tiled(stage) as VectorProduct) : undefined,
  );
}

export function tile(groups: readonly Group[], hoisting: Hoisting, context: PassContext): TiledGroup[] {
  return groups.map((group) => ({ ...group, form: formOf(group, hoisting, context) }));
}
