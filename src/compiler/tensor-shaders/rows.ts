/**
 * The functions that read and write along a tensor's innermost axis. Bounds checks need branches, and calling a
 * function leaves the application's own blocks, and the phis that name them, as they are. Drivers inline the calls.
 */
import { LimitError } from '../../base/errors.js';
import { Op } from '../../spirv/generated/grammar.js';
import type { Instruction } from '../../spirv/module.js';
import { defineFunction, type Code } from './code.js';
import { constantWord, fixedValue, type Context } from './context.js';
import { Elements, type Location, type MemoryOperands } from './elements.js';

/** Well above the `maxTensorShaderAccessArrayLength` that the layer reports. */
export const MAX_ACCESS_LENGTH = 4096;

/** Longer arrays are moved by a loop where they cannot be moved as whole words. */
const LONGEST_UNROLLED = 16;

/** Where a row starts, and the `u32` position in it to access. A row outside the tensor has an `extent` of 0. */
export interface Row extends Location {
  readonly column: number;
  readonly extent: number;
}

export interface RowAccess {
  readonly direction: 'read' | 'write';
  /** A scalar or an array of them. */
  readonly type: Instruction;
  readonly operands: MemoryOperands;
}

/** `value` is what to write, or for a read the scalar that stands for elements out of bounds. */
export function accessRow(context: Context, code: Code, access: RowAccess, row: Row, value: number): number[] {
  const { direction, type, operands } = access;
  const key = `${direction} ${type.id} ${operands.mask} ${operands.scopes.join()}`;
  const callee = context.writer.once(key, () => new RowFunction(context, access).define(code));
  return [callee, row.address, row.offset, row.last, row.column, row.extent, value];
}

function groups<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: items.length / size }, (_, i) => items.slice(i * size, (i + 1) * size));
}

class RowFunction {
  private readonly elements: Elements;
  private readonly scalar: Instruction;
  private readonly isRead: boolean;
  /** The type that the function returns, if it is a read. */
  private readonly result: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly access: RowAccess,
  ) {
    const { type, operands, direction } = access;
    this.scalar = type.op === Op.TypeArray ? context.module.definition(type.operand(0)) : type;
    this.elements = new Elements(context, this.scalar, operands);
    this.isRead = direction === 'read';
    this.result = this.isRead ? type.id : undefined;
  }

  define({ u32, writer }: Code): number {
    const { type } = this.access;
    const parameters = [writer.type(Op.TypeVector, u32, 2), u32, u32, u32, u32, this.isRead ? this.scalar.id : type.id];
    return defineFunction(writer, this.context.functions, this.result, parameters, (code, values) => {
      const [address, offset, last, column, extent, value] = values;
      const row = { address, offset, last, column, extent };
      return type === this.scalar ? this.single(code, row, value) : this.array(code, row, value);
    });
  }

  private locate(code: Code, { address, offset, last, column }: Row): Location {
    return {
      address,
      last,
      offset: code.math(Op.IAdd, offset, code.math(Op.IMul, column, code.word(this.elements.bytes))),
    };
  }

  private single(code: Code, row: Row, value: number): number {
    const move = (): number => {
      if (this.isRead) return this.elements.load(code, this.locate(code, row));
      this.elements.store(code, this.locate(code, row), value);
      return value;
    };
    return code.choose(code.test(Op.ULessThan, row.column, row.extent), this.result, move, () => value);
  }

  /** An array that lies inside the row, at an aligned place, moves in the widest accesses that divide it. */
  private array(code: Code, row: Row, value: number): number {
    const length = fixedValue(this.context.module, this.access.type.operand(1));
    if (length === undefined) return this.loop(code, row, value);
    if (length === 0) throw this.access.type.invalid('has no elements');
    if (length > MAX_ACCESS_LENGTH) {
      throw new LimitError(`a shader accesses ${length} tensor elements at once; the limit is ${MAX_ACCESS_LENGTH}`);
    }
    const piecewise = (): number =>
      length > LONGEST_UNROLLED ? this.loop(code, row, value) : this.unrolled(code, row, value, length);
    const { bytes } = this.elements;
    const width = [16, 8, 4].find((size) => size > bytes && (length * bytes) % size === 0);
    if (width === undefined || bytes > 4) return piecewise();

    const location = this.locate(code, row);
    const isWhole = code.all([
      code.test(Op.ULessThan, row.column, row.extent),
      code.test(Op.ULessThanEqual, code.word(length), code.math(Op.ISub, row.extent, row.column)),
      code.test(Op.IEqual, code.math(Op.BitwiseAnd, location.offset, code.word(width - 1)), code.word(0)),
    ]);
    return code.choose(isWhole, this.result, () => this.whole(code, location, value, length, width), piecewise);
  }

  private whole(code: Code, start: Location, value: number, length: number, width: number): number {
    const { elements } = this;
    const part = (i: number): Location => ({
      ...start,
      offset: code.math(Op.IAdd, start.offset, code.word(i * width)),
    });
    if (this.isRead) {
      const count = (length * elements.bytes) / width;
      const words = Array.from({ length: count }, (_, i) => elements.loadWords(code, part(i), width / 4)).flat();
      return code.value(Op.CompositeConstruct, this.access.type.id, ...words.flatMap((w) => elements.unpack(code, w)));
    }
    const words = groups(code.split(elements.type, value, length), 4 / elements.bytes).map((lanes) =>
      elements.pack(code, lanes),
    );
    groups(words, width / 4).forEach((group, i) => elements.storeWords(code, part(i), group));
    return value;
  }

  /** Accesses the element that is `step` after the row's column. */
  private step(code: Code, row: Row, step: number, value: number): number {
    const moved = { ...row, column: code.math(Op.IAdd, row.column, step) };
    const call = accessRow(this.context, code, { ...this.access, type: this.scalar }, moved, value);
    return code.value(Op.FunctionCall, this.isRead ? this.scalar.id : code.writer.type(Op.TypeVoid), ...call);
  }

  private unrolled(code: Code, row: Row, value: number, length: number): number {
    const results = Array.from({ length }, (_, i) =>
      this.step(
        code,
        row,
        code.word(i),
        this.isRead ? value : code.value(Op.CompositeExtract, this.scalar.id, value, i),
      ),
    );
    return this.isRead ? code.value(Op.CompositeConstruct, this.access.type.id, ...results) : value;
  }

  private loop(code: Code, row: Row, value: number): number {
    const { type } = this.access;
    const array = code.variable(type.id, this.isRead ? undefined : value);
    code.repeat(constantWord(this.context, code, type.operand(1)), (i) => {
      const element = code.element(this.scalar.id, array, i);
      if (this.isRead) code.statement(Op.Store, element, this.step(code, row, i, value));
      else this.step(code, row, i, code.value(Op.Load, this.scalar.id, element));
    });
    return this.isRead ? code.value(Op.Load, type.id, array) : value;
  }
}
