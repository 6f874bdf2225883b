/** Makes arrays, tensors and images that share one piece of memory. */
import { roundUp, sum } from '../../base/math.js';
import { packedStrides } from '../../base/shape.js';
import { expectInteger, UsageError } from '../vulkan/errors.js';
import { formatInfo } from '../vulkan/format.js';
import { TensorUsage } from '../vulkan/generated/constants.js';
import { orDispose } from '../vulkan/owned.js';
import { arrayRequirements, type DeviceArray, type ArrayType, type TypedArray } from './array.js';
import type { Device } from './device.js';
import { planImage, type ImageSpec } from './image-spec.js';
import { type Image, imageRequirements } from './image.js';
import { Memory, type MemoryOptions, type MemoryRequirements, selectMemoryTypes } from './memory.js';
import { aliasesInReplayableMemory } from './memory-pool.js';
import type { Resource, ResourceOptions } from './resource.js';
import { type Tensor, tensorLayout, tensorRequirements, type TensorSpec, type MemoryTiling } from './tensor.js';
import { clearMemory } from './transfer.js';

export type AliasSpec = { readonly offset?: number; readonly name?: string } & (
  | { readonly array: ArrayType<TypedArray>; readonly length: number }
  | { readonly tensor: TensorSpec }
  | { readonly image: ImageSpec }
);

export type Aliased<Spec> = Spec extends { array: ArrayType<infer T> }
  ? DeviceArray<T>
  : Spec extends { tensor: TensorSpec }
    ? Tensor
    : Image;

interface PlannedImage {
  readonly spec: ImageSpec;
  readonly offset: number;
  readonly tiling: MemoryTiling;
  readonly rowPitch?: number;
}

/** Settles the tiling of each image, and the tiling and strides of the tensors that lie on one. */
export function planAliases(device: Device, specs: readonly AliasSpec[]): AliasSpec[] {
  for (const { offset = 0 } of specs) expectInteger(offset, 'an offset into memory', 0);
  const images = new Map(
    specs.flatMap((each) => ('image' in each ? [[each, planAliased(device, each)] as const] : [])),
  );
  return specs.map((spec) => {
    if ('image' in spec) return { ...spec, image: { ...spec.image, tiling: images.get(spec)?.tiling } };
    const beneath = [...images.values()].find(({ offset }) => offset === (spec.offset ?? 0));
    return 'tensor' in spec && beneath ? { ...spec, tensor: overImage(spec.tensor, beneath) } : spec;
  });
}

/** On an application's device with neither the layers nor capture and replay, only mappable memory is left to alias in. */
function uncompressed(device: Device, needs: MemoryRequirements): MemoryRequirements {
  if (!device.physical.compressesLinearImages || device.supportsMl || aliasesInReplayableMemory(device)) return needs;
  const mappable = selectMemoryTypes(device, needs.memoryTypeBits, { memory: 'host' });
  return { ...needs, memoryTypeBits: sum(mappable.map((index) => 2 ** index)) || needs.memoryTypeBits };
}

export function requirementsOf(device: Device, spec: AliasSpec): MemoryRequirements {
  if ('image' in spec) return uncompressed(device, imageRequirements(device, planImage(device, spec.image, true)));
  if ('tensor' in spec) return tensorRequirements(device, spec.tensor);
  expectInteger(spec.length, "an array's length", 1);
  return arrayRequirements(device, spec.length * spec.array.BYTES_PER_ELEMENT);
}

export function createResource(device: Device, spec: AliasSpec, options: ResourceOptions = {}): Resource {
  const named = { name: spec.name, ...options };
  if ('image' in spec) return device.image(spec.image, named);
  return 'tensor' in spec ? device.tensor(spec.tensor, named) : device.array(spec.array, spec.length, named);
}

/** The memory starts zeroed, and is freed with the last of the resources. */
export function createAliased(device: Device, wishes: readonly AliasSpec[], options: MemoryOptions): Resource[] {
  if (wishes.length === 0) return [];
  const specs = planAliases(device, wishes);
  const needs = specs.map((spec) => requirementsOf(device, spec));
  const alignment = Math.max(...needs.map((each) => each.alignment));
  const size = roundUp(Math.max(...needs.map((each, i) => (specs[i].offset ?? 0) + each.size)), alignment);
  const memoryTypeBits = needs.reduce((bits, each) => bits & each.memoryTypeBits, -1);
  const memory = new Memory(device, { size, alignment, memoryTypeBits }, options, 'dedicated');
  return orDispose(memory, () => {
    clearMemory(memory);
    const resources = specs.map((spec) => createResource(device, spec, { at: { memory, offset: spec.offset } }));
    let remaining = resources.length;
    for (const resource of resources) resource.afterDispose(() => void (--remaining === 0 && memory.dispose()));
    return resources;
  });
}

function planAliased(device: Device, { image, offset = 0 }: { image: ImageSpec; offset?: number }): PlannedImage {
  if ((image.levels ?? 1) > 1) throw new UsageError('an image with mip levels cannot be aliased');
  const plan = planImage(device, image, true);
  return { spec: image, offset, tiling: plan.tiling, rowPitch: imageRequirements(device, plan).rowPitch };
}

/** A tensor of `[…, height, width, components]` or `[…, height, row]` takes the image's tiling and row pitch. */
function overImage(spec: TensorSpec, image: PlannedImage): TensorSpec {
  if (image.tiling === 'optimal') {
    return { ...spec, strides: undefined, tiling: 'optimal', usage: (spec.usage ?? 0) | TensorUsage.IMAGE_ALIASING };
  }
  const { shape, format, strides: given } = tensorLayout({ ...spec, tiling: 'linear' });
  const { width, height } = image.spec;
  const packed = packedStrides(shape, formatInfo(format).bytes);
  const rowBytes = width * formatInfo(image.spec.format).bytes;
  const rowAxis = shape.findIndex((extent, axis) => extent === height && packed[axis] === rowBytes);
  if (given !== undefined || rowAxis < 0 || rowAxis === shape.length - 1) return { ...spec, tiling: 'linear' };
  const strides = packed.map((stride, axis) =>
    axis > rowAxis ? stride : (stride / rowBytes) * (image.rowPitch as number),
  );
  return { ...spec, tiling: 'linear', strides };
}
