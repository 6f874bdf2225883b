/** The fields of a scenario's resources and commands. The parser, the builder's types and the JSON Schema all follow from these. */
import * as z from 'zod';
import { Format } from '../../gpu/vulkan/generated/constants.js';

const LARGEST_WORD = 2 ** 32 - 1;
const MAX_RANK = 6;

const index = z.int().min(0).max(LARGEST_WORD);
const count = z.int().min(1).max(LARGEST_WORD);
const byteCount = z.int().min(0);
const uid = z.string().min(1).describe('The name by which commands refer to this resource');
const reference = z.string();
const references = z.array(reference);
const format = z.enum(Object.keys(Format).map((name) => `VK_FORMAT_${name}`) as `VK_FORMAT_${keyof typeof Format}`[]);
const filter = z.enum(['NEAREST', 'LINEAR']).optional();
const addressMode = z.enum(['CLAMP_EDGE', 'CLAMP_BORDER', 'REPEAT', 'MIRRORED_REPEAT']);
const tiling = z.enum(['OPTIMAL', 'LINEAR']).optional();

/** A path or, from the builder, the contents. */
const source = z
  .custom<string | ArrayBufferView>(
    (value) => typeof value === 'string' || ArrayBuffer.isView(value),
    'expected a path',
  )
  .meta({ type: 'string', description: "A file, from the scenario's folder" });

const memory = {
  uid,
  shader_access: z.enum(['readonly', 'writeonly', 'readwrite', 'image_read']),
  src: source.optional(),
  dst: z.string().min(1).optional().describe('The file to save it to, from the output folder'),
  memory_group: z
    .object({ id: z.string(), offset: byteCount.optional() })
    .optional()
    .describe('Resources of one group share memory'),
};

/** A value or, from the builder, its bytes. */
const constant = z
  .custom<number | boolean | ArrayBufferView>(
    (value) => Number.isFinite(value) || typeof value === 'boolean' || ArrayBuffer.isView(value),
    'expected a number or a boolean',
  )
  .meta({ type: ['number', 'boolean'] });
const specialization = z.array(z.object({ id: index, value: constant }));
const substitutions = z
  .array(z.object({ shader_ref: reference, target: z.string().describe("A module's name") }))
  .optional();

const access = z.enum([
  'compute_shader_read',
  'compute_shader_write',
  'graph_read',
  'graph_write',
  'memory_read',
  'memory_write',
]);
const stages = z.array(z.enum(['graph', 'compute', 'graphics', 'all'])).optional();
const barrier = { uid, src_access: access, dst_access: access, src_stage: stages, dst_stage: stages };
const layout = z.enum(['general', 'tensor_aliasing', 'undefined']);

export const RESOURCES = {
  buffer: z.object({ ...memory, size: byteCount.min(1).describe('In bytes') }),
  tensor: z.object({
    ...memory,
    dims: z
      .array(z.union([z.int(), z.literal('?')], 'expected an integer or "?"'))
      .max(MAX_RANK)
      .describe('Empty for a scalar. An extent of "?", or of 0 or less, is inferred'),
    format,
    tiling,
  }),
  image: z.object({
    ...memory,
    dims: z.array(count).length(4).describe('[1, width, height, 1]'),
    format,
    mips: z.union([count, z.boolean()]).optional().describe('The number of levels. Those that src lacks are generated'),
    color_attachment: z.boolean().optional(),
    min_filter: filter,
    mag_filter: filter,
    mip_filter: filter,
    border_address_mode: z
      .union([addressMode, z.array(addressMode).length(2)], `expected one or two of ${addressMode.options.join(', ')}`)
      .optional()
      .describe('For both axes, or one for each'),
    border_color: z
      .enum([
        'FLOAT_TRANSPARENT_BLACK',
        'FLOAT_OPAQUE_BLACK',
        'FLOAT_OPAQUE_WHITE',
        'FLOAT_CUSTOM_EXT',
        'INT_TRANSPARENT_BLACK',
        'INT_OPAQUE_BLACK',
        'INT_OPAQUE_WHITE',
        'INT_CUSTOM_EXT',
      ])
      .optional(),
    custom_border_color: z.array(z.number()).length(4).optional(),
    tiling,
  }),
  raw_data: z.object({ uid, src: source }),
  shader: z.object({
    uid,
    src: source,
    type: z.enum(['SPIR-V', 'GLSL', 'HLSL']),
    entry: z.string().optional(),
    stage: z.enum(['compute', 'vertex', 'fragment']).optional(),
    build_options: z.string().optional().describe('Macros, as in -DWIDTH=4 -DFAST'),
    include_dirs: z.array(z.string()).optional(),
    push_constants_size: index.optional(),
    specialization_constants: specialization.optional(),
  }),
  graph: z.object({
    uid,
    src: source,
    push_constants_size: index.optional(),
    shader_substitutions: substitutions,
    specialization_constants_map: z
      .array(z.object({ shader_target: z.string(), specialization_constants: specialization }))
      .optional(),
  }),
  graph_constant: z.object({ uid, dims: z.array(count).min(1).max(MAX_RANK), format, src: source }),
  memory_barrier: z.object(barrier),
  buffer_barrier: z.object({ ...barrier, buffer_resource: reference, size: z.number().min(0), offset: byteCount }),
  tensor_barrier: z.object({ ...barrier, tensor_resource: reference }),
  image_barrier: z.object({
    ...barrier,
    image_resource: reference,
    old_layout: layout,
    new_layout: layout,
    subresource_range: z
      .object({ base_mip_level: index, level_count: count, base_array_layer: index, layer_count: count })
      .optional(),
  }),
};

