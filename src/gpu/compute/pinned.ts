/**
 * Results that reach the caller without a copy. The device writes them to pinned host memory, which is then lent as an
 * ordinary `ArrayBuffer`, and used again once that has been collected. The memory is the host's own and only imported,
 * so a result outlives its device.
 */
import { roundUp } from '../../base/math.js';
import { VulkanError } from '../vulkan/errors.js';
import { BufferUsage, ExternalMemoryHandleType, Result } from '../vulkan/generated/constants.js';
import { nodeSupport, type Address, type Lend, type NodeSupport } from '../vulkan/node-support.js';
import { orDispose } from '../vulkan/owned.js';
import type { DeviceArray } from './array.js';
import { DeviceObject } from './device-object.js';
import type { Device } from './device.js';

/** Past either of these, the oldest loans become plain host memory, which is freed with their buffers. */
const MOST_PINNED_BYTES = 1 << 30;
const MOST_BLOCKS = 512;
/** Pinning is slow, so a pool that runs dry triples, by this much at most, and few runs pay for it. */
const MOST_GROWTH_BYTES = 512 << 20;
/** No loan comes back before a collection, and the engine starts one after some 64 MiB of buffers. */
const FIRST_BYTES = 64 << 20;
const MOST_FIRST_BLOCKS = 16;

const handleType = ExternalMemoryHandleType.HOST_ALLOCATION_EXT;

interface Means {
  readonly support: NodeSupport;
  readonly lend: Lend;
  readonly alignment: number;
}

export class PinnedBlock extends DeviceObject {
  /** The target of copies on the device. */
  readonly array: DeviceArray<Uint8Array>;
  readonly block: Address;
  /** Whether it is promised to a run, and not yet lent. */
  isReserved = false;

  constructor(
    device: Device,
    private readonly support: NodeSupport,
    readonly size: number,
    alignment: number,
  ) {
    super('pinned memory', device);
    this.block = support.blockCreate(size, alignment);
    this.array = orDispose(this, () => this.import());
  }

  get isInUse(): boolean {
    return this.isReserved || this.support.blockIsLent(this.block);
  }

  private import(): DeviceArray<Uint8Array> {
    const { device, support, size, block } = this;
    const { vk, handle } = device;
    if (!block) throw new VulkanError('vkAllocateMemory', Result.ERROR_OUT_OF_HOST_MEMORY);
    this.hold(0n, () => support.blockRelease(block));
    const pHostPointer = BigInt(support.blockAddress(block));
    const pNext = { VkExternalMemoryBufferCreateInfo: { handleTypes: handleType } };
    const buffer = this.hold(
      vk.createBuffer(handle, { pNext, size, usage: BufferUsage.TRANSFER_DST }),
      vk.destroyBuffer,
    );
    const needs = vk.getBufferMemoryRequirements(handle, buffer);
    const { memoryTypeBits } = vk.getMemoryHostPointerPropertiesEXT(handle, handleType, pHostPointer);
    const [memoryTypeIndex] = device.selectMemory(memoryTypeBits & needs.memoryTypeBits, { memory: 'readback' });
    if (memoryTypeIndex === undefined || needs.size > size)
      throw new VulkanError('vkAllocateMemory', Result.ERROR_INVALID_EXTERNAL_HANDLE);
    const info = { pNext: { VkImportMemoryHostPointerInfoEXT: { handleType, pHostPointer } }, memoryTypeIndex };
    const memory = this.hold(vk.allocateMemory(handle, { ...info, allocationSize: size }), vk.freeMemory);
    vk.bindBufferMemory(handle, buffer, memory, 0);
    return this.own(device.wrapBuffer(Uint8Array, { buffer, length: size }));
  }
}

export class PinnedPool {
  /** The least recently lent is first. */
  private readonly blocks = new Set<PinnedBlock>();
  private readonly lenders = new WeakMap<ArrayBufferLike, PinnedBlock>();
  private means?: Means | null;

  constructor(private readonly device: Device) {}

