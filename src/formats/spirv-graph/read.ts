/** Reads one entry point of a `SPV_ARM_graph` module. The result is well formed, but not yet verified or shaped. */
import { INTEGER_BITS, isInteger, type ElementType } from '../../base/element.js';
import { decodeElements } from '../../base/elements.js';
import { GraphError, LimitError, UnsupportedError } from '../../base/errors.js';
import { byteSize, elementCount, formatType, isShaped, type TensorType } from '../../base/shape.js';
import type { OperatorName } from '../../graph/attributes.js';
import { mergeShapes } from '../../graph/check.js';
import { MAX_OPERATORS } from '../../graph/infer.js';
import type { BoundGraph, ConstantData, Node, Slot, Value } from '../../graph/ir.js';
import { isTensorOperand, sourceElement, type AttributeOperand } from '../../graph/operands.js';
import { operatorRow, operatorWithCode } from '../../graph/operators.js';
import { LEVEL } from '../../graph/rules.js';
import { Constants, type SpecializedValue } from '../../spirv/constants.js';
import { Op } from '../../spirv/generated/grammar.js';
import { SpirvModule, type Instruction } from '../../spirv/module.js';
import { readDebugNames, tidy } from './debug-names.js';
import { InlineConstants } from './inline-constants.js';
import { entryPointNames, readEntryPoint, slotsOf, type EntryPoint, type GraphPort } from './ports.js';
import { TypeReader } from './types.js';

export interface SuppliedConstant extends Omit<ConstantData, 'id'> {
  /** Needed where the module leaves the constant's shape open. */
  readonly type?: TensorType;
}

export interface GraphReadOptions {
  /** May be left out where the module has only one. */
  readonly entryPoint?: string;
  readonly specialization?: readonly SpecializedValue[];
  /** Called once for each OpGraphConstantARM that the entry point uses. Without it, such constants cannot be read. */
  readonly constant?: (id: number, declared: TensorType) => SuppliedConstant;
}

/** Several results, or an array of tensors. */
type Aggregate = (index: number) => Value | undefined;

/** The tensors of one port that the graph reads or sets, by array element. */
type PortValues = Map<number, Value>;

export function graphEntryPoints(words: Uint32Array): string[] {
  return entryPointNames(new SpirvModule(words));
}

/** The graph has an input for every single-tensor port, used or not, and for each array element that it uses. */
export function readSpirvGraph(words: Uint32Array, options: GraphReadOptions = {}): BoundGraph {
  return new GraphReader(new SpirvModule(words), options).read();
}

function unsupplied(id: number): SuppliedConstant {
  return {
    read(): never {
      throw new GraphError(`the data of graph constant ${id} is needed, but was not supplied`);
    },
  };
}

function flatten(ports: readonly GraphPort[], tensors: readonly PortValues[]): [Value[], Slot[]] {
  const elements = tensors.map((port) => [...port.keys()].sort((a, b) => a - b));
  return [
    elements.flatMap((indices, port) => indices.map((index) => tensors[port].get(index) as Value)),
    elements.flatMap((indices, port) => slotsOf(ports[port], indices)),
  ];
}

class GraphReader {
  private readonly constants: Constants;
  private readonly types: TypeReader;
  private readonly inline: InlineConstants;
  private readonly entry: EntryPoint;
  private readonly imports: ReadonlyMap<number, string>;
  private readonly names: ReadonlyMap<number, string>;
  private readonly inputs: readonly PortValues[];
  private readonly outputs: readonly PortValues[];
  private readonly values = new Map<number, Value>();
  private readonly aggregates = new Map<number, Aggregate>();
  private readonly numberLists = new Map<number, readonly number[]>();
  private readonly nodes: Node[] = [];

