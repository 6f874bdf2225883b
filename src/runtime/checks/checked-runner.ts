/** Wraps a runner, so that data which a model cannot take ends in an error and not in a wrong result. */
import { ValueError } from '../../base/convert-values.js';
import { decodeElements } from '../../base/elements.js';
import { GUARD_OUTPUT, type RunChecks } from '../../formats/convert/checks.js';
import type { MeasureOptions, Timings } from '../../gpu/compute/batch.js';
import { type Pending, type Runner, type RunnerInput, type RunnerOutputs, type RunRequest } from '../runner.js';
import type { Session } from '../session.js';
import { finish, finishSync, type Work } from '../work.js';
import type { Workload } from '../workload.js';
import { checksOf, faultOf, HostGuards, overflowFlagsOf } from './guards.js';
import { fetchBytes } from './host-bytes.js';
import { alarmOf, type OverflowAlarm } from './overflow-alarm.js';
import { OverflowSearch, type ProbeHost } from './overflow-search.js';

export function checkedRunner(runner: Runner, host: ProbeHost): Runner {
  const checks = checksOf(runner.workload);
  const hasGuards = checks && (checks.onHost.some(({ list }) => list.length > 0) || checks.onDevice.length > 0);
  return checks && (hasGuards || overflowFlagsOf(runner.workload)) ? new CheckedRunner(runner, checks, host) : runner;
}

class CheckedRunner implements Runner {
  readonly workload: Workload;
  readonly session?: Session;
  private readonly guards: readonly HostGuards[];
  private readonly search: OverflowSearch;
  private readonly alarm?: OverflowAlarm;
  private readonly guardOutput: number;

  constructor(
    private readonly runner: Runner,
    private readonly checks: RunChecks,
    host: ProbeHost,
  ) {
    const workload = (this.workload = runner.workload);
    this.session = runner.session;
    this.guards = checks.onHost.flatMap((guards) => (guards.list.length > 0 ? new HostGuards(guards, workload) : []));
    this.search = new OverflowSearch(workload, host);
    this.alarm = overflowFlagsOf(workload) && alarmOf(host);
    this.guardOutput = workload.results.findIndex(({ name }) => name === GUARD_OUTPUT);
  }

  start(inputs: readonly RunnerInput[], request?: RunRequest): Pending<RunnerOutputs> {
    const lateChecks = this.checkInputs(inputs);
    const pending = this.runner.start(inputs, request);
    const check = (outputs: RunnerOutputs): Work<RunnerOutputs> => this.checkResults(inputs, outputs, lateChecks);
    return {
      result: () => finishSync(check(pending.result())),
      then: (onFulfilled, onRejected) =>
        pending.then((outputs) => finish(check(outputs))).then(onFulfilled, onRejected),
    };
  }

  private *checkResults(
    inputs: readonly RunnerInput[],
    outputs: RunnerOutputs,
    lateChecks: readonly (() => void)[],
  ): Work<RunnerOutputs> {
    for (const check of lateChecks) check();
    const bounds = this.guardOutput < 0 ? [] : decodeElements('i32', outputs[this.guardOutput]!);
    this.checks.onDevice.forEach((guard, at) => {
      const fault = faultOf(guard, [bounds[2 * at], bounds[2 * at + 1]]);
      if (fault) throw new ValueError(fault);
    });
    const cause = this.alarm?.causeIn(outputs);
    if (!cause) return outputs;
    // The caller's arrays may change while the search waits.
    const given = inputs.map((input) => new Uint8Array(fetchBytes(input)()));
    const fault = yield* this.search.faultOf(given, outputs, cause === 'overflow');
    if (cause === 'infinity') this.alarm!.note(fault !== undefined);
    if (fault) throw new ValueError(fault);
    return outputs;
  }

  measure(inputs: readonly RunnerInput[], options: MeasureOptions): Timings {
    for (const check of this.checkInputs(inputs)) check();
    return this.runner.measure(inputs, options);
  }

  /** Checks host data at once. Returns the checks that wait for data from the device, which the run need not wait for. */
  private checkInputs(inputs: readonly RunnerInput[]): (() => void)[] {
    return this.guards.flatMap((guards) => {
      const needed = guards.needed.map((at) => inputs[at]);
      if (needed.every((input) => input instanceof Uint8Array)) {
        guards.check(needed);
        return [];
      }
      // The caller may change its arrays as soon as the run has started.
      const fetched = needed.map((input) => fetchBytes(input instanceof Uint8Array ? new Uint8Array(input) : input));
      return () => guards.check(fetched.map((bytes) => bytes()));
    });
  }
}
