/** How each element type is loaded from and stored to a device address. */
import { scalarWidth } from '../../spirv/constants.js';
import { Capability, MemoryAccess, Op, Scope, StorageClass } from '../../spirv/generated/grammar.js';
import type { Instruction } from '../../spirv/module.js';
import type { Code } from './code.js';
import type { Context } from './context.js';

/** The memory operands of an access, but for its alignment. */
export interface MemoryOperands {
  readonly mask: number;
  readonly scopes: readonly number[];
}

/** A `u32x2` device address, and a `u32` count of bytes after it. */
export interface Location {
  readonly address: number;
  readonly offset: number;
  /** The offset of the tensor's last byte. */
  readonly last: number;
}

function aligned({ mask, scopes }: MemoryOperands, bytes: number): number[] {
  return [mask | MemoryAccess.Aligned, bytes, ...scopes];
}

export class Elements {
  readonly type: number;
  readonly bytes: number;
  private readonly isBool: boolean;
  /** Without 8-bit or 16-bit storage, such elements are reached through the words that hold them. */
  private readonly isAddressable: boolean;

  constructor(
    private readonly context: Context,
    declaration: Instruction,
    private readonly operands: MemoryOperands,
  ) {
    const { writer, features } = context;
    const width = scalarWidth(declaration);
    if (width === 4) throw declaration.invalid('is not the element type of any tensor format');
    this.type = declaration.id;
    this.bytes = Math.ceil(width / 8);
    this.isBool = declaration.op === Op.TypeBool;
    const hasBytes = features.storage8 && (features.int8 || !this.isBool);
    this.isAddressable = this.bytes === 1 ? hasBytes : this.bytes > 2 || features.storage16;
    if (this.bytes === 1 && hasBytes) {
      writer.require(Capability.StorageBuffer8BitAccess, 'SPV_KHR_8bit_storage');
      if (this.isBool) writer.require(Capability.Int8);
    } else if (this.bytes === 2 && features.storage16) {
      writer.require(Capability.StorageBuffer16BitAccess, 'SPV_KHR_16bit_storage');
    }
    // A module may have declared the type for storage alone, which would not let it be a function's argument.
    if (declaration.op === Op.TypeInt && width < 32) writer.require(width === 8 ? Capability.Int8 : Capability.Int16);
    if (declaration.op === Op.TypeFloat && width === 16 && declaration.length === 1) writer.require(Capability.Float16);
  }

  load(code: Code, location: Location): number {
    if (!this.isAddressable) {
      const { word, shift } = this.surroundingWord(code, location);
      const [bits] = this.loadWords(code, word, 1);
      return this.unpack(code, code.math(Op.ShiftRightLogical, bits, shift))[0];
    }
    const type = this.storedType();
    const value = this.loadAs(code, type, this.bytes, location);
    return this.isBool ? code.test(Op.INotEqual, code.math(Op.UConvert, value), code.word(0)) : value;
  }

  store(code: Code, location: Location, value: number): void {
    if (!this.isAddressable) return this.storeWithinWord(code, location, value);
    const type = this.storedType();
    const stored = this.isBool ? code.value(Op.UConvert, type, this.pack(code, [value])) : value;
    code.statement(Op.Store, this.pointerTo(code, type, location), stored, ...aligned(this.operands, this.bytes));
  }

  /** One access to 1, 2 or 4 words, at a multiple of their size. */
  loadWords(code: Code, location: Location, count: number): number[] {
    return code.split(code.u32, this.loadAs(code, code.vector(code.u32, count), 4 * count, location), count);
  }

  storeWords(code: Code, location: Location, words: readonly number[]): void {
    const type = code.vector(code.u32, words.length);
    const operands = aligned(this.operands, 4 * words.length);
    code.statement(Op.Store, this.pointerTo(code, type, location), code.join(type, words), ...operands);
  }

