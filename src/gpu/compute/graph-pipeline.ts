/** A `VK_ARM_data_graph` pipeline of any kind, and the sessions that give it working memory. */
import { GraphError, UnsupportedError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import type { DeviceProfile } from '../../compiler/plan/device.js';
import type { Plan, StepInfo } from '../../compiler/plan/plan.js';
import { createOnThread } from '../vulkan/commands.js';
import { withEnvironment, type Environment } from '../vulkan/environment.js';
import { OutOfMemoryError, VulkanError } from '../vulkan/errors.js';
import {
  DataGraphPipelineProperty,
  DataGraphPipelineSessionBindPoint,
  ImageLayout,
  ObjectType,
  PipelineBindPoint,
  PipelineCreate2,
  ShaderStage,
} from '../vulkan/generated/constants.js';
import type {
  VkDataGraphPipelineCreateInfoARM,
  VkDataGraphPipelineDispatchInfoARM,
  VkDataGraphPipelineResourceInfoARM,
  VkDataGraphPipelineSessionCreateInfoARM,
} from '../vulkan/generated/types.js';
import { orDispose, type Owned } from '../vulkan/owned.js';
import type { DeviceArray } from './array.js';
import type { Command, Dispatchable } from './batch.js';
import { DeviceObject } from './device-object.js';
import type { Device } from './device.js';
import { subSpan } from './hazard.js';
import { Memory, type MemoryRequirements } from './memory.js';
import { cacheHandle, watchCache, type PipelineOptions } from './pipeline-cache.js';
import { PipelineLayout, type Binding, type DescriptorSlot } from './pipeline-layout.js';
import { checkPlacement, type Placement } from './resource.js';
import { describeTensor, type TensorLayout } from './tensor.js';

/** Properties that Scoria's layer adds; Arm's has the profile too. Each is JSON. */
export const LayerProperty = { PROFILE: 0x7ffffffe, PLAN: 0x7ffffffd, DEVICE_PROFILE: 0x7ffffffc } as const;

/** One kernel in one run. `pipeline_index` is its step in the plan. */
export interface ProfileSample extends Partial<StepInfo> {
  readonly submission: number;
  readonly graph_dispatch: number;
  readonly pipeline_index: number;
  readonly pipeline_kind: string;
  readonly operator_name: string;
  readonly time_ms: number;
}

/** The layer's profiling JSON, which has Arm's form. */
export interface GraphProfile {
  readonly timestamp_period_ns: number;
  readonly samples: readonly ProfileSample[];
  readonly by_operator: readonly Readonly<Record<string, string | number>>[];
}

export interface GraphResource extends Omit<DescriptorSlot, 'count'> {
  readonly arrayElement?: number;
  /** Absent for an image. */
  readonly tensor?: TensorLayout;
}

export interface GraphPipelineOptions extends PipelineOptions {
  readonly resources: readonly GraphResource[];
  /** What the pipeline runs: a shader module with its constants, a single node, or an identifier. */
  readonly chain: VkDataGraphPipelineCreateInfoARM['pNext'];
  /** More `VkPipelineCreateFlags2`. */
  readonly flags?: bigint;
  /** The layer's `SCORIA_*` and `VMEL_*` variables, for this pipeline alone. */
  readonly settings?: Environment;
}

const LATER = Symbol('later');

/** The layers keep each tensor in a storage buffer's descriptor, and a driver may crash on more than it allows. */
function checkTensorCount({ name, limits }: Device, resources: readonly GraphResource[]): void {
  const [count, most] = [resources.filter(({ tensor }) => tensor).length, limits.maxPerStageDescriptorStorageBuffers];
  if (count > most)
    throw new UnsupportedError(
      `the graph has ${count} inputs and outputs, and the driver of ${name} allows ${most}: try a newer one`,
    );
}

export class GraphPipeline extends DeviceObject {
  /** @internal */
  readonly layout: PipelineLayout;
  private pipeline = 0n;

  /** @internal `later` is for `createAsync` alone. */
  constructor(device: Device, options: GraphPipelineOptions, later?: typeof LATER) {
    device.assertMl();
    checkTensorCount(device, options.resources);
    super('graph pipeline', device);
    const createLayout = (): PipelineLayout => new PipelineLayout(device, slotsOf(options.resources), ShaderStage.ALL);
    this.layout = this.own(orDispose(this, createLayout));
    if (later === LATER) return;
    orDispose(this, () => {
      const { info, cache, environment, adopt } = this.describe(options);
      const create = (): bigint[] => device.vk.createDataGraphPipelinesARM(device.handle, 0n, cache, [info]);
      adopt(explained(device, () => withEnvironment(environment, create))[0]);
    });
  }

  /** @internal Compiles on another thread. What `options` point to must stay as it is until the promise settles. */
  static async createAsync(device: Device, options: GraphPipelineOptions): Promise<GraphPipeline> {
    // Another layer reads its settings from the environment, which can be changed only around a blocking call.
    if (!device.usesOwnLayers && Object.keys(options.settings ?? {}).length > 0) return new this(device, options);
    const pipeline = new this(device, options, LATER);
    try {
      const { info, cache, adopt } = pipeline.describe(options);
      const values = [device.handle, 0n, cache, [info]];
      const made = createOnThread(device.lookup, device.instance?.ledger, 'vkCreateDataGraphPipelinesARM', values);
      await device.scheduler.during(made.then(adopt, (error: unknown) => Promise.reject(explanationOf(device, error))));
      return pipeline;
    } catch (error) {
      pipeline.dispose();
      throw error;
    }
  }

  /** The `VkPipeline`. */
  get handle(): bigint {
    return this.pipeline;
  }

  /** The `VkDataGraphPipelinePropertyARM` values that the pipeline lists. */
  availableProperties(): number[] {
    this.assertLive();
    const { vk, handle } = this.device;
    return vk.getDataGraphPipelineAvailablePropertiesARM(handle, { dataGraphPipeline: this.handle });
  }

  /** The bytes of a property. */
  property(property: number): Uint8Array {
    this.assertLive();
    return queryProperty(this.device, this.handle, property);
  }

  /** @internal */
  textProperty(property: number): string {
    return textOf(this.property(property));
  }

  /** @internal */
  creationLog(): string {
    return this.textProperty(DataGraphPipelineProperty.CREATION_LOG);
  }

  /** The time of each kernel so far, if the pipeline was created under `VMEL_GRAPH_PROFILING`. */
  profile(): GraphProfile | undefined {
    if (!this.availableProperties().includes(LayerProperty.PROFILE)) return undefined;
    return JSON.parse(this.textProperty(LayerProperty.PROFILE)) as GraphProfile;
  }

  /** What Scoria's compiler made of the graph. Undefined under any other implementation. */
  plan(): Plan | undefined {
    return this.device.usesOwnLayers ? (JSON.parse(this.textProperty(LayerProperty.PLAN)) as Plan) : undefined;
  }

  private describe(options: GraphPipelineOptions): {
    readonly info: VkDataGraphPipelineCreateInfoARM;
    readonly cache: bigint;
    readonly environment: Environment;
    readonly adopt: (pipeline: bigint) => void;
  } {
    const { device } = this;
    const { vk } = device;
    const { settings = {} } = options;
    const { chain, check } = watchCache(options);
    const isOwn = device.usesOwnLayers;
    const info: VkDataGraphPipelineCreateInfoARM = {
      pNext: { ...options.chain, ...chain, ...(isOwn && settingsChain(settings)) },
      flags: (options.flags ?? 0n) | (options.failOnCacheMiss ? PipelineCreate2.FAIL_ON_PIPELINE_COMPILE_REQUIRED : 0n),
      layout: this.layout.handle,
      pResourceInfos: options.chain?.VkDataGraphPipelineIdentifierCreateInfoARM
        ? []
        : options.resources.map(describeResource),
    };
    const adopt = (pipeline: bigint): void => {
      if (this.disposed) vk.destroyPipeline(device.handle, pipeline);
      this.assertLive();
      this.pipeline = this.hold(pipeline, vk.destroyPipeline);
      check(pipeline);
      // Arm's layer crashes on naming a graph pipeline.
      if (isOwn) device.label(ObjectType.PIPELINE, pipeline, options.name);
    };
    return { info, cache: cacheHandle(device, options), environment: isOwn ? {} : settings, adopt };
  }
}

/** Scoria's layer takes a pipeline's settings with the pipeline. Any other can only read the environment. */
function settingsChain(settings: Environment): VkDataGraphPipelineCreateInfoARM['pNext'] {
  const pVendorOptions = JSON.stringify(settings);
  return pVendorOptions === '{}' ? {} : { VkDataGraphPipelineCompilerControlCreateInfoARM: { pVendorOptions } };
}

/** Runs a call that Scoria's layer may refuse, and turns the bare `VkResult` into the layer's reason. */
export function explained<T>(device: Device, call: () => T): T {
  try {
    return call();
  } catch (error) {
    throw explanationOf(device, error);
  }
}

export function explanationOf(device: Device, error: unknown): Error {
  if (!(error instanceof VulkanError) || error instanceof OutOfMemoryError || !device.usesOwnLayers)
    return error as Error;
  const reason = textOf(queryProperty(device, 0n, DataGraphPipelineProperty.CREATION_LOG)).trim();
  return reason === '' ? error : new GraphError(reason, { cause: error });
}

/** What Scoria's compiler knows of a device. Undefined under any other implementation. */
export function deviceProfile(device: Device): DeviceProfile | undefined {
  if (!device.usesOwnLayers) return undefined;
  return JSON.parse(textOf(queryProperty(device, 0n, LayerProperty.DEVICE_PROFILE))) as DeviceProfile;
}

function queryProperty({ vk, handle }: Device, dataGraphPipeline: bigint, property: number): Uint8Array {
  const [{ dataSize }] = vk.getDataGraphPipelinePropertiesARM(handle, { dataGraphPipeline }, [{ property }]);
  const pData = new Uint8Array(dataSize);
  if (dataSize > 0) vk.getDataGraphPipelinePropertiesARM(handle, { dataGraphPipeline }, [{ property, pData }]);
  return pData;
}

function textOf(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes.includes(0) ? bytes.subarray(0, bytes.indexOf(0)) : bytes);
}

