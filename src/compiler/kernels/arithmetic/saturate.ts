/** Integer clamps. A CLAMP nearly always follows a RESCALE, and the two bounds on each side then become one. */
import type { SpirvExpr } from '../../../spirv/shader/expr.js';

type Int = SpirvExpr<'i32'>;

const clamps = new WeakMap<Int, { readonly source: Int; readonly low: number; readonly high: number }>();

/** `x` limited to `[low, high]`. Drivers drop an earlier clamp that this one makes unused. */
export function saturate(x: Int, low: number, high: number): Int {
  const earlier = clamps.get(x) ?? { source: x, low: -Infinity, high: Infinity };
  const limit = (bound: number): number => Math.min(Math.max(bound, low), high);
  const merged = { source: earlier.source, low: limit(earlier.low), high: limit(earlier.high) };
  const result = merged.source.clamp(merged.low, merged.high);
  if (result.constant === undefined) clamps.set(result, merged);
  return result;
}
