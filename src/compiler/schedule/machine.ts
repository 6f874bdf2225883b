/** The device as scheduling sees it. */
import type { DeviceProfile } from '../plan/device.js';
import { targetOf } from '../targets/index.js';
import type { Target } from '../targets/target.js';

/** Lavapipe silently leaves all loops once a thread has made this many iterations in all. */
export const MOST_LOOP_ITERATIONS = 65535;

export interface Machine {
  readonly device: DeviceProfile;
  readonly target: Target;
  /** The target's own style, unless a setting overrides it. */
  readonly style: Target['style'];
  /** The number of multiprocessors, or the target's guess at it. */
  readonly units: number;
  /** The number of threads that keep the whole device busy. */
  readonly threadsToFill: number;
}

export function describeMachine(device: DeviceProfile, style?: Machine['style']): Machine {
  const target = targetOf(device);
  const units = device.computeUnits || target.typicalUnits[device.kind];
  style ??= target.style;
  return { device, target, style, units, threadsToFill: units * (style === 'cpu' ? 8 : 512) };
}
