/** The numbers and layouts of the TOSA FlatBuffer schema, versions 1.0 and 1.1. */
import { decodeElements, encodeElements } from '../../base/elements.js';
import { elementCount } from '../../base/shape.js';
import { instructionSetOf, OPERATOR_NAMES, OPERATORS, TOSA_INSTRUCTIONS } from '../../graph/operators.js';
import { attributesOf, type AttributeSpec, TOSA_ELEMENT_BYTES, type TosaElement, type TosaType } from './program.js';

export const IDENTIFIER = 'TOSA';
export const IDENTIFIER_OFFSET = 4;
export const DATA_ALIGNMENT = 8;

/** The `DType` enum: each value's name and, where Scoria has it, its element type. */
export const DATA_TYPES: readonly (readonly [string, TosaElement?])[] = [
  ['UNKNOWN'],
  ['BOOL', 'bool'],
  ['INT4', 'i4'],
  ['INT8', 'i8'],
  ['INT16', 'i16'],
  ['INT32', 'i32'],
  ['INT48', 'i48'],
  ['FP32', 'f32'],
  ['FP16', 'f16'],
  ['BF16', 'bf16'],
  ['SHAPE', 'shape'],
  ['FP8E4M3', 'fp8e4m3'],
  ['FP8E5M2', 'fp8e5m2'],
  ['FP6E2M3'],
  ['FP6E3M2'],
  ['FP4E2M1'],
  ['FP8UE8M0'],
  ['INT64', 'i64'],
  ['MXINT8'],
];

/** The `Op` enum. An operator's value is also the union tag of its attributes. */
export const OPS: readonly string[] = [
  'UNKNOWN',
  ...OPERATOR_NAMES.filter((op) => instructionSetOf(op) === TOSA_INSTRUCTIONS).sort(
    (a, b) => OPERATORS[a].opcode - OPERATORS[b].opcode,
  ),
  ...`CONST IDENTITY CUSTOM COND_IF WHILE_LOOP VARIABLE VARIABLE_WRITE VARIABLE_READ CONST_SHAPE MATMUL_T_BLOCK_SCALED
    CAST_FROM_BLOCK_SCALED CAST_TO_BLOCK_SCALED DIM CONCAT_SHAPE ADD_SHAPE SUB_SHAPE MUL_SHAPE SLICE_SHAPE EXP2_SHAPE
    LOG2_CEIL_SHAPE LOG2_FLOOR_SHAPE MAX_SHAPE MIN_SHAPE MOD_SHAPE DIV_CEIL_SHAPE DIV_FLOOR_SHAPE ASSERT_EQUAL_SHAPE
    CONV2D_BLOCK_SCALED MAX_POOL2D_ADAPTIVE AVG_POOL2D_ADAPTIVE RESHAPE_BLOCK_SCALED ROW_GATHER_BLOCK_SCALED ROW_GATHER
    MATMUL_T ARGMIN`.split(/\s+/),
];

/** The fields of an operator's attribute table, by slot: the specification's order, but with `acc_type` last. */
export function attributeSlots(op: string): AttributeSpec[] {
  const isLast = ({ name }: AttributeSpec): number => Number(name === 'acc_type');
  return attributesOf(op).toSorted((a, b) => isLast(a) - isLast(b));
}

/** Files pack i4 two to a byte and i48 in six bytes; other types are as in memory. */
export function storedBytes({ element, shape }: TosaType): number {
  const perElement = element === 'i4' ? 0.5 : element === 'i48' ? 6 : TOSA_ELEMENT_BYTES[element];
  return Math.ceil(elementCount(shape) * perElement);
}

export function unpackElements({ element, shape }: TosaType, stored: Uint8Array): Uint8Array {
  const count = elementCount(shape);
  if (element === 'i4') {
    return new Uint8Array(count).map((_, i) => (stored[i >> 1] << (i % 2 === 0 ? 28 : 24)) >> 28);
  }
  if (element !== 'i48') return stored;
  const spread = new Uint8Array(8 * count);
  for (let i = 0; i < count; i++) spread.set(stored.subarray(6 * i, 6 * i + 6), 8 * i);
  return encodeElements(element, decodeElements(element, spread));
}

export function packElements(type: TosaType, bytes: Uint8Array): Uint8Array {
  const stored = (byteAt: (index: number) => number): Uint8Array =>
    new Uint8Array(storedBytes(type)).map((_, index) => byteAt(index));
  if (type.element === 'i4') return stored((i) => (bytes[2 * i] & 15) | (bytes[2 * i + 1] << 4));
  if (type.element === 'i48') return stored((i) => bytes[8 * Math.floor(i / 6) + (i % 6)]);
  return type.element === 'bool' ? stored((i) => Number(bytes[i] !== 0)) : bytes;
}
