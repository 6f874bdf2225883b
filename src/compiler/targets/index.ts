/** The table of targets. A new family of GPUs is one row here. */
import { DriverId } from '../../base/generated/vulkan.js';
import type { DeviceProfile } from '../plan/device.js';
import { RATES } from './rates.js';
import type { Target } from './target.js';
import { ADRENO_UNITS, APPLE_UNITS, INTEL_UNITS } from './units.js';

export const Vendor = {
  AMD: 0x1002,
  APPLE: 0x106b,
  ARM: 0x13b5,
  INTEL: 0x8086,
  MESA: 0x10005,
  NVIDIA: 0x10de,
  QUALCOMM: 0x5143,
} as const;

/** Assumes little: few registers, no matrix units, and no arithmetic beyond what Vulkan promises. */
const ANY_GPU: Target = {
  family: 'any GPU',
  matches: () => true,
  style: 'gpu',
  stagesProducts: true,
  subgroupSizes: [],
  mostThreads: 256,
  matrices: [],
  dealsFragments: false,
  features: {},
  knownUnits: [],
  typicalUnits: { discrete: 40, integrated: 8, virtual: 16, cpu: 8, other: 16 },
  threadRegisters: 80,
  unitRegisters: 32768,
  stageRegisters: 8,
  unrollsWisely: false,
  residentThreads: 1024,
  issuedThreads: 32,
  sharedMemoryRatio: 2,
  dispatchCycles: 4500,
  operationsPerCycle: 64,
  bytesPerCycle: 32,
  rates: RATES,
};

const NVIDIA: Target = {
  ...ANY_GPU,
  family: 'NVIDIA',
  dealsFragments: true,
  matches: ({ vendorId }) => vendorId === Vendor.NVIDIA,
  mostThreads: 1024,
  matrices: 'all',
  features: { fusedMultiplyAdd: true, functionsKeepNan: true, halfSubnormals: true, roundsTiesEven: true },
  threadRegisters: 240,
  stageRegisters: 0,
  unrollsWisely: true,
  unitRegisters: 65536,
  residentThreads: 2048,
  sharedMemoryRatio: 4.5,
};

/** Outside the data centre, a multiprocessor has 100 KiB of shared memory or less, and holds fewer threads. */
const GEFORCE: Target = {
  ...NVIDIA,
  family: 'NVIDIA GeForce and RTX',
  matches: (device) => NVIDIA.matches(device) && !/\b(A100|A800|A30|G?[HB][1-8]0?0)\b/.test(device.name),
  residentThreads: 1536,
  sharedMemoryRatio: 2,
};

const NVK: Target = {
  ...GEFORCE,
  family: 'NVIDIA on NVK',
  dealsFragments: false,
  matches: ({ driverId }) => driverId === DriverId.MESA_NVK,
  mostThreads: 256,
  threadRegisters: 160,
  stageRegisters: 16,
  unrollsWisely: false,
};

const GCN: Target = {
  ...ANY_GPU,
  family: 'AMD GCN',
  matches: ({ vendorId }) => vendorId === Vendor.AMD,
  features: { halfSubnormals: true, packedHalves: true },
  // There are 256, but beyond half of them a SIMD holds a single wave.
  threadRegisters: 128,
  stageRegisters: 32,
  unitRegisters: 65536,
  residentThreads: 2560,
  issuedThreads: 64,
  sharedMemoryRatio: 1,
};

/** AMD's own drivers offer matrices here too, and emulate them slowly. */
const RDNA: Target = {
  ...GCN,
  family: 'AMD RDNA and RDNA2',
  matches: (device) => GCN.matches(device) && device.subgroupSizes.includes(32),
  subgroupSizes: [32],
  threadRegisters: 160,
  residentThreads: 1024,
  issuedThreads: 32,
};

const RDNA3: Target = {
  ...RDNA,
  family: 'AMD RDNA3 and later',
  matches: (device) => RDNA.matches(device) && device.features.mixedDotProduct,
  matrices: ['16x16x16'],
  features: { ...RDNA.features, fusedMultiplyAdd: true },
};

/** A hardware thread's registers are shared by its lanes, so the narrowest subgroups have most. Arc A's matrices are slow. */
const XE: Target = {
  ...ANY_GPU,
  family: 'Intel Xe and earlier',
  matches: ({ vendorId }) => vendorId === Vendor.INTEL,
  subgroupSizes: [8],
  features: { fusedMultiplyAdd: true, halfSubnormals: true, packedHalves: true },
  knownUnits: INTEL_UNITS,
  typicalUnits: { ...ANY_GPU.typicalUnits, discrete: 20, integrated: 4 },
  threadRegisters: 80,
  stageRegisters: 16,
  unitRegisters: 98304,
  issuedThreads: 16,
};

