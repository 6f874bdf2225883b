/** GROUPED_CONV2D: each group of output channels sees only its own share of the input's. */
import type { Convolution } from '../attributes.js';
import type { Idiom } from './idiom.js';

const CHANNELS = 3;

/** Inputs: x, then each group's weights, then each group's bias. */
export const GROUPED_CONV2D: Idiom<Convolution> = {
  category: 'other',
  endsIn: ['CONCAT'],

  spell(b, [x, ...operands], attributes) {
    const groups = operands.length / 2;
    const share = x.type.shape[CHANNELS] / groups;
    const results = operands.slice(0, groups).map((weights, group) => {
      const own = b.sliceAxis(x, CHANNELS, group * share, share);
      return b.apply('CONV2D', attributes, [own, weights, operands[groups + group]]);
    });
    return b.concat(results, CHANNELS);
  },

  recognize(b, node) {
    const groups = node.inputs.flatMap((part) => b.made('CONV2D', part) ?? []);
    const x = b.made('SLICE', groups[0]?.inputs[0])?.inputs[0];
    if (!x || groups.length !== node.inputs.length) return undefined;
    const [weights, biases] = [1, 2].map((position) => groups.map(({ inputs }) => inputs[position]));
    const [own, first] = groups[0].inputs;
    const isEven = own.type.shape.every(
      (extent, axis) => extent * (axis === CHANNELS ? groups.length : 1) === x.type.shape[axis],
    );
    const areAlike =
      groups.every(({ inputs }) => inputs[0].type.element === own.type.element) &&
      weights.every(({ type }) => type.element === first.type.element && `${type.shape}` === `${first.type.shape}`);
    return isEven && areAlike ? { inputs: [x, ...weights, ...biases], attributes: groups[0].attributes } : undefined;
  },
};
