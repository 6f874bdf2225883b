/** A constant that is added to each channel of an f16 convolution joins its bias, which is then kept in f32. */
import { decodeElements, encodeElements } from '../../../base/elements.js';
import { sameShape } from '../../../base/shape.js';
import { sourcesOf } from '../../../graph/idioms/index.js';
import { constantValue } from '../../../graph/ir.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { Operation } from '../../schedule/operation.js';

export const widenBias: Rule<Operation> = rule<Operation, 'ADD'>('widen a bias', ['ADD'], (node, b) => {
  const [sums, added] = node.inputs;
  const isSole = sums.type.element === 'f16' && b.usesOf(sums) === 1;
  const product = isSole ? (b.made('CONV2D', sums) ?? b.made('DEPTHWISE_CONV2D', sums)) : undefined;
  if (!product) return undefined;
  const [x, weights, bias] = product.inputs;
  const channels = sums.type.shape[3];
  const isByChannel = sameShape(added.type.shape, [1, 1, 1, channels]) && bias.type.shape[0] === channels;
  if (!isByChannel || !bias.constant || !added.constant || x.type.element !== 'f16') return undefined;
  const [own, more] = [bias, added].map(({ type, constant }) => decodeElements(type.element, constant!.read()));
  const bytes = encodeElements(
    'f32',
    own.map((each, channel) => each + more[channel]),
  );
  const inputs = [x, weights, constantValue({ element: 'f32', shape: [channels] }, bytes)];
  return b.add({ ...product, inputs, outputs: [{ ...node.outputs[0] }], sources: sourcesOf([product, node]) })[0];
});
