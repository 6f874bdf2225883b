/** How a thread multiplies words of two operands, and holds their sum, in the fewest instructions that its device has. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { ShaderType } from '../../../spirv/shader/types.js';
import type { Product } from '../../schedule/operation.js';
import type { ProductShape } from '../../schedule/product-shape.js';
import { constantLane, unpackLanes } from '../arithmetic/formats.js';
import type { Lane, KernelScope } from '../arithmetic/lane.js';
import { addProduct48 } from '../arithmetic/wide.js';
import type { Word } from '../core/bundle.js';

export type Sum = SpirvExpr<ShaderType>;
export type FactorValues = readonly SpirvExpr<ShaderType>[];

export interface Multiplier {
  readonly zero: Sum;
  /** A word, in the form in which it is multiplied. */
  readonly factors: (word: Word) => FactorValues;
  readonly add: (sum: Sum, a: FactorValues, b: FactorValues) => Sum;
  readonly finish: (sum: Sum) => Lane;
}

export function addProduct(accumulator: ProductShape['accumulator'], sum: Lane, a: Lane, b: Lane): Lane {
  const [x, y] = [a, b] as SpirvExpr<'i32'>[];
  return accumulator === 'i48' ? addProduct48(sum as SpirvExpr<'u32x2'>, x, y) : x.mulAdd(y, sum as SpirvExpr<'i32'>);
}

export function multiplierFor(
  scope: KernelScope,
  { shape: { operand, accumulator }, sumsHalves }: Product,
): Multiplier {
  if (sumsHalves && scope.features.packedHalves) {
    // The even and the odd elements of the depth have a sum each, side by side in one register.
    return {
      zero: scope.shader.constant('u32', 0).as('f16x2'),
      factors: (word) => [word.as('f16x2')],
      add: (sum, [a], [b]) => a.mulAdd(b, sum),
      finish: (sum) => sum.to('f32x2').at(0).add(sum.to('f32x2').at(1)),
    };
  }
  const plain = { zero: constantLane(scope, accumulator, 0), finish: (sum: Sum) => sum as Lane };
  if (operand === 'i8' && scope.features.dotProduct) {
    return {
      ...plain,
      factors: (word) => [word],
      add: (sum, [a], [b]) => (a as Word).dotBytes(b as Word).add(sum as SpirvExpr<'i32'>),
    };
  }
  return {
    ...plain,
    factors: (word) => unpackLanes(scope, operand, [word], 4 / ELEMENT_BYTES[operand]),
    add: (sum, a, b) =>
      (a as Lane[]).reduce((total, factor, i) => addProduct(accumulator, total, factor, b[i] as Lane), sum as Lane),
  };
}
