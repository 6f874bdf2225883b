/** All that Scoria asks of sharp, which decodes, turns upright, resizes and encodes. It is loaded at first use. */
import type { Metadata, Sharp } from 'sharp';
import { FormatError, LimitError, UnsupportedError } from '../../base/errors.js';
import { type ImageFormat, NotImageError, READ_FORMATS, unreadFormatOf } from './formats.js';
import type { FramePlacement, Size } from './framing.js';

export type Channels = 1 | 3 | 4;

/** Interleaved samples, in rows from the top: grey, RGB or RGBA. */
export interface Raster extends Size {
  readonly channels: Channels;
  readonly samples: Uint8Array | Uint16Array;
}

/** The size is that of the upright image. */
export interface ImageInfo extends Size {
  readonly bits: 8 | 16;
  readonly hasAlpha: boolean;
}

export interface DecodeOptions {
  /** Reads 16-bit samples at 8 bits. */
  readonly narrow?: boolean;
  /** Whether the result is RGBA, opaque where the file has no alpha, or RGB. */
  readonly alpha?: boolean;
  /** Resizes while decoding, so that a large photograph is never whole in memory. */
  readonly placement?: FramePlacement;
}

const MAX_PIXELS = 2 ** 28;
const LOSSY_QUALITY = 95;
const KERNELS = { nearest: 'nearest', bilinear: 'linear', bicubic: 'cubic', lanczos: 'lanczos3' } as const;

/** Colour profiles are ignored, as by the libraries that models are trained with. */
async function open(source: Uint8Array | Raster): Promise<Sharp> {
  const { default: sharp } = await import('sharp');
  if ('samples' in source) {
    const { samples, width, height, channels } = source;
    return sharp(samples, { raw: { width, height, channels }, limitInputPixels: false });
  }
  return sharp(source, { autoOrient: true, ignoreIcc: true, failOn: 'error', limitInputPixels: false });
}

/** Runs `work` on a file, and words its failure for the user. */
async function reading<T>(file: Uint8Array, work: (image: Sharp) => Promise<T>): Promise<T> {
  if (file.length === 0) throw new FormatError('the file is empty');
  const image = await open(file);
  return work(image).catch((error: Error) => {
    const [format, reason] = [
      unreadFormatOf(file),
      error.message.split('\n')[0].replace(/^Input buffer has |:\s*$/g, ''),
    ];
    if (format) throw new UnsupportedError(`${format} images are not read: save it as one of ${READ_FORMATS}`);
    if (reason.includes('unsupported image format'))
      throw new NotImageError(`not an image: it is none of ${READ_FORMATS}`);
    throw new FormatError(`the image is damaged or cut short (${reason})`);
  });
}

async function readHeader(file: Uint8Array): Promise<Metadata> {
  const header = await reading(file, (image) => image.metadata());
  const { width, height, depth } = header;
  if (width * height > MAX_PIXELS) throw new LimitError(`the image is ${width}x${height}: over 268 million pixels`);
  if (depth !== 'uchar' && depth !== 'ushort') {
    throw new UnsupportedError(
      `the image's samples are of type ${depth}, not 8 or 16 unsigned bits: save them as .npy`,
    );
  }
  return header;
}

export async function describeImage(file: Uint8Array): Promise<ImageInfo> {
  const { autoOrient, depth, hasAlpha } = await readHeader(file);
  return { ...autoOrient, bits: depth === 'ushort' ? 16 : 8, hasAlpha };
}

export async function decodeRaster(file: Uint8Array, options: DecodeOptions = {}): Promise<Raster> {
  const { depth, hasAlpha, space, autoOrient } = await readHeader(file);
  const { narrow, alpha, placement } = options;
  const isDeep = depth === 'ushort' && !narrow;
  const channels = alpha ? 4 : 3;
  if (space === 'cmyk') return resizeRaster(await reading(file, fromInks), placement, channels);
  if (placement && !hasAlpha) return reading(file, (image) => place(image, autoOrient, placement, channels, isDeep));
  const whole = await reading(file, (image) => toRaster(image, channels, isDeep));
  return placement ? resizeRaster(whole, placement, channels) : whole;
}

