/**
 * Float functions within TOSA's bounds on any conformant driver. All compute in f32. Vulkan's own `exp` and
 * `inversesqrt` are accurate enough, and so are its `log` and division for 16-bit results; the rest are polynomials,
 * minimax fits over the stated intervals with the constant term first.
 */
import type { ElementType } from '../../../base/element.js';
import { smallestNormal } from '../../../base/float.js';
import { range } from '../../../base/math.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { isNormal, positivePower, quotient } from './exact.js';
import { isFinite, isNan, magnitudeBits, withSignOf } from './float-controls.js';
import type { KernelScope } from './lane.js';

type Float = SpirvExpr<'f32'>;

/** A target, and the element type whose bounds the result must meet. */
export interface FloatTarget extends KernelScope {
  readonly element: ElementType;
}

/** 2 ** x for |x| ≤ 1/2. */
const EXP2 = [1, 0.6931472, 0.24022648, 0.055503324, 0.009618437, 0.0013398879, 0.00015353375];
/** (log(1 + x) - x) / x² for |x| ≤ 1/3. */
const LOG = [-0.5, 0.3333321, -0.24999717, 0.20010749, -0.16682307, 0.1400114, -0.12167135, 0.14004868, -0.12949055];
/** tanh(x) / x in x², for |x| ≤ 0.4. */
const TANH = [1, -0.333319, 0.13278018, -0.04781156];
/** sin(x) / x in x², for |x| ≤ 1.6. */
const SIN = [1, -0.16666658, 0.008333035, -0.00019807156, 2.600166e-6];
/** `near` is erf(x) / x in x², for |x| ≤ 1; `far` is log2(1 - erf(x)) in x - 1, for x from 1 to 4. */
const ERF_SINGLE = {
  near: [1.1283791, -0.37612626, 0.112835854, -0.026853811, 0.005188326, -0.0008010177, 7.8538025e-5],
  far: [-2.6684167, -3.807223, -1.2163783, -0.059801377, 0.014133773, -0.002523957, 0.00023603199],
};
const ERF_HALF = {
  near: [1.1283474, -0.3751364, 0.10783321, -0.018367106],
  far: [-2.6684365, -3.8060856, -1.2251037, -0.04030879],
};
/** π as a sum whose first parts are short, so that their products with whole numbers are exact. */
const PI_PARTS = [3.140625, 0.0009675025939941406, 1.509958e-7];

/** From here on, the products with those parts are no longer exact. */
const LARGE_ANGLE = 8192;
/** The binary fraction of 1 / 2π, after a word of zeros. */
const TURN_BITS = [0, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410];

function float(like: Float, value: number): Float {
  return like.emitter.constant('f32', value);
}

export function polynomial(x: Float, coefficients: readonly number[]): Float {
  const highest = float(x, coefficients[coefficients.length - 1]);
  return coefficients.slice(0, -1).reduceRight((total, coefficient) => total.mulAdd(x, coefficient), highest);
}

export function oddPolynomial(x: Float, coefficients: readonly number[]): Float {
  return x.mul(polynomial(x.mul(x), coefficients));
}

function isOdd(whole: Float): SpirvExpr<'bool'> {
  const half = whole.mul(0.5);
  return half.call('floor').ne(half);
}

/** One step of Newton's method takes Vulkan's 2.5 ulp to TOSA's 1. It gives NaN at zero and infinity. */
function refinedReciprocal(x: Float): Float {
  const estimate = float(x, 1).div(x);
  const residual = x.neg().mulAdd(estimate, 1).exact();
  return estimate.mulAdd(residual, estimate).exact();
}

export function reciprocal(target: FloatTarget, x: Float): Float {
  const estimate = float(x, 1).div(x);
  if (target.element !== 'f32') return estimate;
  // Newton's step reaches 1.25 ulp if its residual is rounded twice.
  if (!target.features.fusedMultiplyAdd) return quotient(float(x, 1), x);
  const refined = refinedReciprocal(x);
  return isFinite(refined).select(refined, estimate);
}

