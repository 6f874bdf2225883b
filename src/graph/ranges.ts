/** Bounds on the elements of a graph's values, from its constants, its types and what is known of its inputs. */
import { type ElementType, integerRange, isFloat } from '../base/element.js';
import { decodeElements } from '../base/elements.js';
import { roundToEven, roundToFloat } from '../base/float.js';
import { elementCount } from '../base/shape.js';
import type { Node, Value } from './ir.js';

/** The least and the greatest. NaN is in no range, and becomes 0 where it is cast to an integer. */
export type Range = readonly [number, number];

/** Reading larger float constants would be a loop over weights, and they seldom decide an integer. */
const MOST_SCANNED_FLOATS = 4096;

const constantRanges = new WeakMap<Value, Range>();

export function rangeOfValues(values: ArrayLike<number>): Range {
  let [low, high] = [Infinity, -Infinity];
  for (let i = 0; i < values.length; i++) {
    if (values[i] < low) low = values[i];
    if (values[i] > high) high = values[i];
  }
  return [low, high];
}

function wholeRange(element: ElementType): Range {
  if (element === 'bool') return [0, 1];
  return isFloat(element) ? [-Infinity, Infinity] : integerRange(element);
}

function rangeOfConstant(value: Value): Range {
  const { element, shape } = value.type;
  if (element !== 'i32' && elementCount(shape) > MOST_SCANNED_FLOATS) return wholeRange(element);
  if (!constantRanges.has(value)) {
    constantRanges.set(value, rangeOfValues(decodeElements(element, value.constant!.read())));
  }
  return constantRanges.get(value)!;
}

/** Numbers among which are the least and the greatest result, or undefined where nothing is known. */
function extremes(node: Node, rangeOf: (value: Value) => Range): readonly number[] | undefined {
  const operand = (index: number): Range => rangeOf(node.inputs[index]);
  const corners = (combine: (a: number, b: number) => number): number[] =>
    operand(0).flatMap((a) => operand(1).map((b) => combine(a, b)));
  const { element } = node.outputs[0].type;
  switch (node.op) {
    case 'RESHAPE':
    case 'TRANSPOSE':
    case 'SLICE':
    case 'TILE':
    case 'REVERSE':
    case 'GATHER':
    case 'REDUCE_MAX':
    case 'REDUCE_MIN':
    case 'MAX_POOL2D':
      return operand(0);
    case 'PAD':
      return [...operand(0), node.attributes.value];
    case 'CONCAT':
      return node.inputs.flatMap(rangeOf);
    case 'SCATTER':
      return [...operand(0), ...operand(2)];
    case 'SELECT':
      return [...operand(1), ...operand(2)];
    case 'ARGMAX':
      return [0, node.inputs[0].type.shape[node.attributes.axis] - 1];
    case 'REDUCE_SUM':
      return operand(0).map((bound) => bound * node.inputs[0].type.shape[node.attributes.axis]);
    case 'ADD':
      return corners((a, b) => a + b);
    case 'SUB':
      return corners((a, b) => a - b);
    case 'MUL':
      return node.attributes.shift === 0 ? corners((a, b) => a * b) : undefined;
    case 'INTDIV':
      return operand(1)[0] > 0 ? corners((a, b) => Math.trunc(a / b)) : undefined;
    case 'MAXIMUM':
      return corners(Math.max);
    case 'MINIMUM':
      return corners(Math.min);
    case 'BITWISE_AND':
      return [operand(0), operand(1)].find(([low]) => low >= 0)?.with(0, 0);
    case 'CLAMP':
      return operand(0).map((bound) => Math.min(Math.max(bound, node.attributes.min), node.attributes.max));
    case 'NEGATE':
      return element === 'i32' || isFloat(element) ? operand(0).map((bound) => -bound) : undefined;
    case 'ABS':
      return [Math.max(operand(0)[0], -operand(0)[1], 0), Math.max(-operand(0)[0], operand(0)[1])];
    case 'FLOOR':
      return operand(0).map(Math.floor);
    case 'CEIL':
      return operand(0).map(Math.ceil);
    case 'SIGMOID':
      return [0, 1];
    case 'TANH':
    case 'ERF':
    case 'SIN':
    case 'COS':
      return [-1, 1];
    case 'CAST':
      if (element === 'bool') return undefined;
      return isFloat(node.inputs[0].type.element) && !isFloat(element)
        ? [0, ...operand(0).map(roundToEven)]
        : operand(0);
    default:
      return undefined;
  }
}

function rangeOfResult(node: Node, rangeOf: (value: Value) => Range): Range {
  const { element } = node.outputs[0].type;
  const whole = wholeRange(element);
  const found = extremes(node, rangeOf);
  if (!found || found.some(Number.isNaN)) return whole;
  if (isFloat(element)) return rangeOfValues([...found, ...found.map((bound) => roundToFloat(element, bound))]);
  // An integer that leaves its type wraps, and may then be anything.
  const [low, high] = rangeOfValues(found);
  return low >= whole[0] && high <= whole[1] ? [low, high] : whole;
}

/** Gives the range of any value of these nodes. An input that is not `known` may hold all that its type can. */
export function inferRanges(nodes: readonly Node[], known?: ReadonlyMap<Value, Range>): (value: Value) => Range {
  const ranges = new Map(known);
  const rangeOf = (value: Value): Range =>
    ranges.get(value) ?? (value.constant ? rangeOfConstant(value) : wholeRange(value.type.element));
  for (const node of nodes) ranges.set(node.outputs[0], rangeOfResult(node, rangeOf));
  return rangeOf;
}
