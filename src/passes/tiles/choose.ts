/** Chooses a product's tiling: the user's tuned one if there is one, else the best that the cost model can find. */
import { UnsupportedError } from '../../base/errors.js';
import { ceilDiv, roundUp } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import type { Machine } from '../../schedule/machine.js';
import { parseTiling, productKey } from '../../schedule/spelling.js';
import { matrixShapeFor, type ProductShape, type Tiling } from '../../schedule/tiling.js';
import type { TileChooser } from '../lower/product.js';
import { estimateCycles, RATES } from './cost.js';
import { laddersFor, movesOn, type Tiled, tryTiling } from './space.js';

type GpuEngine = 'matrix' | 'register';

/** A thread's loop over the depth stays well below the length at which lavapipe cuts it short. */
const MOST_CPU_SLABS = 32768;

export function engineFor(shape: ProductShape, machine: Machine): GpuEngine {
  return matrixShapeFor(shape, machine.device) ? 'matrix' : 'register';
}

export function cpuTiling(shape: ProductShape, machine: Machine, fragmentsM: number, mostFragmentsN: number): Tiling {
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
function seeds(engine: GpuEngine, patchWidth: number): Tiling[] {
  const sizes =
    engine === 'matrix'
      ? [
          [1, 1, 1, 1, 1],
          [1, 1, 4, 2, 1],
          [2, 2, 1, 4, 2],
        ]
      : [
          [8, 2, 2, 1, 1],
          [16, 8, 1, 8, 2],
        ];
  return sizes.map(([workersM, workersN, workersK, fragmentsM, fragmentsN]) => {
    return {
      engine,
      workersM,
      workersN,
      workersK,
      fragmentsM,
      fragmentsN,
      steps: 1,
      stageWeights: fragmentsM > 2,
      patchWidth,
    };
  });
}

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
  for (const patchWidth of new Set([0, ladders.patchWidth[Math.min(2, ladders.patchWidth.length - 1)]]))
    seeds(engine, patchWidth).forEach(climb);
  return best;
}

/** `tuned` maps product keys to tilings. One that the device cannot run is passed over. */
export function tileChooser(machine: Machine, tuned: ReadonlyMap<string, string> = new Map()): TileChooser {
  const { device } = machine;
  const chosen = new Map<string, Tiled>();
  return (shape) => {
    const key = productKey(shape);
    if (!chosen.has(key)) {
      const stored = parseTiling(tuned.get(key) ?? '');
      const tiled =
        (stored && tryTiling(shape, stored, device)) ??
        (machine.style === 'cpu' ? tryTiling(shape, cpuTiling(shape, machine, 1, 8), device) : search(shape, machine));
      if (!tiled) throw new UnsupportedError(`the product ${key} fits no tiling on ${device.name}`);
      chosen.set(key, tiled);
    }
    return chosen.get(key)!;
  };
}
