/** Lowered graphs and groups as text, for dumps and tests. */
import { formatType } from '../../base/shape.js';
import type { Value } from '../../graph/ir.js';
import { isLiteral, literalValue } from '../../graph/node-builder.js';
import { formatAttributes, printGraph } from '../../graph/print.js';
import type { Form, TiledGroup } from './form.js';
import type { Group } from './group.js';
import { rowOf } from './operation-table.js';
import type { LoweredGraph } from './operation.js';
import { formatTiling } from './spelling.js';

export function printLowered(graph: LoweredGraph): string {
  return printGraph(graph, (node) => rowOf(node).print(node));
}

function formatForm(form: Form): string {
  if (form.kind === 'tiles' || form.kind === 'teams') {
    const tiling = form.product ? ` ${formatTiling(form.product.tiling)}` : '';
    return form.kind === 'tiles'
      ? `tiles${tiling}`
      : `teams of ${form.teams.map(({ size }) => size).join(', ')}${tiling}`;
  }
  if (form.kind === 'attention') {
    const { engine, threads, rows, chunk, chunks, parts } = form;
    return `attention ${form.isLazy ? 'lazy ' : ''}${engine}${formatAttributes({ threads, rows, chunk, chunks, parts })}`;
  }
  if ('products' in form) return `${form.kind} ${form.products.map(({ tiling }) => formatTiling(tiling)).join(', ')}`;
  if (form.kind === 'packing') return `${form.walk ? 'shared ' : ''}packing${form.unit ? ' in lane order' : ''}`;
  const { kind, ...choices } = form;
  return kind + formatAttributes(choices);
}

/** Each list of groups shares a heading, which `headingOf` gives for its position. */
export function printGroups(
  lists: readonly (readonly (Group | TiledGroup)[])[],
  headingOf: (position: number) => string = () => '',
): string {
  const labels = new Map<Value, string>();
  const label = (value: Value): string => {
    if (isLiteral(value)) return String(literalValue(value));
    if (!labels.has(value)) labels.set(value, `%${labels.size}`);
    return labels.get(value)!;
  };
  const typed = (values: readonly Value[]): string =>
    values.map((value) => `${label(value)}: ${formatType(value.type)}`).join(', ');
  const lines = lists.flatMap((groups, position) =>
    groups.flatMap((group) => [
      `${headingOf(position)}${group.constant ? 'set-up ' : ''}kernel(${typed(group.inputs)})${'form' in group ? ` as ${formatForm(group.form)}` : ''}`,
      ...group.stages.flatMap(({ kind, nodes }) => [
        `  ${kind}:`,
        ...nodes.map(
          (node) =>
            `    ${typed(node.outputs)} = ${node.op}(${node.inputs.map(label).join(', ')})${rowOf(node).print(node)}`,
        ),
      ]),
      `  store ${group.outputs.map(label).join(', ')}`,
    ]),
  );
  return [...lines, ''].join('\n');
}
