/** SQRT: the square root, rounded once. It is spelled as the reciprocal of RSQRT, corrected. */
import type { Idiom } from './idiom.js';
import { correctionOf, FloatSpeller, type NoAttributes } from './scalar-spelling.js';

export const SQRT: Idiom<NoAttributes> = {
  category: 'elementwise',
  endsIn: ['SELECT'],
  evaluate: Math.sqrt,

  spell(b, [x]) {
    const s = new FloatSpeller(b);
    const inverse = s.unary('RSQRT', x);
    const estimate = s.unary('RECIPROCAL', inverse);
    return s.corrected(estimate, s.sub(x, s.mul(estimate, estimate)), s.mul(inverse, 0.5));
  },

  recognize(b, node) {
    const inverse = b.made('RSQRT', b.made('RECIPROCAL', node.inputs[2])?.inputs[0]);
    return inverse && correctionOf(b, node.inputs[1]) && { inputs: inverse.inputs, attributes: {} };
  },
};
