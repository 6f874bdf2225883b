import { bytesOf } from '../../base/byte-source.js';
import { invariant } from '../../base/errors.js';
import { roundUp } from '../../base/math.js';
import { detach } from '../../host/detach.js';
import { expectInteger, UsageError } from '../vulkan/errors.js';
import { BufferUsage, DescriptorType, ObjectType, SharingMode } from '../vulkan/generated/constants.js';
import type { VkBufferCreateInfo, VkWriteDescriptorSet } from '../vulkan/generated/types.js';
import { orDispose } from '../vulkan/owned.js';
import type { Command } from './batch.js';
import { show } from './builder/types.js';
import type { Device } from './device.js';
import { subSpan, type Access } from './hazard.js';
import type { MemoryRequirements, WrappedMemory } from './memory.js';
import { Resource, type Placement, type ResourceOptions } from './resource.js';
import { finishedTask, type Task } from './task.js';
import { clearMemory, download, upload } from './transfer.js';

export type TypedArray =
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | BigInt64Array
  | BigUint64Array
  | Float32Array
  | Float64Array;

/** Such as `Float32Array`. For structures, use `Uint8Array`: raw bytes bind to a buffer of any type. */
export interface ArrayType<T extends TypedArray> {
  readonly BYTES_PER_ELEMENT: number;
  readonly name: string;
  readonly prototype: T;
  new (buffer: ArrayBuffer): TypedArray;
}

export interface ArrayOptions extends ResourceOptions {
  /** More `VkBufferUsageFlags`, beyond storage, uniform, indirect and transfer use. */
  readonly usage?: number;
  /** Skips zeroing, for an array that is written in full before it is read. */
  readonly uninitialized?: boolean;
}

/** A range of the application's `VkBuffer`. */
export interface WrappedBuffer {
  readonly buffer: bigint;
  readonly byteOffset?: number;
  /** The number of elements. */
  readonly length: number;
  readonly memory?: WrappedMemory;
}

type Source<T extends TypedArray> =
  | { readonly create: ArrayOptions }
  | { readonly wrap: WrappedBuffer }
  | { readonly viewOf: DeviceArray<T>; readonly begin: number };

const { INDIRECT_BUFFER, SHADER_DEVICE_ADDRESS, STORAGE_BUFFER, TRANSFER_DST, TRANSFER_SRC, UNIFORM_BUFFER } =
  BufferUsage;

/** More than this is quicker to copy to cached memory on the device than to read where it is not cached. */
const MOST_UNCACHED_BYTES = 16 << 10;

function bufferInfo(device: Device, byteLength: number, usage: number = 0): VkBufferCreateInfo {
  const addresses = device.hasAddresses ? SHADER_DEVICE_ADDRESS : 0;
  const families = [device.computeQueue.family, device.transferQueue.family];
  return {
    size: byteLength,
    usage: usage | addresses | STORAGE_BUFFER | UNIFORM_BUFFER | INDIRECT_BUFFER | TRANSFER_SRC | TRANSFER_DST,
    ...(device.hasSeparateQueues && { sharingMode: SharingMode.CONCURRENT, pQueueFamilyIndices: families }),
  };
}

export function arrayRequirements(device: Device, byteLength: number): MemoryRequirements {
  const buffer = device.vk.createBuffer(device.handle, bufferInfo(device, byteLength));
  const needs = device.vk.getBufferMemoryRequirements(device.handle, buffer);
  device.vk.destroyBuffer(device.handle, buffer);
  return needs;
}

/** A typed array on the device: a range of a storage buffer. */
export class DeviceArray<T extends TypedArray = TypedArray> extends Resource {
  /** The `VkBuffer`, and where this array starts in it. */
  readonly buffer: bigint;
  readonly byteOffset: number = 0;
  private mapping?: ArrayBuffer;

  /** @internal */
  constructor(
    device: Device,
    readonly type: ArrayType<T>,
    readonly length: number,
    source: Source<T>,
  ) {
    expectInteger(length, "an array's length", 1);
    super('array', device);
    if ('create' in source) {
      this.buffer = orDispose(this, () => this.create(source.create));
    } else if ('wrap' in source) {
      const { buffer, byteOffset = 0, memory } = source.wrap;
      [this.buffer, this.byteOffset] = [buffer, byteOffset];
      this.wrapped(buffer, memory);
      this.span = subSpan(this.span, byteOffset, this.byteLength);
    } else {
      const { viewOf: whole, begin } = source;
      const offset = begin * type.BYTES_PER_ELEMENT;
      whole.own(this);
      [this.buffer, this.byteOffset] = [whole.buffer, whole.byteOffset + offset];
      this.placement = whole.placement && { ...whole.placement, offset: whole.placement.offset + offset };
      this.span = subSpan(whole.span, offset, this.byteLength);
    }
  }

