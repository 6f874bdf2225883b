/** A single shader or graph is described as a model of one segment, so that every workload takes the same path. */
import { bytesOf, toByteSource, type ByteSource } from '../../base/byte-source.js';
import type { ElementType } from '../../base/element.js';
import { expectInteger, UsageError } from '../../base/errors.js';
import { DescriptorType, Format, ShaderStage } from '../../base/generated/vulkan.js';
import type { Shape } from '../../base/shape.js';
import { formatOfElement } from '../../base/vk-format.js';
import type { VgfModel, VgfModuleType, VgfPort, VgfResource, VgfSampler } from '../../formats/vgf/model.js';
import type { Access } from '../../spirv/reflection.js';
import type { ResourceKind } from './resource.js';

interface Elements {
  /** Give either the element type, or the `VkFormat`. A buffer with neither holds bytes. */
  readonly element?: ElementType;
  readonly unsigned?: boolean;
  readonly format?: number;
  readonly shape: Shape;
}

export interface ResourceDescription extends Elements {
  readonly name?: string;
  readonly set?: number;
  readonly binding: number;
  /** One that is only read is an input of the workload; the others are its outputs. */
  readonly access: Access;
  /** The default is `tensor`. An image's shape is `[height, width, components]`. */
  readonly kind?: ResourceKind;
  readonly strides?: readonly number[];
  /** Makes an image a sampled one: by this sampler or, if `true`, by the bound image's. */
  readonly sampler?: VgfSampler | true;
  readonly aliasGroup?: number;
}

export interface GraphConstant extends Elements {
  /** The id of its `OpGraphConstantARM`. By default, its position in the list. */
  readonly id?: number;
  /** Borrowed, not copied. */
  readonly data: ArrayBufferView;
  /** The axis along which it is 2:4 sparse. */
  readonly sparseAxis?: number;
}

export interface SegmentDescription {
  readonly name?: string;
  readonly entryPoint?: string;
  readonly resources: readonly ResourceDescription[];
  readonly constants?: readonly (Omit<GraphConstant, 'data'> & { readonly data: ArrayBufferView | ByteSource })[];
  readonly groups?: number | readonly number[];
  readonly pushConstantBytes?: number;
}

function formatOf({ format, element, unsigned }: Elements, fallback: number | undefined, what: string): number {
  const found = format ?? (element && formatOfElement(element, unsigned)) ?? fallback;
  if (found === undefined) throw new UsageError(`${what} needs an element type or a format`);
  return found;
}

function entryOf(description: ResourceDescription, what: string): VgfResource {
  const { kind = 'tensor', access, shape, strides = [], sampler, aliasGroup } = description;
  const image = sampler ? DescriptorType.COMBINED_IMAGE_SAMPLER : DescriptorType.STORAGE_IMAGE;
  return {
    category: access === 'read' ? 'input' : 'output',
    descriptorType: { tensor: DescriptorType.TENSOR_ARM, buffer: DescriptorType.STORAGE_BUFFER, image }[kind],
    format: formatOf(description, kind === 'buffer' ? Format.R8_UINT : undefined, what),
    shape,
    strides,
    sampler: sampler === true ? undefined : sampler,
    aliasGroup,
  };
}

function dispatchShapeOf(groups: number | readonly number[]): [number, number, number] {
  const grid = [groups].flat();
  expectInteger(grid.length, "the number of a grid's axes", 1, 3);
  const [x, y = 1, z = 1] = grid;
  return [x, y, z];
}

export function modelOf(type: VgfModuleType, description: SegmentDescription): VgfModel {
  const { name = type, entryPoint = '', resources, constants = [], groups, pushConstantBytes } = description;
  const ports: VgfPort[] = resources.map(({ name, binding }, resource) => ({ name, binding, resource }));
  const having = (test: (each: ResourceDescription) => boolean): VgfPort[] =>
    ports.filter((_, i) => test(resources[i]));
  const inputs = having(({ access }) => access === 'read');
  const outputs = having(({ access }) => access !== 'read');
  const sets = [...new Set(resources.map(({ set = 0 }) => set))];
  const constantEntry = (constant: Elements, index: number): VgfResource => ({
    category: 'constant',
    format: formatOf(constant, undefined, `constant ${index}`),
    shape: constant.shape,
    strides: [],
  });
  const segment = {
    type,
    name,
    module: 0,
    descriptorSets: sets.map((index) => ({ index, bindings: having(({ set = 0 }) => set === index) })),
    inputs: having(({ access }) => access !== 'write'),
    outputs,
    constants: constants.map(({ id }, constant) => ({ id: id ?? constant, constant })),
    dispatchShape: dispatchShapeOf(groups ?? [0, 0, 0]),
    pushConstantRanges: pushConstantBytes
      ? [{ stageFlags: ShaderStage.COMPUTE, offset: 0, size: pushConstantBytes }]
      : [],
  };
  return {
    modules: [{ type, name, entryPoint }],
    resources: [
      ...resources.map((each, i) => entryOf(each, each.name ?? `resource ${i}`)),
      ...constants.map(constantEntry),
    ],
    constants: constants.map(({ data, sparseAxis }, index) => ({
      resource: resources.length + index,
      sparseAxis,
      data: toByteSource(ArrayBuffer.isView(data) ? bytesOf(data) : data),
    })),
    segments: [segment],
    inputs,
    outputs,
  };
}
