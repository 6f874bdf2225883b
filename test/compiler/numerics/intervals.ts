/**
 * What a conformant implementation may return, as an interval for each element. Integers stay exact. A float result
 * gets the operator's error bound, applied to the range of its inputs, so a chain of operators is judged without any
 * tolerance to tune, whether its intermediates were rounded or fused.
 */
import { isFloat, type ElementType, type FloatType } from '../../../src/base/element.js';
import { decodeElements, encodeElements, tensorValues } from '../../../src/base/elements.js';
import { FLOAT_FORMATS, largestFinite, roundToFloat, smallestNormal } from '../../../src/base/float.js';
import { range } from '../../../src/base/math.js';
import { elementCount, formatType, type TensorType } from '../../../src/base/shape.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import type { Graph, Node, Value } from '../../../src/graph/ir.js';
import { OPERATORS } from '../../../src/graph/operators.js';
import { evaluateUnrounded, type DenseOperator } from '../../../src/graph/reference/evaluate.js';
import { broadcastTo } from '../../../src/graph/reference/indexing.js';
import { ELEMENTWISE_BOUNDS, epsilon, roundingError, ulp } from './error-bounds.js';

export type TosaNode = Node<DenseOperator>;

/** Both ends are NaN where the result must be NaN. From -∞ to ∞ allows anything, NaN too. */
export interface Intervals extends TensorType {
  readonly low: Float64Array;
  readonly high: Float64Array;
}

type Ends = Pick<Intervals, 'low' | 'high'>;

/** Operators whose extremes over a range of inputs need not lie at its ends. */
const NOT_MONOTONE = new Set('ABS ARGMAX COS EQUAL FFT2D POW RECIPROCAL REDUCE_PRODUCT RFFT2D SIN'.split(' '));

export function isExact({ low, high }: Ends): boolean {
  return low.every((value, i) => value === high[i] || Number.isNaN(value));
}

/** Whether `boundNode` can judge an operator whose inputs are themselves uncertain. */
export function takesIntervals(op: DenseOperator): boolean {
  return !NOT_MONOTONE.has(op);
}

export function largestMagnitudes({ low, high }: Ends): Float64Array {
  return low.map((value, i) => Math.max(Math.abs(value), Math.abs(high[i])));
}

export function largest(values: Float64Array): number {
  return values.reduce((a, b) => Math.max(a, b));
}

/** Subnormals of the 16- and 32-bit types may be flushed to zero, and a result that may overflow may be infinite. */
function withLimits(element: FloatType, { low, high }: Ends): Ends {
  const tiny = element.startsWith('fp8') ? 0 : smallestNormal(element);
  const huge = largestFinite(element);
  return {
    low: low.map((x) => (x < -huge ? -Infinity : x > 0 && x < tiny ? 0 : x)),
    high: high.map((x) => (x > huge ? Infinity : x < 0 && x > -tiny ? -0 : x)),
  };
}

export function intervalsOf(tensor: HostTensor): Intervals {
  const { element, shape } = tensor;
  const ends = { low: tensorValues(tensor), high: tensorValues(tensor) };
  return { element, shape, ...(isFloat(element) ? withLimits(element, ends) : ends) };
}

function evaluate(node: TosaNode, values: readonly Float64Array[]): Float64Array[] {
  return evaluateUnrounded<DenseOperator>(
    node,
    node.inputs.map(({ type }, i) => ({ ...type, values: values[i] })),
  );
}

/** The ends at which a monotone operator takes its extremes: all low and all high, or for a few inputs every mix. */
function corners(node: TosaNode, inputs: readonly Intervals[]): Float64Array[][] {
  const uncertain = range(inputs.length).filter((i) => !isExact(inputs[i]));
  const count = 2 ** uncertain.length;
  const mixes = OPERATORS[node.op].category === 'elementwise' ? range(count) : [...new Set([0, count - 1])];
  return mixes.map((mix) => inputs.map((input, i) => ((mix >> uncertain.indexOf(i)) & 1 ? input.high : input.low)));
}

