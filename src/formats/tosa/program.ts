/**
 * TOSA as its specification spells it, which is what the FlatBuffer and MLIR forms have in common: zero points and shapes
 * are constant inputs, attributes go by their official names, and 64-bit types may appear. Nothing in it is verified.
 * `lower.ts` turns it into the graph IR, and `raise.ts` goes back.
 */
import { ELEMENT_BYTES, type ElementType } from '../../base/element.js';
import { LimitError, UnsupportedError } from '../../base/errors.js';
import type { Shape } from '../../base/shape.js';
import type { OperatorName } from '../../graph/attributes.js';
import { MAX_OPERATORS } from '../../graph/infer.js';
import { type AttributeOperand, isTensorOperand, type OperandSlot } from '../../graph/operands.js';
import { instructionSetOf, isOperatorName, operatorRow, TOSA_INSTRUCTIONS } from '../../graph/operators.js';

/** A `shape` value is a list of 64-bit integers. */
export type TosaElement = ElementType | 'i64' | 'f64' | 'shape';

export const TOSA_ELEMENT_BYTES: Readonly<Record<TosaElement, number>> = { ...ELEMENT_BYTES, i64: 8, f64: 8, shape: 8 };

export interface TosaType {
  readonly element: TosaElement;
  readonly shape: Shape;
  readonly unranked?: true;
}

export interface TosaTensor {
  readonly type: TosaType;
  readonly name?: string;
  /** Present on constants: gives the elements, `TOSA_ELEMENT_BYTES` each. */
  readonly read?: () => Uint8Array;
}

export type TosaOperator = OperatorName | 'IDENTITY' | 'CUSTOM';

/** An enum is its case in the graph IR, such as `'propagate'`. */
export type TosaAttribute = number | boolean | string | readonly number[] | Uint8Array;

export interface TosaOperation {
  /** Any name: `tosaOperator` tells whether a graph can hold it. */
  readonly op: string;
  readonly attributes: Readonly<Record<string, TosaAttribute | undefined>>;
  readonly inputs: readonly TosaTensor[];
  readonly outputs: readonly TosaTensor[];
  readonly location?: string;
}

export interface TosaProgram {
  readonly inputs: readonly TosaTensor[];
  readonly outputs: readonly TosaTensor[];
  /** Each comes after those that feed it. */
  readonly operations: readonly TosaOperation[];
  /** The constants in the order in which the source defines them, where it has one. */
  readonly constants?: readonly TosaTensor[];
  /** The names that an application sees, where the source gives any. */
  readonly inputNames?: readonly string[];
  readonly outputNames?: readonly string[];
}

export type AttributeSpec = AttributeOperand | { readonly kind: 'string' | 'bytes'; readonly name: string };

const CUSTOM_ATTRIBUTES: readonly AttributeSpec[] = [
  { kind: 'string', name: 'operator_name' },
  { kind: 'string', name: 'domain_name' },
  { kind: 'bytes', name: 'implementation_attrs' },
];

/** Whether the specification passes the operand as a constant input, though the graph IR holds it as an attribute. */
export function isConstantInput(operand: OperandSlot): boolean {
  return operand.kind === 'shape' || operand.kind === 'element' || operand.kind === 'zeroPoint';
}

/** An operator's attributes, in the specification's order. */
export function attributesOf(op: string): readonly AttributeSpec[] {
  if (op === 'CUSTOM') return CUSTOM_ATTRIBUTES;
  if (!isOperatorName(op)) return [];
  return operatorRow(op).operands.filter(
    (operand): operand is AttributeOperand => !isTensorOperand(operand) && !isConstantInput(operand),
  );
}

/** The spelling in files of an enum case of the graph IR: `SINGLE_ROUND` for `single`. */
export function enumSpelling(attribute: string, value: string): string {
  return value.toUpperCase() + (attribute === 'rounding_mode' ? '_ROUND' : '');
}

export function checkOperatorCount(count: number): void {
  if (count > MAX_OPERATORS) throw new LimitError(`the model has ${count} operators; the limit is ${MAX_OPERATORS}`);
}

export function isTosaOperator(name: string): name is TosaOperator {
  if (name === 'IDENTITY' || name === 'CUSTOM') return true;
  return isOperatorName(name) && instructionSetOf(name) === TOSA_INSTRUCTIONS;
}

/** Checks that `name` is an operator that a graph can hold, and otherwise says what to do about it. */
export function tosaOperator(name: string, location: string = 'the graph'): TosaOperator {
  if (isTosaOperator(name)) return name;
  const refuse = (reason: string): UnsupportedError => new UnsupportedError(`${name} at ${location}: ${reason}`);
  if (name === 'COND_IF' || name === 'WHILE_LOOP') {
    throw refuse('a Vulkan graph has no control flow; unroll loops and turn branches into SELECT when exporting');
  }
  if (name.startsWith('VARIABLE')) {
    throw refuse('a Vulkan graph has no variables; export the state as an input and an output of the model');
  }
  if (name.includes('.')) {
    throw refuse('only the tosa dialect can be converted; lower the model to TOSA and inline its functions first');
  }
  throw refuse('this is not an operator of TOSA 1.0; export the model again for TOSA 1.0');
}
