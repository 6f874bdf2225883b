/** Works out the form of attention that follows from a choice of its sizes. */
import { ELEMENT_BYTES, isFloat } from '../../../base/element.js';
import { ceilDiv, roundUp } from '../../../base/math.js';
import { nodesBetween, producersOf } from '../../../graph/dataflow.js';
import { type AttentionForm, attentionShape, type ChunkProduct, type Panel } from '../../schedule/attention.js';
import type { Machine } from '../../schedule/machine.js';
import type { AttentionNode } from '../../schedule/operation.js';
import { matrixShapeFor, oddPitch, type Unit } from '../../schedule/tiling.js';
import { hasShuffles } from './teams.js';

export interface AttentionEngine extends Pick<AttentionForm, 'engine' | 'unit' | 'cellBytes'> {
  /** Of the first product, and of the second. */
  readonly operands: readonly ChunkProduct['operand'][];
  /** The threads in a worker. */
  readonly lanes: number;
}

export type AttentionSizes = Pick<AttentionForm, 'threads' | 'rows' | 'chunk' | 'parts'>;

/** The first and the last chunk gain nothing from a lazy softmax. */
const FEWEST_LAZY_CHUNKS = 7;
/** A thread multiplies one cell of a row with four columns. */
const REGISTER_UNIT: Unit = { m: 1, n: 4, k: 4 };

/** The engines that can multiply the node's operands, the fastest first. */
export function attentionEngines({ inputs: [queries, , values] }: AttentionNode, machine: Machine): AttentionEngine[] {
  const { device } = machine;
  const elements = [queries.type.element, values.type.element];
  if (elements.includes('i16')) return [];
  const operands = elements.map((element) => (isFloat(element) ? 'f32' : 'i32'));
  const [operand] = elements;
  // Queries and keys lie along their depth, as packed dot products need. Values lie across theirs.
  const packed = operand === 'i8' && device.features.dotProduct ? ([operand, operands[1]] as const) : operands;
  const registers: AttentionEngine = {
    engine: 'register',
    unit: REGISTER_UNIT,
    cellBytes: 16,
    operands: packed,
    lanes: 1,
  };
  if (operand !== elements[1] || (operand !== 'f16' && operand !== 'i8')) return [registers];
  const shape = matrixShapeFor({ operand, accumulator: operands[0] }, device);
  const lineBytes = shape ? Math.min(shape.n, shape.k) * ELEMENT_BYTES[operand] : 0;
  if (!shape || lineBytes < 8 || !hasShuffles(machine, device.subgroupSize)) return [registers];
  const [unit, cellBytes] = [{ m: shape.m, n: shape.n, k: shape.k }, lineBytes < 16 ? 8 : 16] as const;
  return [{ engine: 'matrix', unit, cellBytes, operands: [operand, operand], lanes: device.subgroupSize }, registers];
}

/** The units of a block's result that each worker holds, down and across. */
export function fragmentsOf(block: ChunkProduct, rows: number, unit: Unit): [number, number] {
  return [rows / unit.m / block.workersM, ceilDiv(block.columns / unit.n, block.workersN)];
}

/** The grid of workers in which each has the least to load and to multiply. */
function blockOf(
  sizes: Omit<ChunkProduct, 'workersM' | 'workersN'>,
  rows: number,
  workers: number,
  unit: Unit,
): ChunkProduct {
  const effort = (block: ChunkProduct): number => {
    const [down, across] = fragmentsOf(block, rows, unit);
    return down * unit.m + across * unit.n + down * across * unit.n;
  };
  let best: ChunkProduct = { ...sizes, workersM: 1, workersN: workers };
  for (let workersM = 2; workersM <= Math.min(workers, rows / unit.m); workersM *= 2) {
    const block = { ...sizes, workersM, workersN: workers / workersM };
    if (effort(block) <= effort(best)) best = block;
  }
  return best;
}

/** Within a matrix, an element's place is unknown, so its logit must follow from its score alone. */
function admitsLazySoftmax(
  { attributes: { program } }: AttentionNode,
  { unit, operands }: AttentionEngine,
  { device }: Machine,
): boolean {
  const { softmax, nodes, inputs } = program;
  if (operands[0] !== 'f16' || softmax?.reductions.length !== 0) return false;
  const producers = producersOf(nodes);
  const steps = nodesBetween((value) => producers.get(value), [], [softmax.logits]);
  const hasHalfSums = device.matrixShapes.some(
    ({ m, n, accumulator }) => m === unit.m && n === unit.n && accumulator === 'f16',
  );
  return hasHalfSums && steps.every((step) => step.inputs.every((input) => inputs.indexOf(input) < 1));
}

export function layOutAttention(
  node: AttentionNode,
  multiplying: AttentionEngine,
  { threads, rows, chunk, parts }: AttentionSizes,
  machine: Machine,
): AttentionForm {
  const { engine, unit, cellBytes, operands, lanes } = multiplying;
  const shape = attentionShape(node);
  const [chunks, workers] = [ceilDiv(shape.keys, chunk * parts), threads / lanes];
  // Lavapipe takes a subgroup's barrier for the workgroup's, so there subgroups must not pass different numbers of them.
  const mayDiverge = workers === 1 || machine.device.kind !== 'cpu';
  const isLazy =
    mayDiverge &&
    chunks >= FEWEST_LAZY_CHUNKS &&
    rows >= workers * unit.m &&
    admitsLazySoftmax(node, multiplying, machine);
  const block = (sizes: Omit<ChunkProduct, 'workersM' | 'workersN'>): ChunkProduct =>
    isLazy ? { ...sizes, workersM: workers, workersN: 1 } : blockOf(sizes, rows, workers, unit);
  const steps = operands.map((operand) => (engine === 'matrix' ? unit.k : cellBytes / ELEMENT_BYTES[operand]));
  const [depth, width] = [roundUp(shape.depth, steps[0]), roundUp(shape.width, unit.n)];
  const scoring = block({ operand: operands[0], step: steps[0], depth, columns: chunk });
  const mixing = block({ operand: operands[1], step: steps[1], depth: chunk, columns: width });
  let cells = 0;
  const panel = (lines: number, bytes: number, start: number = cells): Panel => {
    // Matrices are loaded from multiples of 16 bytes.
    const pitch = (oddPitch(ceilDiv(bytes, 16)) * 16) / cellBytes;
    cells = Math.max(cells, start + lines * pitch);
    return { start, pitch };
  };
  const queries = panel(rows, depth * ELEMENT_BYTES[scoring.operand]);
  const scores = panel(rows, chunk * 4);
  const keys = panel(chunk, depth * ELEMENT_BYTES[scoring.operand]);
  const values = panel(chunk, width * ELEMENT_BYTES[mixing.operand], keys.start);
  const panels = { queries, scores, keys, values, sums: panel(rows, width * 4, 0) };
  return {
    kind: 'attention',
    engine,
    unit,
    cellBytes,
    threads,
    subgroups: hasShuffles(machine, threads),
    rows,
    chunk,
    chunks,
    parts: ceilDiv(shape.keys, chunk * chunks),
    isLazy,
    scoring,
    mixing,
    panels,
    cells,
  };
}
