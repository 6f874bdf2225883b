/** Lowers the three tensor instructions. Nothing here branches, so it fits wherever the instruction stood. */
import { UnsupportedError } from '../../base/errors.js';
import { scalarWidth } from '../../spirv/constants.js';
import { Capability, Decoration, MemoryAccess, Op, TensorOperands } from '../../spirv/generated/grammar.js';
import type { Instruction } from '../../spirv/module.js';
import { setBits } from '../../spirv/operands.js';
import type { Code } from './code.js';
import { constantWord, fixedValue, isSigned, toWord, type Context } from './context.js';
import type { MemoryOperands } from './elements.js';
import { declaredType, loadRecord, MAX_RANK, type TensorReference } from './records.js';
import { accessRow, type Row } from './rows.js';

const MEMORY_ACCESS: Readonly<Record<number, number | undefined>> = {
  [TensorOperands.NontemporalARM]: MemoryAccess.Nontemporal,
  [TensorOperands.OutOfBoundsValueARM]: MemoryAccess.None,
  [TensorOperands.MakeElementAvailableARM]: MemoryAccess.MakePointerAvailable,
  [TensorOperands.MakeElementVisibleARM]: MemoryAccess.MakePointerVisible,
  [TensorOperands.NonPrivateElementARM]: MemoryAccess.NonPrivatePointer,
};

interface AccessOperands extends MemoryOperands {
  readonly outOfBounds?: number;
}

/** One instruction's use of a tensor. */
export class TensorAccess {
  private readonly tensorType: Instruction;

  /** `rename` gives the id that one of the application's values has in the function being written. */
  constructor(
    private readonly context: Context,
    private readonly code: Code,
    private readonly instruction: Instruction,
    private readonly tensor: TensorReference,
    private readonly rename: (id: number) => number,
  ) {
    const declared = declaredType(context, tensor.variable);
    const type = tensor.index === undefined ? declared.id : declared.operand(0);
    this.tensorType = context.module.definition(type, Op.TypeTensorARM);
  }

  querySize(): void {
    const { context, code, instruction } = this;
    const axis = instruction.operand(1);
    if ((fixedValue(context.module, axis) ?? 0) >= MAX_RANK) throw instruction.invalid('names no axis of the tensor');
    const extent = this.load('extents', constantWord(context, code, axis));
    const width = scalarWidth(context.module.definition(instruction.type, Op.TypeInt));
    const sized = width === 32 ? extent : code.value(Op.UConvert, code.writer.type(Op.TypeInt, width, 0), extent);
    code.statement(Op.Bitcast, instruction.type, this.rename(instruction.id), sized);
  }

  read(): void {
    const { context, code, instruction } = this;
    const type = this.checked(context.module.definition(instruction.type));
    const operands = this.operands(2);
    const outside = operands.outOfBounds ?? code.writer.constant(Op.ConstantNull, this.tensorType.operand(0));
    const call = accessRow(context, code, { direction: 'read', type, operands }, this.row(type), outside);
    code.statement(Op.FunctionCall, type.id, this.rename(instruction.id), ...call);
  }

  write(): void {
    const { context, code, instruction } = this;
    const value = instruction.operand(2);
    const type = this.checked(context.module.typeOf(value));
    const access = { direction: 'write', type, operands: this.operands(3) } as const;
    const call = accessRow(context, code, access, this.row(type), this.rename(value));
    code.value(Op.FunctionCall, code.writer.type(Op.TypeVoid), ...call);
  }

  private load(member: 'address' | 'extents' | 'strides', axis?: number): number {
    return loadRecord(this.context, this.code, this.tensor, member, axis);
  }

  private checked(type: Instruction): Instruction {
    if ((type.op === Op.TypeArray ? type.operand(0) : type.id) === this.tensorType.operand(0)) return type;
    throw this.instruction.invalid("must move the tensor's element type, or an array of it");
  }

