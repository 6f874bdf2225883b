/** The DXGI formats that Vulkan has too, texel for texel. */
import { vulkanValue } from '../vgf/names.js';

export interface DdsFormat {
  readonly code: number;
  /** DXGI's name, such as `DXGI_FORMAT_R8_UNORM`. */
  readonly name: string;
  /** The `VkFormat`. */
  readonly format: number;
  /** The size in the file of a texel or, if `blockSide` is 4, of a compressed block. */
  readonly bytes: number;
  readonly blockSide: 1 | 4;
}

/** Code, name, size, and Vulkan's name where it is not DXGI's with `SFLOAT` for `FLOAT`. */
type Row = readonly [number, string, number, string?];

/** DXGI numbers the kinds of one layout consecutively. */
function family(first: number, layout: string, bytes: number, kinds: readonly string[]): Row[] {
  return kinds.map((kind, index) => [first + index, `${layout}_${kind}`, bytes]);
}

const WIDE = ['FLOAT', 'UINT', 'SINT'];
const NARROW = ['UNORM', 'UINT', 'SNORM', 'SINT'];

const ROWS: readonly Row[] = [
  ...family(2, 'R32G32B32A32', 16, WIDE),
  ...family(6, 'R32G32B32', 12, WIDE),
  ...family(10, 'R16G16B16A16', 8, ['FLOAT', ...NARROW]),
  ...family(16, 'R32G32', 8, WIDE),
  [20, 'D32_FLOAT_S8X24_UINT', 8, 'D32_SFLOAT_S8_UINT'],
  [24, 'R10G10B10A2_UNORM', 4, 'A2B10G10R10_UNORM_PACK32'],
  [25, 'R10G10B10A2_UINT', 4, 'A2B10G10R10_UINT_PACK32'],
  [26, 'R11G11B10_FLOAT', 4, 'B10G11R11_UFLOAT_PACK32'],
  ...family(28, 'R8G8B8A8', 4, ['UNORM', 'UNORM_SRGB', 'UINT', 'SNORM', 'SINT']),
  ...family(34, 'R16G16', 4, ['FLOAT', ...NARROW]),
  [40, 'D32_FLOAT', 4],
  ...family(41, 'R32', 4, WIDE),
  [45, 'D24_UNORM_S8_UINT', 4],
  ...family(49, 'R8G8', 2, NARROW),
  [54, 'R16_FLOAT', 2],
  [55, 'D16_UNORM', 2],
  ...family(56, 'R16', 2, NARROW),
  ...family(61, 'R8', 1, NARROW),
  [67, 'R9G9B9E5_SHAREDEXP', 4, 'E5B9G9R9_UFLOAT_PACK32'],
  [71, 'BC1_UNORM', 8, 'BC1_RGBA_UNORM'],
  [72, 'BC1_UNORM_SRGB', 8, 'BC1_RGBA_SRGB'],
  ...family(74, 'BC2', 16, ['UNORM', 'UNORM_SRGB']),
  ...family(77, 'BC3', 16, ['UNORM', 'UNORM_SRGB']),
  ...family(80, 'BC4', 8, ['UNORM', 'SNORM']),
  ...family(83, 'BC5', 16, ['UNORM', 'SNORM']),
  [85, 'B5G6R5_UNORM', 2, 'R5G6B5_UNORM_PACK16'],
  [86, 'B5G5R5A1_UNORM', 2, 'A1R5G5B5_UNORM_PACK16'],
  [87, 'B8G8R8A8_UNORM', 4],
  [91, 'B8G8R8A8_UNORM_SRGB', 4],
  [88, 'B8G8R8X8_UNORM', 4, 'B8G8R8A8_UNORM'],
  [93, 'B8G8R8X8_UNORM_SRGB', 4, 'B8G8R8A8_SRGB'],
  [95, 'BC6H_UF16', 16, 'BC6H_UFLOAT'],
  [96, 'BC6H_SF16', 16, 'BC6H_SFLOAT'],
  ...family(98, 'BC7', 16, ['UNORM', 'UNORM_SRGB']),
  // DXGI has no formats of three bytes. These two codes are those of Arm's tools.
  [133, 'R8G8B8_SNORM_CUSTOM', 3, 'R8G8B8_SNORM'],
  [134, 'R8G8B8_SINT_CUSTOM', 3, 'R8G8B8_SINT'],
];

export const DDS_FORMATS: readonly DdsFormat[] = ROWS.map(([code, name, bytes, vulkan]) => {
  const isCompressed = name.startsWith('BC');
  const vulkanName = vulkan ?? name.replace('FLOAT', 'SFLOAT').replace('UNORM_SRGB', 'SRGB');
  const format = vulkanValue('format', `VK_FORMAT_${vulkanName}${isCompressed ? '_BLOCK' : ''}`) as number;
  return { code, name: `DXGI_FORMAT_${name}`, format, bytes, blockSide: isCompressed ? 4 : 1 };
});
