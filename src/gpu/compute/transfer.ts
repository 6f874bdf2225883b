/** Moves data between the host and memory that it cannot reach, or that is busy, through a staging array. */
import { arrayRequirements, DeviceArray } from './array.js';
import { Batch } from './batch.js';
import { copyCommands, type Copyable } from './copy.js';
import type { Memory, MemoryKind } from './memory.js';
import type { Task } from './task.js';

function stagingFor({ device }: Copyable, byteLength: number, memory: MemoryKind): DeviceArray<Uint8Array> {
  return new DeviceArray(device, Uint8Array, byteLength, { create: { memory, uninitialized: true } });
}

function batchFor(resource: Copyable): Batch {
  const { device, span } = resource;
  const streams = resource instanceof DeviceArray && span.crossesQueues;
  return new Batch(device, streams ? device.transferQueue : device.computeQueue);
}

export function upload(target: Copyable, bytes: Uint8Array): Task {
  using staging = stagingFor(target, bytes.length, 'upload');
  using batch = batchFor(target);
  staging.storeMapped(bytes);
  return batch.add(...copyCommands(staging, target, batch)).run();
}

/** Fills `into`, and gives it to `take`. */
export function download<T>(source: Copyable, into: Uint8Array, take: (bytes: Uint8Array) => T): Task<T> {
  using staging = stagingFor(source, into.length, 'readback');
  using batch = batchFor(source);
  return batch.add(...copyCommands(source, staging, batch)).submit(() => take(staging.loadMapped(into)));
}

/** Zeroes memory that nothing uses yet. */
export function clearMemory(memory: Memory | undefined): void {
  if (memory === undefined) return;
  if (memory.isHostVisible) return memory.zero();
  const { device } = memory;
  const words = Math.floor(memory.byteLength / 4);
  const needs = arrayRequirements(device, Math.max(words, 1) * 4);
  // Memory that takes no buffer holds opaque data, to which zero bytes would mean nothing.
  if (!memory.suits(needs.memoryTypeBits) || needs.size > memory.byteLength) return;
  using whole = new DeviceArray(device, Uint32Array, words, { create: { at: { memory } } });
  device.batch().fill(whole, 0).runOnce();
}