const lod = index.optional().describe('One mip level of an image');
const binding = z.object({
  set: index,
  id: index,
  resource_ref: reference,
  lod,
  descriptor_type: z.enum(['VK_DESCRIPTOR_TYPE_AUTO', 'VK_DESCRIPTOR_TYPE_STORAGE_IMAGE']).optional(),
});
const implicit_barrier = z
  .boolean()
  .optional()
  .describe('Whether later commands wait for this one. The default is true');
const debug_name = z.string().optional().describe('Its name in profiles and debug markers');
const dispatch = { bindings: z.array(binding), implicit_barrier, debug_name };

/** The execute flags of optical flow, in the order of their bits in Vulkan. */
export const FLOW_FLAG_NAMES = [
  'disable_temporal_hints',
  'input_unchanged',
  'reference_unchanged',
  'input_is_previous_reference',
  'reference_is_previous_input',
] as const;

export const SCENARIO_COMMANDS = {
  dispatch_compute: z.object({
    ...dispatch,
    shader_ref: reference,
    rangeND: z.array(index).min(1).max(3).describe('The number of workgroups'),
    push_data_ref: reference.optional(),
  }),
  dispatch_fragment: z.object({
    ...dispatch,
    vertex_shader_ref: reference,
    fragment_shader_ref: reference,
    color_attachment_refs: z.array(z.union([reference, z.object({ resource_ref: reference, lod })])).optional(),
    render_extent: z.array(count).length(2).optional(),
    push_data_ref: reference.optional(),
  }),
  dispatch_vgf: z.object({
    ...dispatch,
    graph_ref: reference,
    push_constants: z.array(z.object({ push_data_ref: reference, shader_target: z.string() })).optional(),
    shader_substitutions: substitutions,
  }),
  dispatch_data_graph: z.object({ ...dispatch, graph_ref: reference, graph_constants: references.optional() }),
  dispatch_optical_flow: z.object({
    width: count,
    height: count,
    grid_size: z.enum(['1x1', '2x2', '4x4', '8x8']),
    performance_level: z.enum(['unknown', 'slow', 'medium', 'fast']).optional(),
    mean_flow_l1_norm_hint: index.optional(),
    execution_flags: z.array(z.enum(FLOW_FLAG_NAMES)).optional(),
    bindings: z.object({
      search_image: binding,
      template_image: binding,
      output_image: binding,
      hint_motion_vectors: binding.optional(),
      output_cost: binding.optional(),
    }),
    implicit_barrier,
    debug_name,
  }),
  pipeline_barrier: z.object({
    image_barrier_refs: references.optional(),
    memory_barrier_refs: references.optional(),
    buffer_barrier_refs: references.optional(),
    tensor_barrier_refs: references.optional(),
  }),
  frame_boundary: z.object({ resources: references, frame_id: z.unknown().optional().meta({ deprecated: true }) }),
};

export type ScenarioResourceKind = keyof typeof RESOURCES;
export type CommandKind = keyof typeof SCENARIO_COMMANDS;

/** The names that commands had before release 0.11 of Arm's runner. */
export const OLD_NAMES: Readonly<Record<string, CommandKind>> = {
  dispatch_graph: 'dispatch_vgf',
  dispatch_spirv_graph: 'dispatch_data_graph',
  dispatch_barrier: 'pipeline_barrier',
  mark_boundary: 'frame_boundary',
};

export type ResourceFields<Kind extends ScenarioResourceKind> = z.output<(typeof RESOURCES)[Kind]>;
export type CommandFields<Kind extends CommandKind> = z.output<(typeof SCENARIO_COMMANDS)[Kind]>;
export type BindingFields = z.output<typeof binding>;

/** `where` is its JSON path, such as `resources[2].tensor`. */
export type ResourceSpec<Kind extends ScenarioResourceKind = ScenarioResourceKind> = {
  [K in Kind]: ResourceFields<K> & { readonly kind: K; readonly where: string };
}[Kind];

export type CommandSpec<Kind extends CommandKind = CommandKind> = {
  [K in Kind]: CommandFields<K> & { readonly kind: K; readonly where: string };
}[Kind];

export interface ScenarioSpec {
  readonly resources: readonly ResourceSpec[];
  readonly commands: readonly CommandSpec[];
}

/** The schema for editors. It is stricter than the runner, which only warns of a field that it does not know. */
export function scenarioJsonSchema(): object {
  const oneOf = (kinds: Readonly<Record<string, z.ZodType>>): z.ZodType =>
    z.array(z.object(kinds).partial().meta({ minProperties: 1, maxProperties: 1 }));
  const old = Object.fromEntries(Object.entries(OLD_NAMES).map(([name, kind]) => [name, SCENARIO_COMMANDS[kind]]));
  const root = z.object({
    $schema: z.string().optional(),
    resources: oneOf(RESOURCES),
    commands: oneOf({ ...SCENARIO_COMMANDS, ...old }),
  });
  return z.toJSONSchema(root.meta({ title: 'Scenario' }), {
    target: 'draft-7',
    unrepresentable: 'any',
    reused: 'ref',
  });
}
