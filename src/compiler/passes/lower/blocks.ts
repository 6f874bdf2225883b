/**
 * A convolution with very few channels or columns leaves most of a fragment empty. Seen over blocks of pixels it has
 * more of both: the block's pixels are channels of the input, and its results are columns.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, range } from '../../../base/math.js';
import { sameShape, type Shape } from '../../../base/shape.js';
import type { Value } from '../../../graph/ir.js';
import { movesInnermostAxis } from '../../schedule/operation.js';
import { matrixShapeFor } from '../../schedule/tiling.js';
import type { Lowerer, PassContext } from '../context.js';
import { spreadVector, stackRows } from '../joining.js';
import { type DotProducts, lowerProduct, shapeOf } from './product.js';

const FEW_CHANNELS = 4;
const STEM_KERNEL = 5;
const MOST_BLOCKED_RESULTS = 4;
/** Blocks leave fewer tiles, so a smaller image is better off without them. */
const FEWEST_PIXELS = 128 * 128;

/** Whether each channel of `x` lies in a plane of its own, as in the NCHW input of a model. */
function isPlanar(b: Lowerer, x: Value): boolean {
  const node = b.producerOf(x);
  if (node?.op === 'REMAP' || node?.op === 'PAD' || node?.op === 'CAST') return isPlanar(b, node.inputs[0]);
  return node !== undefined && movesInnermostAxis(node);
}

/** An unstrided convolution over blocks, each of which gives `results` neighbouring pixels of a line. */
function lowerInBlocks(b: Lowerer, dots: DotProducts, results: number): Value {
  const [blockY, blockX] = [dots.stride[0], dots.stride[1] * results];
  const [, columns, kernelY, kernelX, channels] = dots.weights.type.shape;
  const [images, outputY, outputX] = dots.result.shape;
  const [tapsY, tapsX] = [ceilDiv(kernelY, blockY), ceilDiv(kernelX + blockX - dots.stride[1], blockX)];
  const [across, depth] = [ceilDiv(outputX, results), blockY * blockX * channels];
  // Whatever lies side by side in memory stays so within a block.
  const order = isPlanar(b, dots.x) ? [0, 1, 3, 5, 2, 4] : [0, 1, 3, 2, 4, 5];
  const blocked = (value: Value, height: number, width: number, fill: number, before: Shape): Value => {
    const [count] = value.type.shape;
    const padded = b.padTo(value, [count, height * blockY, width * blockX, channels], fill, before);
    const split = b.reshape(padded, [count, height, blockY, width, blockX, channels]);
    return b.reshape(b.transpose(split, order), [count, height, width, depth]);
  };
  const filters = b.reshape(dots.weights, [columns, kernelY, kernelX, channels]);
  const shifted = range(results).map((i) =>
    blocked(filters, tapsY, tapsX, dots.weightZp, [0, 0, i * dots.stride[1], 0]),
  );
  const y = lowerProduct(b, {
    ...dots,
    x: blocked(dots.x, outputY + tapsY - 1, across + tapsX - 1, dots.inputZp, [0, ...dots.padBefore, 0]),
    weights: b.reshape(b.concat(shifted, 0), [1, results * columns, tapsY, tapsX, depth]),
    bias:
      results > 1 && dots.bias
        ? stackRows(b, new Array<Value>(results).fill(spreadVector(b, dots.bias, columns)))
        : dots.bias,
    padBefore: [0, 0],
    stride: [1, 1],
    result: { ...dots.result, shape: [images, outputY, across, results * columns] },
  });
  return b.sliceAxis(b.reshape(y, [images, outputY, across * results, columns]), 2, 0, outputX);
}

/** The results in a block, or 0 where blocks would not pay. */
function resultsInABlock(dots: DotProducts, { machine }: PassContext): number {
  const shape = shapeOf(dots);
  const { kernel, stride, dilation, channels, columns, output, operand } = shape;
  if (kernel.length !== 2 || dilation.some((step) => step > 1)) return 0;
  if (stride.some((step) => step > 1)) {
    const isStem = stride.every((step) => step === 2) && Math.min(...kernel) >= STEM_KERNEL;
    return channels <= FEW_CHANNELS && (isStem || sameShape(kernel, stride)) ? 1 : 0;
  }
  const unit = matrixShapeFor(shape, machine.device);
  if (!unit || kernel[1] < 3 || output[0] * output[1] < FEWEST_PIXELS) return 0;
  const fitting = (room: number): number =>
    Math.min(2 ** Math.floor(Math.log2(room)), MOST_BLOCKED_RESULTS * (2 / ELEMENT_BYTES[operand]));
  if (channels <= FEW_CHANNELS) return fitting(unit.k / channels);
  return 2 * columns <= unit.n ? Math.min(fitting(unit.n / columns), MOST_BLOCKED_RESULTS) : 0;
}

/** Undefined where the convolution is better as it is. Blocks widen the kernel with zero weights, which must be allowed. */
export function tryBlocks(b: Lowerer, dots: DotProducts, context: PassContext): Value | undefined {
  const results = context.machine.style === 'gpu' ? resultsInABlock(dots, context) : 0;
  return results > 0 ? lowerInBlocks(b, dots, results) : undefined;
}
