/** A target is what the compiler knows of a family of devices, beyond what their drivers report. */
import type { DeviceFeatures, DeviceProfile } from '../plan/device.js';
import type { Rates } from './rates.js';

export interface Target {
  /** The family, in messages and reports. */
  readonly family: string;
  /** The first target in the table that matches a device is its own. */
  matches(device: DeviceProfile): boolean;
  /** CPU drivers run a workgroup as loops over SIMD lanes: barriers and shared memory cost much and gain nothing. */
  readonly style: 'gpu' | 'cpu';
  /** Whether products pass their operands through shared memory. That gains nothing where it is only the cache. */
  readonly stagesProducts: boolean;
  /** The subgroup sizes to require, best first. A device that offers none of them keeps its own. */
  readonly subgroupSizes: readonly number[];
  /** Larger workgroups would leave each thread too few registers. */
  readonly mostThreads: number;
  /** The matrix shapes, as `MxNxK`, that are known to be right and faster than register tiles. */
  readonly matrices: readonly string[] | 'all';
  /** The family's traits, and corrections to what its drivers report. */
  readonly features: Partial<DeviceFeatures>;
  /** Where the driver does not count the multiprocessors: their number, by a pattern for `NAME #DEVICE_ID` in hex. */
  readonly knownUnits: readonly (readonly [RegExp, number])[];
  /** The multiprocessors to assume otherwise, by the kind of device. */
  readonly typicalUnits: Readonly<Record<DeviceProfile['kind'], number>>;
  /** Whether a subgroup's threads hold equal shares of a matrix, and no element twice. */
  readonly dealsFragments: boolean;
  /** The 32-bit registers that a thread may use without spilling, and those of a whole multiprocessor. */
  readonly threadRegisters: number;
  readonly unitRegisters: number;
  /** The part of a thread's registers that a product leaves to each other task, such as a follower or a computed input. */
  readonly stageRegisters: number;
  /** Whether the driver may choose which loops to unroll. Mesa's unroll by a loop's length alone, and then spill. */
  readonly unrollsWisely: boolean;
  /** The most threads that a multiprocessor holds at once, and how many it issues together. */
  readonly residentThreads: number;
  readonly issuedThreads: number;
  /** A multiprocessor's shared memory, as a multiple of what one workgroup may declare. */
  readonly sharedMemoryRatio: number;
  /** The clock cycles that a dispatch and its barrier take before any work is done. */
  readonly dispatchCycles: number;
  /** In each cycle, a multiprocessor does this many elementwise operations, and loads this many bytes from its cache. */
  readonly operationsPerCycle: number;
  readonly bytesPerCycle: number;
  readonly rates: Readonly<Record<'matrix' | 'register', Rates>>;
}
