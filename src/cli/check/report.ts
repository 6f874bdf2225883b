/** What `scoria check` finds, as data and as text. */
import { formatType } from '../../base/shape.js';
import type { Graph, Node } from '../../graph/ir.js';
import { formatAttributes } from '../../graph/print.js';
import type { Comparison } from './compare.js';
import type { Divergence } from './search.js';

interface OperatorSummary {
  /** Counts from 0, in the order in which the graph lists its operators. */
  readonly position: number;
  readonly operator: string;
  readonly location?: string;
}

export interface DivergenceReport extends OperatorSummary, Pick<Divergence, 'cause' | 'comparison'> {
  readonly signature: string;
  readonly kernel: readonly OperatorSummary[];
}

export interface GraphReport {
  readonly name: string;
  readonly operators: number;
  /** How many of its inputs were sample data. */
  readonly sampledInputs: number;
  readonly outputs: readonly (Comparison & { readonly type: string })[];
  readonly divergence?: DivergenceReport;
}

export interface CheckReport {
  readonly device: string;
  readonly agrees: boolean;
  readonly graphs: readonly GraphReport[];
}

const CAUSES: Readonly<Record<Divergence['cause'], string>> = {
  alone: "It is wrong on its own, given the reference's operands: the fault is in its kernel or in the driver.",
  together: 'It is right on its own, and wrong after the operators before it: suspect their fusion.',
  overflow: 'Its result overflows its type: the fault is in the model, not the device. Run the model in f32.',
  rounding: 'It is right on its own: either rounding has added up to here, or its fusion is at fault.',
};

export function reportDivergence(
  { nodes }: Graph,
  { position, cause, comparison, kernel }: Divergence,
): DivergenceReport {
  const summary = (at: number): OperatorSummary => ({
    position: at,
    operator: nodes[at].op,
    location: nodes[at].location,
  });
  const signature = signatureOf(nodes[position]);
  return { ...summary(position), signature, cause, comparison, kernel: kernel.toSorted((a, b) => a - b).map(summary) };
}

export function signatureOf({ inputs, outputs, attributes }: Node): string {
  const [operands, results] = [inputs, outputs].map((values) => values.map(({ type }) => formatType(type)).join(', '));
  return `(${operands}) -> ${results}${formatAttributes(attributes)}`;
}

function describeComparison({ elements, differing, error, first }: Comparison): string {
  if (!first) return error === 0 ? 'equal' : `agrees, to ${error.toExponential(1)}`;
  const [actual, expected] = [first.actual, first.expected].map((x) => (Number.isInteger(x) ? x : x.toPrecision(7)));
  return `${differing} of ${elements} elements differ; [${first.at}] is ${actual}, but should be ${expected}`;
}

function describeDivergence(found: DivergenceReport): string[] {
  const { operator, location, position, signature, comparison, cause, kernel } = found;
  return [
    `  The first operator that diverges is ${operator} at ${location ?? 'an unnamed place'} (position ${position}).`,
    `    ${operator}${signature}`,
    `    ${describeComparison(comparison)}`,
    `    ${CAUSES[cause]}`,
    ...(kernel.length > 1 ? [`    Its kernel computes ${kernel.map((each) => each.operator).join(', ')}.`] : []),
  ];
}

export function describeCheck({ device, agrees, graphs }: CheckReport): string[] {
  return [
    ...graphs.flatMap(({ name, operators, sampledInputs, outputs, divergence }) => [
      `${name}: ${operators} operator${operators === 1 ? '' : 's'}${sampledInputs > 0 ? ', on sample data' : ''}`,
      ...outputs.map((output, index) => `  output ${index} ${output.type}: ${describeComparison(output)}`),
      ...(divergence ? describeDivergence(divergence) : []),
    ]),
    `${device} ${agrees ? 'agrees with' : 'DIFFERS from'} the reference.`,
  ];
}
