/** Turns the graph IR back into TOSA as files spell it. */
import { bytesOf } from '../../base/byte-source.js';
import { encodeElements } from '../../base/elements.js';
import type { Node, Value } from '../../graph/ir.js';
import { type AttributeOperand, isTensorOperand, sourceElement } from '../../graph/operands.js';
import { operatorRow } from '../../graph/operators.js';
import type { TosaModel, ModelNode } from './model.js';
import {
  isConstantInput,
  type TosaAttribute,
  type TosaOperation,
  tosaOperator,
  type TosaProgram,
  type TosaTensor,
} from './program.js';

export function raiseModel(model: TosaModel): TosaProgram {
  const tensors = new Map<Value, TosaTensor>();
  const tensorOf = (value: Value): TosaTensor => {
    const { type, name, constant } = value;
    if (!tensors.has(value)) tensors.set(value, { type, name, read: constant && (() => constant.read()) });
    return tensors.get(value)!;
  };
  return {
    inputs: model.inputs.map(tensorOf),
    operations: model.nodes.map((node) => raiseNode(node, tensorOf)),
    outputs: model.outputs.map(tensorOf),
    inputNames: model.inputNames,
    outputNames: model.outputNames,
  };
}

function raiseNode(node: ModelNode, tensorOf: (value: Value) => TosaTensor): TosaOperation {
  const inputs = node.inputs.map(tensorOf);
  const rest = { inputs, outputs: node.outputs.map(tensorOf), location: node.location };
  if (node.op === 'CUSTOM') {
    const attributes = { operator_name: node.name, domain_name: node.domain, implementation_attrs: node.payload };
    return { op: node.op, attributes, ...rest };
  }
  // Every operator takes its constant operands after its tensors.
  const attributes: Record<string, TosaAttribute> = {};
  for (const operand of operatorRow(node.op).operands) {
    if (isTensorOperand(operand)) continue;
    const value = (node.attributes as Readonly<Record<string, TosaAttribute>>)[operand.key];
    if (isConstantInput(operand)) inputs.push(constantInput(node, operand, value));
    else attributes[operand.name] = value;
  }
  return { op: tosaOperator(node.op, node.location), attributes, ...rest };
}

function constantInput(node: Node, operand: AttributeOperand, value: TosaAttribute): TosaTensor {
  if (!('of' in operand)) {
    const list = value as readonly number[];
    return { type: { element: 'shape', shape: [list.length] }, read: () => bytesOf(BigInt64Array.from(list, BigInt)) };
  }
  const inputElements = node.inputs.map(({ type }) => type.element);
  const element = sourceElement(operand.of, inputElements, node.outputs[0].type.element);
  return { type: { element, shape: [1] }, read: () => encodeElements(element, [value as number]) };
}
