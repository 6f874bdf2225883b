/** Barriers here cover all memory: drivers flush whole caches anyway, and one barrier then serves every alias. */
import { Access2, PipelineStage2 } from '../vulkan/generated/constants.js';
import type { VkMemoryBarrier2 } from '../vulkan/generated/types.js';
import type { Device } from './device.js';
import type { Image } from './image.js';

const AFTER_EVERYTHING: Omit<VkMemoryBarrier2, 'pNext'> = {
  srcStageMask: PipelineStage2.ALL_COMMANDS,
  srcAccessMask: Access2.MEMORY_WRITE,
  dstStageMask: PipelineStage2.ALL_COMMANDS,
  dstAccessMask: Access2.MEMORY_READ | Access2.MEMORY_WRITE,
};

export function recordBarrier({ vk }: Device, commandBuffer: bigint): void {
  vk.cmdPipelineBarrier2(commandBuffer, { pMemoryBarriers: [AFTER_EVERYTHING] });
}

export function recordHostBarrier({ vk }: Device, commandBuffer: bigint): void {
  const barrier = { ...AFTER_EVERYTHING, dstStageMask: PipelineStage2.HOST, dstAccessMask: Access2.HOST_READ };
  vk.cmdPipelineBarrier2(commandBuffer, { pMemoryBarriers: [barrier] });
}

export function recordLayoutChange(image: Image, commandBuffer: bigint, oldLayout: number, newLayout: number): void {
  const { handle, subresourceRange, device } = image;
  device.vk.cmdPipelineBarrier2(commandBuffer, {
    pImageMemoryBarriers: [{ ...AFTER_EVERYTHING, oldLayout, newLayout, image: handle, subresourceRange }],
  });
}
