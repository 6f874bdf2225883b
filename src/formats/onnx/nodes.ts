/** What can be told of nodes from their names alone: what they read, in which order they run, and which are needed. */
import type { OnnxGraph, OnnxNode } from './model.js';

/** The operator with its domain, as the table of rules names it. */
export function operatorOf({ domain, op }: OnnxNode): string {
  return domain === '' ? op : `${domain}.${op}`;
}

export function functionKey({ domain, op, overload }: OnnxNode): string {
  return `${domain} ${op} ${overload}`;
}

export function subgraphsOf({ attributes }: OnnxNode): OnnxGraph[] {
  return [...attributes.values()].flatMap(({ graph }) => graph ?? []);
}

/** These nodes and those of their subgraphs. */
export function allNodes(nodes: readonly OnnxNode[]): OnnxNode[] {
  return nodes.flatMap((node) => [node, ...subgraphsOf(node).flatMap((graph) => allNodes(graph.nodes))]);
}

const captures = new WeakMap<OnnxGraph, readonly string[]>();

/** The names that a subgraph takes from the graphs around it. */
function capturedBy(graph: OnnxGraph): readonly string[] {
  if (!captures.has(graph)) {
    const { inputs, initializers, nodes, outputs } = graph;
    const own = new Set(
      [...inputs, ...initializers].map(({ name }) => name).concat(nodes.flatMap((node) => node.outputs)),
    );
    const read = new Set([...nodes.flatMap(readsOf), ...outputs.map(({ name }) => name)]);
    captures.set(
      graph,
      [...read].filter((name) => !own.has(name)),
    );
  }
  return captures.get(graph)!;
}

/** Its inputs, and what its subgraphs capture. */
export function readsOf(node: OnnxNode): string[] {
  return [...node.inputs, ...subgraphsOf(node).flatMap(capturedBy)].filter((name) => name !== '');
}

/** Each node after those that it reads from, and otherwise where it was. The nodes of a cycle stay out of order. */
export function inOrder(nodes: OnnxNode[]): OnnxNode[] {
  const producers = new Map(nodes.toReversed().flatMap((node) => node.outputs.map((name) => [name, node] as const)));
  const [seen, ordered] = [new Set<OnnxNode>(), [] as OnnxNode[]];
  const path: { node: OnnxNode; unread: string[] }[] = [];
  const enter = (node: OnnxNode | undefined): void => {
    if (node && !seen.has(node)) path.push({ node, unread: readsOf(node) });
    if (node) seen.add(node);
  };
  for (const node of nodes) {
    for (enter(node); path.length > 0;) {
      const name = path[path.length - 1].unread.pop();
      if (name === undefined) ordered.push(path.pop()!.node);
      else enter(producers.get(name));
    }
  }
  return ordered;
}

/** The nodes that `outputs` need, of a list that is in order. */
export function liveNodes(nodes: readonly OnnxNode[], outputs: readonly string[]): OnnxNode[] {
  const needed = new Set(outputs);
  const live = nodes.toReversed().filter((node) => {
    const isLive = node.outputs.some((name) => needed.has(name));
    for (const name of isLive ? readsOf(node) : []) needed.add(name);
    return isLive;
  });
  return live.reverse();
}
