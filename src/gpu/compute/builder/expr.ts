/** A value in a user's kernel. Its methods check their operands, and pick the signed, unsigned or float form. */
import { Glsl, Op } from '../../../spirv/generated/grammar.js';
import { type SpirvExpr, vector as rawVector } from '../../../spirv/shader/expr.js';
import { componentCount, componentOf, type Scalar, type Integer, type Vector } from '../../../spirv/shader/types.js';
import { UsageError } from '../../vulkan/errors.js';
import { type Raw, spread } from './draft.js';
import { angle, convertValue, FUNCTIONS, type FunctionName, inF32, power } from './functions.js';
import { Handle, operandOf, valueOf, wordOf } from './operand.js';
import * as types from './types.js';
import type { Domain, Storable, ValueType } from './types.js';

/** A number stands for a constant, and a scalar for a vector of it. */
export type Operand<T extends ValueType> = Expr<T> | Component<T> | number;
export type Position = Expr<'i32'> | Expr<'u32'> | number;
type Component<T extends ValueType> = Expr<T extends `${infer S extends Scalar}x${number}` ? S : T>;

const { ANY, BITS, BOOL, FLOATS, FLOAT_VECTORS, INTEGERS, NUMBERS, SCALAR_FLOATS, SCALAR_NUMBERS, WORDS } = types;

export class Expr<T extends ValueType> extends Handle<T> {
  /** Checks this value and operands of its type, and then emits. */
  private apply<R extends ValueType = T>(
    call: string,
    domain: Domain,
    operands: readonly unknown[],
    emit: (...values: Raw[]) => Raw,
  ): Expr<R> {
    const { draft, type } = this;
    const own = valueOf(draft, this, `.${call}`, domain);
    return new Expr(draft, emit(own, ...operands.map((each) => operandOf(draft, each, type, `.${call}`))));
  }

  // Arithmetic

  add(other: Operand<T>): Expr<T> {
    return this.apply('add', NUMBERS, [other], (a, b) => a.add(b));
  }

  sub(other: Operand<T>): Expr<T> {
    return this.apply('sub', NUMBERS, [other], (a, b) => a.sub(b));
  }

  mul(other: Operand<T>): Expr<T> {
    return this.apply('mul', NUMBERS, [other], (a, b) => a.mul(b));
  }

  /** Integers round toward zero. */
  div(other: Operand<T>): Expr<T> {
    return this.apply('div', NUMBERS, [other], (a, b) => a.div(divisor(b, other)));
  }

  /** Has the sign of this value, as JavaScript's `%` does. */
  rem(other: Operand<T>): Expr<T> {
    // Vulkan leaves the instruction undefined for negative integers.
    return this.apply('rem', NUMBERS, [other], (a, b) =>
      types.isSigned(a.type) ? a.sub(a.div(divisor(b, other)).mul(b)) : a.rem(divisor(b, other)),
    );
  }

  /** `this * factor + addend`. */
  mulAdd(factor: Operand<T>, addend: Operand<T>): Expr<T> {
    return this.apply('mulAdd', NUMBERS, [factor, addend], (a, b, c) => a.mulAdd(b, c));
  }

  neg(): Expr<T> {
    return this.apply('neg', NUMBERS, [], (a) => a.neg());
  }

  abs(): Expr<T> {
    return this.apply('abs', NUMBERS, [], (a) => a.abs());
  }

  /** -1, 0 or 1. */
  sign(): Expr<T> {
    return this.apply('sign', NUMBERS, [1], (a, one) => {
      if (types.isFloat(a.type)) return inF32(Glsl.FSign, a);
      return types.isSigned(a.type) ? a.emitter.glsl(Glsl.SSign, a.type, a.id) : a.min(one);
    });
  }

  /** With a NaN operand, the result is either operand; so it is for `max` and `clamp`. */
  min(other: Operand<T>): Expr<T> {
    return this.apply('min', NUMBERS, [other], (a, b) => a.min(b));
  }

  max(other: Operand<T>): Expr<T> {
    return this.apply('max', NUMBERS, [other], (a, b) => a.max(b));
  }

  clamp(low: Operand<T>, high: Operand<T>): Expr<T> {
    return this.apply('clamp', NUMBERS, [low, high], (a, b, c) => a.clamp(b, c));
  }

  // Floats

  /** A function by its name: `x.call('sqrt')` is `x.sqrt()`. */
  call(name: FunctionName): Expr<T> {
    types.expectName(name, Object.keys(FUNCTIONS), 'function');
    return this.apply(name, FLOATS, [], FUNCTIONS[name]);
  }

  pow(exponent: Operand<T>): Expr<T> {
    return this.apply('pow', FLOATS, [exponent], power);
  }

  /** The angle of the point whose y is this value. */
  atan2(x: Operand<T>): Expr<T> {
    return this.apply('atan2', FLOATS, [x], angle);
  }

  /** This value where `weight` is 0, and `other` where it is 1. */
  mix(other: Operand<T>, weight: Operand<T>): Expr<T> {
    return this.apply('mix', FLOATS, [other, weight], (a, b, t) => inF32(Glsl.FMix, a, b, t));
  }

