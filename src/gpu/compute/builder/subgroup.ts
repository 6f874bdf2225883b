/** The part of a user's kernel that works across a subgroup: the 4 to 128 threads that a device runs in step. */
import { Capability, GroupOperation, Op } from '../../../spirv/generated/grammar.js';
import { Scope } from '../../../spirv/shader/types.js';
import type { Draft, Raw } from './draft.js';
import { Expr, type Position } from './expr.js';
import { valueOf, wordOf } from './operand.js';
import {
  BOOL,
  expectDomain,
  expectName,
  INTEGERS,
  isFloat,
  isSigned,
  type ValueType,
  WIDE,
  WIDE_NUMBERS,
} from './types.js';

export type SubgroupOperation = 'add' | 'mul' | 'min' | 'max' | 'and' | 'or' | 'xor';

/** The opcodes for signed integers, unsigned integers and floats. */
const OPERATIONS: Readonly<Record<SubgroupOperation, readonly [number, number, number?]>> = {
  add: [Op.GroupNonUniformIAdd, Op.GroupNonUniformIAdd, Op.GroupNonUniformFAdd],
  mul: [Op.GroupNonUniformIMul, Op.GroupNonUniformIMul, Op.GroupNonUniformFMul],
  min: [Op.GroupNonUniformSMin, Op.GroupNonUniformUMin, Op.GroupNonUniformFMin],
  max: [Op.GroupNonUniformSMax, Op.GroupNonUniformUMax, Op.GroupNonUniformFMax],
  and: [Op.GroupNonUniformBitwiseAnd, Op.GroupNonUniformBitwiseAnd],
  or: [Op.GroupNonUniformBitwiseOr, Op.GroupNonUniformBitwiseOr],
  xor: [Op.GroupNonUniformBitwiseXor, Op.GroupNonUniformBitwiseXor],
};

const { GroupNonUniform, GroupNonUniformBallot, GroupNonUniformShuffle, GroupNonUniformShuffleRelative } = Capability;

export abstract class SubgroupMethods {
  /** @internal */
  protected constructor(/** @internal */ protected readonly draft: Draft) {}

  /** @internal */
  protected value<T extends ValueType>(make: () => Raw): Expr<T> {
    this.draft.assertOpen();
    return new Expr(this.draft, make());
  }

  /** The number of threads in a subgroup. */
  subgroupSize(): Expr<'i32'> {
    return this.value(() => this.draft.raw.subgroupSize());
  }

  /** The number of subgroups in the workgroup. */
  subgroupCount(): Expr<'i32'> {
    return this.value(() => this.draft.raw.subgroupCount());
  }

  /** This subgroup's number in its workgroup. */
  subgroupId(): Expr<'i32'> {
    return this.value(() => this.draft.raw.subgroupId());
  }

  /** This thread's number in its subgroup. */
  subgroupInvocation(): Expr<'i32'> {
    return this.value(() => this.draft.raw.subgroupInvocation());
  }

  /** The values of all active threads, combined. */
  subgroupReduce<T extends ValueType>(operation: SubgroupOperation, value: Expr<T>): Expr<T> {
    return this.combine('s.subgroupReduce', GroupOperation.Reduce, operation, value);
  }

  /** The values of the active threads up to and including this one, combined. */
  subgroupInclusiveScan<T extends ValueType>(operation: SubgroupOperation, value: Expr<T>): Expr<T> {
    return this.combine('s.subgroupInclusiveScan', GroupOperation.InclusiveScan, operation, value);
  }

  /** The values of the active threads before this one, combined. */
  subgroupExclusiveScan<T extends ValueType>(operation: SubgroupOperation, value: Expr<T>): Expr<T> {
    return this.combine('s.subgroupExclusiveScan', GroupOperation.ExclusiveScan, operation, value);
  }