function hull(all: readonly Ends[]): Ends {
  const disagrees = (i: number) => all.some(({ low }) => Number.isNaN(low[i]) !== Number.isNaN(all[0].low[i]));
  return {
    low: all[0].low.map((_, i) => (disagrees(i) ? -Infinity : Math.min(...all.map(({ low }) => low[i])))),
    high: all[0].high.map((_, i) => (disagrees(i) ? Infinity : Math.max(...all.map(({ high }) => high[i])))),
  };
}

function around(results: Float64Array, error: (result: number, index: number) => number): Ends {
  const errors = results.map((result, i) => (Number.isFinite(result) ? error(result, i) : 0));
  return { low: results.map((result, i) => result - errors[i]), high: results.map((result, i) => result + errors[i]) };
}

/** The number of terms in each sum, for the operators that TOSA judges as dot products. */
function termCount(node: TosaNode): number | undefined {
  const [input, weight] = node.inputs.map(({ type }) => type.shape);
  if (node.op === 'DEPTHWISE_CONV2D') return weight[0] * weight[1];
  if (OPERATORS[node.op].category === 'convolution') return elementCount(weight.slice(1));
  if (node.op === 'AVG_POOL2D') return elementCount(node.attributes.kernel);
  if (node.op === 'REDUCE_SUM') return input[node.attributes.axis];
  return node.op === 'MATMUL' ? input[2] : undefined;
}

function accumulatorOf(node: TosaNode): FloatType {
  if ('accumulator' in node.attributes) return node.attributes.accumulator as FloatType;
  return node.outputs[0].type.element === 'f16' ? 'f16' : 'f32';
}

/** Sums of whole numbers that fit the accumulator are exact in any order, which leaves f16 no room to hide a fault. */
function boundDotProduct(node: TosaNode, inputs: readonly Intervals[], element: FloatType, terms: number): Ends {
  const middles = inputs.map(({ low, high }) => low.map((value, i) => (value + high[i]) / 2));
  const absolute = middles.map((values) => values.map(Math.abs));
  const [[results], [inner], [outer]] = [middles, absolute, inputs.map(largestMagnitudes)].map((values) =>
    evaluate(node, values),
  );
  const accumulator = accumulatorOf(node);
  const isWhole = node.op !== 'AVG_POOL2D' && inputs.every(isExact) && middles.every((m) => m.every(Number.isInteger));
  const hasBias = inputs.length === 3;
  return around(results, (result, i) => {
    if (outer[i] > largestFinite(accumulator) / 2) return Infinity;
    const fits = (type: FloatType) => isWhole && outer[i] <= 2 / epsilon(type);
    const summing = fits(accumulator) ? 0 : terms * (epsilon(accumulator) * outer[i] + smallestNormal(accumulator));
    const beforeBias = hasBias && !fits(element) ? (epsilon(element) * outer[i]) / 2 : 0;
    const error = outer[i] - inner[i] + summing + beforeBias;
    return error + (error === 0 ? roundingError(element, result) : ulp(element, Math.abs(result) + error) / 2);
  });
}

