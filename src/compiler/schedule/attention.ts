/**
 * How fused attention is divided. A workgroup takes a few queries and walks the keys in *chunks*, one fragment's
 * columns for each subgroup. Shared memory is counted in cells of 16 bytes.
 */
import { ceilDiv, gcd, roundUp } from '../../base/math.js';
import type { DeviceProfile } from '../plan/device.js';
import { matrixShapeFor, oddPitch, type Unit } from './tiling.js';

export const HALVES_IN_A_CELL = 8;
export const FLOATS_IN_A_CELL = 4;

/** Rows of shared memory. */
export interface Panel {
  readonly start: number;
  readonly pitch: number;
}

export interface AttentionLayout {
  readonly unit: Unit;
  readonly workers: number;
  /** Workers that divide the result's columns. The others divide the chunk, and their sums are added. */
  readonly workersN: number;
  readonly threads: number;
  readonly rows: number;
  readonly chunk: number;
  /** The depth of queries and keys, and the width of values, padded to whole fragments. */
  readonly depth: number;
  readonly width: number;
  /** `scores`, and later `sums`, take the place of `keys` together with `weights`. */
  readonly panels: Readonly<Record<'queries' | 'keys' | 'values' | 'scores' | 'weights' | 'sums', Panel>>;
  readonly cells: number;
}

function layOutFor(workers: number, unit: Unit, keyDepth: number, valueWidth: number, lanes: number): AttentionLayout {
  // Each thread gets one cell of the weights.
  const [rows, chunk] = [(HALVES_IN_A_CELL * lanes) / unit.n, workers * unit.n];
  const [depth, width] = [roundUp(keyDepth, unit.k), roundUp(valueWidth, unit.n)];
  const workersN = Math.max(gcd(workers, width / unit.n), ceilDiv(unit.k, unit.n));
  let end = 0;
  const panel = (count: number, cells: number, start: number = end): Panel => {
    end = Math.max(end, start + count * oddPitch(cells));
    return { start, pitch: oddPitch(cells) };
  };
  const queries = panel(rows, depth / HALVES_IN_A_CELL);
  const values = panel(chunk, width / HALVES_IN_A_CELL);
  const weights = panel(rows, chunk / HALVES_IN_A_CELL);
  const scores = panel(rows, chunk / FLOATS_IN_A_CELL);
  const sums = panel((rows * workers) / workersN, width / FLOATS_IN_A_CELL, scores.start);
  const keys = panel(chunk, depth / HALVES_IN_A_CELL, weights.start);
  const panels = { queries, keys, values, scores, weights, sums };
  return { unit, workers, workersN, threads: workers * lanes, rows, chunk, depth, width, panels, cells: end };
}

/** Undefined where the device lacks what the kernel needs, or the heads are too wide for its shared memory. */
export function layOutAttention(depth: number, width: number, device: DeviceProfile): AttentionLayout | undefined {
  const { features, subgroupSize } = device;
  const unit = matrixShapeFor({ operand: 'f16', accumulator: 'f32' }, device);
  if (!unit || !features.subgroupArithmetic || !features.preserveSpecials32) return undefined;
  const fillsCells = unit.n % HALVES_IN_A_CELL === 0 && unit.k % HALVES_IN_A_CELL === 0;
  if (!fillsCells || (HALVES_IN_A_CELL * subgroupSize) % (unit.m * unit.n) !== 0) return undefined;
  return [8, 4, 2]
    .map((workers) => layOutFor(workers, unit, depth, width, subgroupSize))
    .find(
      ({ threads, rows, cells, workers, workersN, width }) =>
        threads <= device.maxWorkgroupInvocations &&
        threads / rows <= subgroupSize &&
        workersN <= workers &&
        (width / unit.n) % workersN === 0 &&
        cells * 16 <= device.maxSharedBytes,
    );
}
