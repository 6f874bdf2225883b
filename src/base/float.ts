/** Conversions between numbers and the bit patterns of TOSA's five float formats. */
import type { FloatType } from './element.js';

export interface FloatFormat {
  readonly exponentBits: number;
  readonly fractionBits: number;
  readonly bias: number;
  /** The pattern of the largest finite value. The next one up is infinity, or NaN in a format without one. */
  readonly largestBits: number;
  readonly nanBits: number;
  readonly hasInfinity: boolean;
}

export const FLOAT_FORMATS: Readonly<Record<FloatType, FloatFormat>> = {
  fp8e4m3: { exponentBits: 4, fractionBits: 3, bias: 7, largestBits: 0x7e, nanBits: 0x7f, hasInfinity: false },
  fp8e5m2: { exponentBits: 5, fractionBits: 2, bias: 15, largestBits: 0x7b, nanBits: 0x7e, hasInfinity: true },
  f16: { exponentBits: 5, fractionBits: 10, bias: 15, largestBits: 0x7bff, nanBits: 0x7e00, hasInfinity: true },
  bf16: { exponentBits: 8, fractionBits: 7, bias: 127, largestBits: 0x7f7f, nanBits: 0x7fc0, hasInfinity: true },
  f32: {
    exponentBits: 8,
    fractionBits: 23,
    bias: 127,
    largestBits: 0x7f7fffff,
    nanBits: 0x7fc00000,
    hasInfinity: true,
  },
};

const scratch = new DataView(new ArrayBuffer(8));

/** `2 ** exponent` for a normal double, several times quicker than the operator. */
export function powerOfTwo(exponent: number): number {
  scratch.setUint32(0, (exponent + 1023) << 20);
  scratch.setUint32(4, 0);
  return scratch.getFloat64(0);
}

/** `floor(log2(|value|))` for a normal double. */
export function binaryExponent(value: number): number {
  scratch.setFloat64(0, value);
  return ((scratch.getUint32(0) >>> 20) & 0x7ff) - 1023;
}

/** The nearest integer, with ties to even. */
export function roundToEven(value: number): number {
  const nearest = Math.round(value);
  return nearest - value === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

/** The bits of the value nearest to `value`, with ties to even. Overflow gives infinity, or NaN in fp8e4m3. */
export function encodeFloat(type: FloatType, value: number): number {
  const { exponentBits, fractionBits, bias, largestBits, nanBits } = FLOAT_FORMATS[type];
  if (Number.isNaN(value)) return nanBits;
  const sign = value < 0 || Object.is(value, -0) ? 1 << (exponentBits + fractionBits) : 0;
  const exponent = Math.min(Math.max(binaryExponent(value), 1 - bias), bias + 1);
  const significand = roundToEven(Math.abs(value) * powerOfTwo(fractionBits - exponent));
  // The significand's leading one, and any carry from rounding, add themselves to the exponent field.
  const magnitude = (exponent + bias - 1) * (1 << fractionBits) + significand;
  return (sign | Math.min(magnitude, largestBits + 1)) >>> 0;
}

export function decodeFloat(type: FloatType, bits: number): number {
  const { exponentBits, fractionBits, bias, largestBits, hasInfinity } = FLOAT_FORMATS[type];
  const signBit = 1 << (exponentBits + fractionBits);
  const sign = bits & signBit ? -1 : 1;
  const magnitude = bits & (signBit - 1);
  if (magnitude > largestBits) return hasInfinity && magnitude === largestBits + 1 ? sign * Infinity : NaN;
  const exponent = Math.max(magnitude >>> fractionBits, 1);
  const significand = magnitude - ((exponent - 1) << fractionBits);
  return sign * significand * powerOfTwo(exponent - bias - fractionBits);
}

/** The value of `type` nearest to `value`. */
export function roundToFloat(type: FloatType, value: number): number {
  return decodeFloat(type, encodeFloat(type, value));
}

export function smallestNormal(type: FloatType): number {
  return powerOfTwo(1 - FLOAT_FORMATS[type].bias);
}

/** The least number that f16 rounds to infinity. */
export const HALF_OVERFLOW = 65520;

export function largestFinite(type: FloatType): number {
  return decodeFloat(type, FLOAT_FORMATS[type].largestBits);
}
