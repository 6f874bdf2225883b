/** Element arithmetic on every value of the narrow types, and on dense sweeps of the wide ones. */
import { describe, test } from 'vitest';
import { ELEMENT_BYTES, type FloatType } from '../../../src/base/element.js';
import { decodeFloat } from '../../../src/base/float.js';
import type { UnaryOperator } from '../../../src/graph/builder.js';
import type { Value } from '../../../src/graph/ir.js';
import { Fixture } from './fixture.js';
import { expectConformant, expectExact, expectValues } from './on-device.js';

const FUNCTIONS = [
  'CEIL',
  'COS',
  'ERF',
  'EXP',
  'FLOOR',
  'LOG',
  'RECIPROCAL',
  'RSQRT',
  'SIGMOID',
  'SIN',
  'TANH',
] as const;
const NATIVE_AND_LOWERED = [{ poisons: [0xff] }, { settings: { SCORIA_MASK: 'all' }, poisons: [0xff] }];

/** Every bit pattern, or for f32 every pattern of the upper half with a random lower half. */
function everyValue(g: Fixture, element: FloatType): Value {
  const count = ELEMENT_BYTES[element] === 1 ? 256 : 65536;
  const bits = (index: number) =>
    element === 'f32' ? (index << 16) | g.random.pick([0, g.random.below(65536)]) : index;
  return g.given(element, [count], (index) => decodeFloat(element, bits(index)));
}

test.for(['f16', 'bf16', 'f32'] as const)('functions of %s meet their bounds everywhere', (element) => {
  const g = new Fixture();
  const x = everyValue(g, element);
  expectConformant(...g.returning(...FUNCTIONS.map((op) => g.unary(op, x))), NATIVE_AND_LOWERED.slice(0, 1));
});

test.for([
  ['f32', ['f16', 'bf16', 'fp8e4m3', 'fp8e5m2']],
  ['f16', ['f32', 'fp8e4m3', 'fp8e5m2']],
  ['fp8e4m3', ['f32', 'f16', 'bf16']],
  ['fp8e5m2', ['f32', 'f16', 'bf16']],
] as const)('casts from %s round to nearest everywhere', ([from, targets]) => {
  const g = new Fixture();
  const x = everyValue(g, from);
  expectConformant(...g.returning(...targets.map((to) => g.cast(x, to))), NATIVE_AND_LOWERED);
});

test.for(['f16', 'bf16', 'f32'] as const)('zeros and infinities of %s give what TOSA lists', (element) => {
  const g = new Fixture();
  const x = g.given(element, [5], [-Infinity, -0, 0, Infinity, NaN]);
  const results = {
    ABS: [Infinity, 0, 0, Infinity],
    CEIL: [-Infinity, -0, 0, Infinity],
    COS: [NaN, 1, 1, NaN],
    ERF: [-1, -0, 0, 1],
    EXP: [0, 1, 1, Infinity],
    FLOOR: [-Infinity, -0, 0, Infinity],
    LOG: [NaN, -Infinity, -Infinity, Infinity],
    RECIPROCAL: [-0, -Infinity, Infinity, 0],
    RSQRT: [NaN, -Infinity, Infinity, 0],
    SIGMOID: [0, 0.5, 0.5, 1],
    SIN: [NaN, -0, 0, NaN],
    TANH: [-1, -0, 0, 1],
  };
  const parts = [...Object.keys(results).map((op) => g.unary(op as UnaryOperator, x)), g.negate(x)];
  const expected = [...Object.values(results), [Infinity, 0, -0, -Infinity]].flatMap((row) => [...row, NaN]);
  expectValues(...g.returning(g.concat(parts, 0)), expected, [{}]);
});

describe('fixed-point scaling is exact', () => {
  // Each range of shifts selects another form.
  const RANGES = [
    [2, 12],
    [20, 20],
    [2, 31],
    [31, 31],
    [32, 32],
    [25, 32],
    [32, 40],
    [33, 33],
    [33, 54],
    [28, 44],
    [2, 62],
    [62, 62],
  ];

  test.for([
    ['i32', 'i32', 'single'],
    ['i32', 'i32', 'double'],
    ['i32', 'i8', 'single'],
    ['i32', 'i8', 'double'],
    ['i8', 'i32', 'double'],
  ] as const)('RESCALE of %s to %s with %s rounding', ([from, to, rounding]) => {
    const g = new Fixture();
    const channels = 61;
    const x = g.given(from, [200, channels], 'extreme');
    const multiplier = g.fixed('i32', [channels], (i) => [0, 1, 2 ** 30, 2 ** 31 - 1][i] ?? g.random.below(2 ** 31));
    const attributes = { scale32: true, perChannel: true, inputUnsigned: false, outputUnsigned: false, rounding };
    const zeroPoints = { inputZp: from === 'i8' ? 127 : 0, outputZp: to === 'i8' ? -128 : 0 };
    const results = RANGES.flatMap(([least, most]) => {
      const shift = g.fixed('i8', [channels], (i) => least + (i % (most - least + 1)));
      return g.apply('RESCALE', [x, multiplier, shift], { ...attributes, ...zeroPoints }, { element: to });
    });
    expectExact(...g.returning(...results), [{}]);
  });

  test('MUL with a shift', () => {
    const g = new Fixture();
    const [a, b] = [g.given('i32', [200, 1], 'extreme'), g.given('i32', [1, 200], 'extreme')];
    expectExact(...g.returning(...[1, 15, 31, 32, 33, 62, 63].map((shift) => g.mul(a, b, shift))), [{}]);
  });

  test('a CLAMP after a RESCALE, whether or not their ranges overlap', () => {
    const g = new Fixture();
    const clamped = () => g.clamp(g.rescale(g.given('i32', [999]), 'i8', 0.004, { outputZp: -9 }), -9, 100);
    expectExact(...g.returning(clamped(), g.clamp(clamped(), 110, 120), g.clamp(clamped(), -128, -50)), [{}]);
  });
});
