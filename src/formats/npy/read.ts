/** A `.npy` file is a magic string, a version, a Python dictionary that describes the array, and the elements. */
import { FormatError, LimitError, UnsupportedError } from '../../base/errors.js';
import { elementCount, formatShape, packedStrides, type Shape } from '../../base/shape.js';
import { NPY_TYPES, type NpyArray, type NpyType } from './array.js';

export const MAGIC = '\x93NUMPY';

const MAX_HEADER_BYTES = 10_000;
const MAX_RANK = 64;

interface Header {
  readonly dtype: NpyType;
  readonly bigEndian: boolean;
  readonly fortranOrder: boolean;
  readonly shape: Shape;
}

export function isNpy(file: Uint8Array): boolean {
  return String.fromCharCode(...file.subarray(0, MAGIC.length)) === MAGIC;
}

/** The result shares the file's memory unless its elements had to be reordered. */
export function readNpy(file: Uint8Array): NpyArray {
  const { text, dataStart } = splitHeader(file);
  const { dtype, bigEndian, fortranOrder, shape } = parseHeader(text);
  const width = NPY_TYPES[dtype].bytes;
  const size = shape.includes(0) ? 0 : elementCount(shape) * width;
  const present = file.length - dataStart;
  if (present < size) {
    throw new FormatError(`truncated .npy file: ${dtype}${formatShape(shape)} needs ${size} bytes, found ${present}`);
  }
  let bytes = file.subarray(dataStart, dataStart + size);
  if (fortranOrder && size > 0) bytes = toRowMajor(bytes, shape, width);
  if (bigEndian) bytes = swapBytes(bytes, width);
  return { dtype, shape, bytes };
}

function splitHeader(file: Uint8Array): { text: string; dataStart: number } {
  if (!isNpy(file)) throw new FormatError('not a .npy file');
  if (file.length < 12) throw new FormatError('truncated .npy header');
  const [major, minor] = file.subarray(6, 8);
  if (major < 1 || major > 3) throw new UnsupportedError(`unknown .npy version ${major}.${minor}`);
  const view = new DataView(file.buffer, file.byteOffset, file.byteLength);
  const [start, length] = major === 1 ? [10, view.getUint16(8, true)] : [12, view.getUint32(8, true)];
  if (length > MAX_HEADER_BYTES) throw new LimitError(`the .npy header is longer than ${MAX_HEADER_BYTES} bytes`);
  if (start + length > file.length) throw new FormatError('truncated .npy header');
  return { text: String.fromCharCode(...file.subarray(start, start + length)), dataStart: start + length };
}

function parseHeader(text: string): Header {
  const field = (key: string, value: string): string => {
    const match = new RegExp(`['"]${key}['"]\\s*:\\s*(${value})`).exec(text);
    if (!match) throw new FormatError(`the .npy header has no valid '${key}'`);
    return match[1];
  };
  const descr = field('descr', `['"][!-~]{0,32}?['"]|\\[`);
  if (descr === '[') throw new UnsupportedError('structured .npy arrays are not supported');
  return {
    dtype: parseType(descr.slice(1, -1)),
    bigEndian: descr[1] === '>',
    fortranOrder: field('fortran_order', 'True|False') === 'True',
    shape: parseShape(field('shape', '\\([^()]*\\)').slice(1, -1)),
  };
}

function parseType(descr: string): NpyType {
  const code = descr.replace(/^[<>|=]/, '');
  // The ml_dtypes package saves float8_e5m2 as a one-byte float.
  if (code === 'f1') return 'raw8';
  const dtype = (Object.keys(NPY_TYPES) as NpyType[]).find((name) => NPY_TYPES[name].descr.slice(1) === code);
  if (!dtype) throw new UnsupportedError(`.npy element type '${descr}' is not supported`);
  return dtype;
}

function parseShape(list: string): Shape {
  const extents = list.split(',').map((extent) => extent.trim());
  if (extents.at(-1) === '') extents.pop();
  if (extents.length > MAX_RANK) throw new LimitError(`the .npy array has more than ${MAX_RANK} axes`);
  // Python 2 wrote long integers with a trailing L.
  if (!extents.every((extent) => /^\d{1,15}L?$/.test(extent))) throw new FormatError('the .npy shape is malformed');
  return extents.map((extent) => parseInt(extent, 10));
}

function toRowMajor(columnMajor: Uint8Array, shape: Shape, width: number): Uint8Array {
  const strides = packedStrides(shape, width);
  const position = shape.map(() => 0);
  const rowMajor = new Uint8Array(columnMajor.length);
  for (let from = 0, to = 0; from < columnMajor.length; from += width) {
    for (let byte = 0; byte < width; byte++) rowMajor[to + byte] = columnMajor[from + byte];
    for (let axis = 0; axis < shape.length; axis++) {
      to += strides[axis];
      if (++position[axis] < shape[axis]) break;
      position[axis] = 0;
      to -= strides[axis] * shape[axis];
    }
  }
  return rowMajor;
}

function swapBytes(bytes: Uint8Array, width: number): Uint8Array {
  const swapped = new Uint8Array(bytes.length);
  for (let i = 0; i < bytes.length; i++) swapped[i] = bytes[i ^ (width - 1)];
  return swapped;
}
