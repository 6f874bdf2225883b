/** The places that a user's kernel loads from and stores to. Each access to an array is checked against its length. */
import { Op } from '../../../spirv/generated/grammar.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Access } from '../../../spirv/reflection.js';
import type { MemoryArray as RawArray, SpirvVariable } from '../../../spirv/shader/memory.js';
import type { Integer } from '../../../spirv/shader/types.js';
import { UsageError } from '../../vulkan/errors.js';
import { type Draft, type Birthplace, type Raw, refuseCoercion } from './draft.js';
import { Expr, type Operand, type Position } from './expr.js';
import { operandOf, wordOf } from './operand.js';
import { expectDomain, expectLiteral, expectName, isSigned, type Storable, type ValueType, WORDS } from './types.js';

/** The opcode for signed integers, and then for unsigned ones if it differs. */
const ATOMICS = {
  add: [Op.AtomicIAdd],
  sub: [Op.AtomicISub],
  min: [Op.AtomicSMin, Op.AtomicUMin],
  max: [Op.AtomicSMax, Op.AtomicUMax],
  and: [Op.AtomicAnd],
  or: [Op.AtomicOr],
  xor: [Op.AtomicXor],
  exchange: [Op.AtomicExchange],
} as const;

export type AtomicOperation = 'add' | 'sub' | 'min' | 'max' | 'and' | 'or' | 'xor' | 'exchange';

/** A mutable value that is private to one thread. */
export class Variable<T extends ValueType> {
  readonly type: T;
  readonly #raw: SpirvVariable<ValueType>;
  readonly #origin: Birthplace;

  /** @internal */
  constructor(draft: Draft, initial: Raw) {
    this.type = initial.type as T;
    this.#raw = draft.raw.variable(initial);
    this.#origin = draft.origin;
    Object.freeze(this);
  }

  get(): Expr<T> {
    const draft = this.#draftFor('.get');
    draft.reads++;
    return new Expr(draft, this.#raw.get());
  }

  set(value: Operand<T>): void {
    this.#raw.set(operandOf(this.#draftFor('.set'), value, this.type, '.set'));
  }

  [Symbol.toPrimitive](): never {
    return refuseCoercion("a shader's variable, which .get() reads,");
  }

  #draftFor(call: string): Draft {
    const { draft } = this.#origin;
    draft.assertReaches(this.#origin, 'variable', call);
    return draft;
  }
}

/** @internal */
export interface ArrayParts {
  readonly raw: RawArray<Storable>;
  readonly origin: Birthplace;
  readonly access: Access;
  /** The threads among which its atomics are atomic, as SPIR-V numbers them. */
  readonly scope: number;
  length(): Raw;
}

/** A buffer, shared memory or the memory at an address. Outside it, loads give zero and stores do nothing. */
export class ShaderArray<T extends Storable> {
  readonly type: T;
  readonly #parts: ArrayParts;

  /** @internal */
  constructor(parts: ArrayParts) {
    this.type = parts.raw.type as T;
    this.#parts = parts;
    // Otherwise `array[0] = value` would pass unnoticed.
    Object.freeze(this);
  }

  /** The number of elements. */
  length(): Expr<'i32'> {
    return new Expr(this.#draftFor('.length'), this.#parts.length().as('i32'));
  }

  load(position: Position): Expr<T> {
    const draft = this.#draftFor('.load', 'read');
    const { at, inside } = this.#locate(position, '.load');
    draft.reads++;
    // A branch would keep neighbouring loads from overlapping, so a stray one reads the first element and drops it.
    const loaded = this.#parts.raw.load(inside.select(at, 0));
    return new Expr(draft, inside.select(loaded, 0));
  }

  store(position: Position, value: Operand<T>): void {
    const draft = this.#draftFor('.store', 'write');
    const { at, inside } = this.#locate(position, '.store');
    const stored = operandOf(draft, value, this.type, '.store') as SpirvExpr<Storable>;
    draft.raw.if(inside, () => this.#parts.raw.store(at, stored));
  }

  /** Updates an `i32` or `u32` element in one step, and returns its old value. It orders no other access. */
  atomic(operation: AtomicOperation, position: Position, value: Operand<T>): Expr<T> {
    expectName(operation, Object.keys(ATOMICS), 'atomic operation');
    const [signed, unsigned = signed] = ATOMICS[operation];
    return this.#update('.atomic', isSigned(this.type) ? signed : unsigned, position, [value]);
  }

  /** Stores `value` if the element equals `expected`, in one step, and returns its old value either way. */
  compareExchange(position: Position, expected: Operand<T>, value: Operand<T>): Expr<T> {
    return this.#update('.compareExchange', Op.AtomicCompareExchange, position, [value, expected]);
  }

  [Symbol.toPrimitive](): never {
    return refuseCoercion("a shader's array");
  }

  #update(call: string, op: number, position: Position, operands: readonly unknown[]): Expr<T> {
    const draft = this.#draftFor(call, 'readWrite');
    expectDomain(this.type, WORDS, call);
    const { raw, scope } = this.#parts;
    const { emitter } = raw;
    const type = raw.type as Integer;
    const { at, inside } = this.#locate(position, call);
    const values = operands.map((operand) => operandOf(draft, operand, type, call).id);
    // Both forms take one memory order for each value, and zero is the relaxed one.
    const orders = values.map(() => emitter.word(0));
    draft.reads++;
    const [old] = draft.raw.choose<SpirvExpr<Integer>[]>(
      inside,
      () => [emitter.effect(op, type, raw.pointer(at), emitter.word(scope), ...orders, ...values)],
      () => [emitter.constant(type, 0)],
    );
    return new Expr(draft, old);
  }

  #draftFor(call: string, needs?: Access): Draft {
    const { origin, access } = this.#parts;
    origin.draft.assertReaches(origin, 'array', call);
    if (needs === undefined || access === needs || access === 'readWrite') return origin.draft;
    throw new UsageError(`${call} cannot be used on an array that was declared with access: '${access}'`);
  }

  /** Positions are compared unsigned, so a negative one is outside too. */
  #locate(position: Position, call: string): { at: SpirvExpr<'u32'>; inside: SpirvExpr<'bool'> } {
    const { draft } = this.#parts.origin;
    const at = wordOf(draft, position, `the position of ${call}`).as('u32');
    const length = this.#parts.length().as('u32');
    if (typeof position === 'number' && length.constant !== undefined) {
      expectLiteral(position, `the position of ${call}`, 0, length.constant - 1);
    }
    return { at, inside: draft.checksBounds ? at.lt(length) : draft.raw.constant('bool', 1) };
  }
}
