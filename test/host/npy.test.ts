import { expect, test } from 'vitest';
import { bytesOf } from '../../src/base/byte-source.js';
import { tensorValues } from '../../src/base/elements.js';
import { LimitError } from '../../src/base/errors.js';
import { npyToTensor, readNpy, writeNpy } from '../../src/formats/npy/index.js';
import { fuzz, mutateBytes, mutateText } from '../support/fuzz.js';

function file(header: string, data: readonly number[] = [], version = 1): Uint8Array {
  const length = Buffer.alloc(version === 1 ? 2 : 4);
  length.writeUIntLE(header.length, 0, length.length);
  return Buffer.concat([
    Buffer.from('\x93NUMPY', 'latin1'),
    Buffer.of(version, 0),
    length,
    Buffer.from(header, 'latin1'),
    Buffer.from(data),
  ]);
}

const header = (descr: string, shape: string, order = 'False') =>
  `{'descr': '${descr}', 'fortran_order': ${order}, 'shape': ${shape}, }`;

test('writes the header that NumPy does', () => {
  const written = writeNpy({ dtype: 'int16', shape: [2], bytes: Uint8Array.of(1, 0, 2, 0) });
  expect([...written]).toEqual([...file(`${header('<i2', '(2,)').padEnd(117)}\n`, [1, 0, 2, 0])]);
});

test.for<[string, Uint8Array, number[]]>([
  ['big-endian', file(header('>i2', '(2,)'), [1, 0, 0, 2]), [256, 2]],
  ['Fortran order', file(header('<i2', '(2, 3)', 'True'), [1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6, 0]), [1, 2, 3, 4, 5, 6]],
  ['version 3', file(header('<i2', '()'), [7, 0], 3), [7]],
  ["Python 2's longs", file(header('<u2', '(1L, 1L)'), [7, 0]), [7]],
  ['no elements', file(header('<i2', '(0, 999999999999)')), []],
])('reads %s', ([, bytes, values]) => {
  expect([...tensorValues(npyToTensor(readNpy(bytes), 'i16'))]).toEqual(values);
});

test("narrows NumPy's default types, but never silently wraps", () => {
  const integers = (...values: bigint[]) =>
    ({ dtype: 'int64', shape: [values.length], bytes: bytesOf(BigInt64Array.from(values)) }) as const;
  expect([...tensorValues(npyToTensor(integers(-5n, 7n), 'i32'))]).toEqual([-5, 7]);
  expect(() => npyToTensor(integers(0n, 2n ** 31n), 'i32')).toThrow('element 1 is 2147483648');
  expect(() => npyToTensor(integers(1n), 'f32')).toThrow('holds int64, but f32 is needed');
});

test('refuses what it cannot hold', () => {
  expect(() => readNpy(file(header('<f4', '(100000, 100000)'), [1]))).toThrow('truncated');
  expect(() => readNpy(file(header('|O', '(1,)')))).toThrow('not supported');
  expect(() => readNpy(file(header('<f4', `(${'1,'.repeat(65)})`)))).toThrow(LimitError);
  expect(() => readNpy(file(' '.repeat(20_000)))).toThrow(LimitError);
});

test('survives damage', () => {
  const headers = [header('<f4', '(2, 3)'), header('>i8', '(1, 2, 2)', 'True'), header('|u1', '()')];
  const data = new Array(32).fill(0);
  const { accepted, refused } = fuzz(
    (random) =>
      random.chance(0.5)
        ? mutateBytes(file(random.pick(headers), data), random)
        : file(mutateText(random.pick(headers), random), data),
    (bytes) => {
      const array = readNpy(bytes);
      expect(Buffer.compare(readNpy(writeNpy(array)).bytes, array.bytes)).toBe(0);
      npyToTensor(array, array.dtype === 'int64' ? 'i32' : 'f32');
    },
  );
  expect(Math.min(accepted, refused)).toBeGreaterThan(50);
});
