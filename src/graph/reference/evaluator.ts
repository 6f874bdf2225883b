/**
 * The reference computes every operator on doubles, which hold each element type exactly. A rule returns its
 * results unrounded and unwrapped: storing them as the output's element type does that, once.
 */
import { elementCount, type Shape, type TensorType } from '../../base/shape.js';
import type { OperatorName } from '../attributes.js';
import type { NodeOf } from '../ir.js';

/** A tensor with one double for each element, in row-major order. */
export interface DenseTensor extends TensorType {
  readonly values: Float64Array;
}

/** Gives the values of each output of a verified, shaped node. It never changes its inputs, and may return them. */
export type Evaluator<Op extends OperatorName> = (node: NodeOf<Op>, inputs: readonly DenseTensor[]) => Float64Array[];

export type Evaluators<Ops extends OperatorName> = { readonly [Op in Ops]: Evaluator<Op> };

export function outputType(node: NodeOf<OperatorName>): TensorType {
  return node.outputs[0].type;
}

export function zeros(shape: Shape): Float64Array {
  return new Float64Array(elementCount(shape));
}
