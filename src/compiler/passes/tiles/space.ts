/** The tilings that a product may take on a device. Each count comes from a short ladder, which searches climb. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv } from '../../../base/math.js';
import type { DeviceProfile } from '../../plan/device.js';
import {
  admitsPatch,
  type Engine,
  FOLLOWER_LANES,
  layOut,
  prefetchesWeights,
  type ProductShape,
  type TileLayout,
  type Tiling,
  type Unit,
  unitOf,
} from '../../schedule/tiling.js';

export interface Tiled {
  readonly tiling: Tiling;
  readonly layout: TileLayout;
  /** That each thread stages in a slab. */
  readonly cells: { readonly input: number; readonly weights: number };
  /** An estimate of the 32-bit registers that a thread needs. */
  readonly registers: number;
}

export type Ladders = { readonly [Key in Exclude<keyof Tiling, 'engine'>]: readonly Tiling[Key][] };

const MOST_REGISTERS = 240;
export const REGISTERS_IN_A_UNIT = 65536;
/** For addresses, counters and the like. */
const BASE_REGISTERS = 28;
const MOST_CELLS_PER_THREAD = 16;
/** Bounds a kernel's code, as its steps are unrolled. */
const MOST_PRODUCTS_PER_TAP = { matrix: 256, register: 64, cpu: 2048, workgroup: 128 };

/** No patch, some whole fragments, or an even share of the output's width. */
function patchWidths(shape: ProductShape): number[] {
  if (shape.follower) {
    const [, width] = shape.follower.output;
    return [...new Set([4, 7, 8, 14, 16, 30].map((most) => ceilDiv(width, ceilDiv(width, most))))];
  }
  if (!admitsPatch(shape)) return [0];
  const width = shape.output[1];
  const shares = [1, 2, 4]
    .map((parts) => ceilDiv(width, parts))
    .filter((share) => share >= Math.min(width, 7) && share <= 64);
  return [...new Set([0, ...shares, ...[16, 32].filter((whole) => whole < 2 * width)])].sort((a, b) => a - b);
}

export function laddersFor(engine: Engine, shape: ProductShape): Ladders {
  if (engine === 'cpu') {
    const fixed = { workersN: [1], workersK: [1], stageWeights: [false], patchWidth: [0] };
    return {
      workersM: [4, 8, 16, 32, 64],
      fragmentsM: [1, 2, 4],
      fragmentsN: [1, 2, 3, 4, 6, 8, 12, 16],
      steps: [1, 2, 4],
      ...fixed,
    };
  }
  if (engine === 'workgroup') {
    const workers = { workersM: [4, 8], workersN: [1], workersK: [1] };
    return {
      ...workers,
      fragmentsM: [2, 4, 8],
      fragmentsN: [2, 4, 8],
      steps: [1, 2],
      stageWeights: [false],
      patchWidth: [0],
    };
  }
  const either = { stageWeights: [false, true], patchWidth: patchWidths(shape) };
  if (engine === 'matrix') {
    const workers = {
      workersM: shape.follower ? [1, 2, 3, 4, 6, 8] : [1, 2, 4, 8],
      workersN: [1, 2, 4, 8],
      workersK: [1, 2, 4, 8, 16],
    };
    return {
      ...workers,
      fragmentsM: [1, 2, 3, 4, 8],
      fragmentsN: [1, 2, 3, 4, 8],
      steps: [1, 2, 3, 4, 6, 8],
      ...either,
    };
  }
  const workers = {
    workersM: [1, 2, 4, 8, 16, 32, 64],
    workersN: [1, 2, 4, 8, 16, 32],
    workersK: [1, 2, 4, 8, 16, 32],
  };
  return { ...workers, fragmentsM: [1, 2, 4, 7, 8], fragmentsN: [1, 2], steps: [1, 2, 4, 8], ...either };
}

function stagedCells(shape: ProductShape, tiling: Tiling, layout: TileLayout): Tiled['cells'] {
  const slabCells = (layout.slab * ELEMENT_BYTES[shape.operand]) / layout.cellBytes;
  const weights = tiling.stageWeights ? layout.columns * layout.taps * slabCells : 0;
  return { input: ceilDiv(layout.inputRows * slabCells, layout.threads), weights: ceilDiv(weights, layout.threads) };
}

