/**
 * Rewrites the application's functions. A storage buffer cannot be an argument without variable pointers, so a
 * function that takes tensors is copied for each combination of variables that it is called with; only the index
 * into an array of tensors is still passed. Every tensor value is thus a `TensorReference`, known while rewriting.
 */
import { UnsupportedError } from '../../base/errors.js';
import { Op } from '../../spirv/generated/grammar.js';
import type { Instruction } from '../../spirv/module.js';
import { isId, operandsOf } from '../../spirv/operands.js';
import { append, appendWords } from '../../spirv/writer.js';
import { TensorAccess } from './access.js';
import { Code } from './code.js';
import { checkGrowth, toWord, type Context } from './context.js';
import type { TensorReference } from './records.js';
import { needsSpellingOut, spellOut } from './replicated.js';

export interface SourceFunction {
  readonly header: Instruction;
  readonly parameters: Instruction[];
  /** The instructions from the first label on, without OpFunctionEnd. */
  readonly body: Instruction[];
}

export interface SourceFunctions {
  readonly functions: ReadonlyMap<number, SourceFunction>;
  /** Tensor types, and the types that are made from them. */
  readonly tensorTypes: ReadonlySet<number>;
  readonly tensorVariables: ReadonlyMap<number, Instruction>;
  readonly decorations: ReadonlyMap<number, readonly Instruction[]>;
}

/** One copy of a function. `tensors` has an entry for each argument that is one. */
interface Instance {
  readonly id: number;
  readonly source: SourceFunction;
  readonly tensors: readonly (TensorReference | undefined)[];
}

/** Returns the application's ids that the functions still define. */
export function rewriteFunctions(context: Context, program: SourceFunctions): Set<number> {
  const defined = new Set<number>();
  const instances = [...program.functions.values()]
    .filter(({ parameters }) => !parameters.some(({ type }) => program.tensorTypes.has(type)))
    .map((source): Instance => ({ id: source.header.id, source, tensors: [] }));
  // The list grows as calls are met.
  for (const instance of instances) new FunctionRewriter(context, program, instance, instances, defined).write();
  return defined;
}

class FunctionRewriter {
  private readonly code: Code;
  private readonly references = new Map<number, TensorReference>();
  /** The ids of a copy's own values and blocks. */
  private readonly renamed = new Map<number, number>();

  constructor(
    private readonly context: Context,
    private readonly program: SourceFunctions,
    private readonly instance: Instance,
    private readonly instances: Instance[],
    private readonly defined: Set<number>,
  ) {
    const { header, parameters, body } = instance.source;
    if (body.at(0)?.op !== Op.Label) throw header.invalid('has no body');
    if (instance.id !== header.id) {
      this.renamed.set(header.id, instance.id);
      for (const { id } of [...parameters, ...body]) if (id !== 0) this.renamed.set(id, context.writer.newId());
    }
    this.code = new Code(context.writer, this.define(body[0]));
  }

  write(): void {
    const { functions, writer } = this.context;
    const { header, body } = this.instance.source;
    const parameters = this.parameters();
    for (let i = 1; i < body.length; i++) {
      this.rewrite(body[i]);
      checkGrowth(this.context, this.code.words.length);
    }
    const type = writer.type(Op.TypeFunction, header.type, ...parameters.map(([parameterType]) => parameterType));
    append(functions, Op.Function, [header.type, this.define(header), header.operand(0), type]);
    for (const parameter of parameters) append(functions, Op.FunctionParameter, parameter);
    this.code.finish(functions);
  }

  private readonly rename = (id: number): number => this.renamed.get(id) ?? id;

  /** Notes that the instruction's result stays, and returns its id here. */
  private define(instruction: Instruction): number {
    if (this.program.tensorTypes.has(instruction.type)) {
      throw new UnsupportedError(`${instruction.describe()} yields a tensor, which Vulkan does not allow`);
    }
    const id = this.rename(instruction.id);
    if (id === instruction.id) this.defined.add(id);
    else {
      for (const decoration of this.program.decorations.get(instruction.id) ?? []) {
        append(this.context.writer.decorations, decoration.op, [id, ...decoration.operands(1)]);
      }
    }
    return id;
  }

