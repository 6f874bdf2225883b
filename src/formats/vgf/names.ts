/** The Vulkan enums that a VGF stores as numbers, to and from their names. */
import { VkBorderColor, VkDescriptorType, VkFilter, VkFormat, VkSamplerAddressMode } from './generated/names.js';

export type VulkanEnum = 'format' | 'descriptorType' | 'filter' | 'addressMode' | 'borderColor';

const VALUES: Readonly<Record<VulkanEnum, Readonly<Record<string, number>>>> = {
  format: VkFormat,
  descriptorType: VkDescriptorType,
  // Custom shaders name the cubic filter by its older alias.
  filter: { ...VkFilter, VK_FILTER_CUBIC_IMG: VkFilter.VK_FILTER_CUBIC_EXT },
  addressMode: VkSamplerAddressMode,
  borderColor: VkBorderColor,
};

export const TENSOR_DESCRIPTOR: number = VkDescriptorType.VK_DESCRIPTOR_TYPE_TENSOR_ARM;

/** Vulkan's name for a value, such as `VK_FORMAT_R8_SINT`, or else `Unknown(7000)`. */
export function vulkanName(kind: VulkanEnum, value: number): string {
  return Object.keys(VALUES[kind]).find((name) => VALUES[kind][name] === value) ?? `Unknown(${value})`;
}

export function vulkanValue(kind: VulkanEnum, name: string): number | undefined {
  return Object.hasOwn(VALUES[kind], name) ? VALUES[kind][name] : undefined;
}
