/** The graph as it is drawn: a node for each input, operator and output, gathered into the kernels that compute them. */
import { range } from '../../../base/math.js';
import type { GraphEntry } from '../inspection.js';

export interface DrawnNode {
  /** An operator's kind, `input` or `output`. */
  readonly kind: string;
  readonly name: string;
  readonly type: string;
  /** The nodes that it reads. */
  readonly sources: readonly number[];
}

/** Nodes that are drawn together. One that is in no kernel stands alone. */
export interface DrawnGroup {
  readonly nodes: number[];
  /** More than one where an operator takes several. */
  readonly kernels: number[];
}

/** Operators come first, so that each has its position for its number. Then come the inputs and the outputs. */
export function drawnNodes({ operators, inputs, outputs }: GraphEntry): DrawnNode[] {
  const numberOf = (source: number): number => (source < 0 ? operators.length - 1 - source : source);
  return [
    ...operators.map(({ operator: kind, location: name = '', type, sources }) => ({
      kind,
      name,
      type,
      sources: sources.map(numberOf),
    })),
    ...inputs.map((port) => ({ ...port, kind: 'input', sources: [] })),
    ...outputs.map(({ name, type, source }) => ({
      kind: 'output',
      name,
      type,
      sources: source === undefined ? [] : [numberOf(source)],
    })),
  ];
}

/** Each node is in one group, and the groups are in the order in which data flows. */
export function drawnGroups(graph: GraphEntry, nodes: readonly DrawnNode[]): DrawnGroup[] {
  const count = graph.operators.length;
  const readers = nodes.map((): number[] => []);
  nodes.forEach(({ sources }, node) => sources.forEach((source) => readers[source].push(node)));
  const homes = kernelHomes(graph);

  // An operator that no kernel names, such as a reshape, joins the group that lies on both sides of it.
  const below = new Map<number, DrawnGroup | undefined>();
  for (const position of range(count).reverse()) {
    const found = new Set(readers[position].map((reader) => homes.get(reader) ?? below.get(reader)));
    below.set(position, found.size === 1 ? [...found][0] : undefined);
  }
  const groups = new Set<DrawnGroup>();
  nodes.forEach(({ sources }, node) => {
    const around = sources.some((source) => homes.get(source) === below.get(node)) ? below.get(node) : undefined;
    const group = homes.get(node) ?? around ?? { nodes: [], kernels: [] };
    homes.set(node, group);
    group.nodes.push(node);
    groups.add(group);
  });

  // An input stands just before its first reader, and an output just after its source.
  const timeOf = (group: DrawnGroup): number => {
    const last = group.nodes[group.nodes.length - 1];
    if (last < count) return last;
    const [source] = nodes[last].sources;
    if (source !== undefined) return timeOf(homes.get(source)!) + 0.25;
    const times = readers[last].filter((reader) => reader < count).map((reader) => timeOf(homes.get(reader)!));
    return times.reduce((a, b) => Math.min(a, b), count) - 0.5;
  };
  const times = new Map([...groups].map((group) => [group, timeOf(group)]));
  return [...groups].sort((a, b) => times.get(a)! - times.get(b)!);
}

/** An operator that several kernels compute is drawn once: in the one whose main operator it is, or else the first. */
function kernelHomes({ execution }: GraphEntry): Map<number, DrawnGroup> {
  const kernels = execution?.kernels ?? [];
  const homes = new Map<number, DrawnGroup>();
  kernels.forEach(({ positions: [main] }, step) => {
    if (main === undefined) return;
    if (!homes.has(main)) homes.set(main, { nodes: [], kernels: [] });
    homes.get(main)!.kernels.push(step);
  });
  for (const { positions } of kernels) {
    for (const position of positions) if (!homes.has(position)) homes.set(position, homes.get(positions[0])!);
  }
  return homes;
}
