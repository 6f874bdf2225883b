/**
 * The arithmetic of optical flow, down to its roundings. Coarse-to-fine matching amplifies the last bit: one grey
 * level in a flat region can change a match, and each finer level doubles the difference. Networks are trained on the
 * vectors of Arm's layer, which computes in fp16 and leaves filtering to the device's samplers. So these kernels
 * round where that does, in one of two styles: llvmpipe's, and that of GPUs, as measured on NVIDIA's.
 */
import type { DeviceProfile } from '../../plan/device.js';
import { Capability, Glsl } from '../../../spirv/generated/grammar.js';
import type { Emitter } from '../../../spirv/shader/emitter.js';
import { type SpirvExpr, type ExprOrNumber, vector } from '../../../spirv/shader/expr.js';

/** The wide type stands in where the device has no fp16. */
export type Half = 'f16' | 'f32';
export type HalfPair = 'f16x2' | 'f32x2';

type Float = SpirvExpr<'f32'>;

/** The four texels around a sample, row by row. */
export type Quad = readonly Float[];

export const SUBPIXEL_BITS = 8;

const WHITE = 255;
/** The bits of an f32 that an f16 has too. */
const HALF_BITS = 0xffffe000;
const EXPONENT_BITS = 0x7f800000;
const SMALLEST_NORMAL_HALF = 2 ** -14;
/** A GPU's sampler aligns four float texels to the largest, and keeps this many bits below its leading one. */
const ALIGNED_BITS = 14;

/** 1 / (√2 σ) for differences of brightness, with σ = 0.14. */
const BRIGHTNESS_SCALE = 5.0508;
/** 1 / (2 σ²) for distance, with σ = 7.4, rounded down to an f16. Every tap counts as one pixel away. */
const DISTANCE_PENALTY = 0.009125;
/** One minus that, as an f16. */
const FULL_WEIGHT = 0.99072;

export class Rounding {
  readonly half: Half;
  readonly pair: HalfPair;
  readonly software: boolean;

  constructor(
    private readonly emitter: Emitter,
    device: DeviceProfile,
  ) {
    this.half = device.features.float16 ? 'f16' : 'f32';
    this.pair = `${this.half}x2`;
    this.software = device.kind === 'cpu';
    if (device.features.float16) emitter.module.require(Capability.Float16);
  }

  constant(value: number): SpirvExpr<Half> {
    return this.emitter.constant(this.half, value);
  }

  pairOf(first: SpirvExpr<Half>, second: SpirvExpr<Half>): SpirvExpr<HalfPair> {
    return vector(this.pair, [first, second]);
  }

  /** A vector as the word that memory holds. */
  pack(pair: SpirvExpr<HalfPair>): SpirvExpr<'u32'> {
    return this.emitter.glsl(Glsl.PackHalf2x16, 'u32', pair.to('f32x2').id);
  }

  unpack(word: SpirvExpr<'u32'>): SpirvExpr<'f32x2'> {
    return this.emitter.glsl(Glsl.UnpackHalf2x16, 'f32x2', word.id);
  }

  /** `sum + a * b`. */
  accumulate<T extends Half | HalfPair>(sum: SpirvExpr<T>, a: SpirvExpr<T>, b: ExprOrNumber<T>): SpirvExpr<T> {
    return this.software ? sum.add(a.mul(b).exact()).exact() : a.mulAdd(b, sum).exact();
  }

  /** The sum of the products of pairs. A GPU's compiler sums the even and the odd ones side by side. */
  dot<T extends Half | HalfPair>(factors: readonly (readonly [SpirvExpr<T>, SpirvExpr<T>])[]): SpirvExpr<T> {
    const onto = (start: SpirvExpr<T>, some: typeof factors): SpirvExpr<T> =>
      some.reduce((sum, [a, b]) => this.accumulate(sum, a, b), start);
    const zero = this.emitter.constant(factors[0][0].type, 0);
    if (this.software) return onto(zero, factors);
    const paired = factors.slice(0, factors.length & ~1);
    const lanes = [0, 1].map((lane) =>
      onto(
        zero,
        paired.filter((_, i) => i % 2 === lane),
      ),
    );
    return onto(sumInOrder(lanes), factors.slice(paired.length));
  }

  /** A GPU multiplies by the reciprocal, rounded toward zero. */
  quotient(sum: SpirvExpr<HalfPair>, divisor: SpirvExpr<Half>): SpirvExpr<HalfPair> {
    if (this.software) return sum.div(this.pairOf(divisor, divisor));
    const reciprocal = this.truncated(this.emitter.constant('f32', 1).div(divisor.to('f32').exact()));
    return sum.mul(this.pairOf(reciprocal, reciprocal)).exact();
  }

  /** Without `exact`, a driver may drop a conversion to fp16 that is followed by one back. */
  narrowed(value: Float): SpirvExpr<Half> {
    return value.to(this.half).exact();
  }

  /** What a sampler returned, as a half. */
  sampled(value: Float): SpirvExpr<Half> {
    return this.software ? this.truncated(value) : this.narrowed(value);
  }

  /** What a sampler returned to a shader that asked for medium precision. */
  sampledLoosely(value: Float): Float {
    return this.software ? value : this.narrowed(value).to('f32').exact();
  }

