/** The element types of TOSA 1.0. Integers are signless: each operator decides how to read them. */
export type IntegerType = 'i4' | 'i8' | 'i16' | 'i32' | 'i48';
export type FloatType = 'fp8e4m3' | 'fp8e5m2' | 'f16' | 'bf16' | 'f32';
export type ElementType = 'bool' | IntegerType | FloatType;

/** Bytes that one element takes in memory. `bool` and `i4` fill a byte; `i48` is sign-extended to eight. */
export const ELEMENT_BYTES: Readonly<Record<ElementType, number>> = {
  bool: 1,
  i4: 1,
  i8: 1,
  i16: 2,
  i32: 4,
  i48: 8,
  fp8e4m3: 1,
  fp8e5m2: 1,
  f16: 2,
  bf16: 2,
  f32: 4,
};

export const INTEGER_BITS: Readonly<Record<IntegerType, number>> = { i4: 4, i8: 8, i16: 16, i32: 32, i48: 48 };

export function isInteger(type: ElementType): type is IntegerType {
  return type in INTEGER_BITS;
}

export function isFloat(type: ElementType): type is FloatType {
  return type !== 'bool' && !isInteger(type);
}

/** The smallest and largest value of a signed integer type. */
export function integerRange(type: IntegerType): readonly [number, number] {
  const half = 2 ** (INTEGER_BITS[type] - 1);
  return [-half, half - 1];
}