export function rsqrt(_target: FloatTarget, x: Float): Float {
  const positive = x.eq(0).select(withSignOf(x, float(x, Infinity)), x.call('rsqrt'));
  return x.ge(0).select(positive, NaN);
}

/** An exponential of the driver's own. Some clamp the argument first, and so lose a NaN. */
function exponential(target: KernelScope, name: 'exp' | 'exp2', x: Float): Float {
  return target.features.functionsKeepNan ? x.call(name) : isNan(target, x).select(x, x.call(name));
}

export function exp(target: FloatTarget, x: Float): Float {
  return exponential(target, 'exp', x);
}

/** 2 ** x to about one ulp, for |x| ≤ 126. */
function exp2Precisely(x: Float): Float {
  // Adding this rounds x to a whole number and leaves it, biased as an exponent, in the low bits.
  const rounder = 1.5 * 2 ** 23 + 127;
  const biased = x.add(rounder).exact();
  const fraction = x.sub(biased.sub(rounder).exact()).exact();
  return polynomial(fraction, EXP2).mul(biased.as('u32').shl(23).as('f32'));
}

/** TOSA allows SIGMOID less error than Vulkan allows `exp` alone, so f32 needs a better one. */
export function sigmoid(target: FloatTarget, x: Float): Float {
  const exponent = x.mul(-Math.LOG2E);
  if (target.element !== 'f32') return reciprocal(target, exponential(target, 'exp2', exponent).add(1));
  // NaN fails both comparisons and passes through.
  const decay = exp2Precisely(exponent.lt(-126).select(float(x, -126), exponent));
  const result = exponent.gt(126).select(float(x, 0), refinedReciprocal(decay.add(1)));
  return target.features.preserveSpecials32 ? result : isNan(target, x).select(x, result);
}

export function tanh(_target: FloatTarget, x: Float): Float {
  const saturatesAt = 10;
  const exponent = x.abs().min(saturatesAt);
  const growth = exponent.mul(2 * Math.LOG2E).call('exp2');
  const far = float(x, -2).div(growth.add(1)).add(1);
  // NaN fails the comparison and passes through the polynomial.
  return x.abs().gt(0.4).select(withSignOf(x, far), oddPolynomial(x, TANH));
}

export function erf(target: FloatTarget, x: Float): Float {
  const { near, far } = target.element === 'f32' ? ERF_SINGLE : ERF_HALF;
  const complement = polynomial(x.abs().min(4).sub(1), far).call('exp2');
  return x
    .abs()
    .gt(1)
    .select(withSignOf(x, complement.neg().add(1)), oddPolynomial(x, near));
}

/** Writes a positive, finite x as 2 ** e · (1 + m) with |m| ≤ 1/3, so that nothing cancels near one. */
function logPrecisely(x: Float): Float {
  const twoThirdsBits = 0x3f2aaaab;
  const isSubnormal = x.lt(smallestNormal('f32'));
  const bits = isSubnormal.select(x.mul(2 ** 23), x).as('i32');
  const exponent = bits.sub(twoThirdsBits).shr(23);
  const m = bits.sub(exponent.shl(23)).as('f32').sub(1).exact();
  const e = isSubnormal.select(exponent.sub(23), exponent).to('f32');
  return e.mulAdd(Math.LN2, polynomial(m, LOG).mulAdd(m.mul(m), m));
}

export function log(target: FloatTarget, x: Float): Float {
  const positive = isFinite(x).select(target.element === 'f32' ? logPrecisely(x) : x.call('log'), x);
  return x.gt(0).select(positive, x.eq(0).select(float(x, -Infinity), NaN));
}

/** Exponents that are common as constants, and need no logarithm. */
const SIMPLE_POWERS = new Map<number | undefined, (x: Float) => Float>([
  [1, (x) => x],
  [2, (x) => x.mul(x)],
  [3, (x) => x.mul(x).mul(x)],
]);

