/** `pipeline_barrier` and `frame_boundary`. */
import { ScoriaError } from '../../base/errors.js';
import { Access2, PipelineStage2 } from '../../gpu/vulkan/generated/constants.js';
import type { VkMemoryBarrier2 } from '../../gpu/vulkan/generated/types.js';
import type { CommandSpec, ResourceSpec } from './schema.js';
import type { Planner, ScenarioStep } from './stage.js';

const BARRIER_KINDS = ['image_barrier', 'memory_barrier', 'buffer_barrier', 'tensor_barrier'] as const;
type Barrier = ResourceSpec<(typeof BARRIER_KINDS)[number]>;

const STAGES = {
  graph: PipelineStage2.DATA_GRAPH_ARM,
  compute: PipelineStage2.COMPUTE_SHADER,
  graphics: PipelineStage2.ALL_GRAPHICS,
  all: PipelineStage2.ALL_COMMANDS,
} as const;

/** Follows a barrier's own references. Any other resource has none. */
export function checkBarrier(planner: Planner, resource: ResourceSpec): void {
  const { where } = resource;
  if (resource.kind === 'tensor_barrier')
    planner.catalog.get(resource.tensor_resource, ['tensor'], `${where}.tensor_resource`);
  if (resource.kind === 'buffer_barrier') {
    const { size } = planner.catalog.get(resource.buffer_resource, ['buffer'], `${where}.buffer_resource`);
    if (resource.offset >= size) throw new ScoriaError(`${where}.offset: it lies past the buffer's ${size} bytes`);
  }
  if (resource.kind === 'image_barrier') {
    const fields = { resource_ref: resource.image_resource, lod: resource.subresource_range?.base_mip_level };
    planner.target(fields, `${where}.image_resource`, ['image']);
  }
}

/**
 * Each barrier keeps its stages and whether it is for reads or for writes, but covers all memory, and so every alias.
 * It changes no layout: each command finds an image in the layout that it needs.
 */
export function planBarrier({ catalog }: Planner, command: CommandSpec<'pipeline_barrier'>): ScenarioStep {
  const barriers = BARRIER_KINDS.flatMap((kind): Barrier[] =>
    (command[`${kind}_refs`] ?? []).map((uid, at) => catalog.get(uid, [kind], `${command.where}.${kind}_refs[${at}]`)),
  );
  return ({ device }) => {
    const exists = { graph: device.supportsMl, graphics: device.canDraw, compute: true, all: true };
    const stageMask = (stages: Barrier['src_stage']): bigint =>
      (stages ?? []).reduce((mask, stage) => mask | STAGES[exists[stage] ? stage : 'all'], 0n) || STAGES.all;
    const accessMask = (access: Barrier['src_access']): bigint =>
      access.endsWith('read') ? Access2.MEMORY_READ : Access2.MEMORY_WRITE;
    const pMemoryBarriers = barriers.map((barrier): VkMemoryBarrier2 => ({
      srcStageMask: stageMask(barrier.src_stage),
      srcAccessMask: accessMask(barrier.src_access),
      dstStageMask: stageMask(barrier.dst_stage),
      dstAccessMask: accessMask(barrier.dst_access),
    }));
    return [
      {
        commands: [
          { uses: [], record: (commandBuffer) => device.vk.cmdPipelineBarrier2(commandBuffer, { pMemoryBarriers }) },
        ],
      },
    ];
  };
}

export function planBoundary(
  planner: Planner,
  { resources, frame_id, where }: CommandSpec<'frame_boundary'>,
): ScenarioStep {
  const { warn } = planner.catalog.setting;
  if (frame_id !== undefined) warn(`${where}.frame_id: it is ignored, as frames are numbered in order`);
  const targets = resources.map((resource_ref, at) => planner.target({ resource_ref }, `${where}.resources[${at}]`));
  return ({ device, objectOf }) => {
    if (!device.extensions.has('VK_EXT_frame_boundary'))
      warn(`${where}: the frame is not marked, as VK_EXT_frame_boundary is absent`);
    return [{ commands: [], boundary: targets.map(({ plan }) => objectOf(plan)) }];
  };
}