/** Colour and alpha are resized apart, since sharp would blacken the colours that lie under transparent pixels. */
export async function resizeRaster(
  source: Raster,
  placement: FramePlacement | undefined,
  channels: Channels,
): Promise<Raster> {
  const isDeep = source.samples instanceof Uint16Array;
  const resized = async (part: Raster, count: Channels): Promise<Raster> =>
    placement ? place(await open(part), source, placement, count, isDeep) : toRaster(await open(part), count, isDeep);
  if (source.channels < 4 || !placement) return resized(source, channels);
  const colour = await resized(await toRaster(await open(source), 3, isDeep), channels);
  if (channels < 4) return colour;
  const opacity = source.samples.filter((_, at) => at % 4 === 3);
  const { samples } = await resized({ ...source, channels: 1, samples: opacity }, 1);
  samples.forEach((value, at) => (colour.samples[4 * at + 3] = value));
  return colour;
}

export async function encodeRaster(raster: Raster, format: ImageFormat): Promise<Uint8Array> {
  const isDeep = raster.samples instanceof Uint16Array && (format === 'png' || format === 'tiff');
  const image = (await open(raster)).toColourspace(spaceOf(raster.channels, isDeep));
  if (format === 'jpeg') image.removeAlpha();
  const lossy = { quality: LOSSY_QUALITY };
  const options = {
    png: {},
    jpeg: lossy,
    webp: { lossless: true, exact: true },
    avif: lossy,
    tiff: { compression: 'deflate' },
    gif: {},
  };
  return image
    .toFormat(format, options[format])
    .toBuffer()
    .catch((error: Error) => {
      throw new UnsupportedError(`cannot encode the image: ${error.message.split('\n')[0]}`);
    });
}

/**
 * sharp enlarges with a shift of half a pixel. Such an axis is enlarged twice as much, since every second pixel of that
 * lies just where one is wanted.
 */
async function place(
  image: Sharp,
  source: Size,
  placement: FramePlacement,
  channels: Channels,
  isDeep: boolean,
): Promise<Raster> {
  const { resized, kept, filter } = placement;
  const [x, y] = [resized.width > source.width ? 2 : 1, resized.height > source.height ? 2 : 1];
  const options = { fit: 'fill', kernel: KERNELS[filter], fastShrinkOnLoad: false } as const;
  image
    .resize(x * resized.width, y * resized.height, options)
    .extract({ left: x * kept.left, top: y * kept.top, width: x * kept.width, height: y * kept.height });
  const raster = await toRaster(image, channels, isDeep);
  if (x * y === 1) return raster;
  return toRaster(
    (await open(raster)).resize(kept.width, kept.height, { ...options, kernel: 'nearest' }),
    channels,
    isDeep,
  );
}

function spaceOf(channels: number, isDeep: boolean): string {
  if (channels === 1) return isDeep ? 'grey16' : 'b-w';
  return isDeep ? 'rgb16' : 'srgb';
}

async function toRaster(image: Sharp, channels: Channels, isDeep: boolean): Promise<Raster> {
  const { data, info } = await (channels === 4 ? image.ensureAlpha() : image.removeAlpha())
    .toColourspace(spaceOf(channels, isDeep))
    .raw({ depth: isDeep ? 'ushort' : 'uchar' })
    .toBuffer({ resolveWithObject: true });
  const count = info.width * info.height * channels;
  const samples = new (isDeep ? Uint16Array : Uint8Array)(data.buffer as ArrayBuffer, data.byteOffset, count);
  return { width: info.width, height: info.height, channels, samples };
}

/** Inks become light by plain subtraction, as in Pillow and OpenCV, where sharp would assume a printing press. */
async function fromInks(image: Sharp): Promise<Raster> {
  const inks = image.pipelineColourspace('cmyk').toColourspace('cmyk').removeAlpha();
  const { data, info } = await inks.raw().toBuffer({ resolveWithObject: true });
  const samples = new Uint8Array(3 * info.width * info.height);
  for (let from = 0, to = 0; from < data.length; from += 4) {
    for (let ink = 0; ink < 3; ink++) samples[to++] = ((255 - data[from + ink]) * (255 - data[from + 3])) / 255 + 0.5;
  }
  return { width: info.width, height: info.height, channels: 3, samples };
}
