/**
 * Finds where a device leaves the reference. A fused kernel keeps no intermediates to look at, so parts of the graph
 * are compiled anew. Each operator first runs alone, on the reference's own operands, where no earlier error can blur
 * the verdict. A fault that needs company (fusion, shared memory, rounding that adds up) is then found by bisecting
 * on how many of the first operators run.
 */
import { isFloat } from '../../base/element.js';
import { tensorValues } from '../../base/elements.js';
import { sum } from '../../base/math.js';
import { byteSize } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import { removeDeadNodes } from '../../graph/dataflow.js';
import { joinArithmetic } from '../../graph/idioms/arithmetic.js';
import type { Graph, Node, Value } from '../../graph/ir.js';
import { asStored, evaluateGraph, evaluateNode } from '../../graph/reference/evaluate.js';
import type { Progress } from '../progress/progress.js';
import { compareTensors, type Comparison, toleranceOf } from './compare.js';

export interface CheckedRun {
  readonly outputs: readonly HostTensor[];
  /** For each kernel, the positions of the operators that it computes. */
  readonly kernels: readonly (readonly number[])[];
}

export interface SearchOptions {
  run(graph: Graph, inputs: readonly HostTensor[]): CheckedRun;
  readonly progress: Pick<Progress, 'show'>;
  /** Replaces the tolerances of the float types. */
  readonly tolerance?: number;
}

export interface Divergence {
  readonly position: number;
  /**
   * `alone` fails by itself. `together` fails only after the operators before it; `rounding` too, but among floats.
   * With `overflow`, the model itself has a result that its type cannot hold.
   */
  readonly cause: 'alone' | 'together' | 'rounding' | 'overflow';
  readonly comparison: Comparison;
  /** The operators that shared its kernel. */
  readonly kernel: readonly number[];
}

/** What one pipeline of lone operators may bind: old drivers allow few descriptors. */
const BATCH = { tensors: 24, bytes: 128 << 20 };

export class Search {
  private readonly values = new Map<Value, HostTensor>();
  /** The operators whose results are too large for their type. The reference goes on in f32, as fused kernels do. */
  private readonly overflows: Divergence[] = [];
  readonly expected: readonly HostTensor[];

  constructor(
    private readonly graph: Graph,
    inputs: readonly HostTensor[],
    private readonly options: SearchOptions,
  ) {
    graph.inputs.forEach((value, index) => this.values.set(value, inputs[index]));
    let done = 0;
    this.expected = evaluateGraph(graph, inputs, (node, results) => {
      node.outputs.forEach((value, index) => this.values.set(value, asStored(results[index], value)));
      const comparison = overflowIn(results[0], this.values.get(node.outputs[0])!);
      if (comparison) this.overflows.push({ position: done, cause: 'overflow', comparison, kernel: [done] });
      options.progress.show('running the reference', ++done, graph.nodes.length);
    });
  }

  compareOutputs(): Comparison[] {
    this.options.progress.show('running on the device');
    return this.compare(this.graph.nodes, this.graph.outputs, this.expected).comparisons;
  }

  /** `outputsDiffer` is what `compareOutputs` found. */
  firstDivergence(outputsDiffer: boolean): Divergence | undefined {
    const alone = this.firstWrongAlone();
    const end = alone?.position ?? this.graph.nodes.length;
    const found = (alone || outputsDiffer ? this.bisect(end) : undefined) ?? alone;
    if (found?.cause !== 'rounding' || !isSpoiled(found.comparison)) return found;
    return this.firstOverflow(found);
  }

  /** The first overflow among the operators on which a divergence depends, or else that divergence. */
  private firstOverflow(found: Divergence): Divergence {
    const { nodes } = this.graph;
    const causes = new Set(removeDeadNodes({ inputs: [], outputs: nodes[found.position].outputs, nodes }).nodes);
    return this.overflows.find(({ position }) => causes.has(nodes[position])) ?? found;
  }

  private firstWrongAlone(): Divergence | undefined {
    const { nodes } = this.graph;
    for (let start = 0, end = 0; start < nodes.length; start = end) {
      this.options.progress.show('trying each operator alone', start, nodes.length);
      do end++;
      while (end < nodes.length && fitsOnePipeline(nodes.slice(start, end + 1)));
      const batch = nodes.slice(start, end).map((node) => this.detach(node));
      const results = batch.flatMap(({ outputs }) => outputs);
      const { outputs } = this.run(batch, results);
      for (const [offset, node] of batch.entries()) {
        // The reference's own results came from operands that were not yet rounded.
        const operands = node.inputs.map(
          (value) => this.values.get(value) ?? { ...value.type, bytes: value.constant!.read() },
        );
        const comparison = evaluateNode(node, operands)
          .map((right, at) =>
            compareTensors(right, outputs[results.indexOf(node.outputs[at])], this.toleranceOf([node])),
          )
          .find(({ differing }) => differing > 0);
        if (comparison) return { position: start + offset, cause: 'alone', comparison, kernel: [start + offset] };
      }
    }
    return undefined;
  }

