/** Multiplies in each thread's own registers. A step takes one cell of each row, and one word of it at a time. */
import { range } from '../../../base/math.js';
import { type SpirvExpr, vector } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { packLanes } from '../arithmetic/formats.js';
import type { Word } from '../core/bundle.js';
import type { TileWorker, Values } from './engine.js';
import { multiplierFor } from './multiplier.js';
import type { Tile } from './tile.js';

const WORDS = 4;

export function registerEngine({ kernel, node, product }: Tile): TileWorker {
  const { shape, tiling, layout } = product;
  const columns = layout.unit.n;
  const { zero, factors, add, finish } = multiplierFor(kernel, node.attributes);
  const grid = range(tiling.fragmentsM).map(() =>
    range(tiling.fragmentsN * columns).map(() => kernel.shader.variable(zero)),
  );
  const wordsOf = (cell: Values[number]): Word[] => (cell as SpirvExpr<'u32x4'>).components();

  return {
    loadInput: ({ array, start }) => [array.load(start)],
    // A slab holds one word of the depth for all columns, and then the next.
    loadWeights: (array, placeOf, column, cell) =>
      range(WORDS).map((word) =>
        array.load(
          placeOf(Index.ZERO, Index.ZERO)
            .add(column.div(columns))
            .add(cell.mul(WORDS).add(word), layout.columns / columns),
        ),
      ),
    multiply(inputs, weights) {
      const sums = grid.map((row) => row.map((variable) => variable.get()));
      for (const word of range(WORDS)) {
        const left = inputs.map(([cell]) => factors(wordsOf(cell)[word]));
        const right = weights.flatMap((cells) => wordsOf(cells[word]).map(factors));
        left.forEach((a, i) => right.forEach((b, j) => (sums[i][j] = add(sums[i][j], a, b))));
      }
      grid.forEach((row, i) => row.forEach((variable, j) => variable.set(sums[i][j])));
    },
    storeSums(i, j, { array, start }) {
      const lanes = grid[i].slice(j * columns, (j + 1) * columns).map((variable) => finish(variable.get()));
      const words = packLanes(kernel, shape.accumulator, lanes);
      for (const cell of range(words.length / WORDS))
        array.store(start.add(cell), vector('u32x4', words.slice(cell * WORDS, (cell + 1) * WORDS)));
    },
  };
}
