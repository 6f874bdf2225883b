/** A VGF as the JSON of Arm's `vgf_dump`, and the scenario template that goes with it. */
import { FormatError, UnsupportedError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { DYNAMIC, elementCount, formatShape } from '../../base/shape.js';
import { DENSE, DYNAMIC_EXTENT } from './layout.js';
import type { Vgf, VgfBinding, VgfCode, VgfModel, VgfModule, VgfPort, VgfResource, VgfSegment } from './model.js';
import { TENSOR_DESCRIPTOR, vulkanName } from './names.js';

type Json = string | number | bigint | boolean | readonly Json[] | { readonly [key: string]: Json | undefined };

const LANGUAGE_NAMES = { spirv: 'SPIR-V', glsl: 'GLSL', hlsl: 'HLSL', none: 'None' } as const;
const BUFFER_DESCRIPTOR = /^VK_DESCRIPTOR_TYPE_(STORAGE|UNIFORM)_BUFFER$/;
const GRAPH_UID = 'vgf_graph_ref';

/** Sorted keys and four spaces. `JSON.stringify` cannot print a dynamic extent, which is beyond a safe integer. */
function formatJson(value: Json, indent: string = '\n'): string {
  if (typeof value !== 'object') return typeof value === 'bigint' ? String(value) : JSON.stringify(value);
  const inner = `${indent}    `;
  const enclose = (open: string, items: readonly string[], close: string): string =>
    items.length === 0 ? open + close : open + inner + items.join(`,${inner}`) + indent + close;
  if (Array.isArray(value))
    return enclose(
      '[',
      value.map((item: Json) => formatJson(item, inner)),
      ']',
    );
  const members = Object.entries(value)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([key, member]) => (member === undefined ? [] : `"${key}": ${formatJson(member, inner)}`));
  return enclose('{', members, '}');
}

/** The module's code as bytes or text, unless it is a placeholder. */
export function storedCode(code: VgfCode | undefined): Uint32Array | string | undefined {
  return code?.language === 'spirv' ? code.words : code?.source;
}

function languageName({ code }: VgfModule): string {
  return LANGUAGE_NAMES[code?.language ?? 'none'];
}

/** The file's tables as JSON text. */
export function describeVgf(vgf: Vgf): string {
  const ports = (list: readonly VgfPort[], names?: readonly string[]): Json =>
    list.map((port, index) => ({ ...describeBinding(port, index), name: names?.[index] ?? port.name ?? '' }));
  return formatJson({
    header: { ...vgf.version },
    modules: vgf.modules.map((module, index) => ({
      index,
      type: module.type.toUpperCase(),
      name: module.name,
      entry_point: module.entryPoint,
      shader_type: languageName(module),
      shader_code_available: storedCode(module.code) !== undefined,
    })),
    resources: vgf.resources.map(describeResource),
    constants: vgf.constants.map(({ resource, sparseAxis = DENSE }, index) => ({
      index,
      mrt_index: resource,
      sparsity_dimension: sparseAxis,
    })),
    model_sequence: {
      inputs: ports(vgf.inputs, vgf.inputNames),
      outputs: ports(vgf.outputs),
      segments: vgf.segments.map(describeSegment),
    },
  });
}

function describeBinding({ binding, resource }: VgfBinding, index: number): Record<string, Json> {
  return { index, binding, mrt_index: resource };
}

function describeResource(resource: VgfResource, index: number): Json {
  const { descriptorType, sampler } = resource;
  const stored = (extent: number): Json => (extent === DYNAMIC ? DYNAMIC_EXTENT : extent);
  return {
    index,
    category: resource.category.toUpperCase(),
    vk_descriptor_type: descriptorType === undefined ? 'none' : vulkanName('descriptorType', descriptorType),
    vk_format: vulkanName('format', resource.format),
    shape: resource.shape.map(stored),
    stride: resource.strides.map(stored),
    alias_group_id: resource.aliasGroup,
    sampler_config: sampler && {
      min_filter: vulkanName('filter', sampler.minFilter),
      mag_filter: vulkanName('filter', sampler.magFilter),
      address_mode_u: vulkanName('addressMode', sampler.addressModeU),
      address_mode_v: vulkanName('addressMode', sampler.addressModeV),
      border_color: vulkanName('borderColor', sampler.borderColor),
    },
  };
}

