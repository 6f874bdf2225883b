/** What `scoria inspect` learns of a model, as plain data. The summary, the page and the trace all show this. */
import { sum } from '../../base/math.js';
import { byteSize, formatType } from '../../base/shape.js';
import type { Graph, Value } from '../../graph/ir.js';
import type { Ceilings, Floor } from '../../compiler/plan/floors.js';
import type { ArenaBlock } from '../../compiler/plan/plan.js';
import { signatureOf } from '../check/report.js';
import { formatMs } from '../report.js';
import { summarizeWeight, type WeightSummary } from './weights.js';

export interface PortSummary {
  readonly name: string;
  readonly type: string;
}

export interface OperatorEntry {
  readonly operator: string;
  readonly location?: string;
  readonly type: string;
  readonly signature: string;
  /** The positions of the operators whose results it reads. Input `i` of the graph is `-1 - i`. */
  readonly sources: readonly number[];
  /** Its constant operands, where their statistics were asked for. */
  readonly weights?: readonly WeightSummary[];
}

export interface KernelEntry {
  readonly name: string;
  /** Positions in the graph's operators, the main one first. */
  readonly positions: readonly number[];
  /** The operators as the compiler names them. It can add one to the source's, or turn one into another. */
  readonly operators: readonly string[];
  readonly workgroups: readonly number[];
  readonly schedule?: string;
  readonly operations: number;
  readonly bytes: number;
  /** The median, with a timestamp after every kernel. It and the floor need a device that is there. */
  readonly ms?: number;
  readonly floor?: Floor;
}

export interface Execution {
  /** The median of whole runs, by the device's clock if it has one. */
  readonly ms?: number;
  /** The rates that were measured on the device. The floors follow from them. */
  readonly ceilings?: Ceilings;
  readonly kernels: readonly KernelEntry[];
  readonly arenaBytes: number;
  readonly arena: readonly ArenaBlock[];
}

export interface GraphEntry {
  readonly name: string;
  readonly inputs: readonly PortSummary[];
  /** `source` is as in an operator's `sources`, and absent for a constant. */
  readonly outputs: readonly (PortSummary & { readonly source?: number })[];
  readonly weightBytes: number;
  readonly operators: readonly OperatorEntry[];
  /** Absent without a device or a target. */
  readonly execution?: Execution;
}

export interface Inspection {
  readonly model: string;
  readonly device?: string;
  /** The dispatches of one run. A kernel of a graph is one, and so is a compute shader. */
  readonly dispatches?: number;
  readonly inputs: readonly PortSummary[];
  readonly outputs: readonly PortSummary[];
  readonly graphs: readonly GraphEntry[];
  /** The names of the segments that are compute shaders. They are not timed. */
  readonly shaders: readonly string[];
}

export function describeGraph(
  name: string,
  graph: Graph,
  inputNames: readonly string[],
  outputNames: readonly string[],
  withWeights: boolean = false,
): GraphEntry {
  const sourceOf = new Map<Value, number>(graph.inputs.map((value, index) => [value, -1 - index]));
  graph.nodes.forEach(({ outputs }, position) => outputs.forEach((value) => sourceOf.set(value, position)));
  const constants = new Set(graph.nodes.flatMap(({ inputs }) => inputs.filter(({ constant }) => constant)));
  const weights = new Map(withWeights ? [...constants].map((value) => [value, summarizeWeight(value)]) : []);
  return {
    name,
    inputs: graph.inputs.map(({ type }, at) => ({ name: inputNames[at], type: formatType(type) })),
    outputs: graph.outputs.map((value, at) => ({
      name: outputNames[at],
      type: formatType(value.type),
      source: sourceOf.get(value),
    })),
    weightBytes: sum([...constants].map(({ type }) => byteSize(type))),
    operators: graph.nodes.map((node) => ({
      operator: node.op,
      location: node.location,
      type: formatType(node.outputs[0].type),
      signature: signatureOf(node),
      sources: [...new Set(node.inputs.flatMap((value) => sourceOf.get(value) ?? []))],
      weights: withWeights ? node.inputs.flatMap((value) => weights.get(value) ?? []) : undefined,
    })),
  };
}

/** The bytes of the arena that are in use during each kernel. */
export function liveBytes({ kernels, arena }: Execution): number[] {
  const changes = new Array<number>(kernels.length + 1).fill(0);
  for (const { size, firstStep, lastStep } of arena) {
    changes[firstStep] += size;
    changes[lastStep + 1] -= size;
  }
  let live = 0;
  return kernels.map((_, step) => (live += changes[step]));
}

/** The name of a kernel's main operator in the model. */
export function locationOf({ operators }: GraphEntry, { positions }: KernelEntry): string {
  return operators[positions[0]]?.location ?? '';
}

/** The `count` kernels that take longest, or failing times do most, with their places in the order of execution. */
export function heaviest({ kernels }: Execution, count: number): [number, KernelEntry][] {
  const weight = ({ ms, operations, bytes }: KernelEntry): number => ms ?? operations + bytes;
  return [...kernels.entries()].sort(([, a], [, b]) => weight(b) - weight(a)).slice(0, count);
}

/** Nothing, where there is no time to show. */
export function shownMs(ms: number | undefined): string {
  return ms === undefined ? '' : formatMs(ms);
}

export function floorsMs({ ceilings, kernels }: Execution): number | undefined {
  return ceilings && sum(kernels.map(({ floor }) => floor!.ms));
}

/** Each kind of operator with its count, the commonest first. */
export function operatorCounts({ operators }: GraphEntry): [string, number][] {
  return tally(operators.map(({ operator }) => operator)).sort(([, a], [, b]) => b - a);
}

/** A kernel's kinds of operator with their counts, the main one first. Reshapes do nothing, and are left out. */
export function kindsIn({ operators }: GraphEntry, kernel: KernelEntry): [string, number][] {
  const names = kernel.positions.map((position) => operators[position].operator);
  const working = names.filter((name) => name !== 'RESHAPE');
  return tally(names.includes(kernel.operators[0]) && working.length > 0 ? working : kernel.operators);
}

function tally(names: readonly string[]): [string, number][] {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts];
}
