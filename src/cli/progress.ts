import { printable } from './frame.js';

const REDRAW_MS = 80;
export const CLEAR_LINE = '\r\x1b[K';

/** One line of progress, drawn only on a terminal. Declare it with `using`, so that it is gone before any report. */
export class Progress implements Disposable {
  private label = '';
  private drawnAt = 0;

  /** A new label is drawn at once; a new count, only as often as an eye can follow. */
  show(label: string, done?: number, total?: number): void {
    if (!process.stderr.isTTY || (label === this.label && performance.now() - this.drawnAt < REDRAW_MS)) return;
    this.label = label;
    this.drawnAt = performance.now();
    const line = printable(done === undefined ? `${label}…` : `${label}… ${done}${total ? `/${total}` : ''}`);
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
