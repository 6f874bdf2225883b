import { UnsupportedError } from '../../base/errors.js';
import { BorderColor, Filter, SamplerAddressMode, SamplerMipmapMode } from '../vulkan/generated/constants.js';
import type { VkSamplerCreateInfo } from '../vulkan/generated/types.js';
import type { Device } from './device.js';

/** Members take Vulkan's values, such as `Filter.LINEAR`. By default the nearest texel is read, clamped to the edge. */
export interface SamplerSpec {
  readonly minFilter?: number;
  readonly magFilter?: number;
  readonly mipmapMode?: number;
  readonly addressModeU?: number;
  readonly addressModeV?: number;
  readonly borderColor?: number;
  /** The colour for `BorderColor.FLOAT_CUSTOM_EXT` and `INT_CUSTOM_EXT`. */
  readonly customBorderColor?: readonly number[];
}

const NO_LOD_CLAMP = 1000;

export function createSampler(device: Device, spec: SamplerSpec, format: number): bigint {
  const { addressModeU = SamplerAddressMode.CLAMP_TO_EDGE, addressModeV = addressModeU } = spec;
  return device.vk.createSampler(device.handle, {
    pNext: customBorder(device, spec, format),
    minFilter: spec.minFilter ?? Filter.NEAREST,
    magFilter: spec.magFilter ?? Filter.NEAREST,
    mipmapMode: spec.mipmapMode ?? SamplerMipmapMode.NEAREST,
    addressModeU,
    addressModeV,
    addressModeW: addressModeU,
    maxLod: NO_LOD_CLAMP,
    borderColor: spec.borderColor,
  });
}

function customBorder(device: Device, spec: SamplerSpec, format: number): VkSamplerCreateInfo['pNext'] {
  const { borderColor, customBorderColor: color = [0, 0, 0, 0] } = spec;
  if (borderColor !== BorderColor.FLOAT_CUSTOM_EXT && borderColor !== BorderColor.INT_CUSTOM_EXT) return undefined;
  if (!device.features.has('customBorderColors')) {
    throw new UnsupportedError(`a custom border colour needs VK_EXT_custom_border_color, which is not enabled`);
  }
  const customBorderColor = borderColor === BorderColor.FLOAT_CUSTOM_EXT ? { float32: color } : { int32: color };
  return { VkSamplerCustomBorderColorCreateInfoEXT: { customBorderColor, format } };
}
