/** Conversions between f32 and the narrower float formats in integer arithmetic, which every driver does exactly. */
import type { FloatType } from '../../../base/element.js';
import { FLOAT_FORMATS, smallestNormal } from '../../../base/float.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { INFINITY_BITS, magnitudeBits, roundTiesToEven, SIGN_BIT } from './float-controls.js';

export type SmallFloat = Exclude<FloatType, 'f32'>;

const F32 = FLOAT_FORMATS.f32;

interface Layout {
  /** Fraction bits that f32 has and the small format lacks. */
  readonly dropped: number;
  /** The difference between the two formats' exponent fields, in f32's position. */
  readonly rebias: number;
  /** How far f32's sign bit lies above the small format's. */
  readonly signShift: number;
  /** The value of a subnormal's lowest bit. */
  readonly quantum: number;
}

function layoutOf(type: SmallFloat): Layout {
  const { exponentBits, fractionBits, bias } = FLOAT_FORMATS[type];
  return {
    dropped: F32.fractionBits - fractionBits,
    rebias: (F32.bias - bias) << F32.fractionBits,
    signShift: 31 - exponentBits - fractionBits,
    quantum: smallestNormal(type) / 2 ** fractionBits,
  };
}

/** Shifts right, rounding to nearest with ties to even. */
function dropBits(bits: SpirvExpr<'u32'>, count: number): SpirvExpr<'u32'> {
  const belowHalf = 2 ** (count - 1) - 1;
  return bits.add(belowHalf).add(bits.bits(count, 1)).shr(count);
}

/** The bits of the `type` nearest to `x`, with ties to even. Overflow gives infinity, or NaN in fp8e4m3. */
export function encodeSmallFloat(type: SmallFloat, x: SpirvExpr<'f32'>): SpirvExpr<'u32'> {
  const { largestBits, nanBits } = FLOAT_FORMATS[type];
  const { dropped, rebias, signShift, quantum } = layoutOf(type);
  const magnitude = magnitudeBits(x);
  const isNumber = magnitude.le(INFINITY_BITS);
  if (type === 'bf16') return isNumber.select(dropBits(x.as('u32'), dropped), nanBits);

  const normal = dropBits(magnitude.sub(rebias), dropped).min(largestBits + 1);
  const quanta = x.abs().mul(1 / quantum);
  const isSubnormal = magnitude.lt(rebias + (1 << F32.fractionBits));
  const rounded = isSubnormal.select(roundTiesToEven(quanta).to('u32'), normal);
  const sign = x.as('u32').and(SIGN_BIT).shr(signShift);
  return isNumber.select(rounded.or(sign), nanBits);
}

/** The value of the fp8 in `word` at bit `offset`. Subnormals survive even on a device that flushes its own. */
export function decodeFp8(type: 'fp8e4m3' | 'fp8e5m2', word: SpirvExpr<'u32'>, offset: number): SpirvExpr<'f32'> {
  const { fractionBits, largestBits, hasInfinity } = FLOAT_FORMATS[type];
  const { dropped, rebias, signShift, quantum } = layoutOf(type);
  const magnitude = word.bits(offset, 7);
  const subnormal = magnitude.to('f32').mul(quantum).as('u32');
  const finite = magnitude.lt(1 << fractionBits).select(subnormal, magnitude.shl(dropped).add(rebias));
  const special = hasInfinity ? magnitude.shl(dropped).or(INFINITY_BITS) : F32.nanBits;
  const sign = word.shl(signShift - offset).and(SIGN_BIT);
  return magnitude.le(largestBits).select(finite, special).or(sign).as('f32');
}
