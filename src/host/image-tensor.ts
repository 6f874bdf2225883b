/** Images as a model's input tensors. */
import { bytesOf } from '../base/byte-source.js';
import { isFloat } from '../base/element.js';
import { encodeElements } from '../base/elements.js';
import { DYNAMIC, type Shape } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import { concerningAsync } from './errors.js';
import { rasterOf, type RgbaImage } from './image.js';
import { callCodec } from './images/blocking.js';
import { decodeRaster, describeImage, type ImageInfo, type Raster } from './images/codec.js';
import {
  type Fit,
  type Framing,
  placeImage,
  type FramePlacement,
  sameSize,
  type Size,
  withShorterSide,
} from './images/framing.js';
import { type ImageShape, type Layout, requirePixelReading, shapeOfReading, stepsOf } from './images/layout.js';
import {
  channelMaps,
  DEEP_STEP,
  expectImageSurvives,
  integerLimits,
  type PixelMapping,
  type PixelType,
} from './images/mapping.js';
import { readBytes } from './read.js';

/** All that is done to an image on its way to a model. */
export interface Preprocessing extends PixelMapping, Framing {
  /** The size for an input whose height and width are free. By default they are the image's. */
  readonly size?: Size;
  /** The layout, where the input's shape leaves it open. */
  readonly layout?: Layout;
  /** The grey of a letterbox's bars, from 0 to 255. The default is YOLO's, 114. */
  readonly padding?: number;
}

export interface ImageTensor extends HostTensor {
  readonly unsigned: boolean;
}

/** Where an image goes in an input. */
export interface InputImagePlan {
  readonly shape: Shape;
  readonly frame: ImageShape;
  readonly placement: FramePlacement;
}

const LUMA = [0.299, 0.587, 0.114];
const PADDING = 114;

/** Fills in the free extents of an input's shape, and places the image in it. */
export function planInputImage(declared: Shape, image: Size, preprocessing: Preprocessing): InputImagePlan {
  const { cropFrom = image, longestSide, layout } = preprocessing;
  const { size = typeof cropFrom === 'number' ? withShorterSide(image, cropFrom, longestSide) : cropFrom } =
    preprocessing;
  const open = requirePixelReading(declared, layout, image);
  const [width, height] = (['width', 'height'] as const).map((side) => (open[side] === DYNAMIC ? size : open)[side]);
  const frame = { ...open, width, height };
  return { shape: shapeOfReading(frame, declared.length), frame, placement: placeImage(image, frame, preprocessing) };
}

/**
 * Reads an image file, or its contents, as a tensor for an input of `type`. It keeps 16-bit samples, works on other
 * threads, and shrinks a large photograph while decoding it.
 */
export async function readImageTensor(
  source: string | Uint8Array,
  type: PixelType,
  preprocessing: Preprocessing = {},
): Promise<ImageTensor> {
  const file = typeof source === 'string' ? readBytes(source) : source;
  const read = async (): Promise<ImageTensor> => {
    const info = await describeImage(file);
    return decodeTensor(file, info, type, planInputImage(type.shape, info, preprocessing), preprocessing);
  };
  return typeof source === 'string' ? concerningAsync(source, read) : read();
}

export async function decodeTensor(
  file: Uint8Array,
  info: ImageInfo,
  type: PixelType,
  plan: InputImagePlan,
  preprocessing: Preprocessing,
): Promise<ImageTensor> {
  const narrow = !isFloat(type.element) && integerLimits(type)[1] <= 255;
  const placement = changes(info, plan) ? plan.placement : undefined;
  const raster = await decodeRaster(file, { narrow, alpha: plan.frame.channels === 4, placement });
  return fillTensor(raster, type, plan, preprocessing);
}

/** The same for pixels in memory. It blocks. */
export function imageToTensor(
  image: RgbaImage,
  type: PixelType,
  preprocessing: Preprocessing = {},
  fit: Fit | undefined = preprocessing.fit,
): ImageTensor {
  const [whole, plan] = [rasterOf(image), planInputImage(type.shape, image, { ...preprocessing, fit })];
  const channels = plan.frame.channels === 4 ? 4 : 3;
  const raster = changes(image, plan) ? callCodec('resizeRaster', whole, plan.placement, channels) : whole;
  return fillTensor(raster, type, plan, preprocessing);
}

function changes(image: Size, { placement: { resized, kept } }: InputImagePlan): boolean {
  return !sameSize(image, resized) || !sameSize(image, kept);
}

/** `raster` is the part of the image that the plan keeps. One channel takes its luma. */
function fillTensor(raster: Raster, type: PixelType, plan: InputImagePlan, preprocessing: Preprocessing): ImageTensor {
  const { samples, channels, width, height } = raster;
  const { frame, shape, placement } = plan;
  const { element, unsigned = false } = type;
  const unit = samples instanceof Uint16Array ? DEEP_STEP : 1;
  const maps = channelMaps({ ...type, shape }, frame.channels, preprocessing, unit === 1 ? 8 : 16);
  // A mask of black and white survives any mapping, and is often meant to become 0 and 1.
  if (!isFloat(element) && samples.some((sample) => sample !== 0 && sample !== 255 * unit)) {
    expectImageSurvives({ ...type, shape }, maps, preprocessing);
  }

  const { channelStep, pixelStep } = stepsOf(frame);
  const count = frame.width * frame.height;
  const values = new (element === 'f32' ? Float32Array : Float64Array)(count * frame.channels);
  const luma = (at: number): number => LUMA[0] * samples[at] + LUMA[1] * samples[at + 1] + LUMA[2] * samples[at + 2];
  maps.forEach(({ gain, offset, component }, channel) => {
    const start = channel * channelStep;
    const bar = (component === 3 ? 0 : (preprocessing.padding ?? PADDING)) * gain + offset;
    if (!sameSize(raster, frame)) for (let pixel = 0; pixel < count; pixel++) values[start + pixel * pixelStep] = bar;
    for (let row = 0, from = 0; row < height; row++) {
      let to = start + ((placement.covered.top + row) * frame.width + placement.covered.left) * pixelStep;
      for (let column = 0; column < width; column++, from += channels, to += pixelStep) {
        values[to] = ((maps.length === 1 ? luma(from) : samples[from + component]) / unit) * gain + offset;
      }
    }
  });
  if (!isFloat(element)) {
    const [least, greatest] = integerLimits(type);
    for (let at = 0; at < values.length; at++) values[at] = Math.min(Math.max(Math.round(values[at]), least), greatest);
  }
  return { element, shape, unsigned, bytes: element === 'f32' ? bytesOf(values) : encodeElements(element, values) };
}
