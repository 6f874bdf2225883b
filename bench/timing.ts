import { median } from '../src/base/math.js';
import type { MeasureOptions, Timings } from '../src/gpu/compute/batch.js';

const WARM_UP_MS = 400;
const BUDGET_MS = 300;
const REPEAT = { least: 3, most: 200 };

/** The median time of a run by the device's clock, or else the host's. Without `repeat`, quick runs repeat more. */
export function medianMs(
  measure: (options: MeasureOptions) => Timings,
  repeat?: number,
  warmUpMs: number = WARM_UP_MS,
): number {
  const timed = (options: MeasureOptions): number => {
    const { gpuMs, wallMs } = measure(options);
    return median(gpuMs.length > 0 ? gpuMs : wallMs);
  };
  const first = timed({ repeat: repeat ?? REPEAT.least, warmUpMs });
  const affordable = Math.min(Math.floor(BUDGET_MS / first), REPEAT.most);
  return repeat === undefined && affordable > REPEAT.least ? timed({ repeat: affordable }) : first;
}
