/**
 * An older lavapipe gives each thread a budget of loop iterations. Once that is spent, every loop ends after one pass, and nothing
 * is reported. This wraps a shader's entry point in one that ends with a short loop, and notes if that was cut short.
 */
import { Capability, Decoration, Op, StorageClass } from './generated/grammar.js';
import { HEADER_WORDS, type Instruction, SpirvModule } from './module.js';
import { ALIGNED } from './shader/memory.js';
import { ADDRESSING, GL_COMPUTE, LOOP_CONTROL } from './shader/shader.js';
import { append, appendWords, literalString } from './writer.js';

/**
 * The specialization constants that give the address of two words, low half first. The first word must hold 4, which the
 * driver cannot foresee, and the shader sets the second.
 */
export const CANARY_CONSTANTS = [0x7fff5c00, 0x7fff5c01] as const;

/** All that comes before a module's annotations. */
const PREAMBLE: readonly number[] = [
  ...[
    Op.Capability,
    Op.Extension,
    Op.ExtInstImport,
    Op.MemoryModel,
    Op.EntryPoint,
    Op.ExecutionMode,
    Op.ExecutionModeId,
  ],
  ...[Op.String, Op.Source, Op.SourceContinued, Op.SourceExtension, Op.Name, Op.MemberName, Op.ModuleProcessed],
];

/** The new declarations and function, with ids that follow the module's. */
class Wrapper {
  bound: number;
  readonly decorations: number[] = [];
  readonly declarations: number[] = [];
  readonly code: number[] = [];
  readonly id: number;

  constructor(
    private readonly module: SpirvModule,
    main: Instruction,
  ) {
    this.bound = module.bound;
    const [bool, word] = [this.type(Op.TypeBool), this.type(Op.TypeInt, 32, 0)];
    const [pair, pointer] = [
      this.type(Op.TypeVector, word, 2),
      this.type(Op.TypePointer, StorageClass.PhysicalStorageBuffer, word),
    ];
    const [zero, one, four] = [0, 1, 4].map((value) => this.add(this.declarations, Op.Constant, word, value));
    const [low, high] = CANARY_CONSTANTS.map((number) => {
      const id = this.add(this.declarations, Op.SpecConstant, word, 0);
      append(this.decorations, Op.Decorate, [id, Decoration.SpecId, number]);
      return id;
    });
    const { code } = this;
    const emit = (op: number, type: number, ...operands: number[]): number => this.add(code, op, type, ...operands);
    const wordAt = (lowHalf: number): number =>
      emit(Op.Bitcast, pointer, emit(Op.CompositeConstruct, pair, lowHalf, high));
    const [start, header, latch, merge, cut, end, next] = Array.from({ length: 7 }, () => this.bound++);

    this.id = emit(Op.Function, main.type, 0, main.operand(1));
    append(code, Op.Label, [start]);
    emit(Op.FunctionCall, main.type, main.id);
    const wanted = emit(Op.Load, word, wordAt(low), ALIGNED, 4);
    append(code, Op.Branch, [header]);
    append(code, Op.Label, [header]);
    const count = emit(Op.Phi, word, zero, start, next, latch);
    append(code, Op.IAdd, [word, next, count, one]);
    const goesOn = emit(Op.ULessThan, bool, next, wanted);
    append(code, Op.LoopMerge, [merge, latch, LOOP_CONTROL.keep]);
    append(code, Op.BranchConditional, [goesOn, latch, merge]);
    append(code, Op.Label, [latch]);
    append(code, Op.Branch, [header]);
    append(code, Op.Label, [merge]);
    const isShort = emit(Op.INotEqual, bool, next, wanted);
    append(code, Op.SelectionMerge, [end, 0]);
    append(code, Op.BranchConditional, [isShort, cut, end]);
    append(code, Op.Label, [cut]);
    append(code, Op.Store, [wordAt(emit(Op.IAdd, word, low, four)), one, ALIGNED, 4]);
    append(code, Op.Branch, [end]);
    append(code, Op.Label, [end]);
    append(code, Op.Return, []);
    append(code, Op.FunctionEnd, []);
  }

  private add(section: number[], op: number, type: number, ...operands: number[]): number {
    append(section, op, [type, this.bound, ...operands]);
    return this.bound++;
  }

  /** A module may declare a type only once. */
  private type(op: number, ...operands: number[]): number {
    const known = this.module.all(op).find((each) => `${each.operands()}` === `${operands}`);
    if (known) return known.id;
    append(this.declarations, op, [this.bound, ...operands]);
    return this.bound++;
  }
}

/** Undefined for a module that has no loop. */
export function withLoopCanary(words: Uint32Array, entryPoint: string): Uint32Array | undefined {
  const module = new SpirvModule(words);
  const entry = module
    .all(Op.EntryPoint)
    .find((each) => each.operand(0) === GL_COMPUTE && each.string(2).text === entryPoint);
  if (!entry || module.all(Op.LoopMerge).length === 0) return undefined;
  const main = module.definition(entry.operand(1), Op.Function);
  const wrapper = new Wrapper(module, main);
  const { instructions } = module;
  const insertions = new Map([
    [instructions.find(({ op }) => !PREAMBLE.includes(op)), wrapper.decorations],
    [instructions.find(({ op }) => op === Op.Function), wrapper.declarations],
  ]);
  const result = [...words.subarray(0, HEADER_WORDS)].with(HEADER_WORDS - 2, wrapper.bound);
  append(result, Op.Capability, [Capability.PhysicalStorageBufferAddresses]);
  let isExtended = false;
  for (const instruction of instructions) {
    const { op } = instruction;
    if (op !== Op.Capability && !isExtended)
      append(result, Op.Extension, literalString('SPV_KHR_physical_storage_buffer'));
    isExtended ||= op !== Op.Capability;
    appendWords(result, insertions.get(instruction) ?? []);
    const copy = Uint32Array.from(instruction.words());
    if (op === Op.MemoryModel) copy[1] = ADDRESSING.physicalStorageBuffer64;
    if (instruction === entry) copy[2] = wrapper.id;
    if ((op === Op.ExecutionMode || op === Op.ExecutionModeId) && copy[1] === main.id) copy[1] = wrapper.id;
    appendWords(result, copy);
  }
  return new Uint32Array(result.concat(wrapper.code));
}
