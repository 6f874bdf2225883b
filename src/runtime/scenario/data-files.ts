/** The files that resources are filled from and saved to. */
import { existsSync } from 'node:fs';
import { extname, resolve, sep } from 'node:path';
import { bytesOf, wordsOf } from '../../base/byte-source.js';
import { FormatError, ScoriaError, UnsupportedError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import { formatShape, sameShape, type Shape } from '../../base/shape.js';
import { elementOfFormat } from '../../base/vk-format.js';
import { ddsFormatOf, isDds, readDds, writeDds, type DdsImage } from '../../formats/dds/index.js';
import { isNpy, npyTypeOf, readNpy, type NpyArray, type NpyType } from '../../formats/npy/index.js';
import { decodeImage, encodeImage } from '../../host/image.js';
import { parseFile } from '../../host/read.js';
import { formatInfo, imageByteLength, nameOfFormat } from '../../gpu/vulkan/format.js';
import { Format } from '../../gpu/vulkan/generated/constants.js';

export type DataSource = string | ArrayBufferView;
type ImageShape = Omit<DdsImage, 'levels'>;

/** Scenarios travel between systems, so backslashes and either spelling of an accent find a file too. */
export function locate(folder: string, path: string): string {
  if (/\p{Cc}/u.test(path))
    throw new ScoriaError(
      `the path ${JSON.stringify(path)} has a control character: in JSON, write \\\\ for a backslash`,
    );
  const portable = path.replaceAll('\\', sep);
  const spellings = [path, portable, portable.normalize('NFC'), portable.normalize('NFD')].map((each) =>
    resolve(folder, each),
  );
  return spellings.find(existsSync) ?? spellings[1];
}

/** Contents that the builder was given have no shape or type of their own. */
export function loadArray(source: DataSource): Pick<NpyArray, 'bytes'> & Partial<NpyArray> {
  return typeof source === 'string' ? parseFile(source, readNpy) : { bytes: bytesOf(source) };
}

export function npyTypeOfFormat(format: number): NpyType {
  const known = elementOfFormat(format);
  if (known) return npyTypeOf(known.element, known.unsigned);
  const { bytes, components } = formatInfo(format);
  if (components !== 1) throw new UnsupportedError(`a tensor cannot have the format ${nameOfFormat(format)}`);
  const kind = /FLOAT/.test(nameOfFormat(format))
    ? 'float'
    : /_S(INT|NORM|SCALED)/.test(nameOfFormat(format))
      ? 'int'
      : 'uint';
  return `${kind}${8 * bytes}` as NpyType;
}

export function expectShape(found: Shape | undefined, wanted: Shape): void {
  if (found && !sameShape(found, wanted))
    throw new FormatError(`the array is ${formatShape(found)}, but must be ${formatShape(wanted)}`);
}

export function expectBytes(bytes: Uint8Array, wanted: number): Uint8Array {
  if (bytes.length !== wanted) throw new FormatError(`the data has ${bytes.length} bytes, but must have ${wanted}`);
  return bytes;
}

/** As in Arm's runner, the format of a PNG or DDS file overrides the declared one. */
export function loadImage(source: DataSource, declared: ImageShape, warn: (message: string) => void): DdsImage {
  if (typeof source !== 'string') return { ...declared, levels: [bytesOf(source)] };
  return parseFile(source, (file) => {
    const image = decodeAnyImage(file, declared, warn);
    if (image.width !== declared.width || image.height !== declared.height) {
      throw new FormatError(
        `the image is ${image.width}x${image.height}, but dims say ${declared.width}x${declared.height}`,
      );
    }
    return image;
  });
}

function decodeAnyImage(file: Uint8Array, declared: ImageShape, warn: (message: string) => void): DdsImage {
  const { width, height, format } = declared;
  if (isNpy(file)) {
    const { shape, bytes } = readNpy(file);
    expectShape(shape, [1, height, width, formatInfo(format).components]);
    return { ...declared, levels: [expectBytes(bytes, imageByteLength(format, width, height))] };
  }
  if (!isDds(file)) {
    const { pixels, ...size } = decodeImage(file);
    return { ...size, format: Format.R8G8B8A8_UNORM, levels: [pixels] };
  }
  const image = readDds(file);
  return image.format === Format.D32_SFLOAT_S8_UINT ? withoutStencil(image, format, warn) : image;
}

function withoutStencil(image: DdsImage, declared: number, warn: (message: string) => void): DdsImage {
  const texels = image.levels.map(wordsOf);
  if (texels.some((words) => words.some((word, at) => at % 2 === 1 && word & 0xff)))
    warn('the stencil data is ignored');
  const levels = texels.map((words) => bytesOf(Uint32Array.from(range(words.length / 2), (at) => words[2 * at])));
  return { ...image, format: declared === Format.R32_SFLOAT ? declared : Format.D32_SFLOAT, levels };
}

/** Chooses by the extension, and fails now if the file cannot hold the image. */
export function imageEncoder(path: string, image: ImageShape): (texels: Uint8Array) => Uint8Array {
  const extension = extname(path).toLowerCase();
  if (extension === '.dds') {
    ddsFormatOf(image.format);
    return (texels) => writeDds({ ...image, levels: [texels] });
  }
  if (extension !== '.png') throw new UnsupportedError('an image is saved as .png or .dds');
  if (image.format !== Format.R8G8B8A8_UNORM)
    throw new UnsupportedError(`PNG holds R8G8B8A8_UNORM, not ${nameOfFormat(image.format)}`);
  return (pixels) => encodeImage({ ...image, pixels });
}
