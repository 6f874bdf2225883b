/** The text of a line of progress. */
export const CLEAR_LINE = '\r\x1b[K';
/** A count is redrawn only as often as an eye can follow. */
export const REDRAW_MS = 80;

const BAR_CELLS = 20;

export function bar(share: number): string {
  return '█'.repeat(Math.round(BAR_CELLS * Math.min(share, 1))).padEnd(BAR_CELLS, '░');
}

/** A line that wrapped could not be cleared, so it is cut to the terminal's width. */
export function redrawn(line: string, columns: number): string {
  return CLEAR_LINE + line.slice(0, columns - 1);
}