/** The error that an operator may add to its result at one corner. */
function errorOf(node: TosaNode, values: readonly Float64Array[], element: FloatType): Parameters<typeof around>[1] {
  const { shape } = node.inputs[0].type;
  const magnitudes = values[0].map(Math.abs);
  if (node.op === 'FFT2D' || node.op === 'RFFT2D') {
    const size = shape[1] * shape[2];
    const bound = size * values.reduce((total, part) => total + largest(part.map(Math.abs)), 0);
    return () => epsilon(element) * bound * (1 + Math.log2(size));
  }
  if (node.op === 'RESIZE' && node.attributes.mode === 'bilinear') {
    const bound = largest(magnitudes);
    return () => 4 * epsilon(element) * bound;
  }
  if (node.op === 'REDUCE_PRODUCT') {
    const growth = (1 + epsilon(element) / 2) ** shape[node.attributes.axis] - 1;
    return (result) => Math.max(Math.abs(result), smallestNormal(element)) * growth;
  }
  const bound = ELEMENTWISE_BOUNDS[node.op];
  if (!bound) return () => 0;
  const [x, y = x] = node.inputs.map(({ type }, i) =>
    broadcastTo(node.outputs[0].type.shape, { ...type, values: values[i] }),
  );
  return (result, i) => (Number.isFinite(x[i]) ? bound(element, result, x[i], y[i]) : 0);
}

function stored(element: ElementType, results: Float64Array): Ends {
  const values = decodeElements(element, encodeElements(element, results));
  return { low: values, high: values };
}

/** The intervals of each output of `node`. */
export function boundNode(node: TosaNode, inputs: readonly Intervals[]): Intervals[] {
  const { element, shape } = node.outputs[0].type;
  const terms = termCount(node);
  if (isFloat(element) && terms !== undefined) {
    return [{ element, shape, ...withLimits(element, boundDotProduct(node, inputs, element, terms)) }];
  }
  const atCorners = corners(node, inputs).map((values) =>
    evaluate(node, values).map((results) =>
      isFloat(element) ? around(results, errorOf(node, values, element)) : stored(element, results),
    ),
  );
  return node.outputs.map((_, output) => {
    const ends = hull(atCorners.map((outputs) => outputs[output]));
    return { element, shape, ...(isFloat(element) ? withLimits(element, ends) : ends) };
  });
}

/** The intervals of each output of a graph. */
export function boundGraph(graph: Graph, inputs: readonly HostTensor[]): Intervals[] {
  const known = new Map(graph.inputs.map((value, index) => [value, intervalsOf(inputs[index])]));
  const read = (value: Value) => known.get(value) ?? intervalsOf({ ...value.type, bytes: value.constant!.read() });
  for (const node of graph.nodes as readonly TosaNode[]) {
    boundNode(node, node.inputs.map(read)).forEach((result, index) => known.set(node.outputs[index], result));
  }
  return graph.outputs.map(read);
}

function allows(element: ElementType, low: number, high: number, actual: number): boolean {
  if (Number.isNaN(low)) return Number.isNaN(actual);
  if (low === -Infinity && high === Infinity) return true;
  if (!isFloat(element)) return actual >= low && actual <= high;
  const overflows = low === -Infinity || high === Infinity;
  if (Number.isNaN(actual)) return overflows && !FLOAT_FORMATS[element].hasInfinity;
  // Past the largest value, TOSA asks for infinity, while rounding to nearest allows half a step more.
  const [nearestLow, nearestHigh] = [low, high].map((end) => roundToFloat(element, end));
  const isLargest = Math.abs(actual) === largestFinite(element) && (actual === nearestLow || actual === nearestHigh);
  return isLargest || (actual >= low && actual <= high);
}

/** Describes the first element of `actual` that lies outside its interval, if one does. */
export function findViolation(expected: Intervals, actual: HostTensor): string | undefined {
  const { element, low, high } = expected;
  const values = tensorValues(actual);
  if (actual.element !== element || values.length !== low.length) {
    return `got ${formatType(actual)} instead of ${formatType(expected)}`;
  }
  const wrong = range(low.length).filter((i) => !allows(element, low[i], high[i], values[i]));
  if (wrong.length === 0) return undefined;
  const [first] = wrong;
  const wanted = Object.is(low[first], high[first]) ? low[first] : `in [${low[first]}, ${high[first]}]`;
  const summary = `${wrong.length} of ${low.length} elements of ${formatType(expected)} are wrong`;
  return `${summary}: element ${first} is ${values[first]}, not ${wanted}`;
}
