/** Multiplies on cooperative matrices. A worker is a subgroup. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { range } from '../../../base/math.js';
import type { StagedProduct } from '../../schedule/tiling.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { loadMatrix, matrixType, multiplyAdd, storeMatrix } from '../../../spirv/shader/matrix.js';
import type { Matrix } from '../../../spirv/shader/types.js';
import type { Kernel } from '../core/kernel.js';
import type { TileWorker } from './engine.js';
import { fragmentFrom } from './lane-order.js';

export function matrixEngine(
  { shader, thread, machine }: Kernel,
  { shape, tiling, layout }: StagedProduct,
): TileWorker {
  const { m, n, k } = layout.unit;
  const [operand, accumulator] = shape.operand === 'i8' ? (['i8', 'i32'] as const) : (['f16', 'f32'] as const);
  const stepCells = (k * ELEMENT_BYTES[operand]) / layout.cellBytes;
  const zero = shader.constant(matrixType(accumulator, m, n, 'accumulator'), 0);
  const sums = range(tiling.fragmentsM).map(() => range(tiling.fragmentsN).map(() => shader.variable(zero)));
  return {
    loadInput: ({ array, start }, stride) => [
      loadMatrix(matrixType(operand, m, k, 'a'), { array, position: start, stride, layout: 'rowMajor' }),
    ],
    loadWeights(array, placeOf, column, cell) {
      // Staged weights lie column by column, and packed ones fragment by fragment.
      const [position, stride] = [placeOf(column, cell), tiling.stageWeights ? layout.weightPitch : stepCells];
      const type = matrixType(operand, k, n, 'b');
      if (layout.inLaneOrder)
        return [fragmentFrom(type, operand, array.load(position.add(thread.mod(machine.device.subgroupSize))))];
      return [loadMatrix(type, { array, position, stride, layout: 'columnMajor' })];
    },
    multiply(inputs, weights) {
      inputs.forEach(([a], i) =>
        weights.forEach(([b], j) =>
          sums[i][j].set(multiplyAdd(a as SpirvExpr<Matrix>, b as SpirvExpr<Matrix>, sums[i][j].get())),
        ),
      );
    },
    storeSums: (i, j, { array, start }, stride) =>
      storeMatrix(sums[i][j].get(), { array, position: start, stride, layout: 'rowMajor' }),
  };
}
