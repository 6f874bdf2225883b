/** PNG and JPEG, to and from 8-bit RGBA. */
import { inflateSync } from 'node:zlib';
import jpeg from 'jpeg-js';
import { PNG } from 'pngjs';
import { FormatError, LimitError, ScoriaError } from '../base/errors.js';
import { readOrientation, turnUpright } from './orientation.js';

export interface RgbaImage {
  readonly width: number;
  readonly height: number;
  /** Rows from the top, four bytes a pixel. */
  readonly pixels: Uint8Array;
}

type DecodedJpeg = jpeg.UintArrRet & { readonly exifBuffer?: Uint8Array };

export type ImageFormat = 'png' | 'jpeg';

const MAX_MEGAPIXELS = 128;
/** Four channels of 16 bits, and a row's filter byte. */
const MOST_PIXEL_BYTES = 9;
const JPEG_QUALITY = 95;

export function imageFormatOf(file: Uint8Array): ImageFormat | undefined {
  const startsWith = (signature: string): boolean => [...signature].every((c, i) => file[i] === c.charCodeAt(0));
  if (startsWith('\x89PNG\r\n\x1a\n')) return 'png';
  return startsWith('\xff\xd8\xff') ? 'jpeg' : undefined;
}

export function decodeImage(file: Uint8Array): RgbaImage {
  const format = imageFormatOf(file);
  if (!format) throw new FormatError('not a PNG or JPEG image');
  try {
    return (format === 'png' ? decodePng : decodeJpeg)(Buffer.from(file.buffer, file.byteOffset, file.byteLength));
  } catch (error) {
    if (error instanceof ScoriaError) throw error;
    throw new FormatError(`damaged ${format.toUpperCase()} image (${(error as Error).message.split('\n')[0]})`);
  }
}

export function encodeImage({ width, height, pixels }: RgbaImage, format: ImageFormat = 'png'): Uint8Array {
  const data = Buffer.from(pixels.buffer, pixels.byteOffset, pixels.byteLength);
  if (format === 'jpeg') return jpeg.encode({ width, height, data }, JPEG_QUALITY).data;
  return PNG.sync.write(Object.assign(new PNG(), { width, height, data }));
}

function decodePng(file: Buffer): RgbaImage {
  if (!file.includes('IEND')) throw new FormatError('the PNG image is truncated');
  // The codec allocates whatever the header claims.
  const pixelCount = file.readUInt32BE(16) * file.readUInt32BE(20);
  if (pixelCount > MAX_MEGAPIXELS * 1e6) {
    throw new LimitError(`the image has more than ${MAX_MEGAPIXELS} million pixels`);
  }
  // Nor does it bound what an interlaced image inflates to.
  if (file[28] !== 0) inflateSync(compressedPixels(file), { maxOutputLength: MOST_PIXEL_BYTES * pixelCount + 64 });
  const { width, height, data } = PNG.sync.read(file);
  if (width * height === 0) throw new FormatError('the image is empty');
  return { width, height, pixels: new Uint8Array(data.buffer, data.byteOffset, data.byteLength) };
}

function compressedPixels(png: Buffer): Buffer {
  const parts: Buffer[] = [];
  for (let at = 8; at + 8 <= png.length; at += 12 + png.readUInt32BE(at)) {
    if (png.toString('latin1', at + 4, at + 8) === 'IDAT')
      parts.push(png.subarray(at + 8, at + 8 + png.readUInt32BE(at)));
  }
  return Buffer.concat(parts);
}

function decodeJpeg(file: Buffer): RgbaImage {
  const options = { useTArray: true, maxResolutionInMP: MAX_MEGAPIXELS, maxMemoryUsageInMB: 2048 } as const;
  const { width, height, data, exifBuffer } = jpeg.decode(file, options) as DecodedJpeg;
  if (width * height === 0) throw new FormatError('the image is empty');
  // The codec leaves a byte of the block's name before its contents.
  return turnUpright({ width, height, pixels: data }, exifBuffer ? readOrientation(exifBuffer.subarray(1)) : 1);
}
