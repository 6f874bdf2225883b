import koffi from 'koffi';
import { UnsupportedError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import { OutOfMemoryError, UsageError } from '../vulkan/errors.js';
import { MemoryProperty, Result } from '../vulkan/generated/constants.js';
import { copyBytes, zeroBytes } from '../vulkan/host-copy.js';
import { orDispose } from '../vulkan/owned.js';
import { DeviceObject } from './device-object.js';
import type { Device } from './device.js';
import type { Span } from './hazard.js';
import type { Allocation, PoolClass } from './memory-pool.js';

const { DEVICE_LOCAL, HOST_CACHED, HOST_COHERENT, HOST_VISIBLE, LAZILY_ALLOCATED, PROTECTED } = MemoryProperty;
const MAPPED = HOST_VISIBLE | HOST_COHERENT;

/** The property flags of each kind of memory, and then those of its fallback. */
const KINDS = {
  /** The device's own. The host reaches it by copies, which are staged unless it is host-visible too. */
  device: [DEVICE_LOCAL, MAPPED],
  /** The same, for data that only kernels touch. */
  deviceOnly: [DEVICE_LOCAL, MAPPED],
  /** Mapped, as are those below. */
  host: [MAPPED | HOST_CACHED, MAPPED],
  /** The host writes this kind, and the device reads it. */
  upload: [MAPPED],
  /** Cached, for the host to read. */
  readback: [MAPPED | HOST_CACHED, MAPPED],
  /** Both the device's own and mapped. Not every device has it. */
  unified: [DEVICE_LOCAL | MAPPED],
} as const;

export type MemoryKind = keyof typeof KINDS;

export interface MemoryRequirements {
  readonly size: number;
  readonly alignment: number;
  readonly memoryTypeBits: number;
}

/** Where an object of the application's lies. Work on aliased objects is ordered only if this is given. */
export interface WrappedMemory {
  readonly handle: bigint;
  readonly offset: number;
  readonly size: number;
}

export interface MemoryOptions {
  /** The default is `device`. */
  readonly memory?: MemoryKind;
  /** More `VkMemoryPropertyFlags` to insist on. */
  readonly memoryFlags?: number;
}

/** Smaller copies finish before a second queue could be woken. */
const SMALLEST_STREAMED = 256 << 10;

/** The memory types that would serve, best first. */
export function selectMemoryTypes(device: Device, typeBits: number, options: MemoryOptions): number[] {
  const { memory = 'device', memoryFlags = 0 } = options;
  if (!Object.hasOwn(KINDS, memory)) {
    throw new UsageError(`"${memory}" is no kind of memory: use one of ${Object.keys(KINDS).join(', ')}`);
  }
  const { memoryTypeCount, memoryTypes } = device.memoryProperties;
  const unwanted = (LAZILY_ALLOCATED | PROTECTED) & ~memoryFlags;
  const having = (flags: number): number[] =>
    range(memoryTypeCount).filter(
      (index) => (typeBits >>> index) & 1 && (memoryTypes[index].propertyFlags & (flags | unwanted)) === flags,
    );
  return [...new Set(KINDS[memory].flatMap((flags) => having(flags | memoryFlags)))];
}

/** A range of device memory. Arrays, tensors and images that are placed in it share its bytes. */
export class Memory extends DeviceObject {
  readonly kind: MemoryKind;
  /** The `VkDeviceMemory`, which other ranges may share, and where this one starts in it. */
  readonly handle: bigint;
  readonly offset: number;
  readonly byteLength: number;
  /** @internal Unknown for the application's memory. */
  readonly typeIndex?: number;
  /** @internal */
  readonly span: Span;
  private readonly mapped?: bigint;

  /** @internal */
  constructor(
    device: Device,
    source: MemoryRequirements | WrappedMemory,
    options: MemoryOptions = {},
    poolClass: PoolClass = 'dedicated',
  ) {
    super('memory', device);
    this.kind = options.memory ?? 'device';
    if ('handle' in source) {
      [this.handle, this.offset, this.byteLength] = [source.handle, source.offset, source.size];
      this.span = {
        space: source.handle,
        start: source.offset,
        end: source.offset + source.size,
        crossesQueues: false,
      };
      return;
    }
    const allocation = orDispose(this, () => allocate(device, source, options, poolClass));
    this.onDispose(() => device.scheduler.afterPendingWork(() => device.pool.release(allocation)));
    const { block, offset, size } = allocation;
    this.handle = block.handle;
    this.offset = offset;
    this.byteLength = size;
    this.typeIndex = block.typeIndex;
    this.mapped = block.mapped === undefined ? undefined : block.mapped + BigInt(offset);
    const crossesQueues = device.hasSeparateQueues && this.mapped === undefined && size >= SMALLEST_STREAMED;
    this.span = { space: block.handle, start: offset, end: offset + size, crossesQueues };
  }

  /** @internal Whether a resource with these `memoryTypeBits` may be placed here. The application answers for its own. */
  suits(memoryTypeBits: number): boolean {
    return this.typeIndex === undefined || ((memoryTypeBits >>> this.typeIndex) & 1) === 1;
  }

  get isHostVisible(): boolean {
    return this.mapped !== undefined;
  }

  /** @internal Whether the host reads it at full speed. Uncached memory is read about a hundred times more slowly. */
  get isCached(): boolean {
    const type = this.device.memoryProperties.memoryTypes[this.typeIndex ?? -1];
    return this.isHostVisible && (type.propertyFlags & HOST_CACHED) !== 0;
  }

  /** @internal The host's view of a part. It must not outlive this memory: see `detach`. */
  map(offset: number, byteLength: number): ArrayBuffer {
    try {
      return koffi.view((this.mapped as bigint) + BigInt(offset), byteLength);
    } catch (cause) {
      throw new UnsupportedError('this runtime allows no view of mapped memory: use read and write', { cause });
    }
  }

  /** @internal */
  store(offset: number, bytes: Uint8Array): void {
    copyBytes((this.mapped as bigint) + BigInt(offset), bytes, bytes.length);
  }

  /** @internal */
  load(offset: number, into: Uint8Array): Uint8Array {
    copyBytes(into, (this.mapped as bigint) + BigInt(offset), into.length);
    return into;
  }

  /** @internal */
  zero(): void {
    zeroBytes(this.mapped as bigint, this.byteLength);
  }
}

function allocate(device: Device, needs: MemoryRequirements, options: MemoryOptions, poolClass: PoolClass): Allocation {
  const types = selectMemoryTypes(device, needs.memoryTypeBits, options);
  const kind = options.memory ?? 'device';
  if (types.length === 0) throw new UnsupportedError(`${device.name} has no ${kind} memory that suits this resource`);
  const { memoryHeaps, memoryTypes } = device.memoryProperties;
  const attempt = (type: number, asClass: PoolClass): Allocation | undefined => {
    if (needs.size > memoryHeaps[memoryTypes[type].heapIndex].size) return undefined;
    try {
      return device.pool.allocate(type, asClass, needs.size, needs.alignment);
    } catch (error) {
      if (error instanceof OutOfMemoryError) return undefined;
      throw error;
    }
  };
  const afterFreeing = (type: number): Allocation | undefined => {
    // Disposed resources keep their memory until the work in flight is over.
    device.scheduler.drain();
    device.pinned.trim();
    device.pool.trim();
    return attempt(type, 'dedicated');
  };
  for (const type of types) {
    const allocation = attempt(type, poolClass) ?? afterFreeing(type);
    if (allocation) return allocation;
  }
  const advice = `${device.name} has no room for ${needs.size} bytes of ${kind} memory`;
  throw new OutOfMemoryError('vkAllocateMemory', Result.ERROR_OUT_OF_DEVICE_MEMORY, advice);
}
