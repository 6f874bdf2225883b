/** Devices that can be compiled for by name, each as its driver describes it. */
import { UsageError } from '../../base/errors.js';
import { DriverId } from '../../base/generated/vulkan.js';
import type { DeviceFeatures, DeviceProfile, MatrixShape } from '../plan/device.js';
import { keepFeatures } from './adapt.js';
import { Vendor } from './index.js';

const USUAL: DeviceFeatures = {
  int8: true,
  int16: true,
  int64: true,
  float16: true,
  storage8: true,
  storage16: true,
  dotProduct: true,
  mixedDotProduct: true,
  vulkanMemoryModel: true,
  subgroupArithmetic: true,
  subgroupSizeControl: true,
  preserveSpecials32: true,
  preserveSpecials16: true,
  roundToEven16: true,
  separateRounding: true,
  imageWriteWithoutFormat: true,
  workgroupMatrices: false,
  replicatedComposites: false,
};

function without(...names: (keyof DeviceFeatures)[]): DeviceFeatures {
  return keepFeatures(USUAL, (name) => !names.includes(name));
}

/** `halves` and `bytes` are the depths of the two operand types. */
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
  driverId: 0,
  kind: 'integrated',
  computeUnits: 0,
  subgroupSize: 4,
  subgroupSizes: [4],
  maxWorkgroupSubgroups: 32,
  maxWorkgroupInvocations: 128,
  maxWorkgroupCount: [65535, 65535, 65535],
  maxSharedBytes: 16384,
  features: keepFeatures(USUAL, () => false),
  matrixShapes: [],
};

const GPU: DeviceProfile = {
  ...LEAST,
  subgroupSize: 32,
  subgroupSizes: [32],
  maxWorkgroupInvocations: 1024,
  maxSharedBytes: 32768,
  features: USUAL,
};

const NVIDIA: DeviceProfile = {
  ...GPU,
  vendorId: Vendor.NVIDIA,
  driverId: DriverId.NVIDIA_PROPRIETARY,
  kind: 'discrete',
  maxWorkgroupCount: [2 ** 31 - 1, 65535, 65535],
  maxSharedBytes: 49152,
  features: { ...USUAL, workgroupMatrices: true },
  matrixShapes: [...matrices(16, 16, 16, 32), { m: 16, n: 16, k: 16, operand: 'f16', accumulator: 'f16' }],
};

const RADEON: DeviceProfile = {
  ...GPU,
  vendorId: Vendor.AMD,
  driverId: DriverId.MESA_RADV,
  kind: 'discrete',
  subgroupSize: 64,
  subgroupSizes: [32, 64],
  maxWorkgroupSubgroups: 2 ** 32 - 1,
  maxWorkgroupCount: [2 ** 32 - 1, 65535, 65535],
  maxSharedBytes: 65536,
  features: without('mixedDotProduct'),
};

const RDNA3: DeviceProfile = { ...RADEON, features: USUAL, matrixShapes: matrices(16, 16, 16, 16) };

const XE: DeviceProfile = {
  ...GPU,
  vendorId: Vendor.INTEL,
  driverId: DriverId.INTEL_OPEN_SOURCE_MESA,
  subgroupSizes: [8, 16, 32],
  maxWorkgroupSubgroups: 64,
  maxWorkgroupCount: NVIDIA.maxWorkgroupCount,
  maxSharedBytes: 49152,
  features: without('separateRounding'),
};

const XE2: DeviceProfile = {
  ...XE,
  maxWorkgroupSubgroups: 128,
  subgroupSizes: [16, 32],
  matrixShapes: matrices(8, 16, 16, 32),
};

const ADRENO: DeviceProfile = {
  ...GPU,
  vendorId: Vendor.QUALCOMM,
  driverId: DriverId.MESA_TURNIP,
  subgroupSize: 128,
  subgroupSizes: [64, 128],
  maxWorkgroupSubgroups: 16,
  maxWorkgroupInvocations: 2048,
};

