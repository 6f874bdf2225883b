/**
 * The CPU reference: a plain interpreter of verified, shaped graphs that shares no arithmetic with the kernels.
 * It is the tests' oracle, folds constants, and runs models where there is no Vulkan device.
 */
import { type ElementType, isFloat } from '../../base/element.js';
import { tensorOf, tensorValues } from '../../base/elements.js';
import { GraphError, invariant } from '../../base/errors.js';
import { HALF_OVERFLOW } from '../../base/float.js';
import { byteSize, formatType, isShaped, sameShape } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import type { OperatorName } from '../attributes.js';
import { removeDeadNodes } from '../dataflow.js';
import { type ArithmeticNode, isArithmetic, joinArithmetic } from '../idioms/arithmetic.js';
import { IDIOMS } from '../idioms/index.js';
import type { AnyNode, Graph, Node, NodeOf, Value } from '../ir.js';
import { DOT_PRODUCT_EVALUATORS } from './dot-product.js';
import { ELEMENTWISE_EVALUATORS } from './elementwise.js';
import { FOURIER_EVALUATORS } from './fourier.js';
import { broadcastTo } from './indexing.js';
import { matchBlocks } from './motion-engine.js';
import { MOVEMENT_EVALUATORS } from './movement.js';
import { REDUCTION_EVALUATORS } from './reduction.js';
import { resize } from './resize.js';
import type { DenseTensor, Evaluators } from './evaluator.js';

/** The Motion Engine's operators read and write bytes, so they need no detour through doubles. */
export type DenseOperator = Exclude<OperatorName, 'MIN_SAD' | 'MIN_SAD_COST' | 'RAW_SAD'>;

const EVALUATORS: Evaluators<DenseOperator> = {
  ...DOT_PRODUCT_EVALUATORS,
  ...ELEMENTWISE_EVALUATORS,
  ...FOURIER_EVALUATORS,
  ...MOVEMENT_EVALUATORS,
  ...REDUCTION_EVALUATORS,
  RESIZE: resize,
};

export type NodeObserver = (node: Node, outputs: readonly HostTensor[]) => void;

export function toOperand(tensor: HostTensor): DenseTensor {
  return { element: tensor.element, shape: tensor.shape, values: tensorValues(tensor) };
}

/** A node's results in double precision, before they are rounded: what TOSA measures float errors against. */
export function evaluateUnrounded<Op extends DenseOperator>(
  node: NodeOf<Op>,
  inputs: readonly DenseTensor[],
): Float64Array[] {
  invariant(
    node.outputs.every(({ type }) => isShaped(type)),
    `${node.op} reached the reference before its shape was inferred`,
  );
  return EVALUATORS[node.op](node, inputs);
}

/** The outputs of one node, given a tensor for each of its inputs. `elementOf` gives the type in which each is kept. */
export function evaluateNode(
  node: Node | ArithmeticNode,
  inputs: readonly HostTensor[],
  elementOf: (element: ElementType) => ElementType = (element) => element,
): HostTensor[] {
  if (node.op === 'MIN_SAD' || node.op === 'MIN_SAD_COST' || node.op === 'RAW_SAD') {
    return matchBlocks(node, inputs[0], inputs[1]);
  }
  const operands = inputs.map((input, index) => ({ ...toOperand(input), element: node.inputs[index].type.element }));
  const results = isArithmetic(node)
    ? evaluateArithmetic(node, operands)
    : evaluateUnrounded<DenseOperator>(node, operands);
  return node.outputs.map(({ type }, index) => tensorOf(elementOf(type.element), type.shape, results[index]));
}

function evaluateArithmetic({ op, outputs }: ArithmeticNode, operands: readonly DenseTensor[]): Float64Array[] {
  const [a, b = a] = operands.map((operand) => broadcastTo(outputs[0].type.shape, operand));
  const evaluate = IDIOMS[op].evaluate!;
  return [a.map((value, i) => evaluate(value, b[i]))];
}

/** Fused kernels keep 16-bit floats in f32, and the judge of a kernel must not overflow or round where it does not. */
function carrierOf(element: ElementType): ElementType {
  return element === 'f16' || element === 'bf16' ? 'f32' : element;
}

/** Whether the last bit of an operand can change the result by a whole step. Such operators see rounded values. */
function isDiscontinuous({ op, outputs }: Node | ArithmeticNode): boolean {
  return op === 'FLOOR' || op === 'CEIL' || !isFloat(outputs[0].type.element);
}

/** A result of the reference, as a tensor of the value's own type holds it. */
export function asStored(tensor: HostTensor, { type }: Value): HostTensor {
  return tensor.element === type.element ? tensor : tensorOf(type.element, type.shape, tensorValues(tensor));
}

function exceedsHalves(tensor: HostTensor): boolean {
  return tensorValues(tensor).some((value) => Math.abs(value) >= HALF_OVERFLOW && Number.isFinite(value));
}

/**
 * The outputs of a graph. `observe` sees each node's results as they are made, with 16-bit floats still in f32.
 * `onOverflow` is told of a number that is too large for the f16 that it is rounded to.
 */
export function evaluateGraph(
  graph: Graph,
  inputs: readonly HostTensor[],
  observe?: NodeObserver,
  onOverflow?: () => void,
): HostTensor[] {
  checkInputs(graph, inputs);
  const joined = joinArithmetic(graph);
  const { nodes } = observe ? joined : removeDeadNodes(joined);
  const live = new Map<Value, HostTensor>(graph.inputs.map((value, index) => [value, inputs[index]]));
  const read = (value: Value): HostTensor => live.get(value) ?? readConstant(value);
  const watch = (tensor: HostTensor, { type }: Value): HostTensor => {
    if (onOverflow && type.element === 'f16' && tensor.element !== 'f16' && exceedsHalves(tensor)) onOverflow();
    return tensor;
  };
  const stored = (value: Value): HostTensor => asStored(watch(read(value), value), value);
  const lastReader = new Map<Value, AnyNode>();
  for (const node of nodes) for (const value of node.inputs) lastReader.set(value, node);
  for (const value of graph.outputs) lastReader.delete(value);

  nodes.forEach((node, position) => {
    const operands = node.inputs.map(isDiscontinuous(node) ? stored : read);
    if (node.op === 'CAST') watch(operands[0], node.outputs[0]);
    const results = evaluateNode(node, operands, node.op === 'CAST' ? undefined : carrierOf);
    observe?.(graph.nodes[position], results);
    node.outputs.forEach((value, index) => live.set(value, results[index]));
    for (const value of node.inputs) if (lastReader.get(value) === node) live.delete(value);
  });
  return graph.outputs.map(stored);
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
