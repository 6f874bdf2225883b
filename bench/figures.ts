/** The arithmetic that the reports share. */
import { sum } from '../src/base/math.js';

/** Three significant digits, but never an exponent. */
export function digits(value: number | undefined, unit: string = ''): string {
  if (value === undefined || !Number.isFinite(value)) return '';
  return (value >= 100 ? value.toFixed(0) : value.toPrecision(3)) + unit;
}

export function ratio(theirs: number | undefined, ours: number | undefined): number | undefined {
  return theirs && ours ? theirs / ours : undefined;
}

export function geometricMean(values: readonly number[]): number {
  return Math.exp(sum(values.map(Math.log)) / values.length);
}
