/** The device as scheduling sees it. */
import type { DeviceProfile } from '../plan/device.js';
import { imitate, usableDevice } from '../targets/adapt.js';
import { targetOf } from '../targets/index.js';
import type { Target } from '../targets/target.js';

/** Mesa 22's lavapipe silently leaves all loops once a thread has made this many iterations in all. */
export const MOST_LOOP_ITERATIONS = 65535;

export interface Machine {
  /** Only what kernels may use of it. */
  readonly device: DeviceProfile;
  readonly target: Target;
  /** The target's own style, unless a setting overrides it. */
  readonly style: Target['style'];
  /** The number of multiprocessors, or the target's guess at it. */
  readonly units: number;
  /** The number of threads that keep the whole device busy. */
  readonly threadsToFill: number;
}

/** With a `model`, kernels are scheduled as for that device, as far as the reported one can run them. */
export function describeMachine(reported: DeviceProfile, style?: Machine['style'], model?: DeviceProfile): Machine {
  const target = targetOf(model ?? reported);
  const own = usableDevice(reported, targetOf(reported));
  const device = model ? imitate(own, usableDevice(model, target)) : own;
  const units = device.computeUnits;
  style ??= target.style;
  return { device, target, style, units, threadsToFill: units * (style === 'cpu' ? 8 : 512) };
}
