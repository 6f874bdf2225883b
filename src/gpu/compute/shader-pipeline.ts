/** What compute and graphics pipelines share: shader modules, a layout from their reflection, and binding. */
import { UnsupportedError } from '../../base/errors.js';
import { ObjectType, PipelineCreate, ShaderStage } from '../vulkan/generated/constants.js';
import type { Chain, VkPipelineShaderStageCreateInfo } from '../vulkan/generated/types.js';
import { orDispose, type Owned } from '../vulkan/owned.js';
import { boundsChecksFor } from './bounds.js';
import { checkCapabilities } from './capabilities.js';
import type { DataLayout } from '../../spirv/data-layout.js';
import { DeviceObject } from './device-object.js';
import type { Device } from './device.js';
import { explained } from './graph-pipeline.js';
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
  readonly handle: bigint;
  /** @internal */
  readonly layout: PipelineLayout;
  /** @internal The descriptors that the shaders declare. */
  readonly slots: readonly ShaderSlot[];
  /** @internal */
  readonly pushConstants?: DataLayout;

  /** @internal */
  protected constructor(
    device: Device,
    shaders: readonly ShaderInterface[],
    options: ShaderPipelineOptions,
    create: (parts: PipelineParts) => bigint[],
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
    this.handle = orDispose(this, () => explained(device, () => this.create(shaders, options, create)));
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

  private create(
    shaders: readonly ShaderInterface[],
    options: ShaderPipelineOptions,
    create: (parts: PipelineParts) => bigint[],
  ): bigint {
    const { device } = this;
    const { vk } = device;
    const { robustness, guard } = boundsChecksFor(device, options.boundsChecks);
    const stages = shaders.map(({ words, stage, entryPoint, specialization }) => ({
      pNext: { VkPipelineRobustnessCreateInfo: robustness },
      stage: STAGE_BITS[stage],
      module: this.hold(vk.createShaderModule(device.handle, { pCode: guard(words) }), vk.destroyShaderModule),
      pName: entryPoint,
      pSpecializationInfo: specializationInfo(specialization),
    }));
    const flags = options.failOnCacheMiss ? PipelineCreate.FAIL_ON_PIPELINE_COMPILE_REQUIRED : 0;
    const { chain: pNext, check } = watchCache(options);
    const [pipeline] = create({
      pNext,
      cache: cacheHandle(device, options),
      flags,
      layout: this.layout.handle,
      stages,
    });
    this.hold(pipeline, vk.destroyPipeline);
    check(pipeline);
    device.label(ObjectType.PIPELINE, pipeline, options.name);
    return pipeline;
  }
}

function sized(slot: ShaderSlot, { arrayLengths = {} }: ShaderPipelineOptions): ShaderSlot {
  if (!slot.unsized || !slot.used) return slot;
  const count = arrayLengths[slot.name ?? ''];
  if (count === undefined) throw new UnsupportedError(`${describeSlot(slot)} has no length: give it in arrayLengths`);
  return { ...slot, count };
}