  /** A grey level from 0 to 255 as a brightness from 0 to 1. */
  brightness(grey: Float): Float {
    return grey.mul(1 / WHITE).exact();
  }

  /** The grey level that an 8-bit image would store. */
  storedGrey(brightness: SpirvExpr<Half>): Float {
    const scaled = brightness.to('f32').exact().clamp(0, 1).mul(WHITE).exact();
    return this.software ? scaled.call('roundEven') : scaled.sub(0.5).exact().call('ceil');
  }

  /** A brightness, or a sum of them, in whole grey levels, scaled in half precision. */
  scaledGrey(brightness: SpirvExpr<Half>): Float {
    return brightness.mul(WHITE).exact().to('f32').call('roundEven');
  }

  /** Bilinear filtering of grey levels, which gives a brightness. Weights are multiples of 1/256. */
  filterGreys(quad: Quad, across: ExprOrNumber<'f32'>, down: ExprOrNumber<'f32'>): Float {
    if (this.software) {
      const blend = (a: Float, b: Float, weight: ExprOrNumber<'f32'>): Float =>
        a.add(b.sub(a).mul(weight).exact().call('roundEven'));
      return this.brightness(blend(blend(quad[0], quad[1], across), blend(quad[2], quad[3], across), down));
    }
    // The last texel's weight is rounded to 1/256 too, and the others follow from it. Every step here is exact.
    const [u, v] = [across, down].map((weight) => this.emitter.lift('f32', weight));
    const both =
      typeof across === 'number' && typeof down === 'number'
        ? across * down
        : roundHalfUp(u.mul(v).mul(256)).mul(1 / 256);
    const twist = quad[0].sub(quad[1]).sub(quad[2]).add(quad[3]);
    const grey = twist.mulAdd(both, quad[2].sub(quad[0]).mulAdd(v, quad[1].sub(quad[0]).mulAdd(u, quad[0])));
    const sixteenBits = grey.mulAdd(256, roundHalfUp(grey));
    return sixteenBits.mul(1 / 65535).exact();
  }

  /** Bilinear filtering of the values of a small float format. */
  filterFloats(quad: Quad, across: ExprOrNumber<'f32'>, down: ExprOrNumber<'f32'>): Float {
    if (this.software) return bilinear(quad, across, down);
    const largest = quad.reduce(
      (top, texel) => top.max(texel.abs()),
      this.emitter.constant('f32', SMALLEST_NORMAL_HALF),
    );
    const unit = largest
      .as('u32')
      .and(EXPONENT_BITS)
      .sub(ALIGNED_BITS << 23);
    const perUnit = this.emitter
      .constant('u32', 254 << 23)
      .sub(unit)
      .as('f32');
    const aligned = quad.map((texel) => texel.mul(perUnit).call('trunc'));
    // The lowest bit is free, and setting it rounds ties away from zero.
    return this.sampledLoosely(bilinear(aligned, across, down).mul(unit.as('f32')).as('u32').or(1).as('f32'));
  }

  /** A position, in the 256ths of a pixel to which a sampler places it. */
  subpixels(position: Float): SpirvExpr<'i32'> {
    const scaled = position.mul(1 << SUBPIXEL_BITS);
    return (this.software ? scaled.call('roundEven') : roundHalfUp(scaled)).to('i32');
  }

  /** (R + 2G + B) / 4. */
  luma([red, green, blue]: readonly SpirvExpr<Half>[]): SpirvExpr<Half> {
    const [first, last] = this.software ? [blue, red] : [red, blue];
    return this.accumulate(this.accumulate(first.mul(0.25).exact(), green, 0.5), last, 0.25);
  }

  /** The bilateral filter's weight for a difference in brightness: a parabola in place of the Gaussian. */
  similarity(difference: SpirvExpr<Half>): SpirvExpr<Half> {
    const scaled = difference.mul(BRIGHTNESS_SCALE).exact();
    const weight = this.software
      ? this.constant(FULL_WEIGHT).sub(scaled.mul(scaled).exact())
      : this.constant(1).sub(this.accumulate(this.constant(DISTANCE_PENALTY), scaled, scaled));
    return weight.exact().max(0);
  }

  /** The sum of a window's weights, which are in row order. */
  totalWeight(weights: readonly SpirvExpr<Half>[]): SpirvExpr<Half> {
    const ordered = [...weights];
    if (this.software) ordered.unshift(...ordered.splice(weights.length >> 1, 1));
    return sumInOrder(ordered);
  }

  private truncated(value: Float): SpirvExpr<Half> {
    return this.narrowed(value.as('u32').and(HALF_BITS).as('f32'));
  }
}

export function sumInOrder<T extends Half | HalfPair>(terms: readonly SpirvExpr<T>[]): SpirvExpr<T> {
  return terms.reduce((sum, term) => sum.add(term).exact());
}

function roundHalfUp(value: Float): Float {
  return value.add(0.5).exact().call('floor');
}

function bilinear(quad: Quad, across: ExprOrNumber<'f32'>, down: ExprOrNumber<'f32'>): Float {
  const blend = (a: Float, b: Float, weight: ExprOrNumber<'f32'>): Float => b.sub(a).mulAdd(weight, a);
  return blend(blend(quad[0], quad[1], across), blend(quad[2], quad[3], across), down);
}
