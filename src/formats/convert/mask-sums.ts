/** Two masks of f16's lowest number add up to an overflow that does no harm. It must not raise an alarm in every run. */
import { HALF_OVERFLOW } from '../../base/float.js';
import { FixedValues } from '../../graph/dataflow.js';
import type { AnyNode, Dataflow } from '../../graph/ir.js';
import { NodeBuilder } from '../../graph/node-builder.js';
import { findMasks } from './precision.js';

/** The same graph, in which such sums become minus infinity before they are rounded. */
export function quietMaskSums<G extends Dataflow<AnyNode>>(graph: G): G {
  const [masks, fixed] = [findMasks(graph), new FixedValues(graph.nodes)];
  const nodes = graph.nodes.flatMap((node): AnyNode[] => {
    const [result] = node.outputs;
    if (node.op !== 'ADD' || result.type.element !== 'f16' || !masks.has(result) || fixed.has(result)) return [node];
    const b = new NodeBuilder();
    b.location = node.location;
    const [edge, bottom] = [-HALF_OVERFLOW, -Infinity].map((value) =>
      b.literal('f32', result.type.shape.length, value),
    );
    const terms = node.inputs.map((x) => b.cast(x, 'f32'));
    const sum = b.elementwise('ADD', {}, terms);
    b.cast(b.elementwise('SELECT', {}, [b.elementwise('GREATER_EQUAL', {}, [edge, sum], 'bool'), bottom, sum]), 'f16');
    return b.all.with(-1, { ...b.all.at(-1)!, outputs: node.outputs });
  });
  return { ...graph, nodes };
}
