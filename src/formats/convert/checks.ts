/** What the runtime needs to tell a wrong result from a right one, as the converter prepares it. */
import { sum } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import { producersOf, removeDeadNodes } from '../../graph/dataflow.js';
import { isCostly } from '../../graph/fold.js';
import { type Guard, guardGraph, type Guards, indexGuards, unprovenGuards } from '../../graph/guards.js';
import type { AnyNode, Dataflow, Graph, Node, Value } from '../../graph/ir.js';
import { NodeBuilder } from '../../graph/node-builder.js';
import { OPERATORS } from '../../graph/operators.js';
import { widenAll } from './narrow.js';

/** The f32 form of a graph that runs in f16. After the graph's own outputs, it has one with each suspect's range. */
export interface OverflowProbe {
  readonly graph: Graph;
  /** The operators and inputs whose values the f16 graph rounds, in order, as messages name them. */
  readonly suspects: readonly string[];
}

export interface RunChecks {
  /** The model's inputs, before any narrowing. */
  readonly inputs: readonly Value[];
  /** Those that follow from the inputs by little work. */
  readonly onHost: Guards;
  /** The others. If there are any, the model has a last output with the least and greatest element of each. */
  readonly onDevice: readonly Guard[];
  /** Whether an overflow can turn into a zero. */
  readonly dividesByHalves: boolean;
  /** Present where the model has f16 values. */
  readonly probe?: () => OverflowProbe;
}

/** The most elements that the host computes for a guard, where ranges alone do not settle it. */
const MOST_HOST_ELEMENTS = 1 << 20;

export const GUARD_OUTPUT = 'scoria.guards';

/** The guards of a graph that came from a format which has none of its own. */
export function guardsOf({ nodes }: Graph): Guards {
  return unprovenGuards({ list: indexGuards(nodes), nodes });
}

/** Guards stay on the host unless a product or much data comes before them. */
export function splitGuards({ list, nodes }: Guards): { onHost: Guards; onDevice: Guards } {
  const work = new Map<Value, number>();
  for (const { op, inputs, outputs } of guardGraph([], { list, nodes }).nodes) {
    const own = isCostly(op) ? Infinity : sum([...inputs, ...outputs].map(({ type }) => elementCount(type.shape)));
    const before = Math.max(0, ...inputs.map((value) => work.get(value) ?? 0));
    for (const output of outputs) work.set(output, own + before);
  }
  const [onHost, onDevice] = [true, false].map((isLight) => {
    const own = list.filter(({ value }) => (work.get(value) ?? 0) <= MOST_HOST_ELEMENTS === isLight);
    return { list: own, nodes: guardGraph([], { list: own, nodes }).nodes };
  });
  return { onHost, onDevice };
}

function reduceAll(b: NodeBuilder<Node>, op: 'REDUCE_MIN' | 'REDUCE_MAX', x: Value): Value {
  const row = b.reshape(x, [elementCount(x.type.shape)]);
  return b.apply(op, { axis: 0, nanMode: 'ignore' }, [row], { element: x.type.element, shape: [1] });
}

/** TOSA limits the length of a list of operands. */
function concatAll(b: NodeBuilder<Node>, parts: readonly Value[]): Value {
  const half = parts.length >> 1;
  if (parts.length <= 32) return b.concat(parts, 0);
  return b.concat([concatAll(b, parts.slice(0, half)), concatAll(b, parts.slice(half))], 0);
}

/** The graph with one more output, which holds the range of each guard's value. */
export function withGuardOutput<G extends Graph>(graph: G, { list, nodes }: Guards): G {
  const b = new NodeBuilder<Node>();
  const bounds = list.flatMap(({ value }) => [reduceAll(b, 'REDUCE_MIN', value), reduceAll(b, 'REDUCE_MAX', value)]);
  const summary = Object.assign(concatAll(b, bounds), { name: GUARD_OUTPUT });
  return { ...graph, outputs: [...graph.outputs, summary], nodes: [...new Set([...graph.nodes, ...nodes]), ...b.all] };
}

/** Whether the graph divides by an f16 value, or by its root. */
export function dividesByHalves(graph: Dataflow<AnyNode>): boolean {
  const isHalf = ({ type }: Value): boolean => type.element === 'f16';
  const producers = producersOf(graph.nodes);
  const isRounded = (x: Value): boolean =>
    !x.constant && (isHalf(x) || (producers.get(x)?.op === 'CAST' && isHalf(producers.get(x)!.inputs[0])));
  return graph.nodes.some(({ op, inputs }) => (op === 'RECIPROCAL' || op === 'RSQRT') && isRounded(inputs[0]));
}

/** `rounded` are the values that narrowing gives an f16 form. */
export function overflowProbe(source: Graph, rounded: ReadonlySet<Value>): OverflowProbe {
  const forms = new Map<Value, Value>();
  const graph = widenAll(source, (form, original) => forms.set(original, form));
  const isSuspect = (value: Value, node?: Node): boolean =>
    forms.get(value)?.type.element === 'f32' &&
    (rounded.has(value) || (value.type.element === 'f16' && node?.op !== 'CAST')) &&
    !(node && OPERATORS[node.op].category === 'view' && rounded.has(node.inputs[0]));
  const suspects = [
    ...source.inputs.filter((value) => isSuspect(value)).map((value) => ({ value, name: `the input ${value.name}` })),
    ...source.nodes.flatMap((node) => {
      const name = node.location === undefined ? node.op : `${node.op} at ${JSON.stringify(node.location)}`;
      return node.outputs.filter((value) => isSuspect(value, node)).map((value) => ({ value, name }));
    }),
  ];
  const b = new NodeBuilder<Node>();
  const peaks = suspects.flatMap(({ value }) => {
    const x = forms.get(value)!;
    const isFinite = b.elementwise(
      'GREATER',
      {},
      [b.literal('f32', x.type.shape.length, Infinity), b.elementwise('ABS', {}, [x])],
      'bool',
    );
    const finite = b.elementwise('SELECT', {}, [isFinite, x, b.literal('f32', x.type.shape.length, 0)]);
    return [reduceAll(b, 'REDUCE_MIN', finite), reduceAll(b, 'REDUCE_MAX', finite)];
  });
  const outputs = [...graph.outputs, ...(peaks.length > 0 ? [concatAll(b, peaks)] : [])];
  const nodes = [...graph.nodes, ...b.all];
  return {
    graph: removeDeadNodes({ inputs: graph.inputs, outputs, nodes }),
    suspects: suspects.map(({ name }) => name),
  };
}