const XE2: Target = {
  ...XE,
  family: 'Intel Xe2 and later',
  matches: (device) => XE.matches(device) && device.subgroupSizes.length > 1 && device.subgroupSizes[0] === 16,
  subgroupSizes: [16],
  stageRegisters: 22,
  matrices: ['8x16x16', '8x16x32'],
  typicalUnits: { ...XE.typicalUnits, integrated: 8 },
};

/** Turnip reports no dot products on the 8xx, although it compiles them to the chip's own instruction. */
const ADRENO: Target = {
  ...ANY_GPU,
  family: 'Adreno on Turnip',
  matches: ({ driverId }) => driverId === DriverId.MESA_TURNIP,
  subgroupSizes: [64],
  features: { dotProduct: true, packedHalves: true },
  knownUnits: ADRENO_UNITS,
  typicalUnits: { ...ANY_GPU.typicalUnits, integrated: 2 },
  threadRegisters: 96,
  residentThreads: 2048,
  issuedThreads: 64,
  sharedMemoryRatio: 1,
  operationsPerCycle: 128,
};

/** Wrong results are reported there from matrices, and from numbering threads by their place in a subgroup. */
const QUALCOMM: Target = {
  ...ADRENO,
  family: "Adreno on Qualcomm's driver",
  matches: ({ vendorId, driverId }) => vendorId === Vendor.QUALCOMM || driverId === DriverId.QUALCOMM_PROPRIETARY,
  features: { packedHalves: true, subgroupSizeControl: false },
};

/** Shared memory is ordinary memory behind the same cache. */
const MALI: Target = {
  ...ANY_GPU,
  family: 'Mali',
  matches: ({ vendorId }) => vendorId === Vendor.ARM,
  stagesProducts: false,
  features: { fusedMultiplyAdd: true, halfSubnormals: true, packedHalves: true },
  threadRegisters: 64,
  unitRegisters: 65536,
  residentThreads: 2048,
  issuedThreads: 16,
};

/** Subgroups always have 32 threads, although the drivers on Metal cannot be asked for a size. */
const APPLE: Target = {
  ...ANY_GPU,
  family: 'Apple',
  matches: ({ vendorId, driverId }) => vendorId === Vendor.APPLE || driverId === DriverId.MESA_HONEYKRISP,
  features: { subgroupSizeControl: true, fusedMultiplyAdd: true, halfSubnormals: true, packedHalves: true },
  knownUnits: APPLE_UNITS,
  threadRegisters: 96,
  unitRegisters: 53248,
  operationsPerCycle: 128,
};

/** The figures of a GPU stand here only for `SCORIA_SCHEDULE=gpu`. */
const ANY_CPU: Target = {
  ...NVIDIA,
  family: 'any CPU',
  matches: ({ kind }) => kind === 'cpu',
  style: 'cpu',
  matrices: [],
  dealsFragments: true,
  features: {},
};

/** With vectors of 512 bits it crashes on matrices. */
const WIDE_LAVAPIPE: Target = {
  ...ANY_CPU,
  family: 'lavapipe with wide vectors',
  matches: ({ driverId, subgroupSize }) => driverId === DriverId.MESA_LLVMPIPE && subgroupSize > 8,
  features: { functionsKeepNan: true, halfSubnormals: true },
};

const LAVAPIPE: Target = {
  ...WIDE_LAVAPIPE,
  family: 'lavapipe',
  matches: ({ driverId }) => driverId === DriverId.MESA_LLVMPIPE,
  matrices: 'all',
  features: { ...WIDE_LAVAPIPE.features, roundsTiesEven: true },
};

/** The narrower rows come first. */
export const TARGETS: readonly Target[] = [
  ...[WIDE_LAVAPIPE, LAVAPIPE, ANY_CPU],
  ...[NVK, GEFORCE, NVIDIA],
  ...[RDNA3, RDNA, GCN],
  ...[XE2, XE],
  ...[ADRENO, QUALCOMM],
  MALI,
  APPLE,
  ANY_GPU,
];

export function targetOf(device: DeviceProfile): Target {
  return TARGETS.find((target) => target.matches(device))!;
}
