/** The three ways in which the reference walks a tensor: by strides, along one axis, and by sliding windows. */
import { range } from '../../base/math.js';
import { elementCount, packedStrides, type Shape } from '../../base/shape.js';
import { zeros, type DenseTensor } from './evaluator.js';

/** Calls `visit` for each position of `shape` in row-major order, with `start + position · strides`. */
export function forEachOffset(
  shape: Shape,
  strides: readonly number[],
  start: number,
  visit: (offset: number, index: number) => void,
): void {
  let index = 0;
  const walk = (axis: number, offset: number): void => {
    if (axis === shape.length) visit(offset, index++);
    else for (let i = 0; i < shape[axis]; i++) walk(axis + 1, offset + i * strides[axis]);
  };
  walk(0, start);
}

export function readStrided(
  values: Float64Array,
  shape: Shape,
  strides: readonly number[],
  start: number = 0,
): Float64Array {
  const result = zeros(shape);
  forEachOffset(shape, strides, start, (offset, index) => (result[index] = values[offset]));
  return result;
}

export function broadcastTo(shape: Shape, input: DenseTensor): Float64Array {
  if (input.values.length === elementCount(shape)) return input.values;
  const strides = packedStrides(input.shape).map((stride, axis) => (input.shape[axis] === 1 ? 0 : stride));
  return readStrided(input.values, shape, strides);
}

/** Calls `visit` for each line along `axis`, with the offset of its first element and the step to its next. */
export function forEachLine(
  shape: Shape,
  axis: number,
  visit: (start: number, step: number, index: number) => void,
): void {
  const strides = packedStrides(shape);
  const others = shape.map((extent, at) => (at === axis ? 1 : extent));
  forEachOffset(others, strides, 0, (start, index) => visit(start, strides[axis], index));
}

/** One element of a window that lies inside the input. Both are row-major indices that leave out channels. */
export interface Tap {
  readonly inputPixel: number;
  readonly kernelPixel: number;
}

export interface Window {
  /** Batch, spatial axes, channels. */
  readonly input: Shape;
  readonly output: Shape;
  readonly kernel: Shape;
  /** The input coordinate that an output coordinate reads at a kernel coordinate. A fraction reads nothing. */
  readonly source: (axis: number, output: number, kernel: number) => number;
}

/** Calls `visit` for each output pixel with its taps, leaving out those that fall on padding. */
export function forEachWindow(window: Window, visit: (outputPixel: number, taps: readonly Tap[]) => void): void {
  const { input, output, kernel, source } = window;
  let outputPixel = 0;
  const walk = (axis: number, outerTaps: readonly Tap[]): void => {
    if (axis === kernel.length) return visit(outputPixel++, outerTaps);
    const extent = input[axis + 1];
    for (let position = 0; position < output[axis + 1]; position++) {
      const taps: Tap[] = [];
      for (const { inputPixel, kernelPixel } of outerTaps) {
        for (let k = 0; k < kernel[axis]; k++) {
          const at = source(axis, position, k);
          if (!Number.isInteger(at) || at < 0 || at >= extent) continue;
          taps.push({ inputPixel: inputPixel * extent + at, kernelPixel: kernelPixel * kernel[axis] + k });
        }
      }
      walk(axis + 1, taps);
    }
  };
  for (const batch of range(input[0])) walk(0, [{ inputPixel: batch, kernelPixel: 0 }]);
}
