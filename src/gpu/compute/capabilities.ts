/** Drivers do not refuse a shader that needs a feature which they lack: they misbehave. So it is checked here. */
import { UnsupportedError } from '../../base/errors.js';
import { Capability } from '../../spirv/generated/grammar.js';
import { SubgroupFeature } from '../vulkan/generated/constants.js';
import type { Device } from './device.js';

/** The capabilities that Vulkan 1.3 leaves optional, each with the features of which any one provides it. */
const FEATURES: Readonly<Partial<Record<keyof typeof Capability, readonly string[]>>> = {
  Float16: ['shaderFloat16'],
  Float64: ['shaderFloat64'],
  Int8: ['shaderInt8'],
  Int16: ['shaderInt16'],
  Int64: ['shaderInt64'],
  Int64Atomics: ['shaderBufferInt64Atomics', 'shaderSharedInt64Atomics'],
  AtomicFloat32AddEXT: ['shaderBufferFloat32AtomicAdd', 'shaderSharedFloat32AtomicAdd', 'shaderImageFloat32AtomicAdd'],
  StorageBuffer8BitAccess: ['storageBuffer8BitAccess'],
  UniformAndStorageBuffer8BitAccess: ['uniformAndStorageBuffer8BitAccess'],
  StoragePushConstant8: ['storagePushConstant8'],
  StorageBuffer16BitAccess: ['storageBuffer16BitAccess'],
  UniformAndStorageBuffer16BitAccess: ['uniformAndStorageBuffer16BitAccess'],
  StoragePushConstant16: ['storagePushConstant16'],
  VariablePointers: ['variablePointers'],
  VariablePointersStorageBuffer: ['variablePointersStorageBuffer'],
  RuntimeDescriptorArray: ['runtimeDescriptorArray'],
  PhysicalStorageBufferAddresses: ['bufferDeviceAddress'],
  DotProduct: ['shaderIntegerDotProduct'],
  CooperativeMatrixKHR: ['cooperativeMatrix'],
  BFloat16TypeKHR: ['shaderBFloat16Type'],
  Float8EXT: ['shaderFloat8'],
  TensorsARM: ['shaderTensorAccess'],
};

const SUBGROUP_FEATURES: Readonly<Partial<Record<keyof typeof Capability, number>>> = {
  GroupNonUniformVote: SubgroupFeature.VOTE,
  GroupNonUniformArithmetic: SubgroupFeature.ARITHMETIC,
  GroupNonUniformBallot: SubgroupFeature.BALLOT,
  GroupNonUniformShuffle: SubgroupFeature.SHUFFLE,
  GroupNonUniformShuffleRelative: SubgroupFeature.SHUFFLE_RELATIVE,
  GroupNonUniformClustered: SubgroupFeature.CLUSTERED,
  GroupNonUniformQuad: SubgroupFeature.QUAD,
};

export interface SubgroupSupport {
  /** The driver chooses each kernel's subgroup size between these two. */
  readonly leastSize: number;
  readonly mostSize: number;
  /** `VkSubgroupFeatureFlags`. */
  readonly operations: number;
}

export function subgroupSupport({ vk, physical }: Device): SubgroupSupport {
  const pNext = { VkPhysicalDeviceVulkan11Properties: {}, VkPhysicalDeviceVulkan13Properties: {} };
  const found = vk.getPhysicalDeviceProperties2(physical.handle, { pNext }).pNext;
  const { minSubgroupSize: leastSize, maxSubgroupSize: mostSize } = found.VkPhysicalDeviceVulkan13Properties;
  return { leastSize, mostSize, operations: found.VkPhysicalDeviceVulkan11Properties.subgroupSupportedOperations };
}

/** The layers store these types in tensors as their bits, so a shader that only moves them needs no feature. */
const EMULATED_IN_TENSORS: readonly number[] = [Capability.BFloat16TypeKHR, Capability.Float8EXT];

export function checkCapabilities(device: Device, capabilities: readonly number[]): void {
  const usesTensors = capabilities.includes(Capability.TensorsARM);
  if (usesTensors) device.assertMl();
  for (const [name, bit] of Object.entries(SUBGROUP_FEATURES)) {
    const isUsed = capabilities.includes(Capability[name as keyof typeof Capability]);
    if (isUsed && !(subgroupSupport(device).operations & bit)) {
      throw new UnsupportedError(`the kernel uses the subgroup operations of ${name}, which ${device.name} lacks`);
    }
  }
  for (const [name, features] of Object.entries(FEATURES)) {
    const capability = Capability[name as keyof typeof Capability];
    if (!capabilities.includes(capability) || features.some((feature) => device.features.has(feature))) continue;
    if (usesTensors && EMULATED_IN_TENSORS.includes(capability)) continue;
    throw new UnsupportedError(
      `the kernel uses ${name}, which needs ${features[0]}: it is not enabled on ${device.name}`,
    );
  }
}
