/** Writes graphs as a `SPV_ARM_graph` module. SPIR-V has no rank 0, so such tensors become [1]. */
import { viewOf } from '../../base/byte-source.js';
import { ELEMENT_BYTES, type ElementType } from '../../base/element.js';
import { encodeElements } from '../../base/elements.js';
import { GraphError, LimitError } from '../../base/errors.js';
import { DYNAMIC, elementCount, formatType, isShaped, type Shape, type TensorType } from '../../base/shape.js';
import type { BoundGraph, ConstantData, Graph, Node, Slot, Value } from '../../graph/ir.js';
import { isTensorOperand, sourceElement, type AttributeOperand } from '../../graph/operands.js';
import { instructionSetOf, operatorRow } from '../../graph/operators.js';
import {
  AddressingModel,
  Capability,
  Decoration,
  MemoryModel,
  Op,
  StorageClass,
} from '../../spirv/generated/grammar.js';
import { encodeString } from '../../spirv/strings.js';
import { append, ModuleWriter } from '../../spirv/writer.js';
import { DEBUG_INSTRUCTIONS, DebugInstruction, tidy } from './debug-names.js';
import { SPELLINGS } from './types.js';

export interface GraphWriteOptions {
  /** `main` by default. */
  readonly entryPoint?: string;
  /** Constants that have no id get one if they have more elements than this, 16 by default. */
  readonly maxInlineElements?: number;
  /** Writes uniform constants with `SPV_EXT_replicated_composites`. */
  readonly replicatedComposites?: boolean;
  /** Records the operators' locations and the names of inputs and outputs. */
  readonly debugInfo?: boolean;
}

/** A constant that the application must supply at pipeline creation. */
export interface ExternalConstant {
  readonly id: number;
  /** The type, whose rank is 1 or more. */
  readonly type: TensorType;
  readonly data: ConstantData;
}

export interface WrittenGraph {
  readonly words: Uint32Array;
  readonly constants: readonly ExternalConstant[];
}

/** An operator outside TOSA, for drivers that know its `opcode`. */
export interface ForeignCall extends Omit<Node, 'op' | 'attributes'> {
  readonly op: 'CUSTOM';
  readonly opcode: number;
  readonly name: Uint8Array;
  readonly payload: Uint8Array;
}

type WritableNode = Node | ForeignCall;

/** A `BoundGraph` that may also hold foreign calls. */
export interface WritableGraph extends Omit<BoundGraph, 'graph'> {
  readonly graph: Omit<Graph, 'nodes'> & { readonly nodes: readonly WritableNode[] };
}

/** The tensors of one binding. */
interface Port {
  readonly slot: Slot;
  readonly members: { readonly value: Value; readonly arrayElement: number }[];
}

/** An instruction holds at most 65,535 words. */
const MAX_OPERANDS = 65_000;

const FOREIGN_INSTRUCTIONS = 'Arm.ExperimentalMLOperations.1';
const FOREIGN_CALL = 0;

/** Binds the inputs, then the outputs, to consecutive bindings of set 0. */
export function bindInOrder(graph: Graph): BoundGraph {
  const slot = (binding: number): Slot => ({ set: 0, binding, arrayElement: 0 });
  return {
    graph,
    inputSlots: graph.inputs.map((_, i) => slot(i)),
    outputSlots: graph.outputs.map((_, i) => slot(graph.inputs.length + i)),
  };
}

export function writeSpirvGraph(bound: WritableGraph, options: GraphWriteOptions = {}): WrittenGraph {
  const writer = new GraphWriter(options);
  writer.addEntryPoint(options.entryPoint ?? 'main', bound);
  return writer.finish();
}

function stored(type: TensorType): TensorType {
  return type.unranked || type.shape.length > 0 ? type : { ...type, shape: [1] };
}

function groupIntoPorts(values: readonly Value[], slots: readonly Slot[]): Port[] {
  const ports = new Map<string, Port>();
  slots.forEach((slot, i) => {
    const key = `${slot.set} ${slot.binding}`;
    const port = ports.get(key) ?? { slot, members: [] };
    if (port.members.length > 0 && slot.arrayLength === undefined) {
      throw new GraphError(`two tensors share set ${slot.set}, binding ${slot.binding}, which is not an array`);
    }
    port.members.push({ value: values[i], arrayElement: slot.arrayElement });
    ports.set(key, port);
  });
  return [...ports.values()];
}

