/** What compute and graphics pipelines share: shader modules, a layout from their reflection, and binding. */
import { UnsupportedError } from '../../base/errors.js';
import { createOnThread } from '../vulkan/commands.js';
import { ObjectType, PipelineCreate, ShaderStage } from '../vulkan/generated/constants.js';
import type { Chain, VkPipelineShaderStageCreateInfo } from '../vulkan/generated/types.js';
import { orDispose, type Owned } from '../vulkan/owned.js';
import { boundsChecksFor } from './bounds.js';
import { checkCapabilities } from './capabilities.js';
import type { DataLayout } from '../../spirv/data-layout.js';
import { DeviceObject } from './device-object.js';
import type { Device } from './device.js';
import { explained, explanationOf } from './graph-pipeline.js';
import { cacheHandle, watchCache, type PipelineOptions } from './pipeline-cache.js';
import { describeSlot, PipelineLayout, type BoundSets } from './pipeline-layout.js';
import { mergeSlots, type ShaderInterface, type ShaderSlot } from '../../spirv/reflection.js';
import { pushRangeBytes, resolveBindings, resolveParams, type Bindings, type Params } from './shader-bindings.js';
import { specializationInfo } from './specialization-info.js';

export interface ShaderPipelineOptions extends PipelineOptions {
  /** With `false`, the accesses of GLSL, HLSL and SPIR-V go unchecked, and a stray store may reach other arrays. */
  readonly boundsChecks?: boolean;
  /** The size of the push-constant range, where it is to be larger than the block that the kernel declares. */
  readonly pushConstantBytes?: number;
  /** The lengths of arrays of descriptors whose length the kernel leaves open, by name. */
  readonly arrayLengths?: Readonly<Record<string, number>>;
}

export interface ShaderArguments {
  readonly bindings?: Bindings;
  readonly params?: Params;
}

export interface PipelineParts {
  readonly pNext: Chain<'VkPipelineCreationFeedbackCreateInfo'>;
  readonly cache: bigint;
  readonly flags: number;
  readonly layout: bigint;
  readonly stages: readonly VkPipelineShaderStageCreateInfo[];
}

const STAGE_BITS = {
  compute: ShaderStage.COMPUTE,
  vertex: ShaderStage.VERTEX,
  fragment: ShaderStage.FRAGMENT,
} as const;

export abstract class ShaderPipeline extends DeviceObject {
  /** The `VkPipeline`. */
  readonly handle: bigint = 0n;
  /** @internal */
  readonly layout: PipelineLayout;
  /** @internal The descriptors that the shaders declare. */
  readonly slots: readonly ShaderSlot[];
  /** @internal */
  readonly pushConstants?: DataLayout;

  /** @internal Without `create`, the pipeline is left for `createOnThreads`. */
  protected constructor(
    device: Device,
    shaders: readonly ShaderInterface[],
    options: ShaderPipelineOptions,
    create?: (parts: PipelineParts) => bigint[],
  ) {
    for (const { capabilities } of shaders) checkCapabilities(device, capabilities);
    const slots = mergeSlots(shaders.flatMap((shader) => shader.slots)).map((slot) => sized(slot, options));
    super('program', device);
    this.slots = slots;
    const blocks = shaders.flatMap((shader) => shader.pushConstants ?? []);
    this.pushConstants = blocks.sort((a, b) => b.bytes - a.bytes)[0];
    const stages = shaders.reduce((bits, { stage }) => bits | STAGE_BITS[stage], 0);
    const pushBytes = pushRangeBytes(this.pushConstants, options.pushConstantBytes);
    const used = slots.filter((slot) => slot.used);
    this.layout = orDispose(this, () => this.own(new PipelineLayout(device, used, stages, pushBytes)));
    if (create) orDispose(this, () => explained(device, () => this.create(shaders, options, create)));
  }

