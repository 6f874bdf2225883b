/** Turns the elements of a `TensorProto`, wherever they are kept, into the bytes of a TOSA constant. */
import { bytesOf } from '../../base/byte-source.js';
import { storedValues } from '../../base/convert-values.js';
import { encodeElements } from '../../base/elements.js';
import { FormatError, LimitError, ScoriaError, UnsupportedError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { elementCount, formatShape } from '../../base/shape.js';
import type { OnnxTensor } from './model.js';
import { type DataType, dataTypeOf, FLOAT, INT64 } from './types.js';
import { decodeVarints } from './wire.js';

/** Reads from the file that a model names. It must refuse a `location` outside the model's folder. */
export type ExternalReader = (location: string, offset: number, length: number) => Uint8Array;

const MAX_OVERLAP = 4;
const INT32_MAX = 2 ** 31 - 1;

/** An element of an int64 or double constant. */
export type Exact = bigint | number;

/** Larger 64-bit constants are weights, of which only the 32-bit form is kept. */
export const MOST_EXACT_ELEMENTS = 1 << 16;

export interface TensorData {
  readonly type: DataType;
  /** Unsigned elements are as the file has them, without their type's offset. */
  readonly bytes: Uint8Array;
  /** The elements of a double tensor, or of an int64 one that `bytes` cannot hold. */
  readonly exact?: readonly Exact[];
  /** Present where each use of `bytes` reads them from a store. */
  readonly place?: number;
}

/** A decoded model may be imported for many shapes. Its tensors are unpacked only once. */
const unpacked = new WeakMap<OnnxTensor, TensorData>();

export function readTensorData(tensor: OnnxTensor, readExternal?: ExternalReader): TensorData {
  if (!unpacked.has(tensor)) unpacked.set(tensor, unpackTensor(tensor, readExternal));
  return unpacked.get(tensor)!;
}

/** Says how to read a tensor that has a `place`. Its elements must need no unpacking. */
export function supplyTensorData(tensor: OnnxTensor, read: (place: number, length: number) => Uint8Array): void {
  const { place, dataType, dims } = tensor;
  if (place === undefined) return;
  const type = dataTypeOf(dataType);
  unpacked.set(tensor, {
    type,
    place,
    get bytes() {
      return read(place, (elementCount(dims) * type.bits) / 8);
    },
  });
}

function unpackTensor(tensor: OnnxTensor, readExternal?: ExternalReader): TensorData {
  const type = dataTypeOf(tensor.dataType, 'weights');
  if (tensor.dims.length > 64 || tensor.dims.some((extent) => extent < 0 || extent > INT32_MAX)) {
    throw new FormatError('its shape is malformed');
  }
  const count = elementCount(tensor.dims);
  const size = Math.ceil((count * type.bits) / 8);
  const unfilled = (): FormatError => new FormatError(`its data does not fill its shape ${formatShape(tensor.dims)}`);

  const raw = tensor.external ? readOutside(tensor.external, size, readExternal) : tensor.raw;
  const stored = raw ?? join(tensor.list?.pieces ?? []);
  // A list of floats is laid out just as raw data is.
  if (raw || tensor.list?.encoding !== 'varint') {
    if (stored.length !== size) throw unfilled();
    return type.bits === 64 ? fromWide(stored, type) : { type, bytes: fromRaw(stored, type, count) };
  }
  const numbers = decodeVarints(stored, type.bits < 8 ? size : count);
  if (!numbers) throw unfilled();
  if (type === INT64) return fromWide(bytesOf(BigInt64Array.from(numbers, listedInteger)), type);
  if (type.bits >= 32) return { type, bytes: fromNumbers(numbers, type) };
  // Narrower types are listed as their bit patterns.
  return { type, bytes: fromRaw(encodeElements(type.bits === 16 ? 'i16' : 'i8', numbers), type, count) };
}

function join(pieces: readonly Uint8Array[]): Uint8Array {
  if (pieces.length === 1) return pieces[0];
  const whole = new Uint8Array(sum(pieces.map(({ length }) => length)));
  pieces.reduce((at, piece) => (whole.set(piece, at), at + piece.length), 0);
  return whole;
}

/** Reads each range once. Ranges that only overlap could make a small file fill any memory, so they are limited. */
export function readingOnce(read: ExternalReader): ExternalReader {
  const ranges = new Map<string, Uint8Array>();
  const files = new Map<string, { end: number; total: number }>();
  return (location, offset, length) => {
    const key = `${offset} ${length} ${location}`;
    if (ranges.has(key)) return ranges.get(key)!;
    const { end = 0, total = 0 } = files.get(location) ?? {};
    const file = { end: Math.max(end, offset + length), total: total + length };
    if (file.total > MAX_OVERLAP * file.end) throw new LimitError(`the tensors in ${JSON.stringify(location)} overlap`);
    files.set(location, file);
    ranges.set(key, read(location, offset, length));
    return ranges.get(key)!;
  };
}

function readOutside(entries: ReadonlyMap<string, string>, size: number, read?: ExternalReader): Uint8Array {
  const location = entries.get('location');
  const offset = entries.get('offset') ?? '0';
  if (!location || !/^\d{1,15}$/.test(offset) || Number(entries.get('length') ?? size) !== size) {
    throw new FormatError('the place of its external data is malformed');
  }
  if (!read) throw new ScoriaError(`its data is in the file ${location}: open the model by its path`);
  return read(location, Number(offset), size);
}

function fromRaw(raw: Uint8Array, type: DataType, count: number): Uint8Array {
  return type.bits === 4 ? unpackNibbles(raw, count, type.name === 'int4') : raw;
}

/** Lists are decoded as doubles. Those tell the ends of the int64 range, but not the last digits of other huge numbers. */
export function listedInteger(value: number): bigint {
  if (Math.abs(value) >= 2 ** 62) return value > 0 ? 2n ** 63n - 1n : -(2n ** 63n);
  if (!Number.isSafeInteger(value)) throw tooWide(INT64, value);
  return BigInt(value);
}

function fromWide(raw: Uint8Array, type: DataType): TensorData {
  const values = storedValues(raw, { element: type === INT64 ? 'i64' : 'f64' });
  if (values.length <= MOST_EXACT_ELEMENTS) {
    const { numbers, exact } = nearest32(Array.from(values), type);
    return { type, bytes: fromNumbers(numbers, type), exact };
  }
  const numbers = Float64Array.from(values, Number);
  const stray = numbers.find((value) => Number.isFinite(value) && !Number.isFinite(Math.fround(value)));
  if (stray !== undefined) throw tooWide(type, stray);
  return { type, bytes: fromNumbers(numbers, type) };
}

/** The nearest numbers that 32 bits hold, and the given ones if those may differ. */
export function nearest32(values: readonly Exact[], type: DataType): { numbers: number[]; exact?: readonly Exact[] } {
  if (type !== INT64) return { numbers: values as number[], exact: values };
  const numbers = values.map((value) => Math.min(Math.max(Number(value), -INT32_MAX - 1), INT32_MAX));
  return { numbers, exact: numbers.every((number, at) => number === Number(values[at])) ? undefined : values };
}

function unpackNibbles(raw: Uint8Array, count: number, signed: boolean): Uint8Array {
  return new Uint8Array(count).map((_, i) => {
    const nibble = (raw[i >> 1] >> (4 * (i & 1))) & 15;
    return signed && nibble >= 8 ? nibble - 16 : nibble;
  });
}

export function fromNumbers(values: ArrayLike<number>, type: DataType): Uint8Array {
  if (type === FLOAT) return encodeElements('f32', values);
  const store = type === INT64 ? narrow : (value: number): number => value - type.offset;
  return encodeElements(type.element, Float64Array.from(values).map(store));
}

function narrow(value: number): number {
  if ((value | 0) === value) return value;
  throw tooWide(INT64, value);
}

function tooWide({ name }: DataType, value: number): UnsupportedError {
  return new UnsupportedError(`${name} runs in 32 bits, too few for ${value}`);
}
