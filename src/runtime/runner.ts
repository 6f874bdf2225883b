/** How a model runs on inputs of one set of shapes: on a device, padded, checked, or on the CPU reference. */
import type { Shape } from '../base/shape.js';
import type { MeasureOptions, Timings } from '../gpu/compute/batch.js';
import type { Resource } from '../gpu/compute/resource.js';
import type { Tensor } from '../gpu/compute/tensor.js';
import type { Session } from './session.js';
import type { Workload } from './workload.js';

/** Packed bytes, or something that is already on the device. */
export type RunnerData = Uint8Array | Resource;

/** Data that fills only the leading corner of its port, or of its own storage. */
export interface Corner {
  readonly data: RunnerData;
  readonly shape: Shape;
  /** The shape in which `data` is packed. */
  readonly stored: Shape;
}

export type RunnerInput = RunnerData | Corner;

/** What to do with an output. By default it comes back whole, in bytes of its own. */
export interface RunnerTarget {
  /** The leading corner that is wanted. */
  readonly shape?: Shape;
  /** Receives it, packed. `nowhere` spares the copy. */
  readonly into?: RunnerData | 'nowhere';
  /** Takes the place of the runner's own tensor, whose shape and format it must have. It is no input of the run. */
  readonly keep?: Tensor;
}

export interface RunRequest {
  /** Where each output goes, by its position. */
  readonly targets?: readonly (RunnerTarget | undefined)[];
  /** Promises that the result is only awaited, so that the work may use other threads and the event loop. */
  readonly isAwaited?: boolean;
}

/** The bytes of each output, where it came to the host. */
export type RunnerOutputs = (Uint8Array | undefined)[];

export interface Pending<T> extends PromiseLike<T> {
  result(): T;
}

export interface Runner {
  /** Says what the inputs and outputs are. */
  readonly workload: Workload;
  /** Disposing it frees all that the runner has on the device. */
  readonly session?: Session;
  /** The inputs are taken at once. */
  start(inputs: readonly RunnerInput[], request?: RunRequest): Pending<RunnerOutputs>;
  measure(inputs: readonly RunnerInput[], options: MeasureOptions): Timings;
}

/** The result of `pending`, once `finish` has made it into another. */
export function finished<T, R>(pending: Pending<T>, finish: (value: T) => R): Pending<R> {
  return {
    result: () => finish(pending.result()),
    then: (onFulfilled, onRejected) => pending.then(finish).then(onFulfilled, onRejected),
  };
}