  constructor(
    private readonly module: SpirvModule,
    private readonly options: GraphReadOptions,
  ) {
    this.constants = new Constants(module, options.specialization);
    this.types = new TypeReader(module, this.constants);
    this.inline = new InlineConstants(module, this.constants, this.types);
    this.entry = readEntryPoint(module, this.constants, options.entryPoint);
    this.imports = new Map(module.all(Op.ExtInstImport).map((set) => [set.id, tidy(set.string(0).text)]));
    this.names = readDebugNames(module, this.imports);
    this.inputs = this.entry.inputs.map(() => new Map<number, Value>());
    this.outputs = this.entry.outputs.map(() => new Map<number, Value>());
  }

  read(): BoundGraph {
    const { instructions } = this.module;
    this.entry.inputs.forEach((port, index) => port.length === undefined && this.input(index, 0));
    for (let i = instructions.indexOf(this.entry.graph) + 1; instructions.at(i)?.op !== Op.GraphEndARM; i++) {
      if (i === instructions.length) throw this.entry.graph.invalid('has no end');
      this.readInstruction(instructions[i]);
    }
    this.entry.outputs.forEach(({ set, binding, length = 1 }, index) => {
      if (this.outputs[index].size >= (Number.isFinite(length) ? length : 1)) return;
      const what = length === 1 ? 'output' : 'an element of output';
      throw new GraphError(`${what} ${index} (set ${set}, binding ${binding}) is never set`);
    });
    const [inputs, inputSlots] = flatten(this.entry.inputs, this.inputs);
    const [outputs, outputSlots] = flatten(this.entry.outputs, this.outputs);
    return { graph: { inputs, outputs, nodes: this.nodes }, inputSlots, outputSlots };
  }

  private readInstruction(instruction: Instruction): void {
    switch (instruction.op) {
      case Op.ExtInst:
        return this.readCall(instruction);
      case Op.GraphInputARM:
        return this.readInput(instruction);
      case Op.GraphSetOutputARM:
        return this.readOutput(instruction);
      case Op.CompositeExtract:
        return this.readExtraction(instruction);
      case Op.Line:
      case Op.NoLine:
      case Op.Nop:
        return;
      default:
        throw instruction.invalid('is not allowed in a graph');
    }
  }

  private input(port: number, element: number): Value | undefined {
    const { tensorType, variable, length = 1 } = this.entry.inputs[port];
    if (element >= length) return undefined;
    const value = this.inputs[port].get(element) ?? {
      type: this.types.tensor(tensorType),
      name: this.names.get(variable),
    };
    this.inputs[port].set(element, value);
    return value;
  }

  private define(instruction: Instruction, value: Value | undefined): void {
    if (value === undefined) throw instruction.invalid('has an index out of range');
    checkAgreement(this.types.tensor(instruction.type), value, `%${instruction.id}`);
    this.values.set(instruction.id, value);
  }

  private readInput(instruction: Instruction): void {
    const port = this.constants.unsigned(instruction.operand(0));
    if (port >= this.inputs.length) throw instruction.invalid(`reads input ${port}, which the graph does not have`);
    if (instruction.length > 1) {
      this.define(instruction, this.input(port, this.constants.unsigned(instruction.operand(1))));
    } else if (this.entry.inputs[port].length === undefined) {
      this.define(instruction, this.input(port, 0));
    } else {
      this.aggregates.set(instruction.id, (element) => this.input(port, element));
    }
  }

  private readOutput(instruction: Instruction): void {
    const port = this.constants.unsigned(instruction.operand(1));
    if (port >= this.outputs.length) throw instruction.invalid(`sets output ${port}, which the graph does not have`);
    const { tensorType, length } = this.entry.outputs[port];
    const set = (element: number, value: Value | undefined): void => {
      if (value === undefined || element >= (length ?? 1)) throw instruction.invalid('has an index out of range');
      if (this.outputs[port].has(element)) throw new GraphError(`output ${port} is set twice`);
      checkAgreement(this.types.tensor(tensorType), value, `output ${port}`);
      this.outputs[port].set(element, value);
    };
    if (instruction.length > 2 || length === undefined) {
      const element = instruction.length > 2 ? this.constants.unsigned(instruction.operand(2)) : 0;
      return set(element, this.tensor(instruction.operand(0)));
    }
    if (length > LEVEL.list) throw new LimitError(`an array of over ${LEVEL.list} outputs must be set one at a time`);
    const array = this.aggregate(instruction.operand(0));
    for (let element = 0; element < length; element++) set(element, array(element));
  }

