import { UnsupportedError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import { missingLayersRemedy } from '../../host/package.js';
import { bindCommands, type CommandLookup } from '../vulkan/commands.js';
import { expectInteger } from '../vulkan/errors.js';
import { QueueFlags } from '../vulkan/generated/constants.js';
import type { VulkanCommands } from '../vulkan/generated/types.js';
import { DEVICE_OPTIONS, entryPointsOf, Instance, type InstanceOptions } from '../vulkan/instance.js';
import { commandLookup, defaultLoader, type EntryPoints } from '../vulkan/loader.js';
import {
  createLogicalDevice,
  createLogicalDeviceAsync,
  describeWrappedDevice,
  type DeviceHandles,
  type LogicalDevice,
  type LogicalDeviceOptions,
} from '../vulkan/logical-device.js';
import { wakeDrivers } from '../vulkan/machine.js';
import { checkOptions } from '../vulkan/options.js';
import { orDispose, Owned } from '../vulkan/owned.js';
import {
  describePhysicalDevice,
  selectDevice,
  type DeviceKind,
  type PhysicalDevice,
} from '../vulkan/physical-device.js';
import { createAliased, type Aliased, type AliasSpec } from './aliasing.js';
import {
  arrayRequirements,
  DeviceArray,
  toTypedArray,
  type ArrayOptions,
  type ArrayType,
  type TypedArray,
  type WrappedBuffer,
} from './array.js';
import { Batch } from './batch.js';
import { settleAtExit } from './exit.js';
import type { ImageSpec } from './image-spec.js';
import { Image, type WrappedImage } from './image.js';
import { MemoryPool } from './memory-pool.js';
import { Memory, selectMemoryTypes, type MemoryOptions, type MemoryRequirements } from './memory.js';
import { PinnedPool } from './pinned.js';
import { Program, type ProgramOptions } from './program.js';
import { Queue } from './queue.js';
import type { ResourceOptions } from './resource.js';
import { Scheduler } from './scheduler.js';
import type { ShaderCode } from './shader-code.js';
import { Tensor, type TensorSpec, type WrappedTensor } from './tensor.js';
import { clearMemory } from './transfer.js';

export interface DeviceOptions extends InstanceOptions, LogicalDeviceOptions {
  /** An instance to share. Otherwise the device makes one of its own, from the other options. */
  readonly instance?: Instance;
}

/** How Scoria's layers name themselves among a device's tools. */
const OWN_LAYER = /Scoria/;

/**
 * A logical Vulkan device, and the maker of everything that lives on one. Work takes effect in the order in which it is
 * submitted. Disposing the device waits for its work and frees all that was made on it.
 */
export class Device extends Owned {
  /** The `VkDevice`. */
  readonly handle: bigint;
  /** The raw commands of the device and its instance. */
  readonly vk: VulkanCommands;
  readonly computeQueue: Queue;
  /** The compute queue again, unless the device has a family that is meant for transfers. */
  readonly transferQueue: Queue;
  /** @internal A second transfer queue, or else the compute queue. Copies to the device never wait behind those from it. */
  readonly uploadQueue: Queue;
  readonly extensions: ReadonlySet<string>;
  /** The enabled features, by their names in Vulkan's feature structures. */
  readonly features: ReadonlySet<string>;
  /** @internal */
  readonly lookup: CommandLookup;
  /** @internal */
  readonly scheduler: Scheduler;
  /** @internal */
  readonly pool = new MemoryPool(this);
  /** @internal */
  readonly pinned = new PinnedPool(this);
  private mlFacts?: { readonly maxTensorBytes: number; readonly usesOwnLayers: boolean };

  private constructor(
    /** @internal The `VkInstance`. */
    readonly instanceHandle: bigint,
    readonly physical: PhysicalDevice,
    logical: LogicalDevice,
    private readonly entryPoints: EntryPoints,
    /** Absent where the device is the application's. */
    readonly instance?: Instance,
  ) {
    super('device', instance);
    this.handle = logical.handle;
    this.lookup = commandLookup(entryPoints, instanceHandle, logical.handle);
    this.vk = bindCommands(this.lookup, instance?.ledger);
    this.extensions = logical.extensions;
    this.features = logical.features;
    const queues: Queue[] = [];
    this.scheduler = new Scheduler(queues);
    this.onDispose(() => this.destroy());
    orDispose(this, () => {
      for (const choice of [logical.compute, logical.transfer, logical.upload])
        if (choice) queues.push(new Queue(this, choice));
    });
    this.computeQueue = queues[0];
    this.transferQueue = queues[1] ?? queues[0];
    this.uploadQueue = queues[2] ?? queues[0];
    settleAtExit(this);
  }

  /** Opens the best device, or the one that `options.device` names. Each call makes a logical device of its own. */
  static open(options: DeviceOptions = {}): Device {
    checkOptions(options, DEVICE_OPTIONS);
    options.instance?.assertLive();
    const instance = options.instance ?? new Instance(options);
    try {
      const physical = selectDevice(instance.devices, options.device ?? instance.options.device);
      return Device.on(instance, physical, createLogicalDevice(instance, physical, options), options);
    } catch (error) {
      if (!options.instance) instance.dispose();
      throw error;
    }
  }

  /** @internal As `open`, with the driver's slow steps on another thread. */
  static async openAsync(options: DeviceOptions = {}): Promise<Device> {
    if (options.instance) return Device.open(options);
    const instance = await wakeDrivers(() => new Instance(options));
    try {
      const physical = selectDevice(instance.devices, options.device);
      return Device.on(instance, physical, await createLogicalDeviceAsync(instance, physical, options), options);
    } catch (error) {
      instance.dispose();
      throw error;
    }
  }

  private static on(
    instance: Instance,
    physical: PhysicalDevice,
    logical: LogicalDevice,
    options: DeviceOptions,
  ): Device {
    const device = new Device(instance.handle, physical, logical, instance.chain.top, instance);
    if (!options.instance) device.afterDispose(() => instance.dispose());
    return device;
  }

  /** Borrows the application's device and queue. Disposing the result frees only what was made through it. */
  static wrap(handles: DeviceHandles): Device {
    const { getInstanceProcAddr, getDeviceProcAddr } = handles;
    const entry =
      getInstanceProcAddr && getDeviceProcAddr
        ? { getInstanceProcAddr, getDeviceProcAddr }
        : (entryPointsOf(handles.instance) ?? defaultLoader());
    const vk = bindCommands(commandLookup(entry, handles.instance));
    const index = vk.enumeratePhysicalDevices(handles.instance).indexOf(handles.physicalDevice);
    expectInteger(index, "the physical device's index in its instance", 0);
    const physical = describePhysicalDevice(vk, handles.physicalDevice, index);
    const lookup = commandLookup(entry, handles.instance, handles.device);
    return new Device(handles.instance, physical, describeWrappedDevice(vk, physical, handles, lookup), entry);
  }

  /** The raw objects, as `Device.wrap` takes them. Native code must find its commands through the two entry points. */
  get handles(): DeviceHandles {
    const { instanceHandle: instance, physical, handle: device, computeQueue, extensions, features } = this;
    const { handle: queue, family: queueFamilyIndex } = computeQueue;
    const enabled = { extensions: [...extensions], features: [...features] };
    const { getInstanceProcAddr, getDeviceProcAddr } = this.entryPoints;
    const objects = { instance, physicalDevice: physical.handle, device, queueFamilyIndex, queue };
    return { ...objects, ...enabled, getInstanceProcAddr, getDeviceProcAddr };
  }

  get name(): string {
    return this.physical.name;
  }

  get kind(): DeviceKind {
    return this.physical.kind;
  }

  get limits(): PhysicalDevice['properties']['limits'] {
    return this.physical.properties.limits;
  }

  get memoryProperties(): PhysicalDevice['memoryProperties'] {
    return this.physical.memoryProperties;
  }

  get hasSeparateQueues(): boolean {
    return this.transferQueue !== this.computeQueue;
  }

  /** Whether the device has tensors and data graphs, from its driver or from layers. */
  get supportsMl(): boolean {
    return this.extensions.has('VK_ARM_tensors') && this.extensions.has('VK_ARM_data_graph');
  }

  /** @internal Whether Scoria's layers are what provides them. */
  get usesOwnLayers(): boolean {
    return this.supportsMl && this.queryMl().usesOwnLayers;
  }

  /** @internal */
  get maxTensorBytes(): number {
    return this.supportsMl ? this.queryMl().maxTensorBytes : 0;
  }

  /** @internal Whether the compute queue also takes graphics commands. */
  get canDraw(): boolean {
    return (this.physical.queueFamilies[this.computeQueue.family].queueFlags & QueueFlags.GRAPHICS) !== 0;
  }

  /** @internal Zero where the compute queue has no timestamps. */
  get timestampBits(): number {
    return this.physical.queueFamilies[this.computeQueue.family].timestampValidBits;
  }

  /** @internal */
  get hasAddresses(): boolean {
    return this.features.has('bufferDeviceAddress');
  }

  /** An array of zeros, of given values, or of `length` values computed from their index. */
  array<T extends TypedArray>(
    type: ArrayType<T>,
    contents: number | T | readonly T[number][] | { readonly length: number; value(index: number): T[number] },
    options: ArrayOptions = {},
  ): DeviceArray<T> {
    if (typeof contents === 'number') return new DeviceArray(this, type, contents, { create: options });
    const listed = 'value' in contents ? range(contents.length).map((index) => contents.value(index)) : contents;
    const values = toTypedArray(type, listed);
    const array = new DeviceArray(this, type, values.length, { create: { ...options, uninitialized: true } });
    orDispose(array, () => array.write(values));
    return array;
  }

  tensor(spec: TensorSpec, options: ResourceOptions = {}): Tensor {
    return new Tensor(this, spec, options);
  }

  image(spec: ImageSpec, options: ResourceOptions = {}): Image {
    return new Image(this, { create: spec, options });
  }

  /** Resources that share their memory. A tensor that lies on an image takes the image's tiling and row pitch. */
  aliased<const Specs extends readonly AliasSpec[]>(
    specs: Specs,
    options: MemoryOptions = {},
  ): { -readonly [Index in keyof Specs]: Aliased<Specs[Index]> } {
    this.assertLive();
    return createAliased(this, specs, options) as never;
  }

  /** Zeroed memory of its own, in which to place resources with their `at` option. */
  allocate(needs: number | MemoryRequirements, options: MemoryOptions = {}): Memory {
    this.assertLive();
    expectInteger(typeof needs === 'number' ? needs : needs.size, 'the size of memory', 1);
    const requirements = typeof needs === 'number' ? arrayRequirements(this, needs) : needs;
    const memory = new Memory(this, requirements, options, 'dedicated');
    orDispose(memory, () => clearMemory(memory));
    return memory;
  }

  /** @internal The indices of the memory types that serve a resource with these `memoryTypeBits`, best first. */
  selectMemory(memoryTypeBits: number, options: MemoryOptions = {}): number[] {
    return selectMemoryTypes(this, memoryTypeBits, options);
  }

  wrapBuffer<T extends TypedArray>(type: ArrayType<T>, buffer: WrappedBuffer): DeviceArray<T> {
    return new DeviceArray(this, type, buffer.length, { wrap: buffer });
  }

  wrapTensor(tensor: WrappedTensor): Tensor {
    return new Tensor(this, tensor);
  }

  wrapImage(image: WrappedImage): Image {
    return new Image(this, { wrap: image });
  }

  /** Compiles a kernel. Its bindings and push constants are read from its code, and each dispatch is checked. */
  program(code: ShaderCode, options?: ProgramOptions): Program {
    return new Program(this, code, options);
  }

  batch(): Batch {
    return new Batch(this);
  }

  /** Resolves once all work that has been submitted is over. */
  async idle(): Promise<void> {
    const pending = this.scheduler.queues.flatMap(({ inFlight }) => inFlight.slice(-1));
    await Promise.all(pending.map((last) => last.queue.waitAsync(last)));
    this.scheduler.assertWorking();
    this.scheduler.checkResults?.();
  }

  idleSync(): void {
    this.scheduler.drain();
    this.scheduler.assertWorking();
    this.scheduler.checkResults?.();
  }

  /** @internal Names an object for validation messages and frame captures. */
  label(objectType: number, objectHandle: bigint, name: string | undefined): void {
    if (name === undefined || !this.instance?.extensions.has('VK_EXT_debug_utils')) return;
    this.vk.setDebugUtilsObjectNameEXT(this.handle, { objectType, objectHandle, pObjectName: name });
  }

  /** @internal */
  assertMl(): void {
    this.assertLive();
    if (this.supportsMl) return;
    const advice = this.instance ? `to get the layers, ${missingLayersRemedy()}` : 'enable them, under the ML layers';
    throw new UnsupportedError(`this device has no VK_ARM_tensors and VK_ARM_data_graph: ${advice}`);
  }

  private queryMl(): NonNullable<typeof this.mlFacts> {
    const { vk, physical } = this;
    const template = { pNext: { VkPhysicalDeviceTensorPropertiesARM: {} } };
    return (this.mlFacts ??= {
      maxTensorBytes: vk.getPhysicalDeviceProperties2(physical.handle, template).pNext
        .VkPhysicalDeviceTensorPropertiesARM.maxTensorSize,
      usesOwnLayers: vk
        .getPhysicalDeviceToolProperties(physical.handle)
        .some(({ name, description }) => OWN_LAYER.test(name + description)),
    });
  }

  private destroy(): void {
    const { scheduler, instance } = this;
    scheduler.drain();
    const destroy = (): void => {
      this.pool.trim();
      for (const queue of scheduler.queues) queue.destroy();
      if (instance) this.vk.destroyDevice(this.handle);
    };
    // A pool thread may not yet have returned from its wait, and needs its fence until it has.
    const waits = scheduler.queues.flatMap(({ threadWait }) => threadWait ?? []);
    // Nothing is in flight, so this runs at once unless a thread is still compiling a pipeline.
    let isFree = false;
    const freed = new Promise<void>((resolve) => scheduler.afterPendingWork(() => resolve(void (isFree = true))));
    if (!isFree) waits.push(freed);
    else this.pool.trim();
    if (waits.length === 0) return destroy();
    const destroyed = Promise.all(waits).then(destroy);
    instance?.holdUntil(destroyed);
  }
}
