/** Statistics of a graph's constants. */
import { storedValues } from '../../base/convert-values.js';
import { ELEMENT_BYTES } from '../../base/element.js';
import { elementCount, formatType } from '../../base/shape.js';
import type { Value } from '../../graph/ir.js';

export interface WeightSummary {
  readonly name?: string;
  readonly type: string;
  readonly count: number;
  /** These four are of the finite elements, and 0 if there are none. */
  readonly min: number;
  readonly max: number;
  readonly mean: number;
  readonly deviation: number;
  /** How many elements are zero, and how many are infinite or NaN. */
  readonly zeros: number;
  readonly nonFinite: number;
  /** Counts in equal bins from `min` to `max`. For a large constant they are of an even sample. */
  readonly histogram: readonly number[];
}

/** Elements are decoded this many at a time, so that a large constant is never whole as doubles. */
const CHUNK = 1 << 20;
const SAMPLE = 4096;
const BINS = 24;

export function summarizeWeight({ name, type, constant }: Value): WeightSummary {
  const [bytes, size, count] = [constant!.read(), ELEMENT_BYTES[type.element], elementCount(type.shape)];
  // An odd stride does not fall into step with extents, which are mostly even.
  const stride = Math.floor(count / SAMPLE) | 1;
  const sample: number[] = [];
  let [min, max, finite, zeros, origin, total, squares] = [Infinity, -Infinity, 0, 0, 0, 0, 0];
  for (let start = 0; start < count; start += CHUNK) {
    const values = storedValues(bytes.subarray(start * size, (start + CHUNK) * size), type);
    for (let at = 0; at < values.length; at++) {
      const value = Number(values[at]);
      if (!Number.isFinite(value)) continue;
      // Sums are taken about the first value, which keeps a small deviation from cancelling against a large mean.
      if (finite++ === 0) origin = value;
      if (value < min) min = value;
      if (value > max) max = value;
      if (value === 0) zeros++;
      total += value - origin;
      squares += (value - origin) ** 2;
    }
    for (let at = 0; at < values.length; at += stride) sample.push(Number(values[at]));
  }
  if (finite === 0) min = max = 0;
  const shift = total / (finite || 1);
  const histogram = new Array<number>(max > min ? BINS : 0).fill(0);
  for (const value of max > min ? sample.filter(Number.isFinite) : []) {
    histogram[Math.min(Math.floor((BINS * (value - min)) / (max - min)), BINS - 1)]++;
  }
  const deviation = Math.sqrt(Math.max(squares / (finite || 1) - shift ** 2, 0));
  return {
    name,
    type: formatType(type),
    count,
    min,
    max,
    mean: origin + shift,
    deviation,
    zeros,
    nonFinite: count - finite,
    histogram,
  };
}
