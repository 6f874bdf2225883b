/**
 * Drivers load a matrix from device memory element by element. So weights that skip shared memory are stored as each
 * thread of a subgroup holds them, a cell for each. Which elements those are is the driver's secret: the kernel that
 * stores them loads each fragment as a matrix, and writes out what every thread got.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { range } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import { type Expr, vector } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { heldElement, loadMatrix, matrixType, withHeldElement } from '../../../spirv/shader/matrix.js';
import type { Matrix } from '../../../spirv/shader/types.js';
import type { LaneOrderForm } from '../../schedule/form.js';
import type { Stage } from '../../schedule/group.js';
import { Bundle } from '../core/bundle.js';
import { Kernel } from '../core/kernel.js';
import type { KernelSet } from '../core/kernel-set.js';
import { joinWords } from '../core/stored-tensor.js';
import type { Cell } from './engine.js';

const WORD_OF = { f16: 'f16x2', i8: 'i8x4' } as const;
type Operand = keyof typeof WORD_OF;

/** The fragment of which this thread holds `cell`. */
export function fragmentFrom(type: Matrix, operand: Operand, cell: Expr<Cell>): Expr<Matrix> {
  return cell
    .components()
    .flatMap((word) => word.as(WORD_OF[operand]).components())
    .reduce((matrix, element, i) => withHeldElement(matrix, i, element), cell.emitter.constant(type, 0));
}

export function writeLaneOrder(set: KernelSet, { shape, exits }: Stage<'map'>, { unit }: LaneOrderForm): void {
  const [{ value }] = exits;
  const operand = value.type.element as Operand;
  const threads = set.machine.device.subgroupSize;
  const [width, perWord] = [(unit.k * unit.n) / threads, 4 / ELEMENT_BYTES[operand]];
  const workgroups = elementCount(shape) / (unit.k * unit.n);
  const k = new Kernel(set, { threads, workgroups, subgroups: true, matrices: true });
  const at = [Index.lane(width).add(k.globalThread, width)];

  const array = k.shader.shared<Cell>(width / perWord === 4 ? 'u32x4' : 'u32x2', threads);
  array.store(k.thread, joinWords(k.reader.read(value, at, width).words()) as Expr<Cell>);
  k.shader.barrier();
  const place = { array, position: 0, stride: unit.k / width, layout: 'columnMajor' } as const;
  const fragment = loadMatrix(matrixType(operand, unit.k, unit.n, 'b'), place);
  const words = range(width / perWord).map((word) => {
    const elements = range(perWord).map((i) => heldElement(fragment, word * perWord + i) as Expr<Operand>);
    return vector(WORD_OF[operand], elements).as('u32');
  });
  k.tensor(value).store(at, Bundle.packed(k, operand, words, width));
  k.finish();
}
