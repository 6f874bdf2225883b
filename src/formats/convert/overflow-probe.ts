/** Finds the operators whose results f16 cannot hold, by running the model in f32. */
import { removeDeadNodes } from '../../graph/dataflow.js';
import type { Graph, Node, Value } from '../../graph/ir.js';
import { NodeBuilder } from '../../graph/node-builder.js';
import { OPERATORS } from '../../graph/operators.js';
import { widenAll } from './narrow.js';
import { rangesOf } from './range-outputs.js';

/** A model as it was imported, with the values that narrowing gives an f16 form. */
export interface WatchedGraph {
  readonly graph: Graph;
  readonly rounded: readonly Value[];
}

/** The f32 form of a graph that runs in f16. After the graph's own outputs, it has one with each suspect's range. */
export interface OverflowProbe {
  readonly graph: Graph;
  /** The operators and inputs whose values the f16 graph rounds, in order, as messages name them. */
  readonly suspects: readonly string[];
}

/** Infinities that f32 has too, as in masks, are no overflow. */
function finitePart(b: NodeBuilder<Node>, x: Value): Value {
  const [infinity, zero] = [Infinity, 0].map((value) => b.literal('f32', x.type.shape.length, value));
  const isFinite = b.elementwise('GREATER', {}, [infinity, b.elementwise('ABS', {}, [x])], 'bool');
  return b.elementwise('SELECT', {}, [isFinite, x, zero]);
}

export function overflowProbe(watched: WatchedGraph): OverflowProbe {
  const [source, rounded] = [watched.graph, new Set(watched.rounded)];
  const forms = new Map<Value, Value>();
  const graph = widenAll(source, (form, original) => forms.set(original, form));
  const isSuspect = (value: Value): boolean =>
    forms.get(value)?.type.element === 'f32' && (rounded.has(value) || value.type.element === 'f16');
  const suspects = source.inputs.filter(isSuspect).map((value) => ({ value, name: `the input ${value.name}` }));
  for (const { op, inputs, outputs, location } of source.nodes) {
    if (OPERATORS[op].category === 'view' && inputs.every(isSuspect)) continue;
    const name = location === undefined ? op : `${op} at ${JSON.stringify(location)}`;
    suspects.push(...outputs.filter(isSuspect).map((value) => ({ value, name })));
  }
  const b = new NodeBuilder<Node>();
  const parts = suspects.map(({ value }) => finitePart(b, forms.get(value)!));
  const outputs = [...graph.outputs, ...(parts.length > 0 ? [rangesOf(b, parts)] : [])];
  const probe = removeDeadNodes({ inputs: graph.inputs, outputs, nodes: [...graph.nodes, ...b.all] });
  return { graph: probe, suspects: suspects.map(({ name }) => name) };
}
