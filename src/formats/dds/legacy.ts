/** The pixel formats of DDS files without the DX10 header: a four-letter code, a Direct3D 9 number, or bit masks. */
import { viewOf } from '../../base/byte-source.js';
import { UnsupportedError } from '../../base/errors.js';
import { DDS_FORMATS, type DdsFormat } from './formats.js';

export interface StoredFormat {
  readonly format: DdsFormat;
  /** Set for colours of a byte each that Vulkan has no widely served format for. They are read as RGBA. */
  readonly packing?: { readonly bytes: number; readonly masks: readonly number[] };
}

const FLAGS = { alpha: 0x1, onlyAlpha: 0x2, fourCc: 0x4, signed: 0x80000 } as const;

const BY_CODE: Readonly<Record<string, string | undefined>> = {
  DXT1: 'BC1_UNORM',
  DXT2: 'BC2_UNORM',
  DXT3: 'BC2_UNORM',
  DXT4: 'BC3_UNORM',
  DXT5: 'BC3_UNORM',
  ATI1: 'BC4_UNORM',
  BC4U: 'BC4_UNORM',
  BC4S: 'BC4_SNORM',
  ATI2: 'BC5_UNORM',
  BC5U: 'BC5_UNORM',
  BC5S: 'BC5_SNORM',
  36: 'R16G16B16A16_UNORM',
  110: 'R16G16B16A16_SNORM',
  111: 'R16_FLOAT',
  112: 'R16G16_FLOAT',
  113: 'R16G16B16A16_FLOAT',
  114: 'R32_FLOAT',
  115: 'R32G32_FLOAT',
  116: 'R32G32B32A32_FLOAT',
};

/** The formats, by the bits of a texel and the masks of red, green, blue and alpha. Luminance counts as red. */
const BY_MASKS: Readonly<Record<string, string | undefined>> = {
  '32 ff ff00 ff0000 ff000000': 'R8G8B8A8_UNORM',
  '32 ff0000 ff00 ff ff000000': 'B8G8R8A8_UNORM',
  '32 3ff ffc00 3ff00000 c0000000': 'R10G10B10A2_UNORM',
  '32 ffff ffff0000 0 0': 'R16G16_UNORM',
  '16 f800 7e0 1f 0': 'B5G6R5_UNORM',
  '16 7c00 3e0 1f 8000': 'B5G5R5A1_UNORM',
  '16 ffff 0 0 0': 'R16_UNORM',
  '16 ff ff00 0 0': 'R8G8_UNORM',
  '16 ff 0 0 ff00': 'R8G8_UNORM',
  '8 ff 0 0 0': 'R8_UNORM',
  '8 ff ff ff 0': 'R8_UNORM',
  '8 0 0 0 ff': 'R8_UNORM',
};

const BYTE_MASKS = [0xff, 0xff00, 0xff0000, 0xff000000];

function named(name: string | undefined): DdsFormat | undefined {
  return DDS_FORMATS.find((format) => format.name === `DXGI_FORMAT_${name}`);
}

/** `pixelFormat` is the header's block of that name, from its flags on. */
export function legacyFormatOf(pixelFormat: Uint8Array): StoredFormat {
  const [flags, code, bits, ...masks] = [0, 1, 2, 3, 4, 5, 6].map((at) => viewOf(pixelFormat).getUint32(4 * at, true));
  if (flags & FLAGS.fourCc) {
    const name = code < 0x100 ? String(code) : String.fromCharCode(...pixelFormat.subarray(4, 8));
    const format = named(BY_CODE[name]);
    if (format) return { format };
    throw new UnsupportedError(`the DDS format ${JSON.stringify(name)} is not read: save it with a DX10 header`);
  }
  if (!(flags & (FLAGS.alpha | FLAGS.onlyAlpha | FLAGS.signed))) masks[3] = 0;
  const key = [bits, ...masks.map((mask) => mask.toString(16))].join(' ');
  const format = named(flags & FLAGS.signed ? BY_MASKS[key]?.replace('UNORM', 'SNORM') : BY_MASKS[key]);
  if (format) return { format };
  const whole = BYTE_MASKS.slice(0, bits / 8);
  const areBytes = masks.every((mask, at) => whole.includes(mask) || (at === 3 && mask === 0));
  if (areBytes && (bits === 24 || bits === 32) && !(flags & FLAGS.signed)) {
    return { format: named('R8G8B8A8_UNORM')!, packing: { bytes: bits / 8, masks } };
  }
  throw new UnsupportedError(`a DDS file with the bits and masks ${key} is not read: save it with a DX10 header`);
}

/** Opaque where the file has no alpha. */
export function toRgba(texels: Uint8Array, { bytes, masks }: NonNullable<StoredFormat['packing']>): Uint8Array {
  const places = masks.map((mask) => BYTE_MASKS.indexOf(mask));
  return new Uint8Array((4 * texels.length) / bytes).map((_, at) =>
    places[at % 4] < 0 ? 255 : texels[bytes * (at >> 2) + places[at % 4]],
  );
}
