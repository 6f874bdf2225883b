/** The division that ends AVG_POOL2D. For integers, TOSA defines it as a product with a 31-bit reciprocal. */
import { integerRange, isInteger } from '../../../base/element.js';
import type { Node } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { quotient } from './exact.js';
import { applyScale, type Scale } from './fixed-point.js';
import type { Lane, KernelScope } from './lane.js';

/** `ceil(log2(count))`. */
function bitsFor(count: number): number {
  return 32 - Math.clz32(count - 1);
}

/** The multiplier is `((2 ** 30 + 1) << bits) / count`, found by long division in digits that fit one word. */
function reciprocalScale({ shader }: KernelScope, count: SpirvExpr<'i32'>, largestCount: number): Scale {
  const divisor = count.as('u32');
  const mostBits = bitsFor(count.constant ?? largestCount);
  const isKnown = count.constant !== undefined;
  const bits = isKnown ? shader.constant('i32', mostBits) : divisor.sub(1).highestBit().add(1);
  const digitBits = 32 - mostBits;
  let dividend = shader.constant('u32', 2 ** 30 + 1);
  let quotient = dividend.div(divisor);
  for (let done = 0; done < mostBits; done += digitBits) {
    const step = bits.sub(done).clamp(0, digitBits);
    dividend = dividend.rem(divisor).shl(step);
    quotient = quotient.shl(step).add(dividend.div(divisor));
  }
  return {
    multiplier: quotient.as('i32'),
    shift: bits.add(30),
    shiftRange: [30 + (isKnown ? mostBits : 0), 30 + mostBits],
  };
}

/** The output for a window of `count` elements, given the `sum` of their distances from the input zero point. */
export function finishAverage(scope: KernelScope, node: Node<'AVG_POOL2D'>, sum: Lane, count: SpirvExpr<'i32'>): Lane {
  const { element } = node.outputs[0].type;
  if (!isInteger(element)) {
    const total = sum as SpirvExpr<'f32'>;
    const divisor = count.constant === undefined ? count.to('f32') : scope.shader.constant('f32', count.constant);
    const isPowerOfTwo = Number.isInteger(Math.log2(count.constant ?? 3));
    // Rounding to a narrower type makes the product with a reciprocal exact.
    if (element === 'f32' && !isPowerOfTwo) return quotient(total, divisor);
    return count.constant === undefined ? total.div(divisor) : total.mul(1 / count.constant);
  }
  const { kernel, outputZp } = node.attributes;
  const average = applyScale(sum as SpirvExpr<'i32'>, 32, reciprocalScale(scope, count, kernel[0] * kernel[1]));
  return average.add(outputZp).clamp(...integerRange(element));
}
