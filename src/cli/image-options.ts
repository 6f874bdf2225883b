/** The options that say how an image becomes an input. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { ScoriaError } from '../base/errors.js';
import type { Preprocessing } from '../host/image-tensor.js';
import { FILTERS, FITS, type Size } from '../host/images/framing.js';
import { LAYOUTS } from '../host/images/layout.js';
import { IMAGENET, normalization, type PixelMapping, type Quantization } from '../host/images/mapping.js';
import { readPreprocessorConfig } from '../host/images/preprocessor-config.js';
import { warn } from './report.js';

export interface ImageFlags extends Omit<Preprocessing, 'size'> {
  readonly preprocess?: string;
  readonly resize?: Size;
  readonly std?: readonly number[];
  readonly imagenet?: boolean;
}

export function addImageOptions(command: Command): Command {
  const options = [
    new Option('--preprocess <file>', "follow a Hugging Face preprocessor_config.json, or timm's config.json"),
    new Option('--resize <WxH>', "an image's size where the model leaves it free").argParser(parseSize),
    new Option('--fit <how>', 'how an image takes other proportions (default: crop)').choices(FITS),
    new Option('--crop-from <side|WxH>', 'first resize the shorter side to this, as 256 for a crop of 224').argParser(
      (text) => (/^\d+$/.test(text) ? parseSize(text).width : parseSize(text)),
    ),
    new Option('--filter <filter>', 'for resizing (default: bilinear)').choices(FILTERS),
    new Option('--padding <grey>', "of a letterbox's bars, from 0 to 255 (default: 114)").argParser(parseGrey),
    new Option('--layout <layout>', "where the channels are, if the model's shape does not tell").choices(LAYOUTS),
    new Option('--mean <list>', 'subtracted from pixels: one number, or one for each channel').argParser(parseNumbers),
    new Option('--scale <list>', 'then multiplies them; for floats the default is 1/255').argParser(parseFactors),
    new Option('--std <list>', 'or divides them, as in training code').argParser(parseFactors).conflicts('scale'),
    new Option('--imagenet', "use ImageNet's mean and deviation").conflicts(['mean', 'scale', 'std', 'bgr']),
    new Option('--bgr', 'put blue first'),
    new Option('--quantization <scale,zero>', 'of an integer input, for a mapping that gives floats').argParser(
      parseQuantization,
    ),
  ];
  return options.reduce((each, option) => each.addOption(option), command);
}

/** Options override what the file of `--preprocess` says. */
export function preprocessingOf(flags: ImageFlags): Preprocessing {
  const base = flags.preprocess === undefined ? {} : readPreprocessorConfig(flags.preprocess);
  const { resize: size, fit, cropFrom, filter, padding, layout, bgr, quantization } = flags;
  const given = { size, fit, cropFrom, filter, padding, layout, bgr, quantization, ...mappingOf(flags) };
  const framing = fit || cropFrom ? { fit: undefined, cropFrom: undefined } : {};
  return {
    ...base,
    ...framing,
    ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
  };
}

/** With a deviation, the numbers may be for pixels from 0 to 1, as torchvision has them, or from 0 to 255. */
function mappingOf({ imagenet, mean, scale, std }: ImageFlags): PixelMapping {
  if (imagenet) return IMAGENET;
  const isUnitMean = mean?.every((each) => each > 0 && each < 1);
  if (!std) {
    if (isUnitMean) warn('--mean counts pixels from 0 to 255, not from 0 to 1, unless --std is given too');
    return { mean, scale };
  }
  if ([...(mean ?? []), ...std].every((each) => each <= 1)) return normalization(mean ?? [0], std);
  if (isUnitMean || std.some((each) => each < 1)) {
    throw new ScoriaError('--mean and --std must both be for pixels from 0 to 1, or both for pixels from 0 to 255');
  }
  return { mean, scale: std.map((deviation) => 1 / deviation) };
}

function parseSize(text: string): Size {
  const [, width, height = width] = /^([1-9]\d{0,3})(?:[x×,]([1-9]\d{0,3}))?$/i.exec(text) ?? [];
  if (!width) throw new InvalidArgumentError('Expected a width and a height below 10000, as in 640x480.');
  return { width: Number(width), height: Number(height) };
}

function parseGrey(text: string): number {
  if (/^\d{1,3}$/.test(text) && Number(text) <= 255) return Number(text);
  throw new InvalidArgumentError('Expected a whole number from 0 to 255.');
}

/** A list may be pasted from Python, with its brackets. */
function parseNumbers(text: string): number[] {
  const numbers = text
    .replace(/^\s*[[(](.*)[\])]\s*$/, '$1')
    .split(',')
    .map((item) => {
      const [numerator, denominator = 1, ...rest] = item.split('/').map((part) => (part.trim() ? Number(part) : NaN));
      return rest.length > 0 ? NaN : numerator / denominator;
    });
  if (!numbers.every(Number.isFinite)) throw new InvalidArgumentError('Expected numbers such as 127.5 or 1/255.');
  return numbers;
}

function parseFactors(text: string): number[] {
  const factors = parseNumbers(text);
  if (factors.includes(0)) throw new InvalidArgumentError('It cannot be 0.');
  return factors;
}

function parseQuantization(text: string): Quantization {
  const [scale, zeroPoint, ...rest] = parseNumbers(text);
  if (scale > 0 && Number.isInteger(zeroPoint) && rest.length === 0) return { scale, zeroPoint };
  throw new InvalidArgumentError('Expected a positive scale and a whole zero point, as in 0.0186,-14.');
}
