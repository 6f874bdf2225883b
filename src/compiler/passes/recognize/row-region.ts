/** Finds the nodes that lead from one MATMUL to another row by row, and copies them into a row program. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { elementCount, type Shape } from '../../../base/shape.js';
import { useCounts } from '../../../graph/dataflow.js';
import type { Node, Value } from '../../../graph/ir.js';
import { isLiteral, literalValue } from '../../../graph/node-builder.js';
import type { Operation } from '../../schedule/operation.js';
import { isReduction, RowProgram } from '../../schedule/row-program.js';
import { broadcastOperands, ELEMENTWISE } from '../canonicalize/views.js';
import type { Lowerer } from '../context.js';
import { findSoftmax } from './softmax.js';

/** These bound the search, and the code of a kernel. */
const MOST_VISITED = 256;
const MOST_NODES = 64;

export interface RowRegion {
  readonly product: Node<'MATMUL'>;
  /** All that depends on the product, each after what it reads. The last gives the weights. */
  readonly nodes: readonly Operation[];
}

const lengthOf = ({ type }: Value): number => type.shape[type.shape.length - 1];
const rowsOf = (value: Value): number => elementCount(value.type.shape) / lengthOf(value);

/** The operands from which the node computes each row of its result by itself. */
function rowOperands(node: Operation, weights: Value): readonly Value[] {
  const isRowWise = (value: Value): boolean =>
    rowsOf(value) === rowsOf(weights) &&
    [1, lengthOf(weights)].includes(lengthOf(value)) &&
    ELEMENT_BYTES[value.type.element] <= 4;
  const [x] = node.inputs;
  if (!isRowWise(node.outputs[0])) return [];
  if (isReduction(node)) return node.attributes.axis === x.type.shape.length - 1 && lengthOf(x) > 1 ? [x] : [];
  if (node.op === 'RESCALE' && !node.inputs.slice(1).every(isLiteral)) return [];
  const isAdmitted = node.op === 'RESHAPE' || node.op === 'TILE' || ELEMENTWISE.includes(node.op);
  return isAdmitted ? broadcastOperands(node).filter(isRowWise) : [];
}

/** Undefined unless the weights follow from a MATMUL through a reduction, and nothing else needs what lies between. */
export function findRowRegion(b: Lowerer, weights: Value): RowRegion | undefined {
  const visited = new Set<Value>();
  const behind: Operation[] = [];
  const visit = (value: Value): void => {
    const node = b.producerOf(value);
    if (!node || visited.has(value) || visited.size >= MOST_VISITED) return;
    visited.add(value);
    rowOperands(node, weights).forEach(visit);
    behind.push(node);
  };
  visit(weights);

  for (const product of behind) {
    if (product.op !== 'MATMUL' || `${product.outputs[0].type.shape}` !== `${weights.type.shape}`) continue;
    const inside = new Set(product.outputs);
    const nodes = behind.filter((node) => {
      const own = node.inputs.filter((input) => inside.has(input));
      const admitted = own.length > 0 ? rowOperands(node, weights) : [];
      return own.length > 0 && own.every((input) => admitted.includes(input)) && inside.add(node.outputs[0]);
    });
    const uses = useCounts({ nodes, outputs: [weights] });
    const isClosed = inside.has(weights) && [...inside].every((value) => uses.get(value) === b.usesOf(value));
    if (isClosed && nodes.some(isReduction) && nodes.length <= MOST_NODES) return { product, nodes };
  }
  return undefined;
}

/** The number that every element of the value is, if it is a view of a literal. */
function uniformValue(b: Lowerer, value: Value): number | undefined {
  const view = b.made('RESHAPE', value) ?? b.made('TILE', value);
  return view ? uniformValue(b, view.inputs[0]) : literalValue(value);
}

/**
 * The region as a program whose rows form the shape `rows`, with the values that stand for its further inputs. It starts
 * by multiplying the scores by each of `scales`.
 */
export function rowProgramOf(
  b: Lowerer,
  { product, nodes }: RowRegion,
  rows: Shape,
  scales: readonly number[],
): { program: RowProgram; operands: Value[] } | undefined {
  const keys = lengthOf(product.outputs[0]);
  const steps: Operation[] = [];
  const add = (node: Operation, element: Value['type']['element'], length: number): Value => {
    steps.push({ ...node, outputs: [{ type: { element, shape: [...rows, length] } }] });
    return steps[steps.length - 1].outputs[0];
  };
  const { element } = product.outputs[0].type;
  const scores: Value = { type: { element, shape: [...rows, keys] } };
  const scaled = scales.reduce((x, scale) => {
    const inputs = [x, b.literal('f32', 3, scale)];
    return add({ op: 'MUL', attributes: { shift: 0 }, inputs, outputs: [] }, element, keys);
  }, scores);

  const copies = new Map([[product.outputs[0], scaled]]);
  const placeholders = new Map<Value, Value>();
  const placeholder = (operand: Value): Value =>
    placeholders.get(operand) ?? placeholders.set(operand, { type: operand.type }).get(operand)!;
  const outer = (value: Value, { type }: Value): Value => {
    const uniform = uniformValue(b, value);
    if (uniform !== undefined) return b.literal(value.type.element, 3, uniform);
    return placeholder(b.reshape(b.tileTo(value, type.shape.with(-1, lengthOf(value))), [...rows, lengthOf(value)]));
  };
  for (const node of nodes) {
    const [result] = node.outputs;
    const { length } = broadcastOperands(node);
    const operands = node.inputs.slice(0, length).map((input) => copies.get(input) ?? outer(input, result));
    const parameters = node.inputs.slice(length).map((input) => (isLiteral(input) ? input : placeholder(input)));
    const inputs = [...operands, ...parameters];
    if (node.op === 'RESHAPE' || node.op === 'TILE') copies.set(result, operands[0]);
    else if (!isReduction(node))
      copies.set(result, add({ ...node, inputs }, result.type.element, Math.max(...operands.map(lengthOf))));
    else if (lengthOf(operands[0]) < keys) return undefined;
    else {
      const reduction = { ...node, inputs, attributes: { ...node.attributes, axis: 2 } } as Operation;
      copies.set(result, add(reduction, result.type.element, 1));
    }
  }
  const weights = copies.get(nodes[nodes.length - 1].outputs[0])!;
  if (weights !== steps[steps.length - 1].outputs[0] || lengthOf(weights) < keys) return undefined;
  const flow = { inputs: [scores, ...placeholders.values()], outputs: [weights], nodes: steps };
  return { program: new RowProgram(flow, findSoftmax(flow)), operands: [...placeholders.keys()] };
}
