/** Images as a model's input tensors, and its output tensors as images. */
import { isFloat } from '../base/element.js';
import { tensorOf, tensorValues } from '../base/elements.js';
import { ScoriaError } from '../base/errors.js';
import { DYNAMIC, formatShape, formatType, type Shape, type TensorType } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import type { RgbaImage } from './image.js';
import { type Fit, resample, type Size } from './resample.js';

/** A tensor's value is `(pixel - mean) · scale`, for pixels from 0 to 255. Each is one number, or one for each channel. */
export interface PixelMapping {
  readonly mean?: readonly number[];
  readonly scale?: readonly number[];
  readonly bgr?: boolean;
}

export const IMAGENET: PixelMapping = {
  mean: [0.485, 0.456, 0.406].map((mean) => 255 * mean),
  scale: [0.229, 0.224, 0.225].map((deviation) => 1 / (255 * deviation)),
};

export interface PixelType extends TensorType {
  readonly unsigned?: boolean;
}

/** Where in a shape an image's axes are. A plain matrix has no channel axis. */
interface ImageAxes {
  readonly height: number;
  readonly width: number;
  readonly channel?: number;
}

const LUMA = [0.299, 0.587, 0.114];
const OPAQUE = 255;

/** One image: NHWC or NCHW, with or without the N, or a matrix. Where both would fit, channels are last. */
export function imageAxes(shape: Shape): ImageAxes | undefined {
  const last = shape.length - 1;
  const holdsChannels = (axis: number): boolean => [1, 3, 4].includes(shape[axis]);
  if (shape.length === 2) return { height: 0, width: 1 };
  if (shape.length !== 3 && (shape.length !== 4 || shape[0] > 1)) return undefined;
  if (holdsChannels(last)) return { height: last - 2, width: last - 1, channel: last };
  return holdsChannels(last - 2) ? { channel: last - 2, height: last - 1, width: last } : undefined;
}

function requireAxes(shape: Shape): ImageAxes {
  const axes = imageAxes(shape);
  if (!axes) throw new ScoriaError(`the shape ${formatShape(shape)} is not that of one image with 1, 3 or 4 channels`);
  return axes;
}

export function imageSizeOf(shape: Shape): Size {
  const { height, width } = requireAxes(shape);
  return { height: shape[height], width: shape[width] };
}

/** Fills in the free extents of `shape` for one image of `size`. */
export function shapeForImage(shape: Shape, size: Size): Shape {
  const { height, width } = requireAxes(shape);
  const wanted = (axis: number): number => (axis === height ? size.height : axis === width ? size.width : 1);
  return shape.map((extent, axis) => (extent === DYNAMIC ? wanted(axis) : extent));
}

interface Channel {
  readonly mean: number;
  readonly scale: number;
  /** The index in RGBA, and the place of the first element in the tensor. */
  readonly component: number;
  readonly start: number;
}

/** By default, floats run from 0 to 1, signed bytes from -128 to 127, and other integers from 0 to 255. */
function channelsOf(type: PixelType, mapping: PixelMapping): { channels: Channel[]; step: number } {
  const axes = requireAxes(type.shape);
  const count = axes.channel === undefined ? 1 : type.shape[axes.channel];
  const isPlanar = axes.channel !== type.shape.length - 1;
  const perChannel = (name: 'mean' | 'scale', fallback: number): readonly number[] => {
    const given = mapping[name] ?? [fallback];
    if (given.length === count) return given;
    if (given.length === 1) return new Array<number>(count).fill(given[0]);
    throw new ScoriaError(`the ${name} has ${given.length} numbers, but ${formatType(type)} has ${count} channels`);
  };
  const means = perChannel('mean', type.element === 'i8' && !type.unsigned ? 128 : 0);
  const scales = perChannel('scale', isFloat(type.element) || type.element === 'bool' ? 1 / 255 : 1);
  const channels = means.map((mean, index) => ({
    mean,
    scale: scales[index],
    component: mapping.bgr && count >= 3 && index < 3 ? 2 - index : index,
    start: isPlanar ? index * type.shape[axes.height] * type.shape[axes.width] : index,
  }));
  return { channels, step: isPlanar ? 1 : count };
}

/** The lowest value of the type, and how many it has. */
function integerSpan({ element, unsigned }: PixelType): [number, number] {
  const count = element === 'bool' ? 2 : 2 ** Number(element.slice(1));
  return [unsigned || element === 'bool' ? 0 : -count / 2, count];
}

/** The image is resized to suit the type, whose shape must be fixed. One channel takes its luma. */
export function imageToTensor(image: RgbaImage, type: PixelType, mapping: PixelMapping = {}, fit?: Fit): HostTensor {
  const { channels, step } = channelsOf(type, mapping);
  const pixels = resample(image, imageSizeOf(type.shape), fit);
  const values = new Float64Array((pixels.length / 4) * channels.length);
  const luma = (at: number): number => LUMA[0] * pixels[at] + LUMA[1] * pixels[at + 1] + LUMA[2] * pixels[at + 2];
  for (const { mean, scale, component, start } of channels) {
    for (let at = 0, to = start; at < pixels.length; at += 4, to += step) {
      values[to] = ((channels.length === 1 ? luma(at) : pixels[at + component]) - mean) * scale;
    }
  }
  if (isFloat(type.element)) return tensorOf(type.element, type.shape, values);
  const [low, count] = integerSpan(type);
  const rounded = values.map((value) => Math.min(Math.max(Math.round(value), low), low + count - 1));
  return tensorOf(type.element, type.shape, rounded);
}

/** The elements of a tensor as numbers, with unsigned integers read as such. */
export function numbersOf(tensor: HostTensor & PixelType): Float64Array {
  const values = tensorValues(tensor);
  if (!tensor.unsigned || isFloat(tensor.element)) return values;
  const [, count] = integerSpan(tensor);
  return values.map((value) => (value < 0 ? value + count : value));
}

/** Undoes the mapping. What falls outside 0 to 255 is clipped. */
export function tensorToImage(tensor: HostTensor & PixelType, mapping: PixelMapping = {}): RgbaImage {
  const { channels, step } = channelsOf(tensor, mapping);
  const { width, height } = imageSizeOf(tensor.shape);
  const values = numbersOf(tensor);
  const pixels = new Uint8ClampedArray(4 * width * height).fill(OPAQUE);
  for (const { mean, scale, component, start } of channels) {
    for (let at = component, from = start; at < pixels.length; at += 4, from += step) {
      pixels[at] = values[from] / scale + mean;
      if (channels.length === 1) pixels[at + 1] = pixels[at + 2] = pixels[at];
    }
  }
  return { width, height, pixels: new Uint8Array(pixels.buffer) };
}
