import { printable } from '../frame.js';
import { bar, CLEAR_LINE, REDRAW_MS, redrawn } from './line.js';

export interface ShownLine {
  readonly text: string;
  /** The label and its count, where it has a total. */
  readonly count?: string;
  readonly columns: number;
}

/** One line of progress, drawn only on a terminal. Declare it with `using`, so that it is gone before any report. */
export class Progress implements Disposable {
  private label = '';
  private drawnAt = 0;
  private shown?: ShownLine;

  /**
   * A new label is drawn at once; a new count, only as often as an eye can follow. With a total there is a bar.
   * `format` writes the two amounts, where they are not plain counts.
   */
  show(label: string, done?: number, total?: number, format: (amount: number) => string = String): void {
    const isDue = label !== this.label || done === total || performance.now() - this.drawnAt >= REDRAW_MS;
    if (!process.stderr.isTTY || !isDue) return;
    this.label = label;
    this.drawnAt = performance.now();
    const columns = process.stderr.columns || 80;
    if (done !== undefined && total) {
      const count = printable(`${format(done)}/${format(total)} ${label}`);
      this.draw({ text: `${bar(done / total)} ${count}`, count, columns });
    } else this.draw({ text: printable(`${label}…${done === undefined ? '' : ` ${format(done)}`}`), columns });
  }

  /** Takes the line away while `print` writes whole lines to the terminal. */
  aside(print: () => void): void {
    const { shown } = this;
    if (shown) this.draw(undefined);
    print();
    if (shown) this.draw(shown);
  }

  clear(): void {
    if (this.shown) this.draw(undefined);
    this.label = '';
  }

  [Symbol.dispose](): void {
    this.clear();
  }

  protected draw(line: ShownLine | undefined): void {
    this.shown = line;
    process.stderr.write(line ? redrawn(line.text, line.columns) : CLEAR_LINE);
  }
}
