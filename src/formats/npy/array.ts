/** NumPy's view of an array, and how its element types meet TOSA's signless ones. */
import type { ElementType } from '../../base/element.js';
import { decodeElements } from '../../base/elements.js';
import { ScoriaError } from '../../base/errors.js';
import { elementCount, type Shape } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';

/** `raw8` and `raw16` are NumPy's opaque `V1` and `V2`, which carry fp8 and bf16. */
export const NPY_TYPES = {
  bool: { descr: '|b1', bytes: 1 },
  int8: { descr: '|i1', bytes: 1 },
  uint8: { descr: '|u1', bytes: 1 },
  int16: { descr: '<i2', bytes: 2 },
  uint16: { descr: '<u2', bytes: 2 },
  int32: { descr: '<i4', bytes: 4 },
  uint32: { descr: '<u4', bytes: 4 },
  int64: { descr: '<i8', bytes: 8 },
  uint64: { descr: '<u8', bytes: 8 },
  float16: { descr: '<f2', bytes: 2 },
  float32: { descr: '<f4', bytes: 4 },
  float64: { descr: '<f8', bytes: 8 },
  raw8: { descr: '<V1', bytes: 1 },
  raw16: { descr: '<V2', bytes: 2 },
} as const;

export type NpyType = keyof typeof NPY_TYPES;

/** Whatever the file held, `bytes` is packed, row-major and little-endian. */
export interface NpyArray {
  readonly dtype: NpyType;
  readonly shape: Shape;
  readonly bytes: Uint8Array;
}

/** The types whose bytes each element type takes as they are. The first is written; the second, when unsigned. */
const CARRIERS: Readonly<Record<ElementType, readonly NpyType[]>> = {
  bool: ['bool', 'bool', 'int8', 'uint8'],
  i4: ['int8', 'uint8'],
  i8: ['int8', 'uint8'],
  i16: ['int16', 'uint16'],
  i32: ['int32', 'uint32'],
  i48: ['int64', 'uint64'],
  fp8e4m3: ['raw8', 'raw8', 'uint8'],
  fp8e5m2: ['uint8', 'uint8', 'raw8'],
  f16: ['float16', 'float16'],
  bf16: ['raw16', 'raw16', 'uint16'],
  f32: ['float32', 'float32'],
};

/** The type under which Arm's tools save an element type. */
export function npyTypeOf(element: ElementType, unsigned: boolean = false): NpyType {
  return CARRIERS[element][unsigned ? 1 : 0];
}

export function tensorToNpy(tensor: HostTensor, unsigned: boolean = false): NpyArray {
  return { dtype: npyTypeOf(tensor.element, unsigned), shape: tensor.shape, bytes: tensor.bytes };
}

/**
 * Takes an array as a tensor of `element`. NumPy's defaults, int64 and float64, narrow to i32 and f32 as a model's
 * own do at conversion; any other mismatch is an error.
 */
export function npyToTensor(array: NpyArray, element: ElementType): HostTensor {
  const { dtype, shape } = array;
  if (CARRIERS[element].includes(dtype)) return { element, shape, bytes: array.bytes };
  if (dtype === 'int64' && element === 'i32') return { element, shape, bytes: narrowIntegers(array) };
  if (dtype === 'float64' && element === 'f32') return { element, shape, bytes: narrowFloats(array) };
  throw new ScoriaError(`the array holds ${dtype}, but ${element} is needed (save it as ${npyTypeOf(element)})`);
}

const VIEWS = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
} as const;

/** The elements as NumPy reads them. 64-bit integers are rounded past 2 ** 53. */
export function npyValues({ dtype, bytes }: NpyArray): Float64Array {
  if (dtype === 'float16') return decodeElements('f16', bytes);
  if (dtype === 'raw8' || dtype === 'raw16') throw new ScoriaError('its elements are opaque bytes, not numbers');
  return Float64Array.from<number | bigint>(new VIEWS[dtype](Uint8Array.from(bytes).buffer), Number);
}

function narrowIntegers({ bytes, shape }: NpyArray): Uint8Array {
  const wide = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const narrow = new Int32Array(elementCount(shape));
  for (let i = 0; i < narrow.length; i++) {
    narrow[i] = wide.getInt32(8 * i, true);
    if (wide.getInt32(8 * i + 4, true) !== narrow[i] >> 31) {
      throw new ScoriaError(`element ${i} is ${wide.getBigInt64(8 * i, true)}, which does not fit in i32`);
    }
  }
  return new Uint8Array(narrow.buffer);
}

function narrowFloats({ bytes, shape }: NpyArray): Uint8Array {
  const wide = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const narrow = new Float32Array(elementCount(shape));
  for (let i = 0; i < narrow.length; i++) narrow[i] = wide.getFloat64(8 * i, true);
  return new Uint8Array(narrow.buffer);
}
