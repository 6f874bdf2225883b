/** The displacements that a Motion Engine operator tries, as a rectangle, and the order that settles their ties. */
import type { Node } from '../../../graph/ir.js';
import type { Emitter } from '../../../spirv/shader/emitter.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Index } from '../../../spirv/shader/indexing.js';

type Int = SpirvExpr<'i32'>;

export type MotionNode = Node<'MIN_SAD' | 'MIN_SAD_COST' | 'RAW_SAD'>;

export interface Candidates {
  readonly rows: number;
  readonly columns: number;
  /** The candidate's place in the search pattern. Of equal costs, the lowest rank wins. */
  rank(emitter: Emitter, row: Index, column: Index): Int;
}

/** Rings go outward. Each starts at its bottom left corner and goes right, up, left and down. */
function spiralRank(x: Int, y: Int): Int {
  const ring = x.abs().max(y.abs());
  const [along, side] = [x.add(y), ring.mul(2)];
  const corner = side.sub(1).mul(side.sub(1));
  // From the first corner to the opposite one, x - y only rises; on the way back it only falls.
  const outward = along.gt(0).or(along.eq(0).and(x.le(0)));
  const climbed = x.sub(y).add(side);
  return ring.eq(0).select(ring, corner.add(outward.select(climbed, side.mul(4).sub(climbed))));
}

export function candidatesOf(node: MotionNode): Candidates {
  if (node.op === 'RAW_SAD' || node.attributes.searchPattern === 'raster') {
    const [rows, columns] = node.attributes.searchWindowSizes;
    return { rows, columns, rank: (emitter, row, column) => column.add(row, columns).value(emitter) };
  }
  // A spiral is square whatever the window's size: the vertical offset is its radius.
  const [radius] = node.attributes.windowOffsets;
  return {
    rows: 2 * radius + 1,
    columns: 2 * radius + 1,
    rank: (emitter, row, column) => spiralRank(column.add(-radius).value(emitter), row.add(-radius).value(emitter)),
  };
}
