/** Records a scenario's stages once, as one batch for each frame. */
import { DeviceArray } from '../../gpu/compute/array.js';
import type { Batch, Command } from '../../gpu/compute/batch.js';
import type { Device } from '../../gpu/compute/device.js';
import { Image } from '../../gpu/compute/image.js';
import type { Task } from '../../gpu/compute/task.js';
import { Tensor } from '../../gpu/compute/tensor.js';
import type { Timestamps } from '../../gpu/compute/timestamps.js';
import { FrameBoundary } from '../../gpu/vulkan/generated/constants.js';
import type { VkSubmitInfo2 } from '../../gpu/vulkan/generated/types.js';
import type { Owned } from '../../gpu/vulkan/owned.js';
import type { MemoryObject } from './memory.js';
import type { CommandGroup } from './stage.js';

export interface FrameOptions {
  /** Takes two readings for each dispatch. */
  readonly clock?: Timestamps;
  readonly markers?: boolean;
}

export class Frames {
  private readonly frames: { readonly batch: Batch; readonly boundary?: readonly MemoryObject[] }[] = [];
  private frameId = 0;

  constructor(
    private readonly device: Device,
    owner: Owned,
    stages: readonly CommandGroup[],
    { clock, markers }: FrameOptions,
  ) {
    let batch = owner.own(device.batch()).add(...(clock ? [clock.reset()] : []));
    let readings = 0;
    for (const { commands, dispatch, boundary } of stages) {
      const labelled = dispatch && markers ? this.labelled(dispatch.name, commands) : commands;
      batch.add(...(dispatch && clock ? [clock.take(readings++), ...labelled, clock.take(readings++)] : labelled));
      if (!boundary) continue;
      this.frames.push({ batch, boundary });
      batch = owner.own(device.batch());
    }
    if (!stages.at(-1)?.boundary) this.frames.push({ batch });
  }

  /** Submits every frame, and returns the last. */
  submit(): Task {
    return this.frames
      .map(({ batch, boundary }) => batch.submit(() => {}, boundary && this.mark(boundary)))
      .pop() as Task;
  }

  private labelled(pLabelName: string, commands: readonly Command[]): readonly Command[] {
    const { vk, instance } = this.device;
    if (!instance?.extensions.has('VK_EXT_debug_utils')) return commands;
    return [
      { uses: [], record: (commandBuffer) => vk.cmdBeginDebugUtilsLabelEXT(commandBuffer, { pLabelName }) },
      ...commands,
      { uses: [], record: (commandBuffer) => vk.cmdEndDebugUtilsLabelEXT(commandBuffer) },
    ];
  }

  private mark(results: readonly MemoryObject[]): VkSubmitInfo2['pNext'] {
    if (!this.device.extensions.has('VK_EXT_frame_boundary')) return undefined;
    const pImages = results.flatMap((each) => (each instanceof Image ? each.handle : []));
    const pBuffers = results.flatMap((each) => (each instanceof DeviceArray ? each.buffer : []));
    const pTensors = results.flatMap((each) => (each instanceof Tensor ? each.handle : []));
    return {
      VkFrameBoundaryEXT: { flags: FrameBoundary.FRAME_END, frameID: this.frameId++, pImages, pBuffers },
      VkFrameBoundaryTensorsARM: pTensors.length > 0 ? { pTensors } : undefined,
    };
  }
}
