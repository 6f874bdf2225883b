/** `scoria/compute`: arrays, tensors, images and kernels on any Vulkan 1.3 device. */
export { FormatError, GraphError, LimitError, ScoriaError, UnsupportedError } from '../../base/errors.js';
export { ceilDiv } from '../../base/math.js';
export { DeviceLostError, NoDeviceError, OutOfMemoryError, UsageError, VulkanError } from '../vulkan/errors.js';
export { BorderColor, Filter, Format, SamplerAddressMode, SamplerMipmapMode } from '../vulkan/generated/constants.js';
export * as vulkan from '../vulkan/generated/constants.js';
export { Instance, type InstanceOptions } from '../vulkan/instance.js';
export type { DeviceHandles } from '../vulkan/logical-device.js';
export type { Log, LogMessage, Severity } from '../vulkan/messenger.js';
export type { DeviceKind, DeviceSelector, PhysicalDevice } from '../vulkan/physical-device.js';
export type { AliasSpec } from './aliasing.js';
export { DeviceArray, type ArrayOptions, type ArrayType, type TypedArray, type WrappedBuffer } from './array.js';
export { Batch, type MeasureOptions, type Timings, type Use } from './batch.js';
export * from './builder/index.js';
export { Device, type DeviceOptions } from './device.js';
export { FragmentProgram, type Draw, type FragmentProgramOptions } from './fragment-program.js';
export type { ImageSpec, ImageUse } from './image-spec.js';
export { Image, type WrappedImage } from './image.js';
export { Memory, type MemoryKind, type MemoryOptions, type MemoryRequirements, type WrappedMemory } from './memory.js';
export { CacheMissError, PipelineCache } from './pipeline-cache.js';
export type { Binding } from './pipeline-layout.js';
export * from './primitives/index.js';
export { Program, type Dispatch, type Grid, type ProgramOptions } from './program.js';
export { reflectShader, type ShaderInterface, type ShaderSlot } from '../../spirv/reflection.js';
export { Resource, type Placement, type ResourceOptions } from './resource.js';
export type { SamplerSpec } from './sampler.js';
export type { Bindings, Params } from './shader-bindings.js';
export {
  canCompile,
  readSpirv,
  ShaderCompileError,
  toSpirv,
  type ShaderCode,
  type ShaderSource,
} from './shader-code.js';
export type { Specialization } from '../../spirv/specialization.js';
export { Task } from './task.js';
export { Tensor, type TensorSpec, type Tiling, type WrappedTensor } from './tensor.js';