/** The most exact type that describes all the port's tensors. */
function portType({ members }: Port): TensorType {
  const [first, ...others] = members.map(({ value }) => stored(value.type));
  if (others.every((type) => formatType(type) === formatType(first))) return first;
  if (others.some((type) => type.element !== first.element || type.shape.length !== first.shape.length)) {
    throw new GraphError('the tensors of an array must have one element type and one rank');
  }
  return { element: first.element, shape: first.shape.map(() => DYNAMIC) };
}

export class GraphWriter {
  private readonly module = new ModuleWriter();
  private readonly graphs: number[] = [];
  private readonly debug: number[] = [];
  private readonly ids = new Map<Value, number>();
  private readonly constants = new Map<number, ExternalConstant>();
  private nextConstantId = 0;

  constructor(private readonly options: GraphWriteOptions = {}) {
    this.module.require(Capability.Shader);
    this.module.require(Capability.VulkanMemoryModel);
    this.module.require(Capability.TensorsARM, 'SPV_ARM_tensors');
    this.module.require(Capability.GraphARM, 'SPV_ARM_graph');
    append(this.module.header, Op.MemoryModel, [AddressingModel.Logical, MemoryModel.Vulkan]);
  }

  addEntryPoint(name: string, { graph, inputSlots, outputSlots }: WritableGraph): void {
    const inputs = groupIntoPorts(graph.inputs, inputSlots);
    const outputs = groupIntoPorts(graph.outputs, outputSlots);
    const ports = [...inputs, ...outputs];
    if (ports.length > MAX_OPERANDS) throw new LimitError(`a graph may have ${MAX_OPERANDS} inputs and outputs`);
    this.reserveConstantIds(graph);

    const types = ports.map((port) => this.declarePortType(port));
    const variables = ports.map((port, i) => this.declareVariable(port, types[i]));
    const id = this.module.newId();
    append(this.graphs, Op.GraphEntryPointARM, [id, ...encodeString(name), ...variables]);
    append(this.graphs, Op.GraphARM, [this.module.type(Op.TypeGraphARM, inputs.length, ...types), id]);
    this.eachMember(inputs, (value, indices, port) => {
      this.ids.set(value, this.emit(Op.GraphInputARM, this.tensorType(portType(port)), indices));
    });
    const calls = graph.nodes.map((node) =>
      node.op === 'CUSTOM' ? this.writeForeignCall(node) : this.writeNode(node),
    );
    this.eachMember(outputs, (value, indices) =>
      append(this.graphs, Op.GraphSetOutputARM, [this.use(value), ...indices]),
    );
    append(this.graphs, Op.GraphEndARM, []);
    if (this.options.debugInfo) this.describeOperators(id, name, graph.nodes, calls);
  }

  finish(): WrittenGraph {
    return {
      words: this.module.finish(this.graphs.concat(this.debug)),
      constants: [...this.constants.values()].sort((a, b) => a.id - b.id),
    };
  }

  private reserveConstantIds(graph: WritableGraph['graph']): void {
    for (const { constant } of [...graph.outputs, ...graph.nodes.flatMap((node) => node.inputs)]) {
      if (constant?.id !== undefined) this.nextConstantId = Math.max(this.nextConstantId, constant.id + 1);
    }
  }

  private eachMember(ports: readonly Port[], visit: (value: Value, indices: number[], port: Port) => void): void {
    ports.forEach((port, index) => {
      for (const { value, arrayElement } of port.members) {
        const indices = port.slot.arrayLength === undefined ? [index] : [index, arrayElement];
        const ids = indices.map((position) => this.word(position));
        visit(value, ids, port);
      }
    });
  }

  private declarePortType(port: Port): number {
    const tensor = this.tensorType(portType(port));
    const { arrayLength } = port.slot;
    return arrayLength === undefined ? tensor : this.module.type(Op.TypeArray, tensor, this.word(arrayLength));
  }

