/** Multiplies in each thread's own registers. A step takes one cell of each row, and one word of it at a time. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { range } from '../../../base/math.js';
import type { ProductShape } from '../../schedule/product-shape.js';
import type { StagedProduct } from '../../schedule/tiling.js';
import { type Expr, vector } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { constantLane, packLanes, unpackLanes } from '../arithmetic/formats.js';
import type { Lane, Target } from '../arithmetic/lane.js';
import { addProduct48 } from '../arithmetic/wide.js';
import type { Word } from '../core/bundle.js';
import type { Engine, Values } from './engine.js';

const WORDS = 4;

export function addProduct(accumulator: ProductShape['accumulator'], sum: Lane, a: Lane, b: Lane): Lane {
  const [x, y] = [a, b] as Expr<'i32'>[];
  return accumulator === 'i48' ? addProduct48(sum as Expr<'u32x2'>, x, y) : x.mulAdd(y, sum as Expr<'i32'>);
}

export function registerEngine(target: Target, { shape, tiling, layout }: StagedProduct): Engine {
  const { operand, accumulator } = shape;
  const columns = layout.unit.n;
  const zero = constantLane(target, accumulator, 0);
  const grid = range(tiling.fragmentsM).map(() =>
    range(tiling.fragmentsN * columns).map(() => target.shader.variable<Lane['type']>(zero)),
  );

  const usesDot = operand === 'i8' && target.features.dotProduct;
  const factors = (word: Word): (Lane | Word)[] =>
    usesDot ? [word] : unpackLanes(target, operand, [word], 4 / ELEMENT_BYTES[operand]);
  const addAll = (start: Lane, a: (Lane | Word)[], b: (Lane | Word)[]): Lane =>
    usesDot
      ? (a[0] as Word).dotBytes(b[0] as Word).add(start as Expr<'i32'>)
      : (a as Lane[]).reduce((sum, factor, i) => addProduct(accumulator, sum, factor, b[i] as Lane), start);
  const wordsOf = (cell: Values[number]): Word[] => (cell as Expr<'u32x4'>).components();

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
      const sums = grid.map((row) => row.map((variable) => variable.get() as Lane));
      for (const word of range(WORDS)) {
        const left = inputs.map(([cell]) => factors(wordsOf(cell)[word]));
        const right = weights.flatMap((cells) => wordsOf(cells[word]).map(factors));
        left.forEach((a, i) => right.forEach((b, j) => (sums[i][j] = addAll(sums[i][j], a, b))));
      }
      grid.forEach((row, i) => row.forEach((variable, j) => variable.set(sums[i][j])));
    },
    storeSums(i, j, { array, start }) {
      const lanes = grid[i].slice(j * columns, (j + 1) * columns).map((variable) => variable.get() as Lane);
      const words = packLanes(target, accumulator, lanes);
      for (const cell of range(words.length / WORDS))
        array.store(start.add(cell), vector('u32x4', words.slice(cell * WORDS, (cell + 1) * WORDS)));
    },
  };
}
