/** Splits a very long reduction in two, so that many workgroups share it and no thread loops for long. */
import { integerRange, isFloat, isInteger } from '../../../base/element.js';
import { ceilDiv } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { Value } from '../../../graph/ir.js';
import type { Machine } from '../../schedule/machine.js';
import type { ReductionNode } from '../../schedule/operation.js';
import type { Rewriter } from './rewriter.js';

const LONG_ROW = 16384;
const CHUNK = 2048;
const TEAM = 256;

/** An element that does not change the result. */
function neutralElement(node: ReductionNode): number {
  const { element } = node.inputs[0].type;
  if (node.op === 'REDUCE_MAX' || node.op === 'REDUCE_MIN') {
    const isMax = node.op === 'REDUCE_MAX';
    if (isInteger(element)) return integerRange(element)[isMax ? 0 : 1];
    return node.attributes.nanMode === 'ignore' ? NaN : isMax ? -Infinity : Infinity;
  }
  return node.op === 'REDUCE_PRODUCT' || node.op === 'REDUCE_ALL' ? 1 : 0;
}

export function isTooLong(node: ReductionNode, machine: Machine): boolean {
  const length = node.inputs[0].type.shape[node.attributes.axis];
  const fillsDevice = elementCount(node.outputs[0].type.shape) * TEAM >= machine.threadsToFill;
  return length > (machine.style === 'gpu' && fillsDevice ? LONG_ROW * 64 : LONG_ROW);
}

export function splitReduction(r: Rewriter, node: ReductionNode, machine: Machine): Value {
  const { axis } = node.attributes;
  const { element, shape } = node.inputs[0].type;
  const along = (...extents: number[]): number[] => [...shape.slice(0, axis), ...extents, ...shape.slice(axis + 1)];
  const chunks = ceilDiv(shape[axis], CHUNK);
  // Partial results of narrow floats keep full precision.
  const wide = isFloat(element) ? 'f32' : element;

  const padded = r.padTo(node.inputs[0], along(chunks * CHUNK), neutralElement(node));
  const split = r.cast(r.reshape(padded, along(chunks, CHUNK)), wide);
  const partial = r.apply(node.op, { ...node.attributes, axis: axis + 1 }, [split], {
    element: wide,
    shape: along(chunks, 1),
  });
  const total: Value = { type: { element: wide, shape: along(1) } };
  const rest: ReductionNode = { ...node, inputs: [r.reshape(partial, along(chunks))], outputs: [total] };
  if (isTooLong(rest, machine)) return r.cast(splitReduction(r, rest, machine), element);
  r.add(rest);
  return r.cast(total, element);
}
