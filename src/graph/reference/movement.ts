/** Operators that move elements without changing them. GATHER and SCATTER clamp indices that are out of range. */
import { sum } from '../../base/math.js';
import { packedStrides, type Shape } from '../../base/shape.js';
import { forEachOffset, readStrided } from './indexing.js';
import { outputType, zeros, type DenseTensor, type Evaluators } from './evaluator.js';
import { clamp } from './scalar.js';

type Movement = 'CONCAT' | 'PAD' | 'RESHAPE' | 'REVERSE' | 'SLICE' | 'TILE' | 'TRANSPOSE' | 'GATHER' | 'SCATTER';

function offsetOf(shape: Shape, position: readonly number[]): number {
  return sum(packedStrides(shape).map((stride, axis) => stride * position[axis]));
}

/** Copies `block` into a larger tensor, with its first element at offset `start`. */
function paste(target: Float64Array, shape: Shape, block: DenseTensor, start: number): void {
  forEachOffset(block.shape, packedStrides(shape), start, (offset, index) => (target[offset] = block.values[index]));
}

/** Calls `visit` with the offset of each index's own row, and of the row of `table` that the index names. */
function forEachIndexedRow(table: Shape, indices: DenseTensor, visit: (own: number, named: number) => void): void {
  const [, rows, channels] = table;
  indices.values.forEach((row, at) => {
    const batch = Math.floor(at / indices.shape[1]);
    visit(at * channels, (batch * rows + clamp(row, 0, rows - 1)) * channels);
  });
}

export const MOVEMENT_EVALUATORS: Evaluators<Movement> = {
  CONCAT(node, inputs) {
    const { axis } = node.attributes;
    const { shape } = outputType(node);
    const result = zeros(shape);
    let start = 0;
    for (const input of inputs) {
      paste(result, shape, input, start);
      start += input.shape[axis] * packedStrides(shape)[axis];
    }
    return [result];
  },

  PAD(node, [input]) {
    const { padding, value } = node.attributes;
    const { shape } = outputType(node);
    const before = shape.map((_, axis) => padding[2 * axis]);
    const result = zeros(shape).fill(value);
    paste(result, shape, input, offsetOf(shape, before));
    return [result];
  },

  RESHAPE: (_, [input]) => [input.values],

  REVERSE({ attributes: { axis } }, [{ shape, values }]) {
    const strides = packedStrides(shape);
    const last = (shape[axis] - 1) * strides[axis];
    strides[axis] *= -1;
    return [readStrided(values, shape, strides, last)];
  },

  SLICE: (node, [{ shape, values }]) => [
    readStrided(values, outputType(node).shape, packedStrides(shape), offsetOf(shape, node.attributes.start)),
  ],

  TILE({ attributes: { multiples } }, [{ shape, values }]) {
    // Each axis becomes two: the repeat, which does not move through the input, and the position within it.
    const repeated = shape.flatMap((extent, axis) => [multiples[axis], extent]);
    const strides = packedStrides(shape).flatMap((stride) => [0, stride]);
    return [readStrided(values, repeated, strides)];
  },

  TRANSPOSE(node, [{ shape, values }]) {
    const strides = packedStrides(shape);
    const permuted = node.attributes.perms.map((axis) => strides[axis]);
    return [readStrided(values, outputType(node).shape, permuted)];
  },

  GATHER(node, [{ shape, values }, indices]) {
    const result = zeros(outputType(node).shape);
    forEachIndexedRow(shape, indices, (own, named) => result.set(values.subarray(named, named + shape[2]), own));
    return [result];
  },

  SCATTER(_, [{ shape, values }, indices, updates]) {
    const result = values.slice();
    forEachIndexedRow(shape, indices, (own, named) => result.set(updates.values.subarray(own, own + shape[2]), named));
    return [result];
  },
};
