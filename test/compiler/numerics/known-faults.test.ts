/** Inputs on which other implementations of the extensions went wrong. */
import { expect, test } from 'vitest';
import { tensorValues } from '../../../src/base/elements.js';
import { Fixture } from './fixture.js';
import { runGuarded } from './guarded-run.js';
import { AFFORDABLE, device, expectConformant, expectExact, expectValues, SCHEDULES } from './on-device.js';

test('UINT storage does not make a convolution unsigned', () => {
  const g = new Fixture();
  const x = g.given('i8', [1, 1, 4, 1], [0x80, 0xff, 0x00, 0x7f]);
  const y = g.conv2d(x, g.fixed('i8', [1, 1, 1, 1], 1), g.fixed('i32', [1], 0));
  const unsigned = SCHEDULES.map((variant) => ({ ...variant, unsigned: true }));
  expectValues(...g.returning(y), [-128, -1, 0, 127], unsigned);
});

test('CAST to f16 overflows exactly where rounding to nearest does', () => {
  const g = new Fixture();
  const y = g.cast(g.given('f32', [2], [65519, 65520]), 'f16');
  expectValues(...g.returning(y), [65504, Infinity], [{}, { settings: { SCORIA_MASK: 'all' } }]);
});

test.for([
  { pixels: 524281, filters: 4 },
  { pixels: 1, filters: 262144 },
])('a convolution of $pixels pixels with $filters filters is right to the last element', ({ pixels, filters }) => {
  const g = new Fixture();
  const x = g.given('i8', [1, pixels, 1, 4]);
  expectExact(...g.returning(g.conv2d(x, g.fixed('i8', [filters, 1, 1, 4]), g.fixed('i32', [filters]))), AFFORDABLE);
});

test('int48 sums pass 32 bits', () => {
  const g = new Fixture();
  const x = g.given('i16', [1, 3, 3, 512], 32767);
  const y = g.conv2d(x, g.fixed('i8', [1, 3, 3, 512], 127), g.fixed('i48', [1], 0));
  expectValues(...g.returning(y), [19_175_772_672], AFFORDABLE);
});

test('an i32 pad value does not pass through a float', () => {
  const g = new Fixture();
  expectValues(...g.returning(g.pad(g.given('i32', [1], 5), [1, 1], 16_777_217)), [16_777_217, 5, 16_777_217]);
});

test('CONV3D wraps no coordinate', () => {
  const g = new Fixture();
  const window = { pad: [2, 2, 2, 2, 2, 2], stride: [3, 3, 3], dilation: [2, 2, 2] };
  const x = g.given('i8', [1, 4, 4, 4, 1]);
  expectExact(...g.returning(g.conv3d(x, g.fixed('i8', [1, 3, 3, 3, 1]), g.fixed('i32', [1]), window)));
});

test('a convolution pads with its zero point beyond a resized border', () => {
  const g = new Fixture();
  const x = g.given('i8', [1, 3, 5, 4]);
  const resized = g.resize(x, { mode: 'nearest', scale: [4, 2, 4, 2], offset: [-1, -1], border: [1, 1] });
  const y = g.conv2d(resized, g.fixed('i8', [4, 3, 3, 4]), g.fixed('i32', [4]), { pad: [1, 1, 1, 1], inputZp: -128 });
  expectExact(...g.returning(y));
});

test.for([false, true])('ARITHMETIC_RIGHT_SHIFT of 3 by 1 with round %s', (round) => {
  const g = new Fixture();
  const y = g.arithmeticRightShift(g.given('i32', [1], 3), g.given('i32', [1], 1), round);
  expectValues(...g.returning(y), [round ? 2 : 1]);
});

test.for(['f32', 'f16', 'bf16'] as const)('TANH of %s saturates and keeps NaN', (element) => {
  const g = new Fixture();
  const y = g.unary('TANH', g.given(element, [4], [Infinity, -Infinity, NaN, 100]));
  expectValues(...g.returning(y), [1, -1, NaN, 1]);
});

test('session memory keeps nothing from one run to the next', () => {
  const g = new Fixture();
  const convolve = (x) => g.conv2d(x, g.fixed('f32', [5, 3, 3, 5]), g.fixed('f32', [5]), { pad: [1, 1, 1, 1] });
  const y = convolve(g.maxPool2d(convolve(g.given('f32', [1, 7, 9, 5])), { kernel: [3, 3] }));
  expectConformant(
    ...g.returning(y),
    SCHEDULES.map((variant) => ({ ...variant, poisons: [0xcd, 0xcd] })),
  );
});

test('MATMUL decodes each fp8 operand in its own format', () => {
  const g = new Fixture();
  const [a, b] = [g.given('fp8e4m3', [1, 1, 2], [1.125, 448]), g.given('fp8e5m2', [1, 2, 1], [8, 2 ** -6])];
  const [graph, inputs] = g.returning(g.matmul(a, b, { element: 'f16' }));
  expect([...tensorValues(runGuarded(device, graph, inputs)[0])]).toEqual([16]);
});

test('attention takes a mask of infinities that hides whole blocks of keys', () => {
  const g = new Fixture();
  const [queries, tokens] = [20, 150];
  const mask = g.given('f32', [1, queries, tokens], (i) => (i % tokens < 7 * Math.floor(i / tokens) ? -Infinity : 0));
  const scores = g.add(g.matmul(g.given('f16', [2, queries, 16]), g.given('f16', [2, 16, tokens])), mask);
  const powers = g.unary('EXP', g.sub(scores, g.reduce('REDUCE_MAX', scores, 2)));
  const weights = g.mul(powers, g.unary('RECIPROCAL', g.reduce('REDUCE_SUM', powers, 2)));
  expectConformant(...g.returning(g.matmul(g.cast(weights, 'f16'), g.given('f16', [2, tokens, 16]))));
});
