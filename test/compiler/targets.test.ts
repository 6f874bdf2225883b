/** Which target a device gets, and what that means for its kernels. Nothing here needs a device. */
import { describe, expect, test } from 'vitest';
import { wordsOf } from '../../src/base/byte-source.js';
import { DriverId } from '../../src/base/generated/vulkan.js';
import { range } from '../../src/base/math.js';
import { makeSample, type Recipe } from '../../src/cli/doctor/samples.js';
import { scheduleGraph } from '../../src/compiler/compile-graph.js';
import { NAMED_DEVICES, namedDevice } from '../../src/compiler/targets/devices.js';
import { targetOf, TARGETS } from '../../src/compiler/targets/index.js';
import { printGraphModule } from '../../src/formats/spirv-graph/print.js';
import { compileFor, optionsFor } from './compile.js';
import { graphTrial, operatorTrial, trialsInARound } from './numerics/campaigns.js';
import { byValidity, findFaults } from './numerics/check.js';

const changed = (name: string, changes = {}) => ({ ...namedDevice(name), ...changes });
const machineOf = (device, settings = {}) => optionsFor(settings, device).machine;

const convolution =
  (accumulator?, channels = 32): Recipe =>
  (g) =>
    g.layer(g.given([1, 8, 8, channels]), 16, 3, 1, accumulator);

/** The tuning and the assembly of the last kernel. */
function lastKernel(device, element, recipe: Recipe) {
  const { plan, blobs } = compileFor(makeSample('', element, recipe).graph, optionsFor({}, device));
  const { kernel, info } = plan.steps.at(-1)!;
  return { ...info.tuning, code: printGraphModule(wordsOf(blobs[plan.kernels[kernel].blob])) };
}

const { matrixShapes } = namedDevice('amd-rx-7900');
const QUALCOMM = changed('adreno-750', { driverId: DriverId.QUALCOMM_PROPRIETARY, matrixShapes });
const MOLTENVK = changed('apple-m1', {
  name: 'Apple M2 Max',
  vendorId: 0x106b,
  driverId: DriverId.MOLTENVK,
  features: { ...namedDevice('apple-m1').features, subgroupSizeControl: false },
});

const CHOICES = [
  [namedDevice('nvidia-h100'), 'NVIDIA', 32, 132, 'matrix'],
  [namedDevice('nvidia-rtx-4070'), 'NVIDIA GeForce and RTX', 32, 46, 'matrix'],
  [namedDevice('nvk-rtx-3080'), 'NVIDIA on NVK', 32, 68, 'matrix'],
  [namedDevice('amd-rx-580'), 'AMD GCN', 64, 36, 'register'],
  [
    changed('amd-rx-6800', { driverId: DriverId.AMD_PROPRIETARY, matrixShapes }),
    'AMD RDNA and RDNA2',
    32,
    60,
    'register',
  ],
  [namedDevice('amd-rx-7900'), 'AMD RDNA3 and later', 32, 96, 'matrix'],
  [namedDevice('intel-arc-a770'), 'Intel Xe and earlier', 8, 32, 'register'],
  [namedDevice('intel-arc-b580'), 'Intel Xe2 and later', 16, 20, 'matrix'],
  [namedDevice('adreno-660'), 'Adreno on Turnip', 64, 3, 'register'],
  [QUALCOMM, "Adreno on Qualcomm's driver", 64, 6, 'register'],
  [namedDevice('mali-g610'), 'Mali', 16, 4, 'cpu'],
  [MOLTENVK, 'Apple', 32, 40, 'register'],
  [changed('amd-rx-7900', { vendorId: 0x1234, driverId: 99 }), 'any GPU', 64, 96, 'register'],
  [namedDevice('lavapipe'), 'lavapipe', 8, 8, 'cpu'],
  [changed('lavapipe', { subgroupSize: 16 }), 'lavapipe with wide vectors', 16, 8, 'cpu'],
  [changed('lavapipe', { driverId: DriverId.GOOGLE_SWIFTSHADER }), 'any CPU', 8, 8, 'cpu'],
] as const;

describe('the table', () => {
  test.for(CHOICES.map(([device, ...rest]) => [rest[0], device, rest] as const))('%s', ([, device, expected]) => {
    const machine = machineOf(device);
    const engine = lastKernel(device, 'f16', convolution()).choice!.split(' ')[0];
    expect([machine.target.family, machine.device.subgroupSize, machine.units, engine]).toEqual(expected);
  });

  test('has no row that an earlier one hides', () => {
    expect(new Set(CHOICES.map(([device]) => targetOf(device)))).toEqual(new Set(TARGETS));
  });
});

test('workgroups keep to the most subgroups', () => {
  expect(machineOf(changed('nvidia-h100', { maxWorkgroupSubgroups: 4 })).device.maxWorkgroupInvocations).toBe(128);
});

test("teams shuffle on MoltenVK, and not on Qualcomm's driver", () => {
  const sums: Recipe = (g) => g.reduce('REDUCE_SUM', g.given([8, 512]), 1);
  expect(lastKernel(MOLTENVK, 'f32', sums).code).toContain('ShuffleXor');
  expect(lastKernel(QUALCOMM, 'f32', sums).code).not.toContain('Subgroup');
});

