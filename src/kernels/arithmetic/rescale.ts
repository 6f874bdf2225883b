/** RESCALE. INEXACT_ROUND is computed as SINGLE_ROUND, which meets its bound. */
import { INTEGER_BITS, integerRange, type IntegerType } from '../../base/element.js';
import type { Node, Value } from '../../graph/ir.js';
import type { Expr } from '../../shader/expr.js';
import { applyScale, shiftRounded, type Scale } from './fixed-point.js';
import type { Lane } from './lane.js';
import { fromLane, scaleWide } from './wide.js';

type Int = Expr<'i32'>;
type Range = Scale['shiftRange'];

const ANY_SHIFT: Range = [0, 255];
/** Longer lists of shifts are not worth reading into the compiler. */
const MOST_CHANNELS_READ = 16384;

const shiftRanges = new WeakMap<Value, Range>();

function rangeOfShifts(shifts: Value): Range {
  if (!shifts.constant || shifts.type.shape[0] > MOST_CHANNELS_READ) return ANY_SHIFT;
  let range = shiftRanges.get(shifts);
  if (!range) {
    const bytes = shifts.constant.read();
    shiftRanges.set(shifts, (range = [Math.min(...bytes), Math.max(...bytes)]));
  }
  return range;
}

/** Adds the zero point and saturates. An unsigned result is then sign-extended, like every other lane. */
function finish({ attributes, outputs }: Node<'RESCALE'>, scaled: Int): Int {
  const element = outputs[0].type.element as IntegerType;
  const result = scaled.add(attributes.outputZp);
  if (element === 'i32') return result;
  const bits = INTEGER_BITS[element];
  return attributes.outputUnsigned
    ? result.clamp(0, 2 ** bits - 1).bits(0, bits)
    : result.clamp(...integerRange(element));
}

export function rescaleRule(node: Node<'RESCALE'>): (operands: readonly Lane[]) => Lane {
  const { inputZp, inputUnsigned, rounding } = node.attributes;
  const bits = INTEGER_BITS[node.inputs[0].type.element as IntegerType];
  const shiftRange = rangeOfShifts(node.inputs[2]);
  return (operands) => {
    const [x, multiplier, shift] = operands as readonly [Int | Expr<'u32x2'>, Int, Int];
    if (x.type === 'u32x2') return finish(node, shiftRounded(scaleWide(fromLane(x), multiplier), shift));
    const value = (inputUnsigned ? x.and(2 ** bits - 1) : x).sub(inputZp);
    return finish(node, applyScale(value, bits, { multiplier, shift, shiftRange, doubleRound: rounding === 'double' }));
  };
}
