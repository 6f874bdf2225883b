import { bytesOf } from '../../base/byte-source.js';
import { isFloat, type ElementType } from '../../base/element.js';
import { decodeElements } from '../../base/elements.js';
import { UnsupportedError } from '../../base/errors.js';
import { roundUp } from '../../base/math.js';
import { elementCount, formatShape, type Shape } from '../../base/shape.js';
import { elementOfFormat } from '../../base/vk-format.js';
import { tensorLayout, type TensorLayout, type TensorSpec } from '../../compiler/workload/tensor-layout.js';
import { UsageError } from '../vulkan/errors.js';
import { formatInfo, nameOfFormat } from '../vulkan/format.js';
import { DescriptorType, Format, ObjectType, TensorTiling } from '../vulkan/generated/constants.js';
import type { VkTensorDescriptionARM, VkWriteDescriptorSet } from '../vulkan/generated/types.js';
import { orDispose } from '../vulkan/owned.js';
import { arrayRequirements, DeviceArray, type ArrayType, type TypedArray } from './array.js';
import type { Device } from './device.js';
import type { MemoryRequirements, WrappedMemory } from './memory.js';
import { Resource, type ResourceOptions } from './resource.js';
import type { Task } from './task.js';
import { clearMemory, download, upload } from './transfer.js';

export * from '../../compiler/workload/tensor-layout.js';

/** The application's `VkTensorARM` and a view of it, as they were created. */
export interface WrappedTensor extends TensorSpec {
  readonly tensor: bigint;
  /** The application's view of the tensor. Without one, a view is made. */
  readonly view?: bigint;
  readonly memory?: WrappedMemory;
}

const VALUE_ARRAYS: Readonly<Record<number, ArrayType<TypedArray> | undefined>> = {
  [Format.R8_BOOL_ARM]: Uint8Array,
  [Format.R8_SINT]: Int8Array,
  [Format.R8_UINT]: Uint8Array,
  [Format.R16_SINT]: Int16Array,
  [Format.R16_UINT]: Uint16Array,
  [Format.R32_SINT]: Int32Array,
  [Format.R32_UINT]: Uint32Array,
  [Format.R32_SFLOAT]: Float32Array,
  [Format.R64_SINT]: BigInt64Array,
  [Format.R64_UINT]: BigUint64Array,
  [Format.R64_SFLOAT]: Float64Array,
};

export function describeTensor({ format, shape, strides, tiling, usage }: TensorLayout): VkTensorDescriptionARM {
  const vkTiling = tiling === 'linear' ? TensorTiling.LINEAR : TensorTiling.OPTIMAL;
  return { tiling: vkTiling, format, pDimensions: shape, pStrides: strides, usage: BigInt(usage) };
}

function createTensor(device: Device, layout: TensorLayout): bigint {
  device.assertMl();
  const extent = layout.strides ? layout.strides[0] * layout.shape[0] : packedSize(layout);
  if (extent > device.maxTensorBytes) {
    const limit = `${device.name} allows ${device.maxTensorBytes}`;
    throw new UnsupportedError(`a tensor of ${formatShape(layout.shape)} takes ${extent} bytes, and ${limit}`);
  }
  return device.vk.createTensorARM(device.handle, { pDescription: describeTensor(layout) });
}

function packedSize({ shape, format }: TensorLayout): number {
  return elementCount(shape) * formatInfo(format).bytes;
}

/** Includes the needs of the array through which a packed tensor is copied. */
function requirementsOf(device: Device, tensor: bigint, layout: TensorLayout): MemoryRequirements {
  const needs = device.vk.getTensorMemoryRequirementsARM(device.handle, { tensor }).memoryRequirements;
  const array = arrayRequirements(device, packedSize(layout));
  const alignment = Math.max(needs.alignment, array.alignment);
  return { ...needs, alignment, size: roundUp(Math.max(needs.size, array.size), alignment) };
}

export function tensorRequirements(device: Device, spec: TensorSpec): MemoryRequirements {
  const layout = tensorLayout(spec);
  const tensor = createTensor(device, layout);
  const needs = requirementsOf(device, tensor, layout);
  device.vk.destroyTensorARM(device.handle, tensor);
  return needs;
}

/** A `VK_ARM_tensors` tensor with a view of it. The host reads and writes it packed, whatever its strides. */
export class Tensor extends Resource {
  readonly handle: bigint;
  readonly view: bigint;
  readonly layout: TensorLayout;
  private plainBytes?: DeviceArray<Uint8Array>;

