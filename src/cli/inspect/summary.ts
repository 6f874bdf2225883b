/** An inspection as text for a terminal. */
import { formatBytes, tabulate } from '../report.js';
import {
  type Execution,
  floorsMs,
  type GraphEntry,
  type Inspection,
  kindsIn,
  locationOf,
  operatorCounts,
  heaviest,
  shownMs,
} from './inspection.js';

const LISTED_KERNELS = 8;
const LISTED_OPERATORS = 4;

export function summarize({ model, device, inputs, outputs, graphs, shaders }: Inspection): string[] {
  const isWhole = graphs.length === 1 && shaders.length === 0;
  return [
    `Model:     ${model}`,
    ...inputs.map(({ name, type }) => `Input:     ${name} ${type}`),
    ...outputs.map(({ name, type }) => `Output:    ${name} ${type}`),
    ...(device ? [`Device:    ${device}`] : []),
    ...shaders.map((name) => `Shader:    ${name}`),
    ...graphs.flatMap((graph) => [
      ...(isWhole ? [] : ['', `Graph:     ${graph.name}`]),
      `Operators: ${graph.operators.length} (${operatorCounts(graph)
        .map(([name, count]) => `${count} ${name}`)
        .join(', ')})`,
      `Weights:   ${formatBytes(graph.weightBytes)}`,
      ...(graph.execution ? describeExecution(graph, graph.execution) : []),
    ]),
  ];
}

function describeExecution(graph: GraphEntry, execution: Execution): string[] {
  const { ms, arenaBytes, kernels } = execution;
  const isTimed = ms !== undefined;
  const whole = [`Arena:     ${formatBytes(arenaBytes)}`, ...(isTimed ? [`Time:      ${shownMs(ms)}`] : [])];
  if (kernels.length === 0) return whole;
  const rows = heaviest(execution, LISTED_KERNELS).map(([index, kernel]) => {
    const kinds = kindsIn(graph, kernel).map(([name, count]) => (count > 1 ? `${name}×${count}` : name));
    const operators = kinds.slice(0, LISTED_OPERATORS).join(' ') + (kinds.length > LISTED_OPERATORS ? ' …' : '');
    const figures = isTimed
      ? [kernel.ms, kernel.floor?.ms].map(shownMs)
      : [kernel.operations.toLocaleString('en'), formatBytes(kernel.bytes)];
    return [String(index), ...figures, operators, locationOf(graph, kernel)];
  });
  const rest = isTimed ? `, whose floors add up to ${shownMs(floorsMs(execution))}. The slowest:` : '. The largest:';
  const header = ['#', ...(isTimed ? ['time', 'floor'] : ['operations', 'bytes']), 'operators', 'name'];
  return [
    ...whole,
    `Kernels:   ${kernels.length}${rest}`,
    ...tabulate([header, ...rows], [0, 1, 2]).map((line) => `  ${line}`),
  ];
}
