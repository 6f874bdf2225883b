/** Keeps a kernel's stray stores out of other arrays, which lie next to its own in the pool. */
import { guardStores } from '../../spirv/guard-stores.js';
import { PipelineRobustnessBufferBehavior, PipelineRobustnessImageBehavior } from '../vulkan/generated/constants.js';
import type { VkPipelineRobustnessCreateInfo } from '../vulkan/generated/types.js';
import { expectFlag } from './builder/types.js';
import type { Device } from './device.js';

export interface BoundsChecks {
  /** What to ask of the driver for each stage. */
  readonly robustness?: VkPipelineRobustnessCreateInfo;
  /** Adds to a module the checks that the driver will not make. */
  guard(words: Uint32Array): Uint32Array;
}

const { ROBUST_BUFFER_ACCESS, ROBUST_BUFFER_ACCESS_2 } = PipelineRobustnessBufferBehavior;

/**
 * Only Vulkan's second level of robustness drops a stray store. The first lets it land anywhere in the same buffer,
 * where other views lie, and an application's own device may have neither.
 */
export function boundsChecksFor(device: Device, wanted: boolean = true): BoundsChecks {
  expectFlag(wanted, 'boundsChecks');
  const unchanged = (words: Uint32Array): Uint32Array => words;
  if (!wanted || device.features.has('robustBufferAccess2')) return { guard: unchanged };
  if (!device.features.has('pipelineRobustness')) return { guard: guardStores };
  const dropsStores = supportsSecondLevel(device);
  const buffers = dropsStores ? ROBUST_BUFFER_ACCESS_2 : ROBUST_BUFFER_ACCESS;
  const images = PipelineRobustnessImageBehavior.ROBUST_IMAGE_ACCESS;
  return {
    robustness: { storageBuffers: buffers, uniformBuffers: buffers, images },
    guard: dropsStores ? unchanged : guardStores,
  };
}

function supportsSecondLevel({ vk, physical }: Device): boolean {
  if (!physical.extensions.has('VK_EXT_robustness2')) return false;
  const { pNext } = vk.getPhysicalDeviceFeatures2(physical.handle, {
    pNext: { VkPhysicalDeviceRobustness2FeaturesKHR: {} },
  });
  return pNext.VkPhysicalDeviceRobustness2FeaturesKHR.robustBufferAccess2;
}
