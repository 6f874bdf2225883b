/**
 * The product on a CPU driver, where threads are SIMD lanes. Each thread has rows of its own, and all threads of a
 * workgroup have the same columns, so a weight is one scalar load and only the inputs are gathered.
 */
import { range } from '../../../base/math.js';
import type { Expr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { constantLane } from '../arithmetic/formats.js';
import type { Lane } from '../arithmetic/lane.js';
import { addProduct } from './register-engine.js';
import type { Tile } from './tile.js';

export function writeCpuProduct(tile: Tile): void {
  const { kernel, node, product } = tile;
  const { shader } = kernel;
  const { shape, tiling, layout } = product;
  const { columns, slabs, slab, unit } = layout;
  const rows = range(tiling.fragmentsM).map((i) => kernel.thread.add(i * layout.threads));
  const zero = constantLane(kernel, shape.accumulator, 0);
  const grid = rows.map(() => range(columns).map(() => shader.variable<Lane['type']>(zero)));
  const weights = shader.arrayAt(
    kernel.tensor(node.inputs[1]).address,
    shape.accumulator === 'f32' ? 'f32x4' : 'i32x4',
    'read',
  );
  const tileStart = tile.columnTile.add(tile.batch, layout.columnTiles).mul(slabs * slab);

  kernel.repeat(
    slabs,
    (number) => {
      const sums = grid.map((row) => row.map((variable) => variable.get() as Lane));
      for (const step of range(tiling.steps)) {
        const depth = number.mul(slab).add(step * unit.k);
        const inputs = rows.map((row) => tile.readWindow(row, depth, unit.k).lanes());
        for (const element of range(unit.k)) {
          const start = tileStart.add(depth).add(element).mul(tiling.fragmentsN);
          const factors = range(tiling.fragmentsN).flatMap((j) =>
            (weights.load(start.add(j)) as Expr<'i32x4'>).components(),
          );
          inputs.forEach((lanes, i) =>
            factors.forEach(
              (factor, j) => (sums[i][j] = addProduct(shape.accumulator, sums[i][j], lanes[element], factor)),
            ),
          );
        }
      }
      grid.forEach((row, i) => row.forEach((variable, j) => variable.set(sums[i][j])));
    },
    'keep',
  );

  const width = tile.resultWidth(4);
  rows.forEach((row, i) => {
    for (let column = 0; column < Math.min(columns, shape.columns); column += width) {
      tile.emit(
        row,
        Index.from(column),
        grid[i].slice(column, column + width).map((variable) => variable.get() as Lane),
      );
    }
  });
}