  private readExtraction(instruction: Instruction): void {
    const source = instruction.operand(0);
    const isTensor = this.module.typeOf(source).op === Op.TypeTensorARM;
    const whole = isTensor ? this.tensor(source) : this.aggregate(source)(instruction.operand(1));
    const indices = instruction.operands(isTensor ? 1 : 2);
    if (whole === undefined || indices.length === 0) return this.define(instruction, whole);

    // Part of a shaped tensor: a slice that loses its leading axes.
    const { element, shape } = whole.type;
    if (indices.length >= shape.length) throw new UnsupportedError(`${instruction.describe()} must yield a tensor`);
    const start = shape.map((_, axis) => indices[axis] ?? 0);
    const size = shape.map((extent, axis) => (axis < indices.length ? 1 : extent));
    const slice: Value = { type: { element, shape: size } };
    const part: Value = { type: { element, shape: shape.slice(indices.length) } };
    const location = `%${instruction.id}`;
    this.add({ op: 'SLICE', attributes: { start, size }, inputs: [whole], outputs: [slice], location });
    this.add({ op: 'RESHAPE', attributes: { shape: part.type.shape }, inputs: [slice], outputs: [part], location });
    this.define(instruction, part);
  }

  private add(node: Node): void {
    if (this.nodes.push(node) > MAX_OPERATORS) {
      throw new LimitError(`the graph has more than ${MAX_OPERATORS} operators, which is the limit`);
    }
  }

  private readCall(call: Instruction): void {
    const set = this.imports.get(call.operand(0));
    if (set === undefined) throw call.invalid('names no instruction set');
    if (set.startsWith('NonSemantic.')) return;
    const op = operatorWithCode(set, call.operand(1));
    if (op === undefined) {
      throw new UnsupportedError(`instruction ${call.operand(1)} of "${set}", at %${call.id}, is not supported`);
    }
    const { operands } = operatorRow(op);
    const count = call.length - 2;
    const isVariadic = operands[operands.length - 1].kind === 'tensors';
    if (isVariadic ? count < operands.length : count !== operands.length) {
      throw new GraphError(`${op} at %${call.id} takes ${operands.length} operands, not ${count}`);
    }
    const inputs: Value[] = [];
    for (let i = 0; i < count; i++) {
      if (i >= operands.length || isTensorOperand(operands[i])) inputs.push(this.tensor(call.operand(i + 2)));
    }
    const outputs = this.defineResults(call);
    const location = this.names.get(call.id) ?? `%${call.id}`;
    const attributes = this.readAttributes(op, call, inputs, outputs[0].type.element);
    this.add({ op, attributes, inputs, outputs, location } as Node);
  }

  private defineResults(call: Instruction): Value[] {
    const type = this.module.definition(call.type);
    if (type.op !== Op.TypeStruct) {
      const result = { type: this.types.tensor(type.id) };
      this.values.set(call.id, result);
      return [result];
    }
    if (type.length !== 2) throw call.invalid('must yield a tensor, or a structure of two');
    const results = Array.from(type.operands(), (member): Value => ({ type: this.types.tensor(member) }));
    this.aggregates.set(call.id, (index) => results.at(index));
    return results;
  }

