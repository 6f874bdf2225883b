import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { buildWorkload } from '../../bench/workloads/index.js';
import { range } from '../../src/base/math.js';
import type { Value } from '../../src/graph/ir.js';
import { planArena } from '../../src/compiler/passes/arena.js';
import { Fixture } from './numerics/fixture.js';
import { spirvProblems } from '../support/spirv.js';
import { compileFor, LARGE_GPU, optionsFor, outline, SMALL_GPU } from './compile.js';

function conv(g: Fixture, x: Value, channels: number): Value {
  const { element, shape } = x.type;
  const bias = g.fixed(element === 'i8' ? 'i32' : element, [channels], 1);
  return g.conv2d(x, g.fixed(element, [channels, 3, 3, shape[3]]), bias, { pad: [1, 1, 1, 1] });
}

describe('fusion', () => {
  test('a residual block is two kernels, with every RESCALE in a producer', () => {
    const g = new Fixture();
    const x = g.given('i8', [1, 8, 8, 16]);
    const hidden = g.clamp(g.rescale(conv(g, x, 16), 'i8', 0.01), 0, 127);
    const [a, b] = [g.rescale(conv(g, hidden, 16), 'i8', 0.01), x].map((term) => g.rescale(term, 'i32', 64));
    expect(outline(g.build(g.rescale(g.add(a, b), 'i8', 0.01)))).toEqual([
      '0 PRODUCT RESCALE CLAMP',
      '1 PRODUCT RESCALE RESCALE RESCALE ADD RESCALE',
    ]);
  });

  test('independent producers share a wave and write into a CONCAT', () => {
    const g = new Fixture();
    const x = () => g.transpose(g.given('f16', [1, 3, 8, 8]), [0, 2, 3, 1]);
    const graph = g.build(conv(g, g.concat([conv(g, x(), 8), conv(g, x(), 24)], 3), 8));
    expect(outline(graph)).toEqual(['0 TRANSPOSE PRODUCT', '0 TRANSPOSE PRODUCT', '1 PRODUCT']);
    const { plan } = compileFor(graph);
    expect(plan.steps.map(({ barrier }) => barrier)).toEqual([false, false, true]);
    expect(plan.regionBytes.transient).toBe(8 * 8 * 32 * 2);
  });

  test('softmax is one kernel, unless fusion is disabled', () => {
    const g = new Fixture();
    const x = g.given('f32', [4, 100]);
    const powers = g.unary('EXP', g.sub(x, g.reduce('REDUCE_MAX', x, 1)));
    const graph = g.build(g.mul(powers, g.unary('RECIPROCAL', g.reduce('REDUCE_SUM', powers, 1))));
    expect(outline(graph)).toEqual(['0 REDUCE_MAX SUB EXP REDUCE_SUM RECIPROCAL MUL']);
    expect(outline(graph, optionsFor({ SCORIA_DISABLE: 'fusion' })).length).toBeGreaterThanOrEqual(6);
  });

  test('an encoder layer is five kernels, of which attention is one', () => {
    const kernels = outline(buildWorkload('vit-fp16', { small: true, layers: 1 }).graph);
    expect(kernels).toHaveLength(5 + 1);
    expect(kernels.filter((kernel) => kernel.includes('ATTENTION'))).toHaveLength(1);
  });

  test('equal layers share their kernel', () => {
    const g = new Fixture();
    const { plan } = compileFor(g.build(range(20).reduce((x) => conv(g, x, 16), g.given('f16', [1, 8, 8, 16]))));
    expect(plan.steps).toHaveLength(20);
    // The first and the last reach the application's tensors.
    expect(new Set(plan.steps.map(({ kernel }) => kernel)).size).toBe(3);
  });
});

test('the arena never overlaps two live tensors', () => {
  const lifetime = fc
    .tuple(fc.integer({ min: 1, max: 5000 }), fc.nat(20), fc.nat(6))
    .map(([size, first, span]) => ({ size, first, last: first + span }));
  const holds = (
    needs: { size: number; first: number; last: number }[],
    planner: 'linear' | 'best-fit' | 'smallest',
  ) => {
    const { offsets, size } = planArena(needs, planner);
    const clash = (i: number, j: number) => needs[i].first <= needs[j].last && offsets[i] < offsets[j] + needs[j].size;
    return needs.every(
      (need, i) => offsets[i] + need.size <= size && range(i).every((j) => !clash(i, j) || !clash(j, i)),
    );
  };
  fc.assert(
    fc.property(fc.array(lifetime, { maxLength: 40 }), fc.constantFrom('linear', 'best-fit', 'smallest'), holds),
    { seed: 1 },
  );
});

test.each([
  ['resnet18-int8', LARGE_GPU],
  ['vit-fp16', LARGE_GPU],
  ['upscaler-fp16', SMALL_GPU],
])('%s gives valid kernels for other devices than lavapipe', (name, device) => {
  const { plan, blobs } = compileFor(buildWorkload(name, { small: true }).graph, optionsFor({}, device));
  for (const { blob } of plan.kernels) expect(spirvProblems(new Uint32Array(blobs[blob].buffer))).toBe('');
});

describe('settings', () => {
  const g = new Fixture();
  const graph = g.build(conv(g, g.given('f16', [1, 8, 8, 16]), 16));
  const key = 'f16 n1 o8x8 k3x3 s1x1 d1x1 c16 f16';
  const choiceUnder = (table?: string, settings = {}) =>
    compileFor(graph, optionsFor(settings, LARGE_GPU, table)).plan.steps[0].info.tuning!.choice;
  const tableOf = (choice: string) => `{"version": 1, "device": "any", "choices": {"${key}": "${choice}"}}`;

  test('a version 1 tuning table chooses the tiling', () => {
    expect(choiceUnder(tableOf('register w8x4x2 f2x1 s1 staged p8'))).toBe('register w8x4x2 f2x1 s1 staged p8');
  });

  test.each([tableOf('matrix w99x99x1 f1x1 s1 staged p0'), tableOf('nonsense'), '{"version": 2}', '['])(
    'a table that cannot serve is passed over: %s',
    (table) => {
      expect(choiceUnder(table)).toBe(choiceUnder());
    },
  );

  test('a mask takes the matrices away, and an unknown name is an error', () => {
    expect(choiceUnder()).toMatch(/^matrix/);
    expect(choiceUnder(undefined, { SCORIA_MASK: 'matrices' })).toMatch(/^register/);
    expect(() => optionsFor({ SCORIA_MASK: 'matrixes' })).toThrow(/"matrixes"; choose from all, matrices/);
  });
});
