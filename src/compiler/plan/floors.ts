/** The least time that a step can take, from the bytes that it must move and the arithmetic that it must do. */
import type { StepInfo } from './plan.js';

export type Arithmetic = 'i8' | 'f16' | 'f32';

/** The fastest that a device goes, per second. */
export interface Ceilings {
  readonly bytes: number;
  readonly operations: Readonly<Partial<Record<Arithmetic, number>>>;
}

export interface Floor {
  readonly ms: number;
  readonly bound: 'memory' | 'arithmetic';
}

/** Products of other types than these are computed in 32 bits, as is all else. */
export function arithmeticOf({ element }: StepInfo): Arithmetic {
  return element === 'i8' || element === 'f16' ? element : 'f32';
}

export function stepFloor(info: StepInfo, ceilings: Ceilings): Floor {
  const time = (amount: number = 0, rate: number = 0): number => (rate > 0 ? (1000 * amount) / rate : 0);
  const memory = time(info.bytes, ceilings.bytes);
  const arithmetic = time(info.operations, ceilings.operations[arithmeticOf(info)]);
  return memory >= arithmetic ? { ms: memory, bound: 'memory' } : { ms: arithmetic, bound: 'arithmetic' };
}
