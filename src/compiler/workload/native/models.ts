/** Brings a VGF or a description to the model that `planWorkload` takes, and keeps beside it what a model cannot say. */
import { wordsOf } from '../../../base/byte-source.js';
import { UsageError } from '../../../base/errors.js';
import { formatInfo, nameOfFormat } from '../../../base/format-info.js';
import { DescriptorType, Format, FORMAT_BLOCKS } from '../../../base/generated/vulkan.js';
import { DYNAMIC, formatShape } from '../../../base/shape.js';
import type { VgfCode, VgfModel, VgfPort, VgfResource } from '../../../formats/vgf/model.js';
import { modelOf, type ResourceDescription } from '../description.js';
import { kindOfDescriptor, type ResourceKind } from '../resource.js';
import { ACCESSES, KINDS, LANGUAGES } from './request.js';
import type { DescribedConstant, DescribedResource, Description, Extent, Requirements } from './request.js';
import type { Sources } from './sources.js';

/** What is known of a resource beyond its entry in the model. */
export interface ResourceExtras extends Partial<Requirements> {
  /** Why the library cannot create it. */
  readonly problem?: string;
}

/** Callers bind every resource of the categories input and output, whether or not the model lists it as a port. */
export function withAllPorts(model: VgfModel): VgfModel {
  const listed = new Set([...model.inputs, ...model.outputs].map(({ resource }) => resource));
  const others = (side: 'input' | 'output'): VgfPort[] =>
    model.resources.flatMap(({ category }, resource) =>
      category === side && !listed.has(resource) ? { binding: 0, resource } : [],
    );
  return { ...model, inputs: [...model.inputs, ...others('input')], outputs: [...model.outputs, ...others('output')] };
}

/** An image with no usable shape can still be inspected, so the planner gets one texel in its place. */
export function settleImage(entry: VgfResource): { entry: VgfResource; extra: ResourceExtras } {
  if (kindOfDescriptor(entry.descriptorType) !== 'image') return { entry, extra: {} };
  const { shape, format } = entry;
  const { components } = formatInfo(format);
  const [height, width, channels] = shape.slice(-3);
  const isPicture = channels === components && (shape.length === 3 || (shape.length === 4 && shape[0] === 1));
  // Arm's release 0.11 reads three axes as width, height and depth.
  const extent = isPicture ? [width, height, 1] : shape;
  if (extent.length === 3 && extent.every((length) => length >= 1 && length < 2 ** 32)) {
    return { entry: { ...entry, shape: [extent[1], extent[0], components] }, extra: { extent: extent as Extent } };
  }
  const problem = shape.includes(DYNAMIC)
    ? 'has a dynamic shape, which the shapes of the inputs must fix first'
    : `is an image of ${nameOfFormat(format)}, so it must be [1,height,width,${components}], not ${formatShape(shape)}`;
  return { entry: { ...entry, shape: [1, 1, components] }, extra: { problem, extent: [0, 0, 0] } };
}

export function describedModel(
  description: Description,
  sources: Sources,
): { model: VgfModel; extras: ResourceExtras[] } {
  const { isGraph, entryPoint, groups, pushConstantBytes } = description;
  if (pushConstantBytes % 4 !== 0)
    throw new UsageError(`the size of push constants must be a multiple of 4, not ${pushConstantBytes}`);
  const described = description.resources.map(describe);
  const model = modelOf(isGraph ? 'graph' : 'compute', {
    name: isGraph ? 'data_graph' : 'compute',
    entryPoint,
    groups,
    pushConstantBytes,
    resources: described.map(({ resource }) => resource),
    constants: description.constants.map((each, id) => ({ ...constantOf(each, id), data: sources.at(1 + id) })),
  });
  const resources = model.resources.map((entry, index) => ({
    ...entry,
    descriptorType: described[index]?.extra.descriptorType || entry.descriptorType,
  }));
  const modules = [{ ...model.modules[0], code: codeOf(description, sources) }];
  return { model: { ...model, resources, modules }, extras: described.map(({ extra }) => extra) };
}

function codeOf({ code: { kind, source } }: Description, sources: Sources): VgfCode | undefined {
  const language = LANGUAGES[kind];
  if (language === undefined) return undefined;
  return language === 'spirv' ? { language, words: wordsOf(sources.at(0).read()) } : { language, source };
}

function constantOf(
  { requirements: { format, shape }, isSparse, sparseAxis }: DescribedConstant,
  id: number,
): { format: number; shape: readonly number[]; sparseAxis?: number } {
  if (isSparse && sparseAxis < 0)
    throw new UsageError(`constant ${id} is sparse, and needs an axis to be sparse along`);
  return { format, shape, sparseAxis: isSparse ? sparseAxis : undefined };
}

/** The kind and the descriptor type imply each other, except that an image must name its type. */
function kindOf({ kind, descriptorType }: Requirements, name: string): ResourceKind {
  const [stated, implied] = [KINDS[kind], kindOfDescriptor(descriptorType)];
  if (descriptorType === DescriptorType.SAMPLER) {
    if (stated === 'tensor' || stated === 'buffer') return stated;
    throw new UsageError(`${name} needs ${stated ? 'the descriptor type of a sampled or a storage image' : 'a kind'}`);
  }
  if (implied !== undefined && implied === (stated ?? implied)) return implied;
  throw new UsageError(`${name} has descriptor type ${descriptorType}, which is no ${stated ?? 'known kind'}`);
}

function describe(
  described: DescribedResource,
  position: number,
): { resource: ResourceDescription; extra: ResourceExtras } {
  const { set, binding, access, requirements } = described;
  const name = described.name || `resource_${position}`;
  const kind = kindOf(requirements, name);
  const common = { name, set, binding, kind, access: ACCESSES[access] };
  if (common.access === undefined) throw new UsageError(`${name} has the unknown access ${access}`);
  const { format, shape, strides, elementCount, extent } = requirements;
  const [elementBytes = 0, , , components = 1] = FORMAT_BLOCKS[format] ?? [];
  if (kind === 'tensor') return { resource: { ...common, format, shape, strides }, extra: requirements };
  if (kind === 'buffer') {
    const byteSize = requirements.byteSize || elementCount * elementBytes;
    const problem = byteSize > 0 ? undefined : 'was described with no size';
    const extra = { ...requirements, problem, elementCount: elementCount || Math.floor(byteSize / elementBytes) };
    return { resource: { ...common, shape: [byteSize] }, extra: elementBytes ? extra : { ...extra, elementCount } };
  }
  const problem = elementBytes > 0 && !extent.includes(0) ? undefined : 'was described with no format or no extent';
  const texels = { format: elementBytes > 0 ? format : Format.R8_UINT, shape: [extent[1], extent[0], components] };
  return { resource: { ...common, ...texels }, extra: { ...requirements, problem } };
}
