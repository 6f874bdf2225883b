/** A grouped convolution as one operation: windows where the groups are narrow, and else a product for each group. */
import { elementCount } from '../../../base/shape.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { Operation } from '../../schedule/operation.js';
import type { PassContext } from '../context.js';
import { spreadVector, stackRows } from '../joining.js';
import { dotProductsOf } from './convolution.js';
import { isSummedAtOnce, lowerProduct } from './product.js';

/** Wider groups fill a good part of a fragment. */
const MOST_NARROW_CHANNELS = 4;
const MOST_NARROW_TAPS = 25;

export function groupRule({ disabled, machine }: PassContext): Rule<Operation> {
  return rule<Operation, 'GROUPED_CONV2D'>('lower a grouped convolution', ['GROUPED_CONV2D'], (node, b) => {
    if (disabled.has('fusion')) return undefined;
    const [x, ...operands] = node.inputs;
    const groups = operands.length / 2;
    const [columns, height, width, channels] = operands[0].type.shape;
    const weights = stackRows(b, operands.slice(0, groups));
    const bias = stackRows(
      b,
      operands.slice(groups).map((each) => spreadVector(b, each, columns)),
    );
    const isNarrow =
      Math.max(channels, columns) <= MOST_NARROW_CHANNELS && elementCount([height, width]) <= MOST_NARROW_TAPS;
    if (isNarrow && machine.style === 'gpu' && x.type.element !== 'i16') {
      const byTap = b.reshape(b.transpose(weights, [1, 2, 0, 3]), [height, width, groups * columns * channels]);
      const attributes = { ...node.attributes, groups };
      return b.add({
        ...node,
        op: 'NARROW_GROUPS',
        attributes,
        inputs: [x, byTap, bias],
        outputs: [{ ...node.outputs[0] }],
      })[0];
    }
    const dots = {
      ...dotProductsOf(node, x, b.reshape(weights, [groups, columns, height, width, channels]), bias),
      groups,
    };
    return dots.weightZp === 0 && isSummedAtOnce(dots) ? lowerProduct(b, dots) : undefined;
  });
}
