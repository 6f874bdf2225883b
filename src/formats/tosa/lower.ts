/**
 * From TOSA as files spell it to the graph IR. Constant operands become attributes, 64-bit types become 32-bit, IDENTITY
 * disappears, and each operator is verified and its shapes inferred.
 */
import { viewOf } from '../../base/byte-source.js';
import { ELEMENT_BYTES, type ElementType, integerRange, isInteger } from '../../base/element.js';
import { decodeElements, encodeElements } from '../../base/elements.js';
import { GraphError, ScoriaError, UnsupportedError } from '../../base/errors.js';
import { elementCount, formatShape, formatType, type Shape, type TensorType } from '../../base/shape.js';
import type { OperatorName } from '../../graph/attributes.js';
import { checkNode, checkTensorType, mergeShapes, resolveAttributes } from '../../graph/check.js';
import type { Node, Value } from '../../graph/ir.js';
import { type AttributeOperand, isTensorOperand } from '../../graph/operands.js';
import { operatorRow } from '../../graph/operators.js';
import { type InputShapes, shapesByPosition } from './input-shapes.js';
import { type CustomNode, describeCustom, type TosaModel, type ModelNode } from './model.js';
import {
  checkOperatorCount,
  isConstantInput,
  type TosaElement,
  type TosaOperation,
  tosaOperator,
  type TosaProgram,
  type TosaTensor,
} from './program.js';

export interface LowerOptions {
  readonly inputShapes?: InputShapes;
  /** May give a node's results as constants, which then take its place. Some exporters compute their zero points. */
  readonly fold?: (node: Node) => readonly Value[] | undefined;
  /** May refuse a custom operator. */
  readonly checkCustom?: (node: CustomNode) => void;
  /** Is told the fate of every operation: the first failure is then thrown only after all have been tried. */
  readonly observe?: (operation: TosaOperation, failure?: ScoriaError) => void;
}

const MAX_OPERAND_ELEMENTS = 64;
const DEFAULTS: Readonly<Record<string, unknown>> = { nan_mode: 'propagate', local_bound: false };
const NARROWED: Partial<Record<string, ElementType>> = { i64: 'i32', shape: 'i32', f64: 'f32' };
const [INT32_MIN, INT32_MAX] = integerRange('i32');

export function lowerProgram(program: TosaProgram, options: LowerOptions = {}): TosaModel {
  checkOperatorCount(program.operations.length);
  if (program.outputs.length === 0) throw new GraphError('the model has no output');
  const inputNames = program.inputNames ?? program.inputs.map((_, index) => `input_${index}`);
  const outputNames = program.outputNames ?? program.outputs.map((_, index) => `output_${index}`);
  const aliases = program.inputs.map(({ name }) => name);
  const shapes = shapesByPosition(options.inputShapes, inputNames, aliases);

  const lowering = new Lowering(options);
  const inputs = program.inputs.map((tensor, index) => lowering.input(tensor, inputNames[index], shapes[index]));
  if (options.observe) lowering.survey(program.operations, options.observe);
  else lowering.all(program.operations);
  const outputs = program.outputs.map((tensor) => lowering.use(tensor));
  const constants = program.constants?.flatMap((tensor) => lowering.values.get(tensor) ?? []);
  return { inputs, outputs, nodes: lowering.nodes, constants, inputNames, outputNames };
}

function narrowElement(element: TosaElement): ElementType {
  return NARROWED[element] ?? (element as ElementType);
}

function narrowType({ type }: TosaTensor): TensorType {
  return { ...type, element: narrowElement(type.element) };
}

function saturate(value: number): number {
  return Math.min(Math.max(value, INT32_MIN), INT32_MAX);
}

class Lowering {
  readonly nodes: ModelNode[] = [];
  readonly values = new Map<TosaTensor, Value>();

  constructor(private readonly options: LowerOptions) {}