  /** The node on inputs of its own, which no other node makes. */
  private detach(node: Node): Node {
    const inputs = node.inputs.map((value) => {
      if (value.constant) return value;
      const copy = { type: value.type };
      this.values.set(copy, this.values.get(value)!);
      return copy;
    });
    return { ...node, inputs };
  }

  /** The last operator of a run of first ones that fails, although the run without it passes. */
  private bisect(limit: number): Divergence | undefined {
    let [passing, found] = [0, limit > 0 ? this.tryFirst(limit) : undefined];
    while (found && passing < found.position) {
      const count = (passing + found.position + 1) >> 1;
      const failure = this.tryFirst(count);
      if (failure) found = failure;
      else passing = count;
    }
    return found;
  }

  /** Runs the first `count` operators, and compares all that the rest of the graph would take from them. */
  private tryFirst(count: number): Divergence | undefined {
    this.options.progress.show('bisecting at operator', count);
    const nodes = this.graph.nodes.slice(0, count);
    // The steps inside a spelled-out division are rounding errors, which no two machines share.
    const joined = joinArithmetic(this.graph);
    const meant = new Set(removeDeadNodes(joined).nodes);
    const later = joined.nodes.slice(count).filter((node) => meant.has(node));
    const needed = new Set([...this.graph.outputs, ...later.flatMap(({ inputs }) => inputs)]);
    const live = nodes.flatMap(({ outputs }) => outputs).filter((value) => needed.has(value));
    if (live.length === 0) return undefined;
    const expected = live.map((value) => this.values.get(value)!);
    const { comparisons, kernels } = this.compare(nodes, live, expected);
    const comparison = comparisons.findLast(({ differing }) => differing > 0);
    if (!comparison) return undefined;
    const position = count - 1;
    const hasFloats = nodes.some(({ outputs }) => isFloat(outputs[0].type.element));
    const kernel = kernels.findLast((members) => members.includes(position)) ?? [position];
    return { position, cause: hasFloats ? 'rounding' : 'together', comparison, kernel };
  }

  private compare(
    nodes: readonly Node[],
    results: readonly Value[],
    expected: readonly HostTensor[],
  ): Pick<CheckedRun, 'kernels'> & { comparisons: Comparison[] } {
    const { outputs, kernels } = this.run(nodes, results);
    const tolerance = this.toleranceOf(nodes);
    return { kernels, comparisons: outputs.map((output, index) => compareTensors(expected[index], output, tolerance)) };
  }

  /** Feeds the nodes the reference's values for whatever they read but do not make. */
  private run(nodes: readonly Node[], outputs: readonly Value[]): CheckedRun {
    const made = new Set(nodes.flatMap((node) => node.outputs));
    const read = new Set([...nodes.flatMap((node) => node.inputs), ...outputs]);
    const inputs = [...read].filter((value) => !value.constant && !made.has(value));
    const data = inputs.map((value) => this.values.get(value)!);
    return this.options.run({ inputs, outputs, nodes }, data);
  }

  private toleranceOf(nodes: readonly Node[]): number {
    return this.options.tolerance ?? toleranceOf(nodes);
  }
}

/** How a result differs from its stored form, if a finite element has become infinite. */
function overflowIn(result: HostTensor, stored: HostTensor): Comparison | undefined {
  if (result === stored) return undefined;
  const infinite = (tensor: HostTensor): number => tensorValues(tensor).filter((x) => !Number.isFinite(x)).length;
  return infinite(stored) > infinite(result)
    ? compareTensors(result, asStored(stored, { type: result }), 1)
    : undefined;
}

/** Whether the device has what an infinity leaves behind. */
function isSpoiled({ first }: Comparison): boolean {
  return first !== undefined && (first.actual === 0 || !Number.isFinite(first.actual));
}

function fitsOnePipeline(nodes: readonly Node[]): boolean {
  const tensors = nodes.flatMap(({ inputs, outputs }) => [...inputs, ...outputs]).filter(({ constant }) => !constant);
  return tensors.length <= BATCH.tensors && sum(tensors.map(({ type }) => byteSize(type))) <= BATCH.bytes;
}
