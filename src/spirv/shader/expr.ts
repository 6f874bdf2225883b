/**
 * A typed shader value. Its methods emit instructions and pick the signed, unsigned or float form by the type.
 * A plain number stands for a constant of the same type. Integer and boolean constants fold.
 */
import { Capability, Decoration, Glsl, Op } from '../generated/grammar.js';
import type { Emitter } from './emitter.js';
import {
  componentCount,
  componentOf,
  type ComponentOf,
  type Integer,
  type Scalar,
  type ShaderType,
  type Vector,
} from './types.js';

export type ExprOrNumber<T extends ShaderType> = SpirvExpr<T> | number;

type Float = 'f32' | Vector<'f32'>;

/** One operation's opcode for float, signed and unsigned operands, and its rule for integer constants. */
interface Binary {
  readonly f?: number;
  readonly i: number;
  readonly u: number;
  readonly fold: (a: number, b: number) => number;
  /** An integer right operand that leaves the left as it is. */
  readonly identity?: number;
  readonly commutes?: true;
}

const binary = (f: number | undefined, i: number, u: number, fold: Binary['fold']): Binary => ({ f, i, u, fold });
const bitwise = (op: number, fold: Binary['fold'], identity: number): Binary => ({
  ...binary(undefined, op, op, fold),
  identity,
  commutes: true,
});

const ADD: Binary = { ...binary(Op.FAdd, Op.IAdd, Op.IAdd, (a, b) => a + b), identity: 0, commutes: true };
const SUB: Binary = { ...binary(Op.FSub, Op.ISub, Op.ISub, (a, b) => a - b), identity: 0 };
const MUL: Binary = { ...binary(Op.FMul, Op.IMul, Op.IMul, Math.imul), identity: 1, commutes: true };
const DIV: Binary = { ...binary(Op.FDiv, Op.SDiv, Op.UDiv, (a, b) => Math.trunc(a / b)), identity: 1 };
const REM = binary(Op.FRem, Op.SRem, Op.UMod, (a, b) => a % b);
const AND = bitwise(Op.BitwiseAnd, (a, b) => a & b, -1);
const OR = bitwise(Op.BitwiseOr, (a, b) => a | b, 0);
const XOR = bitwise(Op.BitwiseXor, (a, b) => a ^ b, 0);
const SHL: Binary = { ...binary(undefined, Op.ShiftLeftLogical, Op.ShiftLeftLogical, (a, b) => a << b), identity: 0 };
const SHR: Binary = {
  ...binary(undefined, Op.ShiftRightArithmetic, Op.ShiftRightLogical, (a, b) => Math.floor(a / 2 ** (b & 31))),
  identity: 0,
};
const EQ = binary(Op.FOrdEqual, Op.IEqual, Op.IEqual, (a, b) => +(a === b));
const NE = binary(Op.FUnordNotEqual, Op.INotEqual, Op.INotEqual, (a, b) => +(a !== b));
const LT = binary(Op.FOrdLessThan, Op.SLessThan, Op.ULessThan, (a, b) => +(a < b));
const LE = binary(Op.FOrdLessThanEqual, Op.SLessThanEqual, Op.ULessThanEqual, (a, b) => +(a <= b));
const MIN = binary(Glsl.FMin, Glsl.SMin, Glsl.UMin, Math.min);
const MAX = binary(Glsl.FMax, Glsl.SMax, Glsl.UMax, Math.max);

const FUNCTIONS = {
  exp: Glsl.Exp,
  exp2: Glsl.Exp2,
  log: Glsl.Log,
  log2: Glsl.Log2,
  sqrt: Glsl.Sqrt,
  rsqrt: Glsl.InverseSqrt,
  sin: Glsl.Sin,
  cos: Glsl.Cos,
  floor: Glsl.Floor,
  ceil: Glsl.Ceil,
  trunc: Glsl.Trunc,
  roundEven: Glsl.RoundEven,
} as const;

function kindOf(type: ShaderType): 'f' | 'i' | 'u' | 'b' {
  return componentOf(type)[0] as 'f' | 'i' | 'u' | 'b';
}

export class SpirvExpr<T extends ShaderType> {
  constructor(
    readonly emitter: Emitter,
    readonly type: T,
    readonly id: number,
    /** The value of a scalar constant; 0 or 1 for `bool`. */
    readonly constant?: number,
  ) {}

