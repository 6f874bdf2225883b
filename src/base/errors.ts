/** A fault that the user can mend. Its message is one line, and commands print it without a stack. */
export class ScoriaError extends Error {
  override readonly name: string = 'ScoriaError';
}

/** Bytes or text that do not follow their format. */
export class FormatError extends ScoriaError {
  override readonly name: string = 'FormatError';
}

/** A graph that breaks a rule of TOSA, or that disagrees with its resources. */
export class GraphError extends ScoriaError {
  override readonly name: string = 'GraphError';
}

/** Valid input that Scoria, or the device, cannot serve. */
export class UnsupportedError extends ScoriaError {
  override readonly name: string = 'UnsupportedError';
}

/** Input past one of the stated limits on size, count or nesting. */
export class LimitError extends ScoriaError {
  override readonly name: string = 'LimitError';
}

/** A call that breaks the API's rules: a wrong type, count or length, or an object that was disposed. */
export class UsageError extends ScoriaError {
  override readonly name: string = 'UsageError';
}

export function expectInteger(value: number, what: string, least: number, most: number = 2 ** 53 - 1): void {
  if (Number.isInteger(value) && value >= least && value <= most) return;
  const range = most === 2 ** 53 - 1 ? `of at least ${least}` : `from ${least} to ${most}`;
  throw new UsageError(`${what} must be an integer ${range}, not ${value}`);
}

/** States an invariant of Scoria's own code: a failure is a bug here, never the user's. */
export function invariant(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(`internal error: ${message}`);
}
