/** The device as scheduling sees it. */
import type { DeviceProfile } from '../plan/device.js';

export interface Machine {
  readonly device: DeviceProfile;
  /** CPU drivers run a workgroup as loops over SIMD lanes: barriers and shared memory cost much and gain nothing. */
  readonly style: 'gpu' | 'cpu';
  /** Multiprocessors, or a guess from the kind of device. */
  readonly units: number;
  /** Threads that keep the whole device busy. */
  readonly threadsToFill: number;
}

const TYPICAL_UNITS: Readonly<Record<DeviceProfile['kind'], number>> = {
  discrete: 40,
  integrated: 8,
  virtual: 16,
  cpu: 8,
  other: 16,
};

export function describeMachine(device: DeviceProfile, style?: Machine['style']): Machine {
  const units = device.computeUnits || TYPICAL_UNITS[device.kind];
  style ??= device.kind === 'cpu' ? 'cpu' : 'gpu';
  return { device, style, units, threadsToFill: units * (style === 'cpu' ? 8 : 512) };
}
