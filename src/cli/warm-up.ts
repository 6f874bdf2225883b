import type { Model } from '../runtime/model.js';

/** An idle GPU drops to a fraction of its clock, and needs this many milliseconds of work to regain it. */
export function warmUpFor({ device }: Model): number {
  return device && device.kind !== 'cpu' ? 300 : 0;
}
