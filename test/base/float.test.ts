import { describe, expect, test } from 'vitest';
import { ELEMENT_BYTES, integerRange } from '../../src/base/element.js';
import { decodeElements, encodeElements } from '../../src/base/elements.js';
import { decodeFloat, encodeFloat, FLOAT_FORMATS, largestFinite, roundToFloat } from '../../src/base/float.js';
import { range } from '../../src/base/math.js';
import { Random } from '../support/random.js';

describe.each([
  ['fp8e4m3', 448, 2 ** -9],
  ['fp8e5m2', 57344, 2 ** -16],
  ['f16', 65504, 2 ** -24],
  ['bf16', 2 ** 128 - 2 ** 120, 2 ** -133],
] as const)('%s', (type, largest, smallest) => {
  test('has the range of its standard', () => {
    expect([largestFinite(type), decodeFloat(type, 1)]).toEqual([largest, smallest]);
  });

  test('every pattern but NaN survives a round trip', () => {
    const changed = range(256 ** ELEMENT_BYTES[type]).filter(
      (bits) => encodeFloat(type, decodeFloat(type, bits)) !== bits,
    );
    expect(changed.filter((bits) => !Number.isNaN(decodeFloat(type, bits)))).toEqual([]);
  });

  test('every midpoint rounds to even, and its neighbours to the nearer side', () => {
    const wrong = range(FLOAT_FORMATS[type].largestBits).filter((bits) => {
      const middle = (decodeFloat(type, bits) + decodeFloat(type, bits + 1)) / 2;
      const [below, at, above] = [1 - 2 ** -50, 1, 1 + 2 ** -50].map((factor) => encodeFloat(type, middle * factor));
      return below !== bits || at !== bits + (bits & 1) || above !== bits + 1;
    });
    expect(wrong).toEqual([]);
  });
});

test('overflow gives infinity, except that fp8e4m3 has only NaN', () => {
  expect([65519, 65520, -1e300, Infinity].map((x) => roundToFloat('f16', x))).toEqual([
    65504,
    Infinity,
    -Infinity,
    Infinity,
  ]);
  expect([464, 465, Infinity].map((x) => roundToFloat('fp8e4m3', x))).toEqual([448, NaN, NaN]);
});

test('f32 agrees with the engine', () => {
  const random = new Random(1);
  const values = range(5000).map(() => (random.float() - 0.5) * 2 ** random.between(-155, 130));
  expect(values.map((value) => roundToFloat('f32', value))).toEqual(values.map(Math.fround));
});

test.each(['i4', 'i8', 'i16', 'i32', 'i48'] as const)('%s wraps, and is read from unaligned bytes', (type) => {
  const [low, high] = integerRange(type);
  const shifted = Uint8Array.of(0, ...encodeElements(type, [low, -1, high, high + 1])).subarray(1);
  expect([...decodeElements(type, shifted)]).toEqual([low, -1, high, low]);
});

test('i48 is stored sign-extended to eight bytes', () => {
  expect(new BigInt64Array(encodeElements('i48', [-(2 ** 40) - 3]).buffer)[0]).toBe(-(2n ** 40n) - 3n);
});
