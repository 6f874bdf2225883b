import { describe, expect, it } from 'vitest';
import { bytesOf } from '../../src/base/byte-source.js';
import { convertBytes, convertValues, flattenList, storedValues } from '../../src/base/convert-values.js';

const through = (values, element, unsigned = false) =>
  Array.from(storedValues(convertValues(values, { element, unsigned }), { element, unsigned }));

describe('converting values', () => {
  it('keeps every value that fits', () => {
    expect(through([true, false, 1, 0n], 'bool')).toEqual([1, 0, 1, 0]);
    expect(through(new Uint8Array([0, 127]), 'i8')).toEqual([0, 127]);
    expect(through([255, 0], 'i8', true)).toEqual([255, 0]);
    expect(through(new BigInt64Array([-(2n ** 31n), 7n]), 'i32')).toEqual([-(2 ** 31), 7]);
    expect(through([-(2 ** 47), 2 ** 40 + 1, -1], 'i48')).toEqual([-(2n ** 47n), 2n ** 40n + 1n, -1n]);
    expect(through([0.1, NaN, -Infinity, true], 'f32')).toEqual([Math.fround(0.1), NaN, -Infinity, 1]);
    expect(through(new Float32Array([2049, 65504]), 'f16')).toEqual([2048, 65504]);
  });

  it.each([
    [[0, 3e9], 'i32', false, 'element 1 is 3000000000, but int32 holds whole numbers from -2147483648 to 2147483647'],
    [[1.9], 'i32', false, 'element 0 is 1.9'],
    [[NaN], 'i32', false, 'element 0 is NaN'],
    [[256], 'i8', true, 'but uint8 holds whole numbers from 0 to 255'],
    [new Uint8Array([200]), 'i8', false, 'is 200'],
    [new Int8Array([-1]), 'i8', true, 'is -1'],
    [[8], 'i4', false, 'from -8 to 7'],
    [[2], 'bool', false, 'only true and false'],
    [['1'], 'f32', false, 'the text "1", which is no number'],
    [[null], 'i8', false, 'null, which is no number'],
    [[1e39], 'f32', false, 'holds nothing beyond'],
    [[70000], 'f16', false, '±65504'],
    [[Infinity], 'fp8e4m3', false, '±448'],
    [new Int32Array([16777217]), 'f32', false, 'would round to 16777216'],
    [[2n ** 53n + 1n], 'f32', false, 'would round'],
  ] as const)('refuses %s as %s', (values, element, unsigned, message) => {
    expect(() => through(values, element, unsigned)).toThrow(message);
  });

  it('converts packed elements, aligned or not', () => {
    const shifted = new Uint8Array(17).subarray(1);
    shifted.set(bytesOf(new BigInt64Array([-5n, 6n])));
    expect(convertBytes(shifted, { element: 'i64' }, { element: 'i16' })).toEqual(bytesOf(new Int16Array([-5, 6])));
    expect(convertBytes(shifted, { element: 'i8' }, { element: 'i8', unsigned: false })).toBe(shifted);
    expect(() => convertBytes(shifted, { element: 'i8', unsigned: true }, { element: 'i8' })).toThrow('is 251');
  });

  it('flattens nested lists, and refuses ragged ones', () => {
    expect(flattenList([[1, 2], new Int8Array([3, 4])])).toEqual({ values: [1, 2, 3, 4], shape: [2, 2] });
    expect(() => flattenList([[1, 2], [3]])).toThrow('starts as [2,2], but its item [1] has 1 items');
    expect(() => through(flattenList([1, [2]]).values, 'f32')).toThrow('element 1 is a list');
  });
});
