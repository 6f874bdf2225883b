/** Scheduled groups as text, for dumps and tests. */
import { formatType } from '../../base/shape.js';
import type { Value } from '../../graph/ir.js';
import { formatAttributes } from '../../graph/print.js';
import type { Group } from './group.js';
import { isLiteral, type Operation } from './operation.js';
import { formatTiling, productKey } from './spelling.js';

function attributesOf(node: Operation): string {
  if (node.op === 'ATTENTION') return ` {scale=${node.attributes.scale} biasScale=${node.attributes.biasScale}}`;
  if (node.op !== 'PRODUCT') return formatAttributes(node.attributes);
  return ` {${productKey(node.attributes.shape)}: ${formatTiling(node.attributes.tiling)}}`;
}

export function printWaves(waves: readonly (readonly Group[])[]): string {
  const labels = new Map<Value, string>();
  const label = (value: Value): string => {
    if (isLiteral(value)) return 'literal';
    if (!labels.has(value)) labels.set(value, `%${labels.size}`);
    return labels.get(value)!;
  };
  const typed = (values: readonly Value[]): string =>
    values.map((value) => `${label(value)}: ${formatType(value.type)}`).join(', ');
  const lines = waves.flatMap((groups, wave) =>
    groups.flatMap(({ inputs, nodes }) => [
      `wave ${wave}: kernel(${typed(inputs)})`,
      ...nodes.map(
        (node) => `  ${typed(node.outputs)} = ${node.op}(${node.inputs.map(label).join(', ')})${attributesOf(node)}`,
      ),
    ]),
  );
  return [...lines, ''].join('\n');
}