  /** @internal Checks the arguments. `bind` then records the pipeline, its descriptors and its push constants. */
  protected bindArguments({ bindings, params }: ShaderArguments, owner: Owned): BoundSets {
    this.assertLive();
    const { layout, handle } = this;
    const { vk } = this.device;
    const pushed = resolveParams(this.pushConstants, layout.pushConstantBytes, params);
    const sets = layout.bind(resolveBindings(this.slots, bindings), owner);
    const bind = (commandBuffer: bigint, bindPoint: number): void => {
      vk.cmdBindPipeline(commandBuffer, bindPoint, handle);
      sets.bind(commandBuffer, bindPoint);
      if (pushed.length > 0) vk.cmdPushConstants(commandBuffer, layout.handle, layout.stages, 0, pushed);
    };
    return { uses: sets.uses, objects: [this, ...sets.objects], bind };
  }

  /** @internal Makes a compute pipeline on other threads. The layer compiles a tensor shader when its module is made. */
  protected async createOnThreads(shader: ShaderInterface, options: ShaderPipelineOptions): Promise<void> {
    const { device } = this;
    const { vk, handle, lookup, instance, scheduler } = device;
    const make = (command: string, values: unknown[], destroy: typeof vk.destroyPipeline): Promise<bigint> => {
      const keep = (made: bigint): bigint => {
        if (this.disposed) destroy(handle, made);
        this.assertLive();
        return this.hold(made, destroy);
      };
      return scheduler.during(createOnThread(lookup, instance?.ledger, command, [handle, ...values]).then(keep));
    };
    try {
      const pCode = boundsChecksFor(device, options.boundsChecks).guard(shader.words);
      const module = await make('vkCreateShaderModule', [{ pCode }], vk.destroyShaderModule);
      this.assertLive();
      const { parts, adopt } = this.describe([shader], [module], options);
      const { cache, stages, ...info } = parts;
      adopt(await make('vkCreateComputePipelines', [cache, [{ ...info, stage: stages[0] }]], vk.destroyPipeline));
    } catch (error) {
      this.dispose();
      throw device.disposed ? error : explanationOf(device, error);
    }
  }

  private create(
    shaders: readonly ShaderInterface[],
    options: ShaderPipelineOptions,
    create: (parts: PipelineParts) => bigint[],
  ): void {
    const { vk, handle } = this.device;
    const { guard } = boundsChecksFor(this.device, options.boundsChecks);
    const modules = shaders.map(({ words }) =>
      this.hold(vk.createShaderModule(handle, { pCode: guard(words) }), vk.destroyShaderModule),
    );
    const { parts, adopt } = this.describe(shaders, modules, options);
    adopt(this.hold(create(parts)[0], vk.destroyPipeline));
  }

  private describe(
    shaders: readonly ShaderInterface[],
    modules: readonly bigint[],
    options: ShaderPipelineOptions,
  ): { readonly parts: PipelineParts; readonly adopt: (pipeline: bigint) => void } {
    const { device } = this;
    const { robustness } = boundsChecksFor(device, options.boundsChecks);
    const stages = shaders.map(({ stage, entryPoint, specialization }, at) => ({
      pNext: { VkPipelineRobustnessCreateInfo: robustness },
      stage: STAGE_BITS[stage],
      module: modules[at],
      pName: entryPoint,
      pSpecializationInfo: specializationInfo(specialization),
    }));
    const flags = options.failOnCacheMiss ? PipelineCreate.FAIL_ON_PIPELINE_COMPILE_REQUIRED : 0;
    const { chain: pNext, check } = watchCache(options);
    const adopt = (pipeline: bigint): void => {
      check(pipeline);
      device.label(ObjectType.PIPELINE, pipeline, options.name);
      (this as { handle: bigint }).handle = pipeline;
    };
    return { parts: { pNext, cache: cacheHandle(device, options), flags, layout: this.layout.handle, stages }, adopt };
  }
}

function sized(slot: ShaderSlot, { arrayLengths = {} }: ShaderPipelineOptions): ShaderSlot {
  if (!slot.unsized || !slot.used) return slot;
  const count = arrayLengths[slot.name ?? ''];
  if (count === undefined) throw new UnsupportedError(`${describeSlot(slot)} has no length: give it in arrayLengths`);
  return { ...slot, count };
}
