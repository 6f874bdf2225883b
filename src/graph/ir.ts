/**
 * The graph IR: an immutable list of operators over tensors, each defined once and before its uses.
 * A value is identified by its object, so passes keep side tables in a `Map<Value, …>`.
 */
import type { TensorType } from '../base/shape.js';
import type { Attributes, OperatorName } from './attributes.js';

/** Where a constant's packed bytes are. Reading is lazy: inside the layer, weights never enter JavaScript. */
export interface ConstantData {
  /** The id under which the application supplies the bytes at pipeline creation, if it does. */
  readonly id?: number;
  /** The axis along which the data is 2:4 sparse, if it is known to be. */
  readonly sparseAxis?: number;
  /** The constants whose bytes, one after the other, are this one's. */
  readonly parts?: readonly Value[];
  /** @internal Present where each `read` fetches the bytes from a store. Constants of one place have the same bytes. */
  readonly place?: number;
  read(): Uint8Array;
}

/** A graph input, a constant, or an operator's result. */
export interface Value {
  readonly type: TensorType;
  readonly name?: string;
  readonly constant?: ConstantData;
}

export interface NodeOf<Op extends OperatorName> {
  readonly op: Op;
  readonly attributes: Attributes[Op];
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  /** Where the operator came from, for messages: a name in the source model, or a SPIR-V id. */
  readonly location?: string;
  /** The operators that a pass replaced by this one. */
  readonly sources?: readonly Source[];
}

/** A tagged union: testing `op` narrows `attributes`. */
export type Node<Op extends OperatorName = OperatorName> = { [Name in Op]: NodeOf<Name> }[Op];

/** An operator of the source model. */
export interface Source {
  readonly op: OperatorName;
  readonly location?: string;
}

/** What the nodes of all stages have in common: TOSA's operators, custom ones, idioms and lowered operations. */
export interface AnyNode {
  readonly op: string;
  readonly attributes?: object;
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  readonly location?: string;
  /** The operators that the node stands for, the main one first. Absent where it stands for itself. */
  readonly sources?: readonly Source[];
}

export interface Dataflow<N extends AnyNode> {
  readonly inputs: readonly Value[];
  /** Any values: inputs, constants and repeats are allowed. */
  readonly outputs: readonly Value[];
  readonly nodes: readonly N[];
}

export type Graph = Dataflow<Node>;

/** A descriptor through which a graph input or output is reached. */
export interface Slot {
  readonly set: number;
  readonly binding: number;
  readonly arrayElement: number;
  /** The declared length, where the binding is an array of tensors. */
  readonly arrayLength?: number;
}

/** A graph with the slot of each input and output, as one entry point of a SPIR-V module has them. */
export interface BoundGraph {
  readonly graph: Graph;
  readonly inputSlots: readonly Slot[];
  readonly outputSlots: readonly Slot[];
}

export function constantValue(type: TensorType, bytes: Uint8Array, name?: string): Value {
  return { type, name, constant: { read: () => bytes } };
}
