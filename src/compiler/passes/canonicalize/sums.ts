/** The sum of two 1×1 convolutions, as ends a residual block with a projection, is one over both inputs' channels. */
import { isFloat } from '../../../base/element.js';
import { sameShape } from '../../../base/shape.js';
import { sourcesOf } from '../../../graph/idioms/index.js';
import type { Node, Value } from '../../../graph/ir.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { Operation } from '../../schedule/operation.js';
import type { Lowerer } from '../context.js';

/** Each side's channels must fill whole vectors. */
const CHANNEL_ALIGNMENT = 16;

function pointwiseConvolution(b: Lowerer, value: Value): Node<'CONV2D'> | undefined {
  const node = b.usesOf(value) === 1 ? b.made('CONV2D', value) : undefined;
  if (!node || !isFloat(value.type.element) || node.attributes.pad.some(Boolean)) return undefined;
  const [x, weights, bias] = node.inputs;
  const [, height, width, channels] = weights.type.shape;
  const isPlain = height * width === 1 && channels % CHANNEL_ALIGNMENT === 0 && x.type.element === value.type.element;
  return isPlain && b.isFixed(weights) && b.isFixed(bias) && !b.isFixed(x) ? node : undefined;
}

/** The pixels that a strided 1×1 convolution reads. */
function visitedPixels(b: Lowerer, { inputs: [x], outputs, attributes: { stride } }: Node<'CONV2D'>): Value {
  const [[images, height, width], channels] = [outputs[0].type.shape, x.type.shape[3]];
  const whole = b.padTo(x, [images, height * stride[0], width * stride[1], channels], 0);
  const split = b.reshape(whole, [images, height, stride[0], width, stride[1], channels]);
  return b.reshape(b.slice(split, [0, 0, 0, 0, 0, 0], [images, height, 1, width, 1, channels]), [
    images,
    height,
    width,
    channels,
  ]);
}

/** `isPinned` tells the convolutions that must keep their shape. */
export function sumOfProductsRule(isPinned: (node: Node<'CONV2D'>) => boolean): Rule<Operation> {
  return rule<Operation, 'ADD'>('join summed products', ['ADD'], (node, b) => {
    const terms = node.inputs.flatMap((term) => pointwiseConvolution(b, term) ?? []);
    if (terms.length < 2 || !sameShape(node.inputs[0].type.shape, node.inputs[1].type.shape) || terms.some(isPinned))
      return undefined;
    const x = b.concat(
      terms.map((term) => visitedPixels(b, term)),
      3,
    );
    const weights = b.concat(
      terms.map(({ inputs }) => inputs[1]),
      3,
    );
    const bias = b.elementwise(
      'ADD',
      {},
      terms.map(({ inputs }) => b.cast(inputs[2], 'f32')),
    );
    const attributes = { ...terms[0].attributes, stride: [1, 1] };
    return b.add({
      ...terms[0],
      attributes,
      inputs: [x, weights, bias],
      outputs: [{ ...node.outputs[0] }],
      sources: sourcesOf([...terms, node]),
    })[0];
  });
}
