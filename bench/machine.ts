/** The machine that the benchmark runs on: its device, its memory, its caches and its clock. */
import { mkdirSync } from 'node:fs';
import { totalmem } from 'node:os';
import { join } from 'node:path';
import { Instance } from '../src/gpu/vulkan/instance.js';
import { type PhysicalDevice, selectDevice } from '../src/gpu/vulkan/physical-device.js';

export const NVIDIA = 0x10de;

/** Layers that the environment names would get in the way of those to measure. */
export const NO_OTHER_LAYERS: NodeJS.ProcessEnv = { VK_INSTANCE_LAYERS: undefined, SCORIA_LAYER_DIR: undefined };

export function announce(what: string): void {
  console.error(`[${process.uptime().toFixed(0).padStart(4)} s] ${what}`);
}

export function findDevice(selector: string | undefined): PhysicalDevice {
  using instance = new Instance({ emulation: false });
  return selectDevice(instance.devices, selector);
}

/** How many things that each take so much memory can be kept at once. */
export function fitting({ kind, memoryProperties }: PhysicalDevice, hostBytes: number, deviceBytes: number): number {
  // The first heap is the device's own wherever it has one.
  const heapBytes = kind === 'cpu' ? totalmem() : Number(memoryProperties.memoryHeaps[0].size);
  return Math.max(Math.floor(Math.min(totalmem() / hostBytes, heapBytes / deviceBytes)), 1);
}

/** The variables that move the caches of the layer and of the drivers that have one. */
export function cachesIn(folder: string): NodeJS.ProcessEnv {
  const names = ['SCORIA_CACHE', '__GL_SHADER_DISK_CACHE_PATH', 'MESA_SHADER_CACHE_DIR', 'AMD_VK_PIPELINE_CACHE_PATH'];
  for (const name of names) mkdirSync(join(folder, name), { recursive: true });
  return Object.fromEntries(names.map((name) => [name, join(folder, name)]));
}
