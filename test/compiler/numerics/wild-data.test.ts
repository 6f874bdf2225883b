/** Data for which TOSA defines no result. Kernels stay inside their tensors, and agree with the reference. */
import { test } from 'vitest';
import { Fixture } from './fixture.js';
import { expectExact, SCHEDULES } from './on-device.js';

const VARIANTS = [...SCHEDULES, { settings: { SCORIA_MASK: 'all' }, strided: true }];
const WILD_INDICES = [-1, 7, 8, 64, 2 ** 31 - 1, -(2 ** 31), 2 ** 30, -1000, 2 ** 28 + 1, 3];

test('GATHER clamps its indices', () => {
  const g = new Fixture();
  const indices = g.given('i32', [2, 5], WILD_INDICES);
  const results = [g.given('i8', [2, 7, 3]), g.given('f32', [2, 7, 16]), g.fixed('f16', [2, 7, 1])].map((values) =>
    g.gather(values, indices),
  );
  expectExact(...g.returning(...results), VARIANTS);
});

test('SCATTER clamps its indices', () => {
  const g = new Fixture();
  const indices = g.given('i32', [2, 5], WILD_INDICES);
  // Indices now repeat, and any of their rows may win: so the rows are equal.
  const scatter = (element, channels) =>
    g.scatter(
      g.given(element, [2, 7, channels]),
      indices,
      g.given(element, [2, 5, channels], (i) => i % channels),
    );
  expectExact(...g.returning(scatter('i8', 3), scatter('f32', 16), scatter('f16', 1)), VARIANTS);
});

test('shifts take any count', () => {
  const g = new Fixture();
  const results = (['i8', 'i16', 'i32'] as const).flatMap((element) => {
    const [x, count] = [g.given(element, [301], 'extreme'), g.given(element, [301], 'extreme')];
    return [
      g.binary('LOGICAL_LEFT_SHIFT', x, count),
      g.binary('LOGICAL_RIGHT_SHIFT', x, count),
      g.arithmeticRightShift(x, count, true),
    ];
  });
  expectExact(...g.returning(...results), VARIANTS);
});

test('INTDIV survives zero, and the one quotient that overflows', () => {
  const g = new Fixture();
  const x = g.given('i32', [4, 1], [0, 7, -(2 ** 31), 2 ** 31 - 1]);
  const divisors = [g.given('i32', [1, 4], [0, -1, 1, -(2 ** 31)]), g.scalar(0, x), g.scalar(-1, x)];
  expectExact(...g.returning(...divisors.map((divisor) => g.binary('INTDIV', x, divisor))), VARIANTS);
});

test('RESCALE takes any multiplier and shift', () => {
  const g = new Fixture();
  const x = g.given('i32', [5, 256], 'extreme');
  const [multiplier, shift] = [g.given('i32', [256], 'extreme'), g.given('i8', [256], (i) => i)];
  const flags = { scale32: true, perChannel: true, inputUnsigned: false, outputUnsigned: false };
  const results = (['single', 'double'] as const).flatMap((rounding) =>
    g.apply('RESCALE', [x, multiplier, shift], { ...flags, rounding, inputZp: 0, outputZp: 0 }, { element: 'i32' }),
  );
  expectExact(...g.returning(...results), VARIANTS);
});

test('CAST takes NaN and infinities to integers, and TABLE takes any slope', () => {
  const g = new Fixture();
  const x = g.given('f32', [500], 'extreme');
  const looked = g.table(g.given('i16', [500], 'extreme'), g.given('i16', [513], 'extreme'));
  expectExact(...g.returning(g.cast(x, 'i8'), g.cast(x, 'i32'), looked), VARIANTS);
});

test('indices from an ARGMAX of NaNs stay inside their tensor', () => {
  const g = new Fixture();
  const indices = g.argmax(g.given('f32', [2, 5, 9], NaN), 2, 'ignore');
  expectExact(...g.returning(indices, g.gather(g.given('i8', [2, 4, 3]), indices)), VARIANTS);
});
