/**
 * The product on a CPU driver, where threads are SIMD lanes. Each thread has rows of its own, and all threads of a
 * workgroup have the same columns, so a weight is one scalar load and only the inputs are gathered.
 */
import { range } from '../../../base/math.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { CPU_STEP, type CpuProduct } from '../../schedule/tiling.js';
import { constantLane } from '../arithmetic/formats.js';
import type { Lane } from '../arithmetic/lane.js';
import { addProduct } from './multiplier.js';
import type { Tile } from './tile.js';

export function ownRows({ kernel, product: { tiling, layout } }: Tile<CpuProduct>): Index[] {
  return range(tiling.rowsPerThread).map((i) => kernel.thread.add(i * layout.threads));
}

/** `sums` holds all the columns of each of the thread's rows. */
export function emitRows(tile: Tile<CpuProduct>, sums: readonly Lane[][]): void {
  const { product, width } = tile;
  // All rows take their turn at a bundle of columns, so that its biases and scales soon leave the registers.
  for (let column = 0; column < Math.min(product.layout.columns, product.shape.columns); column += width)
    ownRows(tile).forEach((row, i) => tile.emit(row, Index.from(column), sums[i].slice(column, column + width)));
}

export function writeCpuProduct(tile: Tile<CpuProduct>): void {
  const { kernel, node, product } = tile;
  const [x, weights] = node.inputs;
  const { shader } = kernel;
  const { shape, tiling, layout } = product;
  const { columns, slabs, slab } = layout;
  const rows = ownRows(tile);
  const zero = constantLane(kernel, shape.accumulator, 0);
  const grid = rows.map(() => range(columns).map(() => shader.variable<Lane['type']>(zero)));
  const tileStart = tile.columnTile.add(tile.batch, layout.columnTiles).mul(slabs * slab);

  kernel.repeat(
    slabs,
    (number) => {
      const sums = grid.map((row) => row.map((variable) => variable.get() as Lane));
      for (const step of range(tiling.depthSteps)) {
        const depth = number.mul(slab).add(step * CPU_STEP);
        const inputs = rows
          .map((row) => tile.windowPlace(row, depth, CPU_STEP))
          .map(({ at, bounds }) => kernel.reader.readPadded(x, at, CPU_STEP, node.attributes.padValue, bounds).lanes());
        for (const element of range(CPU_STEP)) {
          const start = tileStart.add(depth).add(element).mul(columns);
          const factors = range(tiling.columnSteps).flatMap((j) =>
            kernel.reader
              .read(
                weights,
                [
                  Index.lane(CPU_STEP)
                    .add(start)
                    .add(j * CPU_STEP),
                ],
                CPU_STEP,
              )
              .lanes(),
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

  emitRows(
    tile,
    grid.map((row) => row.map((variable) => variable.get() as Lane)),
  );
}