  /** Rises smoothly from 0 at `low` to 1 at `high`. */
  smoothstep(low: Operand<T>, high: Operand<T>): Expr<T> {
    return this.apply('smoothstep', FLOATS, [low, high], (x, a, b) => inF32(Glsl.SmoothStep, a, b, x));
  }

  isNan(): Expr<'bool'> {
    return this.apply('isNan', SCALAR_FLOATS, [], (a) => a.emitter.pure(Op.IsNan, 'bool', a.id));
  }

  isInf(): Expr<'bool'> {
    return this.apply('isInf', SCALAR_FLOATS, [], (a) => a.emitter.pure(Op.IsInf, 'bool', a.id));
  }

  /** Forbids the driver to fuse or reassociate the operation that gave this value. */
  exact(): Expr<T> {
    return this.apply('exact', FLOATS, [], (a) => a.exact());
  }

  // Bits

  /** A mask may be written signed or unsigned, since JavaScript's `~` gives the one and hexadecimal the other. */
  private bitwise(call: 'and' | 'or' | 'xor', other: Operand<T>): Expr<T> {
    const isMask = typeof other === 'number' && WORDS.has(componentOf(this.type));
    const fits = isMask && (other === (other | 0) || other === other >>> 0);
    const mask = fits ? (types.isSigned(this.type) ? other | 0 : other >>> 0) : other;
    return this.apply(call, BITS, [mask], (a, b) => a[call](b));
  }

  /** Bitwise on integers, and logical on `bool`; so are `or`, `xor` and `not`. */
  and(other: Operand<T>): Expr<T> {
    return this.bitwise('and', other);
  }

  or(other: Operand<T>): Expr<T> {
    return this.bitwise('or', other);
  }

  xor(other: Operand<T>): Expr<T> {
    return this.bitwise('xor', other);
  }

  not(): Expr<T> {
    return this.apply('not', BITS, [], (a) => a.not());
  }

  private shift(call: 'shl' | 'shr', count: Position): Expr<T> {
    return this.apply(call, INTEGERS, [], (a) => {
      const by = wordOf(this.draft, count, `.${call}`);
      const most = types.componentBits(a.type) - 1;
      if (by.constant !== undefined) types.expectLiteral(by.constant, `the count of .${call}`, 0, most);
      return a[call](spread(by.and(most), types.withComponent(a.type, 'u32')));
    });
  }

  /** A count that is computed on the device is taken modulo the type's width, as in JavaScript. */
  shl(count: Position): Expr<T> {
    return this.shift('shl', count);
  }

  /** Arithmetic on signed types, and logical on unsigned ones. */
  shr(count: Position): Expr<T> {
    return this.shift('shr', count);
  }

  private fieldOffset(call: string, offset: Position, count: number): SpirvExpr<Integer> {
    types.expectLiteral(count, `the count of ${call}`, 1, 32);
    const start = wordOf(this.draft, offset, call);
    if (start.constant !== undefined) types.expectLiteral(start.constant, `the offset of ${call}`, 0, 32 - count);
    return start as SpirvExpr<Integer>;
  }

  /** A bit field, sign-extended on `i32`. */
  bits(offset: Position, count: number): Expr<T> {
    return this.apply('bits', WORDS, [], (a) => word(a).bits(this.fieldOffset('.bits', offset, count), count));
  }

  /** This value with a bit field replaced by the low bits of `field`. */
  withBits(field: Operand<T>, offset: Position, count: number): Expr<T> {
    return this.apply('withBits', WORDS, [field], (a, b) =>
      word(a).withBits(word(b), this.fieldOffset('.withBits', offset, count), count),
    );
  }

  bitCount(): Expr<'i32'> {
    return this.apply('bitCount', WORDS, [], (a) => a.emitter.pure(Op.BitCount, 'i32', a.id));
  }

  reverseBits(): Expr<T> {
    return this.apply('reverseBits', WORDS, [], (a) => a.emitter.pure(Op.BitReverse, a.type, a.id));
  }

  /** The position of the highest set bit, or -1. */
  highestBit(): Expr<'i32'> {
    return this.apply('highestBit', WORDS, [], (a) => a.as('u32').highestBit());
  }

  /** The position of the lowest set bit, or -1. */
  lowestBit(): Expr<'i32'> {
    return this.apply('lowestBit', WORDS, [], (a) => a.emitter.glsl(Glsl.FindILsb, 'i32', a.id));
  }

  /** The two halves of the 64-bit product. */
  mulWide(other: Operand<T>): { low: Expr<T>; high: Expr<T> } {
    const half = (which: 'low' | 'high'): Expr<T> =>
      this.apply('mulWide', WORDS, [other], (a, b) => word(a).mulWide(word(b))[which]);
    return { low: half('low'), high: half('high') };
  }

  /** The dot product of four signed bytes with four others. */
  dotBytes(other: Operand<T>): Expr<'i32'> {
    return this.apply('dotBytes', WORDS, [other], (a, b) => a.as('u32').dotBytes(b.as('u32')));
  }

