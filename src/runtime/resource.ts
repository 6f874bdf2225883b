/** How a workload's resources are made on a device. */
import type { WorkloadResource } from '../compiler/workload/resource.js';
import type { AliasSpec } from '../gpu/compute/aliasing.js';
import type { MemoryTiling } from '../gpu/compute/tensor.js';

export { formatResource, type ResourceKind, type WorkloadResource } from '../compiler/workload/resource.js';

/** How a tensor or an image is laid out, where that is not as the model says. */
export interface ResourceLayout {
  readonly tiling?: MemoryTiling;
  readonly strides?: readonly number[];
  /** More `VkTensorUsageFlagsARM`. */
  readonly usage?: number;
}

export function specOf(resource: WorkloadResource, layout: ResourceLayout = {}): AliasSpec {
  const { name, kind, format, shape, strides, byteLength = 0, image } = resource;
  if (kind === 'buffer') return { name, array: Uint8Array, length: byteLength };
  if (!image) return { name, tensor: { strides, ...layout, format, shape } };
  const { width, height, sampler } = image;
  // One image serves whichever of the two uses its format allows.
  return { name, image: { width, height, format, sampler, tiling: layout.tiling } };
}
