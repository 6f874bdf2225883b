/** Convolutions and MATMUL. Sums are kept in doubles, which is exact for integers and outdoes any float accumulator. */
import { range } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import type { Convolution } from '../attributes.js';
import type { NodeOf } from '../ir.js';
import { forEachWindow, readStrided, type Window } from './indexing.js';
import { outputType, zeros, type DenseTensor, type Evaluators } from './evaluator.js';

type DenseConvolution = 'CONV2D' | 'CONV3D' | 'TRANSPOSE_CONV2D';

function centred(operand: DenseTensor, zeroPoint: number): Float64Array {
  return zeroPoint === 0 ? operand.values : operand.values.map((value) => value - zeroPoint);
}

/** The two sides of many dot products, and the length of each. */
interface Factors {
  readonly x: Float64Array;
  readonly w: Float64Array;
  readonly depth: number;
  /** The rows of `w`: how many there are, and how far apart. */
  readonly filters: number;
  readonly filterSize: number;
}

/** Where a row of `x` starts, and where its products with all the filters go. */
interface Row {
  readonly source: number;
  readonly target: number;
}

/** Rows that meet each filter while it is in the cache. */
const ROWS_AT_ONCE = 32;

function addFour(sums: Float64Array, at: number, width: number, a: number, b: number, c: number, d: number): void {
  sums[at] += a;
  if (width > 1) sums[at + 1] += b;
  if (width > 2) sums[at + 2] += c;
  if (width > 3) sums[at + 3] += d;
}

/**
 * Adds the dot product of each row with each filter to `sums`. Nearly all of a model's time goes here, and working on
 * two rows and four filters at once loads each element a third as often. Past the end, the last one is repeated.
 */
function addProducts(sums: Float64Array, factors: Factors, firstWeight: number, rows: readonly Row[]): void {
  const { x, w, depth, filters, filterSize } = factors;
  for (let filter = 0; filter < filters; filter += 4) {
    const width = Math.min(filters - filter, 4);
    const w0 = firstWeight + filter * filterSize;
    const w1 = w0 + Math.min(1, width - 1) * filterSize;
    const w2 = w0 + Math.min(2, width - 1) * filterSize;
    const w3 = w0 + (width - 1) * filterSize;
    for (let row = 0; row < rows.length; row += 2) {
      const upper = rows[row];
      const lower = rows[Math.min(row + 1, rows.length - 1)];
      // prettier-ignore
      let a0 = 0, a1 = 0, a2 = 0, a3 = 0, b0 = 0, b1 = 0, b2 = 0, b3 = 0;
      for (let i = 0, atA = upper.source, atB = lower.source; i < depth; i++) {
        // prettier-ignore
        const a = x[atA++], b = x[atB++], v0 = w[w0 + i], v1 = w[w1 + i], v2 = w[w2 + i], v3 = w[w3 + i];
        a0 += a * v0;
        a1 += a * v1;
        a2 += a * v2;
        a3 += a * v3;
        b0 += b * v0;
        b1 += b * v1;
        b2 += b * v2;
        b3 += b * v3;
      }
      addFour(sums, upper.target + filter, width, a0, a1, a2, a3);
      if (lower !== upper) addFour(sums, lower.target + filter, width, b0, b1, b2, b3);
    }
  }
}

function addBias(sums: Float64Array, { values: bias }: DenseTensor): Float64Array {
  for (let i = 0; i < sums.length; i++) sums[i] += bias[i % bias.length];
  return sums;
}

function forwardSource({ pad, stride, dilation }: Convolution): Window['source'] {
  return (axis, output, kernel) => output * stride[axis] - pad[2 * axis] + kernel * dilation[axis];
}

/** Weights are [output channel, ...kernel, input channel]. */
function convolve(
  node: NodeOf<DenseConvolution>,
  [input, weight, bias]: readonly DenseTensor[],
  source: Window['source'],
): Float64Array[] {
  const x = centred(input, node.attributes.inputZp);
  const w = centred(weight, node.attributes.weightZp);
  const output = outputType(node).shape;
  const filters = weight.shape[0];
  const kernel = weight.shape.slice(1, -1);
  const depth = input.shape[input.shape.length - 1];
  const filterSize = elementCount(kernel) * depth;
  const sums = zeros(output);
  const factors = { x, w, depth, filters, filterSize };
  // For each pixel of the kernel, the rows that wait to meet it.
  const waiting: Row[][] = [];
  forEachWindow({ input: input.shape, output, kernel, source }, (pixel, taps) => {
    for (const { inputPixel, kernelPixel } of taps) {
      const rows = (waiting[kernelPixel] ??= []);
      rows.push({ source: inputPixel * depth, target: pixel * filters });
      if (rows.length === ROWS_AT_ONCE) addProducts(sums, factors, kernelPixel * depth, rows.splice(0));
    }
  });
  waiting.forEach((rows, kernelPixel) => addProducts(sums, factors, kernelPixel * depth, rows));
  return [addBias(sums, bias)];
}

/** Weights are [height, width, input channel, multiplier]. */
function convolveDepthwise(
  node: NodeOf<'DEPTHWISE_CONV2D'>,
  [input, weight, bias]: readonly DenseTensor[],
): Float64Array[] {
  const x = centred(input, node.attributes.inputZp);
  const w = centred(weight, node.attributes.weightZp);
  const output = outputType(node).shape;
  const [height, width, depth, multiplier] = weight.shape;
  const filters = depth * multiplier;
  const sums = zeros(output);
  const window = { input: input.shape, output, kernel: [height, width], source: forwardSource(node.attributes) };
  forEachWindow(window, (pixel, taps) => {
    for (const { inputPixel, kernelPixel } of taps) {
      for (let channel = 0, filter = 0; channel < depth; channel++) {
        const value = x[inputPixel * depth + channel];
        for (let m = 0; m < multiplier; m++, filter++) {
          sums[pixel * filters + filter] += value * w[kernelPixel * filters + filter];
        }
      }
    }
  });
  return [addBias(sums, bias)];
}

function multiplyMatrices(node: NodeOf<'MATMUL'>, [left, right]: readonly DenseTensor[]): Float64Array[] {
  const [batches, rows, depth] = left.shape;
  const columns = right.shape[2];
  const a = centred(left, node.attributes.aZp);
  const b = readStrided(centred(right, node.attributes.bZp), [batches, columns, depth], [depth * columns, 1, columns]);
  const sums = zeros([batches, rows, columns]);
  const factors = { x: a, w: b, depth, filters: columns, filterSize: depth };
  for (let batch = 0; batch < batches; batch++) {
    const all = range(rows).map((row) => batch * rows + row);
    const waiting = all.map((row) => ({ source: row * depth, target: row * columns }));
    for (let first = 0; first < rows; first += ROWS_AT_ONCE) {
      addProducts(sums, factors, batch * columns * depth, waiting.slice(first, first + ROWS_AT_ONCE));
    }
  }
  return [sums];
}

export const DOT_PRODUCT_EVALUATORS: Evaluators<DenseConvolution | 'DEPTHWISE_CONV2D' | 'MATMUL'> = {
  CONV2D: (node, inputs) => convolve(node, inputs, forwardSource(node.attributes)),
  CONV3D: (node, inputs) => convolve(node, inputs, forwardSource(node.attributes)),
  TRANSPOSE_CONV2D: (node, inputs) => {
    const { outPad, stride } = node.attributes;
    return convolve(node, inputs, (axis, output, kernel) => (output - outPad[2 * axis] - kernel) / stride[axis]);
  },
  DEPTHWISE_CONV2D: convolveDepthwise,
  MATMUL: multiplyMatrices,
};
