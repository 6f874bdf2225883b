/**
 * The arithmetic of optical flow, down to its roundings. Coarse-to-fine matching amplifies the last bit: one grey
 * level in a flat region can change a match, and each finer level doubles the difference. Networks are trained on the
 * vectors of Arm's layer, which computes in fp16 and leaves filtering to the device's samplers. So these kernels
 * round where that does, in one of two styles: llvmpipe's, and that of GPUs.
 */
import type { DeviceProfile } from '../../plan/device.js';
import { Capability, Glsl } from '../../spirv/generated/grammar.js';
import type { Emitter } from '../../shader/emitter.js';
import { type Expr, type Operand, vector } from '../../shader/expr.js';

/** The wide type stands in where the device has no fp16. */
export type Half = 'f16' | 'f32';
export type HalfPair = 'f16x2' | 'f32x2';

type Float = Expr<'f32'>;

/** The four texels around a sample, row by row. */
export type Quad = readonly Float[];

const WHITE = 255;
/** The bits of an f32 that an f16 has too. */
const HALF_BITS = 0xffffe000;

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

  constant(value: number): Expr<Half> {
    return this.emitter.constant(this.half, value);
  }

  pairOf(first: Expr<Half>, second: Expr<Half>): Expr<HalfPair> {
    return vector(this.pair, [first, second]);
  }

  /** A vector as the word that memory holds. */
  pack(pair: Expr<HalfPair>): Expr<'u32'> {
    return this.emitter.glsl(Glsl.PackHalf2x16, 'u32', pair.to('f32x2').id);
  }

  unpack(word: Expr<'u32'>): Expr<'f32x2'> {
    return this.emitter.glsl(Glsl.UnpackHalf2x16, 'f32x2', word.id);
  }

  /** `sum + a * b`. */
  accumulate<T extends Half | HalfPair>(sum: Expr<T>, a: Expr<T>, b: Operand<T>): Expr<T> {
    return this.software ? sum.add(a.mul(b).exact()).exact() : a.mulAdd(b, sum).exact();
  }

  /** Without `exact`, a driver may drop a conversion to fp16 that is followed by one back. */
  narrowed(value: Float): Expr<Half> {
    return value.to(this.half).exact();
  }

  /** What a sampler returned, as a half. */
  sampled(value: Float): Expr<Half> {
    return this.narrowed(this.software ? value.as('u32').and(HALF_BITS).as('f32') : value);
  }

  /** A grey level from 0 to 255 as a brightness from 0 to 1. */
  brightness(grey: Float): Float {
    return grey.mul(1 / WHITE).exact();
  }

  /** The grey level that an 8-bit image would store. */
  storedGrey(brightness: Expr<Half>): Float {
    return brightness.to('f32').exact().clamp(0, 1).mul(WHITE).exact().call('roundEven');
  }

  /** A brightness, or a sum of them, in whole grey levels, scaled in half precision. */
  scaledGrey(brightness: Expr<Half>): Float {
    return brightness.mul(WHITE).exact().to('f32').call('roundEven');
  }

  /** Bilinear filtering of grey levels, which gives a brightness. Weights are multiples of 1/256. */
  filterGreys(quad: Quad, across: Operand<'f32'>, down: Operand<'f32'>): Float {
    if (this.software) {
      const blend = (a: Float, b: Float, weight: Operand<'f32'>): Float =>
        a.add(b.sub(a).mul(weight).exact().call('roundEven'));
      return this.brightness(blend(blend(quad[0], quad[1], across), blend(quad[2], quad[3], across), down));
    }
    const sixteenBits = bilinear(quad, across, down).mul(257).add(0.5).call('floor');
    return sixteenBits.mul(1 / 65535).exact();
  }

  /** Bilinear filtering of the values of a small float format. */
  filterFloats(quad: Quad, across: Operand<'f32'>, down: Operand<'f32'>): Float {
    const value = bilinear(quad, across, down);
    return this.software ? value : this.narrowed(value).to('f32').exact();
  }

  /** (R + 2G + B) / 4. */
  luma([red, green, blue]: readonly Expr<Half>[]): Expr<Half> {
    const [first, last] = this.software ? [blue, red] : [red, blue];
    return this.accumulate(this.accumulate(first.mul(0.25).exact(), green, 0.5), last, 0.25);
  }

  /** The bilateral filter's weight for a difference in brightness: a parabola in place of the Gaussian. */
  similarity(difference: Expr<Half>): Expr<Half> {
    const scaled = difference.mul(BRIGHTNESS_SCALE).exact();
    const weight = this.software
      ? this.constant(FULL_WEIGHT).sub(scaled.mul(scaled).exact())
      : this.constant(1).sub(this.accumulate(this.constant(DISTANCE_PENALTY), scaled, scaled));
    return weight.exact().max(0);
  }

  /** The sum of a window's weights, which are in row order. */
  totalWeight(weights: readonly Expr<Half>[]): Expr<Half> {
    const ordered = [...weights];
    if (this.software) ordered.unshift(...ordered.splice(weights.length >> 1, 1));
    return sumInOrder(ordered);
  }
}

export function sumInOrder<T extends Half | HalfPair>(terms: readonly Expr<T>[]): Expr<T> {
  return terms.reduce((sum, term) => sum.add(term).exact());
}

function bilinear(quad: Quad, across: Operand<'f32'>, down: Operand<'f32'>): Float {
  const blend = (a: Float, b: Float, weight: Operand<'f32'>): Float => b.sub(a).mulAdd(weight, a);
  return blend(blend(quad[0], quad[1], across), blend(quad[2], quad[3], across), down);
}
