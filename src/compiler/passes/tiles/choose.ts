/** Chooses a product's tiling: the user's tuned one if there is one, else the best that the cost model can find. */
import { UnsupportedError } from '../../../base/errors.js';
import { ceilDiv, roundUp } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { Machine } from '../../schedule/machine.js';
import { formatTiling, parseTiling, productKey } from '../../schedule/spelling.js';
import { matrixShapeFor, type ProductShape, type Tiling, unitOf } from '../../schedule/tiling.js';
import type { TileChooser } from '../lower/product.js';
import { estimateCycles } from './cost.js';
import { RATES } from './rates.js';
import { laddersFor, movesOn, type Tiled, tryTiling } from './space.js';

type GpuEngine = 'matrix' | 'register';

interface Costed {
  readonly tiled: Tiled;
  readonly cycles: number;
}

/** A thread's loop over the depth stays well below the length at which lavapipe cuts it short. */
const MOST_CPU_SLABS = 32768;
const LARGE_TILINGS = { workgroup: 'workgroup w8x1x1 f4x8 s2 direct p0', matrix: 'matrix w4x2x1 f3x4 s4 staged p0' };
const LARGE_ROUNDS = 3;
/** Of the multiprocessors that are busy, over all rounds. */
const LARGE_FILL = 0.85;
const LARGE_DEPTH = 2048;

function engineFor(shape: ProductShape, machine: Machine): GpuEngine {
  return matrixShapeFor(shape, machine.device) ? 'matrix' : 'register';
}

function cpuTiling(shape: ProductShape, machine: Machine, fragmentsM: number, mostFragmentsN: number): Tiling {
  const rows = elementCount(shape.output) * (shape.batched ? 1 : shape.images);
  const lanes = machine.device.subgroupSize;
  const fragments = ceilDiv(shape.columns, 4);
  return {
    engine: 'cpu',
    workersM: Math.min(roundUp(ceilDiv(rows, fragmentsM), lanes), lanes * (rows > 1024 ? 4 : 1)),
    workersN: 1,
    workersK: 1,
    fragmentsM,
    fragmentsN: ceilDiv(fragments, ceilDiv(fragments, mostFragmentsN)),
    steps: ceilDiv(elementCount(shape.kernel) * shape.channels, 4 * MOST_CPU_SLABS),
    stageWeights: false,
    patchWidth: 0,
  };
}

/** Tilings from all over the space. The first of each engine fits any device. */
const SEEDS: Readonly<Record<GpuEngine, readonly Tiling[]>> = {
  matrix: seeds(
    'matrix',
    'w1x1x1 f1x1 s1, w4x1x1 f2x1 s1, w4x2x1 f1x1 s2, w1x2x4 f1x1 s4, w8x1x1 f4x1 s1, w4x4x1 f2x2 s4, w2x1x4 f1x1 s1, w1x1x8 f1x1 s4, w4x2x1 f3x4 s4',
  ),
  register: seeds(
    'register',
    'w8x2x2 f1x1 s1, w32x4x1 f1x1 s4, w2x8x8 f4x1 s2, w32x8x1 f2x1 s4, w64x4x1 f4x1 s2, w4x2x8 f1x1 s2, w16x4x8 f2x1 s1, w16x8x1 f8x2 s1',
  ),
};
const CLIMBS = 2;

function seeds(engine: GpuEngine, list: string): Tiling[] {
  return list.split(', ').map((counts) => parseTiling(`${engine} ${counts} staged p0`)!);
}

/** The whole space has thousands of tilings, too many to cost inside an application, so this climbs from the best seeds. */
function search(shape: ProductShape, machine: Machine): Tiled | undefined {
  const engine = engineFor(shape, machine);
  const unit = unitOf(engine, shape, machine.device);
  const ladders = laddersFor(engine, shape);
  const moves = movesOn(ladders);
  const seen = new Set<string>();

  const costed = (tiling: Tiling | undefined): Costed | undefined => {
    const name = tiling && formatTiling(tiling);
    if (!name || seen.has(name)) return undefined;
    seen.add(name);
    const tiled = tryTiling(shape, tiling, machine.device, unit);
    return tiled && { tiled, cycles: estimateCycles(shape, tiled, machine, RATES[engine]) };
  };
  const climb = (start: Costed): Costed => {
    const end = moves.reduce((here, move) => {
      const next = costed(move(here.tiled.tiling));
      return next && next.cycles < here.cycles ? next : here;
    }, start);
    return end === start ? start : climb(end);
  };
  const byCost = (a: Costed, b: Costed): number => a.cycles - b.cycles;
  const starts = (stageWeights: boolean): Costed[] =>
    SEEDS[engine].flatMap((seed) =>
      ladders.patchWidth.flatMap((patchWidth) => costed({ ...seed, stageWeights, patchWidth }) ?? []),
    );
  const staged = starts(true);
  return (staged.length > 0 ? staged : starts(false)).sort(byCost).slice(0, CLIMBS).map(climb).sort(byCost)[0]?.tiled;
}

/**
 * Products that fill the device many times over, with long sums, lie outside what the cost model was fitted to. These
 * tilings were measured best for them. Workgroup matrices multiply no faster than the others, and fuse only a cast:
 * they win by needing no packed weights.
 */
function largeTiles(shape: ProductShape, isBare: boolean, { device, units }: Machine): Tiled | undefined {
  if (shape.channels < LARGE_DEPTH || elementCount(shape.kernel) > 1) return undefined;
  const fillsDevice = ({ layout }: Tiled): boolean => {
    const tiles = layout.rowTiles * layout.columnTiles;
    return tiles >= LARGE_ROUNDS * units && tiles >= LARGE_FILL * roundUp(tiles, units);
  };
  const names = isBare ? [LARGE_TILINGS.workgroup, LARGE_TILINGS.matrix] : [LARGE_TILINGS.matrix];
  return names.flatMap((name) => tryTiling(shape, parseTiling(name)!, device) ?? []).find(fillsDevice);
}

/** `tuned` maps product keys to tilings. One that the device cannot run is passed over. */
export function tileChooser(machine: Machine, tuned: ReadonlyMap<string, string> = new Map()): TileChooser {
  const { device } = machine;
  const bestFor = (shape: ProductShape, isBare: boolean): Tiled | undefined => {
    const stored = parseTiling(tuned.get(productKey(shape)) ?? '');
    const tiled = stored && (isBare || stored.engine !== 'workgroup') ? tryTiling(shape, stored, device) : undefined;
    if (tiled) return tiled;
    if (machine.style === 'cpu') return tryTiling(shape, cpuTiling(shape, machine, 1, 8), device);
    return largeTiles(shape, isBare, machine) ?? search(shape, machine);
  };
  const chosen = new Map<string, ReturnType<TileChooser>>();
  const choose: TileChooser = (shape, isBare) => {
    const name = `${productKey(shape)} ${isBare}`;
    if (chosen.has(name)) return chosen.get(name)!;
    const tiled = bestFor(shape, isBare);
    if (!tiled && !shape.follower) {
      throw new UnsupportedError(`the product ${productKey(shape)} fits no tiling on ${device.name}`);
    }
    const choice = tiled
      ? { shape, tiling: tiled.tiling, layout: tiled.layout }
      : choose({ ...shape, follower: undefined }, isBare);
    chosen.set(name, choice);
    return choice;
  };
  return choose;
}
