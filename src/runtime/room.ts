/** Refuses weights that a device cannot hold, before any of them is read. */
import { LimitError } from '../base/errors.js';
import { sum } from '../base/math.js';
import type { Device } from '../gpu/compute/device.js';
import { MemoryHeap } from '../gpu/vulkan/generated/constants.js';

export interface Room {
  readonly deviceName: string;
  readonly bytes: number;
  /** The most that one tensor of weights may take. */
  readonly tensorBytes: number;
}

export function roomOf(device: Device): Room {
  const { vk, physical, name, memoryProperties, usesOwnLayers } = device;
  const heaps = memoryProperties.memoryHeaps.slice(0, memoryProperties.memoryHeapCount);
  const bytes = Math.max(...heaps.filter(({ flags }) => flags & MemoryHeap.DEVICE_LOCAL).map(({ size }) => size));
  const template = { pNext: { VkPhysicalDeviceVulkan11Properties: {}, VkPhysicalDeviceVulkan13Properties: {} } };
  const { pNext } = vk.getPhysicalDeviceProperties2(physical.handle, template);
  const { VkPhysicalDeviceVulkan11Properties: older, VkPhysicalDeviceVulkan13Properties: newer } = pNext;
  const tensorBytes = usesOwnLayers ? Math.min(older.maxMemoryAllocationSize, newer.maxBufferSize) : bytes;
  return { deviceName: name, bytes, tensorBytes };
}

/** `sizes` has the bytes of each tensor of weights. */
export function checkRoom({ deviceName, bytes, tensorBytes }: Room, sizes: readonly number[]): void {
  if (sum(sizes) > bytes) throw new LimitError(`the weights take ${sum(sizes)} bytes, and ${deviceName} has ${bytes}`);
  const large = sizes.find((size) => size > tensorBytes);
  if (large === undefined) return;
  throw new LimitError(
    `a tensor of weights takes ${large} bytes, and ${deviceName} allows ${tensorBytes} in one buffer`,
  );
}