  private declareVariable({ slot, members }: Port, type: number): number {
    const pointer = this.module.type(Op.TypePointer, StorageClass.UniformConstant, type);
    const variable = this.module.newGlobal(Op.Variable, pointer, StorageClass.UniformConstant);
    this.module.decorate(variable, Decoration.DescriptorSet, slot.set);
    this.module.decorate(variable, Decoration.Binding, slot.binding);
    const { name } = members[0].value;
    if (this.options.debugInfo && name !== undefined) this.module.name(variable, tidy(name));
    return variable;
  }

  private emit(op: number, type: number, operands: readonly number[], section: number[] = this.graphs): number {
    const id = this.module.newId();
    append(section, op, [type, id, ...operands]);
    return id;
  }

  /** Returns the id of the instruction. */
  private writeNode(node: Node): number {
    const { opcode, operands } = operatorRow(node.op);
    const tensors = node.inputs.map((input) => this.use(input));
    const ids = operands.flatMap((operand) => {
      if (!isTensorOperand(operand)) return this.attribute(node, operand);
      return tensors.splice(0, operand.kind === 'tensors' ? tensors.length : 1);
    });
    return this.writeCall(instructionSetOf(node.op), [opcode, ...ids], node.outputs);
  }

  private writeForeignCall({ opcode, name, payload, inputs, outputs }: ForeignCall): number {
    if (Math.max(name.length, payload.length, inputs.length) > MAX_OPERANDS) {
      throw new LimitError(`a custom operator in a graph may have ${MAX_OPERANDS} inputs and bytes of attributes`);
    }
    const arrays = [name, payload].map((bytes) => {
      // SPIR-V has no empty array.
      const items = Array.from(bytes.length > 0 ? bytes : [0], (byte) => this.scalar('i8', Uint8Array.of(byte)));
      const type = this.module.type(Op.TypeArray, this.scalarType('i8'), this.word(items.length));
      return this.module.constant(Op.ConstantComposite, type, ...items);
    });
    const tensors = inputs.map((input) => this.use(input));
    return this.writeCall(FOREIGN_INSTRUCTIONS, [FOREIGN_CALL, opcode, ...arrays, ...tensors], outputs);
  }

  private writeCall(set: string, operands: readonly number[], results: readonly Value[]): number {
    const types = results.map((result) => this.tensorType(result.type));
    const type = types.length === 1 ? types[0] : this.module.type(Op.TypeStruct, ...types);
    const call = this.emit(Op.ExtInst, type, [this.module.importSet(set), ...operands]);
    results.forEach((result, i) => {
      this.ids.set(result, types.length === 1 ? call : this.emit(Op.CompositeExtract, types[i], [call, i]));
    });
    return call;
  }

  private attribute(node: Node, operand: AttributeOperand): number {
    const value = (node.attributes as Readonly<Record<string, unknown>>)[operand.key];
    switch (operand.kind) {
      case 'int':
        return this.word(value as number);
      case 'bool':
        return this.scalar('bool', Uint8Array.of(value ? 1 : 0));
      case 'enum':
        return this.word(operand.first + operand.cases.indexOf(value as string));
      case 'ints':
      case 'shape': {
        const list = (value as number[]).length > 0 ? (value as number[]) : [1];
        return this.literal('i32', [list.length], encodeElements('i32', list));
      }
      default: {
        const elements = node.inputs.map((input) => input.type.element);
        const element = sourceElement(operand.of, elements, node.outputs[0].type.element);
        return this.literal(element, operand.kind === 'scalar' ? [] : [1], encodeElements(element, [value as number]));
      }
    }
  }

  private use(value: Value): number {
    let id = this.ids.get(value);
    if (id === undefined) this.ids.set(value, (id = this.declareConstant(value)));
    return id;
  }

  private declareConstant({ type: declared, constant: data }: Value): number {
    if (data === undefined) throw new GraphError(`a ${formatType(declared)} is used, but nothing before it defines it`);
    const type = stored(declared);
    if (data.id === undefined && elementCount(type.shape) <= (this.options.maxInlineElements ?? 16)) {
      return this.literal(type.element, type.shape, data.read());
    }
    const id = data.id ?? this.nextConstantId++;
    if (formatType(this.constants.get(id)?.type ?? type) !== formatType(type)) {
      throw new GraphError(`two different constants have the id ${id}`);
    }
    this.constants.set(id, { id, type, data });
    return this.module.constant(Op.GraphConstantARM, this.tensorType(type), id);
  }

