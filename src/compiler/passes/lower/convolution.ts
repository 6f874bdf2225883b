/** States each convolution and MATMUL as plain dot products, with views where its own form would waste work. */
import { isFloat } from '../../../base/element.js';
import { ceilDiv } from '../../../base/math.js';
import type { Shape } from '../../../base/shape.js';
import { type IdiomNode, sourcesOf } from '../../../graph/idioms/index.js';
import type { Node, Value } from '../../../graph/ir.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { DepthwiseNode, Operation } from '../../schedule/operation.js';
import type { ProductShape } from '../../schedule/product-shape.js';
import type { Lowerer, PassContext } from '../context.js';
import { tryBlocks } from './blocks.js';
import { type DotProducts, lowerProduct, partOfWindow, scaledSum, shapeOf } from './product.js';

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

export function dotProductsOf(
  node: Node<'CONV2D' | 'CONV3D'> | IdiomNode<'GROUPED_CONV2D'>,
  x: Value,
  weights: Value,
  bias?: Value,
): DotProducts {
  const { pad, stride, dilation, inputZp, weightZp, accumulator } = node.attributes;
  const window = { padBefore: leadingPads(pad), stride, dilation };
  return {
    sources: sourcesOf([node]),
    x,
    weights,
    bias,
    inputZp,
    weightZp,
    accumulator,
    ...window,
    result: node.outputs[0].type,
  };
}

/** The shape that the convolution has if nothing rearranges it, which is how tuning tables of version 1 name it. */
export function plainShapeOf(node: Node<'CONV2D'>): ProductShape {
  const [x, { type }] = node.inputs;
  return shapeOf(dotProductsOf(node, x, { type: { ...type, shape: [1, ...type.shape] } }));
}

/** Drops the taps that only ever meet padding, as a large dilation over a small image has. */
function withoutIdleTaps(b: Lowerer, whole: DotProducts): DotProducts {
  return whole.stride.reduce((dots, stride, axis) => {
    const [taps, step, before] = [dots.weights.type.shape[axis + 2], dots.dilation[axis], dots.padBefore[axis]];
    const first = Math.max(0, Math.ceil((before - (dots.result.shape[axis + 1] - 1) * stride) / step));
    const last = Math.min(taps - 1, Math.floor((before + dots.x.type.shape[axis + 1] - 1) / step));
    return first <= last ? partOfWindow(b, dots, axis, first, last - first + 1) : dots;
  }, whole);
}

export function lowerConvolution(b: Lowerer, node: Node<'CONV2D' | 'CONV3D'>, context: PassContext): Value {
  const [x, kernel, bias] = node.inputs;
  const dots = dotProductsOf(node, x, b.reshape(kernel, [1, ...kernel.type.shape]), bias);
  if (context.tiles.isTuned(shapeOf(dots))) return lowerProduct(b, dots);
  return (mayWidenKernel(node) ? tryBlocks(b, dots, context) : undefined) ?? lowerProduct(b, withoutIdleTaps(b, dots));
}

/** Moves the input zero point's share into the bias, where it is worked out once. */
function lowerDepthwise(b: Lowerer, node: Node<'DEPTHWISE_CONV2D'>): Value | undefined {
  const [x, weights, bias] = node.inputs;
  const { inputZp, weightZp } = node.attributes;
  if (inputZp === 0 || weightZp !== 0 || !b.isFixed(weights)) return undefined;
  const [height, width, channels, multiplier] = weights.type.shape;
  const sums = scaledSum(b, b.reshape(weights, [height * width, channels * multiplier]), 0, -inputZp);
  const share = b.reshape(sums, [channels * multiplier]);
  const attributes: DepthwiseNode['attributes'] = { ...node.attributes, inputZp: 0, padValue: inputZp };
  return b.apply(
    node.op,
    attributes,
    [x, weights, b.apply('ADD', {}, [share, bias], share.type)],
    node.outputs[0].type,
  );
}

function lowerMatmul(b: Lowerer, node: Node<'MATMUL'>): Value {
  const [x, right] = node.inputs;
  const [batches, depth, columns] = right.type.shape;
  const weights = b.reshape(b.transpose(right, [0, 2, 1]), [batches, columns, 1, depth]);
  const { aZp: inputZp, bZp: weightZp } = node.attributes;
  const window = { padBefore: [0], stride: [1], dilation: [1] };
  return lowerProduct(b, {
    sources: sourcesOf([node]),
    x,
    weights,
    ...window,
    inputZp,
    weightZp,
    accumulator: node.outputs[0].type.element,
    result: node.outputs[0].type,
  });
}

