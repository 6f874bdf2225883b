/** The vocabulary of the generated tables, which describe Vulkan's structures and commands as data. */

/** `bigint` is a handle, an address or 64 flags. `u64` and `i64` are quantities, which are read as numbers. */
export const SCALAR_BYTES = {
  char: 1,
  u8: 1,
  bool: 4,
  u32: 4,
  i32: 4,
  f32: 4,
  f64: 8,
  u64: 8,
  i64: 8,
  bigint: 8,
} as const;

export type CScalar = keyof typeof SCALAR_BYTES;

export interface Field {
  readonly name: string;
  /** A scalar, a structure's name, or one of three kinds of pointer: `string`, `bytes` and `chain`. */
  readonly type: string;
  /** Set where the field points to values of its type. */
  readonly pointer?: true;
  /** The sibling that holds how many there are. */
  readonly count?: string;
  /** The length of an inline array. */
  readonly fixedLength?: number;
}

export interface CStructLayout {
  readonly size: number;
  readonly sType?: number;
  readonly fields: readonly (Field & { readonly offset: number })[];
}

export interface Parameter extends Field {
  /**
   * Set on parameters that callers leave out: allocation callbacks (`null`), the `length` of an array argument, the
   * count that a command reports when it is first asked (`enumerated`), and the `output`, which is returned.
   */
  readonly role?: 'null' | 'length' | 'enumerated' | 'output';
}

export interface CommandSignature {
  readonly returns?: CScalar | 'result';
  readonly parameters: readonly Parameter[];
}

/** A 64-bit quantity. */
export type DeviceSize = number | bigint;

/** A value as Vulkan returns it: every member is there, and so is each structure that the chain asked for. */
export type Filled<T> = [DeviceSize] extends [T]
  ? number
  : T extends readonly (infer Element)[]
    ? Filled<Element>[]
    : T extends ArrayBufferView
      ? T
      : T extends object
        ? { readonly [Key in keyof T]-?: Filled<NonNullable<T[Key]>> }
        : T;
