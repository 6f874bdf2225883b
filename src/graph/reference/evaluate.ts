/**
 * The CPU reference: a plain interpreter of verified, shaped graphs that shares no arithmetic with the kernels.
 * It is the tests' oracle, folds constants, and runs models where there is no Vulkan device.
 */
import { tensorOf, tensorValues } from '../../base/elements.js';
import { GraphError, invariant } from '../../base/errors.js';
import { byteSize, formatType, isShaped, sameShape } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import type { OperatorName } from '../attributes.js';
import type { Graph, Node, NodeOf, Value } from '../ir.js';
import { DOT_PRODUCT_EVALUATORS } from './dot-product.js';
import { ELEMENTWISE_EVALUATORS } from './elementwise.js';
import { FOURIER_EVALUATORS } from './fourier.js';
import { matchBlocks } from './motion-engine.js';
import { MOVEMENT_EVALUATORS } from './movement.js';
import { REDUCTION_EVALUATORS } from './reduction.js';
import { resize } from './resize.js';
import type { Operand, Evaluators } from './evaluator.js';

/** The Motion Engine's operators read and write bytes, so they need no detour through doubles. */
export type TosaOperator = Exclude<OperatorName, 'MIN_SAD' | 'MIN_SAD_COST' | 'RAW_SAD'>;

const EVALUATORS: Evaluators<TosaOperator> = {
  ...DOT_PRODUCT_EVALUATORS,
  ...ELEMENTWISE_EVALUATORS,
  ...FOURIER_EVALUATORS,
  ...MOVEMENT_EVALUATORS,
  ...REDUCTION_EVALUATORS,
  RESIZE: resize,
};

export type NodeObserver = (node: Node, outputs: readonly HostTensor[], inputs: readonly HostTensor[]) => void;

export function toOperand(tensor: HostTensor): Operand {
  return { element: tensor.element, shape: tensor.shape, values: tensorValues(tensor) };
}

/** A node's results in double precision, before they are rounded: what TOSA measures float errors against. */
export function evaluateUnrounded<Op extends TosaOperator>(
  node: NodeOf<Op>,
  inputs: readonly Operand[],
): Float64Array[] {
  invariant(
    node.outputs.every(({ type }) => isShaped(type)),
    `${node.op} reached the reference before its shape was inferred`,
  );
  return EVALUATORS[node.op](node, inputs);
}

/** The outputs of one node, given a tensor for each of its inputs. */
export function evaluateNode(node: Node, inputs: readonly HostTensor[]): HostTensor[] {
  if (node.op === 'MIN_SAD' || node.op === 'MIN_SAD_COST' || node.op === 'RAW_SAD') {
    return matchBlocks(node, inputs[0], inputs[1]);
  }
  const results = evaluateUnrounded<TosaOperator>(node, inputs.map(toOperand));
  return node.outputs.map(({ type }, index) => tensorOf(type.element, type.shape, results[index]));
}

/** The outputs of a graph. `observe` sees each node's results as they are made. */
export function evaluateGraph(graph: Graph, inputs: readonly HostTensor[], observe?: NodeObserver): HostTensor[] {
  checkInputs(graph, inputs);
  const live = new Map<Value, HostTensor>(graph.inputs.map((value, index) => [value, inputs[index]]));
  const read = (value: Value): HostTensor => live.get(value) ?? readConstant(value);
  const lastReader = new Map<Value, Node>();
  for (const node of graph.nodes) for (const value of node.inputs) lastReader.set(value, node);
  for (const value of graph.outputs) lastReader.delete(value);

  for (const node of graph.nodes) {
    const operands = node.inputs.map(read);
    const results = evaluateNode(node, operands);
    observe?.(node, results, operands);
    node.outputs.forEach((value, index) => live.set(value, results[index]));
    for (const value of node.inputs) if (lastReader.get(value) === node) live.delete(value);
  }
  return graph.outputs.map(read);
}

function checkInputs(graph: Graph, inputs: readonly HostTensor[]): void {
  if (inputs.length !== graph.inputs.length) {
    throw new GraphError(`the graph takes ${graph.inputs.length} inputs, but got ${inputs.length}`);
  }
  graph.inputs.forEach(({ type }, index) => {
    const input = inputs[index];
    if (input.element !== type.element || !sameShape(input.shape, type.shape)) {
      throw new GraphError(`input ${index} must be ${formatType(type)}, but is ${formatType(input)}`);
    }
    checkSize(input, `input ${index}`);
  });
}

function readConstant({ type, constant, name }: Value): HostTensor {
  invariant(constant, 'a value is used before it is defined');
  const tensor = { element: type.element, shape: type.shape, bytes: constant.read() };
  checkSize(tensor, name === undefined ? 'a constant' : `constant ${name}`);
  return tensor;
}

function checkSize(tensor: HostTensor, what: string): void {
  if (tensor.bytes.length === byteSize(tensor)) return;
  throw new GraphError(`${what} has ${tensor.bytes.length} bytes, but ${formatType(tensor)} takes ${byteSize(tensor)}`);
}
