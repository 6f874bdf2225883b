/** `VK_NV_cooperative_matrix2`: moves matrices that a whole workgroup holds to and from windows of 2-D tensors. */
import { Capability, Op, TensorAddressingOperands } from '../spirv/generated/grammar.js';
import type { Expr, Operand } from './expr.js';
import type { MemoryArray, Storable } from './memory.js';
import type { Matrix } from './types.js';

const CLAMP_MODE = { none: 0, discard: 1 } as const;

/** All in elements of the matrix. Lists hold rows, then columns. */
export interface TensorWindow {
  /** The tensor starts at its first element. */
  readonly array: MemoryArray<Storable>;
  readonly extents: readonly number[];
  readonly rowStride: Operand<'i32'>;
  readonly start: readonly Operand<'i32'>[];
  readonly size: readonly number[];
}

function layoutOf({ array, extents, rowStride, start, size }: TensorWindow, clamp: keyof typeof CLAMP_MODE): number {
  const { emitter } = array;
  emitter.module.require(Capability.TensorAddressingNV, 'SPV_NV_tensor_addressing');
  emitter.module.require(Capability.CooperativeMatrixTensorAddressingNV, 'SPV_NV_cooperative_matrix2');
  const type = emitter.module.type(Op.TypeTensorLayoutNV, emitter.word(2), emitter.word(CLAMP_MODE[clamp]));
  const changed = (layout: number, op: number, operands: readonly Operand<'i32'>[]): number =>
    emitter.pureId(op, type, layout, ...operands.map((operand) => emitter.lift('i32', operand).as('u32').id));
  const sized = changed(emitter.pureId(Op.CreateTensorLayoutNV, type), Op.TensorLayoutSetDimensionNV, extents);
  const strided = changed(sized, Op.TensorLayoutSetStrideNV, [rowStride, 1]);
  return changed(strided, Op.TensorLayoutSliceNV, [start[0], size[0], start[1], size[1]]);
}

/** Nothing checks the window against the extents. */
export function loadWindow(type: Matrix, window: TensorWindow, transposed: boolean): Expr<Matrix> {
  const { array } = window;
  const { emitter } = array;
  const swappedAxes = (): number => {
    const operands = [emitter.word(2), emitter.constant('bool', 0).id, emitter.word(1), emitter.word(0)];
    return emitter.pureId(Op.CreateTensorViewNV, emitter.module.type(Op.TypeTensorViewNV, ...operands));
  };
  const view = transposed ? [TensorAddressingOperands.TensorView, swappedAxes()] : [0];
  const operands = [array.pointer(0), emitter.effect(Op.Undef, type).id, layoutOf(window, 'none')];
  return emitter.effect(Op.CooperativeMatrixLoadTensorNV, type, ...operands, ...array.memoryOperands, ...view);
}

/** What lies outside the extents is dropped. */
export function storeWindow(matrix: Expr<Matrix>, window: TensorWindow): void {
  const { array } = window;
  const operands = [array.pointer(0), matrix.id, layoutOf(window, 'discard'), ...array.memoryOperands, 0];
  array.emitter.statement(Op.CooperativeMatrixStoreTensorNV, ...operands);
}
