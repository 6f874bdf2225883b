/**
 * The vocabulary of operator rules. A rule sees one use of an operator, rejects it as TOSA's ERROR_IF does, and
 * returns the shape of each result.
 *
 * Inside a rule an unknown extent is NaN. Arithmetic then keeps it unknown, and no ordering comparison with it is
 * true, so the same rules serve unshaped graphs. Compare extents with `differ`, never with `!==`.
 */
import type { ElementType } from '../base/element.js';
import { GraphError, LimitError } from '../base/errors.js';
import type { Shape } from '../base/shape.js';

export interface Use<OperatorAttributes> {
  readonly attributes: OperatorAttributes;
  /** The inputs' shapes. Their count and ranks, and the lengths of fixed-size attributes, are already checked. */
  readonly shapes: readonly Shape[];
  readonly elements: readonly ElementType[];
  /** The element type of the first result. */
  readonly result: ElementType;
}

export type ShapeRule<OperatorAttributes> = (use: Use<OperatorAttributes>) => Shape[];

/** TOSA's level 8K. */
export const LEVEL = { rank: 6, kernel: 8192, stride: 8192, scale: 256, tensorBytes: 2 ** 31 - 1, list: 64 } as const;

/** `rule` says what must hold. The caller of the rule adds the operator, its shapes and its attributes. */
export function errorIf(broken: boolean, rule: string): void {
  if (broken) throw new GraphError(rule);
}

export function levelCheck(value: number, limit: number, what: string): void {
  if (value > limit) throw new LimitError(`${what} is ${value}, but level 8K allows at most ${limit}`);
}

/** True only if both extents are known. */
export function differ(a: number, b: number): boolean {
  return a < b || a > b;
}

/** The extent that two tensors must share. */
export function common(a: number, b: number, rule: string): number {
  errorIf(differ(a, b), rule);
  return Number.isNaN(a) ? b : a;
}