  private opcode(rule: Binary): number {
    const kind = kindOf(this.type);
    const op = kind === 'b' ? undefined : rule[kind];
    if (op === undefined) throw new TypeError(`this operation does not apply to ${this.type}`);
    return op;
  }

  private operand(other: ExprOrNumber<T>): SpirvExpr<T> {
    const right = this.emitter.lift(this.type, other);
    if (right.type !== this.type) throw new TypeError(`cannot combine ${this.type} with ${right.type}`);
    return right;
  }

  private apply<R extends ShaderType>(
    rule: Binary,
    result: R,
    right: SpirvExpr<ShaderType>,
    glsl: boolean = false,
  ): SpirvExpr<R> {
    const { emitter } = this;
    if (this.type === 'i32' || this.type === 'u32') {
      const a = this.constant;
      const b = right.constant;
      if (a !== undefined && b !== undefined) return emitter.constant(result, rule.fold(a, b));
      if (b !== undefined && (b | 0) === rule.identity) return this as SpirvExpr<ShaderType> as SpirvExpr<R>;
      if (a !== undefined && rule.commutes && (a | 0) === rule.identity) return right as SpirvExpr<R>;
    }
    const op = this.opcode(rule);
    return glsl ? emitter.glsl(op, result, this.id, right.id) : emitter.pure(op, result, this.id, right.id);
  }

  add(other: ExprOrNumber<T>): SpirvExpr<T> {
    return this.apply(ADD, this.type, this.operand(other));
  }

  sub(other: ExprOrNumber<T>): SpirvExpr<T> {
    return this.apply(SUB, this.type, this.operand(other));
  }

  mul(other: ExprOrNumber<T>): SpirvExpr<T> {
    return this.apply(MUL, this.type, this.operand(other));
  }

  /** Integers round toward zero. */
  div(other: ExprOrNumber<T>): SpirvExpr<T> {
    return this.apply(DIV, this.type, this.operand(other));
  }

  /** Vulkan leaves it undefined for negative integers. */
  rem(other: ExprOrNumber<T>): SpirvExpr<T> {
    return this.apply(REM, this.type, this.operand(other));
  }

  neg(): SpirvExpr<T> {
    if (kindOf(this.type) === 'f') return this.emitter.pure(Op.FNegate, this.type, this.id);
    return this.operand(0).sub(this);
  }

  abs(): SpirvExpr<T> {
    const kind = kindOf(this.type);
    return kind === 'u' ? this : this.emitter.glsl(kind === 'f' ? Glsl.FAbs : Glsl.SAbs, this.type, this.id);
  }

  /** With a NaN operand, the result is either operand. */
  min(other: ExprOrNumber<T>): SpirvExpr<T> {
    return this.apply(MIN, this.type, this.operand(other), true);
  }

  /** With a NaN operand, the result is either operand. */
  max(other: ExprOrNumber<T>): SpirvExpr<T> {
    return this.apply(MAX, this.type, this.operand(other), true);
  }

  clamp(low: ExprOrNumber<T>, high: ExprOrNumber<T>): SpirvExpr<T> {
    return this.max(low).min(high);
  }

  /** `this * factor + addend`. */
  mulAdd(factor: ExprOrNumber<T>, addend: ExprOrNumber<T>): SpirvExpr<T> {
    if (kindOf(this.type) !== 'f') return this.mul(factor).add(addend);
    return this.emitter.glsl(Glsl.Fma, this.type, this.id, this.operand(factor).id, this.operand(addend).id);
  }

  /** A function of GLSL.std.450, with the precision that Vulkan promises for it. */
  call<F extends Float>(this: SpirvExpr<F>, name: keyof typeof FUNCTIONS): SpirvExpr<F> {
    return this.emitter.glsl(FUNCTIONS[name], this.type, this.id);
  }

  /** Forbids the driver to fuse or reassociate the operation that gave this value. */
  exact(): this {
    const { module } = this.emitter;
    if (this.constant !== undefined) return this;
    module.once(`exact ${this.id}`, () => {
      module.decorate(this.id, Decoration.NoContraction);
      return this.id;
    });
    return this;
  }

