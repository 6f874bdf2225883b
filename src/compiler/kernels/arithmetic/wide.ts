/** 64-bit integer arithmetic on pairs of words, so that no kernel needs the int64 feature. */
import { vector, type SpirvExpr, type ExprOrNumber } from '../../../spirv/shader/expr.js';

/** A signed 64-bit integer. */
export interface Wide {
  readonly low: SpirvExpr<'u32'>;
  readonly high: SpirvExpr<'i32'>;
}

export function widen(value: SpirvExpr<'i32'>): Wide {
  return { low: value.as('u32'), high: value.shr(31) };
}

export function fromLane(lane: SpirvExpr<'u32x2'>): Wide {
  return { low: lane.at(0), high: lane.at(1).as('i32') };
}

export function toLane({ low, high }: Wide): SpirvExpr<'u32x2'> {
  return vector('u32x2', [low, high.as('u32')]);
}

export function addWide(a: Wide, b: Wide): Wide {
  const low = a.low.add(b.low);
  return { low, high: a.high.add(b.high).add(low.lt(b.low).to('i32')) };
}

export function wideProduct(a: SpirvExpr<'i32'>, b: ExprOrNumber<'i32'>): Wide {
  const { low, high } = a.mulWide(b);
  return { low: low.as('u32'), high };
}

/** The low 64 bits of a product. */
export function scaleWide(value: Wide, factor: SpirvExpr<'i32'>): Wide {
  const { low, high } = value.low.mulWide(factor.as('u32'));
  // Read as unsigned, a negative factor is 2 ** 32 too large.
  const excess = value.low.as('i32').and(factor.shr(31));
  return { low, high: value.high.mulAdd(factor, high.as('i32').sub(excess)) };
}

/** The low word of `value >> count`, for a count in 0 to 63. Any other count is taken modulo 64. */
export function shiftWide({ low, high }: Wide, count: SpirvExpr<'i32'>): SpirvExpr<'i32'> {
  const bits = count.and(31);
  // Two steps, because a shift by 32 is undefined.
  const straddling = (): SpirvExpr<'i32'> => high.shl(1).shl(bits.xor(31)).or(low.shr(bits).as('i32'));
  if (count.constant !== undefined) return count.constant & 32 ? high.shr(bits) : straddling();
  return count.and(32).ne(0).select(high.shr(bits), straddling());
}

/** `sum + a * b` for an i48 sum and 16-bit factors. */
export function addProduct48(sum: SpirvExpr<'u32x2'>, a: SpirvExpr<'i32'>, b: SpirvExpr<'i32'>): SpirvExpr<'u32x2'> {
  return toLane(addWide(fromLane(sum), widen(a.mul(b))));
}
