import { GraphError } from '../base/errors.js';
import { binaryExponent } from '../base/float.js';

/** The factor `multiplier / 2 ** shift`, as RESCALE takes it. */
export interface FixedPoint {
  readonly multiplier: number;
  readonly shift: number;
}

const SMALLEST_SHIFT = 2;
const LARGEST_SHIFT = 62;

/** The nearest factor with a 31-bit multiplier, or a 15-bit one without `scale32`. */
export function toFixedPoint(factor: number, scale32: boolean = true): FixedPoint {
  const bits = scale32 ? 31 : 15;
  const largest = 2 ** (bits - SMALLEST_SHIFT);
  if (!(factor >= 0 && factor < largest)) throw new GraphError(`a scale must lie in [0, ${largest}), not ${factor}`);
  const shift = Math.min(bits - 1 - binaryExponent(factor), LARGEST_SHIFT);
  return { multiplier: Math.min(Math.round(factor * 2 ** shift), 2 ** bits - 1), shift };
}