/** The elements of an array of tensors share one slot. */
function slotsOf(resources: readonly GraphResource[]): DescriptorSlot[] {
  const slots = new Map<string, DescriptorSlot>();
  for (const { set, binding, type, access, name, arrayElement = 0 } of resources) {
    const earlier = slots.get(`${set}/${binding}`);
    const count = Math.max(earlier?.count ?? 0, arrayElement + 1);
    const merged = earlier === undefined || earlier.access === access ? access : 'readWrite';
    slots.set(`${set}/${binding}`, { set, binding, type, name, count, access: merged });
  }
  return [...slots.values()];
}

function describeResource({ set, binding, arrayElement, tensor }: GraphResource): VkDataGraphPipelineResourceInfoARM {
  const pNext = tensor
    ? { VkTensorDescriptionARM: describeTensor(tensor) }
    : { VkDataGraphPipelineResourceInfoImageLayoutARM: { layout: ImageLayout.GENERAL } };
  return { pNext, descriptorSet: set, binding, arrayElement };
}

export interface GraphSessionOptions {
  /** `VkDataGraphPipelineSessionCreateFlagsARM`. */
  readonly flags?: number;
  readonly chain?: VkDataGraphPipelineSessionCreateInfoARM['pNext'];
  /** Chooses where each piece of session memory goes. By default each gets device memory of its own. */
  readonly allocator?: (requirements: MemoryRequirements, bindPoint: number) => Placement;
}

