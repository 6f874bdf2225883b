/** The sizes and names of every `VkFormat`. */
import { UnsupportedError } from './errors.js';
import { Format, FORMAT_BLOCKS } from './generated/vulkan.js';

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

/** A format's short name, such as `R8_SINT`. */
export function nameOfFormat(format: number): string {
  return nameIn(Format, format) ?? `VkFormat ${format}`;
}

/** The name that a generated enumeration has for a value. */
export function nameIn(enumeration: Readonly<Record<string, number>>, value: number): string | undefined {
  return Object.keys(enumeration).find((name) => enumeration[name] === value);
}