  private readAttributes(op: OperatorName, call: Instruction, inputs: readonly Value[], result: ElementType): object {
    const attributes: Record<string, unknown> = {};
    const elements = inputs.map((input) => input.type.element);
    const { operands } = operatorRow(op);
    for (let i = 0; i < operands.length; i++) {
      const operand = operands[i];
      if (isTensorOperand(operand)) continue;
      try {
        const element = 'of' in operand ? sourceElement(operand.of, elements, result) : result;
        attributes[operand.key] = this.readAttribute(operand, call.operand(i + 2), element);
      } catch (error) {
        if (error instanceof Error) error.message = `${operand.name} of ${op} at %${call.id}: ${error.message}`;
        throw error;
      }
    }
    if (attributes.inputUnsigned) attributes.inputZp = asUnsigned(attributes.inputZp as number, elements[0]);
    if (attributes.outputUnsigned) attributes.outputZp = asUnsigned(attributes.outputZp as number, result);
    return attributes;
  }

  private readAttribute(operand: AttributeOperand, id: number, element: ElementType): unknown {
    switch (operand.kind) {
      case 'int':
        return this.constants.signed(id);
      case 'bool':
        return this.constants.unsigned(id) !== 0;
      case 'enum': {
        const code = this.constants.unsigned(id);
        return operand.cases[code - operand.first] ?? code;
      }
      case 'ints':
      case 'shape':
        return this.numbers(id);
      default: {
        const numbers = this.numbers(id);
        const { type } = this.tensor(id);
        // Producers differ in the type that they give a zero, such as the shift of a float MUL.
        if (numbers.length === 1 && (type.element === element || numbers[0] === 0)) return numbers[0];
        throw new GraphError(`it must be one value of ${element}, not ${formatType(type)}`);
      }
    }
  }

  private numbers(id: number): readonly number[] {
    const known = this.numberLists.get(id);
    if (known !== undefined) return known;
    const { type, constant } = this.tensor(id, true);
    if (constant === undefined) throw new UnsupportedError('it must be a constant, as EXT-DYNAMIC is not supported');
    if (!isShaped(type) || elementCount(type.shape) > 2 * LEVEL.rank) {
      throw new GraphError(`it must be a short list, not ${formatType(type)}`);
    }
    const bytes = constant.read();
    if (bytes.length !== byteSize(type)) throw new GraphError(`its ${bytes.length} bytes are not ${formatType(type)}`);
    const numbers = Array.from(decodeElements(type.element, bytes));
    this.numberLists.set(id, numbers);
    return numbers;
  }

  private aggregate(id: number): Aggregate {
    return this.aggregates.get(id) ?? ((index): Value => this.tensor(this.constants.constituent(id, index)));
  }

  /** Constants are declared outside the graph, and become values when they are first used. */
  private tensor(id: number, orScalar: boolean = false): Value {
    const known = this.values.get(id);
    if (known !== undefined) return known;
    const source = this.constants.resolve(id);
    if (source.start > this.entry.graph.start || [Op.ExtInst, Op.GraphInputARM].some((op) => op === source.op)) {
      throw source.invalid('is used as a tensor, but the graph has not defined it as one');
    }
    if (!orScalar) this.types.tensor(this.module.typeOf(id).id);
    const value: Value =
      source.op === Op.GraphConstantARM
        ? this.graphConstant(source)
        : { type: this.inline.type(id), constant: { read: () => this.inline.bytes(id) } };
    this.values.set(id, value);
    return value;
  }

  private graphConstant(declaration: Instruction): Value {
    const id = declaration.operand(0);
    const declared = this.types.tensor(declaration.type);
    const supplied = (this.options.constant ?? unsupplied)(id, declared);
    const constant = { id, sparseAxis: supplied.sparseAxis, read: (): Uint8Array => supplied.read() };
    return { type: supplied.type ?? declared, name: this.names.get(declaration.id), constant };
  }
}

function checkAgreement(declared: TensorType, { type }: Value, what: string): void {
  if (declared === type || (declared.element === type.element && mergeShapes(declared, type) !== undefined)) return;
  throw new GraphError(`${what} is declared as ${formatType(declared)}, but its value is ${formatType(type)}`);
}

function asUnsigned(value: number, element: ElementType): number {
  return value < 0 && isInteger(element) ? value + 2 ** INTEGER_BITS[element] : value;
}
