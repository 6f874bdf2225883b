/** A workload's resources: what each one is, and what an object that is bound to it needs. */
import { UnsupportedError } from '../../base/errors.js';
import { DYNAMIC, elementCount, formatShape, type Shape } from '../../base/shape.js';
import type { Access } from '../../spirv/reflection.js';
import type { VgfResource, VgfSampler } from '../../formats/vgf/model.js';
import { formatInfo, nameOfFormat } from '../../base/format-info.js';
import { BufferUsage, DescriptorType, ImageLayout, ImageUsage, TensorUsage } from '../../base/generated/vulkan.js';

export type ResourceKind = 'tensor' | 'buffer' | 'image';

export interface WorkloadResource {
  /** Its place in the model's resource table. */
  readonly index: number;
  readonly name: string;
  /** The caller binds the inputs and the outputs; the session makes the rest. */
  readonly role: 'input' | 'output' | 'intermediate';
  readonly access: Access;
  readonly kind: ResourceKind;
  /** A `VkDescriptorType`. */
  readonly descriptorType: number;
  /** A `VkFormat`. */
  readonly format: number;
  /** An image's is `[height, width, components]`, perhaps after a 1. A dynamic extent is -1. */
  readonly shape: Shape;
  /** The strides in bytes, empty where the resource is packed. */
  readonly strides: readonly number[];
  /** Undefined, like `byteLength`, while the shape is dynamic. */
  readonly elementCount?: number;
  readonly byteLength?: number;
  /** The usage flags that a `VkTensorARM`, `VkBuffer` or `VkImage` of the application's needs. */
  readonly usage: number;
  /** Resources of one group share their memory, so a wrapped one should be given with its `memory`. */
  readonly aliasGroup?: number;
  readonly image?: ImageRequirements;
}

/** The first mip level and layer are used. */
export interface ImageRequirements {
  readonly width: number;
  readonly height: number;
  readonly use: 'sampled' | 'storage';
  /** The model's own sampler, which the session makes. Without one, the bound image's is used. */
  readonly sampler?: VgfSampler;
  /** The `VkImageLayout` in which it is used. */
  readonly layout: number;
}

const KINDS: ReadonlyMap<number | undefined, readonly [ResourceKind, number]> = new Map([
  [DescriptorType.TENSOR_ARM, ['tensor', TensorUsage.SHADER | TensorUsage.DATA_GRAPH]],
  [DescriptorType.STORAGE_BUFFER, ['buffer', BufferUsage.STORAGE_BUFFER]],
  [DescriptorType.UNIFORM_BUFFER, ['buffer', BufferUsage.UNIFORM_BUFFER]],
  [DescriptorType.STORAGE_IMAGE, ['image', ImageUsage.STORAGE]],
  [DescriptorType.SAMPLED_IMAGE, ['image', ImageUsage.SAMPLED]],
  [DescriptorType.COMBINED_IMAGE_SAMPLER, ['image', ImageUsage.SAMPLED]],
]);

/** Undefined for a `VkDescriptorType` that no resource can have. */
export function kindOfDescriptor(descriptorType: number | undefined): ResourceKind | undefined {
  return KINDS.get(descriptorType)?.[0];
}

export function describeResource(
  entry: VgfResource,
  { index, name, role, access }: Pick<WorkloadResource, 'index' | 'name' | 'role' | 'access'>,
): WorkloadResource {
  const { descriptorType = -1, format, shape, strides, aliasGroup } = entry;
  const [kind, usage] = KINDS.get(descriptorType) ?? [];
  if (kind === undefined || usage === undefined) {
    throw new UnsupportedError(`${name} has descriptor type ${descriptorType}, which is no tensor, buffer or image`);
  }
  const { bytes, components } = formatInfo(format);
  const count = shape.includes(DYNAMIC) ? undefined : elementCount(shape);
  const byteLength = count === undefined ? undefined : (count * bytes) / (kind === 'image' ? components : 1);
  const image = kind === 'image' ? describeImage(entry, name) : undefined;
  // A decoder describes all its ports for each token, and V8 takes microseconds to add members to a spread.
  return {
    index,
    name,
    role,
    access,
    kind,
    descriptorType,
    format,
    shape,
    strides,
    elementCount: count,
    byteLength,
    usage,
    aliasGroup,
    image,
  };
}

function describeImage({ shape, format, descriptorType, sampler }: VgfResource, name: string): ImageRequirements {
  const [height, width, components] = shape.slice(-3);
  const isImage = shape.length === 3 || (shape.length === 4 && [1, DYNAMIC].includes(shape[0]));
  if (!isImage || components !== formatInfo(format).components) {
    const wanted = `[1,height,width,${formatInfo(format).components}]`;
    throw new UnsupportedError(
      `${name} is an image of ${nameOfFormat(format)}, so it must be ${wanted}, not ${formatShape(shape)}`,
    );
  }
  const use = descriptorType === DescriptorType.STORAGE_IMAGE ? 'storage' : 'sampled';
  return { width, height, use, sampler, layout: ImageLayout.GENERAL };
}

/** Describes a resource for messages, as in `a tensor of R8_SINT[1,4]`. */
export function formatResource({ kind, format, shape, byteLength, image }: WorkloadResource): string {
  if (image) return `an image of ${nameOfFormat(format)} ${image.width}x${image.height}`;
  return kind === 'buffer'
    ? `a buffer of ${byteLength} bytes`
    : `a tensor of ${nameOfFormat(format)}${formatShape(shape)}`;
}
