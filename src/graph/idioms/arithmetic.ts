/**
 * The idioms that are float arithmetic, as single nodes and back. Unlike a rewrite, these passes keep every value's
 * identity and merge nothing, so names, ports and the positions of operators still hold afterwards.
 */
import { isFloat } from '../../base/element.js';
import type { AnyNode, Dataflow, Node, Value } from '../ir.js';
import { NodeBuilder } from '../node-builder.js';
import { type IdiomNode, IDIOMS } from './index.js';

const NAMES = ['DIVIDE', 'REMAINDER', 'SQRT'] as const;

export type ArithmeticName = (typeof NAMES)[number];
export type ArithmeticNode = IdiomNode<ArithmeticName>;

export function isArithmeticName(op: string): op is ArithmeticName {
  return (NAMES as readonly string[]).includes(op);
}

export function isArithmetic(node: AnyNode): node is ArithmeticNode {
  return isArithmeticName(node.op);
}

function mayEndSpelling(node: AnyNode): node is Node<'SELECT'> {
  return node.op === 'SELECT' && isFloat(node.outputs[0].type.element);
}

/** The last node of each spelling gives way to its idiom. The others stay in their places, dead. */
export function joinArithmetic<N extends AnyNode, G extends Dataflow<N>>(
  graph: G & Dataflow<N>,
): Omit<G, 'nodes'> & Dataflow<N | ArithmeticNode> {
  if (!graph.nodes.some(mayEndSpelling)) return graph;
  const b = new NodeBuilder();
  const firstEqual = new Map<Value, Value>();
  const nodes = graph.nodes.map((node): N | ArithmeticNode => {
    const interned: AnyNode = { ...node, inputs: node.inputs.map((value) => firstEqual.get(value) ?? value) };
    // A name would keep the last node from being found equal to its spelling.
    const outputs = node.outputs.map(({ type }) => ({ type }));
    const results = b.add({ ...interned, outputs });
    node.outputs.forEach((value, index) => firstEqual.set(value, results[index]));
    if (!mayEndSpelling(interned)) return node;
    for (const op of NAMES) {
      const guess = IDIOMS[op].recognize(b, interned);
      if (guess && IDIOMS[op].spell(b, guess.inputs, {}) === results[0]) {
        return { op, ...guess, outputs: node.outputs, location: node.location };
      }
    }
    return node;
  });
  const originals = new Map([...firstEqual].reverse().map(([value, equal]) => [equal, value]));
  const restored = (node: N | ArithmeticNode): N | ArithmeticNode =>
    isArithmetic(node) ? { ...node, inputs: node.inputs.map((value) => originals.get(value) ?? value) } : node;
  return { ...graph, nodes: nodes.map(restored) };
}

export function spellArithmetic<N extends AnyNode>(nodes: readonly (N | ArithmeticNode)[]): (N | Node)[] {
  return nodes.flatMap((node): (N | Node)[] => {
    if (!isArithmetic(node)) return [node];
    const b = new NodeBuilder<Node>();
    b.location = node.location;
    IDIOMS[node.op].spell(b, node.inputs, {});
    return b.all.with(-1, { ...b.all.at(-1)!, outputs: node.outputs });
  });
}
