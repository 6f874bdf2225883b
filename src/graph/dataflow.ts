/** Questions about the edges of a graph, at any stage. */
import type { AnyNode, Dataflow, Value } from './ir.js';

export function removeDeadNodes<N extends AnyNode>({ inputs, outputs, nodes }: Dataflow<N>): Dataflow<N> {
  const needed = new Set(outputs);
  const live: N[] = [];
  for (let index = nodes.length - 1; index >= 0; index--) {
    const node = nodes[index];
    if (!node.outputs.some((value) => needed.has(value))) continue;
    for (const value of node.inputs) needed.add(value);
    live.push(node);
  }
  return { inputs, outputs, nodes: live.reverse() };
}

export function producersOf<N extends AnyNode>(nodes: readonly N[]): Map<Value, N> {
  const producers = new Map<Value, N>();
  for (const node of nodes) for (const output of node.outputs) producers.set(output, node);
  return producers;
}

/** The nodes, or groups of them, that have each value among their inputs. */
export function readersOf<N extends Pick<AnyNode, 'inputs'>>(nodes: readonly N[]): Map<Value, N[]> {
  const readers = new Map<Value, N[]>();
  for (const node of nodes) {
    for (const input of node.inputs) {
      const known = readers.get(input);
      if (!known) readers.set(input, [node]);
      else if (known[known.length - 1] !== node) known.push(node);
    }
  }
  return readers;
}

/** How many operands and graph outputs name each value. */
export function useCounts({ nodes, outputs }: Pick<Dataflow<AnyNode>, 'nodes' | 'outputs'>): Map<Value, number> {
  const counts = new Map<Value, number>();
  const count = (value: Value): unknown => counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const node of nodes) node.inputs.forEach(count);
  outputs.forEach(count);
  return counts;
}

/** Tracks the values that follow from constants alone. Nodes must be noted in the graph's order. */
export class FixedValues {
  private readonly derived = new Set<Value>();

  constructor(nodes: readonly AnyNode[] = []) {
    for (const node of nodes) this.note(node);
  }

  note(node: AnyNode): void {
    if (node.inputs.every((input) => this.has(input))) for (const output of node.outputs) this.derived.add(output);
  }

  has(value: Value): boolean {
    return value.constant !== undefined || this.derived.has(value);
  }
}

/** The nodes between `inputs` and `outputs`, each after those that it reads. */
export function nodesBetween<N extends AnyNode>(
  producerOf: (value: Value) => N | undefined,
  inputs: readonly Value[],
  outputs: readonly Value[],
): N[] {
  const ends = new Set(inputs);
  const nodes = new Set<N>();
  const collect = (value: Value): void => {
    const node = ends.has(value) ? undefined : producerOf(value);
    if (!node || nodes.has(node)) return;
    node.inputs.forEach(collect);
    nodes.add(node);
  };
  outputs.forEach(collect);
  return [...nodes];
}
