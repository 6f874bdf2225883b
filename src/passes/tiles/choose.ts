/** Chooses a product's tiling: the user's tuned one if there is one, else the best that the cost model can find. */
import { UnsupportedError } from '../../base/errors.js';
import { ceilDiv, roundUp } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import type { Machine } from '../../schedule/machine.js';
import { parseTiling, productKey } from '../../schedule/spelling.js';
import { matrixShapeFor, type ProductShape, type Tiling } from '../../schedule/tiling.js';
import type { TileChooser } from '../lower/product.js';
import { estimateCycles } from './cost.js';
import { RATES } from './rates.js';
import { laddersFor, movesOn, type Tiled, tryTiling } from './space.js';

type GpuEngine = 'matrix' | 'register';

/** A thread's loop over the depth stays well below the length at which lavapipe cuts it short. */
const MOST_CPU_SLABS = 32768;
const LARGE_TILING = 'workgroup w8x1x1 f4x8 s2 direct p0';
const LARGE_DEPTH = 1024;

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

/** Small and large tiles, from which the search sets out. */
const SEEDS: Readonly<Record<GpuEngine, readonly string[]>> = {
  matrix: ['w1x1x1 f1x1 s1 direct', 'w4x1x1 f2x1 s1 direct', 'w1x1x4 f2x1 s2 direct', 'w2x2x1 f4x2 s2 staged'],
  register: ['w8x2x2 f1x1 s1 direct', 'w32x4x1 f4x1 s1 direct', 'w16x8x1 f8x2 s1 staged'],
};

/** The whole space has thousands of tilings, too many to cost inside an application, so this climbs from a few seeds. */
function search(shape: ProductShape, machine: Machine): Tiled | undefined {
  const engine = engineFor(shape, machine);
  const ladders = laddersFor(engine, shape);
  const keys = Object.keys(ladders) as (keyof typeof ladders)[];
  const moves = movesOn(ladders);
  const seen = new Set<string>();
  let [best, bestCost]: [Tiled | undefined, number] = [undefined, Infinity];

  const cost = (tiling: Tiling | undefined): number => {
    const name = tiling && keys.map((key) => tiling[key]).join();
    if (!name || seen.has(name)) return Infinity;
    seen.add(name);
    const tiled = tryTiling(shape, tiling, machine.device);
    const cycles = tiled ? estimateCycles(shape, tiled, machine, RATES[engine]) : Infinity;
    if (cycles < bestCost) [best, bestCost] = [tiled, cycles];
    return cycles;
  };
  const climb = (start: Tiling): void => {
    let [here, height, improved] = [start, cost(start), true];
    const step = (next: Tiling | undefined): void => {
      const cycles = cost(next);
      if (cycles < height) [here, height, improved] = [next!, cycles, true];
    };
    while (improved) {
      improved = false;
      for (const move of moves) step(move(here));
    }
  };
  const widths = ladders.patchWidth;
  for (const patchWidth of new Set([widths[0], widths[Math.min(2, widths.length - 1)]])) {
    for (const seed of SEEDS[engine]) climb(parseTiling(`${engine} ${seed} p${patchWidth}`)!);
  }
  return best;
}

/** Workgroup matrices win where their large tiles fill the device, and the sums are long. */
function largeTiles(shape: ProductShape, { device, units }: Machine): Tiled | undefined {
  const tiled = tryTiling(shape, parseTiling(LARGE_TILING)!, device);
  const tiles = tiled ? tiled.layout.rowTiles * tiled.layout.columnTiles : 0;
  return shape.channels >= LARGE_DEPTH && tiles >= 0.9 * units * ceilDiv(tiles, units) ? tiled : undefined;
}

/** `tuned` maps product keys to tilings. One that the device cannot run is passed over. */
export function tileChooser(machine: Machine, tuned: ReadonlyMap<string, string> = new Map()): TileChooser {
  const { device } = machine;
  const chosen = new Map<string, ReturnType<TileChooser>>();
  const choose: TileChooser = (shape) => {
    const key = productKey(shape);
    if (!chosen.has(key)) {
      const stored = parseTiling(tuned.get(key) ?? '');
      const tiled =
        (stored && tryTiling(shape, stored, device)) ??
        (machine.style === 'cpu'
          ? tryTiling(shape, cpuTiling(shape, machine, 1, 8), device)
          : (largeTiles(shape, machine) ?? search(shape, machine)));
      if (!tiled && !shape.follower) throw new UnsupportedError(`the product ${key} fits no tiling on ${device.name}`);
      chosen.set(
        key,
        tiled ? { shape, tiling: tiled.tiling, layout: tiled.layout } : choose({ ...shape, follower: undefined }),
      );
    }
    return chosen.get(key)!;
  };
  return choose;
}
