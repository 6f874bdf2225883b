/** The preprocessing that a model's publisher describes: Hugging Face's `preprocessor_config.json`, or timm's `config.json`. */
import { FormatError, UnsupportedError } from '../../base/errors.js';
import { concerning } from '../errors.js';
import type { Preprocessing } from '../image-tensor.js';
import { readText } from '../read.js';
import { type Filter, FILTERS, type Size } from './framing.js';
import { normalization, type PixelMapping } from './mapping.js';

type Config = Readonly<Record<string, unknown>>;

/** The filters, by Pillow's numbers for them. */
const RESAMPLING: readonly Filter[] = ['nearest', 'lanczos', 'bilinear', 'bicubic'];
/** Older files give `size` as one number. For these processors it is the shorter side; for others, a square. */
const BY_SHORTER_SIDE = /^(CLIP|ChineseCLIP|ConvNext|MobileNet|MobileViT|Bit|Detr|Yolos)/i;
/** From this side up, ConvNeXt's processor stretches the whole image. */
const CONVNEXT_STRETCHES_FROM = 384;
/** Steps that would change the pixels in ways that are not offered. */
const REFUSED_STEPS = [
  'rescale_offset',
  'include_top',
  'keep_aspect_ratio',
  'do_thumbnail',
  'do_align_long_axis',
  'do_color_quantize',
  'do_image_splitting',
  'pad_size',
  'size_divisor',
];

export function readPreprocessorConfig(path: string): Preprocessing {
  const text = readText(path);
  return concerning(path, () => parsePreprocessorConfig(text));
}

export function parsePreprocessorConfig(text: string): Preprocessing {
  let config: Config | null;
  try {
    config = JSON.parse(text) as Config | null;
  } catch (error) {
    throw new FormatError(`it is not valid JSON: ${(error as Error).message.replace(/\s+/g, ' ')}`);
  }
  if (config?.pretrained_cfg) return fromTimm(config.pretrained_cfg as Config);
  if (!config || !['size', 'image_mean', 'do_resize', 'do_rescale'].some((key) => config[key] !== undefined)) {
    throw new FormatError("it describes no image preprocessing: give the model's preprocessor_config.json");
  }
  const type = String(config.image_processor_type ?? config.feature_extractor_type ?? '');
  // DETR pads only to the largest image of a batch.
  const refused = [...REFUSED_STEPS, ...(/Detr|Yolos/.test(type) ? [] : ['do_pad'])].find((step) => config[step]);
  if (refused || /^(Levit|PoolFormer)/.test(type)) {
    throw new UnsupportedError(`${refused ? `its step ${refused}` : type} is not offered: give the options one by one`);
  }
  const filter = RESAMPLING[(config.resample ?? 2) as number];
  if (!filter)
    throw new UnsupportedError(`its resample is ${JSON.stringify(config.resample)}, but only 0 to 3 are offered`);
  return { ...mappingOf(config), ...sizesOf(config, type), filter };
}

function numbers(value: unknown, name: string, least: number = Number.MIN_VALUE): number[] {
  const list: unknown[] = [value].flat();
  if (list.length > 0 && list.every((each) => typeof each === 'number' && each >= least)) return list as number[];
  throw new FormatError(`its ${name} must be ${least > 0 ? 'positive ' : ''}numbers, not ${JSON.stringify(value)}`);
}

function mappingOf(config: Config): PixelMapping {
  const [factor] = config.do_rescale === false ? [1] : numbers(config.rescale_factor ?? 1 / 255, 'rescale_factor');
  const bgr = config.do_flip_channel_order === true || config.do_flip_channels === true;
  if (!(config.do_normalize ?? config.image_mean)) return { scale: [factor], bgr };
  return {
    mean: numbers(config.image_mean, 'image_mean', -Infinity).map((mean) => mean / factor),
    scale: numbers(config.image_std, 'image_std').map((deviation) => factor / deviation),
    bgr,
  };
}

function sizeOf(value: unknown, name: string): Size {
  const given = typeof value === 'object' && value !== null && 'height' in value ? (value as Size) : undefined;
  const [height, width = height] = numbers(given ? [given.height, given.width] : value, name);
  return { width, height };
}

function sizesOf(config: Config, type: string): Preprocessing {
  const crop = (config.do_center_crop ?? config.crop_size) ? sizeOf(config.crop_size, 'crop_size') : undefined;
  if (config.do_resize === false || config.size === undefined) {
    if (crop) throw new UnsupportedError('a crop without a resize is not offered');
    return {};
  }
  const { shortest_edge: edge, longest_edge: longerSide } = (config.size ?? {}) as Config;
  const shorter = typeof config.size === 'number' && BY_SHORTER_SIDE.test(type) ? config.size : edge;
  if (shorter === undefined) {
    const size = sizeOf(config.size, 'size');
    return crop ? { cropFrom: size, size: crop } : { size, fit: 'stretch' };
  }
  const [side] = numbers(shorter, 'size');
  if (!/^ConvNext/.test(type)) {
    const limit = longerSide ?? config.max_size ?? undefined;
    return {
      cropFrom: side,
      size: crop,
      longestSide: limit === undefined ? undefined : numbers(limit, 'longest_edge')[0],
    };
  }
  const size = { width: side, height: side };
  if (side >= CONVNEXT_STRETCHES_FROM) return { size, fit: 'stretch' };
  return { size, cropFrom: Math.floor(side / numbers(config.crop_pct ?? 224 / 256, 'crop_pct')[0]) };
}

function fromTimm(config: Config): Preprocessing {
  const size = sizeOf(numbers(config.input_size, 'input_size').slice(-2), 'input_size');
  const [share] = numbers(config.crop_pct ?? 0.875, 'crop_pct');
  const [width, height] = [size.width, size.height].map((side) => Math.floor(side / share));
  const filter = FILTERS.find((each) => each === (config.interpolation ?? 'bilinear'));
  const mode = config.crop_mode ?? 'center';
  if (!filter || (mode !== 'center' && mode !== 'squash')) {
    throw new UnsupportedError(`its ${filter ? 'crop_mode' : 'interpolation'} is not offered`);
  }
  const mapping = normalization(numbers(config.mean, 'mean', -Infinity), numbers(config.std, 'std'));
  return { ...mapping, size, filter, cropFrom: mode === 'squash' ? { width, height } : Math.max(width, height) };
}
