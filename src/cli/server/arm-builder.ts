/** Arm's `ScenarioBuilder`, over ours. */
import type * as z from 'zod';
import { ScoriaError } from '../../base/errors.js';
import { Format } from '../../gpu/vulkan/generated/constants.js';
import type { CommandInfo, Id, MemoryId, ScenarioBuilder } from '../../runtime/scenario/builder.js';
import { FLOW_FLAG_NAMES, type ScenarioResourceKind } from '../../runtime/scenario/schema.js';
import * as structs from './arm-structs.js';
import { call, type Calls } from './calls.js';

type Kind = ScenarioResourceKind | 'memory_group';
type Fields<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

/** Arm's ids count the resources of each kind, and its debug names need not be unique, as our uids must. */
class Ids {
  private readonly byKind = new Map<Kind, string[]>();
  private readonly taken = new Set<string>();

  /** Adds a resource under a uid that is made from its name, and returns its id. */
  add(kind: Kind, name: string, add: (uid: string) => string): number {
    const uids = this.byKind.get(kind) ?? [];
    let uid = name || `${kind}_${uids.length}`;
    while (this.taken.has(uid)) uid += `_${this.taken.size}`;
    this.byKind.set(kind, uids);
    uids.push(add(uid));
    this.taken.add(uid);
    return uids.length - 1;
  }

  readonly uid = <K extends Kind>({ kind, value }: { kind: K; value: number }): Id<K> => {
    const uid = this.byKind.get(kind)?.[value];
    if (uid === undefined) throw new ScoriaError(`this builder has no ${kind} with the id ${value}`);
    return uid as Id<K>;
  };
}

export function builderMethods(builder: ScenarioBuilder): Calls {
  const ids = new Ids();
  return {
    ...memoryMethods(builder, ids),
    ...codeMethods(builder, ids),
    ...barrierMethods(builder, ids),
    ...commandMethods(builder, ids),
  };
}

function memoryMethods(builder: ScenarioBuilder, ids: Ids): Calls {
  const offsets = new Map<string, number>();
  const add = (
    kind: Kind,
    info: Omit<Fields<typeof structs.BUFFER>, 'size'>,
    make: (uid: string) => MemoryId,
  ): number =>
    ids.add(kind, info.debug_name, (uid) => {
      offsets.set(uid, info.memory_offset);
      return make(uid);
    });
  return {
    addBuffer: call(structs.BUFFER, (info) =>
      add('buffer', info, (uid) => builder.addBuffer({ uid, size: info.size })),
    ),
    addTensor: call(structs.TENSOR, ({ shape: dims, format, tiling, ...info }) =>
      add('tensor', info, (uid) => builder.addTensor({ uid, dims, format, tiling })),
    ),
    addImage: call(structs.IMAGE, ({ sampler_settings: sampler, ...info }) => {
      const isDepthAsFloat = info.format === 'VK_FORMAT_D32_SFLOAT_S8_UINT' && info.target_format === Format.R32_SFLOAT;
      return add('image', info, (uid) =>
        builder.addImage({
          uid,
          dims: info.shape,
          format: isDepthAsFloat ? 'VK_FORMAT_R32_SFLOAT' : info.format,
          // Whatever else a command does with the image is found when that command is planned.
          shaderAccess: !info.is_storage ? 'readonly' : info.is_sampled ? 'readwrite' : 'writeonly',
          colorAttachment: info.is_color_attachment,
          mips: Math.max(info.mips, 1),
          tiling: info.tiling,
          minFilter: sampler.min_filter,
          magFilter: sampler.mag_filter,
          mipFilter: sampler.mip_filter,
          borderAddressMode: [sampler.address_mode_u, sampler.address_mode_v],
          borderColor: sampler.border_color,
          customBorderColor: sampler.custom_border_color,
        }),
      );
    }),
    createMemoryGroup: () => ids.add('memory_group', '', () => builder.createMemoryGroup()),
    addResourceToMemoryGroup: call({ group: structs.idOf('memory_group'), resource: structs.memoryId }, (args) => {
      const resource = ids.uid(args.resource);
      builder.addResourceToMemoryGroup(ids.uid(args.group), resource, offsets.get(resource));
    }),
  };
}

