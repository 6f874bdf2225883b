/**
 * Tells which operator overflowed f16. The model runs again in f32, with the range
 * of every value that f16 had to hold.
 */
import { isFloat } from '../../base/element.js';
import { decodeElements } from '../../base/elements.js';
import { roundToFloat, smallestNormal } from '../../base/float.js';
import { convertModel } from '../../formats/convert/convert.js';
import type { OverflowProbe } from '../../formats/convert/overflow-probe.js';
import { orDispose } from '../../gpu/vulkan/owned.js';
import { rangeOfValues } from '../../graph/ranges.js';
import { portOf } from '../ports.js';
import type { Runner, RunnerOutputs } from '../runner.js';
import { Workload } from '../workload.js';
import { guardedInput } from './guards.js';

/** Rounding alone can make a difference of this share of the largest output. */
const NEGLIGIBLE_SHARE = 2 ** -8;
const REMEDY = 'run the model in f32';

/** Where a search gets the runner of its f32 graph. */
export interface ProbeHost {
  /** That runner lives no longer than this. */
  readonly owner: Workload;
  /** Whether the runners raise the flags of an `OVERFLOW_OUTPUT`. */
  readonly hasFlags: boolean;
  create(workload: Workload): Runner;
}

interface Probing extends OverflowProbe {
  readonly search: OverflowSearch;
  readonly runner: Runner;
}

/** An overflow that does no harm may come in every run, so the latest f32 graph is kept. */
const latest = new WeakMap<Workload, Probing>();

export class OverflowSearch {
  constructor(
    private readonly workload: Workload,
    private readonly probe: () => OverflowProbe,
    private readonly host: ProbeHost,
  ) {}

  /** Undefined where the results are as good as those of f32. */
  faultOf(inputs: readonly Uint8Array[], outputs: RunnerOutputs): string | undefined {
    const { graph, suspects, runner } = this.probing();
    const operands = graph.inputs.map((value, at) => guardedInput(this.workload.inputs[at], inputs[at], value).bytes);
    const results = runner.start(operands).result();
    const decoded = graph.outputs.map(({ type }, at) => decodeElements(type.element, results[at]!));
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
      return isSpoiled(actual, right) || (at >= 0 && differs(actual, right, isFloat(element) ? NEGLIGIBLE_SHARE : 0));
    });
    if (!isHarmed) return undefined;
    if (at < 0) return `f16 gives infinities or NaNs where f32 has numbers: ${REMEDY}`;
    return `${suspects[at >> 1]} reaches ${bounds[at].toPrecision(3)}, which overflows f16 (65504): ${REMEDY}`;
  }

  private probing(): Probing {
    const { owner } = this.host;
    const known = latest.get(owner);
    if (known?.search === this) return known;
    latest.delete(owner);
    known?.runner.workload.dispose();
    const probe = this.probe();
    const workload = owner.own(Workload.fromVgf(convertModel(probe.graph, { deferWeights: true })));
    const runner = orDispose(workload, () => this.host.create(workload));
    if (runner.session) workload.own(runner.session);
    const probing = { ...probe, search: this, runner };
    latest.set(owner, probing);
    return probing;
  }
}

function isSpoiled(actual: Float64Array, right: Float64Array): boolean {
  return actual.some((value, at) => !Number.isFinite(value) && Number.isFinite(right[at]));
}

/** Whether an element is off by more than `share` of the largest, or has been flushed to zero. */
function differs(actual: Float64Array, right: Float64Array, share: number): boolean {
  const [low, high] = rangeOfValues(right.filter(Number.isFinite));
  const negligible = Math.max(-low * share, high * share, smallestNormal('f16'));
  return actual.some((value, at) => Math.abs(value - right[at]) > (value === 0 ? smallestNormal('f16') : negligible));
}