function registersFor(
  shape: ProductShape,
  tiling: Tiling,
  layout: TileLayout,
  { input, weights }: Tiled['cells'],
): number {
  const { fragmentsM, fragmentsN, workersM, workersN, workersK } = tiling;
  const { m, n, k } = layout.unit;
  const words = (4 * layout.threads) / (workersM * workersN * workersK);
  const operandBytes = ELEMENT_BYTES[shape.operand];
  const sums = (fragmentsM * fragmentsN * m * n * ELEMENT_BYTES[shape.accumulator]) / words;
  const weightSteps = prefetchesWeights(tiling, layout) ? layout.taps * tiling.steps * Math.min(layout.slabs, 2) : 1;
  const operands = ((fragmentsM * m + weightSteps * fragmentsN * n) * k * operandBytes) / words;
  const inFlight = layout.slabs > 1 ? ((input + weights) * layout.cellBytes) / 4 + 2 * input : 0;
  return BASE_REGISTERS + sums + operands + inFlight;
}

/** Workgroup matrices are loaded with no bounds check, and come in few sizes. */
function dividesEvenly(shape: ProductShape, tiling: Tiling, { rows, columns, slab, threads }: TileLayout): boolean {
  const ladders = Object.entries(laddersFor('workgroup', shape)) as [keyof Ladders, readonly unknown[]][];
  const isWhole = shape.output[0] % rows === 0 && shape.columns % columns === 0 && shape.channels % slab === 0;
  return isWhole && (rows * columns) / threads <= 128 && ladders.every(([key, ladder]) => ladder.includes(tiling[key]));
}

function fitsThreads({ follower }: ProductShape, { layout, cells, registers }: Tiled): boolean {
  const { rectangle, threads } = layout;
  if (rectangle && (rectangle.size[0] - 1) * rectangle.rowsPerLine + rectangle.size[1] > layout.rows) return false;
  if (follower && threads * FOLLOWER_LANES < layout.columns) return false;
  const hasRegisters = registers <= MOST_REGISTERS && registers * threads <= REGISTERS_IN_A_UNIT;
  return hasRegisters && cells.input + cells.weights <= MOST_CELLS_PER_THREAD;
}

/** The tiling with its layout, if the device can run it. Tuning tables may hold anything, so this checks all. */
export function tryTiling(
  shape: ProductShape,
  tiling: Tiling,
  device: DeviceProfile,
  unit: Unit | undefined = unitOf(tiling.engine, shape, device),
): Tiled | undefined {
  const { engine, fragmentsM, fragmentsN, steps, patchWidth } = tiling;
  if (!unit || (shape.follower ? patchWidth === 0 : patchWidth > 0 && !admitsPatch(shape))) return undefined;
  if (fragmentsM * fragmentsN * steps > MOST_PRODUCTS_PER_TAP[engine]) return undefined;
  const layout = layOut(shape, tiling, unit, device);
  if (layout.threads > device.maxWorkgroupInvocations || layout.sharedBytes + layout.keptBytes > device.maxSharedBytes)
    return undefined;
  const cells = stagedCells(shape, tiling, layout);
  const tiled = { tiling, layout, cells, registers: registersFor(shape, tiling, layout, cells) };
  if (engine === 'workgroup') return dividesEvenly(shape, tiling, layout) ? tiled : undefined;
  const isPlain = tiling.workersN * tiling.workersK === 1 && !tiling.stageWeights && patchWidth === 0;
  return (engine === 'cpu' ? isPlain : fitsThreads(shape, tiled)) ? tiled : undefined;
}

/** Pairs of counts that trade against each other, so that one rises as the other falls. */
const TRADES = [
  ['workersM', 'fragmentsM'],
  ['workersN', 'fragmentsN'],
  ['workersK', 'steps'],
  ['workersM', 'workersN'],
  ['workersM', 'workersK'],
  ['workersN', 'workersK'],
  ['fragmentsM', 'fragmentsN'],
] as const;

/** The ways from a tiling to a neighbour, which is undefined past the end of a ladder. */
export function movesOn(ladders: Ladders): ((tiling: Tiling) => Tiling | undefined)[] {
  const moved = (tiling: Tiling | undefined, key: keyof Ladders, by: number): Tiling | undefined => {
    const ladder: readonly unknown[] = ladders[key];
    const value = tiling && ladder[ladder.indexOf(tiling[key]) + by];
    return value === undefined ? undefined : { ...tiling!, [key]: value };
  };
  return [1, -1].flatMap((by) => [
    ...(Object.keys(ladders) as (keyof Ladders)[]).map((key) => (tiling: Tiling) => moved(tiling, key, by)),
    ...TRADES.map(
      ([up, down]) =>
        (tiling: Tiling) =>
          moved(moved(tiling, up, by), down, -by),
    ),
  ]);
}
