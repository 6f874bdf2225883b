/** DDS files of one two-dimensional image and its mip levels. They are written with the DX10 header. */
import { startsWith, toByteSource, viewOf } from '../../base/byte-source.js';
import { FormatError, UnsupportedError } from '../../base/errors.js';
import { ceilDiv, range, sum } from '../../base/math.js';
import { vulkanName } from '../vgf/names.js';
import { DDS_FORMATS, type DdsFormat } from './formats.js';
import { legacyFormatOf, type StoredFormat, toRgba } from './legacy.js';

export { DDS_FORMATS, type DdsFormat };

export interface DdsImage {
  readonly width: number;
  readonly height: number;
  /** A `VkFormat`. */
  readonly format: number;
  /** The packed texels of each mip level, largest first. */
  readonly levels: readonly Uint8Array[];
}

const HEADER_BYTES = 148;

/** Byte offsets of the header's 32-bit fields. */
const AT = {
  size: 4,
  flags: 8,
  height: 12,
  width: 16,
  pitch: 20,
  depth: 24,
  levels: 28,
  pixelFormatSize: 76,
  pixelFormatFlags: 80,
  fourCc: 84,
  caps: 108,
  shapeCaps: 112,
  code: 128,
  dimension: 132,
  misc: 136,
  layers: 140,
} as const;

const SIZES = { size: 124, pixelFormatSize: 32 } as const;
const FLAGS = { always: 0x1007, pitch: 0x8, levelCount: 0x20000, linearSize: 0x80000 } as const;
const CAPS = { texture: 0x1000, mipmapped: 0x400008 } as const;
const HAS_FOUR_CC = 0x4;
const TEXTURE_2D = 3;
const CUBE_MAP = 0x4;
const LEGACY_CUBE_OR_VOLUME = 0x200200;

export function isDds(file: Uint8Array): boolean {
  return startsWith(toByteSource(file), 'DDS ');
}

function levelBytes({ bytes, blockSide }: DdsFormat, width: number, height: number, level: number): number {
  const blocks = (extent: number): number => ceilDiv(Math.max(extent >>> level, 1), blockSide);
  return blocks(width) * blocks(height) * bytes;
}

/** A typeless format is read as the one that follows it in DXGI, its UNORM or unsigned kind. */
const TYPELESS = [27, 70, 73, 76, 79, 82, 94, 97];

/** The levels are views of `file`, unless their texels had to be widened to RGBA. */
export function readDds(file: Uint8Array): DdsImage {
  if (!isDds(file)) throw new FormatError('not a DDS file');
  const isDx10 = startsWith(toByteSource(file), 'DX10', AT.fourCc);
  const start = isDx10 ? HEADER_BYTES : AT.code;
  if (file.length < start) throw new FormatError('the DDS header is truncated');
  const field = (name: keyof typeof AT): number => viewOf(file).getUint32(AT[name], true);
  const [width, height, count] = [field('width'), field('height'), Math.max(field('levels'), 1)];
  if (field('size') !== SIZES.size || field('pixelFormatSize') !== SIZES.pixelFormatSize || width * height === 0) {
    throw new FormatError('the DDS header is damaged');
  }
  const isSingle = isDx10
    ? field('dimension') === TEXTURE_2D && !(field('misc') & CUBE_MAP) && field('layers') <= 1
    : !(field('shapeCaps') & LEGACY_CUBE_OR_VOLUME);
  if (!isSingle) throw new UnsupportedError('only a single 2D image is read from DDS: no volume, cube map or array');
  const { format, packing } = isDx10 ? dxgiFormatOf(field('code')) : legacyFormatOf(file.subarray(AT.pixelFormatFlags));
  if (2 ** (count - 1) > Math.max(width, height))
    throw new FormatError(`a ${width}x${height} image cannot have ${count} mip levels`);
  const sizes = range(count).map((level) => levelBytes({ ...format, ...packing }, width, height, level));
  if (file.length < start + sum(sizes)) {
    throw new FormatError(
      `the DDS file is truncated: its texels take ${sum(sizes)} bytes, and it has ${file.length - start}`,
    );
  }
  let end = start;
  const levels = sizes.map((size) => file.subarray(end, (end += size)));
  return {
    width,
    height,
    format: format.format,
    levels: packing ? levels.map((each) => toRgba(each, packing)) : levels,
  };
}

function dxgiFormatOf(code: number): StoredFormat {
  const format = DDS_FORMATS.find((each) => each.code === (TYPELESS.includes(code) ? code + 1 : code));
  if (!format) throw new UnsupportedError(`DXGI format ${code} has no equal in Vulkan`);
  return { format };
}

export function ddsFormatOf(format: number): DdsFormat {
  const found = DDS_FORMATS.find((each) => each.format === format);
  if (!found) throw new UnsupportedError(`DDS cannot hold ${vulkanName('format', format)}`);
  return found;
}

export function ddsHeader(format: DdsFormat, width: number, height: number, levels: number = 1): Uint8Array {
  const header = new Uint8Array(HEADER_BYTES);
  const isCompressed = format.blockSide > 1;
  const fields: Partial<Record<keyof typeof AT, number>> = {
    ...SIZES,
    flags: FLAGS.always | (isCompressed ? FLAGS.linearSize : FLAGS.pitch) | (levels > 1 ? FLAGS.levelCount : 0),
    height,
    width,
    pitch: levelBytes(format, width, isCompressed ? height : 1, 0),
    depth: 1,
    levels,
    pixelFormatFlags: HAS_FOUR_CC,
    caps: CAPS.texture | (levels > 1 ? CAPS.mipmapped : 0),
    code: format.code,
    dimension: TEXTURE_2D,
    layers: 1,
  };
  for (const [name, value] of Object.entries(fields))
    viewOf(header).setUint32(AT[name as keyof typeof AT], value, true);
  for (const [at, text] of [
    [0, 'DDS '],
    [AT.fourCc, 'DX10'],
  ] as const)
    header.set(
      [...text].map((c) => c.charCodeAt(0)),
      at,
    );
  return header;
}

export function writeDds({ width, height, format, levels }: DdsImage): Uint8Array {
  const ddsFormat = ddsFormatOf(format);
  const file = new Uint8Array(HEADER_BYTES + sum(levels.map(({ length }) => length)));
  file.set(ddsHeader(ddsFormat, width, height, levels.length));
  let end = HEADER_BYTES;
  levels.forEach((texels, level) => {
    const size = levelBytes(ddsFormat, width, height, level);
    if (texels.length !== size) throw new FormatError(`mip level ${level} takes ${size} bytes, not ${texels.length}`);
    file.set(texels, end);
    end += size;
  });
  return file;
}