export interface SessionMemory extends Required<Placement> {
  /** A `VkDataGraphPipelineSessionBindPointARM`. */
  readonly bindPoint: number;
  readonly byteLength: number;
  /** The same memory as an array, to dump or to overwrite. */
  bytes(): DeviceArray<Uint8Array>;
}

export interface GraphDispatch {
  readonly bindings: readonly Binding[];
  readonly info?: VkDataGraphPipelineDispatchInfoARM;
}

/** Working memory for one pipeline. Runs of one session are ordered; those of different sessions may overlap. */
export class GraphSession extends DeviceObject implements Dispatchable<GraphDispatch> {
  readonly handle: bigint;
  readonly memories: readonly SessionMemory[];

  /** @internal */
  constructor(
    readonly pipeline: GraphPipeline,
    options: GraphSessionOptions = {},
  ) {
    pipeline.assertLive();
    super('graph session', pipeline.device);
    pipeline.own(this);
    const { vk, handle } = this.device;
    const info = { pNext: options.chain, flags: BigInt(options.flags ?? 0), dataGraphPipeline: pipeline.handle };
    const create = (): bigint => vk.createDataGraphPipelineSessionARM(handle, info);
    this.handle = orDispose(this, () => this.hold(create(), vk.destroyDataGraphPipelineSessionARM));
    this.memories = orDispose(this, () =>
      vk
        .getDataGraphPipelineSessionBindPointRequirementsARM(handle, { session: this.handle })
        .flatMap(({ bindPoint, numObjects }) => range(numObjects).flatMap((i) => this.bind(bindPoint, i, options))),
    );
  }

