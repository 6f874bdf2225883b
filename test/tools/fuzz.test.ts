import { expect, test } from 'vitest';
import { FormatError } from '../../src/base/errors.js';
import { fuzzBytes, fuzzText } from '../support/fuzz.js';

const valid = Uint8Array.from({ length: 32 }, (_, index) => index);

test('counts results and clear refusals', () => {
  const counts = fuzzBytes([valid], (bytes) => {
    if (bytes[0] !== 0) throw new FormatError('wrong magic');
  });
  expect(counts.accepted).toBeGreaterThan(0);
  expect(counts.refused).toBeGreaterThan(0);
});

test('fails on an unchecked read', () => {
  expect(() => fuzzBytes([valid], (bytes) => new DataView(bytes.buffer).getUint32(28))).toThrow(/RangeError/);
});

test('fails on a raw syntax error', () => {
  expect(() => fuzzText(['{"shape": [1, 2]}'], JSON.parse)).toThrow(/SyntaxError/);
});
