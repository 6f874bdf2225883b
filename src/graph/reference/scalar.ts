/** Arithmetic on single values that TOSA defines and JavaScript lacks. */
import { integerRange, isInteger, type ElementType } from '../../base/element.js';
import { powerOfTwo } from '../../base/float.js';
import type { NanMode } from '../attributes.js';

export function clamp(value: number, low: number, high: number): number {
  return Math.min(Math.max(value, low), high);
}

/** The range to which results of `element` saturate: all numbers, unless it is an integer type. */
export function saturationRange(element: ElementType): readonly [number, number] {
  return isInteger(element) ? integerRange(element) : [-Infinity, Infinity];
}

/** Raises to a power as C does, where JavaScript has NaN for some powers of 1 and -1. */
export function power(base: number, exponent: number): number {
  return base === 1 || (base === -1 && Math.abs(exponent) === Infinity) ? 1 : base ** exponent;
}

function withNan(a: number, b: number, mode: NanMode): number {
  if (mode === 'propagate') return NaN;
  return Number.isNaN(a) ? b : a;
}

export function maximum(a: number, b: number, mode: NanMode): number {
  if (Number.isNaN(a) || Number.isNaN(b)) return withNan(a, b, mode);
  return a >= b ? a : b;
}

export function minimum(a: number, b: number, mode: NanMode): number {
  if (Number.isNaN(a) || Number.isNaN(b)) return withNan(a, b, mode);
  return a < b ? a : b;
}

/**
 * The low 32 bits of `(value * multiplier + 2 ** (shift - 1) + nudge) >> shift`, for products of up to 63 bits.
 * Splitting `value` at bit 16 keeps each partial product within the 53 bits that a double holds exactly.
 */
export function scaleRounded(value: number, multiplier: number, shift: number, nudge: number = 0): number {
  const upperValue = Math.floor(value / 0x10000);
  const upper = upperValue * multiplier;
  const lower = (value - upperValue * 0x10000) * multiplier + nudge;
  if (shift > 16) {
    const product = upper + Math.floor(lower / 0x10000);
    return Math.floor((product + powerOfTwo(shift - 17)) / powerOfTwo(shift - 16)) | 0;
  }
  const rounded = Math.floor((lower + powerOfTwo(shift - 1)) / powerOfTwo(shift));
  return (((upper * powerOfTwo(16 - shift)) | 0) + (rounded | 0)) | 0;
}

/** The error function, from the series `2/√π · exp(-x²) · Σ x (2x²)ⁿ / (2n + 1)!!`, whose terms never cancel. */
export function erf(x: number): number {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  let total = x;
  for (let term = x, odd = 3; Math.abs(term) > Math.abs(total) * Number.EPSILON; odd += 2) {
    term *= (2 * x * x) / odd;
    total += term;
  }
  return clamp((2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * total, -1, 1);
}
