import { describe, expect, test } from 'vitest';
import { worstError } from '../../bench/compare.js';
import { scheduleGraph } from '../../src/compiler/compile-graph.js';
import { printGroups } from '../../src/compiler/schedule/print.js';
import { NAMED_DEVICES } from '../../src/compiler/targets/devices.js';
import { deviceProfile } from '../../src/gpu/compute/graph-pipeline.js';
import { GraphBuilder } from '../../src/graph/builder.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import { floatAttention, integerAttention, type Spelling } from './attention-cases.js';
import { compileFor, optionsFor, outline } from './compile.js';
import { runGuarded } from './numerics/guarded-run.js';
import { device, expectExact } from './numerics/on-device.js';

const profile = deviceProfile(device)!;
const GPU = { SCORIA_SCHEDULE: 'gpu' };
const ENGINES = { 'matrix units': GPU, 'no features': { ...GPU, SCORIA_MASK: 'all' } };
/** In f16, two roundings: of the weights and of the result. */
const TOLERANCES = { f16: 2e-3, f32: 1e-5 };

const printed = (graph, options = optionsFor()) => printGroups(scheduleGraph(graph, options).waves);
const causal = (query: number, key: number) => key >= query;

/** Small workgroups walk many chunks, and lavapipe compiles them quickly. */
function forced(settings, batches: number, [queries, keys, depth, width]: number[], form: string) {
  const key = `attention b${batches} q${queries} k${keys} d${depth} w${width}`;
  return { ...settings, SCORIA_TUNING_CHOICES: JSON.stringify({ [key]: form }) };
}

describe.each(Object.entries(ENGINES))('with %s', (_, engine) => {
  test.each<[string, Spelling, string, RegExp]>([
    ['odd sizes', { sizes: [21, 75, 12, 5] }, 't64 r16 c32 p1', /chunks=3 [^]*softmax/],
    [
      'a mask that hides the first chunks',
      { sizes: [8, 64, 8, 8], hidden: (_, key) => key < 40 || key % 7 === 0 },
      't32 r16 c16 p1',
      /chunks=4 /,
    ],
    [
      'a mask that hides every key, which gives NaN',
      { sizes: [3, 8, 8, 8], hidden: () => true },
      't32 r16 c16 p1',
      /softmax/,
    ],
    [
      'a guard against NaN',
      { sizes: [8, 8, 8, 8], hidden: causal, mask: 'boolean', guard: 'nan' },
      't32 r16 c16 p1',
      /softmax/,
    ],
    [
      'a guard for each row',
      { sizes: [9, 24, 8, 8], hidden: causal, guard: 'rows', element: 'f32' },
      't64 r16 c16 p1',
      /chunks=2 [^]*softmax/,
    ],
    [
      'a mask after the softmax',
      { sizes: [17, 24, 8, 8], hidden: causal, mask: 'boolean', guard: 'weights' },
      't32 r16 c16 p1',
      /chunks=2 [^]*passes/,
    ],
    [
      'rotary positions and scaled operands',
      { sizes: [8, 12, 8, 8], rotary: true, scalesOperands: true, element: 'f32' },
      '',
      /softmax/,
    ],
    [
      'a step of a decoder with grouped heads',
      { sizes: [1, 88, 8, 10], group: 3, hidden: (_, key) => key > 50, guard: 'nan', scalesOperands: true },
      't32 r16 c16 p3',
      /parts=3 [^]*\[2,3,10\] = ATTENTION/,
    ],
  ])('%s', (_, spelling, form, expected) => {
    const { sizes, group = 1, element = 'f16' } = spelling;
    const [graph, inputs] = floatAttention(spelling);
    const settings = forced(engine, 2, sizes.with(0, sizes[0] * group), form);
    expect(printed(graph, optionsFor(settings, profile))).toMatch(expected);
    const [result] = runGuarded(device, graph, inputs, { settings });
    expect(worstError(result, evaluateGraph(graph, inputs)[0])).toBeLessThan(TOLERANCES[element]);
  });

  test.each([
    [
      [19, 21, 12, 6],
      [3, -128, 5],
    ],
    [
      [16, 40, 8, 8],
      [-128, 0, -7],
    ],
  ])('int8 is exact for sizes %j and zero points %j', (sizes, zeroPoints) => {
    const [graph, inputs] = integerAttention(sizes, zeroPoints);
    const settings = forced(engine, 2, sizes, 't64 r16 c32 p1');
    expect(outline(graph, optionsFor(settings, profile))).toEqual(['0 ATTENTION']);
    expectExact(graph, inputs, [{ settings }]);
  });
});

