/** What convolutions and matrix products share, so that batch norms and quantization treat them alike. */
import type { ElementType } from '../../../base/element.js';
import type { Value } from '../../../graph/ir.js';
import type { Call } from '../call.js';
import type { ImportedTensor } from '../tensor.js';
import { type DataType, INT32 } from '../types.js';

/** Floats give floats. 8-bit integers give int32, less their zero points, which are as stored. */
export interface Factors {
  readonly x: ImportedTensor;
  readonly weight: ImportedTensor;
  /** A vector with an element for each output channel, or just one. */
  readonly bias?: ImportedTensor;
  readonly inputZp?: number;
  readonly weightZp?: number;
}

export interface ProductSpec {
  multiply(call: Call, factors: Factors): ImportedTensor;
  /** The axis of the weights along which output channels lie, if one does. */
  weightAxis(call: Call, weight: ImportedTensor): number | undefined;
  /** The channel axis of the result. */
  outputAxis(y: ImportedTensor): number;
}

export function resultType({ x }: Factors): DataType {
  return x.type.element === 'i8' ? INT32 : x.type;
}

export function biasValue(factors: Factors): Value {
  const bias = factors.bias ?? factors.x.like([1], [0], resultType(factors));
  return bias.reshape([bias.size]).packed();
}

export function dotProductAttributes(factors: Factors): {
  accumulator: ElementType;
  localBound: boolean;
  inputZp: number;
  weightZp: number;
} {
  const { inputZp = 0, weightZp = 0 } = factors;
  return { accumulator: resultType(factors) === INT32 ? 'i32' : 'f32', localBound: false, inputZp, weightZp };
}
