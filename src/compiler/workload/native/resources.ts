/** Each resource as the library reports and creates it. */
import { ScoriaError } from '../../../base/errors.js';
import { formatInfo } from '../../../base/format-info.js';
import { DescriptorType, ImageAspect, SamplerAddressMode, TensorUsage } from '../../../base/generated/vulkan.js';
import type { Access } from '../../../spirv/reflection.js';
import { checkShaped, type PlannedSegment } from '../plan.js';
import type { WorkloadResource } from '../resource.js';
import { tensorLayout } from '../tensor-layout.js';
import type { ResourceExtras } from './models.js';
import { ACCESSES, KINDS, type Extent, type Sampler, type Subresources } from './request.js';

export interface NativeResource {
  readonly name: string;
  readonly access: number;
  readonly kind: number;
  readonly descriptorType: number;
  readonly format: number;
  /** Zero, like `byteSize`, where it is not known. */
  readonly elementCount: number;
  readonly byteSize: number;
  /** The usage flags of its kind. */
  readonly usage: number;
  readonly isAliased: boolean;
  readonly needsMemory: boolean;
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  readonly extent: Extent;
  /** Zero until the image's other uses are known. */
  readonly layout: number;
  readonly range: Subresources;
  /** The sampler that the library makes for it. */
  readonly sampler?: Sampler;
  /** Why the library cannot create it. */
  readonly problem?: string;
}

const { CLAMP_TO_EDGE } = SamplerAddressMode;
const NEAREST: Sampler = {
  magFilter: 0,
  minFilter: 0,
  mipmapMode: 0,
  addressModeU: CLAMP_TO_EDGE,
  addressModeV: CLAMP_TO_EDGE,
  addressModeW: CLAMP_TO_EDGE,
  borderColor: 0,
};

const WRITABLE: readonly number[] = [
  DescriptorType.TENSOR_ARM,
  DescriptorType.STORAGE_BUFFER,
  DescriptorType.STORAGE_IMAGE,
];

/** A segment that lists a resource on neither side may use it either way, as far as its descriptor allows. */
export function possibleAccess({ descriptorType }: WorkloadResource, access: Access): Access {
  return WRITABLE.includes(descriptorType) ? access : 'read';
}

/** The message of the user's fault that `check` finds, if any. */
export function problemIn(check: () => unknown): string | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    if (error instanceof ScoriaError) return error.message;
    throw error;
  }
}

export function nativeResource(
  resource: WorkloadResource,
  extra: ResourceExtras,
  segments: readonly PlannedSegment[],
): NativeResource {
  const { name, kind, descriptorType, shape, strides, aliasGroup } = resource;
  const { extent = [0, 0, 0], range } = extra;
  const depth = kind === 'image' ? extent[2] : 1;
  const problem = extra.problem === undefined ? problemOf(resource) : `${name} ${extra.problem}`;
  const count = (resource.elementCount ?? 0) * depth;
  return {
    name,
    access: ACCESSES.indexOf(possibleAccess(resource, resource.access)),
    kind: KINDS.indexOf(kind),
    descriptorType,
    format: extra.format ?? resource.format,
    elementCount: kind === 'buffer' ? (extra.elementCount ?? count) : count,
    byteSize: problem === undefined ? spanOf(resource) * depth : 0,
    usage: usageOf(resource, extra, segments),
    isAliased: aliasGroup !== undefined,
    needsMemory: aliasGroup !== undefined || extra.needsMemory === true,
    shape,
    strides,
    extent,
    layout: extra.layout ?? 0,
    range: range?.[0] ? range : [ImageAspect.COLOR, 0, 1, 0, 1],
    sampler: samplerOf(resource, extra),
    problem,
  };
}

function problemOf(resource: WorkloadResource): string | undefined {
  const { name, kind, format, shape, strides, byteLength } = resource;
  const dynamic = problemIn(() => checkShaped({ resources: [resource], intermediates: [] }));
  if (dynamic !== undefined) return dynamic;
  const invalid = kind === 'tensor' ? problemIn(() => tensorLayout({ format, shape, strides })) : undefined;
  if (invalid !== undefined) return `${name}: ${invalid}`;
  if (kind === 'buffer' && ![0, shape.length].includes(strides.length)) return `${name} needs one stride for each axis`;
  return byteLength !== 0 && Number.isSafeInteger(spanOf(resource)) ? undefined : `${name} is empty or too large`;
}

/** The bytes from the first element to the end of the last. */
function spanOf({ kind, format, shape, strides, byteLength = 0 }: WorkloadResource): number {
  if (kind === 'image' || strides.length === 0) return byteLength;
  return shape.reduce((end, extent, axis) => end + (extent - 1) * strides[axis], formatInfo(format).bytes);
}

function usageOf(resource: WorkloadResource, extra: ResourceExtras, segments: readonly PlannedSegment[]): number {
  if (resource.kind === 'buffer') return resource.usage | (extra.bufferUsage ?? 0);
  if (resource.kind === 'image') return resource.usage | (extra.imageUsage ?? 0);
  const users = segments.filter(({ bindings }) => bindings.some((each) => each.resource === resource));
  const bits = users.map(({ type }) => (type === 'graph' ? TensorUsage.DATA_GRAPH : TensorUsage.SHADER));
  // A model's tensors can always be given to a graph, as with Arm's library.
  return bits.reduce<number>((all, bit) => all | bit, extra.tensorUsage || TensorUsage.DATA_GRAPH);
}

function samplerOf({ descriptorType, image, role }: WorkloadResource, extra: ResourceExtras): Sampler | undefined {
  if (descriptorType !== DescriptorType.COMBINED_IMAGE_SAMPLER) return undefined;
  if (extra.hasSampler) return extra.sampler;
  if (image?.sampler) return { ...NEAREST, addressModeW: image.sampler.addressModeU, ...image.sampler };
  return role === 'intermediate' ? NEAREST : undefined;
}
