/** Which axes of a tensor are an image's rows, columns and channels. */
import { ScoriaError } from '../../base/errors.js';
import { DYNAMIC, formatShape, type Shape } from '../../base/shape.js';
import { sameSize, type Size } from './framing.js';

/** Channels first or last. The N may be absent. */
export const LAYOUTS = ['nchw', 'nhwc'] as const;
export type Layout = (typeof LAYOUTS)[number];

/** A shape, read as one image. Extents may be dynamic. */
export interface ImageShape extends Size {
  readonly channels: number;
  readonly layout: Layout;
}

const PIXEL_CHANNELS = [1, 3, 4];

/** The ways to read a shape as one image with any number of channels. A matrix has one channel. */
export function readingsOf(shape: Shape, layout?: Layout): ImageShape[] {
  if (shape.length === 2) return [{ height: shape[0], width: shape[1], channels: 1, layout: layout ?? 'nchw' }];
  if (shape.length !== 3 && (shape.length !== 4 || shape[0] > 1)) return [];
  const [a, b, c] = shape.slice(-3);
  const readings: ImageShape[] = [
    { layout: 'nhwc', height: a, width: b, channels: c },
    { layout: 'nchw', channels: a, height: b, width: c },
  ];
  return readings.filter((reading) => reading.layout === (layout ?? reading.layout));
}

/**
 * The reading with 1, 3 or 4 channels. Where both have, as `[1,1,8,4]` has, it is the one of the image's own size, or
 * else the one whose shorter side is longer.
 */
export function pixelReading(shape: Shape, layout?: Layout, image?: Size): ImageShape | undefined {
  const shorterSide = ({ width, height }: Size): number =>
    Math.min(...[width, height].map((extent) => (extent === DYNAMIC ? Number.MAX_VALUE : extent)));
  const readings = readingsOf(shape, layout)
    .map((reading) => (layout && reading.channels === DYNAMIC ? { ...reading, channels: 3 } : reading))
    .filter(({ channels }) => PIXEL_CHANNELS.includes(channels))
    .sort((a, b) => shorterSide(b) - shorterSide(a));
  return readings.find((reading) => image && sameSize(reading, image)) ?? readings[0];
}

export function requirePixelReading(shape: Shape, layout?: Layout, image?: Size): ImageShape {
  const reading = pixelReading(shape, layout, image);
  if (reading) return reading;
  const isOpen = readingsOf(shape).some(({ channels }) => channels === DYNAMIC);
  const remedy = isOpen ? ': say where its channels are, with a layout of nchw or nhwc' : '';
  throw new ScoriaError(`the shape ${formatShape(shape)} is not that of one image with 1, 3 or 4 channels${remedy}`);
}

/** The tensor's shape, of `rank` axes. */
export function shapeOfReading({ width, height, channels, layout }: ImageShape, rank: number): Shape {
  if (rank === 2) return [height, width];
  return (layout === 'nchw' ? [1, channels, height, width] : [1, height, width, channels]).slice(-rank);
}

/** Element `channel * channelStep + pixel * pixelStep` of the tensor holds that channel of that pixel. */
export function stepsOf({ width, height, channels, layout }: ImageShape): { channelStep: number; pixelStep: number } {
  return layout === 'nchw' ? { channelStep: width * height, pixelStep: 1 } : { channelStep: 1, pixelStep: channels };
}
