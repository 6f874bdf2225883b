/** Multiplies one unit of a block, on matrix units or in a thread's registers. */
import { isFloat } from '../../../base/element.js';
import { range } from '../../../base/math.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Index } from '../../../spirv/shader/indexing.js';
import { loadMatrix, type MatrixPlace, matrixType, multiplyAdd, storeMatrix } from '../../../spirv/shader/matrix.js';
import type { SharedArray } from '../../../spirv/shader/memory.js';
import type { Matrix, ShaderType } from '../../../spirv/shader/types.js';
import type { ChunkProduct, Panel } from '../../schedule/attention.js';
import type { Word } from '../core/bundle.js';
import { joinWords } from '../core/stored-tensor.js';
import type { Panels } from './panels.js';

export type Fragment = readonly SpirvExpr<ShaderType>[];

export interface PanelFactors {
  readonly block: ChunkProduct;
  readonly left: Panel;
  readonly right: Panel;
  /** Whether a line of `right` is a column of the product, as a key is. */
  readonly isTransposed: boolean;
  readonly zeroPoints: readonly [left: number, right: number];
  /** The depth of all the blocks that go into one sum. */
  readonly wholeDepth: number;
}

export interface PanelMultiplier {
  readonly zero: Fragment;
  left(row: Index, depth: Index): Fragment;
  right(depth: Index, column: Index): Fragment;
  multiplyAdd(left: Fragment, right: Fragment, sum: Fragment): Fragment;
  /** What multiplies each element of a sum by its row's entry in `factors`. */
  rowFactors(factors: SharedArray<'f32'>, row: Index): SpirvExpr<ShaderType>;
  store(sum: Fragment, panel: Panel, row: Index, column: Index): void;
}

export function accumulatorOf({ operand }: ChunkProduct): 'f32' | 'i32' {
  return isFloat(operand) ? 'f32' : 'i32';
}

export function matrixPlace(
  panels: Panels,
  panel: Panel,
  element: ChunkProduct['operand'],
  line: Index,
  column: Index,
): MatrixPlace {
  const position = panels.position(panel, element, line, column);
  return { array: panels.array, position, stride: panel.pitch, layout: 'rowMajor' };
}

/** The matrix whose rows each repeat one entry of the array. Without a stride, every column is the same. */
export function accumulatorRows(type: Matrix, array: SharedArray<'f32'>, first: Index): SpirvExpr<Matrix> {
  return loadMatrix(type, { array, position: first, stride: 0, layout: 'columnMajor' });
}

/** `Σ (x - a)(y - b) = Σ (x·y + a·b) - Σ (a·y + x·b)`, so with zero points a fragment holds these two sums. */
function matrixMultiplier(
  panels: Panels,
  { block, left, right, isTransposed, zeroPoints, wholeDepth }: PanelFactors,
): PanelMultiplier {
  const { shader } = panels.kernel;
  const { m, n, k } = panels.form.unit;
  const [operand, accumulator] = [block.operand as 'f16' | 'i8', accumulatorOf(block)];
  const [leftType, rightType] = [matrixType(operand, m, k, 'a'), matrixType(operand, k, n, 'b')];
  const sumType = matrixType(accumulator, m, n, 'accumulator');
  const [a, b] = zeroPoints;
  const place = matrixPlace.bind(undefined, panels);
  return {
    zero: (a || b ? [(a * b * wholeDepth) | 0, 0] : [0]).map((start) => shader.constant(sumType, start)),
    left: (row, depth) => [loadMatrix(leftType, place(left, operand, row, depth))],
    right: (depth, column) => [
      loadMatrix(
        rightType,
        isTransposed
          ? { ...place(right, operand, column, depth), layout: 'columnMajor' }
          : place(right, operand, depth, column),
      ),
    ],
    multiplyAdd(...fragments) {
      const [[x], [y], [sum, before]] = fragments as readonly Fragment[] as SpirvExpr<Matrix>[][];
      if (!before) return [multiplyAdd(x, y, sum)];
      const excess = a ? multiplyAdd(shader.constant(leftType, a), y, before) : before;
      return [multiplyAdd(x, y, sum), b ? multiplyAdd(x, shader.constant(rightType, b), excess) : excess];
    },
    rowFactors: (factors, row) => accumulatorRows(sumType, factors, row),
    store([sum, excess], panel, row, column) {
      storeMatrix((excess ? sum.sub(excess) : sum) as SpirvExpr<Matrix>, place(panel, accumulator, row, column));
    },
  };
}

function registerMultiplier(panels: Panels, { block, left, right, isTransposed }: PanelFactors): PanelMultiplier {
  const { n, k } = panels.form.unit;
  const type = accumulatorOf(block);
  return {
    zero: range(n).map(() => panels.kernel.shader.constant(type, 0)),
    left: (row, depth) => panels.load(left, type, row, depth, k),
    right: (depth, column) =>
      isTransposed
        ? range(n).flatMap((j) => panels.load(right, type, column.add(j), depth, k))
        : range(k).flatMap((i) => panels.load(right, type, depth.add(i), column, n)),
    multiplyAdd: (x, y, sums) =>
      sums.map((start, j) =>
        x.reduce((sum, factor, i) => factor.mulAdd(y[isTransposed ? j * k + i : i * n + j], sum), start),
      ),
    rowFactors: (factors, row) => factors.load(row),
    store: (sums, panel, row, column) =>
      panels.array.store(panels.position(panel, type, row, column), joinWords(sums.map((sum) => sum.as('u32')))),
  };
}

/** A fragment is a cell of bytes, and then what the other side's zero point takes from its products. */
function dotMultiplier(panels: Panels, factors: PanelFactors): PanelMultiplier {
  const { shader } = panels.kernel;
  const { left, right, zeroPoints, wholeDepth } = factors;
  const [a, b] = zeroPoints;
  const { n } = panels.form.unit;
  const dot = (x: Fragment, y: Fragment): SpirvExpr<'i32'> =>
    (x as Word[]).map((word, i) => word.dotBytes(y[i] as Word)).reduce((sum, term) => sum.add(term));
  const fragment = (panel: Panel, line: Index, depth: Index, zeroPoint: number): Fragment => {
    const words = panels.array.load(panels.position(panel, 'i8', line, depth)).components();
    const repeated = words.map(() => shader.constant('u32', (zeroPoint & 0xff) * 0x01010101));
    return [...words, zeroPoint ? dot(words, repeated) : shader.constant('i32', 0)];
  };
  return {
    ...registerMultiplier(panels, factors),
    zero: range(n).map(() => shader.constant('i32', (a * b * wholeDepth) | 0)),
    left: (row, depth) => fragment(left, row, depth, b),
    right: (depth, column) => range(n).flatMap((j) => fragment(right, column.add(j), depth, a)),
    multiplyAdd: (x, all, sums) =>
      sums.map((sum, j) => {
        const y = all.slice(j * x.length, (j + 1) * x.length);
        return sum
          .add(dot(x.slice(0, -1), y))
          .sub(x.at(-1)!)
          .sub(y.at(-1)!);
      }),
  };
}

export function panelMultiplierFor(panels: Panels, factors: PanelFactors): PanelMultiplier {
  if (panels.form.engine === 'matrix') return matrixMultiplier(panels, factors);
  return (factors.block.operand === 'i8' ? dotMultiplier : registerMultiplier)(panels, factors);
}