  /** The type and id of each parameter that remains. */
  private parameters(): number[][] {
    return this.instance.source.parameters.flatMap((parameter, i) => {
      const tensor = this.instance.tensors.at(i);
      if (tensor === undefined) return [[parameter.type, this.define(parameter)]];
      const index = tensor.index === undefined ? undefined : this.rename(parameter.id);
      this.references.set(parameter.id, { variable: tensor.variable, index });
      return index === undefined ? [] : [[this.code.u32, index]];
    });
  }

  private reference(id: number): TensorReference | undefined {
    const variable = this.program.tensorVariables.get(id);
    return variable === undefined ? this.references.get(id) : { variable };
  }

  private rewrite(instruction: Instruction): void {
    switch (instruction.op) {
      case Op.TensorReadARM:
        this.define(instruction);
        return this.access(instruction).read();
      case Op.TensorQuerySizeARM:
        this.define(instruction);
        return this.access(instruction).querySize();
      case Op.TensorWriteARM:
        return this.access(instruction).write();
      case Op.FunctionCall:
        return this.call(instruction);
    }
    const derived = this.program.tensorTypes.has(instruction.type) ? this.derive(instruction) : undefined;
    if (derived !== undefined) this.references.set(instruction.id, derived);
    else this.copy(instruction);
  }

  private access(instruction: Instruction): TensorAccess {
    const tensor = this.reference(instruction.operand(0));
    if (tensor === undefined) throw instruction.invalid('needs a tensor that comes from a descriptor');
    return new TensorAccess(this.context, this.code, instruction, tensor, this.rename);
  }

  private derive(instruction: Instruction): TensorReference | undefined {
    const base = instruction.length > 0 ? this.reference(instruction.operand(0)) : undefined;
    if (base === undefined) return undefined;
    switch (instruction.op) {
      case Op.Load:
      case Op.CopyObject:
      case Op.CopyLogical:
        return base;
      case Op.CompositeExtract:
        return { ...base, index: this.code.word(instruction.operand(1)) };
      case Op.AccessChain:
      case Op.InBoundsAccessChain: {
        if (instruction.length === 1) return base;
        const index = instruction.operand(1);
        return { ...base, index: toWord(this.code, this.context.module.typeOf(index), this.rename(index)) };
      }
      default:
        return undefined;
    }
  }

  private call(call: Instruction): void {
    const source = this.program.functions.get(call.operand(0));
    if (source?.parameters.length !== call.length - 1) throw call.invalid('does not match a function');
    const values = Array.from(call.operands(1));
    const tensors = values.map((id) => this.reference(id));
    if (tensors.every((tensor) => tensor === undefined)) return this.copy(call);

    const { writer } = this.context;
    const key = tensors.map((tensor) => tensor && `${tensor.variable.id}${tensor.index === undefined ? '' : '[]'}`);
    const callee = writer.once(`function ${source.header.id}(${key.join()})`, () => {
      const id = writer.newId();
      this.instances.push({ id, source, tensors });
      return id;
    });
    const passed = tensors.flatMap((tensor, i) =>
      tensor === undefined ? this.rename(values[i]) : (tensor.index ?? []),
    );
    this.code.statement(Op.FunctionCall, call.type, this.define(call), callee, ...passed);
  }

  private copy(instruction: Instruction): void {
    const { module } = this.context;
    const id = this.define(instruction);
    if (needsSpellingOut(this.context, instruction)) {
      return appendWords(this.code.words, spellOut(module, instruction, id, this.rename(instruction.operand(0))));
    }
    const { words } = this.code;
    const start = words.length;
    appendWords(words, instruction.words());
    if (this.renamed.size === 0) return;
    for (const operand of operandsOf(module, instruction)) {
      if (isId(operand)) words[start + operand.start] = this.rename(words[start + operand.start]);
    }
  }
}
