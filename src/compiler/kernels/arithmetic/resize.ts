/** The blend of bilinear RESIZE. Integer results stay scaled by both numerators. */
import type { Node } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Lane, KernelScope } from './lane.js';
import { addWide, toLane, wideProduct } from './wide.js';

type Int = SpirvExpr<'i32'>;

/** The weights of the two neighbours of a point that lies `remainder / numerator` of the way between them. */
function integerWeights(remainder: Int, numerator: number): Int[] {
  return [remainder.neg().add(numerator), remainder];
}

function floatWeights(remainder: Int, numerator: number): SpirvExpr<'f32'>[] {
  return integerWeights(remainder, numerator).map((weight) => weight.to('f32').mul(1 / numerator));
}

function mix<T extends 'i32' | 'f32'>([a, b]: readonly SpirvExpr<T>[], weights: readonly SpirvExpr<T>[]): SpirvExpr<T> {
  return a.mulAdd(weights[0], b.mul(weights[1]));
}

function mixRows<T extends 'i32' | 'f32'>(
  corners: readonly SpirvExpr<T>[],
  weights: readonly SpirvExpr<T>[],
): SpirvExpr<T>[] {
  return [mix(corners.slice(0, 2), weights), mix(corners.slice(2), weights)];
}

/** `corners` are the upper pair, then the lower; `dy` and `dx` are remainders below the numerators. */
export function blendBilinear(
  _target: KernelScope,
  node: Node<'RESIZE'>,
  corners: readonly Lane[],
  dy: Int,
  dx: Int,
): Lane {
  const [yNumerator, , xNumerator] = node.attributes.scale;
  if (corners[0].type === 'f32') {
    return mix(mixRows(corners as SpirvExpr<'f32'>[], floatWeights(dx, xNumerator)), floatWeights(dy, yNumerator));
  }
  const rows = mixRows(corners as Int[], integerWeights(dx, xNumerator));
  const weights = integerWeights(dy, yNumerator);
  if (node.outputs[0].type.element !== 'i48') return mix(rows, weights);
  return toLane(addWide(wideProduct(rows[0], weights[0]), wideProduct(rows[1], weights[1])));
}