  // Conditions

  eq(other: Operand<T>): Expr<'bool'> {
    return this.apply('eq', types.SCALARS, [other], (a, b) => (a.type === 'bool' ? a.xor(b).not() : a.eq(b)));
  }

  /** True if either side is NaN; the other comparisons are then false. */
  ne(other: Operand<T>): Expr<'bool'> {
    return this.apply('ne', types.SCALARS, [other], (a, b) => (a.type === 'bool' ? a.xor(b) : a.ne(b)));
  }

  lt(other: Operand<T>): Expr<'bool'> {
    return this.apply('lt', SCALAR_NUMBERS, [other], (a, b) => a.lt(b));
  }

  le(other: Operand<T>): Expr<'bool'> {
    return this.apply('le', SCALAR_NUMBERS, [other], (a, b) => a.le(b));
  }

  gt(other: Operand<T>): Expr<'bool'> {
    return this.apply('gt', SCALAR_NUMBERS, [other], (a, b) => a.gt(b));
  }

  ge(other: Operand<T>): Expr<'bool'> {
    return this.apply('ge', SCALAR_NUMBERS, [other], (a, b) => a.ge(b));
  }

  /** One of two values, by this condition. One of them may be a number. */
  select<R extends ValueType>(then: Expr<R> | number, otherwise: Expr<R> | number): Expr<R> {
    return this.apply('select', BOOL, [], (condition) => {
      const { type } = valueOf(this.draft, typeof then === 'number' ? otherwise : then, '.select');
      const [a, b] = [then, otherwise].map((each) => operandOf(this.draft, each, type, '.select'));
      return (condition as SpirvExpr<'bool'>).select(a, b);
    });
  }

  // Conversions and vectors

  /** The same bits as another type of the same size. */
  as<R extends Storable>(type: R): Expr<R> {
    types.expectType(type, NUMBERS, '.as');
    const size = (of: ValueType): number => types.componentBits(of) * componentCount(of);
    return this.apply('as', NUMBERS, [], (a) => {
      if (size(type) !== size(a.type)) throw new UsageError(`.as: ${a.type} and ${type} differ in size`);
      this.draft.enable(type);
      return a.as(type);
    });
  }

  /** The same number as another type. Integers wrap. Floats become integers by truncation, and must be in range. */
  to<R extends ValueType>(type: R): Expr<R> {
    types.expectType(type, ANY, '.to');
    return this.apply('to', ANY, [], (a) => {
      if (componentCount(type) !== componentCount(a.type)) {
        throw new UsageError(`.to: ${a.type} and ${type} differ in their number of components`);
      }
      this.draft.enable(type);
      return convertValue(a, type);
    });
  }

  at(component: number): Component<T> {
    return this.apply('at', types.VECTORS, [], (a) => {
      types.expectLiteral(component, `a component of ${a.type}`, 0, componentCount(a.type) - 1);
      return a.at(component) as Raw;
    });
  }

  /** A vector's components, or a scalar alone. */
  components(): Component<T>[] {
    const raws = valueOf(this.draft, this, '.components').components();
    return raws.map((each) => new Expr(this.draft, each as Raw));
  }

  dot(other: Operand<T>): Component<T> {
    return this.apply('dot', FLOAT_VECTORS, [other], (a, b) => a.emitter.pure(Op.Dot, componentOf(a.type), a.id, b.id));
  }

  /** The Euclidean length. */
  norm(): Component<T> {
    return this.apply('norm', FLOAT_VECTORS, [], (a) => a.emitter.glsl(Glsl.Length, componentOf(a.type), a.id));
  }

  normalize(): Expr<T> {
    return this.apply('normalize', FLOAT_VECTORS, [], (a) => inF32(Glsl.Normalize, a));
  }

  cross(other: Operand<T>): Expr<T> {
    return this.apply('cross', types.FLOAT_TRIPLES, [other], (a, b) => inF32(Glsl.Cross, a, b));
  }
}

function word(value: Raw): SpirvExpr<Integer> {
  return value as SpirvExpr<Integer>;
}

function divisor(value: Raw, given: unknown): Raw {
  if (types.isInteger(value.type) && (value.constant ?? given) === 0)
    throw new UsageError('an integer is divided by 0');
  return value;
}

/** Gathers scalars into a vector. All but one may be numbers. */
export function vector<V extends Storable & Vector>(type: V, components: readonly (Component<V> | number)[]): Expr<V> {
  types.expectType(type, types.VECTORS, 'vector');
  const count = componentCount(type);
  if (!Array.isArray(components) || components.length !== count) {
    throw new UsageError(`a vector of type ${type} takes a list of ${count} components`);
  }
  const draft = components.find((each) => each instanceof Expr)?.draft;
  if (!draft) throw new UsageError('one component of a vector must be a shader value: make it with s.constant');
  const raws = Array.from(components, (each) => operandOf(draft, each, componentOf(type), 'vector'));
  return new Expr(draft, rawVector(type, raws as never));
}
