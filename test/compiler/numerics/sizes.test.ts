/** The limits of level 8K, and sizes at which loops, workgroup counts or indices would overflow. */
import { test } from 'vitest';
import { range } from '../../../src/base/math.js';
import type { Value } from '../../../src/graph/ir.js';
import { Fixture } from './fixture.js';
import { AFFORDABLE, expectConformant, expectExact } from './on-device.js';

const ONCE_EACH = AFFORDABLE.map((variant) => ({ ...variant, poisons: [0xcd] }));
const LIMIT = 8192;
/** Past the 65,535 iterations after which lavapipe ends an invocation's loops. */
const LONG = 300_001;

const dense = (g: Fixture, x: Value, weights: number[], options = {}) =>
  g.conv2d(x, g.fixed('i8', weights), g.fixed('i32', [weights[0]]), { inputZp: 5, ...options });

const EXACT: Record<string, (g: Fixture) => Value | Value[]> = {
  'the widest kernel': (g) => dense(g, g.given('i8', [1, 1, LIMIT + 3, 2]), [3, 1, LIMIT, 2]),
  'the widest stride and padding': (g) =>
    dense(g, g.given('i8', [1, LIMIT + 2, 2, 3]), [2, 2, 2, 3], { stride: [LIMIT, 1], pad: [LIMIT, LIMIT, 0, LIMIT] }),
  'the widest dilation': (g) => dense(g, g.given('i8', [1, 2, 4100, 4]), [2, 2, 2, 4], { dilation: [1, 4096] }),
  'a convolution with a very long sum': (g) => dense(g, g.given('i8', [1, 3, 3, 33_336]), [2, 3, 3, 33_336]),
  'a MATMUL with a very long sum': (g) =>
    g.matmul(g.given('i8', [1, 1, 4 * LONG], 'whole'), g.given('i8', [1, 4 * LONG, 1], 'whole'), { aZp: 1, bZp: -1 }),
  'a MATMUL with many batches': (g) => g.matmul(g.given('i8', [66_000, 1, 2]), g.given('i8', [66_000, 2, 1])),
  'the widest depthwise kernel': (g) =>
    g.depthwiseConv2d(g.given('i8', [1, 10, LIMIT + 1, 2]), g.fixed('i8', [9, LIMIT, 2, 1]), g.fixed('i32', [2])),
  'the widest transposed stride': (g) =>
    g.transposeConv2d(g.given('i8', [1, 2, 3, 2]), g.fixed('i8', [2, 2, 3, 2]), g.fixed('i32', [2]), {
      stride: [2, LIMIT],
    }),
  'the widest pools': (g) => {
    const x = g.given('i8', [1, 10, LIMIT, 3], (i) => g.random.between(-128, -100) + Math.floor(i / 1100));
    const window = { kernel: [10, LIMIT], pad: [0, 1, 1, 0] };
    return [
      g.maxPool2d(x, window),
      g.avgPool2d(x, { ...window, inputZp: -128 }),
      g.avgPool2d(x, { kernel: [10, LIMIT] }),
    ];
  },
  'very long reductions': (g) => {
    const rising = (i: number) => g.random.below(1000) + (i % 777_777);
    const [rows, columns] = [g.given('i32', [2, LONG], 'whole'), g.given('i32', [LONG, 3], rising)];
    return [g.reduce('REDUCE_SUM', rows, 1), g.reduce('REDUCE_MAX', columns, 0)];
  },
  'a very long ARGMAX': (g) => {
    const late = (i: number) => (i > 1.9 * LONG ? g.random.below(9) : 0);
    return [g.argmax(g.given('i8', [2, LONG], late), 1), g.argmax(g.given('f32', [LONG, 2], late), 0)];
  },
  'the largest scales of RESIZE': (g) => [
    g.resize(g.given('i8', [1, 2, 64, 1]), { mode: 'bilinear', scale: [2048, 2047, 2048, 8], border: [-1, 0] }),
    g.resize(g.given('i16', [1, 64, 2, 2], 'extreme'), { mode: 'bilinear', scale: [2048, 8, 2048, 1024] }),
    g.resize(g.given('i8', [1, 1, 16_381, 1]), { mode: 'nearest', scale: [1, 1, 1, 15] }),
  ],
  'the longest list of tensors': (g) => {
    const sources = range(4).map((i) => g.given('i8', [3, i + 1]));
    return g.concat(
      range(64).map((i) => (i % 3 === 0 ? g.fixed('i8', [3, 2]) : sources[i % 4])),
      1,
    );
  },
  'a SCATTER of many rows': (g) =>
    g.scatter(
      g.given('i8', [1, LONG, 1]),
      g.given('i32', [1, 70_000], (i) => (i * 7919) % LONG),
      g.given('i8', [1, 70_000, 1]),
    ),
};

test.for(Object.keys(EXACT))('%s', (name) => {
  const g = new Fixture();
  expectExact(...g.returning(...[EXACT[name](g)].flat()), ONCE_EACH);
});

test('the longest Fourier transforms', () => {
  const g = new Fixture();
  const [real, imaginary] = range(2).map(() => g.given('f32', [1, LIMIT, 2]));
  expectConformant(...g.returning(...g.fft2d(real, imaginary), ...g.rfft2d(g.given('f32', [1, 1, LIMIT]))), ONCE_EACH);
});
