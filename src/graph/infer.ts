/** Shape inference. It visits each operator once and checks every rule on the way, so it is also the verifier. */
import { GraphError, LimitError } from '../base/errors.js';
import { formatShape, formatType, type Shape, type TensorType } from '../base/shape.js';
import { blame, checkNode, checkTensorType, mergeShapes, resolveAttributes } from './check.js';
import type { Graph, Node, Value } from './ir.js';

export const MAX_OPERATORS = 100_000;

function shapeInput(input: Value, index: number, shape: Shape | undefined): TensorType {
  const type = shape === undefined ? input.type : mergeShapes(input.type, { shape });
  if (type === undefined) {
    const label = input.name === undefined ? index : `${index} (${input.name})`;
    throw new GraphError(`input ${label} must be ${formatType(input.type)}, but has shape ${formatShape(shape ?? [])}`);
  }
  checkTensorType(type);
  return type;
}

/**
 * Returns the verified graph with all the extents that follow from `inputShapes` (by position; gaps are allowed).
 * Values and nodes that learn nothing keep their identity.
 */
export function inferShapes(graph: Graph, inputShapes: readonly (Shape | undefined)[] = []): Graph {
  if (graph.nodes.length > MAX_OPERATORS) {
    throw new LimitError(`the graph has ${graph.nodes.length} operators; the limit is ${MAX_OPERATORS}`);
  }
  if (inputShapes.length > graph.inputs.length) {
    throw new GraphError(`the graph has ${graph.inputs.length} inputs, but ${inputShapes.length} were given`);
  }
  const shaped = new Map<Value, Value>();

  function define(value: Value, type: TensorType): Value {
    if (shaped.has(value) || value.constant !== undefined) throw new GraphError('a value is defined twice');
    const result = type === value.type ? value : { ...value, type };
    shaped.set(value, result);
    return result;
  }

  function use(value: Value): Value {
    const known = shaped.get(value);
    if (known !== undefined) return known;
    if (value.constant === undefined) {
      throw new GraphError(`${value.name ?? formatType(value.type)} is used, but nothing before it defines it`);
    }
    checkTensorType(value.type);
    shaped.set(value, value);
    return value;
  }

  function inputsOf(node: Node): Value[] {
    try {
      return node.inputs.map(use);
    } catch (error) {
      throw blame(error, node);
    }
  }

  function shapeNode(node: Node): Node {
    const inputs = inputsOf(node);
    const fed = inputs.every((input, i) => input === node.inputs[i]) ? node : { ...node, inputs };
    const outputs = checkNode(fed).map((type, i) => define(node.outputs[i], type));
    return resolveAttributes(outputs.every((output, i) => output === node.outputs[i]) ? fed : { ...fed, outputs });
  }

  const inputs = graph.inputs.map((input, i) => define(input, shapeInput(input, i, inputShapes[i])));
  const nodes = graph.nodes.map(shapeNode);
  if (graph.outputs.length === 0) throw new GraphError('the graph has no output');
  return { inputs, nodes, outputs: graph.outputs.map(use) };
}
