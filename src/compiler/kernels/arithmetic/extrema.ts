/** Maximum and minimum under TOSA's NaN modes. GLSL's own promise nothing for NaN, so floats compare and select. */
import type { NanMode } from '../../../graph/attributes.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { isNan } from './float-controls.js';
import type { KernelScope } from './lane.js';

type Ordered = SpirvExpr<'i32'> | SpirvExpr<'f32'>;

export function extremum(scope: KernelScope, kind: 'max' | 'min', a: Ordered, b: Ordered, mode: NanMode): Ordered {
  if (a.type === 'i32') return a[kind](b as SpirvExpr<'i32'>);
  const other = b as SpirvExpr<'f32'>;
  // Which operand a false comparison falls back on is chosen so that only `b` needs a test, and a constant none.
  const beats = (x: SpirvExpr<'f32'>, y: SpirvExpr<'f32'>): SpirvExpr<'bool'> => (kind === 'max' ? x.gt(y) : x.lt(y));
  const otherIsNan = isNan(scope, other);
  const [first, second] = mode === 'propagate' ? [other, a] : [a, other];
  const result = beats(first, second).or(otherIsNan).select(first, second);
  // A driver that may assume no NaNs turns the comparison into its own maximum, so there `a` needs a test too.
  return scope.features.preserveSpecials32 ? result : isNan(scope, a).select(second, result);
}
