/**
 * The graph as a list, in the order of execution: a row for each input, kernel and output, and an edge for each tensor
 * that passes between two. Like a commit graph, that needs no search for a layout and reads the same at any length.
 */
import { type GraphEntry, type KernelEntry, kindsIn } from './inspection.js';

export interface Row {
  /** `input`, `output`, or its kinds of operator, with their counts. */
  readonly labels: readonly (readonly [string, number])[];
  readonly name: string;
  readonly type: string;
  /** In the graph's order. */
  readonly positions: readonly number[];
  /** The earlier rows that it reads. */
  readonly sources: readonly number[];
  /** Its number among the kernels or, without a device, among the operators. */
  readonly number?: number;
  readonly kernel?: KernelEntry;
}

export interface Edge {
  readonly from: number;
  readonly to: number;
  /** 0 joins neighbours. Edges share another lane only if they leave the same row. */
  readonly lane: number;
}

export function rowsOf(graph: GraphEntry): Row[] {
  const { inputs, outputs, operators, execution } = graph;
  const rows: Row[] = inputs.map((port) => ({ ...port, labels: [['input', 1]], positions: [], sources: [] }));
  const rowOf = new Map<number, number>(inputs.map((_, index) => [-1 - index, index]));

  // An operator in no kernel, such as a reshape, only passes on what it reads.
  function rowsBehind(start: readonly number[], own: readonly number[]): number[] {
    const seen = new Set(start);
    const found = new Set<number>();
    for (const position of seen) {
      if (rowOf.has(position) && !own.includes(position)) found.add(rowOf.get(position)!);
      else for (const source of operators[position].sources) seen.add(source);
    }
    return [...found];
  }

  const kernels = execution?.kernels.length ? execution.kernels : undefined;
  const units = kernels ?? operators.map((_, position) => ({ positions: [position] }));
  units.forEach((unit, number) => {
    const [main] = unit.positions;
    const positions = unit.positions.toSorted((a, b) => a - b);
    // Where an operator takes several kernels, each follows the one before.
    const earlier = rows.at(-1)?.positions.includes(main) ? [rows.length - 1] : [];
    const sources = [...new Set([...earlier, ...rowsBehind(positions, positions)])];
    const labels = kernels ? kindsIn(graph, kernels[number]) : [[operators[main].operator, 1] as const];
    const [name, type] = [operators[main]?.location ?? '', operators[positions[positions.length - 1]]?.type ?? ''];
    for (const position of positions) rowOf.set(position, rows.length);
    rows.push({ labels, name, type, positions, sources, number, kernel: kernels?.[number] });
  });
  for (const { name, type, source } of outputs) {
    rows.push({
      labels: [['output', 1]],
      name,
      type,
      positions: [],
      sources: rowsBehind(source === undefined ? [] : [source], []),
    });
  }
  return rows;
}

export function edgesOf(rows: readonly Row[]): Edge[] {
  const readers = rows.map((): number[] => []);
  rows.forEach(({ sources }, to) => sources.forEach((from) => readers[from].push(to)));
  const busyUntil = [Infinity];
  return readers.flatMap((targets, from) => {
    const last = targets.at(-1) ?? from;
    const free = busyUntil.findIndex((until) => until <= from);
    const lane = free < 0 ? busyUntil.length : free;
    if (last > from + 1) busyUntil[lane] = last;
    return targets.map((to) => ({ from, to, lane: to === from + 1 ? 0 : lane }));
  });
}
