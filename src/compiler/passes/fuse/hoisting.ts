/**
 * What follows from constants alone is hoisted: it is computed once, when the pipeline is set up. What grows on the way
 * is not. Narrow weights stay narrow on the device, and a mask is not stored, since kernels decode both as they read.
 */
import { sum } from '../../../base/math.js';
import { byteSize } from '../../../base/shape.js';
import { FixedValues } from '../../../graph/dataflow.js';
import type { Value } from '../../../graph/ir.js';
import { roleOf } from '../../schedule/operation-table.js';
import type { LoweredGraph } from '../../schedule/operation.js';

/** Growth by less than this factor, or to fewer bytes than these, is not worth work in every run. */
const GROWTH = 1.5;
const FEWEST_DECODED_BYTES = 128 << 10;
/** What follows from the inputs is never stored if it grows this much, as a mask does for 2,048 positions. */
const MASK_GROWTH = 64;
const FEWEST_MASK_BYTES = 4 << 20;

export interface Hoisting {
  readonly hoisted: Set<Value>;
  /** The results that are far larger than what they follow from, and so are computed by their readers. */
  readonly decoded: ReadonlySet<Value>;
}

function grownValues({ nodes }: LoweredGraph, fixed: FixedValues): Set<Value> {
  const grown = new Set<Value>();
  const leastBytes = new Map<Value, number>();
  for (const node of nodes) {
    const [result] = node.outputs;
    const role = roleOf(node);
    if (role !== 'view' && role !== 'pointwise') continue;
    const [growth, fewest] = fixed.has(result) ? [GROWTH, FEWEST_DECODED_BYTES] : [MASK_GROWTH, FEWEST_MASK_BYTES];
    const given = sum([...new Set(node.inputs)].map((input) => leastBytes.get(input) ?? byteSize(input.type)));
    const bytes = byteSize(result.type);
    const mayGrow = role === 'pointwise' || node.inputs.some((input) => grown.has(input));
    if (mayGrow && bytes > growth * given && bytes >= fewest) grown.add(result);
    const isSpread = node.op === 'TILE' && bytes >= FEWEST_MASK_BYTES;
    leastBytes.set(result, mayGrow || isSpread ? Math.min(bytes, given) : bytes);
  }
  return grown;
}

/** With `decodes` false, everything is hoisted. */
export function hoist(graph: LoweredGraph, decodes: boolean): Hoisting {
  const fixed = new FixedValues(graph.nodes);
  const decoded = decodes ? grownValues(graph, fixed) : new Set<Value>();
  const returned = new Set(graph.outputs);
  const hoisted = new Set<Value>();
  const neededOnce = new Set<Value>();
  for (const node of graph.nodes.toReversed()) {
    const [result] = node.outputs;
    if (neededOnce.has(result)) decoded.delete(result);
    if (!fixed.has(result) || decoded.has(result) || node.outputs.some((value) => returned.has(value))) continue;
    for (const value of node.outputs) hoisted.add(value);
    for (const input of node.inputs) neededOnce.add(input);
  }
  return { hoisted, decoded };
}
