/** Exact division costs some twenty instructions. Where nobody could tell, one product does instead. */
import { decodeElements, encodeElements } from '../../base/elements.js';
import { elementCount } from '../../base/shape.js';
import { producersOf } from '../../graph/dataflow.js';
import { absorbedValues } from '../../graph/downstream.js';
import { type AnyNode, constantValue, type Dataflow, type Value } from '../../graph/ir.js';
import { literalValue } from '../../graph/node-builder.js';
import { categoryOf, isFloatCast } from '../convert/precision.js';

/** Their results are approximate anyway, and they do not magnify an operand's last bit. */
const BLURRING = new Set(['ERF', 'EXP', 'SIGMOID', 'TANH']);
const CONTINUOUS = new Set('ADD SUB MUL NEGATE ABS CLAMP MAXIMUM MINIMUM SELECT REDUCE_MAX REDUCE_SUM'.split(' '));
const LINEAR = new Set(['view', 'matmul', 'convolution', 'pool']);
const LARGEST_EPSILON = 1e-2;
const MOST_DIVISORS = 4096;

export function cheapenDivisions<G extends Dataflow<AnyNode>>(graph: G): G {
  if (!graph.nodes.some(({ op }) => op === 'DIVIDE')) return graph;
  const producers = producersOf(graph.nodes);
  const blurred = absorbedValues(
    graph,
    // Exporters compare attention's scores with -∞ to find the rows that are wholly masked.
    ({ op, inputs }) => BLURRING.has(op) || (op === 'EQUAL' && literalValue(inputs[1]) === -Infinity),
    (node) => CONTINUOUS.has(node.op) || LINEAR.has(categoryOf(node)) || isFloatCast(node),
  );

  /** The operator that made a value, looking through the first operand of `skipped` ones. */
  function maker(value: Value, ...skipped: string[]): AnyNode | undefined {
    const node = producers.get(value);
    return node && (node.op === 'RESHAPE' || skipped.includes(node.op)) ? maker(node.inputs[0], ...skipped) : node;
  }

  /** The variance plus epsilon, if `divisor` is the root of that. */
  function variance(divisor: Value): Value | undefined {
    const root = producers.get(divisor);
    const sum = root?.op === 'SQRT' ? producers.get(root.inputs[0]) : undefined;
    const epsilon = sum?.op === 'ADD' ? (literalValue(sum.inputs[1]) ?? 0) : 0;
    const isStatistic = epsilon > 0 && maker(sum!.inputs[0], 'DIVIDE', 'MUL')?.op === 'REDUCE_SUM';
    return isStatistic && epsilon <= LARGEST_EPSILON ? root!.inputs[0] : undefined;
  }

  function cheapen(node: AnyNode): AnyNode[] {
    const [dividend, divisor] = node.inputs;
    const times = (factor: Value): AnyNode => ({
      ...node,
      op: 'MUL',
      attributes: { shift: 0 },
      inputs: [dividend, factor],
    });
    const timesResultOf = (op: string, operand: Value): AnyNode[] => {
      const factor = { type: divisor.type };
      return [{ ...node, op, inputs: [operand], outputs: [factor] }, times(factor)];
    };
    const spread = variance(divisor);
    if (spread) return timesResultOf('RSQRT', spread);
    const [top, total] = [maker(dividend), maker(divisor)];
    const isSoftmax = top?.op === 'EXP' && total?.op === 'REDUCE_SUM' && maker(total.inputs[0]) === top;
    if (isSoftmax) return timesResultOf('RECIPROCAL', divisor);
    // A mean is divided once for a whole row, and a row of equal elements must come out as zeros.
    const factor = blurred.has(node.outputs[0]) && top?.op !== 'REDUCE_SUM' && reciprocalOf(divisor);
    return factor ? [times(factor)] : [node];
  }

  return { ...graph, nodes: graph.nodes.flatMap((node) => (node.op === 'DIVIDE' ? cheapen(node) : node)) };
}

function reciprocalOf({ type, constant }: Value): Value | undefined {
  if (!constant || elementCount(type.shape) > MOST_DIVISORS) return undefined;
  const values = decodeElements(type.element, constant.read()).map((divisor) => 1 / divisor);
  const areNormal = values.every((value) => Math.abs(Math.log2(Math.abs(value))) < 126);
  return areNormal ? constantValue(type, encodeElements(type.element, values)) : undefined;
}
