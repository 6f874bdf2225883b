/** Turns a wish for an image into a `VkImageCreateInfo` that the device supports. */
import { UnsupportedError } from '../../base/errors.js';
import { expectInteger, UsageError, VulkanError } from '../vulkan/errors.js';
import { formatInfo, nameOfFormat } from '../vulkan/format.js';
import {
  Format,
  FormatFeature,
  ImageAspect,
  ImageTiling,
  ImageType,
  ImageUsage,
} from '../vulkan/generated/constants.js';
import type { VkImageCreateInfo } from '../vulkan/generated/types.js';
import type { Device } from './device.js';
import type { SamplerSpec } from './sampler.js';
import type { MemoryTiling } from './tensor.js';

const USES = {
  storage: [ImageUsage.STORAGE, FormatFeature.STORAGE_IMAGE],
  sampled: [ImageUsage.SAMPLED, FormatFeature.SAMPLED_IMAGE],
  attachment: [ImageUsage.COLOR_ATTACHMENT, FormatFeature.COLOR_ATTACHMENT],
} as const;

export type ImageUse = keyof typeof USES;

export interface ImageSpec {
  readonly width: number;
  readonly height: number;
  /** A `VkFormat`, such as `Format.R8G8B8A8_UNORM`. */
  readonly format: number;
  /** The number of mip levels. The default is 1. */
  readonly levels?: number;
  /** The image's uses. The default is whichever of storage and sampled the format allows. */
  readonly uses?: readonly ImageUse[];
  /** The tiling is optimal by default, or linear for an aliased image, unless the format needs the other. */
  readonly tiling?: MemoryTiling;
  /** How kernels sample it. */
  readonly sampler?: SamplerSpec;
  /** More structures for the `VkImageCreateInfo`. */
  readonly chain?: VkImageCreateInfo['pNext'];
}

export interface ImagePlan {
  readonly tiling: MemoryTiling;
  readonly uses: readonly ImageUse[];
  /** The `VkFormatFeatureFlags` under that tiling. */
  readonly features: number;
  readonly createInfo: VkImageCreateInfo;
}

export function aspectOf(format: number): number {
  const depthFormats: readonly number[] = [Format.D16_UNORM, Format.X8_D24_UNORM_PACK32, Format.D32_SFLOAT];
  return depthFormats.includes(format) ? ImageAspect.DEPTH : ImageAspect.COLOR;
}

export function mostLevels(width: number, height: number): number {
  return Math.floor(Math.log2(Math.max(width, height))) + 1;
}

export function planImage(device: Device, spec: ImageSpec, isAliased: boolean): ImagePlan {
  const { width, height, format, levels = 1 } = spec;
  formatInfo(format);
  expectInteger(width, "an image's width", 1, device.limits.maxImageDimension2D);
  expectInteger(height, "an image's height", 1, device.limits.maxImageDimension2D);
  expectInteger(levels, `the number of levels of a ${width}x${height} image`, 1, mostLevels(width, height));
  const unknown = spec.uses?.find((use) => !Object.hasOwn(USES, use));
  if (unknown !== undefined) throw new UsageError(`"${unknown}" is no use of an image: use ${Object.keys(USES)}`);

  const preferred: MemoryTiling[] = isAliased ? ['linear', 'optimal'] : ['optimal', 'linear'];
  for (const tiling of spec.tiling ? [spec.tiling] : preferred) {
    const plan = planWithTiling(device, spec, tiling, isAliased);
    if (plan !== undefined) return plan;
  }
  const wish = [spec.tiling, ...(spec.uses ?? []), levels > 1 && 'mipmapped'].filter(Boolean).join(', ');
  throw new UnsupportedError(`${device.name} has no ${wish ? `${wish} ` : ''}images of ${nameOfFormat(format)}`);
}

function planWithTiling(
  device: Device,
  spec: ImageSpec,
  tiling: MemoryTiling,
  isAliased: boolean,
): ImagePlan | undefined {
  const { width, height, format, levels = 1 } = spec;
  const { vk, physical } = device;
  const features = vk.getPhysicalDeviceFormatProperties(physical.handle, format)[`${tiling}TilingFeatures`];
  const isAllowed = (use: ImageUse): boolean => (features & USES[use][1]) !== 0;
  const uses = spec.uses ?? (['storage', 'sampled'] as const).filter(isAllowed);
  if (features === 0 || !uses.every(isAllowed)) return undefined;

  const usage = uses.reduce((bits, use) => bits | USES[use][0], ImageUsage.TRANSFER_SRC | ImageUsage.TRANSFER_DST);
  const vkTiling = tiling === 'linear' ? ImageTiling.LINEAR : ImageTiling.OPTIMAL;
  try {
    const most = vk.getPhysicalDeviceImageFormatProperties(
      physical.handle,
      format,
      ImageType['2D'],
      vkTiling,
      usage,
      0,
    );
    if (levels > most.maxMipLevels || width > most.maxExtent.width || height > most.maxExtent.height) return undefined;
  } catch (error) {
    if (error instanceof VulkanError) return undefined;
    throw error;
  }
  const createInfo: VkImageCreateInfo = {
    pNext: spec.chain,
    imageType: ImageType['2D'],
    format,
    extent: { width, height, depth: 1 },
    mipLevels: levels,
    arrayLayers: 1,
    samples: 1,
    tiling: vkTiling,
    usage: usage | (isAliased && tiling === 'optimal' && device.supportsMl ? ImageUsage.TENSOR_ALIASING_ARM : 0),
  };
  return { tiling, uses, features, createInfo };
}
