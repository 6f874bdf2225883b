/**
 * An idiom is an operation that TOSA lacks. Files hold it spelled out in TOSA's operators, so that they run anywhere,
 * and the compiler recognizes the spelling and computes it as one operation.
 */
import type { OperatorName } from '../attributes.js';
import type { Node, Value } from '../ir.js';
import type { NodeBuilder } from '../node-builder.js';

export interface Guess<Attributes> {
  readonly inputs: readonly Value[];
  readonly attributes: Attributes;
}

export interface Idiom<Attributes extends object> {
  /** The category as the operator table has it, or `other` where none of those fits. */
  readonly category: 'elementwise' | 'view' | 'other';
  /** The operators with which a spelling can end. */
  readonly endsIn: readonly OperatorName[];
  /** One element of the result, in doubles, where the reference must be more exact than the spelling is. */
  readonly evaluate?: (...operands: number[]) => number;
  /** Adds operators that compute it, and returns the result. */
  spell(b: NodeBuilder, inputs: readonly Value[], attributes: Attributes): Value;
  /**
   * Guesses the inputs and attributes of a spelling that ends in `node`. The guess is spelled again and must give that
   * very node, so this need check only what `spell` relies on.
   */
  recognize(b: NodeBuilder, node: Node): Guess<Attributes> | undefined;
}
