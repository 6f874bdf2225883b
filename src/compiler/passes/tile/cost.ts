/**
 * Estimates a tiled product's time in clock cycles. A multiprocessor runs as many workgroups at once as fit it. Each
 * phase then takes as long as its busiest unit needs for all of them (the *work*), or as one worker's chain of
 * dependent loads and multiplications (the *latency*), whichever is longer.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, roundUp } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { Machine } from '../../schedule/machine.js';
import type { ProductShape } from '../../schedule/product-shape.js';
import { FOLLOWER_LANES, type TileLayout } from '../../schedule/tiling.js';
import type { Rates } from '../../targets/rates.js';
import type { Candidate } from './space.js';

interface Cost {
  readonly work: number;
  readonly latency: number;
}

/** With fewer channels than this, a cell is put together from several loads. */
const FEW_CHANNELS = 16;

const ELEMENTWISE_LOADS = 4;

/** Near the larger of the two, and above it where they are close, since units never overlap perfectly. */
function overlap(a: number, b: number): number {
  return Math.sqrt(a * a + b * b);
}

function slabCost({ shape, tiling, layout, cells }: Candidate, { target }: Machine, rates: Rates): Cost {
  const { workersM, workersN, workersK, fragmentsM, fragmentsN, stageWeights } = tiling;
  const { unit, threads, taps } = layout;
  const operandBytes = ELEMENT_BYTES[shape.operand];
  const wholeThreads = roundUp(threads, target.issuedThreads);
  const workers = (workersM * workersN * workersK * wholeThreads) / threads;
  const steps = taps * tiling.steps;
  const stepBytes = steps * unit.k * operandBytes;
  const products =
    (layout.unrollsTaps ? 1 : rates.loopedTaps) *
    steps *
    fragmentsM *
    fragmentsN *
    (operandBytes === 1 ? rates.byteProducts : operandBytes === 2 ? rates.halfProducts : 1);

  const inputBytes = layout.inputRows * layout.slab * operandBytes;
  const weightBytes = layout.columns * workersK * stepBytes;
  // Stacked fragments serve the taps of several lines.
  const [lines] = shape.kernel;
  const isShared =
    layout.patch && layout.rectangle!.stacked && layout.unrollsTaps && shape.stride[0] * shape.dilation[0] === 1;
  const inputFragments = isShared ? (fragmentsM + lines - 1) / lines : fragmentsM;
  // Matrices that are not in lane order arrive element by element.
  const isSlow = tiling.engine === 'matrix' && !stageWeights && !layout.inLaneOrder;
  const directFactor = (isSlow ? ELEMENTWISE_LOADS : 1) * (operandBytes === 1 ? rates.directBytes : 1);
  const directRead = rates.directRead * directFactor;
  const inputReads = workers * inputFragments * unit.m * stepBytes * rates.inputRead;
  const weightReads = workers * fragmentsN * unit.n * stepBytes * (stageWeights ? rates.weightRead : directRead);
  const shared = inputReads + weightReads + (inputBytes + (stageWeights ? weightBytes : 0)) * rates.sharedWrite;
  const memory =
    inputBytes * rates.inputByte +
    weightBytes * (stageWeights ? rates.weightByte : rates.directByte) +
    layout.inputRows * rates.inputRow;
  const isGathered = shape.kernel[0] * shape.kernel[shape.kernel.length - 1] > taps;
  const addressing =
    cells.input * (shape.channels < FEW_CHANNELS ? rates.narrowCells : 1) * (isGathered ? rates.gatheredCells : 1);
  const work = overlap(
    overlap(workers * products * rates.product, shared),
    overlap(memory, addressing * wholeThreads * rates.cell),
  );

  const waitsForWeights = !stageWeights && !layout.prefetchesWeights;
  const chain =
    products * rates.productLatency +
    steps * (waitsForWeights ? rates.directLatency : rates.stepLatency) +
    steps *
      (inputFragments * rates.inputLatency +
        fragmentsN * (stageWeights ? rates.stagedLatency : rates.fragmentLatency * directFactor));
  const staging =
    addressing * rates.cellLatency + cells.weights * rates.weightLatency + (3 - layout.buffers) * rates.barrier;
  const unhidden = work * (layout.buffers === 1 ? rates.serialSingle : rates.serialDouble);
  return { work, latency: overlap(chain, rates.memoryLatency) + staging + unhidden };
}

function followerCost({ follower }: ProductShape, { threads, columns, rectangle }: TileLayout, rates: Rates): Cost {
  if (!follower) return { work: 0, latency: 0 };
  const taps = elementCount(follower.kernel);
  const rounds = ceilDiv(elementCount(rectangle!.yield), Math.floor((threads * FOLLOWER_LANES) / columns));
  return { work: (rounds + rates.windowStart) * threads * taps * rates.tap, latency: rounds * taps * rates.tapLatency };
}

/** The cost of starting a workgroup, and of finishing its results. */
function fixedCost({ shape, tiling, layout }: Candidate, rates: Rates): Cost {
  const { threads, rows, columns } = layout;
  const { workersK } = tiling;
  const results = rows * columns;
  // Subgroups that finish apart wait for no barrier, but store shorter runs.
  const apart = layout.spillsApart ? rates.apartResults * (1 + rates.shortRuns / tiling.fragmentsN) : 1;
  const finishing = shape.operand === 'i8' ? rates.integerResults : 1;
  const window = followerCost(shape, layout, rates);
  const perThread =
    Math.max(4, results / threads) * (finishing * rates.resultLatency + workersK * rates.partialLatency);
  return {
    work:
      window.work + results * (finishing * rates.result * apart + workersK * rates.partial) + threads * rates.launch,
    latency:
      window.latency +
      rates.start +
      perThread +
      (rows / layout.spilledRows) * (layout.spillsApart ? rates.apartPassLatency : rates.passLatency) +
      threads * rates.threadLatency,
  };
}

export function estimateCycles(
  candidate: Candidate,
  machine: Machine,
  rates: Rates = machine.target.rates[candidate.engine],
): number {
  const { shape, tiling, layout, cells, registers } = candidate;
  const { target } = machine;
  const threads = roundUp(layout.threads, target.issuedThreads);
  const byRegisters = target.unitRegisters / (threads * (registers + rates.moreRegisters));
  const byMemory =
    (target.sharedMemoryRatio * machine.device.maxSharedBytes) / (layout.sharedBytes + layout.keptBytes + 1024);
  const resident = Math.max(1, Math.floor(Math.min(target.residentThreads / threads, byRegisters, byMemory)));
  const tiles = layout.rowTiles * layout.columnTiles * shape.groups;
  const busiest = ceilDiv(tiles, machine.units);
  const rounds = ceilDiv(busiest, resident);
  // Units share the way to memory, so the idle ones speed the others up.
  const load = (busiest + (rates.evenness * tiles) / machine.units) / (1 + rates.evenness);
  const time = ({ work, latency }: Cost): number => overlap(load * work, rounds * latency);

  // Code runs from a cold instruction cache, once for the loop and once for the last slab.
  const unrolled =
    layout.taps * tiling.steps * (tiling.fragmentsM * tiling.fragmentsN * rates.productCode + rates.stepCode);
  const epilogue = (layout.rows / layout.spilledRows) * rates.passCode;
  const code =
    epilogue +
    Math.min(layout.slabs, 2) *
      (unrolled * (layout.unrollsTaps ? 1 : rates.loopedCode) + (cells.input + cells.weights) * rates.cellCode);
  return layout.slabs * time(slabCost(candidate, machine, rates)) + time(fixedCost(candidate, rates)) + code;
}
