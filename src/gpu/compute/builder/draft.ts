/**
 * A user's kernel while it is being written. The compiler's builder underneath trusts its caller, so every public call
 * checks its arguments before it emits anything: a refused call leaves the module as it was.
 */
import { Capability, Op } from '../../../spirv/generated/grammar.js';
import { SpirvExpr, vector } from '../../../spirv/shader/expr.js';
import type { ShaderWriter } from '../../../spirv/shader/shader.js';
import { componentCount, componentOf, type Vector } from '../../../spirv/shader/types.js';
import { UsageError } from '../../vulkan/errors.js';
import { componentBits, expectFits, isInteger, isVector, show, type ValueType } from './types.js';

/** A value of the compiler's builder. Its type was checked when the kernel was built, not by TypeScript. */
export type Raw = SpirvExpr<ValueType>;

/** The body of the kernel, of a branch or of a loop. What is made in it can be used only while it is open. */
export interface OpenBlock {
  readonly call: string;
  open: boolean;
}

/** Where a value, a variable or an array was made. */
export interface Birthplace {
  readonly draft: Draft;
  readonly block: OpenBlock;
}

const NARROW_CAPABILITIES: Readonly<Record<string, number | undefined>> = {
  i8: Capability.Int8,
  u8: Capability.Int8,
  u16: Capability.Int16,
  f16: Capability.Float16,
};

export class Draft {
  readonly body: OpenBlock = { call: 'the kernel', open: true };
  block: OpenBlock = this.body;
  /**
   * JavaScript takes every object for true, and cannot be stopped. Its `if`, `?:` and `&&` show only in a condition
   * that the kernel never uses. Each error here was made with its condition, so its stack leads to that line.
   */
  readonly unusedConditions = new Map<object, UsageError>();
  /** Counts the reads of variables and arrays, which are all that can change from one iteration to the next. */
  reads = 0;
  private readonly claims = new Set<string>();
  private words?: Uint32Array;
  private failure?: UsageError;

  constructor(
    readonly raw: ShaderWriter,
    readonly checksBounds: boolean,
  ) {}

  get origin(): Birthplace {
    return { draft: this, block: this.block };
  }

  assertOpen(): void {
    if (this.failure) throw this.failure;
    if (this.words) throw new UsageError('this shader is finished, and cannot change: make a new Shader');
  }

  /** Throws unless `what` can be used at the place that is being written. */
  assertReaches({ draft, block }: Birthplace, what: 'value' | 'variable' | 'array', call: string): void {
    if (draft !== this) throw new UsageError(`${call}: this ${what} belongs to another shader`);
    this.assertOpen();
    if (block.open) return;
    const remedy =
      what === 'value' ? 'Use a variable: make it with s.variable beforehand, and set it inside' : 'Make it beforehand';
    throw new UsageError(`${call}: this ${what} was made inside ${block.call}, and does not exist after it. ${remedy}`);
  }

  /** Takes bindings, ids and names, each of which may be taken once. */
  claim(...things: (string | false)[]): void {
    const taken = things.find((thing) => thing && this.claims.has(thing));
    if (taken) throw new UsageError(`this shader already has ${taken}`);
    for (const thing of things) if (thing) this.claims.add(thing);
  }

  /** Declares what computing with a type needs of the device. */
  enable(type: ValueType): void {
    const capability = NARROW_CAPABILITIES[componentOf(type)];
    if (capability !== undefined) this.raw.emitter.module.require(capability);
  }

  constant(type: ValueType, value: number, call: string): Raw {
    expectFits(value, type, call);
    this.enable(type);
    const { emitter } = this.raw;
    if (!isInteger(type) || componentBits(type) === 32) return emitter.constant(type, value);
    const component = componentOf(type);
    const id = emitter.module.constant(Op.Constant, emitter.typeId(component), value >>> 0);
    return spread(new SpirvExpr(emitter, component, id), type);
  }

  /** Runs a callback that writes a block. If it fails, the block stays unclosed, and the shader is of no more use. */
  inside<T>(call: string, write: () => T): T {
    const outer = this.block;
    const block: OpenBlock = (this.block = { call, open: true });
    try {
      const result = write();
      if (result instanceof Promise) throw new UsageError(`${call} takes no async function`);
      return result;
    } catch (cause) {
      this.failure ??= new UsageError(`an error inside ${call} left this shader incomplete: make a new one`, { cause });
      throw cause;
    } finally {
      block.open = false;
      this.block = outer;
    }
  }

  finish(): Uint32Array {
    if (this.words) return this.words;
    this.assertOpen();
    if (this.block !== this.body) throw new UsageError(`a shader cannot be finished inside ${this.block.call}`);
    for (const error of this.unusedConditions.values()) throw error;
    return (this.words = this.raw.finish());
  }
}

/** A scalar in every component of `type`. */
export function spread(scalar: Raw, type: ValueType): Raw {
  if (!isVector(type)) return scalar;
  return vector(type as Vector, new Array(componentCount(type)).fill(scalar)) as Raw;
}

export function expectCallback(callback: unknown, call: string): void {
  if (typeof callback === 'function') return;
  throw new UsageError(`${call} takes a function, as in () => …, not ${show(callback)}`);
}

export function refuseCoercion(what: string): never {
  const methods = '.add, .mul, .lt and the other methods in place of +, * and <, and .load and .store in place of []';
  throw new UsageError(`${what} exists only on the device, where JavaScript cannot compute with it: use ${methods}`);
}
