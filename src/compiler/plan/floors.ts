/** The least time that a step can take, from the bytes that it must move and the arithmetic that it must do. */
import type { StepInfo } from './plan.js';

/** The fastest that a device goes, per second. */
export interface Ceilings {
  readonly bytes: number;
  /** By the element type that the arithmetic works on. */
  readonly operations: Readonly<Record<string, number | undefined>>;
}

export interface Floor {
  readonly ms: number;
  readonly bound: 'memory' | 'arithmetic';
}

export interface TimedStep {
  readonly info: StepInfo;
  readonly ms: number;
}

const DEFAULT_ELEMENT = 'f32';

/** A large copy and large cuBLAS products, as measured; for f32, the figure that NVIDIA states. */
const H100: Ceilings = { bytes: 3e12, operations: { f16: 727e12, i8: 857e12, f32: 67e12 } };

export function knownCeilings(deviceName: string): Ceilings | undefined {
  return deviceName.includes('H100') ? H100 : undefined;
}

/** For any other device: the best rates that these steps reached. */
export function observedCeilings(steps: readonly TimedStep[]): Ceilings {
  let bytes = 0;
  const operations: Record<string, number> = {};
  for (const { info, ms } of steps) {
    if (!(ms > 0)) continue;
    const element = info.element ?? DEFAULT_ELEMENT;
    bytes = Math.max(bytes, ((info.bytes ?? 0) * 1000) / ms);
    operations[element] = Math.max(operations[element] ?? 0, ((info.operations ?? 0) * 1000) / ms);
  }
  return { bytes, operations };
}

export function stepFloor(info: StepInfo, ceilings: Ceilings): Floor {
  const time = (amount: number = 0, rate: number = 0): number => (rate > 0 ? (1000 * amount) / rate : 0);
  const memory = time(info.bytes, ceilings.bytes);
  const arithmetic = time(info.operations, ceilings.operations[info.element ?? DEFAULT_ELEMENT]);
  return memory >= arithmetic ? { ms: memory, bound: 'memory' } : { ms: arithmetic, bound: 'arithmetic' };
}