  private literal(element: ElementType, shape: Shape, bytes: Uint8Array): number {
    if (shape.length === 0) return this.scalar(element, bytes);
    const type = this.tensorType({ element, shape });
    if (bytes.every((byte) => byte === 0)) return this.module.constant(Op.ConstantNull, type);
    const period = bytes.length / shape[0];
    const part = (i: number): number =>
      this.literal(element, shape.slice(1), bytes.subarray(i * period, (i + 1) * period));
    // Validators disagree on what is replicated at higher ranks: a scalar or a row.
    const mayReplicate = this.options.replicatedComposites && shape.length === 1 && shape[0] > 1;
    if (mayReplicate && bytes.every((byte, i) => byte === bytes[i % period])) {
      this.module.require(Capability.ReplicatedCompositesEXT, 'SPV_EXT_replicated_composites');
      return this.module.constant(Op.ConstantCompositeReplicateEXT, type, part(0));
    }
    if (shape[0] > MAX_OPERANDS) throw new LimitError(`${formatType({ element, shape })} is too long to write inline`);
    return this.module.constant(Op.ConstantComposite, type, ...Array.from({ length: shape[0] }, (_, i) => part(i)));
  }

  private scalar(element: ElementType, bytes: Uint8Array): number {
    const type = this.scalarType(element);
    if (element === 'bool') return this.module.constant(bytes[0] ? Op.ConstantTrue : Op.ConstantFalse, type);
    const padded = new Uint8Array(8);
    padded.set(bytes);
    const words = [0, 4].map((at) => viewOf(padded).getUint32(at, true));
    return this.module.constant(Op.Constant, type, ...words.slice(0, Math.ceil(ELEMENT_BYTES[element] / 4)));
  }

  private word(value: number): number {
    return this.module.constant(Op.Constant, this.scalarType('i32'), value >>> 0);
  }

  private scalarType(element: ElementType): number {
    return this.module.once(element, () => {
      const { op, width, encoding, capability, extension } = SPELLINGS[element];
      if (capability !== undefined) this.module.require(capability, extension);
      if (op === Op.TypeBool) return this.module.type(op);
      if (op === Op.TypeInt) return this.module.type(op, width, 0);
      return encoding === undefined ? this.module.type(op, width) : this.module.type(op, width, encoding);
    });
  }

  private tensorType(declared: TensorType): number {
    const type = stored(declared);
    return this.module.once(formatType(type), () => {
      const element = this.scalarType(type.element);
      if (type.unranked) return this.module.type(Op.TypeTensorARM, element);
      const rank = this.word(type.shape.length);
      if (!isShaped(type)) return this.module.type(Op.TypeTensorARM, element, rank);
      const list = this.module.type(Op.TypeArray, this.scalarType('i32'), rank);
      const extents = this.module.constant(Op.ConstantComposite, list, ...type.shape.map((size) => this.word(size)));
      return this.module.type(Op.TypeTensorARM, element, rank, extents);
    });
  }

  private string(text: string): number {
    return this.module.once(`"${text}`, () => {
      const id = this.module.newId();
      append(this.module.header, Op.String, [id, ...encodeString(tidy(text))]);
      return id;
    });
  }

  private describeOperators(
    graph: number,
    name: string,
    nodes: readonly WritableNode[],
    calls: readonly number[],
  ): void {
    const set = this.module.importSet(DEBUG_INSTRUCTIONS);
    const describe = (...operands: number[]): number =>
      this.emit(Op.ExtInst, this.module.type(Op.TypeVoid), [set, ...operands], this.debug);
    const description = describe(DebugInstruction.Graph, graph, this.string(name));
    nodes.forEach(({ location }, i) => {
      if (location !== undefined) describe(DebugInstruction.Operation, description, this.string(location), calls[i]);
    });
  }
}
