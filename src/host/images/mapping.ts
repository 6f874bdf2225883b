/** How pixels become a tensor's values. */
import { INTEGER_BITS, isFloat } from '../../base/element.js';
import { ScoriaError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import { formatType, type TensorType } from '../../base/shape.js';

/** An integer `q` stands for `(q - zeroPoint) · scale`. */
export interface Quantization {
  readonly scale: number;
  readonly zeroPoint: number;
}

/**
 * A tensor's value is `(pixel - mean) · scale`, for pixels from 0 to 255. Each is one number, or one for each channel.
 * By default, floats run from 0 to 1, signed bytes from -128 to 127, and other integers keep the file's own levels.
 */
export interface PixelMapping {
  readonly mean?: readonly number[];
  readonly scale?: readonly number[];
  readonly bgr?: boolean;
  /** For an integer input: pixels are mapped as for a float one, and then quantized with this. */
  readonly quantization?: Quantization;
}

export interface PixelType extends TensorType {
  readonly unsigned?: boolean;
}

/** The mapping that training code writes as `(pixel / 255 - mean) / deviation`. */
export function normalization(mean: readonly number[], deviation: readonly number[]): PixelMapping {
  return { mean: mean.map((each) => 255 * each), scale: deviation.map((each) => 1 / (255 * each)) };
}

export const IMAGENET: PixelMapping = normalization([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]);

/** Whether the mapping gives a few units at most, which integers cannot hold unless they are quantized. */
export function isForFloats({ scale = [1] }: PixelMapping): boolean {
  return scale.every((each) => Math.abs(each) < LEAST_KEPT_LEVELS);
}

/** A channel's value is `pixel · gain + offset`, for pixels from 0 to 255. */
export interface ChannelMap {
  readonly gain: number;
  readonly offset: number;
  /** Its index in RGBA. */
  readonly component: number;
}

/** A 16-bit sample is this many times its pixel from 0 to 255. */
export const DEEP_STEP = 257;

/** An integer input must keep at least this share of the levels that both it and a pixel have. */
const LEAST_KEPT_LEVELS = 1 / 8;
/** At most this share of a pixel's range may fall outside an integer input's. */
const MOST_CLIPPED = 1 / 4;

export function channelMaps(type: PixelType, count: number, mapping: PixelMapping, bits: 8 | 16 = 8): ChannelMap[] {
  const perChannel = (name: 'mean' | 'scale', fallback: number): readonly number[] => {
    const given = mapping[name] ?? [fallback];
    if (!given.every(Number.isFinite)) throw new ScoriaError(`the ${name} must be a list of finite numbers`);
    if (given.length === count) return given;
    if (given.length === 1) return new Array<number>(count).fill(given[0]);
    throw new ScoriaError(`the ${name} has ${given.length} numbers, but ${formatType(type)} has ${count} channels`);
  };
  const { element, unsigned } = type;
  const quantization = isFloat(element) ? undefined : mapping.quantization;
  const isReal = isFloat(element) || element === 'bool' || quantization !== undefined;
  const keepsDepth = !isReal && bits === 16 && integerLimits(type)[1] > 255 && !mapping.mean && !mapping.scale;
  const isCentred = !isReal && !unsigned && (element === 'i8' || (element === 'i16' && keepsDepth));
  const means = perChannel('mean', isCentred ? (keepsDepth ? 2 ** 15 / DEEP_STEP : 128) : 0);
  const scales = perChannel('scale', isReal ? 1 / 255 : keepsDepth ? DEEP_STEP : 1);
  const { scale: step = 1, zeroPoint = 0 } = quantization ?? {};
  return range(count).map((index) => ({
    gain: scales[index] / step,
    offset: zeroPoint - (means[index] * scales[index]) / step,
    component: mapping.bgr && count >= 3 && index < 3 ? 2 - index : index,
  }));
}

/** The least and greatest value of an integer or boolean type. */
export function integerLimits({ element, unsigned }: PixelType): [number, number] {
  if (element === 'bool') return [0, 1];
  const count = 2 ** INTEGER_BITS[element as keyof typeof INTEGER_BITS];
  return unsigned ? [0, count - 1] : [-count / 2, count / 2 - 1];
}

/** Refuses a mapping that leaves little of the image in an integer input, as one meant for floats does. */
export function expectImageSurvives(type: PixelType, maps: readonly ChannelMap[], mapping: PixelMapping): void {
  const [least, greatest] = integerLimits(type);
  for (const { gain, offset } of maps) {
    const [low, high] = [offset, offset + 255 * gain].sort((a, b) => a - b);
    const kept = Math.min(high, greatest) - Math.max(low, least);
    const isCoarse = kept < LEAST_KEPT_LEVELS * Math.min(greatest - least, 255);
    if (!isCoarse && kept >= (1 - MOST_CLIPPED) * (high - low)) continue;
    const name = `${type.unsigned ? 'unsigned ' : ''}${formatType(type)}`;
    const remedy = mapping.quantization
      ? 'check the mean and scale against the quantization'
      : "a mapping for floats needs the input's scale and zero point (--quantization), and most integer models need no mapping at all";
    const span = [low, high].map((value) => Number(value.toPrecision(3))).join(' to ');
    throw new ScoriaError(`pixels would be mapped to ${span}, of which the input ${name} keeps too little: ${remedy}`);
  }
}
