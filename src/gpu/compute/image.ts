/**
 * Commands use every image in the GENERAL layout. An image that rests in another (one that an optimal tensor aliases,
 * or one of the application's) is moved there for each command and back.
 */
import { bytesOf } from '../../base/byte-source.js';
import { range, sum } from '../../base/math.js';
import { expectInteger, UsageError } from '../vulkan/errors.js';
import { formatInfo, imageByteLength, nameOfFormat } from '../vulkan/format.js';
import {
  DescriptorType,
  Filter,
  FormatFeature,
  ImageAspect,
  ImageLayout,
  ImageUsage,
  ImageViewType,
  ObjectType,
} from '../vulkan/generated/constants.js';
import type {
  VkImageSubresourceLayers,
  VkImageSubresourceRange,
  VkOffset3D,
  VkWriteDescriptorSet,
} from '../vulkan/generated/types.js';
import { orDispose } from '../vulkan/owned.js';
import { recordLayoutChange } from './barrier.js';
import type { Command } from './batch.js';
import type { Device } from './device.js';
import { aspectOf, planImage, type ImagePlan, type ImageSpec, type ImageUse } from './image-spec.js';
import { type MemoryRequirements, type WrappedMemory } from './memory.js';
import { Resource, type ResourceOptions } from './resource.js';
import { createSampler, type SamplerSpec } from './sampler.js';
import type { Task } from './task.js';
import type { MemoryTiling } from './tensor.js';
import { download, upload } from './transfer.js';

/** The application's `VkImage`. A view and a sampler are made unless they are given. */
export interface WrappedImage extends Omit<ImageSpec, 'sampler' | 'chain'> {
  readonly image: bigint;
  readonly view?: bigint;
  readonly sampler?: bigint | SamplerSpec;
  /** The first of the image's mip levels that is meant; `width`, `height` and `levels` count from it. */
  readonly baseLevel?: number;
  /** The layout that the image is in before each command, and is put back in after it. The default is GENERAL. */
  readonly layout?: number;
  readonly memory?: WrappedMemory;
}

export interface ImageViewOptions {
  /** Shows this mip level alone. */
  readonly level?: number;
  readonly sampler?: SamplerSpec;
}

type Source =
  | { readonly create: ImageSpec; readonly options: ResourceOptions }
  | { readonly wrap: WrappedImage }
  | { readonly viewOf: Image; readonly options: ImageViewOptions };

/** What an image needs of its memory, and the distance between its rows there if it is linear. */
export function imageRequirements(
  device: Device,
  { createInfo, tiling }: ImagePlan,
): MemoryRequirements & { readonly rowPitch?: number } {
  const { vk, handle } = device;
  const image = vk.createImage(handle, createInfo);
  const needs = vk.getImageMemoryRequirements(handle, image);
  const subresource = { aspectMask: aspectOf(createInfo.format ?? 0) };
  const rowPitch = tiling === 'linear' ? vk.getImageSubresourceLayout(handle, image, subresource).rowPitch : undefined;
  vk.destroyImage(handle, image);
  return { ...needs, rowPitch };
}

/** A two-dimensional image, or some of its mip levels. The host reads and writes its texels tightly packed. */
export class Image extends Resource {
  handle!: bigint;
  readonly width: number;
  readonly height: number;
  readonly format: number;
  readonly levels: number;
  tiling: MemoryTiling = 'optimal';
  uses: readonly ImageUse[] = ['storage', 'sampled'];
  private baseLevel = 0;
  private restLayout: number = ImageLayout.GENERAL;
  private features = 0;
  private viewHandle?: bigint;
  private sampler: bigint | SamplerSpec;

  /** @internal */
  constructor(device: Device, source: Source) {
    super('image', device);
    const spec = 'create' in source ? source.create : 'wrap' in source ? source.wrap : viewSpec(source);
    [this.width, this.height, this.format, this.levels] = [spec.width, spec.height, spec.format, spec.levels ?? 1];
    this.sampler = spec.sampler ?? {};
    if ('create' in source) orDispose(this, () => this.create(source.create, source.options));
    else if ('wrap' in source) this.adopt(source.wrap);
    else this.share(source.viewOf, source.options.level ?? 0);

    function viewSpec({ viewOf, options }: Extract<Source, { viewOf: Image }>): Omit<WrappedImage, 'image'> {
      const { level, sampler = viewOf.sampler } = options;
      const [width, height] = viewOf.extentOf(level ?? 0);
      return { width, height, format: viewOf.format, levels: level === undefined ? viewOf.levels : 1, sampler };
    }
  }

