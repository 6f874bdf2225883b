/** A model's outputs as images that can be seen: pictures, masks, depth and class maps. */
import { isFloat } from '../../base/element.js';
import { ScoriaError } from '../../base/errors.js';
import { formatShape, type Shape } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import type { RgbaImage } from '../image.js';
import { numbersOf, valueRange } from '../numbers.js';
import type { Raster } from './codec.js';
import { sameSize } from './framing.js';
import { type ImageShape, type Layout, pixelReading, readingsOf, requirePixelReading, stepsOf } from './layout.js';
import { type ChannelMap, channelMaps, DEEP_STEP, isForFloats, type PixelMapping, type PixelType } from './mapping.js';

/**
 * A `picture` has the input's mapping undone. A `mask` runs from black at 0 to white at 1, and a `range` from its least
 * value to its greatest. `classes` gives each class a colour.
 */
export const DRAWINGS = ['picture', 'mask', 'range', 'classes'] as const;
export type DrawingKind = (typeof DRAWINGS)[number];

export interface DrawOptions {
  /** By default, the output's type, channels and values decide. */
  readonly kind?: DrawingKind;
  readonly mapping?: PixelMapping;
  readonly layout?: Layout;
  /** The image that the model was given, with the least value of its tensor. */
  readonly input?: ImageShape & { readonly bits: 8 | 16; readonly least: number };
}

export interface ClassArea {
  readonly index: number;
  /** The class's colour, as `#rrggbb`. */
  readonly colour: string;
  /** The fraction of the pixels. */
  readonly share: number;
}

export interface Drawing {
  readonly kind: DrawingKind;
  readonly raster: Raster;
  /** The values that are black and white in a drawing of the kind `range`. */
  readonly range?: readonly [number, number];
  /** For `classes`: those that appear, the largest first. */
  readonly classes?: readonly ClassArea[];
}

type Output = HostTensor & PixelType;

/** With the mapping undone, a picture has at least this share of its samples within a margin of 0 to 255. */
const LEAST_IN_GAMUT = 0.75;
const GAMUT_MARGIN = 32;
/** Bytes that stay below this are taken for class numbers, since as greys they would look black. */
const MOST_BYTE_CLASSES = 64;
const MOST_CLASSES = 4096;

/** How an output is read as an image. With other than 1, 3 or 4 channels, each channel is the score of a class. */
export function outputReading(shape: Shape, { layout, input, kind }: DrawOptions): ImageShape | undefined {
  const readings = readingsOf(shape, layout);
  const likeInput = readings.filter((reading) => input && sameSize(reading, input));
  const alike = likeInput.find((reading) => reading.layout === input?.layout) ?? likeInput[0];
  if (alike) return alike;
  const pixels = pixelReading(shape, layout);
  if (pixels && (kind !== 'classes' || pixels.channels === 1 || !input)) return pixels;
  const byChannels = readings.toSorted((a, b) => a.channels - b.channels);
  return byChannels.find((reading) => reading.layout === input?.layout) ?? byChannels[0];
}

export function drawTensor(output: Output, options: DrawOptions = {}): Drawing {
  const reading = outputReading(output.shape, options);
  if (!reading) throw new ScoriaError(`the shape ${formatShape(output.shape)} is not that of one image`);
  const values = numbersOf(output);
  const { kind = chooseKind(output, values, reading, options), input } = options;
  if (kind === 'classes') return drawClasses(values, reading);
  requirePixelReading(output.shape, reading.layout);
  if (kind === 'picture') {
    return { kind, raster: paint(values, reading, pictureMaps(output, reading, options), input?.bits) };
  }
  const [low, high] = kind === 'mask' ? [0, 1] : valueRange(values.filter(Number.isFinite));
  const spread = { mean: [0], scale: [(high - low || 1) / 255], bgr: options.mapping?.bgr };
  const maps = channelMaps({ ...output, element: 'f32' }, reading.channels, spread);
  const raster = paint(
    values,
    reading,
    maps.map((map) => ({ ...map, offset: low })),
  );
  return kind === 'mask' ? { kind, raster } : { kind, raster, range: [low, high] };
}

/** Undoes the mapping. What falls outside 0 to 255 is clipped. */
export function tensorToImage(tensor: Output, mapping: PixelMapping & { readonly layout?: Layout } = {}): RgbaImage {
  const reading = requirePixelReading(tensor.shape, mapping.layout);
  const maps = channelMaps(tensor, reading.channels, mapping);
  const { width, height, samples } = paint(numbersOf(tensor), reading, maps, 8, 4);
  return { width, height, pixels: samples as Uint8Array };
}