function describeSegment(segment: VgfSegment, index: number): Json {
  return {
    index,
    type: segment.type.toUpperCase(),
    module_index: segment.module,
    name: segment.name,
    inputs: segment.inputs.map(describeBinding),
    outputs: segment.outputs.map(describeBinding),
    descriptor_set_infos: segment.descriptorSets.map((set, position) => ({
      bindings: set.bindings.map(describeBinding),
      set_index: set.index ?? position,
    })),
    push_constant_ranges: segment.pushConstantRanges.map(({ stageFlags, offset, size }, position) => ({
      index: position,
      stage_flags: stageFlags,
      offset,
      size,
    })),
    constants: segment.constants.map(({ constant }) => constant),
    constant_bindings: segment.constants.map(({ id, constant }) => ({
      graph_constant_id: id,
      constant_table_index: constant,
    })),
    dispatch_shape: segment.dispatchShape,
  };
}

export interface ScenarioTemplateOptions {
  /** The path under which the scenario finds the VGF. */
  readonly path: string;
  /** Marks a frame boundary before and after the dispatch. */
  readonly boundaries?: boolean;
}

/** A scenario that runs the model, as JSON text, with `TEMPLATE_PATH_…` where the user's files go. */
export function scenarioTemplate(model: VgfModel, { path, boundaries }: ScenarioTemplateOptions): string {
  const inputs = model.inputs.map((port, index) => templatePort(model, port, 'input', index));
  const outputs = model.outputs.map((port, index) => templatePort(model, port, 'output', index));
  const ports = [...inputs, ...outputs];
  const shaders = model.modules.flatMap((module, index) =>
    module.type === 'compute' ? { module, index, uid: `shader_${index}_ref` } : [],
  );
  const dispatch = {
    dispatch_graph: {
      graph_ref: GRAPH_UID,
      bindings: ports.map(({ uid, binding }) => ({ resource_ref: uid, id: binding, set: 0 })),
      shader_substitutions: shaders.map(({ uid, module }) => ({ shader_ref: uid, target: module.name })),
    },
  };
  const boundary = (resources: readonly string[]): Json => ({ mark_boundary: { resources } });
  const portsOf = (kind: TemplatePort['kind']): Json[] =>
    ports.filter((port) => port.kind === kind).map(({ fields }) => ({ [kind]: fields }));
  return formatJson({
    commands: boundaries ? [boundary([]), dispatch, boundary(outputs.map(({ uid }) => uid))] : [dispatch],
    resources: [
      { graph: { uid: GRAPH_UID, src: path } },
      ...portsOf('tensor'),
      ...portsOf('buffer'),
      ...shaders.map(({ module, index, uid }) => {
        const type = languageName(module);
        const src = `TEMPLATE_PATH_SHADER_${type.replace('-', '')}_${index}`;
        return { shader: { uid, src, type, entry: module.entryPoint } };
      }),
    ],
  });
}

interface TemplatePort {
  readonly kind: 'tensor' | 'buffer';
  readonly uid: string;
  readonly binding: number;
  readonly fields: Json;
}

function templatePort(model: VgfModel, port: VgfPort, role: 'input' | 'output', index: number): TemplatePort {
  const { category, descriptorType, format, shape } = model.resources[port.resource];
  if (category !== role) throw new FormatError(`${role} ${index} is a resource of the category ${category}`);
  const descriptor = descriptorType === undefined ? 'none' : vulkanName('descriptorType', descriptorType);
  const kind = descriptorType === TENSOR_DESCRIPTOR ? 'tensor' : 'buffer';
  if (kind === 'buffer' && !BUFFER_DESCRIPTOR.test(descriptor)) {
    throw new UnsupportedError(`a scenario template holds tensors and buffers, but ${role} ${index} is ${descriptor}`);
  }
  if (kind === 'buffer' && shape.some((extent) => extent <= 0)) {
    throw new UnsupportedError(`the buffer of ${role} ${index} has no fixed size: its shape is ${formatShape(shape)}`);
  }
  const uid = `${role}_${index}_ref`;
  const fields = {
    uid,
    [role === 'input' ? 'src' : 'dst']: `TEMPLATE_PATH_${kind}_${role}_${index}`.toUpperCase(),
    shader_access: role === 'input' ? 'readonly' : 'writeonly',
    ...(kind === 'tensor'
      ? { format: vulkanName('format', format), dims: shape.map((extent) => (extent === DYNAMIC ? '?' : extent)) }
      : { size: elementCount(shape) * texelBytes(format) }),
  };
  return { kind, uid, binding: port.binding, fields };
}

/** Works out a texel's size from the widths in the format's name. A buffer of no format counts bytes. */
function texelBytes(format: number): number {
  const [, components = ''] = /^VK_FORMAT_((?:[A-Z]\d+)+)_/.exec(vulkanName('format', format)) ?? [];
  return Math.max(1, Math.ceil(sum(components.split(/[A-Z]/).map(Number)) / 8));
}
