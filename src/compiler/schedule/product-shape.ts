/**
 * Every convolution and MATMUL is the product of a `rows × depth` matrix of input windows, which is never built, with a
 * `depth × columns` matrix of weights.
 */
import type { ElementType } from '../../base/element.js';
import { elementCount, type Shape } from '../../base/shape.js';

const MOST_PATCH_TAPS = 81;
const MOST_PATCH_STEP = 4;
const MOST_VECTOR_ROWS = 4;

/**
 * A depthwise convolution or a pool that the product's kernel computes too, from results that it keeps in shared
 * memory. Tiles are then rectangles that overlap as the windows do.
 */
export interface Follower {
  /** The element type of the follower's input. */
  readonly element: ElementType;
  readonly kernel: Shape;
  readonly stride: Shape;
  readonly padBefore: Shape;
  readonly output: Shape;
}

/** All that the choice of a tiling depends on. The lists have one entry for each spatial axis. */
export interface ProductShape {
  readonly operand: ElementType;
  readonly accumulator: 'i32' | 'i48' | 'f32';
  readonly images: number;
  /** Each image has weights of its own, as in MATMUL. */
  readonly batched: boolean;
  /** Each group has `channels` of the input, weights of its own, and `columns` of the result. */
  readonly groups: number;
  readonly output: Shape;
  readonly kernel: Shape;
  readonly stride: Shape;
  readonly dilation: Shape;
  readonly channels: number;
  readonly columns: number;
  readonly follower?: Follower;
}

export function accumulatorFor(operand: ElementType): ProductShape['accumulator'] {
  return operand === 'i8' ? 'i32' : operand === 'i16' ? 'i48' : 'f32';
}

/** The length of each dot product. */
export function depthOf({ channels, kernel }: ProductShape): number {
  return channels * elementCount(kernel);
}

/** The rows that share one set of weights. */
export function rowsOf({ output, batched, images }: ProductShape): number {
  return elementCount(output) * (batched ? 1 : images);
}

/** Whether each row is one pixel of the input. */
export function isPointwise({ kernel, stride, groups }: ProductShape): boolean {
  return elementCount(kernel) * elementCount(stride) * groups === 1;
}

/** With so few rows, reading the weights is all the cost, and tiles would be mostly padding. */
export function hasFewRows(shape: ProductShape): boolean {
  return isPointwise(shape) && rowsOf(shape) <= MOST_VECTOR_ROWS;
}

/** Whether a tile can load the input under it once, and use it for every tap. */
export function admitsPatch({ kernel, stride, dilation, batched }: ProductShape): boolean {
  const taps = elementCount(kernel);
  const isDense = kernel.every(
    (extent, axis) => stride[axis] <= Math.min(extent, MOST_PATCH_STEP) && dilation[axis] <= MOST_PATCH_STEP,
  );
  return kernel.length === 2 && !batched && taps > 1 && taps <= MOST_PATCH_TAPS && isDense;
}
