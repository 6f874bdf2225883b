/**
 * A large MATMUL on matrices that a whole workgroup holds. The driver stages the operands, in more shared memory than
 * a shader may declare, straight from where they lie: nothing is packed.
 */
import { ELEMENT_BYTES } from '../../base/element.js';
import { range } from '../../base/math.js';
import type { Value } from '../../graph/ir.js';
import type { Expr } from '../../shader/expr.js';
import { Index } from '../../shader/indexing.js';
import { matrixType, type MatrixUse, multiplyAdd } from '../../shader/matrix.js';
import { loadWindow, storeWindow } from '../../shader/tensor-addressing.js';
import type { Matrix } from '../../shader/types.js';
import { Epilogue } from './epilogue.js';
import type { Tile } from './tile.js';

export function writeWorkgroupProduct(tile: Tile): void {
  const { kernel, node, product } = tile;
  const { shader } = kernel;
  const { shape, tiling, layout } = product;
  const { rows, columns, slab } = layout;
  const [operand, accumulator] = shape.operand === 'i8' ? (['i8', 'i32'] as const) : (['f16', 'f32'] as const);

  const load = (
    use: MatrixUse,
    value: Value,
    corner: readonly Index[],
    size: readonly number[],
    transposed: boolean,
  ): Expr<Matrix> => {
    const tensor = kernel.tensor(value);
    const [height, width] = transposed ? [size[1], size[0]] : size;
    const start = [corner[0].value(shader.emitter), tensor.offsetOf([tile.batch, Index.ZERO, corner[1]])];
    const array = shader.arrayAt(tensor.address, 'u32x4', 'read');
    const window = { array, extents: value.type.shape.slice(1), rowStride: tensor.strideOf(1), start, size };
    return loadWindow(matrixType(operand, height, width, use, 'Workgroup'), window, transposed);
  };

  const sums = shader.variable(shader.constant(matrixType(accumulator, rows, columns, 'accumulator', 'Workgroup'), 0));
  const [x, weights] = node.inputs;
  const column = tile.columnTile.mul(columns);
  kernel.repeat(
    layout.slabs / tiling.workersK,
    (round) => {
      for (const number of range(tiling.workersK)) {
        const depth = round.mul(tiling.workersK).add(number).mul(slab);
        const a = load('a', x, [tile.corner[0], depth], [rows, slab], false);
        const b = tiling.stageWeights
          ? load('b', weights, [column, depth], [columns, slab], true)
          : load('b', weights, [depth, column], [slab, columns], false);
        sums.set(multiplyAdd(a, b, sums.get()));
      }
    },
    'keep',
  );

  const array = shader.shared('u32x4', layout.sharedBytes / layout.cellBytes);
  const rowStride = (layout.resultPitch * layout.cellBytes) / ELEMENT_BYTES[accumulator];
  new Epilogue(tile, array, 1).write((pass) => {
    const window = {
      array,
      extents: [layout.spilledRows, columns],
      rowStride,
      start: [-pass * layout.spilledRows, 0],
      size: [rows, columns],
    };
    storeWindow(sums.get(), window);
  });
}
