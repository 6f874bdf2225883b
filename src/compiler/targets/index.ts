/** The table of targets. A new family of GPUs is one row here. */
import type { DeviceProfile } from '../plan/device.js';
import { RATES } from './rates.js';
import type { Target } from './target.js';

const NVIDIA: Target = {
  family: 'NVIDIA',
  matches: ({ vendorId }) => vendorId === 0x10de,
  style: 'gpu',
  typicalUnits: { discrete: 40, integrated: 8, virtual: 16, cpu: 8, other: 16 },
  threadRegisters: 240,
  unitRegisters: 65536,
  residentThreads: 2048,
  issuedThreads: 32,
  sharedMemoryRatio: 4.5,
  dispatchCycles: 4500,
  operationsPerCycle: 64,
  bytesPerCycle: 32,
  rates: RATES,
};

const TARGETS: readonly Target[] = [
  { ...NVIDIA, family: 'CPU', matches: ({ kind }) => kind === 'cpu', style: 'cpu' },
  NVIDIA,
  { ...NVIDIA, family: 'any GPU', matches: () => true },
];

export function targetOf(device: DeviceProfile): Target {
  return TARGETS.find((target) => target.matches(device))!;
}