function codeMethods(builder: ScenarioBuilder, ids: Ids): Calls {
  // As with Arm's builder, code that was never loaded is an error only at `build`.
  const noCode = new Uint8Array();
  return {
    addShader: call(structs.SHADER, (info) =>
      ids.add('shader', info.debug_name, (uid) =>
        builder.addShader({
          uid,
          src: info.src ?? noCode,
          type: 'SPIR-V',
          entry: info.entry || undefined,
          stage: info.stage,
          pushConstantsSize: info.push_constants_size,
          specializationConstants: info.specialization_constants,
        }),
      ),
    ),
    addRawData: call(structs.RAW_DATA, ({ debug_name, src }) =>
      ids.add('raw_data', debug_name, (uid) => builder.addRawData({ uid, src })),
    ),
    addVgf: call(structs.VGF, (info) =>
      ids.add('graph', info.debug_name, (uid) =>
        builder.addVgf({
          uid,
          src: info.src ?? noCode,
          pushConstantsSize: info.push_constants_size,
          specializationConstantsMap: info.specialization_constant_maps.map((map) => ({
            shaderTarget: map.shader_target,
            specializationConstants: map.specialization_constants,
          })),
        }),
      ),
    ),
    addGraphConstant: call(structs.GRAPH_CONSTANT, ({ debug_name, format, dims, data }) =>
      ids.add('graph_constant', debug_name, (uid) => builder.addGraphConstant({ uid, format, dims, src: data })),
    ),
  };
}

function barrierMethods(builder: ScenarioBuilder, ids: Ids): Calls {
  type Common = Parameters<ScenarioBuilder['addMemoryBarrier']>[0];
  const add = (kind: Kind, info: Fields<typeof structs.BARRIER>, make: (common: Common) => string): number => {
    const { src_access: srcAccess, dst_access: dstAccess, src_stages: srcStage, dst_stages: dstStage } = info;
    return ids.add(kind, info.debug_name, (uid) => make({ uid, srcAccess, dstAccess, srcStage, dstStage }));
  };
  return {
    addMemoryBarrier: call(structs.BARRIER, (info) =>
      add('memory_barrier', info, (common) => builder.addMemoryBarrier(common)),
    ),
    addBufferBarrier: call(structs.BUFFER_BARRIER, ({ buffer, offset, size, ...info }) =>
      add('buffer_barrier', info, (common) =>
        builder.addBufferBarrier({ ...common, bufferResource: ids.uid(buffer), offset, size }),
      ),
    ),
    addTensorBarrier: call(structs.TENSOR_BARRIER, ({ tensor, ...info }) =>
      add('tensor_barrier', info, (common) => builder.addTensorBarrier({ ...common, tensorResource: ids.uid(tensor) })),
    ),
    addImageBarrier: call(structs.IMAGE_BARRIER, ({ image, range, ...info }) =>
      add('image_barrier', info, (common) =>
        builder.addImageBarrier({
          ...common,
          imageResource: ids.uid(image),
          oldLayout: info.old_layout,
          newLayout: info.new_layout,
          subresourceRange: {
            baseMipLevel: range.base_mip_level,
            levelCount: range.level_count,
            baseArrayLayer: range.base_array_layer,
            layerCount: range.layer_count,
          },
        }),
      ),
    ),
  };
}

