import { describe, expect, it } from 'vitest';
import { histogram, reduce, scan, sort } from '../../src/gpu/compute/index.js';
import { Library } from '../../src/gpu/compute/primitives/tiles.js';
import { validatedDevice } from '../support/device.js';

const device = validatedDevice({ emulation: false });
const { tileLength } = Library.of(device);
const LENGTHS = [1, 5, tileLength - 1, tileLength, tileLength + 1, 7 * tileLength + 13];

function noise(type, length, shape = (word) => word) {
  let state = length;
  return type.from({ length }, () => shape(((state = Math.imul(state, 1664525) + 1013904223) ^ (state >>> 15)) >>> 0));
}

const onDevice = (values) => device.array(values.constructor, values);
const firstDifference = (actual, expected) => expected.findIndex((value, at) => !Object.is(value, actual[at]));

describe.each([
  [Uint32Array, 'add', (a, b) => (a + b) >>> 0, 0, undefined],
  [Int32Array, 'mul', Math.imul, 1, (word) => word | 1],
  [Int32Array, 'min', Math.min, 2 ** 31 - 1, undefined],
  [Int32Array, 'and', (a, b) => a & b, -1, (word) => ~(+(word % 999 === 0) << (word >>> 27))],
  [Float32Array, 'add', (a, b) => a + b, 0, (word) => (word % 9) - 4],
  [Float32Array, 'max', Math.max, -Infinity, (word) => -word / 7],
])('%o, %s', (type, operation, combine, neutral, shape) => {
  // The longest of the sums takes three levels of tiles.
  const lengths = type === Uint32Array ? [...LENGTHS, tileLength ** 2 + 3] : LENGTHS;

  it('reduces and scans at every length', async () => {
    for (const length of lengths) {
      const values = noise(type, length, shape);
      let total = neutral;
      const totals = values.map((value) => (total = combine(total, value)));
      using array = onDevice(values);
      using before = device.array(type, length);
      expect(await reduce(array, operation)).toBe(total);
      device.batch().scan(array, before, { operation, exclusive: true }).runOnce();
      scan(array, { operation });
      expect(firstDifference(array.readSync(), totals)).toBe(-1);
      expect(
        firstDifference(
          before.readSync(),
          totals.map((_, at) => totals[at - 1] ?? neutral),
        ),
      ).toBe(-1);
    }
  });
});

it('a NaN wins a minimum and a maximum', async () => {
  const array = onDevice(Float32Array.of(3, -Infinity, NaN, 7));
  expect([await reduce(array, 'min'), await reduce(array, 'max')]).toEqual([NaN, NaN]);
  scan(array, { operation: 'max' });
  expect([...array.readSync()]).toEqual([3, 3, NaN, NaN]);
});

const SPECIAL = [NaN, -0, 0, Infinity, -Infinity, -1e-42, 1e-42];

it.each([
  [Uint32Array, undefined],
  [Float32Array, (word) => SPECIAL[word % 50] ?? (word | 0) / 3],
])('sorts %o as JavaScript does', (type, shape) => {
  for (const length of LENGTHS) {
    const values = noise(type, length, shape);
    using array = onDevice(values);
    sort(array);
    expect(firstDifference(array.readSync(), values.sort())).toBe(-1);
  }
});

it.each([false, true])('sorts pairs stably, with descending: %s', (descending) => {
  const given = noise(Int32Array, 5 * tileLength + 7, (word) => Math.imul(word % 300, 123456789));
  const order = Uint32Array.from(given.keys());
  const [keys, values] = [onDevice(given), onDevice(order)];
  sort(keys, { values, descending });
  const expected = [...order].sort((a, b) => (given[a] - given[b]) * (descending ? -1 : 1));
  expect(firstDifference(values.readSync(), expected)).toBe(-1);
  expect(
    firstDifference(
      keys.readSync(),
      expected.map((at) => given[at]),
    ),
  ).toBe(-1);
});

it.each([
  [Uint8Array, 256, undefined, undefined],
  [Int32Array, 5000, undefined, (word) => (word % 6000) - 500],
  [Int32Array, 7, [-10.5, 60], (word) => (word % 100) - 30],
  [Int32Array, 300, [-(2 ** 32), 2 ** 32], (word) => [2 ** 31 - 1, -(2 ** 31)][word % 9] ?? word],
  [Uint32Array, 3, [4e9, 4e9 + 6], (word) => 4e9 - 2 + (word % 11)],
  [Uint32Array, 3, [-5, -1], (word) => word % 3],
  [Float32Array, 10, [-0.3, 0.7], (word) => SPECIAL.slice(0, 5)[word % 40] ?? ((word >>> 8) % 30) / 20 - 0.5],
])('counts %o into %i bins over %j', async (type, bins, range, shape) => {
  const values = noise(type, 3 * tileLength + 1, shape);
  const round = type === Float32Array ? Math.fround : (edge) => edge;
  const edges =
    range && Array.from({ length: bins }, (_, bin) => round(range[0] + bin * ((range[1] - range[0]) / bins)));
  const expected = new Uint32Array(bins);
  for (const value of values) {
    if (!range) expected[value]++;
    else if (value <= round(range[1])) expected[edges.findLastIndex((edge) => edge <= value)]++;
  }
  expect(await histogram(onDevice(values), { bins, range })).toEqual(expected);
});

it('a recorded histogram starts from zero on each run, and takes several tiles in a workgroup', () => {
  const length = 2049 * tileLength + 5;
  const counts = device.array(Uint32Array, 2);
  using batch = device.batch().histogram(onDevice(new Uint8Array(length).fill(1, 9)), counts);
  batch.run();
  batch.run();
  expect([...counts.readSync()]).toEqual([9, length - 9]);
});

it.each([
  ['must be on the device', () => reduce(new Float32Array(4))],
  ['cannot be a Float64Array', () => sort(device.array(Float64Array, 4))],
  ['"sum" is no operation', (array) => reduce(array, 'sum')],
  ['applies to integers', (array) => scan(array, { operation: 'xor' })],
  ['"inclusive" is no option', (array) => scan(array, { inclusive: true })],
  ['not a Int32Array of 3', (array) => sort(array, { values: device.array(Int32Array, 3) })],
  ['overlap', (array) => sort(array, { values: array })],
  ['overlap', (array) => device.batch().scan(array.view(0, 128), array.view(64, 192))],
  ['needs a range', (array) => histogram(array, { bins: 4 })],
  ['the lower one first', (array) => histogram(array, { bins: 4, range: [1, 1] })],
  ['cannot divide', (array) => histogram(array, { bins: 100, range: [1e9, 1e9 + 1] })],
])('refuses: %s', (message, call) => {
  expect(() => call(device.array(Float32Array, 256))).toThrow(message);
});
