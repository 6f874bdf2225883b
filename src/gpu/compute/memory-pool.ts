/** Drivers allocate slowly and only a few thousand times, so small resources are cut from shared blocks. */
import { roundUp } from '../../base/math.js';
import { MemoryAllocate, MemoryProperty } from '../vulkan/generated/constants.js';
import type { Device } from './device.js';

const BLOCK_BYTES = 32 << 20;
const LARGEST_POOLED = BLOCK_BYTES / 4;
const WHOLE_SIZE = 2n ** 64n - 1n;

/** Resources of one class share blocks, which spares them `bufferImageGranularity`. `dedicated` ones share none. */
export type PoolClass = 'linear' | 'linearImage' | 'opaque' | 'dedicated';

interface Gap {
  start: number;
  end: number;
}

export interface PoolBlock {
  readonly handle: bigint;
  readonly typeIndex: number;
  readonly poolClass: PoolClass;
  readonly size: number;
  /** The block's address on the host, if it is mapped. */
  readonly mapped?: bigint;
  /** The free ranges, in order and never adjacent. */
  readonly gaps: Gap[];
}

export interface Allocation {
  readonly block: PoolBlock;
  readonly offset: number;
  readonly size: number;
}

export function aliasesInReplayableMemory({ physical, features }: Device): boolean {
  return physical.compressesLinearImages && features.has('bufferDeviceAddressCaptureReplay');
}

export class MemoryPool {
  private readonly blocks = new Set<PoolBlock>();

  constructor(private readonly device: Device) {}

  /** How many `VkDeviceMemory` objects the pool holds. */
  get blockCount(): number {
    return this.blocks.size;
  }

  allocate(typeIndex: number, asked: PoolClass, size: number, alignment: number): Allocation {
    const poolClass = size > LARGEST_POOLED ? 'dedicated' : asked;
    for (const block of this.siblings(typeIndex, poolClass)) {
      const allocation = cut(block, size, alignment);
      if (allocation) return allocation;
    }
    const block = this.newBlock(typeIndex, poolClass, poolClass === 'dedicated' ? size : BLOCK_BYTES);
    return cut(block, size, alignment) as Allocation;
  }

  release({ block, offset, size }: Allocation): void {
    const { gaps } = block;
    const following = gaps.findIndex((gap) => gap.start > offset);
    const at = following < 0 ? gaps.length : following;
    gaps.splice(at, 0, { start: offset, end: offset + size });
    for (const left of [at, at - 1]) {
      if (gaps[left] && gaps[left].end === gaps[left + 1]?.start) gaps[left].end = gaps.splice(left + 1, 1)[0].end;
    }
    // One empty block is kept, or a loop that makes and drops one array would allocate every time.
    const hasSpare = this.siblings(block.typeIndex, block.poolClass).some((other) => other !== block && isEmpty(other));
    if (isEmpty(block) && (block.poolClass === 'dedicated' || hasSpare)) this.free(block);
  }

  /** Returns the empty blocks to the driver. */
  trim(): void {
    for (const block of this.blocks) if (isEmpty(block)) this.free(block);
  }

  private siblings(typeIndex: number, poolClass: PoolClass): PoolBlock[] {
    if (poolClass === 'dedicated') return [];
    return [...this.blocks].filter((block) => block.typeIndex === typeIndex && block.poolClass === poolClass);
  }

  private newBlock(typeIndex: number, poolClass: PoolClass, size: number): PoolBlock {
    const { vk, handle: device, memoryProperties, hasAddresses } = this.device;
    // Only a block of its own can hold aliased resources.
    const isReplayable = poolClass === 'dedicated' && aliasesInReplayableMemory(this.device);
    const flags = MemoryAllocate.DEVICE_ADDRESS | (isReplayable ? MemoryAllocate.DEVICE_ADDRESS_CAPTURE_REPLAY : 0);
    const pNext = { VkMemoryAllocateFlagsInfo: hasAddresses ? { flags } : undefined };
    const handle = vk.allocateMemory(device, { pNext, allocationSize: size, memoryTypeIndex: typeIndex });
    const coherent = MemoryProperty.HOST_VISIBLE | MemoryProperty.HOST_COHERENT;
    const isVisible = (memoryProperties.memoryTypes[typeIndex].propertyFlags & coherent) === coherent;
    try {
      const mapped = isVisible ? vk.mapMemory(device, handle, 0, WHOLE_SIZE, 0) : undefined;
      const block = { handle, typeIndex, poolClass, size, mapped, gaps: [{ start: 0, end: size }] };
      this.blocks.add(block);
      return block;
    } catch (error) {
      vk.freeMemory(device, handle);
      throw error;
    }
  }

  private free(block: PoolBlock): void {
    this.blocks.delete(block);
    this.device.vk.freeMemory(this.device.handle, block.handle);
  }
}

function isEmpty({ gaps, size }: PoolBlock): boolean {
  return gaps.length === 1 && gaps[0].end - gaps[0].start === size;
}

/** First fit. */
function cut(block: PoolBlock, size: number, alignment: number): Allocation | undefined {
  const index = block.gaps.findIndex((gap) => roundUp(gap.start, alignment) + size <= gap.end);
  if (index < 0) return undefined;
  const { start, end } = block.gaps[index];
  const offset = roundUp(start, alignment);
  const remains = [
    { start, end: offset },
    { start: offset + size, end },
  ];
  block.gaps.splice(index, 1, ...remains.filter((gap) => gap.end > gap.start));
  return { block, offset, size };
}
