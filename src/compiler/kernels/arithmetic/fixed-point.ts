/**
 * TOSA's fixed-point scaling, `(value * multiplier + 2 ** (shift - 1)) >> shift` in 64 bits. It follows nearly every
 * int8 convolution, so what is known of the operands while compiling picks the shortest exact form. Whatever depends
 * on the multiplier and the shift alone is computed once for all the elements of a channel.
 */
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { shiftWide, wideProduct, type Wide } from './wide.js';

type Int = SpirvExpr<'i32'>;

/** The shifts that `applyScale` takes. */
export const SHIFT_LIMITS = [1, 62] as const;

export interface Scale {
  readonly multiplier: Int;
  readonly shift: Int;
  /** Bounds on `shift`, inclusive. */
  readonly shiftRange: readonly [number, number];
  /** Adds 2 ** 30 away from zero first, where the shift exceeds 31. */
  readonly doubleRound?: boolean;
  /** Added to the result. */
  readonly offset?: number;
}

function powerOfTwo(exponent: Int): Int {
  return exponent.emitter.constant('i32', 1).shl(exponent);
}

/** The low word of `(product + 2 ** (shift - 1)) >> shift`: rounding adds the last bit that is shifted out. */
export function shiftRounded(product: Wide, shift: Int): Int {
  return shiftWide(product, shift).add(shiftWide(product, shift.sub(1)).and(1));
}

/** For a value so small that its product with the multiplier's bits below the binary point fits one word. */
function scaleInOneWord(value: Int, { multiplier, shift, offset = 0 }: Scale): Int {
  const whole = multiplier.shr(shift);
  const fraction = multiplier.and(powerOfTwo(shift).sub(1));
  if (fraction.constant === 0) return value.mulAdd(whole, offset);
  return value.mulAdd(whole, value.mulAdd(fraction, powerOfTwo(shift.sub(1))).shr(shift)).add(offset);
}

/** The low 64 bits of the product with a multiplier that is moved up so far that the shift becomes 32 or more. */
function alignedProduct(value: Int, { multiplier, shift, shiftRange }: Scale): Wide {
  if (shiftRange[0] >= 32) return wideProduct(value, multiplier);
  const lower = multiplier.shl(shift.neg().add(32).max(0));
  // The lower word is read as signed, which borrows from the upper.
  const upper = multiplier.shr(shift.min(31)).sub(lower.shr(31));
  const { low, high } = wideProduct(value, lower);
  return { low, high: upper.constant === 0 ? high : value.mulAdd(upper, high) };
}

/** What rounding carries out of the aligned product's low word. Only that word's top two bits take part. */
function roundingCarry(low: SpirvExpr<'u32'>, value: Int, { shift, shiftRange, doubleRound }: Scale): Int | number {
  const [least, most] = shiftRange;
  const nudges = doubleRound && most > 31;
  if (!nudges && least > 32) return 0;
  if (!nudges && most <= 32) return low.shr(31).as('i32');
  const half = least > 32 ? 0 : shift.le(32).to('i32').shl(1);
  const sign = value.shr(31).or(1);
  const nudge = !nudges ? 0 : least > 31 ? sign : sign.and(shift.gt(31).to('i32').neg());
  return low.shr(30).as('i32').add(nudge).add(half).shr(2);
}

/** The low 32 bits of the scaled value, whose magnitude is at most `2 ** valueBits`. */
export function applyScale(value: Int, valueBits: number, scale: Scale): Int {
  const { shift, shiftRange, offset = 0 } = scale;
  const [least, most] = shiftRange;
  if (most + valueBits <= 30) return scaleInOneWord(value, scale);
  const { low, high } = alignedProduct(value, scale);
  const carry = roundingCarry(low, value, scale);
  if (most <= 32) return high.add(offset).add(carry);

  const rest = least >= 32 ? shift.sub(32) : shift.sub(32).max(0);
  // The high word takes 31 bits at most. Where the offset fits beside it, it joins the rounding term for free.
  const early = (Math.abs(offset) + 1) * 2 ** (most - 32) <= 2 ** 30 ? offset : 0;
  const rounding = powerOfTwo(rest).mulAdd(early, powerOfTwo(rest).shr(1));
  return high
    .add(rounding)
    .add(carry)
    .shr(rest)
    .add(offset - early);
}
