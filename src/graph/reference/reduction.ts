/** Operators that fold many elements into one: along an axis, or over a pooling window. */
import { isFloat } from '../../base/element.js';
import { sum } from '../../base/math.js';
import type { Attributes, NanMode } from '../attributes.js';
import type { NodeOf } from '../ir.js';
import { forEachLine, forEachWindow } from './indexing.js';
import { outputType, zeros, type DenseTensor, type Evaluator, type Evaluators } from './evaluator.js';
import { clamp, maximum, minimum, saturationRange, scaleRounded } from './scalar.js';

type AxisOperator = 'ARGMAX' | `REDUCE_${'ALL' | 'ANY' | 'MAX' | 'MIN' | 'PRODUCT' | 'SUM'}`;
type PoolOperator = 'AVG_POOL2D' | 'MAX_POOL2D';
type Fold<Op extends AxisOperator | PoolOperator> = (values: readonly number[], attributes: Attributes[Op]) => number;

function alongAxis<Op extends AxisOperator>(fold: Fold<Op>): Evaluator<Op> {
  return (node, [{ shape, values }]) => {
    const { axis } = node.attributes;
    const result = zeros(outputType(node).shape);
    const line = new Array<number>(shape[axis]).fill(0);
    forEachLine(shape, axis, (start, step, index) => {
      for (let i = 0; i < line.length; i++) line[i] = values[start + i * step];
      result[index] = fold(line, node.attributes);
    });
    return [result];
  };
}

function pool<Op extends PoolOperator>(node: NodeOf<Op>, input: DenseTensor, fold: Fold<Op>): Float64Array[] {
  const { kernel, stride, pad } = node.attributes;
  const output = outputType(node).shape;
  const channels = output[3];
  const source = (axis: number, position: number, k: number): number => position * stride[axis] - pad[2 * axis] + k;
  const result = zeros(output);
  forEachWindow({ input: input.shape, output, kernel, source }, (pixel, taps) => {
    for (let channel = 0; channel < channels; channel++) {
      const values = taps.map((tap) => input.values[tap.inputPixel * channels + channel]);
      result[pixel * channels + channel] = fold(values, node.attributes);
    }
  });
  return [result];
}

function largest(values: readonly number[], { nanMode }: { readonly nanMode: NanMode }): number {
  return values.reduce((a, b) => maximum(a, b, nanMode));
}

function indexOfLargest(values: readonly number[], attributes: Attributes['ARGMAX']): number {
  const best = largest(values, attributes);
  return Number.isNaN(best) ? values.findIndex(Number.isNaN) : values.indexOf(best);
}

/** TOSA divides an integer sum by multiplying it with a 31-bit reciprocal. */
function divideRounded(total: number, count: number): number {
  const countBits = 32 - Math.clz32(count - 1);
  const multiplier = Math.floor(((2 ** 30 + 1) * 2 ** countBits) / count);
  return scaleRounded(total | 0, multiplier, 30 + countBits);
}

function averagePool(node: NodeOf<'AVG_POOL2D'>, [input]: readonly DenseTensor[]): Float64Array[] {
  if (isFloat(input.element)) return pool(node, input, (values) => sum(values) / values.length);
  const [low, high] = saturationRange(input.element);
  return pool(node, input, (values, { inputZp, outputZp }) => {
    const average = divideRounded(sum(values) - inputZp * values.length, values.length);
    return clamp(average + outputZp, low, high);
  });
}

export const REDUCTION_EVALUATORS: Evaluators<AxisOperator | PoolOperator> = {
  ARGMAX: alongAxis(indexOfLargest),
  REDUCE_ALL: alongAxis((values) => Number(!values.includes(0))),
  REDUCE_ANY: alongAxis((values) => Number(values.includes(1))),
  REDUCE_MAX: alongAxis<'REDUCE_MAX'>(largest),
  REDUCE_MIN: alongAxis((values, { nanMode }) => values.reduce((a, b) => minimum(a, b, nanMode))),
  REDUCE_PRODUCT: alongAxis((values) => values.reduce((a, b) => a * b)),
  REDUCE_SUM: alongAxis(sum),
  AVG_POOL2D: averagePool,
  MAX_POOL2D: (node, [input]) => pool(node, input, largest),
};
