/** The two ways in which a model of fixed shapes runs: on a device, or on the CPU reference. */
import type { MeasureOptions, Timings } from '../gpu/compute/batch.js';
import type { Resource } from '../gpu/compute/resource.js';
import type { Session } from './session.js';
import type { Workload } from './workload.js';

/** Packed bytes, or something that is already on the device. */
export type RunnerInput = Uint8Array | Resource;

export interface Pending<T> extends PromiseLike<T> {
  result(): T;
}

export interface Runner {
  readonly workload: Workload;
  /** Disposing it frees all that the runner has on the device. */
  readonly session?: Session;
  /** The inputs are taken at once. */
  start(inputs: readonly RunnerInput[]): Pending<Uint8Array[]>;
  measure(inputs: readonly RunnerInput[], options: MeasureOptions): Timings;
}
