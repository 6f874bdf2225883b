/**
 * Division, root, remainder and power of f32 values, exact wherever the true result is an f32, and otherwise the nearest
 * one but for rare near ties. Vulkan's own allow several ulp, and `Fma` may round twice. So each starts from an estimate,
 * and corrects it with products of 12-bit halves, which are exact however they are fused.
 */
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { INFINITY_BITS, magnitudeBits, SIGN_BIT } from './float-controls.js';

type Float = SpirvExpr<'f32'>;
type Int = SpirvExpr<'i32'>;

/** A number with about twice the digits of an f32: the sum of a float and a much smaller one. */
type Pair = readonly [Float, Float];

const FRACTION_BITS = 23;
const FRACTION_MASK = 2 ** FRACTION_BITS - 1;
const ONE_BITS = 0x3f800000;
const SMALLEST_NORMAL_BITS = 2 ** FRACTION_BITS;
const BIAS = 127;

const constant = (like: Float, value: number): Float => like.emitter.constant('f32', value);
const plus = (a: Float, b: Float | number): Float => a.add(b).exact();
const minus = (a: Float, b: Float | number): Float => a.sub(b).exact();
const times = (a: Float, b: Float | number): Float => a.mul(b).exact();

/** The bits of a float. Those of a constant stay one, so that the work on a constant divisor is done here. */
function bitsOf(x: Float): SpirvExpr<'u32'> {
  return x.constant === undefined
    ? x.as('u32')
    : x.emitter.constant('u32', new Uint32Array(Float32Array.of(x.constant).buffer)[0]);
}

function floatOf(bits: SpirvExpr<'u32'>): Float {
  const known = bits.constant;
  return known === undefined
    ? bits.as('f32')
    : bits.emitter.constant('f32', new Float32Array(Uint32Array.of(known).buffer)[0]);
}

function halves(x: Float): Pair {
  const high = floatOf(bitsOf(x).and(0xfffff000));
  return [high, x.constant === undefined ? minus(x, high) : constant(x, x.constant - high.constant!)];
}

/** `target - a · b`, where the product is near the target. */
function residual(target: Float, a: Float, b: Float): Float {
  const factors = halves(a).flatMap((left) => halves(b).map((right) => [left, right]));
  return factors.reduce(
    (rest, [left, right]) => (right.constant === 0 ? rest : left.neg().mulAdd(right, rest).exact()),
    target,
  );
}

export function isNormal(x: Float): SpirvExpr<'bool'> {
  return bitsOf(x)
    .and(~SIGN_BIT)
    .sub(SMALLEST_NORMAL_BITS)
    .lt(INFINITY_BITS - SMALLEST_NORMAL_BITS);
}

function exponentOf(x: Float): Int {
  return bitsOf(x).shr(FRACTION_BITS).and(0xff).as('i32').sub(BIAS);
}

/** A normal `x` scaled to a magnitude from 1 to 2. */
function significand(x: Float): Float {
  return floatOf(
    bitsOf(x)
      .and(SIGN_BIT + FRACTION_MASK)
      .or(ONE_BITS),
  );
}

function powerOfTwo(exponent: Int): Float {
  return floatOf(exponent.add(BIAS).shl(FRACTION_BITS).as('u32'));
}

/** In two steps, as the exponent may be twice what an f32 has. */
function scaled(x: Float, exponent: Int): Float {
  const bounded = exponent.clamp(-250, 250);
  const half = bounded.shr(1);
  return times(times(x, powerOfTwo(half)), powerOfTwo(bounded.sub(half)));
}

function inverse(x: Float): Float {
  return x.constant === undefined ? constant(x, 1).div(x) : constant(x, 1 / x.constant);
}

/** By a divisor of ordinary size, only a dividend near either end of the range needs scaling. */
function quotientByConstant(a: Float, b: Float): Float {
  const [isTiny, isHuge] = [a.abs().lt(2 ** -60), a.abs().gt(2 ** 60)];
  const power = (exponent: number): Float =>
    isTiny.select(constant(a, 2 ** exponent), isHuge.select(constant(a, 2 ** -exponent), 1));
  const top = times(a, power(64));
  const estimate = times(top, inverse(b));
  const corrected = residual(top, estimate, b).mulAdd(inverse(b), estimate).exact();
  return times(isNormal(top).select(corrected, estimate), power(-64));
}

export function quotient(a: Float, b: Float): Float {
  if (Math.abs(Math.log2(Math.abs(b.constant ?? 0))) <= 30) return quotientByConstant(a, b);
  const [top, bottom] = [significand(a), significand(b)];
  const slope = inverse(bottom);
  const estimate = times(top, slope);
  const corrected = residual(top, estimate, bottom).mulAdd(slope, estimate).exact();
  // Beside a zero, an infinity or a NaN, the size of the other operand does not matter, and a huge one might.
  const isSpecial = magnitudeBits(a)
    .sub(1)
    .ge(INFINITY_BITS - 1);
  const plain = a.div(isSpecial.and(isNormal(b)).select(bottom, b));
  return isNormal(a)
    .and(isNormal(b))
    .select(scaled(corrected, exponentOf(a).sub(exponentOf(b))), plain);
}

