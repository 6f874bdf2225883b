/** `VK_KHR_cooperative_matrix`: small matrices that a subgroup holds and multiplies together. */
import { Op } from '../generated/grammar.js';
import type { Emitter } from './emitter.js';
import type { SpirvExpr } from './expr.js';
import type { MemoryArray, ElementPosition, Storable } from './memory.js';
import { componentOf, type Matrix, type Scalar, Scope } from './types.js';

const USE = { a: 0, b: 1, accumulator: 2 } as const;
const LAYOUT = { rowMajor: 0, columnMajor: 1 } as const;
const ALL_SIGNED = 0xf;

export type MatrixUse = keyof typeof USE;

/** Where a matrix lies. The array's own type only sets the unit of `position` and `stride`. */
export interface MatrixPlace {
  readonly array: MemoryArray<Storable>;
  readonly position: ElementPosition;
  readonly stride: number;
  readonly layout: keyof typeof LAYOUT;
}

export function matrixType(
  component: Scalar,
  rows: number,
  columns: number,
  use: MatrixUse,
  scope: 'Subgroup' | 'Workgroup' = 'Subgroup',
): Matrix {
  return `matrix:${component}:${rows}:${columns}:${USE[use]}:${Scope[scope]}`;
}

function layoutOperands({ array, stride, layout }: MatrixPlace): number[] {
  return [array.emitter.word(LAYOUT[layout]), array.emitter.word(stride), ...array.memoryOperands];
}

export function loadMatrix(type: Matrix, place: MatrixPlace): SpirvExpr<Matrix> {
  const { array, position } = place;
  return array.emitter.effect(Op.CooperativeMatrixLoadKHR, type, array.pointer(position), ...layoutOperands(place));
}

export function storeMatrix(matrix: SpirvExpr<Matrix>, place: MatrixPlace): void {
  const { array, position } = place;
  array.emitter.statement(Op.CooperativeMatrixStoreKHR, array.pointer(position), matrix.id, ...layoutOperands(place));
}

/** `a × b + sum`. Integers are signed. */
export function multiplyAdd(a: SpirvExpr<Matrix>, b: SpirvExpr<Matrix>, sum: SpirvExpr<Matrix>): SpirvExpr<Matrix> {
  const signedness = componentOf(sum.type) === 'i32' ? [ALL_SIGNED] : [];
  return sum.emitter.effect(Op.CooperativeMatrixMulAddKHR, sum.type, a.id, b.id, sum.id, ...signedness);
}

/** Between float types of one shape and use. */
export function convertMatrix(matrix: SpirvExpr<Matrix>, type: Matrix): SpirvExpr<Matrix> {
  return matrix.emitter.effect(Op.FConvert, type, matrix.id);
}

/** One of the elements that this thread holds. Their places in the matrix are up to the driver. */
export function heldElement(matrix: SpirvExpr<Matrix>, number: number): SpirvExpr<Scalar> {
  return matrix.emitter.pure(Op.CompositeExtract, componentOf(matrix.type), matrix.id, number);
}

export function withHeldElement(
  matrix: SpirvExpr<Matrix>,
  number: number,
  element: SpirvExpr<Scalar>,
): SpirvExpr<Matrix> {
  return matrix.emitter.pure(Op.CompositeInsert, matrix.type, element.id, matrix.id, number);
}

/** How many of a matrix's elements each thread holds. `at` reads them, in an order that only the driver knows. */
export function heldCount(emitter: Emitter, type: Matrix): SpirvExpr<'u32'> {
  return emitter.pure(Op.CooperativeMatrixLengthKHR, 'u32', emitter.typeId(type));
}

/** The matrix with other values for the first elements that this thread holds. */
export function withElements(matrix: SpirvExpr<Matrix>, elements: readonly SpirvExpr<Scalar>[]): SpirvExpr<Matrix> {
  return elements.reduce(
    (rest, { id }, i) => matrix.emitter.effect(Op.CompositeInsert, matrix.type, id, rest.id, i),
    matrix,
  );
}
