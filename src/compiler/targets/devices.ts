/** Devices that can be compiled for by name, each as its driver describes it. */
import { UsageError } from '../../base/errors.js';
import type { DeviceFeatures, DeviceProfile, MatrixShape } from '../plan/device.js';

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

const NO_FEATURES = Object.fromEntries(
  Object.keys(ALL_FEATURES).map((name) => [name, false]),
) as unknown as DeviceFeatures;

function matrices(m: number, n: number, halves: number, bytes: number): MatrixShape[] {
  return [
    { m, n, k: halves, operand: 'f16', accumulator: 'f32' },
    { m, n, k: bytes, operand: 'i8', accumulator: 'i32' },
  ];
}

const LEAST: DeviceProfile = {
  name: 'the least that Vulkan 1.3 allows',
  vendorId: 0,
  deviceId: 0,
  kind: 'integrated',
  computeUnits: 0,
  subgroupSize: 4,
  maxWorkgroupInvocations: 128,
  maxWorkgroupCount: [65535, 65535, 65535],
  maxSharedBytes: 16384,
  features: NO_FEATURES,
  matrixShapes: [],
};

export const NAMED_DEVICES: Readonly<Record<string, DeviceProfile>> = {
  'nvidia-h100': {
    name: 'NVIDIA H100 80GB HBM3',
    vendorId: 0x10de,
    deviceId: 0x2330,
    kind: 'discrete',
    computeUnits: 132,
    subgroupSize: 32,
    maxWorkgroupInvocations: 1024,
    maxWorkgroupCount: [2 ** 31 - 1, 65535, 65535],
    maxSharedBytes: 49152,
    features: { ...ALL_FEATURES, workgroupMatrices: true },
    matrixShapes: matrices(16, 16, 16, 32),
  },
  lavapipe: {
    ...LEAST,
    name: 'llvmpipe',
    vendorId: 0x10005,
    kind: 'cpu',
    subgroupSize: 8,
    maxWorkgroupInvocations: 1024,
    maxSharedBytes: 32768,
    features: { ...ALL_FEATURES, dotProduct: false },
  },
  'vulkan-minimum': LEAST,
};

export function namedDevice(name: string): DeviceProfile {
  if (Object.hasOwn(NAMED_DEVICES, name)) return NAMED_DEVICES[name];
  throw new UsageError(`there is no target "${name}"; choose from ${Object.keys(NAMED_DEVICES).join(', ')}`);
}
