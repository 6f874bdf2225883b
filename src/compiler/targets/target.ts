/** A target is what the compiler knows of a family of devices, beyond what their drivers report. */
import type { DeviceProfile } from '../plan/device.js';
import type { Rates } from './rates.js';

export interface Target {
  /** The family, in messages and reports. */
  readonly family: string;
  /** The first target in the table that matches a device is its own. */
  matches(device: DeviceProfile): boolean;
  /** CPU drivers run a workgroup as loops over SIMD lanes: barriers and shared memory cost much and gain nothing. */
  readonly style: 'gpu' | 'cpu';
  /** The multiprocessors to assume where the driver does not tell, by the kind of device. */
  readonly typicalUnits: Readonly<Record<DeviceProfile['kind'], number>>;
  /** The 32-bit registers that a thread may use without spilling, and those of a whole multiprocessor. */
  readonly threadRegisters: number;
  readonly unitRegisters: number;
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