  /** The bytes of scratch memory that one run needs. */
  get transientBytes(): number {
    const transient = this.memories.filter(
      ({ bindPoint }) => bindPoint === DataGraphPipelineSessionBindPoint.TRANSIENT,
    );
    return transient.reduce((total, { byteLength }) => total + byteLength, 0);
  }

  commands({ bindings, info }: GraphDispatch, owner: Owned): Command[] {
    this.assertLive();
    const { vk } = this.device;
    const { uses, objects, bind } = this.pipeline.layout.bind(bindings, owner);
    const record = (commandBuffer: bigint): void => {
      vk.cmdBindPipeline(commandBuffer, PipelineBindPoint.DATA_GRAPH_ARM, this.pipeline.handle);
      bind(commandBuffer, PipelineBindPoint.DATA_GRAPH_ARM);
      vk.cmdDispatchDataGraphARM(commandBuffer, this.handle, info);
    };
    const scratch = this.memories.map(({ memory, offset, byteLength }) => subSpan(memory.span, offset, byteLength));
    return [{ uses, objects: [...objects, this, ...this.memories.map(({ memory }) => memory)], scratch, record }];
  }

  private bind(bindPoint: number, objectIndex: number, { allocator }: GraphSessionOptions): SessionMemory[] {
    const { device } = this;
    const which = { session: this.handle, bindPoint, objectIndex };
    const needs = device.vk.getDataGraphPipelineSessionMemoryRequirementsARM(device.handle, which).memoryRequirements;
    if (needs.size === 0) return [];
    const { memory, offset = 0 } = allocator?.(needs, bindPoint) ?? {
      memory: this.own(new Memory(device, needs, {}, 'dedicated')),
    };
    checkPlacement(this, needs, { memory, offset });
    const binding = { ...which, memory: memory.handle, memoryOffset: memory.offset + offset };
    device.vk.bindDataGraphPipelineSessionMemoryARM(device.handle, [binding]);
    let array: DeviceArray<Uint8Array> | undefined;
    const bytes = (): DeviceArray<Uint8Array> =>
      (array ??= this.own(device.array(Uint8Array, needs.size, { at: { memory, offset } })));
    return [{ bindPoint, memory, offset, byteLength: needs.size, bytes }];
  }
}
