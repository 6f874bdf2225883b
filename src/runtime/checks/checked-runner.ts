/** Wraps a runner, so that data which a model cannot take ends in an error and not in a wrong result. */
import { ValueError } from '../../base/convert-values.js';
import { decodeElements } from '../../base/elements.js';
import type { RunChecks } from '../../formats/convert/checks.js';
import type { MeasureOptions, Timings } from '../../gpu/compute/batch.js';
import {
  finished,
  type Pending,
  type Runner,
  type RunnerInput,
  type RunnerOutputs,
  type RunRequest,
} from '../runner.js';
import type { Session } from '../session.js';
import type { Workload } from '../workload.js';
import { checksOf, faultOf, HostGuards } from './guards.js';
import { OverflowWatch } from './overflow.js';

/** `create` makes a runner on the model's device, also for the f32 graph that finds an overflow. */
export function checkedRunner(workload: Workload, create: (workload: Workload) => Runner): Runner {
  const checks = checksOf(workload);
  const runner = create(workload);
  const isNeeded =
    checks && (checks.onHost.some(({ list }) => list.length > 0) || checks.onDevice.length > 0 || checks.probe);
  return isNeeded ? new CheckedRunner(runner, checks, create) : runner;
}

class CheckedRunner implements Runner {
  readonly workload: Workload;
  readonly session?: Session;
  private readonly guards: readonly HostGuards[];
  private readonly watch?: OverflowWatch;

  constructor(
    private readonly runner: Runner,
    private readonly checks: RunChecks,
    create: (workload: Workload) => Runner,
  ) {
    this.workload = runner.workload;
    this.session = runner.session;
    this.guards = checks.onHost.map((guards) => new HostGuards(guards, runner.workload));
    this.watch = checks.probe && new OverflowWatch(runner.workload, checks.probe, checks.dividesByHalves, create);
  }

  start(inputs: readonly RunnerInput[], request?: RunRequest): Pending<RunnerOutputs> {
    for (const guards of this.guards) guards.check(inputs);
    return finished(this.runner.start(inputs, request), (outputs) => {
      const { onDevice } = this.checks;
      const bounds = onDevice.length > 0 ? decodeElements('i32', outputs[outputs.length - 1]!) : [];
      onDevice.forEach((guard, at) => {
        const fault = faultOf(guard, [bounds[2 * at], bounds[2 * at + 1]]);
        if (fault) throw new ValueError(fault);
      });
      this.watch?.check(inputs, outputs);
      return outputs;
    });
  }

  measure(inputs: readonly RunnerInput[], options: MeasureOptions): Timings {
    for (const guards of this.guards) guards.check(inputs);
    return this.runner.measure(inputs, options);
  }
}
