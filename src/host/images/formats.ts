/** The names of image formats: those that are read and written, and those that can only be named in a refusal. */
import { extname } from 'node:path';
import { startsWith, toByteSource } from '../../base/byte-source.js';
import { FormatError } from '../../base/errors.js';

/** The file is of no known image format. A caller that also takes other files can add to the message. */
export class NotImageError extends FormatError {}

export type ImageFormat = 'png' | 'jpeg' | 'webp' | 'avif' | 'tiff' | 'gif';

export const READ_FORMATS = 'PNG, JPEG, WebP, AVIF, TIFF and GIF';

const EXTENSIONS: Readonly<Record<string, ImageFormat | undefined>> = {
  '.png': 'png',
  '.jpg': 'jpeg',
  '.jpeg': 'jpeg',
  '.jfif': 'jpeg',
  '.webp': 'webp',
  '.avif': 'avif',
  '.tif': 'tiff',
  '.tiff': 'tiff',
  '.gif': 'gif',
};

/** A name, its extensions, its signatures and their offset. */
const UNREAD_FORMATS: readonly (readonly [string, string[], string[], number?])[] = [
  ['BMP', ['.bmp'], ['BM']],
  ['Radiance HDR', ['.hdr'], ['#?RADIANCE', '#?RGBE']],
  ['OpenEXR', ['.exr'], ['v/1\x01']],
  ['HEIC', ['.heic', '.heif'], ['ftypheic', 'ftypheix', 'ftyphevc', 'ftypmif1'], 4],
  ['JPEG XL', ['.jxl'], ['\xff\x0a', '\0\0\0\x0cJXL ']],
  ['JPEG 2000', ['.jp2'], ['\0\0\0\x0cjP  ', '\xff\x4f\xff\x51']],
  ['Netpbm', ['.pbm', '.pgm', '.ppm', '.pfm'], [...'1234567Ff'].flatMap((kind) => [`P${kind}\n`, `P${kind} `])],
  ['Photoshop', ['.psd'], ['8BPS']],
  ['DICOM', ['.dcm'], ['DICM'], 128],
  ['QOI', ['.qoi'], ['qoif']],
  ['Windows icon', ['.ico'], ['\0\0\x01\0']],
  ['DDS', ['.dds'], ['DDS ']],
];

/** The format in which a file of this name is written. */
export function formatForName(path: string): ImageFormat | undefined {
  return EXTENSIONS[extname(path).toLowerCase()];
}

/** Whether the name is an image's, of a format that is read or not. */
export function isImageName(path: string): boolean {
  const extension = extname(path).toLowerCase();
  return extension in EXTENSIONS || UNREAD_FORMATS.some(([, extensions]) => extensions.includes(extension));
}

export function unreadFormatOf(file: Uint8Array): string | undefined {
  const source = toByteSource(file);
  return UNREAD_FORMATS.find(([, , signatures, at]) => signatures.some((each) => startsWith(source, each, at)))?.[0];
}