/** `x` with `stride - 1` elements of padding after each pixel. */
function spreadOut(b: Lowerer, x: Value, [strideY, strideX]: Shape, fill: number): Value {
  const [images, height, width, channels] = x.type.shape;
  const split = b.reshape(x, [images, height, 1, width, 1, channels]);
  const padded = b.padTo(split, [images, height, strideY, width, strideX, channels], fill);
  return b.reshape(padded, [images, height * strideY, width * strideX, channels]);
}

/**
 * Outputs whose positions agree modulo the stride use the same taps. Each such phase becomes a set of columns of one
 * ordinary convolution, and a view interleaves them again.
 */
function lowerTransposedConvolution(b: Lowerer, node: Node<'TRANSPOSE_CONV2D'>): Value {
  const { outPad, inputZp, weightZp } = node.attributes;
  const [input, kernel, bias] = node.inputs;
  const { element, shape } = node.outputs[0].type;
  const [columns, kernelY, kernelX, channels] = kernel.type.shape;
  const kernelSize = [kernelY, kernelX];
  // With one pixel along an axis the stride there means nothing, however large it is.
  const given = node.attributes.stride.map((step, axis) => (input.type.shape[axis + 1] === 1 ? 1 : step));
  const inPhases = mayWidenKernel(node) || given.every((step, axis) => kernelSize[axis] % step === 0);
  const x = inPhases ? input : spreadOut(b, input, given, inputZp);

  const [y, z] = (inPhases ? given : [1, 1]).map((stride, axis) => {
    const before = outPad[2 * axis];
    const taps = ceilDiv(kernelSize[axis], stride);
    const first = Math.floor(-before / stride);
    const count = Math.floor((shape[axis + 1] - 1 - before) / stride) - first + 1;
    return { stride, taps, count, padBefore: taps - 1 - first, start: -before - first * stride };
  });
  const phases = y.stride * z.stride;
  const padded = b.padTo(kernel, [columns, y.taps * y.stride, z.taps * z.stride, channels], weightZp);
  const split = b.reshape(padded, [columns, y.taps, y.stride, z.taps, z.stride, channels]);
  const flipped = b.transpose(b.reverse(b.reverse(split, 1), 3), [2, 4, 0, 1, 3, 5]);
  const byPhase = lowerProduct(b, {
    sources: sourcesOf([node]),
    x,
    weights: b.reshape(flipped, [1, phases * columns, y.taps, z.taps, channels]),
    bias: bias.type.shape[0] === 1 ? bias : b.tileTo(bias, [phases * columns]),
    padBefore: [y.padBefore, z.padBefore],
    stride: [1, 1],
    dilation: [1, 1],
    inputZp,
    weightZp,
    accumulator: node.attributes.accumulator,
    result: { element, shape: [shape[0], y.count, z.count, phases * columns] },
  });
  const blocks = b.reshape(byPhase, [shape[0], y.count, z.count, y.stride, z.stride, columns]);
  const whole = b.reshape(b.transpose(blocks, [0, 1, 3, 2, 4, 5]), [
    shape[0],
    y.count * y.stride,
    z.count * z.stride,
    columns,
  ]);
  return b.slice(whole, [0, y.start, z.start, 0], shape);
}

const PRODUCTS = ['CONV2D', 'CONV3D', 'TRANSPOSE_CONV2D', 'MATMUL'] as const;

/** The subnormals of fp8e5m2 are subnormal in f16 too, so a device that flushes those multiplies them as f32. */
function widenSmallest(b: Lowerer, node: Node<(typeof PRODUCTS)[number]>, { machine }: PassContext): Value | undefined {
  if (node.inputs[0].type.element !== 'fp8e5m2' || machine.device.features.halfSubnormals) return undefined;
  const inputs = node.inputs.map((input, i) => (i < 2 ? b.cast(input, 'f32') : input));
  return b.apply(node.op, node.attributes, inputs, node.outputs[0].type);
}

export function convolutionRules(context: PassContext): Rule<Operation>[] {
  return [
    rule<Operation, (typeof PRODUCTS)[number]>('widen fp8e5m2', [...PRODUCTS], (node, b) =>
      widenSmallest(b, node, context),
    ),
    rule<Operation, 'CONV2D' | 'CONV3D'>('lower a convolution', ['CONV2D', 'CONV3D'], (node, b) =>
      lowerConvolution(b, node, context),
    ),
    rule<Operation, 'DEPTHWISE_CONV2D'>('hoist a zero point', ['DEPTHWISE_CONV2D'], (node, b) =>
      lowerDepthwise(b, node),
    ),
    rule<Operation, 'TRANSPOSE_CONV2D'>('lower a transposed convolution', ['TRANSPOSE_CONV2D'], (node, b) =>
      lowerTransposedConvolution(b, node),
    ),
    rule<Operation, 'MATMUL'>('lower MATMUL', ['MATMUL'], (node, b) => lowerMatmul(b, node)),
  ];
}
