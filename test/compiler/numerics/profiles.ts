/** Devices to compile for without having them. */
import type { DeviceFeatures, DeviceProfile } from '../../../src/compiler/plan/device.js';

const ALL_FEATURES: DeviceFeatures = {
  int8: true,
  int16: true,
  int64: true,
  float16: true,
  storage8: true,
  storage16: true,
  dotProduct: true,
  vulkanMemoryModel: true,
  subgroupArithmetic: true,
  subgroupSizeControl: true,
  preserveSpecials32: true,
  preserveSpecials16: true,
  roundToEven16: true,
  imageWriteWithoutFormat: true,
  workgroupMatrices: false,
  replicatedComposites: false,
};

const LARGE: DeviceProfile = {
  name: 'a large discrete GPU',
  vendorId: 0,
  deviceId: 0,
  kind: 'discrete',
  computeUnits: 132,
  subgroupSize: 32,
  maxWorkgroupInvocations: 1024,
  maxWorkgroupCount: [2 ** 31 - 1, 65535, 65535],
  maxSharedBytes: 49152,
  features: { ...ALL_FEATURES, workgroupMatrices: true },
  matrixShapes: [
    { m: 16, n: 16, k: 16, operand: 'f16', accumulator: 'f32' },
    { m: 16, n: 16, k: 32, operand: 'i8', accumulator: 'i32' },
  ],
};

const WIDE: DeviceProfile = {
  ...LARGE,
  name: 'an integrated GPU with wide subgroups',
  kind: 'integrated',
  computeUnits: 0,
  features: ALL_FEATURES,
  subgroupSize: 64,
  maxSharedBytes: 32768,
  matrixShapes: LARGE.matrixShapes.map((shape) => ({ ...shape, k: 16 })),
};

const LEAST: DeviceProfile = {
  ...WIDE,
  name: 'the least that Vulkan allows',
  subgroupSize: 4,
  maxWorkgroupInvocations: 128,
  maxWorkgroupCount: [65535, 65535, 65535],
  maxSharedBytes: 16384,
  features: Object.fromEntries(Object.keys(ALL_FEATURES).map((name) => [name, false])) as unknown as DeviceFeatures,
  matrixShapes: [],
};

export const PROFILES: readonly DeviceProfile[] = [LARGE, WIDE, LEAST];
