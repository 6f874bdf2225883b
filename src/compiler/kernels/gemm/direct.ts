/**
 * The product on a GPU whose shared memory is no faster than its cache. Each thread has rows of its own and loads its
 * operands itself, packed as they lie. All threads of a workgroup have the same columns, and so load the same weights.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { range } from '../../../base/math.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { CPU_STEP, type CpuProduct } from '../../schedule/tiling.js';
import { emitRows, ownRows } from './cpu.js';
import { multiplierFor } from './multiplier.js';
import type { Tile } from './tile.js';

export function writeDirectProduct(tile: Tile<CpuProduct>): void {
  const { kernel, node, product } = tile;
  const [x, weights] = node.inputs;
  const { shape, tiling, layout } = product;
  const { columns, slabs, slab } = layout;
  const { zero, factors, add, finish } = multiplierFor(kernel, node.attributes);
  const perWord = 4 / ELEMENT_BYTES[shape.operand];
  const perLoad = Math.min(slab & -slab, 4 * perWord);
  const rows = ownRows(tile);
  const grid = rows.map(() => range(columns).map(() => kernel.shader.variable(zero)));
  const tileStart = tile.columnTile.add(tile.batch, layout.columnTiles).mul(slabs * slab);

  const multiplyFrom = (depth: Index): void => {
    const inputs = rows
      .map((row) => tile.windowPlace(row, depth, perLoad))
      .map(({ at, bounds }) => kernel.reader.readPadded(x, at, perLoad, node.attributes.padValue, bounds))
      .map((bundle) => bundle.wordsAs(shape.operand));
    for (const word of range(perLoad / perWord)) {
      // The weights hold one word of the depth for all columns, and then the next.
      const [start, width] = [
        tileStart
          .add(depth)
          .add(word * perWord)
          .mul(columns),
        CPU_STEP * perWord,
      ];
      const left = inputs.map((words) => factors(words[word]));
      const right = range(tiling.columnSteps)
        .map((j) =>
          kernel.reader.read(
            weights,
            [
              Index.lane(width)
                .add(start)
                .add(j * width),
            ],
            width,
          ),
        )
        .flatMap((bundle) => bundle.wordsAs(shape.operand).map(factors));
      left.forEach((a, i) => right.forEach((b, j) => grid[i][j].set(add(grid[i][j].get(), a, b))));
    }
  };
  const multiplySlab = (number: Index): void =>
    range(slab / perLoad).forEach((load) => multiplyFrom(number.mul(slab).add(load * perLoad)));
  kernel.repeat(slabs, multiplySlab, 'keep');
  emitRows(
    tile,
    grid.map((row) => row.map((variable) => finish(variable.get()))),
  );
}
