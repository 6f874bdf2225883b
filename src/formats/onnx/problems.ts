import { FormatError, LimitError, ScoriaError, UnsupportedError } from '../../base/errors.js';
import { NeedsData } from './call.js';

const MAX_LISTED = 40;
const NOT_STATIC =
  'the ONNX model cannot be one graph or one VGF, as its shapes or its steps depend on data (scoria run and loadModel run it in stages)';

/** Everything that stands between a model and its import. */
export class Problems {
  private readonly missing = new Map<string, number>();
  /** The faults, keyed by what went wrong, so that one that is in every layer is told once. */
  private readonly faults = new Map<string, { error: ScoriaError; first: string; count: number }>();

  /** Whether the work at hand is in a branch that data may never take. */
  isConditional: () => boolean = () => false;
  /** Whether anything is wrong but that the model is not one static graph. */
  private isFatal = false;

  get isEmpty(): boolean {
    return this.missing.size + this.faults.size === 0;
  }

  add(other: Problems): void {
    for (const [name, count] of other.missing) this.missing.set(name, (this.missing.get(name) ?? 0) + count);
    for (const [key, fault] of other.faults) this.faults.set(key, this.faults.get(key) ?? fault);
    this.isFatal ||= other.isFatal;
  }

  missingOperator(name: string): void {
    this.missing.set(name, (this.missing.get(name) ?? 0) + 1);
    this.isFatal ||= !this.isConditional();
  }

  /** The result of `work`, or undefined after noting why it failed. A limit that is passed ends the import at once. */
  attempt<T>(kind: string, name: string, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof ScoriaError)) throw error;
      const subject = `${kind} ${JSON.stringify(name)}`;
      if (error instanceof LimitError) throw new LimitError(`${subject}: ${error.message}`);
      this.isFatal ||= !(error instanceof NeedsData) && !this.isConditional();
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
    if (!this.isFatal && !this.isEmpty) return new NeedsData(`${NOT_STATIC}: ${parts.join('; ')}`.replace(/\s+/g, ' '));
    const isValid = operators.length > 0 || faults.some(({ error }) => error instanceof UnsupportedError);
    return new (isValid ? UnsupportedError : FormatError)(message.replace(/\s+/g, ' '));
  }
}
