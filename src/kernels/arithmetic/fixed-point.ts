/**
 * TOSA's fixed-point scaling, `(value * multiplier + 2 ** (shift - 1)) >> shift` in 64 bits. It follows nearly every
 * int8 convolution, so what is known of the operands while compiling picks the shortest exact form.
 */
import type { Expr } from '../../shader/expr.js';
import { addWide, shiftWide, widen, wideProduct, type Wide } from './wide.js';

type Int = Expr<'i32'>;

export interface Scale {
  readonly multiplier: Int;
  readonly shift: Int;
  /** Bounds on `shift`, inclusive. */
  readonly shiftRange: readonly [number, number];
  /** Adds 2 ** 30 away from zero first, where the shift exceeds 31. */
  readonly doubleRound?: boolean;
}

function signOf(value: Int): Int {
  return value.shr(31).or(1);
}

function powerOfTwo(exponent: Int): Int {
  return exponent.emitter.constant('i32', 1).shl(exponent);
}

/** With a shift of 33 or more, the low word matters only through what double rounding carries out of it. */
function roundHighWord({ low, high }: Wide, value: Int, { shift, doubleRound }: Scale): Int {
  const rounded = high.add(powerOfTwo(shift.sub(33)));
  const carry = doubleRound ? low.shr(30).as('i32').add(signOf(value)).shr(2) : 0;
  return rounded.add(carry).shr(shift.sub(32));
}

/** The low word of `(product + 2 ** (shift - 1)) >> shift`: rounding adds the last bit that is shifted out. */
export function shiftRounded(product: Wide, shift: Int): Int {
  return shiftWide(product, shift).add(shiftWide(product, shift.sub(1)).and(1));
}

/** For a value so small that its product with the multiplier's bits below the binary point fits one word. */
function scaleInOneWord(value: Int, { multiplier, shift }: Scale): Int {
  const whole = multiplier.shr(shift);
  const fraction = multiplier.and(powerOfTwo(shift).sub(1));
  if (fraction.constant === 0) return value.mul(whole);
  return value.mulAdd(whole, value.mulAdd(fraction, powerOfTwo(shift.sub(1))).shr(shift));
}

/** The low 32 bits of the scaled value, whose magnitude is at most `2 ** valueBits`. */
export function applyScale(value: Int, valueBits: number, scale: Scale): Int {
  const { shift, multiplier, doubleRound } = scale;
  const [least, most] = scale.shiftRange;
  if (least >= 1 && most + valueBits <= 30) return scaleInOneWord(value, scale);
  const product = wideProduct(value, multiplier);
  if (least >= 33 && most <= 63) return roundHighWord(product, value, scale);
  if (!doubleRound || most <= 31) return shiftRounded(product, shift);
  const nudge = shift.gt(31).select(signOf(value).shl(30), 0);
  return shiftRounded(addWide(product, widen(nudge)), shift);
}
