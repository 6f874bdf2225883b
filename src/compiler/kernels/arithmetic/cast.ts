/** CAST. Unlike other float results, a cast's is rounded at once: losing precision is often its purpose. */
import { ELEMENT_BYTES, integerRange, isFloat, type ElementType, type IntegerType } from '../../../base/element.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { isNan, roundTiesToEven } from './float-controls.js';
import { narrowLane } from './formats.js';
import type { Lane, KernelScope } from './lane.js';

const LARGEST_FLOAT_IN_I32 = 2 ** 31 - 128;

/** Rounds to even and saturates. NaN, which TOSA leaves open, gives zero. */
function floatToInteger(scope: KernelScope, x: SpirvExpr<'f32'>, to: IntegerType): SpirvExpr<'i32'> {
  const [low, high] = integerRange(to);
  const whole = scope.features.roundsTiesEven ? x.call('roundEven') : roundTiesToEven(x);
  const inRange = whole.clamp(low, Math.min(high, LARGEST_FLOAT_IN_I32)).to('i32');
  const saturated = to === 'i32' ? x.le(LARGEST_FLOAT_IN_I32).select(inRange, high) : inRange;
  return isNan(scope, x).not().select(saturated, 0);
}

/** Folds the bits that f32 would round away into one sticky bit, so that going on to bf16 rounds only once. */
function roundToOdd(x: SpirvExpr<'i32'>): SpirvExpr<'i32'> {
  const sticky = x.and(0xff).add(0xff).or(x).and(~0xff);
  return x
    .abs()
    .as('u32')
    .lt(2 ** 24)
    .select(x, sticky);
}

export function cast(scope: KernelScope, from: ElementType, to: ElementType, x: Lane): Lane {
  if (to === 'bool') return x.to('bool');
  if (isFloat(to)) {
    const source = from === 'i32' && to === 'bf16' ? roundToOdd(x as SpirvExpr<'i32'>) : x;
    const isExact = from === 'i8' && ELEMENT_BYTES[to] > 1;
    return isExact ? source.to('f32') : narrowLane(scope, to, source.to('f32'));
  }
  if (x.type === 'f32') return floatToInteger(scope, narrowLane(scope, from, x), to);
  return ELEMENT_BYTES[to] < ELEMENT_BYTES[from] ? narrowLane(scope, to, x) : x.to('i32');
}
