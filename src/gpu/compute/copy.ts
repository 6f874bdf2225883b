/** Copies between arrays, tensors and images. An array stands for the packed contents of the other two. */
import { range, sum } from '../../base/math.js';
import { sameShape } from '../../base/shape.js';
import { UsageError } from '../vulkan/errors.js';
import { ImageLayout } from '../vulkan/generated/constants.js';
import type { VkBufferImageCopy } from '../vulkan/generated/types.js';
import type { Owned } from '../vulkan/owned.js';
import { DeviceArray } from './array.js';
import type { Command } from './batch.js';
import { overlap } from './hazard.js';
import { Image } from './image.js';
import { Tensor } from './tensor.js';

export type Copyable = DeviceArray | Tensor | Image;

const { GENERAL } = ImageLayout;

/** `owner` keeps whatever the commands need besides their ends. */
export function copyCommands(source: Copyable, target: Copyable, owner: Owned): Command[] {
  const { vk } = source.device;
  source.assertLive();
  target.assertUsableOn(source.device);
  const command = (record: Command['record']): Command[] => {
    if (overlap(source.span, target.span)) throw new UsageError('the two ends of a copy overlap');
    const uses = [{ resource: source, access: 'read' } as const, { resource: target, access: 'write' } as const];
    return [{ uses, record }];
  };
  const mismatch = (): UsageError => new UsageError(`cannot copy ${describe(source)} to ${describe(target)}`);

  if (source instanceof Tensor && target instanceof Tensor) {
    const sameSize = source.byteLength === target.byteLength;
    if (!sameSize || !sameShape(source.shape, target.shape)) throw mismatch();
    const info = { srcTensor: source.handle, dstTensor: target.handle, pRegions: [{}] };
    return command((commands) => vk.cmdCopyTensorARM(commands, info));
  }
  if (source instanceof Tensor || target instanceof Tensor) {
    if (source.byteLength !== target.byteLength) throw mismatch();
    return copyThroughBytes(source, target, owner);
  }
  if (source instanceof DeviceArray && target instanceof DeviceArray) {
    const isRaw = [source, target].some(({ type }) => type.name === 'Uint8Array');
    if (source.byteLength !== target.byteLength || (!isRaw && source.type.name !== target.type.name)) throw mismatch();
    const region = { srcOffset: source.byteOffset, dstOffset: target.byteOffset, size: source.byteLength };
    return command((commands) => vk.cmdCopyBuffer(commands, source.buffer, target.buffer, [region]));
  }
  if (source instanceof DeviceArray) {
    const regions = levelRegions(target as Image, source);
    return command((commands) =>
      vk.cmdCopyBufferToImage(commands, source.buffer, (target as Image).handle, GENERAL, regions),
    );
  }
  if (target instanceof DeviceArray) {
    const regions = levelRegions(source, target);
    return command((commands) => vk.cmdCopyImageToBuffer(commands, source.handle, GENERAL, target.buffer, regions));
  }
  const { width, height } = source;
  if (width !== target.width || height !== target.height || source.byteLength !== target.byteLength) throw mismatch();
  const extent = { width, height, depth: 1 };
  const region = { srcSubresource: source.subresource(0), dstSubresource: target.subresource(0), extent };
  return command((commands) => vk.cmdCopyImage(commands, source.handle, GENERAL, target.handle, GENERAL, [region]));
}

/** Vulkan copies a tensor only to a tensor, so any other end meets a packed one, which is also an array. */
function copyThroughBytes(source: Copyable, target: Copyable, owner: Owned): Command[] {
  const tensor = (source instanceof Tensor ? source : target) as Tensor;
  const bytes = tensor.asBytes();
  if (bytes) return tensor === source ? copyCommands(bytes, target, owner) : copyCommands(source, bytes, owner);
  const packed = owner.own(new Tensor(tensor.device, { format: tensor.format, shape: tensor.shape }));
  if (packed.asBytes() === undefined) throw new UsageError('this device keeps tensors where no array can reach them');
  return [...copyCommands(source, packed, owner), ...copyCommands(packed, target, owner)];
}

function levelRegions(image: Image, array: DeviceArray): VkBufferImageCopy[] {
  return range(image.levelsIn(array.byteLength)).map((level) => {
    const [width, height] = image.extentOf(level);
    return {
      bufferOffset: array.byteOffset + sum(range(level).map((above) => image.levelByteLength(above))),
      imageSubresource: image.subresource(level),
      imageExtent: { width, height, depth: 1 },
    };
  });
}

function describe(resource: Copyable): string {
  return resource instanceof DeviceArray ? `${resource.type.name}(${resource.length})` : `${resource.noun} ${resource}`;
}