  get byteLength(): number {
    return this.length * this.type.BYTES_PER_ELEMENT;
  }

  get isHostVisible(): boolean {
    return this.placement?.memory.isHostVisible ?? false;
  }

  /** The device address of the first element. */
  get address(): bigint {
    this.assertLive();
    const { vk, handle, hasAddresses } = this.device;
    if (!hasAddresses) throw new UsageError('this device was not given the bufferDeviceAddress feature');
    return vk.getBufferDeviceAddress(handle, { buffer: this.buffer }) + BigInt(this.byteOffset);
  }

  /**
   * The elements themselves, for an array in `host`, `upload`, `readback` or `unified` memory. Wait for the work that
   * uses the array before you touch them. Disposing the array empties the view.
   */
  get data(): T {
    this.assertLive();
    this.device.scheduler.assertWorking();
    const kind = this.placement?.memory.kind ?? 'wrapped';
    if (['device', 'deviceOnly', 'wrapped'].includes(kind)) {
      throw new UsageError(`an array in ${kind} memory is not mapped: use read and write, or ask for host memory`);
    }
    return new this.type(this.map()) as T;
  }

  /** The elements from `begin` up to `end`. It binds and copies like any array, and ends with this one. */
  view(begin: number, end: number = this.length): DeviceArray<T> {
    this.assertLive();
    expectInteger(begin, 'the start of a view', 0, this.length - 1);
    expectInteger(end, 'the end of a view', begin + 1, this.length);
    return new DeviceArray(this.device, this.type, end - begin, { viewOf: this, begin });
  }

  /**
   * Replaces all elements or, given `offset`, those from there on. The values are taken at once, and later work sees
   * them whether or not the task is awaited.
   */
  write(values: T | readonly T[number][], offset?: number): Task {
    this.assertHostMayCopy();
    const bytes = bytesOf(toTypedArray(this.type, values));
    const part = this.partFor('write', values.length, offset);
    if (part.isReachable('write')) return part.briefly(this, () => finishedTask(() => part.storeMapped(bytes)));
    return part.briefly(this, () => upload(part, bytes));
  }

  /** Returns all elements, in a new array or in `into`. Given `offset`, fills `into` from there on. */
  read(into?: T, offset?: number): Task<T> {
    this.assertHostMayCopy();
    if (into !== undefined) expectType(this.type, into);
    const result = into ?? (new this.type(new ArrayBuffer(this.byteLength)) as T);
    const part = this.partFor('read', result.length, offset);
    if (!part.isReachable('read')) return part.briefly(this, () => download(part, bytesOf(result), () => result));
    this.device.scheduler.checkResults?.();
    part.briefly(this, () => part.loadMapped(bytesOf(result)));
    return finishedTask(() => result);
  }

  writeSync(values: T | readonly T[number][], offset?: number): void {
    this.write(values, offset).result();
  }

  readSync(into?: T, offset?: number): T {
    return this.read(into, offset).result();
  }

  /** Copies into an array of the same type and length, on the device. Use views for ranges. */
  copyTo(target: DeviceArray<T>): Task {
    return this.device.batch().copy(this, target).runOnce();
  }

  /** @internal Writes to mapped memory at once, whatever the device is doing. */
  storeMapped(bytes: Uint8Array, at: number = 0): void {
    const { memory, offset } = this.placement as Required<Placement>;
    invariant(at + bytes.length <= this.byteLength, 'a write runs past its array');
    memory.store(offset + at, bytes);
  }

  /** @internal Also serves the end of work that used this array: its memory outlives its disposal until then. */
  loadMapped(into: Uint8Array = new Uint8Array(this.byteLength), at: number = 0): Uint8Array {
    const { memory, offset } = this.placement as Required<Placement>;
    invariant(at + into.length <= this.byteLength, 'a read runs past its array');
    return memory.load(offset + at, into);
  }

  /** @internal */
  override descriptor(type: number): VkWriteDescriptorSet | undefined {
    if (type !== DescriptorType.STORAGE_BUFFER && type !== DescriptorType.UNIFORM_BUFFER) return undefined;
    const { limits } = this.device;
    const [alignment, largest] =
      type === DescriptorType.STORAGE_BUFFER
        ? [limits.minStorageBufferOffsetAlignment, limits.maxStorageBufferRange]
        : [limits.minUniformBufferOffsetAlignment, limits.maxUniformBufferRange];
    if (this.byteOffset % alignment !== 0) {
      throw new UsageError(`a bound view must start at a multiple of ${alignment} bytes, not at ${this.byteOffset}`);
    }
    if (this.byteLength > largest) {
      throw new UsageError(
        `this device binds at most ${largest} bytes, not ${this.byteLength}: bind views of the array`,
      );
    }
    return { pBufferInfo: [{ buffer: this.buffer, offset: this.byteOffset, range: this.byteLength }] };
  }

