/** Image files, to and from 8-bit RGBA. These calls block. */
import { callCodec } from './images/blocking.js';
import type { Raster } from './images/codec.js';
import type { ImageFormat } from './images/formats.js';
import { ScoriaError } from '../base/errors.js';

export interface RgbaImage {
  readonly width: number;
  readonly height: number;
  /** Rows from the top, four bytes a pixel. */
  readonly pixels: Uint8Array;
}

/** The image is turned upright by its EXIF data. Of several frames or pages, the first is read. */
export function decodeImage(file: Uint8Array): RgbaImage {
  const { width, height, samples } = callCodec('decodeRaster', file, { narrow: true, alpha: true });
  return { width, height, pixels: samples as Uint8Array };
}

export function encodeImage(image: RgbaImage, format: ImageFormat = 'png'): Uint8Array {
  return callCodec('encodeRaster', rasterOf(image), format);
}

export function rasterOf({ width, height, pixels }: RgbaImage): Raster {
  if (!(width * height > 0) || pixels?.length !== 4 * width * height) {
    throw new ScoriaError(`a ${width}x${height} image has ${4 * width * height} bytes of RGBA, not ${pixels?.length}`);
  }
  return { width, height, channels: 4, samples: pixels };
}
