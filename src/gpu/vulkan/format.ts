import { UnsupportedError } from '../../base/errors.js';
import { ceilDiv } from '../../base/math.js';
import { Format, FORMAT_BLOCKS } from './generated/constants.js';

export interface FormatInfo {
  /** The size of a texel or, in a compressed format, of a block of them. */
  readonly bytes: number;
  readonly blockWidth: number;
  readonly blockHeight: number;
  readonly components: number;
}

export function formatInfo(format: number): FormatInfo {
  const block = FORMAT_BLOCKS[format];
  if (block === undefined) throw new UnsupportedError(`${nameOfFormat(format)} is not a supported format`);
  const [bytes, blockWidth, blockHeight, components] = block;
  return { bytes, blockWidth, blockHeight, components };
}

/** For example `R8_SINT`. */
export function nameOfFormat(format: number): string {
  return nameIn(Format, format) ?? `VkFormat ${format}`;
}

/** The name that a generated enumeration has for a value. */
export function nameIn(enumeration: Readonly<Record<string, number>>, value: number): string | undefined {
  return Object.keys(enumeration).find((name) => enumeration[name] === value);
}

/** The size of tightly packed texels. */
export function imageByteLength(format: number, width: number, height: number): number {
  const { bytes, blockWidth, blockHeight } = formatInfo(format);
  return ceilDiv(width, blockWidth) * ceilDiv(height, blockHeight) * bytes;
}