  private operands(from: number): AccessOperands {
    const { instruction } = this;
    const { module, capabilities } = this.context;
    const scopes: number[] = [];
    let [mask, next] = [0, from + 1];
    let outOfBounds: number | undefined;
    for (const bit of setBits(instruction.length > from ? instruction.operand(from) : 0)) {
      const access = MEMORY_ACCESS[bit];
      if (access === undefined) throw new UnsupportedError(`${instruction.describe()} has the unknown operand ${bit}`);
      if (bit === TensorOperands.OutOfBoundsValueARM) outOfBounds = this.rename(instruction.operand(next++));
      if (access & (MemoryAccess.MakePointerAvailable | MemoryAccess.MakePointerVisible)) {
        scopes.push(instruction.operand(next++));
      }
      mask |= access;
    }
    // The older memory model marks the variable instead, and a volatile access is its way to be coherent.
    const has = (decoration: number): boolean => module.decoration(this.tensor.variable.id, decoration) !== undefined;
    if (!capabilities.has(Capability.VulkanMemoryModel) && (has(Decoration.Coherent) || has(Decoration.Volatile))) {
      mask |= MemoryAccess.Volatile;
    }
    return { mask, scopes, outOfBounds };
  }

  /** The innermost stride is always the size of an element, so only the others are loaded. */
  private row(valueType: Instruction): Row {
    const { code } = this;
    const list = this.context.module.typeOf(this.instruction.operand(1));
    if (list.op !== Op.TypeArray) throw this.instruction.invalid('needs an array of coordinates');
    const type = this.context.module.definition(list.operand(0));
    const { outer, inner, innerAxis } = this.coordinates(list, type);

    const checks: number[] = [];
    const narrow = (coordinate: number): number => {
      const word = toWord(code, type, coordinate);
      if (scalarWidth(type) > 32) {
        const widened = code.value(isSigned(type) ? Op.SConvert : Op.UConvert, type.id, word);
        checks.push(code.test(Op.IEqual, widened, coordinate));
      }
      return word;
    };
    let offset = code.word(0);
    outer.map(narrow).forEach((position, axis) => {
      const isWithin = code.test(Op.ULessThan, position, this.load('extents', code.word(axis)));
      const isAbsent = code.test(Op.UGreaterThanEqual, code.word(axis), innerAxis);
      checks.push(code.test(Op.LogicalOr, isWithin, isAbsent));
      offset = code.math(Op.IAdd, offset, code.math(Op.IMul, position, this.load('strides', code.word(axis))));
    });
    const column = narrow(inner);
    const extent = this.load('extents', innerAxis);
    // An array may start before the row only if its coordinates are signed.
    if (valueType.op === Op.TypeArray && !isSigned(type)) checks.push(code.test(Op.ULessThan, column, extent));
    const usable = checks.length === 0 ? extent : code.math(Op.Select, code.all(checks), extent, code.word(0));
    return { address: this.load('address'), offset, last: this.lastByte(), column, extent: usable };
  }

  /** Only a driver that speculates needs it. */
  private lastByte(): number {
    const { code } = this;
    if (!this.context.speculatesLoads) return code.word(0);
    const size = code.math(Op.IMul, this.load('extents', code.word(0)), this.load('strides', code.word(0)));
    return code.math(Op.ISub, size, code.word(1));
  }

  /** Where the rank is a specialization constant, `outer` is padded with zeros to the highest rank. */
  private coordinates(list: Instruction, type: Instruction): { outer: number[]; inner: number; innerAxis: number } {
    const { context, code } = this;
    const all = this.rename(this.instruction.operand(1));
    const rank = fixedValue(context.module, list.operand(1));
    if (rank !== undefined) {
      if (rank < 1 || rank > MAX_RANK) throw this.instruction.invalid(`needs 1 to ${MAX_RANK} coordinates`);
      const values = Array.from({ length: rank }, (_, axis) => code.value(Op.CompositeExtract, type.id, all, axis));
      return { outer: values.slice(0, -1), inner: values[rank - 1], innerAxis: code.word(rank - 1) };
    }
    const innerAxis = code.math(Op.ISub, constantWord(context, code, list.operand(1)), code.word(1));
    const copy = code.variable(list.id, all);
    const at = (axis: number): number => code.value(Op.Load, type.id, code.element(type.id, copy, axis));
    const outer = Array.from({ length: MAX_RANK - 1 }, (_, axis) => {
      const exists = code.test(Op.ULessThan, code.word(axis), innerAxis);
      const value = at(code.math(Op.Select, exists, code.word(axis), innerAxis));
      return code.value(Op.Select, type.id, exists, value, code.writer.constant(Op.ConstantNull, type.id));
    });
    return { outer, inner: at(innerAxis), innerAxis };
  }
}
