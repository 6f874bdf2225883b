/** An inspection as text for a terminal. */
import { sum } from '../../base/math.js';
import { formatBytes, formatMs, tabulate } from '../report.js';
import {
  type Execution,
  type GraphEntry,
  type Inspection,
  kindsIn,
  locationOf,
  operatorCounts,
  slowest,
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
  const whole = [`Arena:     ${formatBytes(arenaBytes)}`, `Time:      ${formatMs(ms)}`];
  if (kernels.length === 0) return whole;
  const rows = slowest(execution, LISTED_KERNELS).map(([index, kernel]) => {
    const kinds = kindsIn(graph, kernel).map(([name, count]) => (count > 1 ? `${name}×${count}` : name));
    const operators = kinds.slice(0, LISTED_OPERATORS).join(' ') + (kinds.length > LISTED_OPERATORS ? ' …' : '');
    return [String(index), formatMs(kernel.ms), formatMs(kernel.floor.ms), operators, locationOf(graph, kernel)];
  });
  return [
    ...whole,
    `Kernels:   ${kernels.length}, whose floors add up to ${formatMs(sum(kernels.map(({ floor }) => floor.ms)))}. The slowest:`,
    ...tabulate([['#', 'time', 'floor', 'operators', 'name'], ...rows], [0, 1, 2]).map((line) => `  ${line}`),
  ];
}
