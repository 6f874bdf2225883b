/** A tuning table may name any tiling that the device can run, so each must give right results. */
import { scheduleGraph } from '../../../src/compiler/compile-graph.js';
import { laddersFor, tryTiling } from '../../../src/compiler/passes/tile/space.js';
import type { DeviceProfile } from '../../../src/compiler/plan/device.js';
import type { GraphRequest } from '../../../src/compiler/plan/request.js';
import type { Machine } from '../../../src/compiler/schedule/machine.js';
import type { ProductShape } from '../../../src/compiler/schedule/product-shape.js';
import { formatTiling, productKey } from '../../../src/compiler/schedule/spelling.js';
import type { Tiling } from '../../../src/compiler/schedule/tiling.js';
import { readOptions } from '../../../src/compiler/settings.js';
import type { Graph } from '../../../src/graph/ir.js';
import { Random } from '../../support/random.js';
import type { Variant } from './guarded-run.js';

const ATTEMPTS = 50;
/** Larger tilings hold nothing new, and take drivers seconds to compile. */
const MOST_UNROLLED = 16;

function randomTiling(random: Random, shape: ProductShape, machine: Machine): Tiling | undefined {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const engine = random.pick(
      machine.style === 'cpu'
        ? (['cpu', 'vector'] as const)
        : (['matrix', 'matrix', 'register', 'workgroup', 'vector'] as const),
    );
    const rungs = Object.entries(laddersFor(engine, shape)).map(([key, ladder]) => [key, random.pick<unknown>(ladder)]);
    const tiling: Tiling = { engine, ...Object.fromEntries(rungs) };
    const isSmall = !('steps' in tiling) || tiling.fragmentsM * tiling.fragmentsN * tiling.steps <= MOST_UNROLLED;
    if (isSmall && tryTiling(shape, tiling, machine)) return tiling;
  }
  return undefined;
}

/** The variant, with a setting that forces a random tiling on each product if it asks for that. */
export function withTilings(variant: Variant, graph: Graph, device: DeviceProfile): Variant {
  const { settings = {}, tilingSeed } = variant;
  if (tilingSeed === undefined) return variant;
  const options = readOptions({ device, settings } as GraphRequest);
  const { setup, waves } = scheduleGraph(graph, options);
  const choices = new Map<string, string>();
  for (const { form } of [...setup, ...waves].flat()) {
    if (!('product' in form) || !form.product) continue;
    // Seeded by the product alone, so that its tiling stays while a failing graph is reduced.
    const key = productKey(form.product.shape);
    const seed = [...key].reduce((hash, letter) => Math.imul(hash, 31) + letter.charCodeAt(0), tilingSeed);
    const tiling = randomTiling(new Random(seed >>> 0), form.product.shape, options.machine);
    if (tiling) choices.set(key, formatTiling(tiling));
  }
  return { ...variant, settings: { ...settings, SCORIA_TUNING_CHOICES: JSON.stringify(Object.fromEntries(choices)) } };
}
