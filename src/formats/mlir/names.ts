/** MLIR's names for TOSA's element types and operators. */
import { enumSpelling, type TosaElement } from '../tosa/program.js';

export const MLIR_ELEMENTS: Readonly<Record<TosaElement, string>> = {
  bool: 'i1',
  i4: 'i4',
  i8: 'i8',
  i16: 'i16',
  i32: 'i32',
  i48: 'i48',
  i64: 'i64',
  fp8e4m3: 'f8E4M3FN',
  fp8e5m2: 'f8E5M2',
  f16: 'f16',
  bf16: 'bf16',
  f32: 'f32',
  f64: 'f64',
  shape: 'index',
};

const BY_NAME = new Map(Object.entries(MLIR_ELEMENTS).map(([element, name]) => [name, element as TosaElement]));

/** Signed and unsigned integers become signless. */
export function tosaElement(name: string): TosaElement | undefined {
  return BY_NAME.get(name.replace(/^[su]i/, 'i'));
}

/** `ADD` for `tosa.add`. The names of other dialects stay as they are. */
export function operatorName(name: string): string {
  return /^tosa\.[a-z\d_]+$/.test(name) ? name.slice('tosa.'.length).toUpperCase() : name;
}

export function isConstantOperation(name: string): boolean {
  return name === 'tosa.const' || name === 'tosa.const_shape';
}

/** How MLIR spells a case of one of the graph IR's enums. */
export function mlirCase(attribute: string, value: string): string {
  return value === 'nearest' ? 'NEAREST_NEIGHBOR' : enumSpelling(attribute, value);
}
