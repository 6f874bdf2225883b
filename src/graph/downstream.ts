/** Where a value's influence ends. */
import { readersOf } from './dataflow.js';
import type { AnyNode, Dataflow, Value } from './ir.js';

/**
 * The values from which every path meets an operator that `absorbs` them, with only operators that `carry` them on the
 * way. A path that reaches an output of the graph is not absorbed.
 */
export function absorbedValues<N extends AnyNode>(
  { nodes, outputs }: Dataflow<N>,
  absorbs: (node: N) => boolean,
  carries: (node: N) => boolean,
): Set<Value> {
  const readers = readersOf(nodes);
  const exposed = new Set(outputs);
  const absorbed = new Set<Value>();
  const ends = (node: N): boolean => absorbs(node) || (carries(node) && node.outputs.every((y) => absorbed.has(y)));
  const constants = [...readers.keys()].filter(({ constant }) => constant);
  for (const value of [...nodes.flatMap((node) => node.outputs).reverse(), ...constants]) {
    if (!exposed.has(value) && (readers.get(value) ?? []).every(ends)) absorbed.add(value);
  }
  return absorbed;
}
