/**
 * The structures of Arm's scenario API, as clients send them: fields have Python's names, and enumerators are numbers.
 * Each enumerator is read as its spelling in a scenario file.
 */
import * as z from 'zod';
import { ScoriaError } from '../../base/errors.js';
import { nameIn } from '../../gpu/vulkan/format.js';
import { Format } from '../../gpu/vulkan/generated/constants.js';
import type { ResourceFields } from '../../runtime/scenario/schema.js';
import { byteString } from './calls.js';

const word = z.uint32();
const byteCount = z.number().min(0);
const shape = z.array(z.int());
const debug_name = z.string();

/** The names are in the order of their numbers. Arm's `Unknown` has none, and is refused. */
function enumerator<const Name>(type: string, names: readonly (Name | undefined)[]): z.ZodType<Name, number> {
  return word.transform((value) => {
    const name = names[value];
    if (name === undefined) throw new ScoriaError(`a ${type} must be given, but one is Unknown or invalid (${value})`);
    return name;
  });
}

const format = word.transform((value) => {
  const name = nameIn(Format, value);
  if (!name || value === Format.UNDEFINED) throw new ScoriaError(`the format is undefined or unknown (${value})`);
  return `VK_FORMAT_${name}` as ResourceFields<'tensor'>['format'];
});
const filter = enumerator('FilterMode', ['LINEAR', 'NEAREST']);
const addressMode = enumerator('AddressMode', ['CLAMP_BORDER', 'CLAMP_EDGE', 'REPEAT', 'MIRRORED_REPEAT']);
const borderColor = enumerator('BorderColor', [
  'FLOAT_TRANSPARENT_BLACK',
  'FLOAT_OPAQUE_BLACK',
  'FLOAT_OPAQUE_WHITE',
  'INT_TRANSPARENT_BLACK',
  'INT_OPAQUE_BLACK',
  'INT_OPAQUE_WHITE',
  'FLOAT_CUSTOM_EXT',
  'INT_CUSTOM_EXT',
]);
const tiling = enumerator('Tiling', ['OPTIMAL', 'LINEAR']);
const access = enumerator('MemoryAccess', [
  'compute_shader_write',
  'memory_write',
  'memory_read',
  'graph_write',
  'graph_read',
  'compute_shader_read',
]);
const stages = z.array(enumerator('PipelineStage', ['graph', 'compute', 'graphics', 'all']));
const layout = enumerator('ImageLayout', ['general', 'tensor_aliasing', 'undefined']);
/** A shader of no stage is a compute shader. */
const shaderStage = enumerator('ShaderStage', ['compute', 'compute', 'vertex', 'fragment']);

/** An id counts the resources of one kind. */
export function idOf<const Kind extends string>(...kinds: Kind[]): z.ZodType<{ kind: Kind; value: number }> {
  const error = `expected the id of a ${kinds.join(' or ')}`;
  return z.object({ kind: z.literal(kinds, error), value: z.int().min(0) }, error);
}

export const memoryId = idOf('buffer', 'image', 'tensor');

/** Arm's constants are 32 bits of no type. */
const constants = z.array(
  z.object({ id: word, bits: word }).transform(({ id, bits }) => ({ id, value: Uint32Array.of(bits) })),
);

export const BUFFER = { debug_name, size: z.int().min(0), memory_offset: byteCount };
export const TENSOR = { debug_name, shape, format, tiling, memory_offset: byteCount };
export const IMAGE = {
  ...TENSOR,
  tiling: tiling.optional(),
  target_format: word,
  mips: word,
  is_sampled: z.boolean(),
  is_storage: z.boolean(),
  is_color_attachment: z.boolean(),
  sampler_settings: z.object({
    min_filter: filter,
    mag_filter: filter,
    mip_filter: filter,
    address_mode_u: addressMode,
    address_mode_v: addressMode,
    border_color: borderColor,
    custom_border_color: z.array(z.number()).length(4),
  }),
};
export const SHADER = {
  debug_name,
  entry: z.string(),
  push_constants_size: word,
  specialization_constants: constants,
  src: byteString.optional(),
  stage: shaderStage,
};
export const SHADER_SOURCE = {
  path: z.string(),
  entry: z.string(),
  shader_type: enumerator('ShaderType', [undefined, 'spirv', 'glsl', 'hlsl']),
  stage: shaderStage,
  build_options: z.string(),
  include_dirs: z.array(z.string()),
};
export const RAW_DATA = { debug_name, src: z.string() };
export const VGF = {
  debug_name,
  src: byteString.optional(),
  push_constants_size: word,
  specialization_constant_maps: z.array(z.object({ shader_target: z.string(), specialization_constants: constants })),
};
export const GRAPH_CONSTANT = { debug_name, format, dims: shape, data: byteString };