export const NAMED_DEVICES: Readonly<Record<string, DeviceProfile>> = {
  'nvidia-h100': { ...NVIDIA, name: 'NVIDIA H100 80GB HBM3', deviceId: 0x2330, computeUnits: 132 },
  'nvidia-rtx-4070': { ...NVIDIA, name: 'NVIDIA GeForce RTX 4070', deviceId: 0x2786, computeUnits: 46 },
  'nvk-rtx-3080': {
    ...NVIDIA,
    name: 'NVIDIA GeForce RTX 3080 (NVK GA102)',
    deviceId: 0x2206,
    driverId: DriverId.MESA_NVK,
    computeUnits: 68,
    features: USUAL,
  },
  'amd-rx-580': {
    ...RADEON,
    name: 'AMD Radeon RX 580 (RADV POLARIS10)',
    deviceId: 0x67df,
    computeUnits: 36,
    subgroupSizes: [64],
    features: without('dotProduct', 'mixedDotProduct', 'float16', 'preserveSpecials16', 'roundToEven16'),
  },
  'amd-rx-6800': { ...RADEON, name: 'AMD Radeon RX 6800 (RADV NAVI21)', deviceId: 0x73bf, computeUnits: 60 },
  'amd-steam-deck': {
    ...RADEON,
    name: 'AMD Custom GPU 0405 (RADV VANGOGH)',
    deviceId: 0x163f,
    kind: 'integrated',
    computeUnits: 8,
  },
  'amd-rx-7900': { ...RDNA3, name: 'AMD Radeon RX 7900 XTX (RADV NAVI31)', deviceId: 0x744c, computeUnits: 96 },
  'amd-rx-9070': { ...RDNA3, name: 'AMD Radeon RX 9070 XT (RADV GFX1201)', deviceId: 0x7550, computeUnits: 64 },
  'intel-iris-xe': { ...XE, name: 'Intel Iris Xe (TGL GT2)', deviceId: 0x9a49 },
  'intel-arc-a770': {
    ...XE,
    name: 'Intel Arc A770M (DG2)',
    deviceId: 0x5690,
    maxWorkgroupSubgroups: 128,
    kind: 'discrete',
    matrixShapes: matrices(8, 8, 16, 32),
  },
  'intel-arc-b580': { ...XE2, name: 'Intel Arc B580 (BMG G21)', deviceId: 0xe20b, kind: 'discrete' },
  'intel-lunar-lake': { ...XE2, name: 'Intel Arc 140V (LNL)', deviceId: 0x64a0 },
  'adreno-660': { ...ADRENO, name: 'Turnip Adreno 660', deviceId: 0x60600ff, features: without('storage8') },
  'adreno-750': { ...ADRENO, name: 'Turnip Adreno 750', deviceId: 0x43051401 },
  'adreno-830': {
    ...ADRENO,
    name: 'Turnip Adreno 830',
    deviceId: 0x44050000,
    features: without('dotProduct', 'mixedDotProduct'),
    subgroupSize: 64,
    subgroupSizes: [64],
    maxWorkgroupInvocations: 1024,
  },
  'mali-g610': {
    ...GPU,
    name: 'Mali-G610',
    vendorId: Vendor.ARM,
    deviceId: 0xa8670000,
    driverId: DriverId.MESA_PANVK,
    computeUnits: 4,
    subgroupSize: 16,
    subgroupSizes: [16],
  },
  'apple-m1': {
    ...GPU,
    name: 'Apple M1 (G13G)',
    vendorId: Vendor.MESA,
    driverId: DriverId.MESA_HONEYKRISP,
    maxWorkgroupCount: NVIDIA.maxWorkgroupCount,
    features: without('dotProduct', 'mixedDotProduct'),
  },
  lavapipe: {
    ...GPU,
    name: 'llvmpipe',
    vendorId: Vendor.MESA,
    driverId: DriverId.MESA_LLVMPIPE,
    kind: 'cpu',
    subgroupSize: 8,
    subgroupSizes: [8],
    features: without('dotProduct', 'mixedDotProduct'),
  },
  'vulkan-minimum': LEAST,
};

export function namedDevice(name: string): DeviceProfile {
  if (Object.hasOwn(NAMED_DEVICES, name)) return NAMED_DEVICES[name];
  throw new UsageError(`there is no target "${name}"; choose from ${Object.keys(NAMED_DEVICES).join(', ')}`);
}
