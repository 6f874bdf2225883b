import { FormatError, LimitError, ScoriaError, UnsupportedError } from '../../base/errors.js';

const MAX_LISTED = 40;

/** Everything that stands between a model and its import. */
export class Problems {
  private readonly missing = new Map<string, number>();
  /** By what went wrong, so that a fault in every layer is told once. */
  private readonly faults = new Map<string, { error: ScoriaError; first: string; count: number }>();

  missingOperator(name: string): void {
    this.missing.set(name, (this.missing.get(name) ?? 0) + 1);
  }

  /** The result of `work`, or undefined after noting why it failed. A limit that is passed ends the import at once. */
  attempt<T>(kind: string, name: string, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof ScoriaError)) throw error;
      const subject = `${kind} ${JSON.stringify(name)}`;
      if (error instanceof LimitError) throw new LimitError(`${subject}: ${error.message}`);
      const key = `${kind} ${error.message}`;
      const fault = this.faults.get(key) ?? { error, first: subject, count: 0 };
      this.faults.set(key, { ...fault, count: fault.count + 1 });
      return undefined;
    }
  }

  toError(): ScoriaError {
    const faults = [...this.faults.values()];
    const operators = [...this.missing].map(([name, count]) => (count > 1 ? `${name} (${count} nodes)` : name)).sort();
    const parts = faults
      .slice(0, MAX_LISTED)
      .map(({ error, first, count }) => `${first}${count > 1 ? ` and ${count - 1} more` : ''}: ${error.message}`);
    if (faults.length > MAX_LISTED) parts.push(`${faults.length - MAX_LISTED} more problems`);
    if (operators.length > 0) parts.unshift(`unsupported operators: ${operators.join(', ')}`);
    const message = `cannot import the ONNX model: ${parts.join('; ') || 'an output is never computed'}`;
    const isValid = operators.length > 0 || faults.some(({ error }) => error instanceof UnsupportedError);
    return new (isValid ? UnsupportedError : FormatError)(message.replace(/\s+/g, ' '));
  }
}
