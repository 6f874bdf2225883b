/**
 * How ONNX's element types are held in TOSA's. 64-bit types narrow to 32 bits, as in Arm's converter. Unsigned types
 * are held as signed ones minus an offset, which keeps their order, so that pools and zero points work unchanged.
 */
import { type ElementType, isFloat } from '../../base/element.js';
import { UnsupportedError } from '../../base/errors.js';

export interface DataType {
  readonly name: string;
  readonly element: ElementType;
  /** What is subtracted from a value to store it. */
  readonly offset: number;
  /** The size of one element in a file. */
  readonly bits: number;
}

function dataType(name: string, element: ElementType, bits: number, offset: number = 0): DataType {
  return { name, element, bits, offset };
}

export const BOOL = dataType('bool', 'bool', 8);
export const INT8 = dataType('int8', 'i8', 8);
export const UINT8 = dataType('uint8', 'i8', 8, 0x80);
export const INT32 = dataType('int32', 'i32', 32);
export const INT64 = dataType('int64', 'i32', 64);
export const FLOAT = dataType('float', 'f32', 32);
export const DOUBLE = dataType('double', 'f32', 64);

/** The types, by their numbers in `TensorProto.DataType`. A name alone is a type that TOSA cannot hold. */
const DATA_TYPES: readonly (DataType | string)[] = [
  'undefined',
  FLOAT,
  UINT8,
  INT8,
  dataType('uint16', 'i16', 16, 0x8000),
  dataType('int16', 'i16', 16),
  INT32,
  INT64,
  'string',
  BOOL,
  dataType('float16', 'f16', 16),
  DOUBLE,
  'uint32',
  'uint64',
  'complex64',
  'complex128',
  dataType('bfloat16', 'bf16', 16),
  dataType('float8e4m3fn', 'fp8e4m3', 8),
  'float8e4m3fnuz',
  dataType('float8e5m2', 'fp8e5m2', 8),
  'float8e5m2fnuz',
  dataType('uint4', 'i8', 4),
  dataType('int4', 'i8', 4),
  'float4e2m1',
  'float8e8m0',
  'uint2',
  'int2',
];

/** The 4-bit types serve only as `weights`. They are widened to a byte as they are read, and rules pack them again. */
export function dataTypeOf(code: number, use: 'weights' | 'any' = 'any'): DataType {
  const type = DATA_TYPES[code] ?? `number ${code}`;
  if (typeof type === 'string') throw lacking(type);
  return use === 'weights' ? type : requireWhole(type);
}

export function codeOf(type: DataType): number {
  return DATA_TYPES.indexOf(type);
}

export function requireWhole(type: DataType): DataType {
  if (type.bits < 8) throw lacking(type.name);
  return type;
}

function lacking(name: string): UnsupportedError {
  return new UnsupportedError(`TOSA has no element type for ${name}`);
}

export function isFloatType(type: DataType): boolean {
  return isFloat(type.element);
}
