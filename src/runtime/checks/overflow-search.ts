/** Tells which operator overflowed f16. The model runs again in f32, with the range of every value that f16 had to hold. */
import { isFloat } from '../../base/element.js';
import { decodeElements } from '../../base/elements.js';
import { roundToFloat, smallestNormal } from '../../base/float.js';
import { rangeOfValues } from '../../graph/ranges.js';
import { portOf } from '../ports.js';
import type { Runner, RunnerOutputs } from '../runner.js';
import { waitFor, type Work } from '../work.js';
import type { Workload } from '../workload.js';
import { guardedInput } from './guards.js';
import type { ProbeModel } from './probe-model.js';

/** Rounding alone can make a difference of this share of the largest output. */
const NEGLIGIBLE_SHARE = 2 ** -8;
const GROSS_SHARE = 2 ** -3;
const REMEDY = 'run the model in f32';

export interface Probe extends Omit<ProbeModel, 'model'> {
  /** Disposing its workload frees it. */
  readonly runner: Runner;
}

/** Where a search gets the runner of its f32 graph. */
export interface ProbeHost {
  /** That runner lives no longer than this. */
  readonly owner: Workload;
  /** Whether the runners raise the flags of an `OVERFLOW_OUTPUT`. */
  readonly hasFlags: boolean;
  probe(): Work<Probe>;
}

/** An overflow that does no harm may come in every run, so the latest f32 graph is kept. */
const latest = new WeakMap<Workload, { readonly search: OverflowSearch; readonly probe: Probe }>();

export class OverflowSearch {
  constructor(
    private readonly workload: Workload,
    private readonly host: ProbeHost,
  ) {}

  /** Undefined where the results are as good as those of f32. `isSure` says that a kernel has seen an overflow. */
  *faultOf(inputs: readonly Uint8Array[], outputs: RunnerOutputs, isSure: boolean): Work<string | undefined> {
    const { runner, suspects, ...ports } = yield* this.probe();
    const operands = ports.inputs.map((type, at) => guardedInput(this.workload.inputs[at], inputs[at], { type }).bytes);
    const results = yield* waitFor(runner.start(operands));
    const decoded = ports.outputs.map((element, at) => decodeElements(element, results[at]!));
    const bounds = suspects.length > 0 ? decoded[decoded.length - 1] : new Float64Array();
    const overflows = (parity: number): number =>
      bounds.findIndex((bound, at) => at % 2 >= parity && !Number.isFinite(roundToFloat('f16', bound)));
    // A mask takes scores below the range harmlessly, so an overflow upwards is the likelier cause.
    const isUpwards = overflows(1) >= 0;
    const at = overflows(Number(isUpwards));
    const isHarmed = this.workload.outputs.some((resource, index) => {
      const [{ element }, bytes, right] = [portOf(resource), outputs[index], decoded[index]];
      // An output that stayed on the device cannot be compared.
      if (!bytes) return at >= 0 && (isUpwards || right.every(Number.isFinite));
      const actual = decodeElements(element, bytes);
      if (isSpoiled(actual, right)) return true;
      // Where f32 shows no overflow, that was in the padding, or the caller has changed an input since.
      if (at < 0) return isSure && differs(actual, right, GROSS_SHARE);
      return differs(actual, right, isFloat(element) ? NEGLIGIBLE_SHARE : 0) || isFlushed(actual, right);
    });
    if (!isHarmed) return undefined;
    if (at < 0) return `a value left the range of f16: ${REMEDY}`;
    return `${suspects[at >> 1]} reaches ${bounds[at].toPrecision(3)}, which overflows f16 (65504): ${REMEDY}`;
  }

  private *probe(): Work<Probe> {
    const { owner } = this.host;
    if (latest.get(owner)?.search !== this) {
      const probe = yield* this.host.probe();
      latest.get(owner)?.probe.runner.workload.dispose();
      if (!owner.disposed) owner.own(probe.runner.workload);
      latest.set(owner, { search: this, probe });
    }
    return latest.get(owner)!.probe;
  }
}

function isSpoiled(actual: Float64Array, right: Float64Array): boolean {
  return actual.some((value, at) => !Number.isFinite(value) && Number.isFinite(right[at]));
}

function isFlushed(actual: Float64Array, right: Float64Array): boolean {
  return actual.some((value, at) => value === 0 && Math.abs(right[at]) > smallestNormal('f16'));
}

/** Whether an element is off by more than `share` of the largest. */
function differs(actual: Float64Array, right: Float64Array, share: number): boolean {
  const [low, high] = rangeOfValues(right.filter(Number.isFinite));
  const negligible = Math.max(-low * share, high * share, smallestNormal('f16'));
  return actual.some((value, at) => Math.abs(value - right[at]) > negligible);
}
