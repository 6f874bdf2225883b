/**
 * RESCALE. INEXACT_ROUND is computed as SINGLE_ROUND, which meets its bound. Illegal shifts are clamped
 * to 0 to 62, as Arm's samples use 0 for a plain product.
 */
import { INTEGER_BITS, integerRange, type IntegerType } from '../../../base/element.js';
import type { Node, Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { applyScale, SHIFT_LIMITS, shiftRounded, type Scale } from './fixed-point.js';
import type { Lane } from './lane.js';
import { saturate } from './saturate.js';
import { fromLane, scaleWide } from './wide.js';

type Int = SpirvExpr<'i32'>;
type Range = Scale['shiftRange'];

const ANY_SHIFT: Range = [-128, 127];
/** Longer lists of shifts are not worth reading into the compiler. */
const MOST_CHANNELS_READ = 16384;

const shiftRanges = new WeakMap<Value, Range>();

function rangeOfShifts(shifts: Value): Range {
  if (!shifts.constant || shifts.type.shape[0] > MOST_CHANNELS_READ) return ANY_SHIFT;
  let range = shiftRanges.get(shifts);
  if (!range) {
    const bytes = Int8Array.from(shifts.constant.read());
    shiftRanges.set(shifts, (range = [Math.min(...bytes), Math.max(...bytes)]));
  }
  return range;
}

/** An unsigned result is sign-extended after it is saturated, like every other lane. */
function narrow({ attributes, outputs }: Node<'RESCALE'>, result: Int): Int {
  const element = outputs[0].type.element as IntegerType;
  if (element === 'i32') return result;
  const bits = INTEGER_BITS[element];
  return attributes.outputUnsigned
    ? saturate(result, 0, 2 ** bits - 1).bits(0, bits)
    : saturate(result, ...integerRange(element));
}

export function rescaleRule(node: Node<'RESCALE'>): (operands: readonly Lane[]) => Lane {
  const { inputZp, outputZp, inputUnsigned, rounding } = node.attributes;
  const bits = INTEGER_BITS[node.inputs[0].type.element as IntegerType];
  const known = rangeOfShifts(node.inputs[2]);
  const isLegal = known[0] >= SHIFT_LIMITS[0] && known[1] <= SHIFT_LIMITS[1];
  const scale = { shiftRange: isLegal ? known : SHIFT_LIMITS, doubleRound: rounding === 'double', offset: outputZp };
  return (operands) => {
    const [x, multiplier, given] = operands as readonly [Int | SpirvExpr<'u32x2'>, Int, Int];
    const loaded = isLegal ? given : given.clamp(...SHIFT_LIMITS);
    const shift = isLegal && known[0] === known[1] ? x.emitter.constant('i32', known[0]) : loaded;
    const finish = (scaled: Int, product: () => Int): Lane =>
      narrow(node, known[0] <= 0 ? given.le(0).select(product().add(outputZp), scaled) : scaled);
    if (x.type === 'u32x2') {
      const product = scaleWide(fromLane(x), multiplier);
      return finish(shiftRounded(product, shift).add(outputZp), () => product.low.as('i32'));
    }
    const value = (inputUnsigned ? x.and(2 ** bits - 1) : x).sub(inputZp);
    return finish(applyScale(value, bits, { ...scale, multiplier, shift }), () => value.mul(multiplier));
  };
}
