/**
 * Tells which operator overflowed f16. A healthy run pays only for a look at its outputs. Where those have infinities,
 * NaNs or telltale zeros, the model runs again in f32, with the range of every value that f16 had to hold.
 */
import { ValueError } from '../../base/convert-values.js';
import { ELEMENT_BYTES, isFloat } from '../../base/element.js';
import { decodeElements } from '../../base/elements.js';
import { roundToFloat, smallestNormal } from '../../base/float.js';
import type { OverflowProbe } from '../../formats/convert/overflow-probe.js';
import { convertModel } from '../../formats/convert/convert.js';
import { rangeOfValues } from '../../graph/ranges.js';
import { portOf } from '../ports.js';
import type { Runner, RunnerInput, RunnerOutputs } from '../runner.js';
import { Workload } from '../workload.js';
import { guardedInput, visibleOutputs } from './guards.js';

/** After its first run, a larger output is sampled: this many bytes, in pieces that move on from run to run. */
const MOST_SCANNED_BYTES = 1 << 17;
const PIECE_BYTES = 256;
/** A model may give infinities or zeros by design. After this many false alarms in a row, ever more of them are let pass. */
const PATIENCE = 4;
/** Rounding alone can make a zero of this share of the largest output. */
const NEGLIGIBLE_SHARE = 2 ** -8;

export class OverflowWatch {
  private runs = 0;
  private falseAlarms = 0;
  private alarmsToSkip = 0;

  /** `anyZero` is for a model that divides by f16 values, where one infinity gives one zero. */
  constructor(
    private readonly workload: Workload,
    private readonly probe: () => OverflowProbe,
    private readonly anyZero: boolean,
    private readonly create: (workload: Workload) => Runner,
  ) {}

  check(inputs: readonly RunnerInput[], outputs: RunnerOutputs): void {
    const run = this.runs++;
    const isSuspect = visibleOutputs(this.workload).some((resource, at) => {
      const [{ element }, bytes] = [portOf(resource), outputs[at]];
      if (!bytes) return false;
      if (bytes.every((byte) => byte === 0)) return true;
      return (
        (element === 'f16' || element === 'f32') && hasStrayFloat(bytes, ELEMENT_BYTES[element], this.anyZero, run)
      );
    });
    if (!isSuspect || !inputs.every((input) => input instanceof Uint8Array) || this.alarmsToSkip-- > 0) return;
    const fault = this.diagnose(inputs, outputs);
    this.falseAlarms = fault ? 0 : this.falseAlarms + 1;
    this.alarmsToSkip = this.falseAlarms < PATIENCE ? 0 : 4 ** (this.falseAlarms - PATIENCE + 1);
    if (fault) throw new ValueError(fault);
  }

  private diagnose(inputs: readonly Uint8Array[], outputs: RunnerOutputs): string | undefined {
    const { graph, suspects } = this.probe();
    if (suspects.length === 0) return undefined;
    using workload = Workload.fromVgf(convertModel(graph, { deferWeights: true }));
    const runner = this.create(workload);
    if (runner.session) workload.own(runner.session);
    const operands = graph.inputs.map((value, at) => guardedInput(this.workload.inputs[at], inputs[at], value).bytes);
    const results = runner.start(operands).result();
    const bounds = decodeElements('f32', results[results.length - 1]!);
    const overflows = (parity: number): number =>
      bounds.findIndex((bound, at) => at % 2 >= parity && !Number.isFinite(roundToFloat('f16', bound)));
    // A mask takes scores below the range harmlessly, so an overflow downwards needs more evidence.
    const isUpwards = overflows(1) >= 0;
    const at = overflows(Number(isUpwards));
    const isHarmed = visibleOutputs(this.workload).some((resource, index) => {
      const [{ element }, bytes] = [portOf(resource), outputs[index]];
      const right = decodeElements(graph.outputs[index].type.element, results[index]!);
      const share = isFloat(element) && !isUpwards ? NEGLIGIBLE_SHARE : 0;
      return !!bytes && isSpoiled(decodeElements(element, bytes), right, share);
    });
    if (!isHarmed || at < 0) return undefined;
    return `${suspects[at >> 1]} reaches ${bounds[at].toPrecision(3)}, which overflows f16 (65504): run the model in f32`;
  }
}

/** Whether infinities, NaNs or zeros stand where f32 has other numbers. */
function isSpoiled(actual: Float64Array, right: Float64Array, share: number): boolean {
  const [low, high] = rangeOfValues(right.filter(Number.isFinite));
  const negligible = Math.max(-low * share, high * share, smallestNormal('f16'));
  return actual.some((value, at) =>
    Number.isFinite(value) ? value === 0 && Math.abs(right[at]) > negligible : Number.isFinite(right[at]),
  );
}

/** Looks for an exponent of all ones, in the high half of each element. */
function hasStrayFloat(bytes: Uint8Array, width: number, anyZero: boolean, run: number): boolean {
  const aligned = bytes.byteOffset % 2 === 0 ? bytes : bytes.slice();
  const halves = new Uint16Array(aligned.buffer, aligned.byteOffset, bytes.length / 2);
  const [exponent, step, piece] = [width === 2 ? 0x7c00 : 0x7f80, width / 2, PIECE_BYTES / 2];
  const zero = anyZero ? 0 : -1;
  const spacing = run === 0 ? 1 : Math.ceil(bytes.length / MOST_SCANNED_BYTES);
  const length = spacing === 1 ? halves.length : piece;
  for (let start = (run % spacing) * length; start < halves.length; start += spacing * length) {
    const end = Math.min(start + length, halves.length);
    for (let at = start + step - 1; at < end; at += step) {
      const magnitude = halves[at] & 0x7fff;
      if (magnitude >= exponent || magnitude === zero) return true;
    }
  }
  return false;
}
