/** Conversions between packed little-endian elements and numbers. A double holds every element type exactly. */
import { ELEMENT_BYTES, type ElementType } from './element.js';
import { decodeFloat, encodeFloat } from './float.js';
import type { Shape } from './shape.js';
import type { HostTensor } from './tensor.js';

interface Codec {
  readonly read: (view: DataView, at: number) => number;
  readonly write: (view: DataView, at: number, value: number) => void;
}

const WORD = 2 ** 32;

function byteFloat(type: 'fp8e4m3' | 'fp8e5m2'): Codec {
  return {
    read: (view, at) => decodeFloat(type, view.getUint8(at)),
    write: (view, at, value) => view.setUint8(at, encodeFloat(type, value)),
  };
}

function halfFloat(type: 'f16' | 'bf16'): Codec {
  return {
    read: (view, at) => decodeFloat(type, view.getUint16(at, true)),
    write: (view, at, value) => view.setUint16(at, encodeFloat(type, value), true),
  };
}

const CODECS: Readonly<Record<ElementType, Codec>> = {
  bool: {
    read: (view, at) => (view.getUint8(at) === 0 ? 0 : 1),
    write: (view, at, value) => view.setUint8(at, value === 0 ? 0 : 1),
  },
  i4: {
    read: (view, at) => (view.getUint8(at) << 28) >> 28,
    write: (view, at, value) => view.setInt8(at, (value << 28) >> 28),
  },
  i8: { read: (view, at) => view.getInt8(at), write: (view, at, value) => view.setInt8(at, value) },
  i16: { read: (view, at) => view.getInt16(at, true), write: (view, at, value) => view.setInt16(at, value, true) },
  i32: { read: (view, at) => view.getInt32(at, true), write: (view, at, value) => view.setInt32(at, value, true) },
  i48: {
    read: (view, at) => view.getInt16(at + 4, true) * WORD + view.getUint32(at, true),
    write: (view, at, value) => {
      view.setUint32(at, value, true);
      view.setInt32(at + 4, (Math.floor(value / WORD) << 16) >> 16, true);
    },
  },
  fp8e4m3: byteFloat('fp8e4m3'),
  fp8e5m2: byteFloat('fp8e5m2'),
  f16: halfFloat('f16'),
  bf16: halfFloat('bf16'),
  f32: { read: (view, at) => view.getFloat32(at, true), write: (view, at, value) => view.setFloat32(at, value, true) },
};

/** The value of each element. Integers are read as signed, and a bool as 0 or 1. `bytes` need not be aligned. */
export function decodeElements(element: ElementType, bytes: Uint8Array): Float64Array {
  const size = ELEMENT_BYTES[element];
  const { read } = CODECS[element];
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const values = new Float64Array(Math.floor(bytes.byteLength / size));
  for (let i = 0; i < values.length; i++) values[i] = read(view, i * size);
  return values;
}

/** Packs numbers as elements. Floats round to nearest even; integers wrap, so unsigned values may be given. */
export function encodeElements(element: ElementType, values: ArrayLike<number>): Uint8Array {
  const size = ELEMENT_BYTES[element];
  const { write } = CODECS[element];
  const bytes = new Uint8Array(values.length * size);
  const view = new DataView(bytes.buffer);
  for (let i = 0; i < values.length; i++) write(view, i * size, values[i]);
  return bytes;
}

export function tensorOf(element: ElementType, shape: Shape, values: ArrayLike<number>): HostTensor {
  return { element, shape, bytes: encodeElements(element, values) };
}

export function tensorValues(tensor: HostTensor): Float64Array {
  return decodeElements(tensor.element, tensor.bytes);
}
