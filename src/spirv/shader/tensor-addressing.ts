/** `VK_NV_cooperative_matrix2`: moves matrices that a whole workgroup holds to and from windows of 2-D tensors. */
import { Capability, Op } from '../generated/grammar.js';
import type { SpirvExpr, ExprOrNumber } from './expr.js';
import type { MemoryArray, Storable } from './memory.js';
import type { Matrix } from './types.js';

const NO_CLAMP = 0;
const NO_VIEW = 0;

/** All in elements of the matrix. Lists hold rows, then columns. Nothing checks a window against the extents. */
export interface TensorWindow {
  /** The tensor starts at its first element. */
  readonly array: MemoryArray<Storable>;
  readonly extents: readonly number[];
  readonly rowStride: ExprOrNumber<'i32'>;
  readonly start: readonly ExprOrNumber<'i32'>[];
  readonly size: readonly number[];
}

function layoutOf({ array, extents, rowStride, start, size }: TensorWindow): number {
  const { emitter } = array;
  emitter.module.require(Capability.TensorAddressingNV, 'SPV_NV_tensor_addressing');
  emitter.module.require(Capability.CooperativeMatrixTensorAddressingNV, 'SPV_NV_cooperative_matrix2');
  const type = emitter.module.type(Op.TypeTensorLayoutNV, emitter.word(2), emitter.word(NO_CLAMP));
  const changed = (layout: number, op: number, operands: readonly ExprOrNumber<'i32'>[]): number =>
    emitter.pureId(op, type, layout, ...operands.map((operand) => emitter.lift('i32', operand).as('u32').id));
  const sized = changed(emitter.pureId(Op.CreateTensorLayoutNV, type), Op.TensorLayoutSetDimensionNV, extents);
  const strided = changed(sized, Op.TensorLayoutSetStrideNV, [rowStride, 1]);
  return changed(strided, Op.TensorLayoutSliceNV, [start[0], size[0], start[1], size[1]]);
}

export function loadWindow(type: Matrix, window: TensorWindow): SpirvExpr<Matrix> {
  const { array } = window;
  const { emitter } = array;
  const operands = [array.pointer(0), emitter.effect(Op.Undef, type).id, layoutOf(window), ...array.memoryOperands];
  return emitter.effect(Op.CooperativeMatrixLoadTensorNV, type, ...operands, NO_VIEW);
}

export function storeWindow(matrix: SpirvExpr<Matrix>, window: TensorWindow): void {
  const { array } = window;
  const operands = [array.pointer(0), matrix.id, layoutOf(window), ...array.memoryOperands];
  array.emitter.statement(Op.CooperativeMatrixStoreTensorNV, ...operands, NO_VIEW);
}
