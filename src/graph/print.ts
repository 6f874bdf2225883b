/** Graphs as text, for dumps, tests and messages. */
import { formatType } from '../base/shape.js';
import type { AnyNode, Dataflow, Value } from './ir.js';

function formatAttribute(value: unknown): string {
  if (typeof value === 'object') return JSON.stringify(value);
  return Object.is(value, -0) ? '-0' : String(value);
}

/** Spells attributes, as in ` {axis=1 nanMode=ignore}`. It gives an empty string where there are none. */
export function formatAttributes(attributes: object = {}): string {
  const entries = Object.entries(attributes)
    .filter(([, value]) => value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  if (entries.length === 0) return '';
  return ` {${entries.map(([key, value]) => `${key}=${formatAttribute(value)}`).join(' ')}}`;
}

/** One line per input, constant and operator. Values are numbered in order, so equal graphs print equally. */
export function printGraph<N extends AnyNode>(
  graph: Dataflow<N>,
  describe: (node: N) => string = (node) => formatAttributes(node.attributes),
): string {
  const lines: string[] = [];
  const labels = new Map<Value, string>();

  function define(value: Value): string {
    const label = `%${labels.size}`;
    labels.set(value, label);
    return `${label}: ${formatType(value.type)}`;
  }

  function declare(value: Value, what: string): void {
    lines.push(`${define(value)} = ${what}${value.name === undefined ? '' : ` ${JSON.stringify(value.name)}`}`);
  }

  function use(value: Value): string {
    if (value.constant !== undefined && !labels.has(value)) {
      declare(value, value.constant.id === undefined ? 'constant' : `constant #${value.constant.id}`);
    }
    return labels.get(value) ?? '%undefined';
  }

  for (const input of graph.inputs) declare(input, 'input');
  for (const node of graph.nodes) {
    const inputs = node.inputs.map(use).join(', ');
    lines.push(`${node.outputs.map(define).join(', ')} = ${node.op}(${inputs})${describe(node)}`);
  }
  const outputs = graph.outputs.map(use).join(', ');
  return [...lines, `return ${outputs}`, ''].join('\n');
}
