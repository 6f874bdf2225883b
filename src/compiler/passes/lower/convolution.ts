/** States each convolution and MATMUL as plain dot products, with views where its own form would waste work. */
import { isFloat } from '../../../base/element.js';
import { ceilDiv } from '../../../base/math.js';
import type { Shape } from '../../../base/shape.js';
import type { Node, Value } from '../../../graph/ir.js';
import type { DepthwiseNode } from '../../schedule/operation.js';
import type { Follower } from '../../schedule/tiling.js';
import { type DotProducts, lowerProduct, type TileChooser } from './product.js';
import type { Rewriter } from './rewriter.js';

const STEM_CHANNELS = 4;
const STEM_KERNEL = 5;

function leadingPads(pad: Shape): number[] {
  return pad.filter((_, i) => i % 2 === 0);
}

/**
 * Whether a kernel may be widened with zero weights. They would spread an infinity to outputs that do not
 * depend on it, which TOSA permits unless the error bound is local.
 */
function mayWidenKernel({ attributes, inputs }: Node<'CONV2D' | 'CONV3D' | 'TRANSPOSE_CONV2D'>): boolean {
  return !attributes.localBound || !isFloat(inputs[0].type.element);
}

/** A strided convolution as an unstrided one over blocks of pixels, which gives a stem enough channels for a patch. */
function foldStrideIntoChannels(r: Rewriter, dots: DotProducts): DotProducts {
  const [strideY, strideX] = dots.stride;
  const [, columns, kernelY, kernelX, channels] = dots.weights.type.shape;
  const [images, outputY, outputX] = dots.result.shape;
  const [tapsY, tapsX] = [ceilDiv(kernelY, strideY), ceilDiv(kernelX, strideX)];
  const blocked = (value: Value, height: number, width: number, fill: number, before?: Shape): Value => {
    const [count] = value.type.shape;
    const padded = r.padTo(value, [count, height * strideY, width * strideX, channels], fill, before);
    const split = r.reshape(padded, [count, height, strideY, width, strideX, channels]);
    return r.transpose(split, [0, 1, 3, 2, 4, 5]);
  };
  const [height, width, depth] = [outputY + tapsY - 1, outputX + tapsX - 1, strideY * strideX * channels];
  const x = blocked(dots.x, height, width, dots.inputZp, [0, ...dots.padBefore, 0]);
  const weights = blocked(r.reshape(dots.weights, [columns, kernelY, kernelX, channels]), tapsY, tapsX, dots.weightZp);
  return {
    ...dots,
    x: r.reshape(x, [images, height, width, depth]),
    weights: r.reshape(weights, [1, columns, tapsY, tapsX, depth]),
    padBefore: [0, 0],
    stride: [1, 1],
  };
}

function isStem({ x, weights, stride, dilation }: DotProducts): boolean {
  const [, , kernelY, kernelX] = weights.type.shape;
  const window = stride.length === 2 && stride.every((step, axis) => step === 2 && dilation[axis] === 1);
  return window && x.type.shape[3] <= STEM_CHANNELS && Math.min(kernelY, kernelX) >= STEM_KERNEL;
}

export function lowerConvolution(
  r: Rewriter,
  node: Node<'CONV2D' | 'CONV3D'>,
  choose: TileChooser,
  usePatches: boolean,
  follower: Follower | undefined,
): Value {
  const { pad, stride, dilation, inputZp, weightZp } = node.attributes;
  const [x, kernel, bias] = node.inputs;
  const operands = { x, weights: r.reshape(kernel, [1, ...kernel.type.shape]), bias, inputZp, weightZp };
  const window = { padBefore: leadingPads(pad), stride, dilation };
  const dots = { source: node.op, ...operands, ...window, result: node.outputs[0].type, follower };
  const folds = usePatches && isStem(dots) && mayWidenKernel(node);
  return lowerProduct(r, folds ? foldStrideIntoChannels(r, dots) : dots, choose);
}

