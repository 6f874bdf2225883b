import { Op } from './generated/grammar.js';
import { MAGIC } from './module.js';

const VERSION_1_6 = 0x00010600;

/** Appends one instruction to a section. */
export function append(section: number[], op: number, operands: readonly number[]): void {
  section.push(((operands.length + 1) << 16) | op);
  for (let i = 0; i < operands.length; i++) section.push(operands[i]);
}

/** Appends instructions that are already encoded. */
export function appendWords(section: number[], words: ArrayLike<number>): void {
  for (let i = 0; i < words.length; i++) section.push(words[i]);
}

/** An ASCII string as NUL-terminated words. */
export function literalString(text: string): number[] {
  const words = new Array<number>((text.length >> 2) + 1).fill(0);
  for (let i = 0; i < text.length; i++) words[i >> 2] |= (text.charCodeAt(i) & 0x7f) << (8 * (i & 3));
  return words;
}

/** Collects the sections of a SPIR-V module in any order, and declares each type and constant once. */
export class ModuleWriter {
  /** The memory model, entry points and execution modes, in that order. */
  readonly header: number[] = [];
  readonly decorations: number[] = [];
  readonly declarations: number[] = [];
  private readonly names: number[] = [];
  private readonly capabilities = new Set<number>();
  private readonly extensions = new Set<string>();
  private readonly imports = new Map<string, number>();
  private readonly interned = new Map<string, number>();

  /** `bound` is the first id to hand out. */
  constructor(
    private bound: number = 1,
    private readonly version: number = VERSION_1_6,
  ) {}

  newId(): number {
    return this.bound++;
  }

  require(capability: number, extension?: string): void {
    this.capabilities.add(capability);
    if (extension) this.extend(extension);
  }

  extend(extension: string): void {
    this.extensions.add(extension);
  }

  importSet(name: string): number {
    let id = this.imports.get(name);
    if (id === undefined) this.imports.set(name, (id = this.newId()));
    return id;
  }

  name(target: number, text: string, member?: number): void {
    if (member === undefined) append(this.names, Op.Name, [target, ...literalString(text)]);
    else append(this.names, Op.MemberName, [target, member, ...literalString(text)]);
  }

  decorate(target: number, ...decoration: number[]): void {
    append(this.decorations, Op.Decorate, [target, ...decoration]);
  }

  decorateMember(struct: number, member: number, ...decoration: number[]): void {
    append(this.decorations, Op.MemberDecorate, [struct, member, ...decoration]);
  }

  /** The id that `declare` returned when `key` was first seen. */
  once(key: string, declare: () => number): number {
    let id = this.interned.get(key);
    if (id === undefined) this.interned.set(key, (id = declare()));
    return id;
  }

  /** A type of its own, for one that takes decorations. */
  newType(op: number, ...operands: number[]): number {
    const id = this.newId();
    append(this.declarations, op, [id, ...operands]);
    return id;
  }

  type(op: number, ...operands: number[]): number {
    return this.once(`${op} ${operands.join()}`, () => this.newType(op, ...operands));
  }

  /** Makes `type` answer with a declaration that was copied from another module. */
  adoptType(id: number, op: number, operands: Uint32Array): void {
    this.once(`${op} ${operands.join()}`, () => id);
  }

  /** A module-scope variable or specialization constant. */
  newGlobal(op: number, type: number, ...operands: number[]): number {
    const id = this.newId();
    append(this.declarations, op, [type, id, ...operands]);
    return id;
  }

  constant(op: number, type: number, ...operands: number[]): number {
    return this.once(`${op} ${type} ${operands.join()}`, () => this.newGlobal(op, type, ...operands));
  }

  finish(functions: readonly number[]): Uint32Array {
    const start = [MAGIC, this.version, 0, this.bound, 0];
    for (const capability of this.capabilities) append(start, Op.Capability, [capability]);
    for (const extension of this.extensions) append(start, Op.Extension, literalString(extension));
    for (const [name, id] of this.imports) append(start, Op.ExtInstImport, [id, ...literalString(name)]);
    return new Uint32Array(start.concat(this.header, this.names, this.decorations, this.declarations, functions));
  }
}
