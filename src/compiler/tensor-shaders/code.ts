/** Writes function bodies into a module that keeps an application's own types, so values are plain ids here. */
import { FunctionControl, LoopControl, Op, SelectionControl, StorageClass } from '../../spirv/generated/grammar.js';
import { append, appendWords, type ModuleWriter } from '../../spirv/writer.js';

export class Code {
  /** The instructions after the first block's label and variables. */
  readonly words: number[] = [];
  private readonly variables: number[] = [];
  private block: number;

  constructor(
    readonly writer: ModuleWriter,
    private readonly entry: number = writer.newId(),
  ) {
    this.block = entry;
  }

  get bool(): number {
    return this.writer.type(Op.TypeBool);
  }

  get u32(): number {
    return this.writer.type(Op.TypeInt, 32, 0);
  }

  word(value: number): number {
    return this.writer.constant(Op.Constant, this.u32, value);
  }

  /** A vector type, or for one component the scalar itself. */
  vector(component: number, length: number): number {
    return length === 1 ? component : this.writer.type(Op.TypeVector, component, length);
  }

  pointer(storage: number, type: number): number {
    return this.writer.type(Op.TypePointer, storage, type);
  }

  value(op: number, type: number, ...operands: number[]): number {
    const id = this.writer.newId();
    append(this.words, op, [type, id, ...operands]);
    return id;
  }

  statement(op: number, ...operands: number[]): void {
    append(this.words, op, operands);
  }

  /** An operation that yields a `u32`. */
  math(op: number, ...operands: number[]): number {
    return this.value(op, this.u32, ...operands);
  }

  /** An operation that yields a `bool`. */
  test(op: number, ...operands: number[]): number {
    return this.value(op, this.bool, ...operands);
  }

  all(conditions: readonly number[]): number {
    return conditions.reduce((a, b) => this.test(Op.LogicalAnd, a, b));
  }

  /** The members of a composite, or a lone scalar itself. */
  split(type: number, composite: number, count: number): number[] {
    if (count === 1) return [composite];
    return Array.from({ length: count }, (_, i) => this.value(Op.CompositeExtract, type, composite, i));
  }

  join(type: number, members: readonly number[]): number {
    return members.length === 1 ? members[0] : this.value(Op.CompositeConstruct, type, ...members);
  }

  variable(type: number, initial?: number): number {
    const id = this.writer.newId();
    append(this.variables, Op.Variable, [this.pointer(StorageClass.Function, type), id, StorageClass.Function]);
    if (initial !== undefined) this.statement(Op.Store, id, initial);
    return id;
  }

  /** A pointer to one element of an array variable. */
  element(type: number, variable: number, index: number): number {
    return this.value(Op.AccessChain, this.pointer(StorageClass.Function, type), variable, index);
  }

  /** Runs one of two branches. With a `type`, each returns a value, and this returns the chosen one. */
  choose(condition: number, type: number | undefined, then: () => number, otherwise: () => number): number {
    const [first, second, merge] = this.labels(3);
    this.statement(Op.SelectionMerge, merge, SelectionControl.None);
    this.statement(Op.BranchConditional, condition, first, second);
    const incoming = [then, otherwise].flatMap((branch, i) => {
      this.open(i === 0 ? first : second);
      const result = branch();
      this.statement(Op.Branch, merge);
      return [result, this.block];
    });
    this.open(merge);
    return type === undefined ? 0 : this.value(Op.Phi, type, ...incoming);
  }

  /** Runs `body` for each `u32` below `count`. */
  repeat(count: number, body: (index: number) => void): void {
    const counter = this.variable(this.u32, this.word(0));
    const [header, first, next, merge] = this.labels(4);
    this.statement(Op.Branch, header);
    this.open(header);
    const index = this.math(Op.Load, counter);
    const isWithin = this.test(Op.ULessThan, index, count);
    this.statement(Op.LoopMerge, merge, next, LoopControl.Unroll);
    this.statement(Op.BranchConditional, isWithin, first, merge);
    this.open(first);
    body(index);
    this.statement(Op.Branch, next);
    this.open(next);
    this.statement(Op.Store, counter, this.math(Op.IAdd, index, this.word(1)));
    this.statement(Op.Branch, header);
    this.open(merge);
  }

  /** Appends the blocks and the end of the function. */
  finish(section: number[]): void {
    append(section, Op.Label, [this.entry]);
    appendWords(section, this.variables);
    appendWords(section, this.words);
    append(section, Op.FunctionEnd, []);
  }

  private labels(count: number): number[] {
    return Array.from({ length: count }, () => this.writer.newId());
  }

  private open(label: number): void {
    this.statement(Op.Label, (this.block = label));
  }
}

/**
 * Defines a function in `section` and returns its id. `body` returns the result's id, which is ignored where
 * `result` is absent.
 */
export function defineFunction(
  writer: ModuleWriter,
  section: number[],
  result: number | undefined,
  parameterTypes: readonly number[],
  body: (code: Code, parameters: readonly number[]) => number,
): number {
  const [id, ...parameters] = [0, ...parameterTypes].map(() => writer.newId());
  const code = new Code(writer);
  const returned = body(code, parameters);
  if (result === undefined) code.statement(Op.Return);
  else code.statement(Op.ReturnValue, returned);

  const returnType = result ?? writer.type(Op.TypeVoid);
  const type = writer.type(Op.TypeFunction, returnType, ...parameterTypes);
  append(section, Op.Function, [returnType, id, FunctionControl.Inline, type]);
  parameters.forEach((parameter, i) => append(section, Op.FunctionParameter, [parameterTypes[i], parameter]));
  code.finish(section);
  return id;
}
