import type { SpirvExpr, ExprOrNumber } from '../../../spirv/shader/expr.js';
import type { ShaderWriter } from '../../../spirv/shader/shader.js';

/**
 * Visits the offsets within `radius`, from the centre outward. Each ring starts at its bottom left corner and goes
 * right, up, left and down. Searches keep their first minimum, so this order settles their ties.
 */
export function walkSpiral(
  s: ShaderWriter,
  radius: ExprOrNumber<'i32'>,
  visit: (x: SpirvExpr<'i32'>, y: SpirvExpr<'i32'>) => void,
): void {
  const zero = s.constant('i32', 0);
  const [x, y, ring] = [0, 1, 2].map(() => s.variable(zero));
  const step = (): void => {
    const [atX, atY, reach] = [x.get(), y.get(), ring.get()];
    visit(atX, atY);
    // A ring ends just above its first corner; the centre is both.
    const ends = atX.eq(reach.neg()).and(atY.eq(reach.sub(1)).or(reach.eq(0)));
    const right = atY.eq(reach).and(atX.lt(reach));
    const left = atY.eq(reach.neg()).and(atX.gt(reach.neg()));
    const up = atX.eq(reach).and(left.not());
    const down = right.or(left).or(up).not();
    const next = reach.add(ends.to('i32'));
    x.set(ends.select(next.neg(), atX.add(right.to('i32')).sub(left.to('i32'))));
    y.set(ends.select(next, atY.add(down.to('i32')).sub(up.to('i32'))));
    ring.set(next);
  };
  s.while(() => ring.get().le(radius), step, 'keep');
}