/** Moves the input zero point's share into the bias, where it is worked out once. */
export function lowerDepthwise(r: Rewriter, node: Node<'DEPTHWISE_CONV2D'>): Value | undefined {
  const [x, weights, bias] = node.inputs;
  const { inputZp, weightZp } = node.attributes;
  if (inputZp === 0 || weightZp !== 0 || !weights.constant) return undefined;
  const [height, width, channels, multiplier] = weights.type.shape;
  const sums = r.scaledSum(r.reshape(weights, [height * width, channels * multiplier]), 0, -inputZp);
  const share = r.reshape(sums, [channels * multiplier]);
  const attributes: DepthwiseNode['attributes'] = { ...node.attributes, inputZp: 0, padValue: inputZp };
  return r.apply(
    node.op,
    attributes,
    [x, weights, r.apply('ADD', {}, [share, bias], share.type)],
    node.outputs[0].type,
  );
}

export function lowerMatmul(r: Rewriter, node: Node<'MATMUL'>, choose: TileChooser): Value {
  const [x, b] = node.inputs;
  const [batches, depth, columns] = b.type.shape;
  const weights = r.reshape(r.transpose(b, [0, 2, 1]), [batches, columns, 1, depth]);
  const { aZp: inputZp, bZp: weightZp } = node.attributes;
  const window = { padBefore: [0], stride: [1], dilation: [1] };
  return lowerProduct(
    r,
    { source: node.op, x, weights, ...window, inputZp, weightZp, result: node.outputs[0].type },
    choose,
  );
}

/** `x` with `stride - 1` elements of padding after each pixel. */
function spreadOut(r: Rewriter, x: Value, [strideY, strideX]: Shape, fill: number): Value {
  const [images, height, width, channels] = x.type.shape;
  const split = r.reshape(x, [images, height, 1, width, 1, channels]);
  const padded = r.padTo(split, [images, height, strideY, width, strideX, channels], fill);
  return r.reshape(padded, [images, height * strideY, width * strideX, channels]);
}

/**
 * Outputs whose positions agree modulo the stride use the same taps. Each such phase becomes a set of columns of one
 * ordinary convolution, and a view interleaves them again.
 */
export function lowerTransposedConvolution(r: Rewriter, node: Node<'TRANSPOSE_CONV2D'>, choose: TileChooser): Value {
  const { outPad, inputZp, weightZp } = node.attributes;
  const [input, kernel, bias] = node.inputs;
  const { element, shape } = node.outputs[0].type;
  const [columns, kernelY, kernelX, channels] = kernel.type.shape;
  const kernelSize = [kernelY, kernelX];
  // With one pixel along an axis the stride there means nothing, however large it is.
  const given = node.attributes.stride.map((step, axis) => (input.type.shape[axis + 1] === 1 ? 1 : step));
  const inPhases = mayWidenKernel(node) || given.every((step, axis) => kernelSize[axis] % step === 0);
  const x = inPhases ? input : spreadOut(r, input, given, inputZp);

  const [y, z] = (inPhases ? given : [1, 1]).map((stride, axis) => {
    const before = outPad[2 * axis];
    const taps = ceilDiv(kernelSize[axis], stride);
    const first = Math.floor(-before / stride);
    const count = Math.floor((shape[axis + 1] - 1 - before) / stride) - first + 1;
    return { stride, taps, count, padBefore: taps - 1 - first, start: -before - first * stride };
  });
  const phases = y.stride * z.stride;
  const padded = r.padTo(kernel, [columns, y.taps * y.stride, z.taps * z.stride, channels], weightZp);
  const split = r.reshape(padded, [columns, y.taps, y.stride, z.taps, z.stride, channels]);
  const flipped = r.transpose(r.reverse(r.reverse(split, 1), 3), [2, 4, 0, 1, 3, 5]);
  const byPhase = lowerProduct(
    r,
    {
      source: node.op,
      x,
      weights: r.reshape(flipped, [1, phases * columns, y.taps, z.taps, channels]),
      bias: bias.type.shape[0] === 1 ? bias : r.tileTo(bias, [phases * columns]),
      padBefore: [y.padBefore, z.padBefore],
      stride: [1, 1],
      dilation: [1, 1],
      inputZp,
      weightZp,
      result: { element, shape: [shape[0], y.count, z.count, phases * columns] },
    },
    choose,
  );
  const blocks = r.reshape(byPhase, [shape[0], y.count, z.count, y.stride, z.stride, columns]);
  const whole = r.reshape(r.transpose(blocks, [0, 1, 3, 2, 4, 5]), [
    shape[0],
    y.count * y.stride,
    z.count * z.stride,
    columns,
  ]);
  return r.slice(whole, [0, y.start, z.start, 0], shape);
}
