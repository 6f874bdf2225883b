import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { bytesOf, toByteSource, viewOf } from '../../src/base/byte-source.js';
import { decodeElements } from '../../src/base/elements.js';
import { foreignFormat } from '../../src/formats/convert/foreign.js';
import { readDds, writeDds } from '../../src/formats/dds/index.js';
import { convertArray } from '../../src/formats/npy/convert.js';
import { type NpyArray, writeNpy } from '../../src/formats/npy/index.js';
import { writeNpz } from '../../src/formats/npy/npz.js';
import { Format } from '../../src/gpu/vulkan/generated/constants.js';
import { decodeArrays } from '../../src/host/array-file.js';
import { readBytes } from '../../src/host/read.js';
import { message } from '../formats/onnx/encode.js';
import { fuzzBytes } from '../support/fuzz.js';

const array = (dtype, values): NpyArray => ({ dtype, shape: [values.length], bytes: bytesOf(values) });
const convert = (given, element, unsigned = false) => [
  ...decodeElements(element, convertArray(given, { element, unsigned })),
];

test('conversions that lose nothing are made', () => {
  expect(convert(array('uint8', Uint8Array.of(0, 250)), 'f32')).toEqual([0, 250]);
  expect(convert(array('uint32', Uint32Array.of(7)), 'i8')).toEqual([7]);
  expect(convert(array('float32', Float32Array.of(-3, 0.5)), 'f16')).toEqual([-3, 0.5]);
  expect(convert(array('float64', Float64Array.of(0.1, 0.7, -1e30)), 'f32')).toEqual(
    [0.1, 0.7, -1e30].map(Math.fround),
  );
});

test.for([
  [array('uint8', Uint8Array.of(0, 250)), 'i8', 'element 1 is 250'],
  [array('uint64', BigUint64Array.of(2n ** 63n)), 'i32', 'is 9223372036854775808'],
  [array('int64', BigInt64Array.of(2n ** 24n + 1n)), 'f32', 'would round'],
  [array('float32', Float32Array.of(1.5)), 'i32', 'whole numbers'],
  [array('float32', Float32Array.of(0.1)), 'f16', 'save the array as float16'],
  [array('float64', Float64Array.of(0, 1.7e9 + 1)), 'f32', 'element 1 is 1700000001'],
  [array('float64', Float64Array.of(51.5000001, 51.5000002)), 'f32', 'would round'],
] as const)('others are refused (%#)', ([given, element, text]) => expect(() => convert(given, element)).toThrow(text));

const SMALL = array('int16', Int16Array.of(1, -2));
// The varints of -1 and of 2 ** 53 + 1.
const LISTED = message([[1, 2], [2, 7], [8, 'ids'], [7, Uint8Array.of(...new Array(9).fill(255), 1, 129, ...new Array(6).fill(128), 16)]]); // prettier-ignore

test('.npz is read, compressed or not', () => {
  for (const file of [writeNpz(new Map([['a', SMALL]])), zipSync({ 'a.npy': writeNpy(SMALL) })]) {
    expect(decodeArrays('x.npz', file)).toEqual(new Map([['a', SMALL]]));
  }
});

test("ONNX's test data keeps its type and every bit", () => {
  expect(decodeArrays('x.pb', LISTED)).toEqual(
    new Map([['ids', array('int64', BigInt64Array.of(-1n, 2n ** 53n + 1n))]]),
  );
});

test.for([
  ['x.npz', zipSync({ 'a.npy': writeNpy(SMALL) })],
  ['x.pb', LISTED],
] as const)('%s survives damage', ([name, file]) => {
  expect(fuzzBytes([file], (bytes) => decodeArrays(name, bytes), { runs: 200 }).refused).toBeGreaterThan(10);
});

test.for([
  ['\n<!DOCTYPE html>', 'a web page'],
  ['GGUF\x03\0\0\0', 'a GGUF file'],
  ['\x58\x01\0\0\0\0\0\0{"a"', 'a safetensors file'],
  ['\x14\0\0\0ORTM', 'an .ort file'],
])('a model that starts with %j is named', ([start, name]) => {
  expect(foreignFormat(toByteSource(Buffer.from(start, 'latin1')))).toContain(name);
});

test('a URL is not taken for a missing file', () => {
  expect(() => readBytes('https://example.invalid/model.onnx')).toThrow('it is a URL');
});

const DDS_HEADER = writeDds({ width: 1, height: 1, format: Format.BC3_UNORM_BLOCK, levels: [new Uint8Array(16)] });

/** The pixel format's flags, code, bits and masks. */
function oldDds(fields: number[], texels: number[]) {
  const file = Uint8Array.of(...DDS_HEADER.subarray(0, 128), ...texels);
  fields.forEach((value, at) => viewOf(file).setUint32(80 + 4 * at, value, true));
  const { format, levels } = readDds(file);
  return [format, ...levels[0]];
}

test('DDS is read without the DX10 header, and typeless', () => {
  const block = [1, 2, 3, 4, 5, 6, 7, 8];
  expect(oldDds([4, 0x31545844], block)).toEqual([Format.BC1_RGBA_UNORM_BLOCK, ...block]);
  expect(oldDds([0x41, 0, 32, 0xff0000, 0xff00, 0xff, 0xff000000], [1, 2, 3, 4])).toEqual([
    Format.B8G8R8A8_UNORM,
    1,
    2,
    3,
    4,
  ]);
  expect(oldDds([0x40, 0, 24, 0xff0000, 0xff00, 0xff, 0], [1, 2, 3])).toEqual([Format.R8G8B8A8_UNORM, 3, 2, 1, 255]);
  expect(readDds(DDS_HEADER.slice().fill(76, 128, 129)).format).toBe(Format.BC3_UNORM_BLOCK);
});