/** The input's mapping applies only to an output with as many channels, and its quantization to none. */
function pictureMaps(output: Output, { channels }: ImageShape, { mapping = {}, input }: DrawOptions): ChannelMap[] {
  const suits = [mapping.mean, mapping.scale].every((list = [0]) => [1, channels].includes(list.length));
  const isUndone = suits && (isFloat(output.element) || !(mapping.quantization || isForFloats(mapping)));
  const kept = isUndone ? mapping : { bgr: mapping.bgr };
  return channelMaps(output, channels, kept, input?.bits);
}

function chooseKind(output: Output, values: Float64Array, reading: ImageShape, options: DrawOptions): DrawingKind {
  const { channels } = reading;
  if (![1, 3, 4].includes(channels)) return 'classes';
  if (output.element === 'bool') return 'mask';
  const [low, high] = valueRange(values);
  const isByte = output.element === 'i8';
  // Without an image for an input, one channel could be a picture as well as a map.
  const mayBePicture = channels > 1 || (options.input?.channels ?? 1) === 1;
  if (channels === 1 && low >= -1 && values.every(Number.isInteger)) {
    const isIndex = !isFloat(output.element) && !isByte && !mayBePicture;
    if (high < (isIndex ? MOST_CLASSES : MOST_BYTE_CLASSES) && (high > 1 || !isFloat(output.element))) return 'classes';
  }
  if (isByte) return 'picture';
  const isUnit = low >= 0 && high <= 1.001;
  const maps = pictureMaps(output, reading, options);
  // Values from 0 to 1 are no picture in units that would make them black, or in which the input was well below 0.
  const isInOtherUnits = isUnit && (maps[0].gain > 0.1 || (options.input?.least ?? 0) < -0.25);
  if (mayBePicture && !isInOtherUnits && shareInGamut(values, maps) >= LEAST_IN_GAMUT) return 'picture';
  return isUnit ? 'mask' : 'range';
}

function shareInGamut(values: Float64Array, maps: readonly ChannelMap[]): number {
  const ends = maps.flatMap(({ gain, offset }) =>
    [-GAMUT_MARGIN, 255 + GAMUT_MARGIN].map((end) => end * gain + offset),
  );
  const [low, high] = valueRange(ends);
  let inside = 0;
  for (const value of values) if (value >= low && value <= high) inside++;
  return inside / values.length;
}

function paint(
  values: Float64Array,
  reading: ImageShape,
  maps: readonly ChannelMap[],
  bits: 8 | 16 = 8,
  channels: Raster['channels'] = reading.channels as Raster['channels'],
): Raster {
  const { width, height } = reading;
  const { channelStep, pixelStep } = stepsOf(reading);
  const unit = bits === 16 ? DEEP_STEP : 1;
  const samples = new (bits === 16 ? Uint16Array : Uint8Array)(width * height * channels).fill(255 * unit);
  maps.forEach(({ gain, offset, component }, channel) => {
    const isGreyInColour = maps.length === 1 && channels > 1;
    for (let to = component, from = channel * channelStep; to < samples.length; to += channels, from += pixelStep) {
      samples[to] = Math.round(unit * Math.min(Math.max((values[from] - offset) / gain, 0), 255));
      if (isGreyInColour) samples[to + 1] = samples[to + 2] = samples[to];
    }
  });
  return { width, height, channels, samples };
}

/** PASCAL VOC's palette: a class's bits are dealt in turn to red, green and blue, from their highest bit down. */
function colourOf(index: number): number[] {
  const colour = [0, 0, 0];
  for (let bit = 0; bit < 24; bit++) colour[bit % 3] |= ((index >> bit) & 1) << (7 - Math.floor(bit / 3));
  return colour;
}

function drawClasses(values: Float64Array, reading: ImageShape): Drawing {
  const { width, height, channels } = reading;
  const { channelStep, pixelStep } = stepsOf(reading);
  const samples = new Uint8Array(3 * width * height);
  const found = new Map<number, { colour: number[]; count: number }>();
  for (let pixel = 0; pixel < width * height; pixel++) {
    const first = pixel * pixelStep;
    let index = channels === 1 ? Math.round(values[first]) : 0;
    for (let channel = 1; channel < channels; channel++) {
      if (values[first + channel * channelStep] > values[first + index * channelStep]) index = channel;
    }
    const area = found.get(index) ?? { colour: colourOf(index), count: 0 };
    if (area.count++ === 0) found.set(index, area);
    samples.set(area.colour, 3 * pixel);
  }
  const classes = [...found].map(([index, { colour, count }]) => ({
    index,
    colour: `#${Buffer.from(colour).toString('hex')}`,
    share: count / (width * height),
  }));
  const raster = { width, height, channels: 3, samples } as const;
  return { kind: 'classes', raster, classes: classes.sort((a, b) => b.share - a.share) };
}