function commandMethods(builder: ScenarioBuilder, { uid }: Ids): Calls {
  type Dispatch = Pick<CommandInfo<'dispatch_compute'>, 'bindings' | 'debugName' | 'implicitBarrier'>;
  const bind = ({ set, binding, resource, lod }: z.output<typeof structs.BINDING>): Dispatch['bindings'][number] => ({
    set,
    id: binding,
    resourceRef: uid(resource),
    lod,
  });
  const common = (
    data: Pick<Fields<typeof structs.COMPUTE>, 'bindings' | 'debug_name' | 'implicit_barrier'>,
  ): Dispatch => ({
    bindings: data.bindings.map(bind),
    debugName: data.debug_name || undefined,
    implicitBarrier: data.implicit_barrier,
  });
  return {
    addDispatchCompute: call(structs.COMPUTE, ({ compute_dispatch: groups, ...data }) => {
      builder.addDispatchCompute({
        ...common({ ...data, debug_name: groups.profile_name || data.debug_name }),
        shaderRef: uid(data.shader),
        rangeND: [groups.group_count_x, groups.group_count_y, groups.group_count_z],
        pushDataRef: data.push_data && uid(data.push_data),
      });
    }),
    addDispatchFragment: call(structs.FRAGMENT, ({ render_extent: extent, ...data }) => {
      builder.addDispatchFragment({
        ...common(data),
        vertexShaderRef: uid(data.vertex_shader),
        fragmentShaderRef: uid(data.fragment_shader),
        colorAttachmentRefs: data.color_attachments.map(({ resource, lod }) => ({ resourceRef: uid(resource), lod })),
        renderExtent: extent && [extent.width, extent.height],
        pushDataRef: data.push_data && uid(data.push_data),
      });
    }),
    addDispatchVgf: call(structs.VGF_DISPATCH, (data) => {
      builder.addDispatchVgf({
        ...common(data),
        graphRef: uid(data.vgf),
        pushConstants: data.push_constants.map((map) => ({
          pushDataRef: uid(map.push_data),
          shaderTarget: map.shader_target,
        })),
        shaderSubstitutions: data.shader_substitutions.map(({ shader, target }) => ({
          shaderRef: uid(shader),
          target,
        })),
      });
    }),
    addDispatchDataGraph: call(structs.DATA_GRAPH, (data) => {
      builder.addDispatchDataGraph({
        ...common(data),
        graphRef: uid(data.graph_shader),
        graphConstants: data.graph_constants.map(uid),
      });
    }),
    addDispatchOpticalFlow: call(structs.OPTICAL_FLOW, ({ execution_flags: flags, ...data }) => {
      if (flags >= 2 ** FLOW_FLAG_NAMES.length)
        throw new ScoriaError(`the execution flags ${flags} have an unknown bit`);
      builder.addDispatchOpticalFlow({
        ...common({ ...data, bindings: [] }),
        bindings: {
          searchImage: bind(data.search_image),
          templateImage: bind(data.template_image),
          outputImage: bind(data.output_image),
          hintMotionVectors: data.hint_motion_vectors && bind(data.hint_motion_vectors),
          outputCost: data.output_cost && bind(data.output_cost),
        },
        width: data.width,
        height: data.height,
        gridSize: data.grid_size,
        performanceLevel: data.performance_level,
        executionFlags: FLOW_FLAG_NAMES.filter((_, bit) => flags & (1 << bit)),
        meanFlowL1NormHint: data.mean_flow_l1_norm_hint,
      });
    }),
    addPipelineBarrier: call(structs.PIPELINE_BARRIER, (data) => {
      builder.addPipelineBarrier({
        memoryBarrierRefs: data.memory_barriers.map(uid),
        imageBarrierRefs: data.image_barriers.map(uid),
        tensorBarrierRefs: data.tensor_barriers.map(uid),
        bufferBarrierRefs: data.buffer_barriers.map(uid),
      });
    }),
    addFrameBoundary: call(structs.FRAME_BOUNDARY, ({ buffers, images, tensors }) => {
      builder.addFrameBoundary({ resources: [...buffers, ...images, ...tensors].map((id) => uid(id)) });
    }),
  };
}
