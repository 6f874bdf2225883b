/** A tuning table may name any tiling that the device can run, so each must give right results. */
import { readOptions } from '../../../src/compiler/settings.js';
import type { Graph } from '../../../src/graph/ir.js';
import { lower } from '../../../src/compiler/passes/lower/index.js';
import { tileChooser } from '../../../src/compiler/passes/tiles/choose.js';
import { laddersFor, tryTiling } from '../../../src/compiler/passes/tiles/space.js';
import type { DeviceProfile } from '../../../src/compiler/plan/device.js';
import type { GraphRequest } from '../../../src/compiler/plan/request.js';
import type { Machine } from '../../../src/compiler/schedule/machine.js';
import { formatTiling, productKey } from '../../../src/compiler/schedule/spelling.js';
import type { ProductShape, Tiling } from '../../../src/compiler/schedule/tiling.js';
import { Random } from '../../support/random.js';
import type { Variant } from './guarded-run.js';

const ATTEMPTS = 50;
/** Larger tilings hold nothing new, and take drivers seconds to compile. */
const MOST_UNROLLED = 16;

function randomTiling(random: Random, shape: ProductShape, { device, style }: Machine): Tiling | undefined {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const engine = style === 'cpu' ? style : random.pick(['matrix', 'matrix', 'register', 'workgroup'] as const);
    const rungs = Object.entries(laddersFor(engine, shape)).map(([key, ladder]) => [key, random.pick<unknown>(ladder)]);
    const tiling: Tiling = { engine, ...Object.fromEntries(rungs) };
    const isSmall = engine === 'workgroup' || tiling.fragmentsM * tiling.fragmentsN * tiling.steps <= MOST_UNROLLED;
    if (isSmall && tryTiling(shape, tiling, device)) return tiling;
  }
  return undefined;
}

/** The variant, with a setting that forces a random tiling on each product if it asks for that. */
export function withTilings(variant: Variant, graph: Graph, device: DeviceProfile): Variant {
  const { settings = {}, tilingSeed } = variant;
  if (tilingSeed === undefined) return variant;
  const { machine } = readOptions({ device, settings } as GraphRequest);
  const choices = new Map<string, string>();
  const choose = tileChooser(machine, choices);
  const chooseAtRandom = (shape: ProductShape, isBare: boolean) => {
    // Seeded by the product alone, so that its tiling stays while a failing graph is reduced.
    const key = productKey(shape);
    const seed = [...key].reduce((hash, letter) => Math.imul(hash, 31) + letter.charCodeAt(0), tilingSeed);
    const tiling = randomTiling(new Random(seed >>> 0), shape, machine);
    if (tiling) choices.set(key, formatTiling(tiling));
    return choose(shape, isBare);
  };
  lower(graph, machine, chooseAtRandom, machine.style === 'gpu');
  return { ...variant, settings: { ...settings, SCORIA_TUNING_CHOICES: JSON.stringify(Object.fromEntries(choices)) } };
}