  /** The size of the first level. */
  get byteLength(): number {
    return this.levelByteLength(0);
  }

  /** The `VkImageView`. */
  get imageView(): bigint {
    this.assertLive();
    const { vk, handle } = this.device;
    const { format, subresourceRange } = this;
    const info = { image: this.handle, viewType: ImageViewType['2D'], format, subresourceRange };
    return (this.viewHandle ??= this.hold(vk.createImageView(handle, info), vk.destroyImageView));
  }

  get subresourceRange(): VkImageSubresourceRange {
    return { aspectMask: aspectOf(this.format), baseMipLevel: this.baseLevel, levelCount: this.levels, layerCount: 1 };
  }

  /** One mip level, or the same texels under another sampler. It binds and copies like any image. */
  view(options: ImageViewOptions): Image {
    this.assertLive();
    expectInteger(options.level ?? 0, 'a mip level', 0, this.levels - 1);
    return new Image(this.device, { viewOf: this, options });
  }

  /** Takes one or more whole levels, largest first. Those that are left are generated from the last. */
  write(data: ArrayBufferView): Task {
    this.assertHostMayCopy();
    const given = this.levelsIn(data.byteLength);
    if (given === this.levels) return upload(this, bytesOf(data));
    const blits = range(this.levels - given).map((index) => this.reduceCommand(given + index));
    upload(this, bytesOf(data));
    return this.device
      .batch()
      .add(...blits)
      .runOnce();
  }

  /** Returns the first level. */
  read(): Task<Uint8Array> {
    this.assertHostMayCopy();
    return download(this, new Uint8Array(this.byteLength), (bytes) => bytes);
  }

  writeSync(data: ArrayBufferView): void {
    this.write(data).result();
  }

  readSync(): Uint8Array {
    return this.read().result();
  }

  /** Describes the image, as in `R8G8B8A8_UNORM 640x480`. */
  override toString(): string {
    return `${nameOfFormat(this.format)} ${this.width}x${this.height}`;
  }

  /** @internal */
  extentOf(level: number): [number, number] {
    return [Math.max(this.width >>> level, 1), Math.max(this.height >>> level, 1)];
  }

  /** @internal */
  levelByteLength(level: number): number {
    return imageByteLength(this.format, ...this.extentOf(level));
  }

  /** @internal How many levels `byteLength` bytes make. */
  levelsIn(byteLength: number): number {
    const sizes = range(this.levels).map((level) => this.levelByteLength(level));
    const last = sizes.findIndex((_, level) => sum(sizes.slice(0, level + 1)) === byteLength);
    if (last < 0)
      throw new UsageError(`${byteLength} bytes are not whole levels of ${this}, whose first has ${sizes[0]}`);
    return last + 1;
  }

  /** @internal */
  subresource(level: number): VkImageSubresourceLayers {
    return { aspectMask: aspectOf(this.format), mipLevel: this.baseLevel + level, layerCount: 1 };
  }

  /** @internal */
  override descriptor(type: number): VkWriteDescriptorSet | undefined {
    const { COMBINED_IMAGE_SAMPLER, SAMPLED_IMAGE, SAMPLER, STORAGE_IMAGE } = DescriptorType;
    if (type === SAMPLER) return { pImageInfo: [{ sampler: this.samplerHandle() }] };
    if (type !== STORAGE_IMAGE && type !== SAMPLED_IMAGE && type !== COMBINED_IMAGE_SAMPLER) return undefined;
    const use = type === STORAGE_IMAGE ? 'storage' : 'sampled';
    if (!this.uses.includes(use)) throw new UsageError(`the image ${this} was not made for ${use} use`);
    const sampler = type === COMBINED_IMAGE_SAMPLER ? this.samplerHandle() : undefined;
    return { pImageInfo: [{ imageView: this.imageView, imageLayout: ImageLayout.GENERAL, sampler }] };
  }

  /** @internal */
  override enter(commandBuffer: bigint): void {
    if (this.restLayout === ImageLayout.GENERAL) return;
    recordLayoutChange(this, commandBuffer, this.restLayout, ImageLayout.GENERAL);
  }

  /** @internal */
  override leave(commandBuffer: bigint): void {
    const cannotReturn: readonly number[] = [ImageLayout.GENERAL, ImageLayout.UNDEFINED, ImageLayout.PREINITIALIZED];
    if (cannotReturn.includes(this.restLayout)) return;
    recordLayoutChange(this, commandBuffer, ImageLayout.GENERAL, this.restLayout);
  }

