/** The descriptors that a pipeline takes, and the sets that bind resources to them. */
import { range } from '../../base/math.js';
import { concerning } from '../../host/errors.js';
import type { DescriptorSlot } from '../../spirv/reflection.js';
import { expectInteger, UsageError } from '../vulkan/errors.js';
import { nameIn } from '../vulkan/format.js';
import { DescriptorType } from '../vulkan/generated/constants.js';
import type { VkWriteDescriptorSet } from '../vulkan/generated/types.js';
import { orDispose, type Owned } from '../vulkan/owned.js';
import type { Command, ResourceUse } from './batch.js';
import { DeviceObject } from './device-object.js';
import type { Device } from './device.js';
import { Resource } from './resource.js';

export type { DescriptorSlot };

export interface Binding {
  readonly set: number;
  readonly binding: number;
  readonly arrayElement?: number;
  readonly resource: Resource;
}

/** The part of a command that comes from its bindings. `bind` records them, for the pipeline that is to run. */
export interface BoundSets extends Pick<Command, 'uses'> {
  readonly objects: readonly DeviceObject[];
  bind(commandBuffer: bigint, bindPoint: number): void;
}

export function describeSlot({ set, binding, name }: Pick<DescriptorSlot, 'set' | 'binding' | 'name'>): string {
  return `set ${set}, binding ${binding}${name ? ` (${name})` : ''}`;
}

export class PipelineLayout extends DeviceObject {
  readonly handle: bigint;
  readonly setLayouts: readonly bigint[];

  constructor(
    device: Device,
    readonly slots: readonly DescriptorSlot[],
    /** The `VkShaderStageFlags` of every descriptor and push constant. */
    readonly stages: number,
    readonly pushConstantBytes: number = 0,
  ) {
    for (const { set } of slots) expectInteger(set, 'a descriptor set', 0, device.limits.maxBoundDescriptorSets - 1);
    expectInteger(pushConstantBytes, 'the size of the push constants', 0, device.limits.maxPushConstantsSize);
    super('pipeline layout', device);
    const { vk, handle } = device;
    const setCount = slots.reduce((count, { set }) => Math.max(count, set + 1), 0);
    this.setLayouts = orDispose(this, () => range(setCount).map((set) => this.createSetLayout(set)));
    const pPushConstantRanges = pushConstantBytes > 0 ? [{ stageFlags: stages, size: pushConstantBytes }] : [];
    const info = { pSetLayouts: this.setLayouts, pPushConstantRanges };
    this.handle = orDispose(this, () => this.hold(vk.createPipelineLayout(handle, info), vk.destroyPipelineLayout));
  }

  /** Every descriptor needs a binding; bindings for which there is none are ignored. `owner` keeps the sets. */
  bind(bindings: readonly Binding[], owner: Owned): BoundSets {
    const key = (set: number, binding: number, element: number = 0): string => `${set}/${binding}/${element}`;
    const byPlace = new Map(bindings.map((each) => [key(each.set, each.binding, each.arrayElement), each.resource]));
    const uses: ResourceUse[] = [];
    const writes = this.slots.flatMap((slot) =>
      range(slot.count ?? 1).map((element) => {
        const resource = byPlace.get(key(slot.set, slot.binding, element));
        const write = concerning(describeSlot(slot), () => this.describeWrite(slot, resource));
        uses.push({ resource: resource as Resource, access: slot.access });
        return { set: slot.set, write: { ...write, dstBinding: slot.binding, dstArrayElement: element } };
      }),
    );
    const sets = owner.own(new DescriptorSets(this, writes));
    const bind = (commandBuffer: bigint, bindPoint: number): void => {
      if (sets.handles.length === 0) return;
      this.device.vk.cmdBindDescriptorSets(commandBuffer, bindPoint, this.handle, 0, sets.handles, []);
    };
    return { uses, objects: [this, sets], bind };
  }

  private describeWrite({ type }: DescriptorSlot, resource: Resource | undefined): VkWriteDescriptorSet {
    const typeName = (nameIn(DescriptorType, type) ?? 'descriptor')
      .replace('_ARM', '')
      .toLowerCase()
      .replaceAll('_', ' ');
    if (!(resource instanceof Resource)) throw new UsageError(`no resource is bound to this ${typeName}`);
    resource.assertUsableOn(this.device);
    const write = resource.descriptor(type);
    if (write === undefined) throw new UsageError(`this ${resource.noun} cannot be bound as a ${typeName}`);
    return { ...write, descriptorType: type, descriptorCount: 1 };
  }

  private createSetLayout(set: number): bigint {
    const { vk, handle } = this.device;
    const pBindings = this.slots
      .filter((slot) => slot.set === set)
      .map(({ binding, type, count = 1 }) => ({
        binding,
        descriptorType: type,
        descriptorCount: count,
        stageFlags: this.stages,
      }));
    return this.hold(vk.createDescriptorSetLayout(handle, { pBindings }), vk.destroyDescriptorSetLayout);
  }
}

/** Sets that are written once, in a pool of their own. */
class DescriptorSets extends DeviceObject {
  readonly handles: readonly bigint[];

  constructor(layout: PipelineLayout, writes: readonly { set: number; write: VkWriteDescriptorSet }[]) {
    super('set of bindings', layout.device);
    this.handles = writes.length === 0 ? [] : orDispose(this, () => this.allocate(layout));
    const { vk, handle } = this.device;
    const targeted = writes.map(({ set, write }) => ({ ...write, dstSet: this.handles[set] }));
    vk.updateDescriptorSets(handle, targeted, []);
  }

  private allocate({ slots, setLayouts }: PipelineLayout): bigint[] {
    const { vk, handle } = this.device;
    const pPoolSizes = slots.map(({ type, count = 1 }) => ({ type, descriptorCount: count }));
    const pool = vk.createDescriptorPool(handle, { maxSets: setLayouts.length, pPoolSizes });
    const descriptorPool = this.hold(pool, vk.destroyDescriptorPool);
    return vk.allocateDescriptorSets(handle, { descriptorPool, pSetLayouts: setLayouts });
  }
}