export function root(x: Float): Float {
  const half = exponentOf(x).shr(1);
  const reduced = floatOf(bitsOf(x).sub(half.shl(FRACTION_BITS + 1).as('u32')));
  const slope = reduced.call('rsqrt');
  const estimate = times(reduced, slope);
  const corrected = residual(reduced, estimate, estimate).mulAdd(slope.mul(0.5), estimate).exact();
  const plain = x.gt(0).select(x.lt(Infinity).select(x.call('sqrt'), x), x.eq(0).select(x, NaN));
  return isNormal(x)
    .and(x.gt(0))
    .select(times(corrected, powerOfTwo(half)), plain);
}

/** C's `fmod`. With 24-bit significands it is `a · 2ⁿ mod b` in integers, and the power comes from four squarings. */
export function remainder(a: Float, b: Float): Float {
  const whole = (x: Float): SpirvExpr<'u32'> => bitsOf(x).and(FRACTION_MASK).or(SMALLEST_NORMAL_BITS);
  const modulus = whole(b);
  const slope = inverse(modulus.to('f32'));
  // The estimate of the quotient is off by less than 32, so the low words of the two products tell what is left.
  const product = (x: SpirvExpr<'u32'>, y: SpirvExpr<'u32'>): SpirvExpr<'u32'> => {
    const multiples = x.to('f32').mul(y.to('f32')).mul(slope).to('u32');
    return x.mul(y).sub(multiples.sub(32).mul(modulus)).rem(modulus);
  };
  const gap = exponentOf(a).sub(exponentOf(b)).max(0).as('u32');
  let factor = a.emitter.constant('u32', 1).shl(gap.shr(4));
  for (const bit of [3, 2, 1, 0]) factor = product(factor, factor.shl(gap.shr(bit).and(1)));
  const magnitude = scaled(product(whole(a), factor).to('f32'), exponentOf(b).sub(FRACTION_BITS));
  const rest = floatOf(magnitude.as('u32').or(bitsOf(a).and(SIGN_BIT)));
  return a
    .abs()
    .lt(b.abs())
    .select(a, isNormal(a).and(isNormal(b)).select(rest, NaN));
}

function pairProduct(a: Float, b: Float): Pair {
  const high = times(a, b);
  return [high, residual(high, a, b).neg()];
}

/** `a` must be zero, or no smaller than `b`. */
function pairSum(a: Float, b: Float): Pair {
  const high = plus(a, b);
  return [high, minus(b, minus(high, a))];
}

function timesConstant([high, low]: Pair, factor: number): Pair {
  const nearest = Math.fround(factor);
  const [product, error] = pairProduct(high, constant(high, nearest));
  return [product, low.mulAdd(nearest, high.mulAdd(factor - nearest, error))];
}

function series(x: Float, coefficients: readonly number[]): Float {
  return coefficients.map((each) => constant(x, each)).reduceRight((total, each) => total.mulAdd(x, each));
}

/** The logarithm of a normal x to about 30 bits: `ln m = 2 atanh s` with `s = (m - 1) / (m + 1)`, and m near 1. */
function log2Pair(x: Float): Pair {
  const rootHalfBits = 0x3f3504f3;
  const exponent = bitsOf(x).as('i32').sub(rootHalfBits).shr(FRACTION_BITS);
  const m = floatOf(bitsOf(x).sub(exponent.shl(FRACTION_BITS).as('u32')));
  const above = minus(m, 1);
  const [sum, sumError] = pairSum(constant(x, 2), above);
  const slope = inverse(sum);
  const s = times(above, slope);
  const sError = residual(above, s, sum).sub(s.mul(sumError)).mul(slope);
  const square = s.mul(s);
  const tail = s.mul(square).mul(series(square, [1 / 3, 1 / 5, 1 / 7, 1 / 9, 1 / 11, 1 / 13]));
  const [high, low] = timesConstant(pairSum(s, tail.add(sError.mulAdd(square, sError))), 2 * Math.LOG2E);
  const [total, error] = pairSum(exponent.to('f32'), high);
  return [total, error.add(low)];
}

/** `x` must be normal and positive, and `y` finite. */
export function positivePower(x: Float, y: Float): Float {
  const [logarithm, logarithmError] = log2Pair(x);
  // Beyond these bounds the result is 0, 1 or infinite anyway, and within them nothing overflows.
  const bounded = y.clamp(-(2 ** 40), 2 ** 40);
  const [high, low] = pairProduct(bounded, logarithm);
  const isInRange = high.abs().lt(200);
  const whole = high.clamp(-200, 200).call('roundEven');
  const [fraction, fractionError] = [minus(high, whole), bounded.mulAdd(logarithmError, low)].map((part) =>
    isInRange.select(part, 0),
  );
  const [u, uError] = timesConstant([fraction, fractionError], Math.LN2);
  const [square, squareError] = pairProduct(u, times(u, 0.5));
  const cubic = u.mul(square).mul(series(u, [1 / 3, 1 / 12, 1 / 60, 1 / 360, 1 / 2520, 1 / 20160]));
  const [linear, linearError] = pairSum(constant(x, 1), u);
  const [quadratic, quadraticError] = pairSum(linear, square);
  const small = uError.mulAdd(quadratic.add(cubic), linearError.add(quadraticError).add(squareError));
  return scaled(plus(quadratic, plus(cubic, small)), whole.to('i32'));
}
