/** Decides from a run's outputs whether to search for an overflow of f16, which costs a run in f32. */
import { ELEMENT_BYTES } from '../../base/element.js';
import { decodeElements } from '../../base/elements.js';
import { portOf } from '../ports.js';
import type { RunnerOutputs } from '../runner.js';
import type { Workload } from '../workload.js';
import type { ProbeHost } from './overflow-search.js';

/** A model may give infinities by design. After this many searches in a row that found no more, ever more are left out. */
const PATIENCE = 2;
const SAMPLES = 1024;

type Cause = 'overflow' | 'infinity' | 'unwatched';

export class OverflowAlarm {
  private isFirst = true;
  private falseAlarms = 0;
  private alarmsToSkip = 0;

  /** `hasFlags` is false on another maker's layer, which leaves them at zero. Any run may then hide an overflow. */
  constructor(
    private readonly workload: Workload,
    private readonly hasFlags: boolean,
  ) {}

  /** What the run's outputs give cause to search for. An infinity is cause only until it has proved harmless. */
  causeIn(outputs: RunnerOutputs): Cause | undefined {
    const [hasOverflow, hasInfinity] = decodeElements('i32', outputs[outputs.length - 1]!);
    if (hasOverflow) return 'overflow';
    if (!this.hasFlags) return 'unwatched';
    // A weight that overflowed has become NaN. A product's shows in the first run, and a table's fills whole rows of a later one.
    const isSuspect = hasInfinity || this.hasStrayOutput(outputs, this.isFirst ? Infinity : SAMPLES);
    this.isFirst &&= !!isSuspect;
    return isSuspect && this.alarmsToSkip-- <= 0 ? 'infinity' : undefined;
  }

  /** Learns from the search for an infinity. */
  note(wasFault: boolean): void {
    this.isFirst &&= wasFault;
    this.falseAlarms = wasFault ? 0 : this.falseAlarms + 1;
    this.alarmsToSkip = this.falseAlarms < PATIENCE ? 0 : 4 ** (this.falseAlarms - PATIENCE + 1);
  }

  private hasStrayOutput(outputs: RunnerOutputs, samples: number): boolean {
    return this.workload.outputs.some((resource, at) => {
      const [{ element }, bytes] = [portOf(resource), outputs[at]];
      return (
        !!bytes && (element === 'f16' || element === 'f32') && hasStrayFloat(bytes, ELEMENT_BYTES[element], samples)
      );
    });
  }
}

/** Looks for an exponent of all ones, in the high half of about `samples` elements. */
function hasStrayFloat(bytes: Uint8Array, width: number, samples: number): boolean {
  const aligned = bytes.byteOffset % 2 === 0 ? bytes : new Uint8Array(bytes);
  const halves = new Uint16Array(aligned.buffer, aligned.byteOffset, bytes.length / 2);
  const exponent = width === 2 ? 0x7c00 : 0x7f80;
  const step = (width / 2) * Math.max(Math.floor(bytes.length / width / samples), 1);
  for (let at = width / 2 - 1; at < halves.length; at += step) if ((halves[at] & exponent) === exponent) return true;
  return false;
}

const alarms = new WeakMap<Workload, OverflowAlarm>();

/** The shapes that share a padded graph share its alarm, so that no token of a decoder counts as a first run. */
export function alarmOf({ owner, hasFlags }: ProbeHost): OverflowAlarm {
  return alarms.get(owner) ?? alarms.set(owner, new OverflowAlarm(owner, hasFlags)).get(owner)!;
}