  /** The block that `bytes` starts at, if it is a loan of this pool that the device can still write to. */
  lenderOf({ buffer, byteOffset }: Uint8Array): PinnedBlock | undefined {
    const block = byteOffset === 0 ? this.lenders.get(buffer) : undefined;
    return block?.disposed ? undefined : block;
  }

  /** A block for a result, which the caller must then `lend`. Undefined where the device or runtime can lend none. */
  reserve(byteLength: number): PinnedBlock | undefined {
    if (this.means === undefined) this.means = this.findMeans();
    if (!this.means) return undefined;
    // Sizes are rounded by a sixteenth or less, so that results of neighbouring shapes share blocks.
    const size = roundUp(byteLength, Math.max(this.means.alignment, 2 ** (Math.floor(Math.log2(byteLength)) - 4)));
    const alike = [...this.blocks].filter((each) => each.size === size);
    const block = alike.findLast(({ isInUse }) => !isInUse) ?? this.grow(size, alike.length);
    if (block) block.isReserved = true;
    else if (this.blocks.size === 0) this.means = null;
    return block;
  }

  /** A large buffer prompts the engine to collect garbage, so this is best called while the device is at work. */
  lend(block: PinnedBlock, byteLength: number): Uint8Array {
    const buffer = (this.means as Means).lend(BigInt(block.block), BigInt(byteLength)) as ArrayBuffer;
    block.isReserved = false;
    if (this.blocks.delete(block)) this.blocks.add(block);
    this.lenders.set(buffer, block);
    return new Uint8Array(buffer);
  }

  /** Frees the blocks that are not on loan. */
  trim(): void {
    for (const block of this.blocks) if (!block.isInUse) block.dispose();
  }

  private findMeans(): Means | null {
    const { device } = this;
    // A worker's results are often transferred to another thread, which Node refuses for native memory.
    const isPossible = device.extensions.has('VK_EXT_external_memory_host') && !device.instance?.ledger;
    const support = isPossible ? nodeSupport() : undefined;
    const lend = support?.loadLend();
    if (!support || !lend) return null;
    const template = { pNext: { VkPhysicalDeviceExternalMemoryHostPropertiesEXT: {} } };
    const { pNext } = device.vk.getPhysicalDeviceProperties2(device.physical.handle, template);
    const alignment = pNext.VkPhysicalDeviceExternalMemoryHostPropertiesEXT.minImportedHostPointerAlignment;
    const means = { support, lend, alignment: Math.max(alignment, 1 << 16) };
    const trial = support.blockCreate(8, 8);
    const canLend = lend(BigInt(trial), 8n) !== undefined;
    support.blockRelease(trial);
    return canLend ? means : null;
  }

  private grow(size: number, present: number): PinnedBlock | undefined {
    const { support, alignment } = this.means as Means;
    const wanted = present > 0 ? 2 * present : Math.min(Math.floor(FIRST_BYTES / size), MOST_FIRST_BLOCKS);
    const spare = Math.min(MOST_GROWTH_BYTES, MOST_PINNED_BYTES - present * size);
    const count = Math.max(1, Math.min(wanted, MOST_BLOCKS / 4, Math.floor(spare / size)));
    const oldestFirst = [...this.blocks]
      .filter((block) => !block.isReserved)
      .sort((a, b) => Number(a.isInUse) - Number(b.isInUse));
    let bytes = oldestFirst.reduce((total, block) => total + block.size, count * size);
    for (const block of oldestFirst) {
      if (bytes <= MOST_PINNED_BYTES && this.blocks.size + count <= MOST_BLOCKS) break;
      bytes -= block.size;
      block.dispose();
    }
    let newest: PinnedBlock | undefined;
    try {
      for (let made = 0; made < count; made++) {
        const block = (newest = new PinnedBlock(this.device, support, size, alignment));
        this.blocks.add(block);
        block.onDispose(() => this.blocks.delete(block));
      }
    } catch (error) {
      // A driver may offer the extension and still refuse this memory. Results are then copied.
      if (!(error instanceof VulkanError)) throw error;
    }
    return newest;
  }
}
