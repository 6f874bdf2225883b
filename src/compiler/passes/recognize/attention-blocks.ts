/**
 * Attention that no single kernel serves takes its queries a block at a time, so that only one block's scores are in
 * memory. A CPU gains by that too, as they then stay in its caches.
 */
import { ceilDiv, range, sum } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { Value } from '../../../graph/ir.js';
import { attentionShape, MOST_STORED_SCORES } from '../../schedule/attention.js';
import type { Machine } from '../../schedule/machine.js';
import type { AttentionNode, Operation } from '../../schedule/operation.js';
import type { Lowerer } from '../context.js';

/** Past `MOST_STORED_SCORES`, blocks grow with the operands, which keeps their number linear in the length. */
const SCORES_FOR_EACH_ELEMENT = 2;
/** Tiles divide this many rows evenly. */
const ROW_STEP = 32;

/** `x` again, but only once `earlier` is there. Without that, the blocks would all run side by side. */
function after(b: Lowerer, x: Value, earlier: Value): Value {
  const isSet = b.cast(b.slice(earlier, [0, 0, 0], [1, 1, 1]), 'bool');
  return b.elementwise('SELECT', {}, [isSet, x, x]);
}

/** The result for some of the queries, which start at `first`. */
function attendBlock(b: Lowerer, node: AttentionNode, queries: Value, first: number): Value {
  const { program, zeroPoints } = node.attributes;
  const [, keys, values, ...operands] = node.inputs;
  const rows = queries.type.shape[1];
  const typeOf = ({ type }: Value): Value['type'] => ({ ...type, shape: type.shape.with(1, rows) });
  const [scores, ...placeholders] = program.inputs;
  const factors = [queries, b.transpose(keys, [0, 2, 1])];
  const copies = new Map([
    [scores, b.apply('MATMUL', { aZp: zeroPoints.queries, bZp: zeroPoints.keys }, factors, typeOf(scores))],
  ]);
  operands.forEach((operand, at) => {
    const hasRows = operand.type.shape.length === 3;
    copies.set(placeholders[at], hasRows ? b.sliceAxis(operand, 1, first, rows) : operand);
  });
  for (const step of program.nodes) {
    const inputs = step.inputs.map((input) => copies.get(input) ?? input);
    copies.set(
      step.outputs[0],
      b.add({ ...step, inputs, outputs: [{ type: typeOf(step.outputs[0]) }] } as Operation)[0],
    );
  }
  const mixing = { aZp: zeroPoints.weights, bZp: zeroPoints.values };
  return b.apply('MATMUL', mixing, [copies.get(program.outputs[0])!, values], typeOf(node.outputs[0]));
}

/** The result of attention from separate products. Undefined where one block would hold all the queries. */
export function attendInBlocks(b: Lowerer, node: AttentionNode, { style }: Machine): Value | undefined {
  const { batches, queries, keys } = attentionShape(node);
  const elements = sum(node.inputs.slice(0, 3).map(({ type }) => elementCount(type.shape)));
  const count = ceilDiv(
    batches * queries * keys,
    Math.max(MOST_STORED_SCORES[style], SCORES_FOR_EACH_ELEMENT * elements),
  );
  const rows = ceilDiv(ceilDiv(queries, count), ROW_STEP) * ROW_STEP;
  if (rows >= queries) return undefined;
  b.location = node.location;
  const blocks: Value[] = [];
  for (const first of range(ceilDiv(queries, rows)).map((block) => block * rows)) {
    const own = b.sliceAxis(node.inputs[0], 1, first, Math.min(rows, queries - first));
    blocks.push(attendBlock(b, node, first > 0 ? after(b, own, blocks[blocks.length - 1]) : own, first));
  }
  return b.concat(blocks, 1);
}