  isNan(this: SpirvExpr<'f32'>): SpirvExpr<'bool'> {
    return this.emitter.pure(Op.IsNan, 'bool', this.id);
  }

  private logical(op: number, other: SpirvExpr<T>, identity: number): SpirvExpr<T> {
    if (this.constant !== undefined) return this.constant === identity ? other : this;
    if (other.constant !== undefined) return other.constant === identity ? this : other;
    return this.emitter.pure(op, this.type, this.id, other.id);
  }

  /** Bitwise on integers, logical on `bool`; so are `or`, `xor` and `not`. */
  and(other: ExprOrNumber<T>): SpirvExpr<T> {
    const right = this.operand(other);
    return this.type === 'bool' ? this.logical(Op.LogicalAnd, right, 1) : this.apply(AND, this.type, right);
  }

  or(other: ExprOrNumber<T>): SpirvExpr<T> {
    const right = this.operand(other);
    return this.type === 'bool' ? this.logical(Op.LogicalOr, right, 0) : this.apply(OR, this.type, right);
  }

  xor(other: ExprOrNumber<T>): SpirvExpr<T> {
    const right = this.operand(other);
    if (this.type === 'bool') return this.emitter.pure(Op.LogicalNotEqual, this.type, this.id, right.id);
    return this.apply(XOR, this.type, right);
  }

  not(): SpirvExpr<T> {
    const isBool = this.type === 'bool';
    if (this.constant !== undefined) return this.operand(isBool ? 1 - this.constant : ~this.constant);
    return this.emitter.pure(isBool ? Op.LogicalNot : Op.Not, this.type, this.id);
  }

  /** The count must lie in 0 to 31. */
  shl(count: SpirvExpr<Integer> | ExprOrNumber<T>): SpirvExpr<T> {
    return this.apply(SHL, this.type, typeof count === 'number' ? this.operand(count) : count);
  }

  /** Arithmetic on `i32`, logical on `u32`. The count must lie in 0 to 31. */
  shr(count: SpirvExpr<Integer> | ExprOrNumber<T>): SpirvExpr<T> {
    return this.apply(SHR, this.type, typeof count === 'number' ? this.operand(count) : count);
  }

  /** A bit field, sign-extended on `i32`. */
  bits<I extends Integer>(this: SpirvExpr<I>, offset: ExprOrNumber<Integer>, count: number): SpirvExpr<I> {
    const { emitter } = this;
    if (this.constant !== undefined && typeof offset === 'number') return this.shl(32 - offset - count).shr(32 - count);
    const op = this.type === 'i32' ? Op.BitFieldSExtract : Op.BitFieldUExtract;
    return emitter.pure(op, this.type, this.id, emitter.lift('u32', offset).id, emitter.word(count));
  }

  /** This value with a bit field replaced by the low bits of `field`. */
  withBits<I extends Integer>(
    this: SpirvExpr<I>,
    field: SpirvExpr<I>,
    offset: ExprOrNumber<Integer>,
    count: number,
  ): SpirvExpr<I> {
    const { emitter } = this;
    const position = emitter.lift('u32', offset).id;
    return emitter.pure(Op.BitFieldInsert, this.type, this.id, field.id, position, emitter.word(count));
  }

  /** The position of the highest set bit, or -1. */
  highestBit(this: SpirvExpr<'u32'>): SpirvExpr<'i32'> {
    return this.emitter.glsl(Glsl.FindUMsb, 'i32', this.id);
  }

  /** The 64-bit product. */
  mulWide<I extends Integer>(this: SpirvExpr<I>, other: ExprOrNumber<I>): { low: SpirvExpr<I>; high: SpirvExpr<I> } {
    const { emitter, type } = this;
    const pair = emitter.module.type(Op.TypeStruct, emitter.typeId(type), emitter.typeId(type));
    const op = type === 'i32' ? Op.SMulExtended : Op.UMulExtended;
    const product = emitter.pureId(op, pair, this.id, this.operand(other).id);
    const [low, high] = [0, 1].map((half) => emitter.pure(Op.CompositeExtract, type, product, half));
    return { low, high };
  }

