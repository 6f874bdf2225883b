import { printable } from './frame.js';

const REDRAW_MS = 80;
const BAR_CELLS = 20;
export const CLEAR_LINE = '\r\x1b[K';

/** One line of progress, drawn only on a terminal. Declare it with `using`, so that it is gone before any report. */
export class Progress implements Disposable {
  private label = '';
  private drawnAt = 0;

  /**
   * A new label is drawn at once; a new count, only as often as an eye can follow. With a total there is a bar.
   * `format` writes the two amounts, where they are not plain counts.
   */
  show(label: string, done?: number, total?: number, format: (amount: number) => string = String): void {
    const isDue = label !== this.label || done === total || performance.now() - this.drawnAt >= REDRAW_MS;
    if (!process.stderr.isTTY || !isDue) return;
    this.label = label;
    this.drawnAt = performance.now();
    const line = printable(
      done !== undefined && total
        ? `${bar(done / total)} ${format(done)}/${format(total)} ${label}`
        : `${label}…${done === undefined ? '' : ` ${format(done)}`}`,
    );
    process.stderr.write(CLEAR_LINE + line.slice(0, (process.stderr.columns || 80) - 1));
  }

  clear(): void {
    if (this.label) process.stderr.write(CLEAR_LINE);
    this.label = '';
  }

  [Symbol.dispose](): void {
    this.clear();
  }
}

function bar(share: number): string {
  return '█'.repeat(Math.round(BAR_CELLS * Math.min(share, 1))).padEnd(BAR_CELLS, '░');
}
