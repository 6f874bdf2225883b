/** Convolutions and MATMUL. Sums are kept in doubles, which is exact for integers and outdoes any float accumulator. */
import { elementCount } from '../base/shape.js';
import type { Convolution } from '../graph/attributes.js';
import type { NodeOf } from '../graph/ir.js';
import { forEachWindow, readStrided, type Window } from './indexing.js';
import { outputType, zeros, type Operand, type Rules } from './rule.js';

type DenseConvolution = 'CONV2D' | 'CONV3D' | 'TRANSPOSE_CONV2D';

function centred(operand: Operand, zeroPoint: number): Float64Array {
  return zeroPoint === 0 ? operand.values : operand.values.map((value) => value - zeroPoint);
}

function dot(a: Float64Array, aStart: number, b: Float64Array, bStart: number, length: number): number {
  let total = 0;
  for (let i = 0; i < length; i++) total += a[aStart + i] * b[bStart + i];
  return total;
}

function addBias(sums: Float64Array, { values: bias }: Operand): Float64Array {
  return sums.map((total, index) => total + bias[index % bias.length]);
}

function forwardSource({ pad, stride, dilation }: Convolution): Window['source'] {
  return (axis, output, kernel) => output * stride[axis] - pad[2 * axis] + kernel * dilation[axis];
}

/** Weights are [output channel, ...kernel, input channel]. */
function convolve(
  node: NodeOf<DenseConvolution>,
  [input, weight, bias]: readonly Operand[],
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
  forEachWindow({ input: input.shape, output, kernel, source }, (pixel, taps) => {
    for (const { inputPixel, kernelPixel } of taps) {
      for (let filter = 0; filter < filters; filter++) {
        sums[pixel * filters + filter] += dot(
          x,
          inputPixel * depth,
          w,
          filter * filterSize + kernelPixel * depth,
          depth,
        );
      }
    }
  });
  return [addBias(sums, bias)];
}

/** Weights are [height, width, input channel, multiplier]. */
function convolveDepthwise(
  node: NodeOf<'DEPTHWISE_CONV2D'>,
  [input, weight, bias]: readonly Operand[],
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
      for (let filter = 0; filter < filters; filter++) {
        const channel = Math.floor(filter / multiplier);
        sums[pixel * filters + filter] += x[inputPixel * depth + channel] * w[kernelPixel * filters + filter];
      }
    }
  });
  return [addBias(sums, bias)];
}

function multiplyMatrices(node: NodeOf<'MATMUL'>, [left, right]: readonly Operand[]): Float64Array[] {
  const [batches, rows, depth] = left.shape;
  const columns = right.shape[2];
  const a = centred(left, node.attributes.aZp);
  const b = readStrided(centred(right, node.attributes.bZp), [batches, columns, depth], [depth * columns, 1, columns]);
  const sums = zeros([batches, rows, columns]);
  for (let row = 0; row < batches * rows; row++) {
    const firstColumn = Math.floor(row / rows) * columns;
    for (let column = 0; column < columns; column++) {
      sums[row * columns + column] = dot(a, row * depth, b, (firstColumn + column) * depth, depth);
    }
  }
  return [sums];
}

export const DOT_PRODUCT_RULES: Rules<DenseConvolution | 'DEPTHWISE_CONV2D' | 'MATMUL'> = {
  CONV2D: (node, inputs) => convolve(node, inputs, forwardSource(node.attributes)),
  CONV3D: (node, inputs) => convolve(node, inputs, forwardSource(node.attributes)),
  TRANSPOSE_CONV2D: (node, inputs) => {
    const { outPad, stride } = node.attributes;
    return convolve(node, inputs, (axis, output, kernel) => (output - outPad[2 * axis] - kernel) / stride[axis]);
  },
  DEPTHWISE_CONV2D: convolveDepthwise,
  MATMUL: multiplyMatrices,
};
