/**
 * REMAINDER: C's `fmod` of two f32 values, which is always exact. As TOSA's operators compute the spelling, it holds for
 * quotients of up to about 2 ** 22.
 */
import type { Value } from '../ir.js';
import type { Idiom } from './idiom.js';
import { FloatSpeller, type NoAttributes } from './scalar-spelling.js';

/** Two numbers of 12 bits whose sum is `x`, so that products of such halves are exact. */
function halves(s: FloatSpeller, x: Value): Value[] {
  const spread = s.mul(x, 2 ** 12 + 1);
  const high = s.sub(spread, s.sub(spread, x));
  return [high, s.sub(x, high)];
}

export const REMAINDER: Idiom<NoAttributes> = {
  category: 'elementwise',
  endsIn: ['SELECT'],
  evaluate: (dividend, divisor) => dividend % divisor,

  spell(b, [x, y]) {
    const s = new FloatSpeller(b);
    const [dividend, divisor, zero] = [s.unary('ABS', x), s.unary('ABS', y), s.number(x, 0)];
    const quotient = s.unary('FLOOR', s.mul(dividend, s.unary('RECIPROCAL', divisor)));
    const products = halves(s, quotient).flatMap((part) => halves(s, divisor).map((other) => s.mul(part, other)));
    const rough = products.reduce((rest, product) => s.sub(rest, product), dividend);
    // The quotient comes from a reciprocal, so it may be off by one either way.
    const raised = s.ifGreater(zero, rough, s.add(rough, divisor), rough);
    const rest = s.ifGreater(divisor, raised, raised, s.sub(raised, divisor));
    return s.ifGreater(divisor, dividend, x, s.ifGreater(zero, x, s.sub(zero, rest), rest));
  },

  recognize(b, node) {
    const [y, x] = b.made('GREATER', node.inputs[0])?.inputs.map((side) => b.made('ABS', side)?.inputs[0]) ?? [];
    return y && x === node.inputs[1] ? { inputs: [x, y], attributes: {} } : undefined;
  },
};