test.each([
  [[19, 21, 12, 6], [3, -128, 5]],
  [[16, 40, 50, 8], [-128, 0, -7]],
])('int8 scores come from packed dot products, exactly, for sizes %j and zero points %j', (sizes, zeroPoints) => {
  const [graph, inputs] = integerAttention(sizes, zeroPoints);
  const settings = forced({ SCORIA_TARGET: 'amd-rx-6800' }, 2, sizes, 't64 r16 c32 p1');
  const [[{ form }]] = scheduleGraph(graph, optionsFor(settings, profile)).waves;
  expect(form).toMatchObject({ engine: 'register', scoring: { operand: 'i8' } });
  expectExact(graph, inputs, [{ settings }]);
}); // prettier-ignore

test('a lazy softmax follows a maximum that leaps', () => {
  const sizes = [20, 210, 8, 8];
  const [graph, inputs] = floatAttention({ sizes, leaps: [40, 170] });
  const settings = forced(GPU, 2, sizes, `t${profile.subgroupSize} r${profile.matrixShapes[0].m} c16 p2`);
  expect(printed(graph, optionsFor(settings, profile))).toContain('lazy');
  const [result] = runGuarded(device, graph, inputs, { settings });
  expect(worstError(result, evaluateGraph(graph, inputs)[0])).toBeLessThan(TOLERANCES.f16);
});

test('attention whose weights are needed elsewhere is not fused', () => {
  expect(outline(floatAttention({ sizes: [8, 8, 8, 8], returnsWeights: true })[0]).join()).not.toContain('ATTENTION');
});

test.each(['nvidia-h100', 'lavapipe', 'vulkan-minimum'])(
  'heads of any size take no memory for their scores on %s',
  (name) => {
    const options = optionsFor(GPU, NAMED_DEVICES[name]);
    const graphs = [
      floatAttention({ sizes: [6000, 6000, 24, 24], heads: 1 }),
      floatAttention({ sizes: [6000, 6000, 160, 3], heads: 1, element: 'f32' }),
      integerAttention([6000, 6000, 8, 8]),
    ];
    for (const [graph] of graphs)
      expect(compileFor(graph, options).plan.regionBytes.transient).toBeLessThan((6000 * 6000) / 4);
  },
);

test.each([
  ['lavapipe', 16],
  ['vulkan-minimum', 1024],
])('where no kernel serves, as on %s with heads of %d, memory still grows linearly', (name, depth) => {
  const [short, long] = [8192, 22000].map((length) => {
    const b = new GraphBuilder();
    const [q, k, v] = [0, 1, 2].map((at) => b.input('f32', at === 1 ? [1, depth, length] : [1, length, depth]));
    const powers = b.unary('EXP', b.matmul(q, k));
    const graph = b.build(b.matmul(b.mul(powers, b.unary('RECIPROCAL', b.reduce('REDUCE_SUM', powers, 2))), v));
    return compileFor(graph, optionsFor({}, NAMED_DEVICES[name])).plan.regionBytes.transient;
  });
  // The square would be 7.2 times as much.
  expect(long).toBeLessThan(4 * short);
});

describe('a CPU takes many queries in blocks', () => {
  const CPU = { settings: { SCORIA_SCHEDULE: 'cpu' } };
  const blocks = (graph) => outline(graph, optionsFor(CPU.settings, profile)).filter((step) => /REDUCE_MAX/.test(step));

  test('with a mask, a guard and grouped heads', () => {
    const spelling = { sizes: [1050, 2050, 4, 3], heads: 1, group: 2, hidden: causal, mask: 'boolean', guard: 'nan' };
    const [graph, inputs] = floatAttention({ ...spelling, scalesOperands: true, element: 'f32' } as Spelling);
    expect(blocks(graph)).toHaveLength(2);
    const [result] = runGuarded(device, graph, inputs, CPU);
    expect(worstError(result, evaluateGraph(graph, inputs)[0])).toBeLessThan(TOLERANCES.f32);
  });

  test('exactly in int8', () => {
    const [graph, inputs] = integerAttention([2100, 2050, 4, 3], undefined, 1);
    expect(blocks(graph)).toHaveLength(2);
    expectExact(graph, inputs, [CPU]);
  });
});

test("a decoder's step reads its cache once, in a workgroup for most multiprocessors", () => {
  const [graph] = floatAttention({ sizes: [1, 4096, 16, 16], heads: 8, group: 4, scalesOperands: true });
  expect(outline(graph)).toEqual(['0 ATTENTION CAST']);
  expect(compileFor(graph).plan.steps[0].groups[0]).toBeGreaterThan(100);
});