  /** The elements in one word. Only for elements of up to four bytes. */
  unpack(code: Code, word: number): number[] {
    const count = 4 / this.bytes;
    if (!this.isBool) return code.split(this.type, code.value(Op.Bitcast, code.vector(this.type, count), word), count);
    const bytes = [0, 1, 2, 3].map((i) => code.math(Op.BitwiseAnd, word, code.word(0xff * 256 ** i)));
    return bytes.map((byte) => code.test(Op.INotEqual, byte, code.word(0)));
  }

  /** The word that starts with these elements, and is zero after them. */
  pack(code: Code, values: readonly number[]): number {
    if (this.isBool) {
      const bytes = values.map((value, i) => code.math(Op.Select, value, code.word(256 ** i), code.word(0)));
      return bytes.reduce((a, b) => code.math(Op.BitwiseOr, a, b));
    }
    const count = 4 / this.bytes;
    const lanes = Array.from({ length: count }, (_, i) => values[i] ?? this.zero());
    return code.math(Op.Bitcast, code.join(code.vector(this.type, count), lanes));
  }

  zero(): number {
    return this.context.writer.constant(Op.ConstantNull, this.type);
  }

  /** NVIDIA's driver makes fewer instructions of one 64-bit addition than of a carry between words. */
  private pointerTo(code: Code, type: number, { address, offset }: Location): number {
    const { u32, writer } = code;
    const pointer = code.pointer(StorageClass.PhysicalStorageBuffer, type);
    if (this.context.features.int64) {
      writer.require(Capability.Int64);
      const u64 = writer.type(Op.TypeInt, 64, 0);
      const sum = code.value(Op.IAdd, u64, code.value(Op.Bitcast, u64, address), code.value(Op.UConvert, u64, offset));
      return code.value(Op.ConvertUToPtr, pointer, sum);
    }
    const [low, high] = code.split(u32, address, 2);
    const [sum, carry] = code.split(
      u32,
      code.value(Op.IAddCarry, writer.type(Op.TypeStruct, u32, u32), low, offset),
      2,
    );
    return code.value(Op.Bitcast, pointer, code.join(code.vector(u32, 2), [sum, code.math(Op.IAdd, high, carry)]));
  }

  /** Lavapipe loads from a uniform address even in a branch that no invocation takes, so there it is clamped. */
  private loadAs(code: Code, type: number, bytes: number, location: Location): number {
    let { offset } = location;
    if (this.context.speculatesLoads) {
      const highest = code.math(Op.BitwiseAnd, location.last, code.word(2 ** 32 - bytes));
      offset = code.math(Op.Select, code.test(Op.ULessThan, offset, highest), offset, highest);
    }
    return code.value(
      Op.Load,
      type,
      this.pointerTo(code, type, { ...location, offset }),
      ...aligned(this.operands, bytes),
    );
  }

  private storedType(): number {
    return this.isBool ? this.context.writer.type(Op.TypeInt, 8, 0) : this.type;
  }

  /** A tensor's address is a multiple of four, so the offset alone says where in a word an element is. */
  private surroundingWord(code: Code, location: Location): { word: Location; shift: number } {
    const byte = code.math(Op.BitwiseAnd, location.offset, code.word(3));
    const word = { ...location, offset: code.math(Op.ISub, location.offset, byte) };
    return { word, shift: code.math(Op.IMul, byte, code.word(8)) };
  }

  /** Atomically, as other invocations may be writing the neighbours. */
  private storeWithinWord(code: Code, location: Location, value: number): void {
    const { word, shift } = this.surroundingWord(code, location);
    const hasVulkanModel = this.context.capabilities.has(Capability.VulkanMemoryModel);
    const relaxed = [code.word(hasVulkanModel ? Scope.QueueFamily : Scope.Device), code.word(0)];
    const pointer = this.pointerTo(code, code.u32, word);
    const mask = code.math(Op.ShiftLeftLogical, code.word(256 ** this.bytes - 1), shift);
    code.math(Op.AtomicAnd, pointer, ...relaxed, code.math(Op.Not, mask));
    code.math(Op.AtomicOr, pointer, ...relaxed, code.math(Op.ShiftLeftLogical, this.pack(code, [value]), shift));
  }
}
