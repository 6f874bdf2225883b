/** The tilings that a product may take on a device. Each count comes from a short ladder, which searches climb. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv } from '../../../base/math.js';
import { type Machine, MOST_LOOP_ITERATIONS } from '../../schedule/machine.js';
import { admitsPatch, hasFewRows, type ProductShape } from '../../schedule/product-shape.js';
import {
  CPU_STEP,
  type CpuTiling,
  type Engine,
  FOLLOWER_LANES,
  matrixShapeFor,
  type StagedLayout,
  type StagedProduct,
  type StagedTiling,
  type TiledProduct,
  type Tiling,
  type Unit,
  WORKGROUP_STEP,
  type WorkgroupTiling,
} from '../../schedule/tiling.js';
import { layOutPlain, layOutStaged } from './layout.js';

export interface Candidate extends StagedProduct {
  /** The cells that each thread stages in a slab. */
  readonly cells: { readonly input: number; readonly weights: number };
  /** An estimate of the 32-bit registers that a thread needs. */
  readonly registers: number;
}

/** The values that each of an engine's counts may take, in rising order. */
export type Ladders = Readonly<Record<string, readonly (number | boolean)[]>>;

/** The registers that addresses, counters and the like take. */
const BASE_REGISTERS = 28;
const MOST_CELLS_PER_THREAD = 16;
/** Bounds a kernel's code, as its steps are unrolled. */
const MOST_PRODUCTS_PER_TAP = { matrix: 256, register: 64, cpu: 2048 };
const MOST_WORKGROUP_SUMS_PER_THREAD = 128;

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
  switch (engine) {
    case 'cpu':
      return {
        threads: [4, 8, 16, 32, 64],
        rowsPerThread: [1, 2, 4],
        columnSteps: [1, 2, 3, 4, 6, 8, 12, 16],
        depthSteps: [1, 2, 4],
      };
    case 'workgroup':
      return { subgroups: [4, 8], rowSteps: [2, 4, 8], columnSteps: [2, 4, 8], depthSteps: [1, 2] };
    case 'vector':
      return { team: [1, 2, 4, 8, 16, 32, 64, 128], columns: [1, 2, 4, 8] };
    case 'matrix':
      return {
        workersM: shape.follower ? [1, 2, 3, 4, 6, 8] : [1, 2, 4, 8],
        workersN: [1, 2, 4, 8],
        workersK: [1, 2, 4, 8, 16],
        fragmentsM: [1, 2, 3, 4, 8],
        fragmentsN: [1, 2, 3, 4, 8],
        steps: [1, 2, 3, 4, 6, 8],
        stageWeights: [false, true],
        patchWidth: patchWidths(shape),
      };
    case 'register':
      return {
        workersM: [1, 2, 4, 8, 16, 32, 64],
        workersN: [1, 2, 4, 8, 16, 32],
        workersK: [1, 2, 4, 8, 16, 32],
        fragmentsM: [1, 2, 4, 7, 8],
        fragmentsN: [1, 2],
        steps: [1, 2, 4, 8],
        stageWeights: [false, true],
        patchWidth: patchWidths(shape),
      };
  }
}

function isOnLadders(shape: ProductShape, tiling: Tiling): boolean {
  const counts: Readonly<Record<string, unknown>> = { ...tiling };
  return Object.entries(laddersFor(tiling.engine, shape)).every(([key, ladder]) =>
    ladder.includes(counts[key] as number),
  );
}

export function unitOf(engine: StagedTiling['engine'], shape: ProductShape, { device }: Machine): Unit | undefined {
  return engine === 'matrix' ? matrixShapeFor(shape, device) : { m: 1, n: 4, k: 16 / ELEMENT_BYTES[shape.operand] };
}

function stagedCells(shape: ProductShape, tiling: StagedTiling, layout: StagedLayout): Candidate['cells'] {
  const slabCells = (layout.slab * ELEMENT_BYTES[shape.operand]) / layout.cellBytes;
  const weights = tiling.stageWeights ? layout.columns * layout.taps * slabCells : 0;
  return { input: ceilDiv(layout.inputRows * slabCells, layout.threads), weights: ceilDiv(weights, layout.threads) };
}

function registersFor(
  shape: ProductShape,
  tiling: StagedTiling,
  layout: StagedLayout,
  { input, weights }: Candidate['cells'],
): number {
  const { fragmentsM, fragmentsN, workersM, workersN, workersK } = tiling;
  const { m, n, k } = layout.unit;
  const words = (4 * layout.threads) / (workersM * workersN * workersK);
  const operandBytes = ELEMENT_BYTES[shape.operand];
  const sums = (fragmentsM * fragmentsN * m * n * ELEMENT_BYTES[shape.accumulator]) / words;
  const weightSteps = layout.prefetchesWeights ? layout.taps * tiling.steps * Math.min(layout.slabs, 2) : 1;
  const operands = ((fragmentsM * m + weightSteps * fragmentsN * n) * k * operandBytes) / words;
  const inFlight = layout.slabs > 1 ? ((input + weights) * layout.cellBytes) / 4 + 2 * input : 0;
  return BASE_REGISTERS + sums + operands + inFlight;
}

