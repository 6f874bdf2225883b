import { expectInteger, UsageError } from '../vulkan/errors.js';
import type { VkWriteDescriptorSet } from '../vulkan/generated/types.js';
import { DeviceObject } from './device-object.js';
import { subSpan, type Span } from './hazard.js';
import type { PoolClass } from './memory-pool.js';
import { Memory, type MemoryOptions, type MemoryRequirements, type WrappedMemory } from './memory.js';

export interface Placement {
  readonly memory: Memory;
  /** The offset in bytes, 0 by default. */
  readonly offset?: number;
}

export interface ResourceOptions extends MemoryOptions {
  /** Places the resource in existing memory, whose bytes it then shows. Otherwise it gets its own, zeroed. */
  readonly at?: Placement;
  /** Chooses the place once the needs are known. Disposing the resource leaves that memory alone. */
  readonly allocator?: (requirements: MemoryRequirements) => Placement;
  /** A name for validation messages and frame captures. */
  readonly name?: string;
}

/** What a kernel or a graph can be bound to: an array, a tensor or an image. */
export abstract class Resource extends DeviceObject {
  /** @internal Absent for a wrapped object. */
  placement?: Required<Placement>;
  /** @internal Present for a wrapped object whose memory was given. */
  wrappedMemory?: WrappedMemory;
  /** @internal */
  span!: Span;
  private ownMemory?: Memory;

  /** @internal The members of a write that binds this resource as a descriptor of `type`, or undefined if it cannot be. */
  abstract descriptor(type: number): VkWriteDescriptorSet | undefined;

  /** @internal Records what must come before, and after, a command that uses this resource. */
  enter(_commandBuffer: bigint): void {}
  /** @internal */
  leave(_commandBuffer: bigint): void {}

  /** @internal */
  protected get hasOwnMemory(): boolean {
    return this.ownMemory !== undefined;
  }

  /** @internal Finds memory, and returns the `VkDeviceMemory` and offset to bind. */
  protected place(needs: MemoryRequirements, options: ResourceOptions, poolClass: PoolClass): [bigint, number] {
    const chosen = options.at ?? options.allocator?.(needs);
    if (chosen === undefined) this.ownMemory = new Memory(this.device, needs, options, poolClass);
    this.afterDispose(() => this.ownMemory?.dispose());
    const { memory, offset = 0 } = chosen ?? { memory: this.ownMemory as Memory };
    checkPlacement(this, needs, { memory, offset });
    memory.own(this);
    this.placement = { memory, offset };
    this.span = subSpan(memory.span, offset, needs.size);
    return [memory.handle, memory.offset + offset];
  }

  /** @internal */
  protected wrapped(handle: bigint, memory?: WrappedMemory): void {
    this.wrappedMemory = memory;
    const { handle: space = handle, offset = 0, size = Infinity } = memory ?? {};
    this.span = { space, start: offset, end: offset + size, crossesQueues: false };
  }

  /** @internal */
  protected assertHostMayCopy(): void {
    this.assertLive();
    if (this.placement?.memory.kind === 'deviceOnly') {
      throw new UsageError(`this ${this.noun} is in deviceOnly memory, which only kernels can reach`);
    }
  }
}

export function checkPlacement(user: DeviceObject, needs: MemoryRequirements, place: Required<Placement>): void {
  const { memory, offset } = place;
  memory.assertUsableOn(user.device);
  expectInteger(offset, 'an offset into memory', 0);
  if ((memory.offset + offset) % needs.alignment !== 0) {
    throw new UsageError(`this ${user.noun} needs an offset that is a multiple of ${needs.alignment}, not ${offset}`);
  }
  if (offset + needs.size > memory.byteLength) {
    throw new UsageError(`this ${user.noun} needs ${needs.size} bytes at ${offset}, in memory of ${memory.byteLength}`);
  }
  if (!memory.suits(needs.memoryTypeBits)) {
    throw new UsageError(`this ${user.noun} cannot be placed in memory of type ${memory.typeIndex}`);
  }
}
