/** The Motion Engine and optical flow, against Arm's layer on the same device. */
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { AGREEMENT, agreement, clouds, meanEndpointError, moving, trueVectors } from '../../bench/workloads/scenes.js';
import { range } from '../../src/base/math.js';
import { Device } from '../../src/gpu/compute/device.js';
import { decodeImage, type RgbaImage } from '../../src/host/image.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import { loadModel } from '../../src/runtime/model.js';
import { randomMotionGraph } from '../compiler/flow/motion-cases.js';
import { Rig, type RigSpec } from '../compiler/flow/rig.js';
import { EXTRAS } from '../support/extras.js';
import { fuzzRuns } from '../support/fuzz.js';
import { sharedPath } from '../support/paths.js';
import { armLayerEnvironment, peer } from '../support/peers.js';

process.env.GALLIVM_PERF ??= 'nopt';

let ours: Device;
let arms: Device;
beforeAll(async () => {
  ours = Device.open();
  arms = Device.open({ layerDirectory: armLayerEnvironment(await peer('arm')).VK_ADD_LAYER_PATH });
  expect([ours.usesOwnLayers, arms.usesOwnLayers]).toEqual([true, false]);
});
afterAll(() => [ours, arms].forEach((device) => device?.dispose()));

test.each(range(fuzzRuns(8)))('Motion Engine case %i is equal bit for bit', (seed) => {
  const [graph, inputs] = randomMotionGraph(100 + seed);
  const bytes = (outputs: readonly { bytes: Uint8Array }[]) => outputs.map((output) => [...output.bytes]);
  const [found, expected] = [ours, arms].map((device) => {
    using model = loadModel(graph, { device });
    return bytes(model.runSync(inputs));
  });
  expect(found).toEqual(expected);
  expect(bytes(evaluateGraph(graph, inputs))).toEqual(expected);
});

const MOTIONS = [{ shift: [6.3, -3.5] as const }, { degrees: 4 }, { zoom: 1.07 }];
const photograph = EXTRAS.shared
  ? decodeImage(readFileSync(sharedPath('models/mobilenet-v2/cat.png')))
  : clouds(224, 224);

async function expectAsGood(picture: RgbaImage, spec: Partial<RigSpec>, motions = MOTIONS, meanFlow = 0) {
  const full = { ...spec, width: picture.width, height: picture.height, cost: true };
  using own = new Rig(ours, full);
  using peers = new Rig(arms, full);
  for (const scene of motions.map((motion) => moving(picture, motion))) {
    const options = { meanFlow, hint: { ...own.cells, vectors: trueVectors(scene, own.cells) } };
    const [found, expected] = [await own.run(scene, options), await peers.run(scene, options)];
    expect(meanEndpointError(scene, found)).toBeLessThanOrEqual(meanEndpointError(scene, expected));
    expect(agreement(found.vectors, expected.vectors)).toBeGreaterThanOrEqual(AGREEMENT.share);
    const equalCosts = found.costs!.filter((cost, cell) => cost === expected.costs![cell]);
    expect(equalCosts.length / found.costs!.length).toBeGreaterThanOrEqual(AGREEMENT.share);
  }
}

const GRIDS_AND_LEVELS = [8, 4, 2, 1].flatMap((grid) =>
  (['medium', 'fast', 'slow'] as const).map((level) => ({ grid, level })),
);

test.each(GRIDS_AND_LEVELS)("flow at grid $grid, level $level, is as good as Arm's and agrees with it", (spec) => {
  // Fine grids are slow on a CPU, so their levels share out the motions.
  const own = GRIDS_AND_LEVELS.indexOf(spec) % MOTIONS.length;
  return expectAsGood(photograph, spec, spec.grid > 2 ? MOTIONS : [MOTIONS[own]]);
});

test.each(['R8_UNORM', 'B8G8R8A8_UNORM', 'B10G11R11_UFLOAT_PACK32'] as const)('so is flow in %s', (format) =>
  expectAsGood(photograph, { format }, [MOTIONS[1]]),
);

test('so is flow with odd sides, a hint and a mean flow', () =>
  expectAsGood(clouds(131, 77), { hint: true }, MOTIONS, 20));
