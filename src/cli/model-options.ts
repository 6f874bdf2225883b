/** The options with which `run`, `check` and `inspect` open a model and feed it. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { TYPE_NARROWINGS, type TypeNarrowing } from '../formats/convert/narrow.js';
import type { InputShapes } from '../formats/tosa/input-shapes.js';
import { IMAGENET, type PixelMapping } from '../host/images/mapping.js';
import { type Fit, FITS, type Size } from '../host/images/framing.js';
import { inputShapeOption } from './input-shape.js';
import { collect } from './options.js';
import { warn } from './report.js';

export interface ModelFlags extends PixelMapping {
  readonly input?: readonly string[];
  readonly inputShape?: InputShapes;
  readonly typeNarrowing: TypeNarrowing;
  readonly device?: string;
  readonly resize?: Size;
  readonly fit: Fit;
  readonly imagenet?: boolean;
  readonly json?: boolean;
}

export function addModelOptions(command: Command): Command {
  return command
    .option('-i, --input <file>', 'a .npy, PNG or JPEG for the next input, or NAME=FILE (repeatable)', collect)
    .addOption(inputShapeOption())
    .addOption(new Option('--type-narrowing <mode>', 'narrow f32 to f16').choices(TYPE_NARROWINGS).default('none'))
    .option('--device <device>', 'an index, a part of a name, or "reference" for the CPU')
    .option('--resize <WxH>', "an image's size where the model leaves it free", parseSize)
    .addOption(new Option('--fit <how>', 'how an image takes other proportions').choices(FITS).default('crop'))
    .option('--mean <list>', 'subtracted from pixels of 0 to 255: one number, or one for each channel', parseMeans)
    .option('--scale <list>', 'then multiplies them; for floats the default is 1/255', parseScales)
    .addOption(new Option('--imagenet', "use ImageNet's mean and scale").conflicts(['mean', 'scale', 'bgr']))
    .option('--bgr', 'put blue first');
}

export function pixelMapping(flags: ModelFlags): PixelMapping {
  return flags.imagenet ? IMAGENET : { mean: flags.mean, scale: flags.scale, bgr: flags.bgr };
}

function parseSize(text: string): Size {
  const [, width, height = width] = /^([1-9]\d{0,3})(?:[x×,]([1-9]\d{0,3}))?$/i.exec(text) ?? [];
  if (!width) throw new InvalidArgumentError('Expected a width and a height below 10000, as in 640x480.');
  return { width: Number(width), height: Number(height) };
}

function parseNumbers(text: string): number[] {
  const numbers = text.split(',').map((item) => {
    const [numerator, denominator = 1, ...rest] = item.split('/').map((part) => (part.trim() ? Number(part) : NaN));
    return rest.length > 0 ? NaN : numerator / denominator;
  });
  if (!numbers.every(Number.isFinite)) throw new InvalidArgumentError('Expected numbers such as 127.5 or 1/255.');
  return numbers;
}

function parseMeans(text: string): number[] {
  const means = parseNumbers(text);
  if (means.every((mean) => mean > 0 && mean < 1)) warn('--mean counts pixels from 0 to 255, not from 0 to 1');
  return means;
}

function parseScales(text: string): number[] {
  const scales = parseNumbers(text);
  if (scales.includes(0)) throw new InvalidArgumentError('A scale cannot be 0.');
  return scales;
}
