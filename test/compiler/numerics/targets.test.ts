/** Kernels scheduled for each family of GPUs, run on the device that is here. */
import { test } from 'vitest';
import { makeSample } from '../../../src/cli/doctor/samples.js';
import { graphTrial } from './campaigns.js';
import { expectConformant, expectToPass } from './on-device.js';

const TARGETS =
  'nvk-rtx-3080 amd-rx-580 amd-rx-6800 amd-rx-7900 intel-iris-xe intel-arc-b580 adreno-750 mali-g610 apple-m1 vulkan-minimum'.split(
    ' ',
  );

test.for(TARGETS)('networks scheduled for %s', (name) => {
  const settings = { SCORIA_TARGET: name, SCORIA_SCHEDULE: '', SCORIA_MASK: '', SCORIA_DISABLE: '' };
  const { cases, variant } = graphTrial(300 + TARGETS.indexOf(name), settings, true);
  expectToPass({ cases, variant: { ...variant, tilingSeed: undefined } });
});

test.for([
  ['adreno-750', 'f16', 'f16'],
  ['mali-g610', 'f16', 'f16'],
  ['mali-g610', 'i8', undefined],
  ['adreno-750', 'fp8e5m2', undefined],
] as const)('a convolution for %s, of %s with sums in %s', ([name, element, accumulator]) => {
  const { graph, inputs } = makeSample('', element, (g) => g.layer(g.given([1, 9, 11, 16]), 8, 3, 1, accumulator));
  expectConformant(graph, inputs, [{ settings: { SCORIA_TARGET: name } }]);
});
