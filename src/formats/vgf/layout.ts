/**
 * The container's fixed numbers. A file is a header, three FlatBuffers (modules, sequence, resources) and the constants,
 * which since 0.4.0 are a table of records followed by the raw data.
 */
import type { VgfVersion } from './model.js';

export const MAGIC = 'VGF1';
/** The first four bytes of the oldest files. */
export const OLD_MAGIC = '\xc3\xd2\xe1\xf0';
export const HEADER_BYTES = 128;
export const VULKAN_VERSION_OFFSET = 4;
export const VERSION_OFFSET = 8;
export const SECTION_TABLE_OFFSET = 16;
export const SECTION_ENTRY_BYTES = 16;
export const SECTION_NAMES = ['module table', 'model sequence', 'resource table', 'constant section'] as const;
export const ALIGNMENT = 8;

export const CONSTANTS_MAGIC = 'CONST00\0';
export const CONSTANTS_HEADER_BYTES = 16;
export const CONSTANT_RECORD_BYTES = 24;

/** An absent descriptor type, alias group or set index. */
export const NONE = 0xffffffff;
export const DENSE = -1;
export const DYNAMIC_EXTENT = -(2n ** 63n);

/** Enums and union tags, each name at its stored value. */
export const MODULE_TYPES = ['compute', 'graph'] as const;
export const LANGUAGES = [undefined, 'spirv', 'glsl', 'hlsl'] as const;
export const CATEGORIES = ['input', 'output', 'intermediate', 'constant'] as const;
export const SAMPLER_TAG = 1;

/** The versions that the encoder writes, oldest first. */
export const VGF_VERSIONS = ['0.3.0', '0.4.0', '0.4.1', '0.4.2', '0.4.3', '0.5.0'] as const;
export type VgfVersionName = (typeof VGF_VERSIONS)[number];
export const LATEST_VGF_VERSION: VgfVersionName = '0.5.0';

export function parseVersion(name: VgfVersionName): VgfVersion {
  const [major, minor, patch] = name.split('.').map(Number);
  return { major, minor, patch };
}

export function formatVersion({ major, minor, patch }: VgfVersion): string {
  return `${major}.${minor}.${patch}`;
}

export function isAtLeast(version: VgfVersion, name: VgfVersionName): boolean {
  const other = parseVersion(name);
  return (version.major - other.major || version.minor - other.minor || version.patch - other.patch) >= 0;
}
