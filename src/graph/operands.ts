/**
 * How an operator's inputs and attributes appear as operands of its instruction. Readers, writers and the verifier
 * walk these descriptions, so none of them spells out an operator.
 */
import type { ElementType } from '../base/element.js';

export interface TensorOperand {
  /** `tensors` takes all the remaining inputs. */
  readonly kind: 'tensor' | 'tensors';
  readonly name: string;
  /** The lowest and highest rank. */
  readonly ranks: readonly [number, number];
}

/** Whose element type a value has: an input's, by position, or the first result's, or always i8. */
export type ElementSource = 0 | 1 | 'output' | 'i8';

export type Encoding =
  | { readonly kind: 'int' | 'bool' }
  /** The value's position in `cases`, plus `first`. */
  | { readonly kind: 'enum'; readonly cases: readonly string[]; readonly first: number }
  /** A rank-1 tensor. TOSA counts `ints` among an operator's attributes, and `shape` among its inputs. */
  | { readonly kind: 'ints' | 'shape'; readonly length?: number }
  /** One element. TOSA counts a `scalar` among the attributes; the others are inputs of shape [1]. */
  | { readonly kind: 'scalar' | 'element' | 'zeroPoint'; readonly of: ElementSource };

/** `name` is the specification's, and `key` the property of the node's attributes. */
export type AttributeOperand<Key extends PropertyKey = string> = Encoding & {
  readonly name: string;
  readonly key: Key;
};

export type OperandSlot<Key extends PropertyKey = string> = TensorOperand | AttributeOperand<Key>;

export function isTensorOperand(operand: OperandSlot): operand is TensorOperand {
  return operand.kind === 'tensor' || operand.kind === 'tensors';
}

export function sourceElement(source: ElementSource, inputs: readonly ElementType[], output: ElementType): ElementType {
  if (source === 'i8') return source;
  return source === 'output' ? output : inputs[source];
}

export function tensor(name: string, rank?: number): TensorOperand {
  return { kind: 'tensor', name, ranks: [rank ?? 0, rank ?? Infinity] };
}

/** A tensor of rank 1 or more. */
export function withAxes(name: string): TensorOperand {
  return { kind: 'tensor', name, ranks: [1, Infinity] };
}

export function attribute<Key extends string>(key: Key, encoding: Encoding, name?: string): AttributeOperand<Key> {
  return { ...encoding, key, name: name ?? key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`) };
}

export function flag<Key extends string>(key: Key): AttributeOperand<Key> {
  return attribute(key, { kind: 'bool' });
}

export function ints<Key extends string>(key: Key, length?: number): AttributeOperand<Key> {
  return attribute(key, { kind: 'ints', length });
}

export function shape<Key extends string>(key: Key, length?: number): AttributeOperand<Key> {
  return attribute(key, { kind: 'shape', length });
}

export function zeroPoint<Key extends string>(key: Key, of: ElementSource, name?: string): AttributeOperand<Key> {
  return attribute(key, { kind: 'zeroPoint', of }, name);
}

export function choice<Key extends string>(key: Key, cases: readonly string[], name?: string): AttributeOperand<Key> {
  return attribute(key, { kind: 'enum', cases, first: 1 }, name);
}