  /** @internal */
  fillCommand(value: T[number]): Command {
    const size = this.type.BYTES_PER_ELEMENT;
    const element = bytesOf(toTypedArray(this.type, [value]));
    const pattern = new Uint32Array(Uint8Array.from({ length: 8 }, (_, index) => element[index % size]).buffer);
    if (pattern[0] !== pattern[1]) throw new UsageError(`a fill repeats 32 bits, which cannot make ${value}`);
    if (this.byteOffset % 4 !== 0 || this.byteLength % 4 !== 0) {
      throw new UsageError('a filled range must start and end at multiples of 4 bytes');
    }
    return {
      uses: [{ resource: this, access: 'write' }],
      record: (commandBuffer) =>
        this.device.vk.cmdFillBuffer(commandBuffer, this.buffer, this.byteOffset, this.byteLength, pattern[0]),
    };
  }

  private create(options: ArrayOptions): bigint {
    const { device } = this;
    const { vk } = device;
    const buffer = this.hold(
      vk.createBuffer(device.handle, bufferInfo(device, this.byteLength, options.usage)),
      vk.destroyBuffer,
    );
    const needs = vk.getBufferMemoryRequirements(device.handle, buffer);
    const padded = options.at ? needs : { ...needs, size: roundUp(needs.size, needs.alignment) };
    vk.bindBufferMemory(device.handle, buffer, ...this.place(padded, options, 'linear'));
    this.span = subSpan(this.span, 0, this.byteLength);
    device.label(ObjectType.BUFFER, buffer, options.name);
    if (this.hasOwnMemory && !options.uninitialized) clearMemory(this.placement?.memory);
    return buffer;
  }

  private map(): ArrayBuffer {
    if (this.mapping === undefined) {
      const { memory, offset } = this.placement as Required<Placement>;
      const mapping = (this.mapping = memory.map(offset, this.byteLength));
      this.onDispose(() => detach(mapping));
    }
    return this.mapping;
  }

  private isReachable(access: Access): boolean {
    const isQuick = access === 'write' || this.byteLength <= MOST_UNCACHED_BYTES || this.placement?.memory.isCached;
    return this.isHostVisible && !!isQuick && this.device.scheduler.isFree([{ span: this.span, access }]);
  }

  /** The part that a transfer of `count` elements covers. */
  private partFor(action: 'read' | 'write', count: number, offset: number | undefined): DeviceArray<T> {
    if (offset !== undefined) expectInteger(offset, 'an offset', 0, this.length);
    if (offset === undefined ? count !== this.length : count === 0 || offset + count > this.length) {
      const where = offset === undefined ? '' : ` at ${offset}`;
      const advice = offset === undefined && count > 0 && count < this.length ? ': give an offset to copy a part' : '';
      const sides = action === 'write' ? 'to' : 'from';
      throw new UsageError(`cannot ${action} ${count} elements${where} ${sides} an array of ${this.length}${advice}`);
    }
    return count === this.length ? this : this.view(offset ?? 0, (offset ?? 0) + count);
  }

  /** Runs `work`, and then drops this array if it is only a view of `whole`. */
  private briefly<R>(whole: DeviceArray<T>, work: () => R): R {
    try {
      return work();
    } finally {
      if (whole !== this) this.dispose();
    }
  }
}

function expectType(type: ArrayType<TypedArray>, values: ArrayBufferView): void {
  // By tag, since `instanceof` fails across realms and a Node Buffer should pass as a Uint8Array.
  const name = (values as TypedArray)[Symbol.toStringTag] as string | undefined;
  if (name !== type.name)
    throw new UsageError(`expected a ${type.name}, but got ${name ? `a ${name}` : typeof values}`);
}

/** A fraction rounds to a float type. Any other value is kept exactly, or refused. */
function listToArray<T extends TypedArray>(type: ArrayType<T>, values: readonly unknown[]): T {
  const array = new type(new ArrayBuffer(values.length * type.BYTES_PER_ELEMENT));
  const [isFloat, isBig] = ['Float', 'Big'].map((prefix) => type.name.startsWith(prefix));
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    const number = ['number', 'bigint', 'boolean'].includes(typeof value) ? Number(value) : undefined;
    if (number !== undefined && (isFloat || Number.isInteger(number))) {
      const given = isBig ? BigInt(value as bigint) : number;
      array[i] = given;
      if (isFloat ? Number.isFinite(array[i]) === Number.isFinite(number) : array[i] === given) continue;
    }
    throw new UsageError(`element ${i} is ${show(value)}, which a ${type.name} cannot hold`);
  }
  return array as T;
}

export function toTypedArray<T extends TypedArray>(type: ArrayType<T>, values: T | readonly T[number][]): T {
  if (Array.isArray(values)) return listToArray(type, values);
  expectType(type, values as T);
  return values as T;
}
