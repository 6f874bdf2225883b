/** AMD's and Adreno's own compilers build a sample of kernels. With `SCORIA_SOAK`, the other Mesa drivers do too. */
import { expect, test } from 'vitest';
import { makeSample, type Recipe } from '../../src/cli/doctor/samples.js';
import { namedDevice } from '../../src/compiler/targets/devices.js';
import { encodeGraph } from '../../src/formats/convert/index.js';
import { mesaDriver } from '../../tools/gpus/drivers.js';
import { statisticsOf } from '../../tools/gpus/statistics.js';
import { surveyKernels } from '../../tools/gpus/survey.js';
import { validateOn } from '../../tools/gpus/validate.js';
import { findDebianMirror } from '../../tools/setup/programs.js';
import { compileFor, optionsFor } from '../compiler/compile.js';
import { EXTRAS } from '../support/extras.js';
import { describeWith } from '../support/paths.js';

const MORE = ['amd-rx-580', 'amd-rx-6800', 'amd-rx-9070', 'adreno-660', 'adreno-830', 'apple-m1', 'nvk-rtx-3080'];
const DEVICES = ['amd-rx-7900', 'adreno-750', ...(EXTRAS.soak ? MORE : [])];

/** A stem with its pool, layers as large as ResNet's, an inverted residual and a classifier. */
const network: Recipe = (g) => {
  const stem = g.layer(g.given([1, 112, 112, 3]), 64, 7, 2);
  const x = g.layer(g.maxPool2d(stem, { kernel: [3, 3], stride: [2, 2], pad: [1, 0, 1, 0] }), 128, 3);
  const y = g.layer(g.depthwise(g.layer(x, 192, 1), 5), 256, 3, 2);
  const scores = g.layer(g.avgPool2d(y, { kernel: [14, 14] }), 1000, 1);
  return g.element === 'i8' ? scores : g.softmax(g.reshape(scores, [1, 1, 1000]));
};

const hasPackages = process.arch === 'x64' && findDebianMirror();

describeWith(hasPackages, "Debian's packages for x86-64", "on Mesa's drivers", () => {
  test.for(DEVICES.flatMap((device) => (['f16', 'i8'] as const).map((element) => [device, element] as const)))(
    'no kernel spills or fails on %s in %s',
    { timeout: 900_000 },
    async ([device, element]) => {
      const kernels = await surveyKernels(await mesaDriver(device), makeSample('', element, network).graph);
      expect(kernels.filter(({ instructions }) => instructions > 100).length).toBeGreaterThan(4);
      expect(kernels.filter(({ spills, failed }) => spills > 0 || failed)).toEqual([]);
    },
  );

  test.for(DEVICES)('the layer is valid on %s, and describes it as its name does', async (device) => {
    const vgf = encodeGraph(makeSample('', 'f16', network).graph);
    const { profile, messages } = await validateOn(await mesaDriver(device), vgf);
    expect(messages).toEqual([]);
    const named = namedDevice(device);
    // A shim makes up the chip's name and size, and replicated composites depend on the application.
    const { name, deviceId, computeUnits, features } = profile!;
    expect(profile).toEqual({
      ...named,
      ...{ name, deviceId, computeUnits },
      features: { ...named.features, replicatedComposites: features.replicatedComposites },
      matrixShapes: expect.arrayContaining([...named.matrixShapes]),
    });
  });

  test("a tile for NVIDIA's registers is seen to spill on Adreno", async () => {
    const { graph } = makeSample('', 'f16', (g) => g.layer(g.given([1, 56, 56, 64]), 64, 3));
    const choices = { 'f16 n1 o56x56 k3x3 s1x1 d1x1 c64 f64': 'register w16x8x1 f8x2 s4 staged p0' };
    const settings = { SCORIA_MASK: 'matrices', SCORIA_TUNING_CHOICES: JSON.stringify(choices) };
    const { plan, blobs } = compileFor(graph, optionsFor(settings));
    const bytes = blobs[plan.kernels[plan.steps[0].kernel].blob];
    const [{ spills }] = await statisticsOf(await mesaDriver('adreno-750'), [{ bytes }], 2);
    expect(spills).toBeGreaterThan(0);
  });
});