export const BARRIER = { debug_name, src_access: access, dst_access: access, src_stages: stages, dst_stages: stages };
export const BUFFER_BARRIER = { ...BARRIER, buffer: idOf('buffer'), offset: byteCount, size: byteCount };
export const TENSOR_BARRIER = { ...BARRIER, tensor: idOf('tensor') };
export const IMAGE_BARRIER = {
  ...BARRIER,
  image: idOf('image'),
  old_layout: layout,
  new_layout: layout,
  range: z.object({ base_mip_level: word, level_count: word, base_array_layer: word, layer_count: word }),
};

export const BINDING = z.object({ set: word, binding: word, resource: memoryId, lod: word.optional() });
const dispatch = { debug_name, bindings: z.array(BINDING), implicit_barrier: z.boolean() };
const push_data = idOf('raw_data').optional();

export const COMPUTE = {
  ...dispatch,
  shader: idOf('shader'),
  push_data,
  compute_dispatch: z.object({
    group_count_x: word,
    group_count_y: word,
    group_count_z: word,
    profile_name: z.string(),
  }),
};
export const FRAGMENT = {
  ...dispatch,
  vertex_shader: idOf('shader'),
  fragment_shader: idOf('shader'),
  push_data,
  color_attachments: z.array(z.object({ resource: idOf('image'), lod: word.optional() })),
  render_extent: z.object({ width: word, height: word }).optional(),
};
export const VGF_DISPATCH = {
  ...dispatch,
  vgf: idOf('graph'),
  push_constants: z.array(z.object({ push_data: idOf('raw_data'), shader_target: z.string() })),
  shader_substitutions: z.array(z.object({ shader: idOf('shader'), target: z.string() })),
};
export const DATA_GRAPH = {
  ...dispatch,
  graph_shader: idOf('shader'),
  graph_constants: z.array(idOf('graph_constant')),
};
export const OPTICAL_FLOW = {
  debug_name,
  implicit_barrier: z.boolean(),
  search_image: BINDING,
  template_image: BINDING,
  output_image: BINDING,
  hint_motion_vectors: BINDING.optional(),
  output_cost: BINDING.optional(),
  width: word,
  height: word,
  performance_level: enumerator('OpticalFlowPerformanceLevel', ['unknown', 'slow', 'medium', 'fast']),
  grid_size: enumerator('OpticalFlowGridSize', ['1x1', '2x2', '4x4', '8x8']),
  execution_flags: word,
  mean_flow_l1_norm_hint: word,
};
export const PIPELINE_BARRIER = {
  memory_barriers: z.array(idOf('memory_barrier')),
  image_barriers: z.array(idOf('image_barrier')),
  tensor_barriers: z.array(idOf('tensor_barrier')),
  buffer_barriers: z.array(idOf('buffer_barrier')),
};
export const FRAME_BOUNDARY = {
  buffers: z.array(idOf('buffer')),
  images: z.array(idOf('image')),
  tensors: z.array(idOf('tensor')),
};

/** An empty path is none. */
export const optionalPath = z.string().transform((path) => path || undefined);

export const OPTIONS = z.object({
  enable_pipeline_caching: z.boolean(),
  clear_pipeline_cache: z.boolean(),
  fail_on_pipeline_cache_miss: z.boolean(),
  enable_gpu_debug_markers: z.boolean(),
  capture_frame: z.boolean(),
  enable_robustness_features: z.boolean(),
  pipeline_cache_path: optionalPath,
  neural_debug_database_dump_dir: optionalPath,
  neural_statistics_dump_dir: optionalPath,
  graph_profiling_dump_dir: optionalPath,
  session_rams_dump_dir: optionalPath,
  perf_counters_path: optionalPath,
  profiling_path: optionalPath,
  disabled_extensions: z.array(z.string()),
  neural_statistics_mode: enumerator('NeuralAcceleratorStatisticsMode', [1, 0, 1]),
});