  /** The dot product of four signed bytes with four others. Needs `shaderIntegerDotProduct`. */
  dotBytes(this: SpirvExpr<'u32'>, other: SpirvExpr<'u32'>): SpirvExpr<'i32'> {
    const packed4x8Bit = 0;
    this.emitter.module.require(Capability.DotProduct);
    this.emitter.module.require(Capability.DotProductInput4x8BitPacked);
    return this.emitter.pure(Op.SDot, 'i32', this.id, other.id, packed4x8Bit);
  }

  eq(other: ExprOrNumber<T>): SpirvExpr<'bool'> {
    return this.apply(EQ, 'bool', this.operand(other));
  }

  /** True if either side is NaN; the other comparisons are then false. */
  ne(other: ExprOrNumber<T>): SpirvExpr<'bool'> {
    return this.apply(NE, 'bool', this.operand(other));
  }

  lt(other: ExprOrNumber<T>): SpirvExpr<'bool'> {
    return this.apply(LT, 'bool', this.operand(other));
  }

  le(other: ExprOrNumber<T>): SpirvExpr<'bool'> {
    return this.apply(LE, 'bool', this.operand(other));
  }

  gt(other: ExprOrNumber<T>): SpirvExpr<'bool'> {
    return this.operand(other).lt(this);
  }

  ge(other: ExprOrNumber<T>): SpirvExpr<'bool'> {
    return this.operand(other).le(this);
  }

  select<R extends ShaderType>(this: SpirvExpr<'bool'>, then: SpirvExpr<R>, otherwise: ExprOrNumber<R>): SpirvExpr<R> {
    const other = then.operand(otherwise);
    if (this.constant !== undefined) return this.constant ? then : other;
    return this.emitter.pure(Op.Select, then.type, this.id, then.id, other.id);
  }

  /** The same bits as another type of the same size. */
  as<R extends Scalar | Vector>(type: R): SpirvExpr<R> {
    const from: ShaderType = this.type;
    if (from === type) return this as SpirvExpr<ShaderType> as SpirvExpr<R>;
    const betweenIntegers = from !== 'f32' && (type === 'i32' || type === 'u32');
    if (this.constant !== undefined && betweenIntegers) return this.emitter.constant(type, this.constant);
    return this.emitter.pure(Op.Bitcast, type, this.id);
  }

  /** The same number as another type. Floats become integers by truncation, and must be in range. */
  to<R extends ShaderType>(type: R): SpirvExpr<R> {
    const { emitter } = this;
    const [from, to] = [kindOf(this.type), kindOf(type)];
    if ((this.type as ShaderType) === type) return this as SpirvExpr<ShaderType> as SpirvExpr<R>;
    if (from === 'b') return (this as SpirvExpr<ShaderType> as SpirvExpr<'bool'>).select(emitter.constant(type, 1), 0);
    if (to === 'b') return this.ne(0) as SpirvExpr<ShaderType> as SpirvExpr<R>;
    if (from === 'f') {
      return emitter.pure({ f: Op.FConvert, i: Op.ConvertFToS, u: Op.ConvertFToU }[to], type, this.id);
    }
    if (to === 'f') return emitter.pure(from === 'i' ? Op.ConvertSToF : Op.ConvertUToF, type, this.id);
    if (componentOf(this.type).slice(1) === componentOf(type).slice(1)) return this.as(type as Scalar) as SpirvExpr<R>;
    return emitter.pure(from === 'i' ? Op.SConvert : Op.UConvert, type, this.id);
  }

  /** One component of a vector. */
  at(component: number): SpirvExpr<ComponentOf<T>> {
    const type = componentOf(this.type) as ComponentOf<T>;
    return this.emitter.pure(Op.CompositeExtract, type, this.id, component);
  }

  /** A vector's components, or a scalar alone. */
  components(): SpirvExpr<ComponentOf<T>>[] {
    const count = componentCount(this.type as Scalar | Vector);
    if (count === 1) return [this as SpirvExpr<ShaderType> as SpirvExpr<ComponentOf<T>>];
    return Array.from({ length: count }, (_, component) => this.at(component));
  }
}

/** Gathers scalars into the vector type of that length. */
export function vector<V extends Vector>(type: V, components: readonly SpirvExpr<ComponentOf<V>>[]): SpirvExpr<V> {
  if (components.length !== componentCount(type)) throw new TypeError(`${type} has no ${components.length} components`);
  return components[0].emitter.pure(Op.CompositeConstruct, type, ...components.map((component) => component.id));
}
