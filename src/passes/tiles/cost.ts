/**
 * Estimates a tiled product's time in clock cycles. A multiprocessor runs as many workgroups at once as fit it. Each
 * slab then takes as long as the busiest of its units needs for all of them, or as one worker's chain of dependent
 * loads and multiplications, whichever is longer.
 */
import { ELEMENT_BYTES } from '../../base/element.js';
import { ceilDiv } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import type { Machine } from '../../schedule/machine.js';
import { FOLLOWER_LANES, prefetchesWeights, type ProductShape } from '../../schedule/tiling.js';
import { registersFor, stagedCells, type Tiled } from './space.js';

export type Rates = Readonly<Record<keyof typeof MATRIX_RATES, number>>;

const MATRIX_RATES = {
  product: 8,
  sharedByte: 1 / 100,
  memoryByte: 1 / 40,
  directByte: 1 / 48,
  cell: 0.25,
  result: 0.2,
  partial: 0.1,
  memoryLatency: 500,
  productLatency: 32,
  stepLatency: 30,
  directLatency: 100,
  cellLatency: 40,
  barrier: 40,
  resultLatency: 20,
  partialLatency: 15,
  passLatency: 100,
  tap: 0.05,
  windowResult: 0.3,
  tapLatency: 20,
  windowLatency: 150,
  start: 500,
  launch: 20,
};

export const RATES: Record<'matrix' | 'register', Rates> = {
  matrix: MATRIX_RATES,
  register: { ...MATRIX_RATES, product: 16 / 128, productLatency: 24 },
};

/** Near the larger of the two, and above it where they are close, since units never overlap perfectly. */
function overlap(a: number, b: number): number {
  return Math.sqrt(a * a + b * b);
}

export function estimateCycles(shape: ProductShape, { tiling, layout }: Tiled, machine: Machine, rates: Rates): number {
  const { workersM, workersN, workersK, fragmentsM, fragmentsN } = tiling;
  const { unit, threads, slabs, taps } = layout;
  const workers = workersM * workersN * workersK;
  const stepBytes = unit.k * ELEMENT_BYTES[shape.operand];
  const steps = taps * tiling.steps;
  const cells = stagedCells(shape, tiling, layout);
  const wholeThreads = 32 * ceilDiv(threads, 32);
  const busyWorkers = (workers * wholeThreads) / threads;

  const inputBytes = layout.inputRows * layout.slab * ELEMENT_BYTES[shape.operand];
  const weightBytes = layout.columns * steps * workersK * stepBytes;
  const [inputReads, weightReads] = [fragmentsM * unit.m, fragmentsN * unit.n].map(
    (count) => busyWorkers * steps * count * stepBytes,
  );
  const sharedBytes = inputBytes + inputReads + (tiling.stageWeights ? weightBytes + weightReads : 0);
  const products = steps * fragmentsM * fragmentsN;
  const slabWork = overlap(
    overlap(
      busyWorkers * products * rates.product,
      sharedBytes * rates.sharedByte + (tiling.stageWeights ? 0 : weightReads * rates.directByte),
    ),
    overlap((inputBytes + weightBytes) * rates.memoryByte, cells.input * wholeThreads * rates.cell),
  );
  const waitsForWeights = !tiling.stageWeights && !prefetchesWeights(tiling, layout);
  const chain = products * rates.productLatency + steps * (waitsForWeights ? rates.directLatency : rates.stepLatency);
  const slabLatency =
    overlap(chain, rates.memoryLatency) +
    (cells.input + cells.weights) * rates.cellLatency +
    (3 - layout.buffers) * rates.barrier;

  const results = layout.rows * layout.columns;
  const taken = shape.follower ? elementCount(shape.follower.kernel) : 0;
  const pixelsAtOnce = Math.floor((threads * FOLLOWER_LANES) / layout.columns);
  const windowRounds = shape.follower ? ceilDiv(elementCount(layout.rectangle!.yield), pixelsAtOnce) : 0;
  const windowWork = windowRounds * wholeThreads * FOLLOWER_LANES * (taken * rates.tap + rates.windowResult);
  const endWork = windowWork + results * (rates.result + workersK * rates.partial) + (wholeThreads / 32) * rates.launch;
  const perThread = Math.max(4, results / threads);
  const passes = fragmentsM / layout.spilledFragments;
  const endLatency =
    windowRounds * (taken * rates.tapLatency + rates.windowLatency) +
    rates.start +
    perThread * (rates.resultLatency + workersK * rates.partialLatency) +
    passes * rates.passLatency;

  const registers = registersFor(shape, tiling, layout);
  const resident = Math.max(
    1,
    Math.floor(
      Math.min(
        2048 / wholeThreads,
        65536 / (registers * wholeThreads),
        (4.5 * machine.device.maxSharedBytes) / (layout.sharedBytes + layout.keptBytes + 1024),
        32,
      ),
    ),
  );
  const perUnit = ceilDiv(layout.rowTiles * layout.columnTiles, machine.units);
  const rounds = ceilDiv(perUnit, resident);
  return slabs * overlap(perUnit * slabWork, rounds * slabLatency) + overlap(perUnit * endWork, rounds * endLatency);
}
