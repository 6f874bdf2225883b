/**
 * Drivers load a matrix from device memory element by element. So weights that skip shared memory are stored as each
 * thread of a subgroup holds them, a cell for each. Which elements those are is the driver's secret: the kernel that
 * stores them loads each fragment as a matrix, and writes out what every thread got.
 */
import { range } from '../../../base/math.js';
import { type SpirvExpr, vector } from '../../../spirv/shader/expr.js';
import { heldElement, loadMatrix, matrixType, withHeldElement } from '../../../spirv/shader/matrix.js';
import type { Matrix } from '../../../spirv/shader/types.js';
import type { Unit } from '../../schedule/tiling.js';
import { Bundle } from '../core/bundle.js';
import type { Kernel } from '../core/kernel.js';
import { joinWords } from '../core/stored-tensor.js';
import type { Cell } from './engine.js';

const WORD_OF = { f16: 'f16x2', i8: 'i8x4' } as const;
type Operand = keyof typeof WORD_OF;

/** The fragment of which this thread holds `cell`. */
export function fragmentFrom(type: Matrix, operand: Operand, cell: SpirvExpr<Cell>): SpirvExpr<Matrix> {
  return cell
    .components()
    .flatMap((word) => word.as(WORD_OF[operand]).components())
    .reduce((matrix, element, i) => withHeldElement(matrix, i, element), cell.emitter.constant(type, 0));
}

/** A workgroup of one subgroup brings a fragment column by column, and each thread gets the part that it would hold. */
export function inLaneOrder(k: Kernel, unit: Unit, brought: Bundle): Bundle {
  const [operand, words] = [brought.element as Operand, brought.words()];
  const perWord = brought.count / words.length;
  const array = k.shader.shared<Cell>(words.length === 4 ? 'u32x4' : 'u32x2', k.grid.threads);
  array.store(k.thread, joinWords(words) as SpirvExpr<Cell>);
  k.shader.barrier();
  const place = { array, position: 0, stride: unit.k / brought.count, layout: 'columnMajor' } as const;
  const fragment = loadMatrix(matrixType(operand, unit.k, unit.n, 'b'), place);
  const held = words.map((_, word) => {
    const elements = range(perWord).map((i) => heldElement(fragment, word * perWord + i) as SpirvExpr<Operand>);
    return vector(WORD_OF[operand], elements).as('u32');
  });
  return Bundle.packed(k, operand, held, brought.count);
}