  private samplerHandle(): bigint {
    if (typeof this.sampler === 'bigint') return this.sampler;
    const { device } = this;
    return (this.sampler = this.hold(createSampler(device, this.sampler, this.format), device.vk.destroySampler));
  }

  private create(spec: ImageSpec, options: ResourceOptions): void {
    const { device } = this;
    const { vk } = device;
    const isPlaced = options.at !== undefined || options.allocator !== undefined;
    const { createInfo, tiling, uses, features } = planImage(device, spec, isPlaced);
    [this.tiling, this.uses, this.features] = [tiling, uses, features];
    const initialLayout = isPlaced && tiling === 'linear' ? ImageLayout.PREINITIALIZED : ImageLayout.UNDEFINED;
    const image = this.hold(vk.createImage(device.handle, { ...createInfo, initialLayout }), vk.destroyImage);
    const needs = vk.getImageMemoryRequirements(device.handle, image);
    const [memory, memoryOffset] = this.place(needs, options, tiling === 'linear' ? 'linearImage' : 'opaque');
    vk.bindImageMemory2(device.handle, [{ image, memory, memoryOffset }]);
    device.label(ObjectType.IMAGE, image, options.name);
    this.handle = image;

    const isTensorAliased = ((createInfo.usage ?? 0) & ImageUsage.TENSOR_ALIASING_ARM) !== 0;
    const restLayout = isTensorAliased ? ImageLayout.TENSOR_ALIASING_ARM : ImageLayout.GENERAL;
    const initialize = (commandBuffer: bigint): void => {
      recordLayoutChange(this, commandBuffer, initialLayout, restLayout);
      if (this.hasOwnMemory) this.recordClear(commandBuffer);
    };
    device
      .batch()
      .record([{ resource: this, access: 'write' }], initialize)
      .runOnce();
    this.restLayout = restLayout;
  }

  private recordClear(commandBuffer: bigint): void {
    const { vk, canDraw } = this.device;
    const ranges = [this.subresourceRange];
    if (aspectOf(this.format) === ImageAspect.DEPTH) {
      if (canDraw) vk.cmdClearDepthStencilImage(commandBuffer, this.handle, ImageLayout.GENERAL, {}, ranges);
    } else if (formatInfo(this.format).blockWidth === 1) {
      vk.cmdClearColorImage(commandBuffer, this.handle, ImageLayout.GENERAL, {}, ranges);
    }
  }

  private adopt({ image, view, baseLevel = 0, layout, memory, tiling, uses }: WrappedImage): void {
    [this.handle, this.viewHandle, this.baseLevel] = [image, view, baseLevel];
    [this.tiling, this.uses, this.restLayout] = [tiling ?? this.tiling, uses ?? this.uses, layout ?? this.restLayout];
    this.wrapped(image, memory);
  }

  private share(whole: Image, level: number): void {
    whole.own(this);
    const { handle, tiling, uses, features, restLayout, placement, span } = whole;
    Object.assign(this, { handle, tiling, uses, features, restLayout, placement, span });
    this.baseLevel = whole.baseLevel + level;
  }

  /** Computes a level from the one above it. */
  private reduceCommand(level: number): Command {
    const { BLIT_DST, BLIT_SRC, SAMPLED_IMAGE_FILTER_LINEAR } = FormatFeature;
    if (!this.device.canDraw || !(this.features & BLIT_SRC) || !(this.features & BLIT_DST)) {
      throw new UsageError(`this device cannot generate the mip levels of ${this}: write them all`);
    }
    const isSmooth = this.features & SAMPLED_IMAGE_FILTER_LINEAR && aspectOf(this.format) === ImageAspect.COLOR;
    const corners = (of: number): VkOffset3D[] => [{}, { x: this.extentOf(of)[0], y: this.extentOf(of)[1], z: 1 }];
    const region = {
      srcSubresource: this.subresource(level - 1),
      srcOffsets: corners(level - 1),
      dstSubresource: this.subresource(level),
      dstOffsets: corners(level),
    };
    const { handle } = this;
    const { GENERAL } = ImageLayout;
    const filter = isSmooth ? Filter.LINEAR : Filter.NEAREST;
    return {
      uses: [{ resource: this, access: 'readWrite' }],
      record: (commands) => this.device.vk.cmdBlitImage(commands, handle, GENERAL, handle, GENERAL, [region], filter),
    };
  }
}
