/** What MLIR's text and bytecode have in common: nested operations, with no dialect's meaning attached. */
import type { ByteSource } from '../../base/byte-source.js';
import { LimitError } from '../../base/errors.js';
import type { Shape } from '../../base/shape.js';

/** `!tosa.shape<N>` reads as `tensor<Nxindex>`, and a quantized element as the integer that stores it. */
export interface MlirTensorType {
  readonly kind: 'tensor';
  readonly element: string;
  readonly shape: Shape;
  readonly unranked?: true;
}

export interface MlirFunctionType {
  readonly kind: 'function';
  readonly inputs: readonly MlirType[];
  readonly results: readonly MlirType[];
}

/** A scalar such as `f32`, or a type of which only the name matters, to refuse it. */
export type MlirType = MlirTensorType | MlirFunctionType | { readonly kind: 'named'; readonly name: string };

export type MlirAttribute =
  | { readonly kind: 'number'; readonly value: number }
  | { readonly kind: 'numbers'; readonly values: readonly number[] }
  | { readonly kind: 'string'; readonly bytes: Uint8Array }
  /** The case of an enum. */
  | { readonly kind: 'keyword'; readonly name: string }
  | { readonly kind: 'type'; readonly type: MlirType }
  | { readonly kind: 'dictionary'; readonly entries: ReadonlyMap<string, MlirAttribute> }
  | { readonly kind: 'location'; readonly text: string | undefined }
  /** `data` is in MLIR's own layout: see `dense.ts`. Call it once the file is read, since blobs come last. */
  | { readonly kind: 'elements'; readonly type: MlirType; readonly data: () => ByteSource }
  | { readonly kind: 'opaque' };

export const OPAQUE: MlirAttribute = { kind: 'opaque' };

export interface MlirValue {
  readonly type: MlirType;
}

export interface MlirBlock {
  readonly arguments: readonly MlirValue[];
  readonly operations: readonly MlirOperation[];
}

export interface MlirOperation {
  /** The operation's name with its dialect, as in `tosa.add`. */
  readonly name: string;
  readonly operands: readonly MlirValue[];
  readonly results: readonly MlirValue[];
  /** The blocks of all its regions. */
  readonly blocks: readonly MlirBlock[];
  readonly location: string;
  /** A property or a discardable attribute. */
  attribute(name: string): MlirAttribute | undefined;
}

const MAX_NESTING = 64;
/** Above the limit on a graph's operators, since each constant is an operation here. */
const MAX_OPERATIONS = 250_000;
const MAX_LIST_LENGTH = 500_000;
const MAX_RANK = 64;
export const LONGEST_LOCATION = 200;

/** Keeps a reader within the stated limits. */
export class Limits {
  private depth = 0;
  private operations = 0;

  nested<T>(read: () => T): T {
    if (++this.depth > MAX_NESTING) throw new LimitError(`the MLIR is nested more than ${MAX_NESTING} deep`);
    const result = read();
    this.depth--;
    return result;
  }

  /** Returns the count so far. */
  countOperation(): number {
    if (++this.operations > MAX_OPERATIONS) throw new LimitError(`the MLIR has over ${MAX_OPERATIONS} operations`);
    return this.operations;
  }
}

export function checkListLength(length: number): void {
  if (length > MAX_LIST_LENGTH) throw new LimitError(`the MLIR has a list of over ${MAX_LIST_LENGTH} entries`);
}

export function checkRank(rank: number): void {
  if (rank > MAX_RANK) throw new LimitError(`the MLIR has a tensor type of rank over ${MAX_RANK}`);
}

export function namedType(name: string): MlirType {
  return { kind: 'named', name };
}

/** The type as MLIR spells it. */
export function typeName(type: MlirType): string {
  if (type.kind !== 'tensor') return type.kind === 'named' ? type.name : 'function';
  const extents = type.unranked ? ['*'] : type.shape.map((extent) => (extent < 0 ? '?' : extent));
  return `tensor<${[...extents, type.element].join('x')}>`;
}

/** Tensors do not nest, so an element that is not a scalar needs no more than its kind. */
export function elementName(type: MlirType): string {
  return type.kind === 'named' ? type.name : type.kind;
}