  subgroupAll(condition: Expr<'bool'>): Expr<'bool'> {
    const { id } = valueOf(this.draft, condition, 's.subgroupAll', BOOL);
    return this.emit(Capability.GroupNonUniformVote, Op.GroupNonUniformAll, 'bool', id);
  }

  subgroupAny(condition: Expr<'bool'>): Expr<'bool'> {
    const { id } = valueOf(this.draft, condition, 's.subgroupAny', BOOL);
    return this.emit(Capability.GroupNonUniformVote, Op.GroupNonUniformAny, 'bool', id);
  }

  /** One bit for each thread, which is set where it is active and the condition holds. */
  subgroupBallot(condition: Expr<'bool'>): Expr<'u32x4'> {
    const { id } = valueOf(this.draft, condition, 's.subgroupBallot', BOOL);
    return this.emit(GroupNonUniformBallot, Op.GroupNonUniformBallot, 'u32x4', id);
  }

  /** True in the first active thread alone. */
  subgroupElect(): Expr<'bool'> {
    return this.emit(GroupNonUniform, Op.GroupNonUniformElect, 'bool');
  }

  /** The value of the first active thread. */
  subgroupFirst<T extends ValueType>(value: Expr<T>): Expr<T> {
    const { id, type } = valueOf(this.draft, value, 's.subgroupFirst', WIDE);
    return this.emit(GroupNonUniformBallot, Op.GroupNonUniformBroadcastFirst, type, id);
  }

  /** The value of another thread, which must be active. */
  shuffle<T extends ValueType>(value: Expr<T>, thread: Position): Expr<T> {
    return this.exchange('s.shuffle', GroupNonUniformShuffle, Op.GroupNonUniformShuffle, value, thread);
  }

  /** The value of the thread whose number differs from this one's in the bits of `mask`. */
  shuffleXor<T extends ValueType>(value: Expr<T>, mask: Position): Expr<T> {
    return this.exchange('s.shuffleXor', GroupNonUniformShuffle, Op.GroupNonUniformShuffleXor, value, mask);
  }

  /** The value of the thread `distance` before this one. */
  shuffleUp<T extends ValueType>(value: Expr<T>, distance: Position): Expr<T> {
    return this.exchange('s.shuffleUp', GroupNonUniformShuffleRelative, Op.GroupNonUniformShuffleUp, value, distance);
  }

  /** The value of the thread `distance` after this one. */
  shuffleDown<T extends ValueType>(value: Expr<T>, distance: Position): Expr<T> {
    const op = Op.GroupNonUniformShuffleDown;
    return this.exchange('s.shuffleDown', GroupNonUniformShuffleRelative, op, value, distance);
  }

  private exchange<T extends ValueType>(
    call: string,
    needs: number,
    op: number,
    value: Expr<T>,
    by: Position,
  ): Expr<T> {
    const { id, type } = valueOf(this.draft, value, call, WIDE);
    return this.emit(needs, op, type, id, wordOf(this.draft, by, call).id);
  }

  private combine<T extends ValueType>(call: string, span: number, name: SubgroupOperation, value: Expr<T>): Expr<T> {
    expectName(name, Object.keys(OPERATIONS), 'subgroup operation');
    const { id, type } = valueOf(this.draft, value, call, WIDE_NUMBERS);
    const [signed, unsigned, float] = OPERATIONS[name];
    if (float === undefined) expectDomain(type, INTEGERS, `${call} with '${name}'`);
    const op = isFloat(type) ? (float as number) : isSigned(type) ? signed : unsigned;
    return this.emit(Capability.GroupNonUniformArithmetic, op, type, span, id);
  }

  private emit<T extends ValueType>(needs: number, op: number, type: ValueType, ...operands: number[]): Expr<T> {
    const { emitter } = this.draft.raw;
    return this.value(() => {
      emitter.module.require(needs);
      return emitter.effect(op, type, emitter.word(Scope.Subgroup), ...operands);
    });
  }
}