  /** @internal */
  constructor(device: Device, spec: TensorSpec | WrappedTensor, options: ResourceOptions = {}) {
    const layout = tensorLayout(spec);
    super('tensor', device);
    this.layout = layout;
    const { vk } = device;
    this.handle = 'tensor' in spec ? spec.tensor : orDispose(this, () => this.create(options));
    if ('tensor' in spec) this.wrapped(spec.tensor, spec.memory);
    const createView = (): bigint =>
      this.hold(
        vk.createTensorViewARM(device.handle, { tensor: this.handle, format: layout.format }),
        vk.destroyTensorViewARM,
      );
    this.view = ('tensor' in spec ? spec.view : undefined) ?? orDispose(this, createView);
  }

  get shape(): Shape {
    return this.layout.shape;
  }

  get format(): number {
    return this.layout.format;
  }

  /** Undefined for a format that TOSA has no type for, such as fp64. */
  get element(): ElementType | undefined {
    return elementOfFormat(this.format)?.element;
  }

  /** The size of the packed elements. */
  get byteLength(): number {
    return packedSize(this.layout);
  }

  /** Takes the packed elements, as bytes or as any typed array. */
  write(data: ArrayBufferView): Task {
    this.assertHostMayCopy();
    if (data.byteLength !== this.byteLength) {
      throw new UsageError(`cannot write ${data.byteLength} bytes to ${this}, which holds ${this.byteLength}`);
    }
    return this.asBytes()?.write(bytesOf(data)) ?? upload(this, bytesOf(data));
  }

  /** Returns the bytes of the packed elements, in a buffer of their own. */
  read(): Task<Uint8Array> {
    this.assertHostMayCopy();
    return this.asBytes()?.read() ?? download(this, new Uint8Array(this.byteLength), (bytes) => bytes);
  }

  /**
   * Returns the packed elements in the typed array that holds them exactly. Narrow floats come as a `Float32Array`,
   * and bools as a `Uint8Array`. Giving `type` states which array is expected.
   */
  readValues<T extends TypedArray = TypedArray>(type?: ArrayType<T>): Task<T> {
    this.assertHostMayCopy();
    const { element } = this;
    const isNarrow = element !== undefined && element !== 'f32' && isFloat(element);
    const natural = isNarrow ? Float32Array : VALUE_ARRAYS[this.format];
    if (natural === undefined) throw new UnsupportedError(`no typed array holds the values of ${this}: read its bytes`);
    if (type !== undefined && type.name !== natural.name) {
      throw new UsageError(`the values of ${this} come as a ${natural.name}, not as a ${type.name}`);
    }
    const take = (bytes: Uint8Array): TypedArray =>
      isNarrow ? Float32Array.from(decodeElements(element, bytes)) : new natural(bytes.buffer as ArrayBuffer);
    return download(this.asBytes() ?? this, new Uint8Array(this.byteLength), take) as Task<T>;
  }

  writeSync(data: ArrayBufferView): void {
    this.write(data).result();
  }

  readSync(): Uint8Array {
    return this.read().result();
  }

  /** @internal The same memory as an array, where the tensor is linear, packed and not wrapped. */
  asBytes(): DeviceArray<Uint8Array> | undefined {
    const { placement, layout, device } = this;
    if (placement === undefined || layout.strides !== undefined || layout.tiling !== 'linear') return undefined;
    if (this.plainBytes?.disposed === false) return this.plainBytes;
    if (!placement.memory.suits(arrayRequirements(device, this.byteLength).memoryTypeBits)) return undefined;
    this.plainBytes = this.own(new DeviceArray(device, Uint8Array, this.byteLength, { create: { at: placement } }));
    return this.plainBytes;
  }

  /** Describes the tensor, as in `R8_SINT[1,224,224,3]`. */
  override toString(): string {
    return nameOfFormat(this.format) + formatShape(this.shape);
  }

  /** @internal */
  override descriptor(type: number): VkWriteDescriptorSet | undefined {
    if (type === DescriptorType.TENSOR_ARM) {
      return { pNext: { VkWriteDescriptorSetTensorARM: { pTensorViews: [this.view] } } };
    }
    return this.asBytes()?.descriptor(type);
  }

  private create(options: ResourceOptions): bigint {
    const { device, layout } = this;
    const { vk } = device;
    const tensor = this.hold(createTensor(device, layout), vk.destroyTensorARM);
    const needs = requirementsOf(device, tensor, layout);
    const [memory, memoryOffset] = this.place(needs, options, layout.tiling === 'linear' ? 'linear' : 'opaque');
    vk.bindTensorMemoryARM(device.handle, [{ tensor, memory, memoryOffset }]);
    // Arm's layer hands its own tensor to the driver to be named, which crashes.
    if (device.usesOwnLayers) device.label(ObjectType.TENSOR_ARM, tensor, options.name);
    if (this.hasOwnMemory) clearMemory(this.placement?.memory);
    return tensor;
  }
}
