/**
 * A large MATMUL on matrices that a whole workgroup holds. The driver stages the operands straight from where they lie,
 * so nothing is packed. The sums go straight to the output too: any shared memory that the kernel declared would be
 * taken from the driver's staging, which then runs at a third of the speed.
 */
import type { Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { convertMatrix, matrixType, multiplyAdd } from '../../../spirv/shader/matrix.js';
import { loadWindow, storeWindow, type TensorWindow } from '../../../spirv/shader/tensor-addressing.js';
import type { WorkgroupProduct } from '../../schedule/tiling.js';
import type { Tile } from './tile.js';

type RowStride = (value: Value) => SpirvExpr<'i32'>;

function multiplyTile(tile: Tile<WorkgroupProduct>, rowStride: RowStride): void {
  const { kernel, node, product, batch } = tile;
  const { shader } = kernel;
  const { rows, columns, slab, slabs } = product.layout;
  const [row, column] = [tile.corner[0], tile.columnTile.mul(columns)];

  const windowOf = (value: Value, [top, left]: Index[], size: number[], access?: 'read'): TensorWindow => {
    const tensor = kernel.tensor(value);
    return {
      array: shader.arrayAt(tensor.address, 'u32x4', access),
      extents: value.type.shape.slice(1),
      rowStride: rowStride(value),
      start: [top.value(shader.emitter), tensor.offsetOf([batch, Index.ZERO, left])],
      size,
    };
  };

  const sums = shader.variable(shader.constant(matrixType('f32', rows, columns, 'accumulator', 'Workgroup'), 0));
  const [x, weights] = node.inputs;
  // The driver overlaps loads with multiplications only in a loop that it is free to unroll.
  kernel.repeat(slabs, (number) => {
    const depth = number.mul(slab);
    const a = windowOf(x, [row, depth], [rows, slab], 'read');
    const b = windowOf(weights, [depth, column], [slab, columns], 'read');
    const left = loadWindow(matrixType('f16', rows, slab, 'a', 'Workgroup'), a);
    sums.set(multiplyAdd(left, loadWindow(matrixType('f16', slab, columns, 'b', 'Workgroup'), b), sums.get()));
  });

  const [{ value: output }] = tile.stage.exits;
  const halves = matrixType('f16', rows, columns, 'accumulator', 'Workgroup');
  const result = output.type.element === 'f16' ? convertMatrix(sums.get(), halves) : sums.get();
  storeWindow(result, windowOf(output, [row, column], [rows, columns]));
}

/** Constant strides are 15% faster, so an application's tensors get a path for the strides that they usually have. */
export function writeWorkgroupProduct(tile: Tile<WorkgroupProduct>): void {
  const { kernel, node } = tile;
  const actual: RowStride = (value) => kernel.tensor(value).strideOf(1);
  const usual: RowStride = (value) => kernel.shader.constant('i32', kernel.tensor(value).packedStrideOf(1));
  const isUsual = [...node.inputs, tile.stage.exits[0].value]
    .map((value) => actual(value).eq(usual(value)))
    .reduce((a, b) => a.and(b));
  kernel.shader.if(
    isUsual,
    () => multiplyTile(tile, usual),
    () => multiplyTile(tile, actual),
  );
}
