/** What commands print. Reports go to standard output; warnings and progress go to standard error. */
import { printable } from './frame.js';
import { CLEAR_LINE } from './progress/line.js';

/** Prints `report` as JSON under `--json`, and otherwise as the lines that `describe` makes of it. */
export function printReport<T>(report: T, json: boolean | undefined, describe: (report: T) => readonly string[]): void {
  console.log(json ? JSON.stringify(report, undefined, 2) : describe(report).map(printable).join('\n'));
}

export function warn(message: string): void {
  console.error(`${process.stderr.isTTY ? CLEAR_LINE : ''}warning: ${printable(message)}`);
}

/** Aligns rows of cells in columns. Those listed in `numeric` align to the right. */
export function tabulate(rows: readonly (readonly string[])[], numeric: readonly number[] = []): string[] {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  const align = (cell: string, column: number): string =>
    numeric.includes(column) ? cell.padStart(widths[column]) : cell.padEnd(widths[column]);
  return rows.map((row) => row.map(align).join('  ').trimEnd());
}

/** Whole numbers in full, and others to four digits. */
export function formatNumber(value: number): string {
  return String(Number.isSafeInteger(value) ? value : Number(value.toPrecision(4)));
}

/** Spells a time to three digits or more. */
export function formatMs(ms: number): string {
  if (ms < 0.1) return `${Number((1000 * ms).toFixed(1))} µs`;
  return `${ms >= 100 ? Math.round(ms) : ms.toPrecision(3)} ms`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 3);
  return `${Number((bytes / 1024 ** power).toPrecision(power === 0 ? 4 : 3))} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}
