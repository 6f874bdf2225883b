/**
 * Splits a SPIR-V module into instructions and finds what defines each id. Nothing in the module is trusted: every
 * way of reaching an operand or a definition either succeeds or throws a `FormatError`.
 */
import { FormatError, LimitError } from '../base/errors.js';
import { Op } from './generated/grammar.js';
import { TYPED_RESULTS, UNTYPED_RESULTS } from './generated/results.js';
import { decodeString, type LiteralString } from './strings.js';

export const MAGIC = 0x07230203;
export const HEADER_WORDS = 5;
export const MAX_MODULE_BYTES = 2 ** 27;
export const MAX_INSTRUCTIONS = 1_000_000;
/** The least that SPIR-V lets an implementation support. */
export const MAX_ID_BOUND = 4_194_303;

/** How many words precede the operands proper: a result id, and before it a type. */
const RESULT_WORDS = new Map<number, number>();
for (const op of UNTYPED_RESULTS) RESULT_WORDS.set(op, 1);
for (const op of TYPED_RESULTS) RESULT_WORDS.set(op, 2);

let opNames: ReadonlyMap<number, string> | undefined;

export function opName(op: number): string {
  opNames ??= new Map(Object.entries(Op).map(([name, opcode]) => [opcode, `Op${name}`]));
  return opNames.get(op) ?? `opcode ${op}`;
}

export class Instruction {
  readonly op: number;
  /** The result's type and id, or 0 where there is none. */
  readonly type: number;
  readonly id: number;
  /** The count of operand words after those. */
  readonly length: number;
  private readonly first: number;

  /** `start` and `end` are positions in the module's words. */
  constructor(
    private readonly module: Uint32Array,
    readonly start: number,
    readonly end: number,
  ) {
    this.op = module[start] & 0xffff;
    const resultWords = RESULT_WORDS.get(this.op) ?? 0;
    this.first = start + 1 + resultWords;
    this.length = end - this.first;
    this.type = resultWords === 2 ? module[start + 1] : 0;
    this.id = resultWords > 0 ? module[this.first - 1] : 0;
    if (this.length < 0 || (resultWords > 0 && this.id === 0)) throw this.invalid('has no result id');
  }

  operand(index: number): number {
    if (index >= this.length) throw this.invalid('has too few operands');
    return this.module[this.first + index];
  }

  operands(from: number = 0): Uint32Array {
    return this.module.subarray(Math.min(this.first + from, this.end), this.end);
  }

  string(index: number): LiteralString {
    return decodeString(this.operands(), index);
  }

  words(): Uint32Array {
    return this.module.subarray(this.start, this.end);
  }

  /** Describes the instruction for messages, as in `OpTypeInt %3`. */
  describe(): string {
    return `${opName(this.op)} ${this.id ? `%${this.id}` : `at word ${this.start}`}`;
  }

  invalid(problem: string): FormatError {
    return new FormatError(`invalid SPIR-V: ${this.describe()} ${problem}`);
  }
}

function checkHeader(words: Uint32Array): void {
  if (words.length < HEADER_WORDS || words[0] !== MAGIC) throw new FormatError('not a little-endian SPIR-V module');
  if (words.byteLength > MAX_MODULE_BYTES) {
    throw new LimitError(`the SPIR-V module has ${words.byteLength} bytes; the limit is ${MAX_MODULE_BYTES}`);
  }
  if (words[3] > MAX_ID_BOUND) {
    throw new LimitError(`the SPIR-V module's id bound is ${words[3]}; the limit is ${MAX_ID_BOUND}`);
  }
}

export class SpirvModule {
  /** The version as the header has it: 0x00010600 is 1.6. */
  readonly version: number;
  readonly bound: number;
  readonly instructions: Instruction[] = [];
  private readonly definitions = new Map<number, Instruction>();
  private readonly decorations = new Map<number, Map<number, number>>();

  constructor(readonly words: Uint32Array) {
    checkHeader(words);
    this.version = words[1];
    this.bound = words[3];
    for (let start = HEADER_WORDS, end: number; start < words.length; start = end) {
      end = start + (words[start] >>> 16);
      if (end === start || end > words.length) {
        throw new FormatError(`invalid SPIR-V: the instruction at word ${start} is empty or cut short`);
      }
      this.add(new Instruction(words, start, end));
    }
  }

  private add(instruction: Instruction): void {
    if (this.instructions.push(instruction) > MAX_INSTRUCTIONS) {
      throw new LimitError(`the SPIR-V module has more than ${MAX_INSTRUCTIONS} instructions, which is the limit`);
    }
    const { id } = instruction;
    if (id !== 0) {
      if (id >= this.bound) throw instruction.invalid(`is not below the id bound of ${this.bound}`);
      if (this.definitions.has(id)) throw instruction.invalid('is defined twice');
      this.definitions.set(id, instruction);
    } else if (instruction.op === Op.Decorate) {
      const target = instruction.operand(0);
      const known = this.decorations.get(target) ?? new Map<number, number>();
      known.set(instruction.operand(1), instruction.length > 2 ? instruction.operand(2) : 0);
      this.decorations.set(target, known);
    }
  }

  find(id: number): Instruction | undefined {
    return this.definitions.get(id);
  }

  /** With `op`, the definition must be that instruction. */
  definition(id: number, op?: number): Instruction {
    const instruction = this.definitions.get(id);
    if (instruction === undefined) throw new FormatError(`invalid SPIR-V: %${id} is used, but never defined`);
    if (op !== undefined && instruction.op !== op) throw instruction.invalid(`is used where ${opName(op)} is needed`);
    return instruction;
  }

  typeOf(id: number): Instruction {
    const instruction = this.definition(id);
    if (instruction.type === 0) throw instruction.invalid('is used as a value');
    return this.definition(instruction.type);
  }

  /** The decoration's first operand, or 0 if it has none; undefined where `id` is not so decorated. */
  decoration(id: number, decoration: number): number | undefined {
    return this.decorations.get(id)?.get(decoration);
  }

  all(op: number): Instruction[] {
    return this.instructions.filter((instruction) => instruction.op === op);
  }
}