/** `reserved` bytes of shared memory are left to the kernel's other stages. */
export function tryStaged(
  shape: ProductShape,
  tiling: StagedTiling,
  machine: Machine,
  reserved: number = 0,
  unit: Unit | undefined = unitOf(tiling.engine, shape, machine),
): Candidate | undefined {
  const { device, target } = machine;
  const { engine, fragmentsM, fragmentsN, steps, patchWidth } = tiling;
  if (!unit || (shape.follower ? patchWidth === 0 : patchWidth > 0 && !admitsPatch(shape))) return undefined;
  if (fragmentsM * fragmentsN * steps > MOST_PRODUCTS_PER_TAP[engine]) return undefined;
  const layout = layOutStaged(shape, tiling, unit, device, reserved);
  const { rectangle, threads, sharedBytes, keptBytes } = layout;
  if (threads > device.maxWorkgroupInvocations || sharedBytes + keptBytes + reserved > device.maxSharedBytes)
    return undefined;
  if (rectangle && (rectangle.size[0] - 1) * rectangle.rowsPerLine + rectangle.size[1] > layout.rows) return undefined;
  if (shape.follower && threads * FOLLOWER_LANES < layout.columns) return undefined;
  if (layout.slabs * (layout.taps + 2) > MOST_LOOP_ITERATIONS) return undefined;
  const cells = stagedCells(shape, tiling, layout);
  const registers = registersFor(shape, tiling, layout, cells);
  const fits = registers <= target.threadRegisters && registers * threads <= target.unitRegisters;
  return fits && cells.input + cells.weights <= MOST_CELLS_PER_THREAD
    ? { engine, shape, tiling, layout, cells, registers }
    : undefined;
}

function tryCpu(shape: ProductShape, tiling: CpuTiling, { device, style }: Machine): TiledProduct | undefined {
  const { threads, rowsPerThread, columnSteps, depthSteps } = tiling;
  if (threads > device.maxWorkgroupInvocations || rowsPerThread * columnSteps * depthSteps > MOST_PRODUCTS_PER_TAP.cpu)
    return undefined;
  const layout = layOutPlain(shape, threads, threads * rowsPerThread, columnSteps * CPU_STEP, depthSteps * CPU_STEP);
  return { engine: 'cpu', shape, tiling, layout: { ...layout, isPacked: style === 'gpu' } };
}

/** Workgroup matrices are loaded with no bounds check, and come in few sizes. */
function tryWorkgroup(shape: ProductShape, tiling: WorkgroupTiling, { device }: Machine): TiledProduct | undefined {
  // In int8 they are no faster than a subgroup's, as the driver is slow to transpose bytes.
  const isMatmul = shape.operand === 'f16' && shape.kernel.length === 1 && (shape.batched || shape.images === 1);
  if (!isMatmul || !device.features.workgroupMatrices || !matrixShapeFor(shape, device)) return undefined;
  const threads = tiling.subgroups * device.subgroupSize;
  const [rows, columns, slab] = [tiling.rowSteps, tiling.columnSteps, tiling.depthSteps].map(
    (steps) => steps * WORKGROUP_STEP,
  );
  const isWhole = shape.output[0] % rows === 0 && shape.columns % columns === 0 && shape.channels % slab === 0;
  const fits =
    threads <= device.maxWorkgroupInvocations && (rows * columns) / threads <= MOST_WORKGROUP_SUMS_PER_THREAD;
  if (!isWhole || !fits || !isOnLadders(shape, tiling)) return undefined;
  return { engine: 'workgroup', shape, tiling, layout: layOutPlain(shape, threads, rows, columns, slab) };
}

/** The tiling with its layout, if the device can run it. Tuning tables may hold anything, so this checks all. */
export function tryTiling(
  shape: ProductShape,
  tiling: Tiling,
  machine: Machine,
  reserved: number = 0,
): TiledProduct | undefined {
  if (tiling.engine === 'matrix' || tiling.engine === 'register') return tryStaged(shape, tiling, machine, reserved);
  if (shape.follower || reserved > 0) return undefined;
  if (tiling.engine === 'cpu') return tryCpu(shape, tiling, machine);
  if (tiling.engine === 'workgroup') return tryWorkgroup(shape, tiling, machine);
  const fits = tiling.engine === 'vector' && hasFewRows(shape) && isOnLadders(shape, tiling);
  return fits ? { engine: 'vector', shape, tiling, layout: undefined } : undefined;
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
export function movesOn<T extends Tiling>(ladders: Ladders): ((tiling: T) => T | undefined)[] {
  const moved = (tiling: T | undefined, key: string, by: number): T | undefined => {
    const value = tiling && ladders[key][ladders[key].indexOf(tiling[key as keyof T] as number) + by];
    return value === undefined ? undefined : { ...tiling!, [key]: value };
  };
  const trades = TRADES.filter(([up]) => up in ladders);
  return [1, -1].flatMap((by) => [
    ...Object.keys(ladders).map((key) => (tiling: T) => moved(tiling, key, by)),
    ...trades.map(
      ([up, down]) =>
        (tiling: T) =>
          moved(moved(tiling, up, by), down, -by),
    ),
  ]);
}
