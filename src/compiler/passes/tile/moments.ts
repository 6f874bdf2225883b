/** Divides the sums of a MOMENTS into parts: stretches for teams, or the tiles of the product that gives its input. */
import { ceilDiv } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { MomentsForm } from '../../schedule/form.js';
import type { Stage } from '../../schedule/group.js';
import type { Machine } from '../../schedule/machine.js';
import { isStaged, type TiledProduct } from '../../schedule/tiling.js';
import { hasShuffles, spreadTeams, vectorWidth } from './teams.js';

/** A thread loads this many vectors at a time, and takes their moments in registers. */
const STRIDE = 8;
const STEPS_IN_A_PART = { gpu: 32, cpu: 512 };
const MOST_PARTS = 1024;

function mergingFor({ anchor }: Stage<'moments'>, parts: number, machine: Machine): MomentsForm['merging'] {
  const tasks = elementCount(anchor.outputs[0].type.shape);
  return spreadTeams(
    { tasks, length: parts, contiguous: true, unrolled: 4, width: 1, results: 1, stride: 1, words: 3 },
    machine,
  );
}

export function momentsForm(stage: Stage<'moments'>, machine: Machine): MomentsForm {
  const { shape } = stage.anchor.inputs[0].type;
  const [outer, length, inner] = shape;
  const width = vectorWidth(stage, machine, inner, elementCount(shape) / STRIDE);
  const steps = Math.max(STEPS_IN_A_PART[machine.style], ceilDiv(length, STRIDE * MOST_PARTS));
  const parts = ceilDiv(length, STRIDE * steps);
  const work = { tasks: (outer * parts * inner) / width, length: steps, contiguous: inner === 1, unrolled: 1 };
  const partial = spreadTeams({ ...work, width, results: 1, stride: STRIDE, words: 1 + 2 * width }, machine);
  return { kind: 'moments', parts, partial, merging: mergingFor(stage, parts, machine) };
}

/** The form in which the tiles write the partial moments, if each thread keeps its columns and a tile its image. */
export function momentsInTiles(
  stage: Stage<'moments'>,
  product: TiledProduct,
  width: number,
  machine: Machine,
): MomentsForm | undefined {
  if (!isStaged(product)) return undefined;
  const { shape, layout } = product;
  const { subgroupSize } = machine.device;
  const across = layout.columns / (layout.spillsApart ? product.tiling.workersN : 1) / width;
  const keepsImage =
    shape.images === 1 || shape.batched || layout.rectangle || elementCount(shape.output) % layout.rows === 0;
  const hasRoom =
    layout.cellBytes === 16 && (layout.threads / subgroupSize) * layout.columns * 16 <= layout.sharedBytes;
  if (!keepsImage || !hasRoom || !hasShuffles(machine, layout.threads) || subgroupSize % across !== 0) return undefined;
  const parts = ((layout.rowTiles / shape.images) * shape.columns) / stage.anchor.inputs[0].type.shape[2];
  return { kind: 'moments', parts, merging: mergingFor(stage, parts, machine) };
}