  input(tensor: TosaTensor, label: string, shape: Shape | undefined): Value {
    const declared = narrowType(tensor);
    const type = shape ? mergeShapes(declared, { shape }) : declared;
    if (!type) {
      throw new GraphError(`input ${label} is ${formatType(declared)}, so it cannot be ${formatShape(shape ?? [])}`);
    }
    checkTensorType(type);
    return this.define(tensor, { type, name: tensor.name });
  }

  use(tensor: TosaTensor): Value {
    return this.values.get(tensor) ?? this.define(tensor, this.constant(tensor));
  }

  all(operations: readonly TosaOperation[]): void {
    // An operator that can never run says more than the faults around it.
    for (const { op, location } of operations) tosaOperator(op, location);
    for (const operation of operations) this.operation(operation);
  }

  survey(operations: readonly TosaOperation[], observe: NonNullable<LowerOptions['observe']>): void {
    let first: ScoriaError | undefined;
    for (const operation of operations) {
      try {
        this.operation(operation);
        observe(operation);
      } catch (error) {
        if (!(error instanceof ScoriaError)) throw error;
        first ??= error;
        observe(operation, error);
        for (const tensor of operation.outputs) this.values.set(tensor, { type: narrowType(tensor) });
      }
    }
    if (first) throw first;
  }

  private operation(operation: TosaOperation): void {
    const { inputs, outputs } = operation;
    const op = tosaOperator(operation.op, operation.location);
    if (op === 'CUSTOM') return this.custom(operation);
    if (op === 'CAST' && operation.attributes.input_unsigned) {
      throw new UnsupportedError(
        `${label(operation)}: in TOSA 1.0 its input is signed; read an unsigned one with RESCALE`,
      );
    }
    // Narrowing can leave a CAST with nothing to do.
    const copies = op === 'IDENTITY' || (op === 'CAST' && keepsElement(operation));
    if (!copies) return this.node(op, operation);
    if (inputs.length !== 1 || outputs.length !== 1 || !keepsElement(operation) || !keepsShape(operation)) {
      throw new GraphError(`${label(operation)}: it must have one input, and one result of the same type`);
    }
    this.define(outputs[0], this.use(inputs[0]));
  }

  private define(tensor: TosaTensor, value: Value): Value {
    if (this.values.has(tensor)) throw new GraphError(`${tensor.name ?? 'a value'} is defined twice`);
    this.values.set(tensor, value);
    return value;
  }

  private constant(tensor: TosaTensor): Value {
    const { read, name } = tensor;
    if (!read) throw new GraphError(`${name ?? 'a value'} is used, but nothing before it defines it`);
    const type = narrowType(tensor);
    checkTensorType(type);
    if (type.element === tensor.type.element) return { type, name, constant: { read } };
    const narrowed = encodeElements(type.element, this.numbers(tensor));
    return { type, name, constant: { read: () => narrowed } };
  }

  /** The elements of a 64-bit constant, which must fit 32 bits. */
  private numbers({ type, read, name }: TosaTensor): Float64Array {
    const view = viewOf(read!());
    const numbers = new Float64Array(view.byteLength / 8);
    const isDouble = type.element === 'f64';
    const exact = numbers.map((_, i) =>
      isDouble ? view.getFloat64(8 * i, true) : Number(view.getBigInt64(8 * i, true)),
    );
    const stray = exact.find((value) =>
      isDouble ? Number.isFinite(value) && !Number.isFinite(Math.fround(value)) : value !== saturate(value),
    );
    if (stray === undefined) return exact;
    throw new UnsupportedError(
      `the constant ${name ?? formatShape(type.shape)} holds ${stray}, but ${type.element} runs in 32 bits`,
    );
  }

  private custom({ attributes, inputs, outputs, location }: TosaOperation): void {
    const node: CustomNode = {
      op: 'CUSTOM',
      domain: String(attributes.domain_name ?? ''),
      name: String(attributes.operator_name ?? ''),
      payload: (attributes.implementation_attrs as Uint8Array | undefined) ?? new Uint8Array(),
      inputs: inputs.map((tensor) => this.use(tensor)),
      outputs: outputs.map((tensor) => this.define(tensor, { type: narrowType(tensor), name: tensor.name })),
      location,
    };
    for (const { type } of node.outputs) checkTensorType(type);
    if (outputs.length === 0) throw new GraphError(`the ${describeCustom(node)} has no result`);
    this.options.checkCustom?.(node);
    this.nodes.push(node);
  }

