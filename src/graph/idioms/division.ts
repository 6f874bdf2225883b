/**
 * DIVIDE: the float quotient, rounded once. TOSA has only the product with a reciprocal, by which 21 / 7 is more than 3.
 * The spelling corrects that product, which also tells it from one that a model means as it stands.
 */
import type { Idiom } from './idiom.js';
import { correctionOf, FloatSpeller, type NoAttributes } from './scalar-spelling.js';

export const DIVIDE: Idiom<NoAttributes> = {
  category: 'elementwise',
  endsIn: ['SELECT'],
  evaluate: (dividend, divisor) => dividend / divisor,

  spell(b, [dividend, divisor]) {
    const s = new FloatSpeller(b);
    const reciprocal = s.unary('RECIPROCAL', divisor);
    const estimate = s.mul(dividend, reciprocal);
    return s.corrected(estimate, s.sub(dividend, s.mul(estimate, divisor)), reciprocal);
  },

  recognize(b, node) {
    const step = correctionOf(b, node.inputs[1]);
    const reciprocal = b.made('RECIPROCAL', step?.slope);
    return reciprocal && { inputs: [step!.target, reciprocal.inputs[0]], attributes: {} };
  },
};
