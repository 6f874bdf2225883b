/**
 * Guards state what a model needs of its data, and TOSA cannot report: that an index is in range, or that a 64-bit
 * number fits the 32 bits in which it is computed. They stand beside a graph, and the runtime checks them.
 */
import { removeDeadNodes } from './dataflow.js';
import type { AnyNode, Dataflow, Graph, Node, Value } from './ir.js';
import { isOperator } from './operators.js';
import { inferRanges, type Range } from './ranges.js';

export interface Guard {
  /** An i32 tensor, every element of which must be in `allowed`. */
  readonly value: Value;
  readonly allowed: Range;
  /** `index` if the graph itself shows the need. The others are about types that it no longer has. */
  readonly kind: 'index' | 'integer' | 'double';
  /** The node of the source model, as messages name it. */
  readonly subject: string;
  /** Says what is wrong, given an element that is not allowed. */
  explain(found: number): string;
}

/** The guards of a graph, with the nodes that compute their values. It shares some of those with the graph. */
export interface Guards<N extends AnyNode = Node> {
  readonly list: readonly Guard[];
  readonly nodes: readonly N[];
}

/** Guards together with the model's inputs, in order, as their nodes read them. */
export interface InputGuards extends Guards {
  readonly inputs: readonly Value[];
}

export function explainIndex(extent: number): Guard['explain'] {
  return (found) => `index ${found} is outside an axis of extent ${extent}`;
}

/** The bound of `range` that breaks the guard, if one does. */
export function strayBound({ allowed }: Pick<Guard, 'allowed'>, [low, high]: Range): number | undefined {
  return high > allowed[1] ? high : low < allowed[0] ? low : undefined;
}

export function indexGuards(nodes: readonly AnyNode[]): Guard[] {
  return nodes.flatMap(({ op, inputs: [table, value], location }): Guard[] => {
    if ((op !== 'GATHER' && op !== 'SCATTER') || !(table.type.shape[1] > 0)) return [];
    const extent = table.type.shape[1];
    const subject = location === undefined ? op : `${op} at ${location}`;
    return [{ value, allowed: [0, extent - 1], kind: 'index', subject, explain: explainIndex(extent) }];
  });
}

/** The graph that gives the guards' values. */
export function guardGraph<N extends AnyNode>(inputs: readonly Value[], { list, nodes }: Guards<N>): Dataflow<N> {
  return removeDeadNodes({ inputs, outputs: list.map(({ value }) => value), nodes });
}

/** Leaves out the guards that no input can break. */
export function unprovenGuards<N extends AnyNode>(guards: Guards<N>): Guards<N> {
  const rangeOf = inferRanges(guardGraph([], guards).nodes.filter(isOperator) as Graph['nodes']);
  const list = guards.list.filter((guard) => strayBound(guard, rangeOf(guard.value)) !== undefined);
  return { list, nodes: guardGraph([], { ...guards, list }).nodes };
}
