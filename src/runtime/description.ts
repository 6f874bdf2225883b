/** A single shader or graph is described as a model of one segment, so that every workload takes the same path. */
import { bytesOf, toByteSource } from '../base/byte-source.js';
import type { ElementType } from '../base/element.js';
import type { Shape } from '../base/shape.js';
import { formatOfElement } from '../base/vk-format.js';
import type { Access } from '../gpu/compute/hazard.js';
import type { Grid } from '../gpu/compute/program.js';
import type { ShaderCode } from '../gpu/compute/shader-code.js';
import type { Specialization } from '../gpu/compute/specialization.js';
import type { VgfModel, VgfModuleType, VgfPort, VgfResource, VgfSampler } from '../formats/vgf/model.js';
import { expectInteger, UsageError } from '../gpu/vulkan/errors.js';
import { DescriptorType, Format, ShaderStage } from '../gpu/vulkan/generated/constants.js';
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

interface Description {
  readonly name?: string;
  /** Without it, the module is a placeholder. */
  readonly code?: ShaderCode;
  readonly entryPoint?: string;
  readonly resources: readonly ResourceDescription[];
  readonly specialization?: Specialization;
  /** Whether what is recorded after it waits for it. The default is true. */
  readonly implicitBarrier?: boolean;
}

export interface ComputeDescription extends Description {
  /** The number of workgroups. */
  readonly groups: Grid;
  /** By default, the size of the block that the shader declares. */
  readonly pushConstantBytes?: number;
}

export interface GraphConstant extends Elements {
  /** The id of its `OpGraphConstantARM`. By default, its position in the list. */
  readonly id?: number;
  /** Borrowed, not copied. */
  readonly data: ArrayBufferView;
  /** The axis along which it is 2:4 sparse. */
  readonly sparseAxis?: number;
}

export interface GraphDescription extends Description {
  readonly constants?: readonly GraphConstant[];
  /** Names a pipeline that the driver or the pipeline cache already has, in place of `code`. */
  readonly identifier?: Uint8Array;
  /** `VkPipelineCreateFlags2`. */
  readonly flags?: bigint;
}

/** What a description can say of its one segment, and a VGF cannot. */
export type SegmentExtras = Partial<Omit<GraphDescription, 'constants'>>;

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

function dispatchShapeOf(groups: Grid): [number, number, number] {
  const grid = [groups].flat();
  expectInteger(grid.length, "the number of a grid's axes", 1, 3);
  const [x, y = 1, z = 1] = grid;
  return [x, y, z];
}

export function modelOf(type: VgfModuleType, description: GraphDescription & Partial<ComputeDescription>): VgfModel {
  const { name = type, entryPoint = '', resources, constants = [], groups, pushConstantBytes } = description;
  const ports: VgfPort[] = resources.map(({ name, binding }, resource) => ({ name, binding, resource }));
  const having = (test: (each: ResourceDescription) => boolean): VgfPort[] =>
    ports.filter((_, i) => test(resources[i]));
  const inputs = having(({ access }) => access === 'read');
  const outputs = having(({ access }) => access !== 'read');
  const sets = [...new Set(resources.map(({ set = 0 }) => set))];
  const constantEntry = (constant: GraphConstant, index: number): VgfResource => ({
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
      data: toByteSource(bytesOf(data)),
    })),
    segments: [segment],
    inputs,
    outputs,
  };
}
