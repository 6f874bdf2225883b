/** NumPy's view of an array, and how its element types meet TOSA's signless ones. */
import { convertBytes, type StoredType, storedValues } from '../../base/convert-values.js';
import type { ElementType } from '../../base/element.js';
import { ScoriaError } from '../../base/errors.js';
import type { Shape } from '../../base/shape.js';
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
 * Takes an array's bits as a tensor of `element`, whatever their sign. NumPy's defaults, int64 and float64, narrow to i32 and f32 as a model's
 * own do at conversion; any other mismatch is an error.
 */
export function npyToTensor(array: NpyArray, element: ElementType): HostTensor {
  const { dtype, shape } = array;
  if (CARRIERS[element].includes(dtype)) return { element, shape, bytes: array.bytes };
  if ((dtype === 'int64' && element === 'i32') || (dtype === 'float64' && element === 'f32')) {
    return { element, shape, bytes: convertBytes(array.bytes, storedTypeOf(dtype), { element }) };
  }
  throw new ScoriaError(`the array holds ${dtype}, but ${element} is needed (save it as ${npyTypeOf(element)})`);
}

/** Whether arrays of this type hold the bit patterns of a float type that NumPy lacks. */
export function carriesBits(dtype: NpyType, element: ElementType): boolean {
  return ['bf16', 'fp8e4m3', 'fp8e5m2'].includes(element) && CARRIERS[element].includes(dtype);
}

export function storedTypeOf(dtype: NpyType): StoredType {
  if (dtype === 'raw8' || dtype === 'raw16') throw new ScoriaError('its elements are opaque bytes, not numbers');
  const element = dtype.replace(/^u?int/, 'i').replace('float', 'f') as StoredType['element'];
  return { element, unsigned: dtype.startsWith('uint') };
}

/** The elements as NumPy reads them. 64-bit integers are rounded past 2 ** 53. */
export function npyValues({ dtype, bytes }: NpyArray): Float64Array {
  return Float64Array.from(storedValues(bytes, storedTypeOf(dtype)), Number);
}
