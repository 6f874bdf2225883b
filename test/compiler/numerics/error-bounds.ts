/**
 * How far a float result may lie from the double-precision one. Elementwise bounds are those of TOSA 1.0. Dot products
 * get the worst case of a plain sum, which is tighter than TOSA's: its bound would hide a misplaced term in f16.
 */
import { type FloatType } from '../../../src/base/element.js';
import { binaryExponent, FLOAT_FORMATS, roundToFloat, smallestNormal } from '../../../src/base/float.js';
import type { OperatorName } from '../../../src/graph/attributes.js';

/** The spacing of `type` just above one. */
export function epsilon(type: FloatType): number {
  return 2 ** -FLOAT_FORMATS[type].fractionBits;
}

export function ulp(type: FloatType, value: number): number {
  return Math.max(2 ** binaryExponent(value), smallestNormal(type)) * epsilon(type);
}

/** The error of rounding once. */
export function roundingError(type: FloatType, value: number): number {
  return roundToFloat(type, value) === value ? 0 : ulp(type, value) / 2;
}

type Bound = (type: FloatType, result: number, x: number, y: number) => number;

function relative(type: FloatType, result: number, epsilons: number): number {
  return epsilon(type) * Math.max(Math.abs(result), smallestNormal(type)) * epsilons;
}

function expEpsilons(type: FloatType, x: number): number {
  return (type === 'f32' ? 3 : 1) + 2 * Math.abs(x);
}

const pow: Bound = (type, result, x, y) => {
  if (x === 0 || y === 0) return 0;
  const exponent = y * Math.log(x);
  const exponentError = epsilon(type) * Math.max(5.5 * Math.abs(exponent), 0.55 * Math.abs(y));
  return result * Math.expm1(exponentError) + relative(type, result, expEpsilons(type, exponent + exponentError));
};

export const ELEMENTWISE_BOUNDS: Partial<Record<OperatorName, Bound>> = {
  ADD: roundingError,
  SUB: roundingError,
  MUL: roundingError,
  CAST: roundingError,
  RECIPROCAL: ulp,
  RSQRT: (type, result) => 2 * ulp(type, result),
  ERF: (type, result) => 5 * ulp(type, result),
  EXP: (type, result, x) => relative(type, result, expEpsilons(type, x)),
  SIGMOID: (type, result, x) => relative(type, result, 2 * (1 + Math.abs(x))),
  TANH: (type, result, x) => Math.max(relative(type, result, 4 * expEpsilons(type, x)), epsilon(type) / 2),
  LOG: (type, result) => Math.max(relative(type, result, 5), epsilon(type) / 2),
  COS: (type, _, x) => Math.sqrt(epsilon(type)) * (1 + Math.abs(x)),
  SIN: (type, _, x) => Math.max(2 * Math.sqrt(epsilon(type)) * Math.abs(x), Math.PI * smallestNormal(type)),
  POW: pow,
};
