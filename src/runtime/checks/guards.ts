/** Checks a model's guards on the host, before a run. */
import { storedValues, ValueError } from '../../base/convert-values.js';
import { tensorOf, tensorValues } from '../../base/elements.js';
import { sameShape } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import { guardsOf, type RunChecks, splitGuards, OVERFLOW_OUTPUT } from '../../formats/convert/checks.js';
import type { CheckedModel } from '../../formats/convert/convert.js';
import { readGuardModule } from '../../formats/convert/guard-module.js';
import { type Guard, guardGraph, type InputGuards, strayBound } from '../../graph/guards.js';
import type { Graph, Value } from '../../graph/ir.js';
import { OPERATORS } from '../../graph/operators.js';
import { inferRanges, type Range, rangeOfValues } from '../../graph/ranges.js';
import { evaluateGraph } from '../../graph/reference/evaluate.js';
import { Op } from '../../spirv/generated/grammar.js';
import { portOf } from '../ports.js';
import { readSegmentGraph } from '../reference-runner.js';
import type { WorkloadResource } from '../resource.js';
import type { Workload } from '../workload.js';

const SPIRV_HEADER_WORDS = 5;

export function overflowFlagsOf({ results }: Workload): WorkloadResource | undefined {
  return results.find(({ name }) => name === OVERFLOW_OUTPUT);
}

/** The converter's checks or, for a VGF of one graph, those that the host can make from the file. */
export function checksOf(workload: Workload): RunChecks | undefined {
  const { model, executables } = workload;
  const { checks } = model as CheckedModel;
  if (checks || executables.length !== 1 || executables[0].type !== 'graph' || !workload.isShaped) return checks;
  const parts = [readGuardModule(model), indexGuardsOf(workload)].filter((part) => part !== undefined);
  const fits = ({ type }: Value, at: number): boolean => sameShape(type.shape, workload.inputs[at].shape);
  const usable = parts.filter(({ inputs }) => inputs.length === workload.inputs.length && inputs.every(fits));
  return { onHost: usable, onDevice: [] };
}

function indexGuardsOf({ executables: [segment], inputs: resources }: Workload): InputGuards | undefined {
  const { code } = segment.module;
  if (!(code instanceof Uint32Array) || !mayIndex(code)) return undefined;
  const { graph, inputs } = readSegmentGraph(segment);
  if (inputs.length !== resources.length || !resources.every((resource) => inputs.includes(resource))) return undefined;
  const inOrder = resources.map((resource) => graph.inputs[inputs.indexOf(resource)]);
  return { inputs: inOrder, ...splitGuards(guardsOf(graph)).onHost };
}

/** A look at the opcodes spares most models the reading of their whole graph. */
function mayIndex(words: Uint32Array): boolean {
  const opcodes = [OPERATORS.GATHER.opcode, OPERATORS.SCATTER.opcode];
  for (let at = SPIRV_HEADER_WORDS; at < words.length; at += Math.max(words[at] >>> 16, 1)) {
    if ((words[at] & 0xffff) === Op.ExtInst && opcodes.includes(words[at + 4])) return true;
  }
  return false;
}

export function faultOf(guard: Guard, range: Range): string | undefined {
  const stray = strayBound(guard, range);
  return stray === undefined ? undefined : `${guard.subject}: ${guard.explain(stray)}`;
}

/** An input's bytes as `value` has them. Narrowing may have made an f32 input f16. */
export function guardedInput(resource: WorkloadResource, bytes: Uint8Array, { type }: Value): HostTensor {
  const given = { element: portOf(resource).element, shape: type.shape, bytes };
  return given.element === type.element ? given : tensorOf(type.element, type.shape, tensorValues(given));
}

export class HostGuards {
  private readonly graph: Graph;
  /** The positions of the inputs on which any guard depends. */
  readonly needed: readonly number[];

  constructor(
    private readonly guards: InputGuards,
    private readonly workload: Workload,
  ) {
    const { nodes, outputs } = guardGraph([], guards);
    const read = new Set([...nodes.flatMap(({ inputs }) => inputs), ...outputs]);
    this.needed = guards.inputs.flatMap((value, at) => (read.has(value) ? at : []));
    this.graph = { inputs: this.needed.map((at) => guards.inputs[at]), nodes, outputs };
  }

  /** Takes the bytes of the `needed` inputs. Their ranges settle most guards, and only the rest are computed. */
  check(inputs: readonly Uint8Array[]): void {
    const { graph, needed } = this;
    const operands = needed.map((at, i) => guardedInput(this.workload.inputs[at], inputs[i], graph.inputs[i]));
    const ranges = operands.map((operand) => rangeOfValues(numbersIn(operand)));
    const rangeOf = inferRanges(graph.nodes, new Map(graph.inputs.map((value, i) => [value, ranges[i]])));
    const open = this.guards.list.filter((guard) => faultOf(guard, rangeOf(guard.value)));
    if (open.length === 0) return;
    evaluateGraph({ ...graph, outputs: open.map(({ value }) => value) }, operands).forEach((result, at) => {
      const fault = faultOf(open[at], rangeOfValues(numbersIn(result)));
      if (fault) throw new ValueError(fault);
    });
  }
}

function numbersIn(tensor: HostTensor): ArrayLike<number> {
  return tensor.element === 'i48' ? tensorValues(tensor) : (storedValues(tensor.bytes, tensor) as ArrayLike<number>);
}