test('a smaller matrix serves where the largest fits no tile, and registers where none does', () => {
  const huge = { m: 128, n: 128, k: 128, operand: 'f16', accumulator: 'f32' };
  const choice = (matrixShapes) => lastKernel(changed('nvidia-h100', { matrixShapes }), 'f16', convolution()).choice;
  expect(choice([huge, ...matrixShapes])).toMatch(/^matrix/);
  expect(choice([huge])).toMatch(/^register/);
});

test.for(Object.keys(NAMED_DEVICES).filter((name) => name !== 'lavapipe'))('attention is fused on %s', (name) => {
  const attention: Recipe = (g) => {
    const scores = g.matmul(g.given([3, 197, 64]), g.given([3, 64, 197]));
    return g.matmul(g.cast(g.softmax(scores), 'f16'), g.given([3, 197, 64]));
  };
  const { waves } = scheduleGraph(makeSample('', 'f16', attention).graph, optionsFor({}, namedDevice(name)));
  expect(waves.flat().map(({ form }) => form.kind)).toContain('attention');
});

test("only NVIDIA's own driver is left to unroll a fold's loop", () => {
  const sums: Recipe = (g) => g.reduce('REDUCE_SUM', g.input('f32', [2 ** 17, 31, 2]), 1);
  const loops = (name: string) => lastKernel(namedDevice(name), 'f32', sums).code.match(/OpLoopMerge.*/g);
  expect(loops('nvk-rtx-3080')).toEqual([expect.stringMatching(/(DontUnroll|2)$/)]);
  expect(loops('nvidia-h100')).toEqual([expect.stringMatching(/(None|0)$/)]);
});

test('a 5×5 window follows its product only where the registers hold its weights and its elements', () => {
  const { graph } = makeSample('', 'f16', (g) => g.depthwise(g.layer(g.given([1, 65, 65, 40]), 120, 1), 5));
  const kernels = (name: string) => scheduleGraph(graph, optionsFor({}, namedDevice(name))).waves.flat().length;
  expect([kernels('nvidia-h100'), kernels('nvk-rtx-3080')]).toEqual([1, 2]);
});

test('Mali uses dot products, and no shared memory', () => {
  const { code } = lastKernel(namedDevice('mali-g610'), 'i8', convolution());
  expect(code).toContain('OpSDot');
  expect(code).not.toMatch(/Barrier/);
});

test('sums are kept in f16 only where the operator permits it, the target gains and they are short', () => {
  const products = (name: string, recipe: Recipe) =>
    lastKernel(namedDevice(name), 'f16', recipe).code.match(/Fma/g)!.length;
  const unpacks = (name: string, recipe: Recipe) =>
    lastKernel(namedDevice(name), 'f16', recipe).code.match(/UnpackHalf/g)!.length;
  for (const name of ['adreno-750', 'mali-g610']) {
    expect(2 * products(name, convolution('f16'))).toBe(products(name, convolution('f32')));
    expect(unpacks(name, convolution('f16', 144))).toBe(unpacks(name, convolution('f32', 144)));
  }
  expect(products('amd-rx-580', convolution('f16'))).toBe(products('amd-rx-580', convolution('f32')));
});

test('fp8e5m2 avoids f16 where its subnormals would be lost', () => {
  expect(lastKernel(namedDevice('adreno-750'), 'fp8e5m2', convolution()).key).toMatch(/^f32/);
  expect(lastKernel(namedDevice('nvidia-h100'), 'fp8e5m2', convolution()).key).toMatch(/^f16/);
});

test('f32 shares the rounding mode of f16 where the driver wants one for all', () => {
  const modes = (name: string) =>
    lastKernel(namedDevice(name), 'f16', convolution()).code.match(/RoundingModeRTE \d+/g);
  expect(modes('intel-iris-xe')).toEqual(['RoundingModeRTE 16', 'RoundingModeRTE 32']);
  expect(modes('adreno-750')).toEqual(['RoundingModeRTE 16']);
});

test('SCORIA_TARGET asks for nothing that the device lacks', () => {
  const { device, target } = machineOf(namedDevice('adreno-830'), { SCORIA_TARGET: 'amd-rx-7900' });
  expect(target.family).toBe('AMD RDNA3 and later');
  expect(device).toMatchObject({ subgroupSize: 64, maxSharedBytes: 32768, matrixShapes: [], computeUnits: 96 });
  expect(() => machineOf(namedDevice('lavapipe'), { SCORIA_TARGET: 'voodoo' })).toThrow(/choose from .*mali-g610/);
});

describe('kernels are valid, and within the limits', () => {
  const expectValid = (name: string, { cases, variant }) =>
    expect(findFaults(byValidity(namedDevice(name), variant), cases).join('\n\n')).toBe('');
  const asScheduled = { SCORIA_SCHEDULE: '', SCORIA_MASK: '' };

  test.for(range(trialsInARound()))('of every operator on the least device, trial %i', (index) => {
    expectValid('vulkan-minimum', operatorTrial(index, asScheduled));
  });

  test.for(range(12))('of random graphs on the least device, trial %i', (index) => {
    expectValid('vulkan-minimum', graphTrial(100 + index, asScheduled));
  });

  test.for(Object.keys(NAMED_DEVICES).map((name, index) => [name, index] as const))('on %s', ([name, index]) => {
    expectValid(name, graphTrial(200 + index, asScheduled, true));
  });
});
