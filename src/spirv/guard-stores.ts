/**
 * Rewrites a shader so that a store or an atomic past the end of a storage buffer does nothing, for devices that do
 * not see to that themselves. Each such instruction moves into a branch of its own, which splits its block.
 */
import { Decoration, Op, StorageClass } from './generated/grammar.js';
import { HEADER_WORDS, type Instruction, opName, SpirvModule } from './module.js';
import { append, appendWords } from './writer.js';

const CHAINS: readonly number[] = [Op.AccessChain, Op.InBoundsAccessChain];

/** The way from a buffer's variable to one element. */
interface Path {
  readonly variable: Instruction;
  readonly indices: readonly number[];
}

export function guardStores(words: Uint32Array): Uint32Array {
  return new StoreGuard(new SpirvModule(words)).rewrite();
}

function writesMemory({ op }: Instruction): boolean {
  return op === Op.Store || op === Op.CopyMemory || (op !== Op.AtomicLoad && opName(op).startsWith('OpAtomic'));
}

class StoreGuard {
  private bound: number;
  private readonly declarations: number[] = [];
  private readonly declared = new Map<string, number>();
  private readonly code: number[] = [];
  /** For each block that was split, the label of its last piece. */
  private readonly lastPieces = new Map<number, number>();
  /** Where the module's own phis name a predecessor, in `code`. */
  private readonly predecessors: number[] = [];

  constructor(private readonly module: SpirvModule) {
    this.bound = module.bound;
  }

  rewrite(): Uint32Array {
    const { words, instructions } = this.module;
    const first = instructions.findIndex(({ op }) => op === Op.Function);
    if (first < 0) return words;
    let block: Instruction[] = [];
    for (const instruction of instructions.slice(first)) {
      if (instruction.op === Op.Label) {
        this.writeBlock(block);
        block = [];
      }
      block.push(instruction);
    }
    this.writeBlock(block);
    for (const at of this.predecessors) this.code[at] = this.lastPieces.get(this.code[at]) ?? this.code[at];
    const start = [...words.subarray(0, instructions[first].start)];
    start[HEADER_WORDS - 2] = this.bound;
    return new Uint32Array(start.concat(this.declarations, this.code));
  }

  private writeBlock(block: readonly Instruction[]): void {
    const { code } = this;
    const label = block[0].id;
    const paths = block.map((each) => (writesMemory(each) ? this.pathTo(each.operand(0)) : undefined));
    const loop = paths.some(Boolean) ? block.find(({ op }) => op === Op.LoopMerge) : undefined;
    // A loop that is one block continues at itself. Once it is split, it continues at a last piece of its own.
    const latch = loop?.operand(1) === label ? this.bound++ : undefined;
    let hasLoopHeader = false;
    block.forEach((instruction, index) => {
      const path = paths[index];
      if (path && loop && !hasLoopHeader) {
        // The back edge leads to the block's first piece, so that piece must declare the loop.
        append(code, Op.LoopMerge, [loop.operand(0), latch ?? loop.operand(1), ...loop.operands(2)]);
        this.continueAt(label, this.bound++);
        hasLoopHeader = true;
      }
      if (path) return this.writeGuarded(instruction, path, label);
      if (instruction === loop) return latch === undefined ? undefined : this.continueAt(label, latch);
      if (instruction.op === Op.Phi) {
        for (let operand = 1; operand < instruction.length; operand += 2)
          this.predecessors.push(code.length + 3 + operand);
      }
      appendWords(code, instruction.words());
    });
  }

  private continueAt(label: number, piece: number): void {
    append(this.code, Op.Branch, [piece]);
    append(this.code, Op.Label, [piece]);
    this.lastPieces.set(label, piece);
  }

  private writeGuarded(instruction: Instruction, path: Path, label: number): void {
    const { code } = this;
    const inside = this.isInside(path);
    if (inside === undefined) return appendWords(code, instruction.words());
    const [before, then, after] = [this.lastPieces.get(label) ?? label, this.bound++, this.bound++];
    append(code, Op.SelectionMerge, [after, 0]);
    append(code, Op.BranchConditional, [inside, then, after]);
    append(code, Op.Label, [then]);
    const { type, id, op } = instruction;
    const old = id && this.emit(op, type, ...instruction.operands());
    if (!id) appendWords(code, instruction.words());
    this.continueAt(label, after);
    if (id) append(code, Op.Phi, [type, id, old, then, this.declare(Op.ConstantNull, [], type), before]);
  }

  /** Undefined for a pointer that does not lead into a storage buffer. */
  private pathTo(pointer: number): Path | undefined {
    const { module } = this;
    const indices: number[] = [];
    let source = module.definition(pointer);
    for (; CHAINS.includes(source.op) || source.op === Op.CopyObject; source = module.definition(source.operand(0))) {
      if (module.definition(source.operand(0)).start >= source.start) throw source.invalid('uses a later result');
      indices.unshift(...source.operands(1));
    }
    const isBuffer = source.op === Op.Variable && module.decoration(source.id, Decoration.Binding) !== undefined;
    return isBuffer && source.operand(0) !== StorageClass.UniformConstant ? { variable: source, indices } : undefined;
  }

  /** Whether every index into an array is below its length. Undefined where the path has no array. */
  private isInside({ variable, indices }: Path): number | undefined {
    const { module } = this;
    const [bool, word] = [this.declare(Op.TypeBool, []), this.declare(Op.TypeInt, [32, 0])];
    let type = module.definition(module.definition(variable.type, Op.TypePointer).operand(1));
    let block = variable.id;
    let rest = indices;
    if (type.op !== Op.TypeStruct && indices.length > 0) {
      type = module.definition(type.operand(0));
      block = this.emit(
        Op.AccessChain,
        this.declare(Op.TypePointer, [variable.operand(0), type.id]),
        block,
        indices[0],
      );
      rest = indices.slice(1);
    }
    const asWord = (id: number): number =>
      module.typeOf(id).operand(0) === 32 ? id : this.emit(Op.UConvert, word, id);
    let member = 0;
    let inside: number | undefined;
    for (const index of rest) {
      if (type.op === Op.TypeStruct) member = module.definition(index, Op.Constant).operand(0);
      if (type.op === Op.TypeRuntimeArray || type.op === Op.TypeArray) {
        const length =
          type.op === Op.TypeArray ? asWord(type.operand(1)) : this.emit(Op.ArrayLength, word, block, member);
        const below = this.emit(Op.ULessThan, bool, asWord(index), length);
        inside = inside === undefined ? below : this.emit(Op.LogicalAnd, bool, inside, below);
      }
      type = module.definition(type.operand(type.op === Op.TypeStruct ? member : 0));
    }
    return inside;
  }

  private emit(op: number, type: number, ...operands: number[]): number {
    append(this.code, op, [type, this.bound, ...operands]);
    return this.bound++;
  }

  /** A type or, given its type, a constant: the module's own if it has one. */
  private declare(op: number, operands: readonly number[], type: number = 0): number {
    const key = `${op} ${type} ${operands}`;
    let id = this.declared.get(key);
    id ??= this.module.all(op).find((each) => `${op} ${each.type} ${each.operands()}` === key)?.id;
    if (id === undefined) append(this.declarations, op, [...(type ? [type] : []), (id = this.bound++), ...operands]);
    this.declared.set(key, id);
    return id;
  }
}
