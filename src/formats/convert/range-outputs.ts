/** Lets a graph report on its own values. */
import { elementCount } from '../../base/shape.js';
import type { Node, Value } from '../../graph/ir.js';
import type { NodeBuilder } from '../../graph/node-builder.js';

function reduceAll(b: NodeBuilder<Node>, op: 'REDUCE_MIN' | 'REDUCE_MAX', x: Value): Value {
  const row = b.reshape(x, [elementCount(x.type.shape)]);
  return b.apply(op, { axis: 0, nanMode: 'ignore' }, [row], { element: x.type.element, shape: [1] });
}

/** TOSA limits the length of a list of operands. */
function concatAll(b: NodeBuilder<Node>, parts: readonly Value[]): Value {
  const half = parts.length >> 1;
  if (parts.length <= 32) return b.concat(parts, 0);
  return b.concat([concatAll(b, parts.slice(0, half)), concatAll(b, parts.slice(half))], 0);
}

/** One vector with the least and then the greatest element of each value. The values must have one type. */
export function rangesOf(b: NodeBuilder<Node>, values: readonly Value[]): Value {
  return concatAll(
    b,
    values.flatMap((x) => [reduceAll(b, 'REDUCE_MIN', x), reduceAll(b, 'REDUCE_MAX', x)]),
  );
}
