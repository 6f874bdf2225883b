/** The types that a user's kernel may name, and the checks on the JavaScript values that describe one. */
import { decodeFloat, encodeFloat } from '../../../base/float.js';
import type { Storable } from '../../../spirv/shader/memory.js';
import { componentCount, componentOf, type Scalar, strideOf } from '../../../spirv/shader/types.js';
import { UsageError } from '../../vulkan/errors.js';

export type { Storable };
export type ValueType = Storable | 'bool';

/** The types that an operation applies to, and what messages call them. */
export interface Domain {
  readonly name: string;
  has(type: ValueType): boolean;
}

export const isFloat = (type: ValueType): boolean => type.startsWith('f');
export const isSigned = (type: ValueType): boolean => type.startsWith('i');
export const isInteger = (type: ValueType): boolean => isSigned(type) || type.startsWith('u');
export const isVector = (type: ValueType): boolean => componentCount(type) > 1;
export const componentBits = (type: ValueType): number => 8 * strideOf(componentOf(type));

const domain = (name: string, has: Domain['has']): Domain => ({ name, has });

export const ANY = domain('any value', () => true);
export const BOOL = domain('bool', (type) => type === 'bool');
export const NUMBERS = domain('numbers', (type) => type !== 'bool');
export const FLOATS = domain('floats', isFloat);
export const INTEGERS = domain('integers', isInteger);
export const BITS = domain('integers and bool', (type) => !isFloat(type));
export const WORDS = domain('i32 and u32', (type) => type === 'i32' || type === 'u32');
export const SCALARS = domain('scalars', (type) => !isVector(type));
export const VECTORS = domain('vectors', isVector);
export const SCALAR_NUMBERS = domain('scalar numbers', (type) => type !== 'bool' && !isVector(type));
export const SCALAR_FLOATS = domain('f32 and f16', (type) => isFloat(type) && !isVector(type));
export const FLOAT_VECTORS = domain('vectors of floats', (type) => isFloat(type) && isVector(type));
export const FLOAT_TRIPLES = domain('f32x3 and f16x3', (type) => isFloat(type) && componentCount(type) === 3);
export const WIDE = domain('bool, 32-bit numbers and their vectors', (type) => componentBits(type) === 32);
export const WIDE_NUMBERS = domain('32-bit numbers and their vectors', (type) => type !== 'bool' && WIDE.has(type));
export const WIDE_SCALARS = domain('bool, i32, u32 and f32', (type) => WIDE.has(type) && !isVector(type));

/** The type with as many components as `type`, each a `component`. */
export function withComponent(type: ValueType, component: Scalar): ValueType {
  return (isVector(type) ? `${component}x${componentCount(type)}` : component) as ValueType;
}

/** Shows a JavaScript value in a message, without running any of its conversions. */
export function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'function') return 'a function';
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) return 'a list';
  return 'type' in value && typeof value.type === 'string' ? `a shader's ${value.type}` : 'an object';
}

export function expectDomain(type: ValueType, { name, has }: Domain, call: string): void {
  if (!has(type)) throw new UsageError(`${call} applies to ${name}, not to ${type}`);
}

export function expectType(type: unknown, allowed: Domain, call: string): void {
  if (typeof type !== 'string' || !/^(bool|(i32|u32|f32|f16|i8|u8|u16)(x[234])?)$/.test(type)) {
    const types = 'bool, i32, u32, f32, f16, i8, u8 and u16, and vectors of numbers such as f32x4';
    throw new UsageError(`${call}: ${show(type)} is no type. The types are ${types}`);
  }
  expectDomain(type as ValueType, allowed, call);
}

export function expectName(name: unknown, names: readonly string[], what: string): void {
  if (names.includes(name as string)) return;
  throw new UsageError(`${show(name)} is no ${what}: choose from ${names.join(', ')}`);
}

export function expectOptions(options: unknown, names: readonly string[], call: string): void {
  if (typeof options !== 'object' || options === null) {
    throw new UsageError(`${call} takes an object with ${names.join(', ')}, not ${show(options)}`);
  }
  for (const name of Object.keys(options)) expectName(name, names, `option of ${call}`);
}

export function expectFlag(value: unknown, name: string): void {
  if (typeof value !== 'boolean') throw new UsageError(`${name} must be true or false, not ${show(value)}`);
}

/** Checks a number that must be known while the kernel is built. */
export function expectLiteral(value: unknown, what: string, least: number, most: number = 2 ** 31 - 1): void {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return;
  throw new UsageError(`${what} must be a plain integer from ${least} to ${most}, not ${show(value)}`);
}

export function rangeOf(type: ValueType): [number, number] {
  if (type === 'bool') return [0, 1];
  const count = 2 ** componentBits(type);
  return isSigned(type) ? [-count / 2, count / 2 - 1] : [0, count - 1];
}

/** Floats round to their type, but must not overflow it. Integers must fit exactly. */
export function expectFits(value: number, type: ValueType, call: string): void {
  if (isFloat(type)) {
    const rounded = componentBits(type) === 16 ? decodeFloat('f16', encodeFloat('f16', value)) : Math.fround(value);
    if (Number.isFinite(rounded) || !Number.isFinite(value)) return;
    throw new UsageError(`${call}: ${value} is too large for ${type}`);
  }
  if (!Number.isInteger(value)) {
    throw new UsageError(`${call}: ${value} is no integer, and the type is ${type}. Convert with .to('f32') first`);
  }
  const [least, most] = rangeOf(type);
  if (value < least || value > most) throw new UsageError(`${call}: ${type} holds ${least} to ${most}, not ${value}`);
}
