/** Turns the elements of a `TensorProto`, wherever they are kept, into the bytes of a TOSA constant. */
import { viewOf } from '../../base/byte-source.js';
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

/** Exporters write the ends of the int64 range for "no bound", as in the `ends` of a Slice. */
const UNBOUNDED = 2 ** 62;

export function readTensorData(
  tensor: OnnxTensor,
  readExternal?: ExternalReader,
): { type: DataType; bytes: Uint8Array } {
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
    return { type, bytes: fromRaw(stored, type, count) };
  }
  const numbers = decodeVarints(stored, type.bits < 8 ? size : count);
  if (!numbers) throw unfilled();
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
  if (type.bits === 64) return fromNumbers(readWide(raw, type), type);
  if (type.bits === 4) return unpackNibbles(raw, count, type.name === 'int4');
  if (type.offset === 0) return raw;
  // Subtracting half the range flips the top bit.
  const width = type.bits / 8;
  return raw.map((byte, at) => (at % width === width - 1 ? byte ^ 0x80 : byte));
}

function readWide(raw: Uint8Array, type: DataType): Float64Array {
  const view = viewOf(raw);
  return new Float64Array(raw.length / 8).map((_, i) =>
    type === INT64
      ? view.getInt32(8 * i + 4, true) * 2 ** 32 + view.getUint32(8 * i, true)
      : view.getFloat64(8 * i, true),
  );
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
  if (Math.abs(value) >= UNBOUNDED) return value > 0 ? INT32_MAX : -INT32_MAX - 1;
  throw new UnsupportedError(`TOSA's integers have 32 bits, too few for ${value}`);
}