  private node(op: OperatorName, operation: TosaOperation): void {
    const { operands } = operatorRow(op);
    const expected = operands.filter((operand) => isTensorOperand(operand) || isConstantInput(operand));
    if (op !== 'CONCAT' && operation.inputs.length !== expected.length) {
      const names = expected.map(({ name }) => name).join(', ');
      throw new GraphError(
        `${label(operation)}: in TOSA 1.0 it takes (${names}), but ${operation.inputs.length} inputs are given`,
      );
    }
    const attributes: Record<string, unknown> = {};
    for (const operand of operands) {
      if (isTensorOperand(operand)) continue;
      attributes[operand.key] = isConstantInput(operand)
        ? this.constantOperand(operation, operand, operation.inputs[expected.indexOf(operand)])
        : plainAttribute(operation, operand);
    }
    const tensors = operation.inputs.filter((_, index) => op === 'CONCAT' || isTensorOperand(expected[index]));
    const declared = {
      op,
      attributes,
      inputs: tensors.map((tensor) => this.use(tensor)),
      outputs: operation.outputs.map((tensor) => ({ type: narrowType(tensor) })),
      location: operation.location,
    } as unknown as Node;
    const outputs = checkNode(declared).map((type, index) => ({ type, name: operation.outputs[index].name }));
    const node = resolveAttributes({ ...declared, outputs });
    const folded = this.options.fold?.(node);
    if (!folded) this.nodes.push(node);
    (folded ?? outputs).forEach((value, index) => this.define(operation.outputs[index], value));
  }

  private constantOperand(operation: TosaOperation, operand: AttributeOperand, tensor: TosaTensor): number | number[] {
    const count = elementCount(tensor.type.shape);
    const isList = operand.kind === 'shape';
    if (isList && count === 0) return [];
    const isSingle = Math.abs(count) === 1 && (tensor.type.shape.length === 1 || tensor.type.unranked);
    if (isList ? count > MAX_OPERAND_ELEMENTS : !isSingle) {
      throw new GraphError(
        `${label(operation)}: ${operand.name} cannot have the shape ${formatShape(tensor.type.shape)}`,
      );
    }
    const value = this.use(tensor);
    const bytes = value.constant?.read();
    if (!bytes) {
      throw new UnsupportedError(`${label(operation)}: ${operand.name} must be a constant; fix it when exporting`);
    }
    const { element } = value.type;
    const numbers = Array.from(decodeElements(element, bytes));
    if (isList) return numbers;
    const isUnsigned = operation.attributes[operand.name.replace('_zp', '_unsigned')] === true;
    return isUnsigned && isInteger(element) && numbers[0] < 0 ? numbers[0] + 256 ** ELEMENT_BYTES[element] : numbers[0];
  }
}

function label({ op, location }: TosaOperation): string {
  return location === undefined ? op : `${op} at ${location}`;
}

function keepsElement({ inputs: [input], outputs: [output] }: TosaOperation): boolean {
  return !!input && !!output && narrowElement(input.type.element) === narrowElement(output.type.element);
}

function keepsShape({ inputs: [input], outputs: [output] }: TosaOperation): boolean {
  return mergeShapes(narrowType(output), input.type) !== undefined;
}

function plainAttribute(operation: TosaOperation, { name, kind }: AttributeOperand): unknown {
  const value = operation.attributes[name] ?? DEFAULTS[name];
  if (value === undefined) throw new GraphError(`${label(operation)}: the attribute ${name} is missing`);
  if (name === 'acc_type') return narrowElement(value as TosaElement);
  if (kind !== 'scalar' || typeof value !== 'number') return value;
  const { element } = operation.inputs[0].type;
  return element === 'i64' ? saturate(value) : element === 'f64' ? Math.fround(value) : value;
}