/** TOSA leaves a negative base open, but frameworks square such values with POW: a whole exponent works as in C. */
export function pow(target: FloatTarget, x: Float, y: Float): Float {
  const simple = SIMPLE_POWERS.get(y.constant);
  if (simple) return simple(x);
  // The device's own logarithm does for 16-bit results, and for zeros, infinities and NaNs.
  const rough = exp(target, y.mul(log({ ...target, element: 'f16' }, x.abs())));
  const precise = (): Float => isNormal(x).and(isFinite(y)).select(positivePower(x.abs(), y), rough);
  const magnitude = x
    .abs()
    .eq(1)
    .select(float(x, 1), target.element === 'f32' ? precise() : rough);
  const ofNegative = y.call('floor').eq(y).select(isOdd(y).select(magnitude.neg(), magnitude), NaN);
  return y.ne(0).select(x.lt(0).select(ofNegative, magnitude), 1);
}

/** An angle as a small one plus whole half turns, and whether those are odd. */
interface Reduced {
  readonly angle: Float;
  readonly flip: SpirvExpr<'bool'>;
}

/** For a large x, the fraction of `|x| / 2π + quarters / 4` in 64 bits: only a window of the bits of 1 / 2π matters. */
function reduceLarge(x: Float, quarters: number): Reduced {
  const bits = magnitudeBits(x);
  const significand = bits.and(0x7fffff).or(0x800000);
  // The table starts 32 bits before the point, and the significand's unit is 2 ** (exponent - 150).
  const start = bits.shr(23).max(118).sub(118);
  const [index, shift] = [start.shr(5), start.and(31)];
  const word = (offset: number): SpirvExpr<'u32'> =>
    range(4).reduce(
      (found, at) => index.eq(at).select(x.emitter.constant('u32', TURN_BITS[at + offset]), found),
      x.emitter.constant('u32', TURN_BITS[4 + offset]),
    );
  const [high, low] = [0, 1].map((at) =>
    word(at)
      .shl(shift)
      .or(
        word(at + 1)
          .shr(1)
          .shr(shift.xor(31)),
      ),
  );
  const product = significand.mulWide(low);
  const turns = significand
    .mul(high)
    .add(product.high)
    .add(quarters * 2 ** 30);
  const steps = turns
    .shl(1)
    .as('i32')
    .to('f32')
    .add(product.low.to('f32').mul(2 ** -31));
  return {
    angle: steps.mul(Math.PI / 2 ** 32),
    flip: turns
      .add(2 ** 30)
      .as('i32')
      .lt(0),
  };
}

/** sin(x + quarters · π / 2). Vulkan's `sin` is good to 11 bits, and only up to π. */
function shiftedSine(target: FloatTarget, x: Float, quarters: 0 | 1): Float {
  const whole = x.mul(1 / Math.PI).call(quarters === 0 ? 'roundEven' : 'ceil');
  const halfTurns = quarters === 0 ? whole : whole.sub(0.5).exact();
  let angle = PI_PARTS.reduce((rest, part) => halfTurns.mulAdd(-part, rest).exact(), x);
  let flip = isOdd(whole);
  if (target.element !== 'f16') {
    const [large, isLarge] = [reduceLarge(x, quarters), x.abs().ge(LARGE_ANGLE)];
    angle = isLarge.select(large.angle, angle);
    flip = isLarge.select(quarters === 0 ? large.flip.xor(x.lt(0)) : large.flip, flip);
  }
  const sine = oddPolynomial(angle.clamp(-1.6, 1.6), SIN).clamp(-1, 1);
  return isFinite(x).select(flip.select(sine.neg(), sine), NaN);
}

export function sin(target: FloatTarget, x: Float): Float {
  return x.eq(0).select(x, shiftedSine(target, x, 0));
}

export function cos(target: FloatTarget, x: Float): Float {
  return x.ne(0).select(shiftedSine(target, x, 1), 1);
}
