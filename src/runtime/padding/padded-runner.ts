/** Runs inputs of one set of shapes on a graph that was compiled for a larger capacity. */
import type { MeasureOptions, Timings } from '../../gpu/compute/batch.js';
import type { Pending, Runner, RunnerInput, RunnerOutputs, RunRequest } from '../runner.js';
import type { Workload } from '../workload.js';

export class PaddedRunner implements Runner {
  /** `workload` has only the exact inputs and outputs. `extras` are the inputs that `inner` takes after those. */
  constructor(
    readonly workload: Workload,
    private readonly inner: Runner,
    private readonly extras: readonly Uint8Array[],
  ) {}

  start(inputs: readonly RunnerInput[], request: RunRequest = {}): Pending<RunnerOutputs> {
    const targets = this.workload.results.map(({ shape }, at) => {
      const target = request.targets?.[at];
      return { shape, into: target?.into, keep: target?.keep };
    });
    return this.inner.start(this.padded(inputs), { targets, isAwaited: request.isAwaited });
  }

  measure(inputs: readonly RunnerInput[], options: MeasureOptions): Timings {
    return this.inner.measure(this.padded(inputs), options);
  }

  private padded(inputs: readonly RunnerInput[]): RunnerInput[] {
    const corners = inputs.map((data, at) => {
      const { shape } = this.workload.inputs[at];
      return 'stored' in data ? data : { data, shape, stored: shape };
    });
    return [...corners, ...this.extras];
  }
}
