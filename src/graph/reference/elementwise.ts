/**
 * Operators that map each position on its own. Where TOSA leaves a result open, these rules and the kernels agree on
 * one: sums wrap, shifts use the count's low five bits, division by zero gives zero, and RESCALE
 * clamps its shift.
 */
import { ELEMENT_BYTES, isFloat, isInteger, type ElementType } from '../../base/element.js';
import { roundToEven } from '../../base/float.js';
import type { Attributes, OperatorName } from '../attributes.js';
import { broadcastTo } from './indexing.js';
import { outputType, type Evaluator, type Evaluators } from './evaluator.js';
import { clamp, erf, maximum, minimum, power, saturationRange, scaleRounded } from './scalar.js';

type ScalarFunction = (a: number, b: number, c: number) => number;

/** A rule whose scalar function depends on the attributes, or on the types of the first input and the output. */
function configured<Op extends OperatorName>(
  choose: (attributes: Attributes[Op], from: ElementType, to: ElementType) => ScalarFunction,
): Evaluator<Op> {
  return (node, inputs) => {
    const { element, shape } = outputType(node);
    const apply = choose(node.attributes, inputs[0].element, element);
    const [a, b = a, c = a] = inputs.map((input) => broadcastTo(shape, input));
    return [a.map((value, i) => apply(value, b[i], c[i]))];
  };
}

function plain<Op extends OperatorName>(apply: ScalarFunction): Evaluator<Op> {
  return configured(() => apply);
}

function unsignedMask(element: ElementType): number {
  return -1 >>> (32 - 8 * ELEMENT_BYTES[element]);
}

function shiftRightRounded(value: number, count: number): number {
  const lastBitOut = (count & 31) === 0 ? 0 : (value >> (count - 1)) & 1;
  return (value >> count) + lastBitOut;
}

function multiply({ shift }: Attributes['MUL'], from: ElementType): ScalarFunction {
  if (isFloat(from)) return (a, b) => a * b;
  return from === 'i32' && shift > 0 ? (a, b) => scaleRounded(a, b, shift) : Math.imul;
}

function negate({ inputZp, outputZp }: Attributes['NEGATE'], from: ElementType): ScalarFunction {
  if (isFloat(from)) return (x) => -x;
  const [low, high] = saturationRange(from);
  return from === 'i32' ? (x) => -x : (x) => clamp(inputZp - x + outputZp, low, high);
}

function cast(_: unknown, from: ElementType, to: ElementType): ScalarFunction {
  const [low, high] = saturationRange(to);
  return isFloat(from) && isInteger(to) ? (x) => clamp(roundToEven(x), low, high) : (x) => x;
}

const table: Evaluator<'TABLE'> = (_, [x, { values: entries }]) => {
  if (x.element === 'i8') return [x.values.map((value) => entries[value + 128])];
  const interpolate = (value: number): number => {
    const index = (value + 32768) >> 7;
    return entries[index] * 128 + (entries[index + 1] - entries[index]) * (value & 127);
  };
  return [x.values.map(interpolate)];
};

const rescale: Evaluator<'RESCALE'> = (node, [x, multipliers, shifts]) => {
  const { inputZp, outputZp, inputUnsigned, outputUnsigned, perChannel, rounding } = node.attributes;
  const { element } = outputType(node);
  const [low, high] = outputUnsigned ? [0, unsignedMask(element)] : saturationRange(element);
  const channels = perChannel ? multipliers.values.length : 1;
  const scale = (stored: number, index: number): number => {
    const value = (inputUnsigned ? stored & unsignedMask(x.element) : stored) - inputZp;
    const shift = clamp(shifts.values[index % channels], 0, 62);
    const nudge = rounding === 'double' && shift > 31 ? (value < 0 ? -1 : 1) * 2 ** 30 : 0;
    const scaled = scaleRounded(value, multipliers.values[index % channels], shift, nudge);
    return clamp((scaled + outputZp) | 0, low, high);
  };
  return [x.values.map(scale)];
};

export const ELEMENTWISE_EVALUATORS = {
  CLAMP: configured<'CLAMP'>(
    ({ min, max, nanMode }) =>
      (x) =>
        minimum(maximum(x, min, nanMode), max, nanMode),
  ),
  ERF: plain(erf),
  SIGMOID: plain((x) => 1 / (1 + Math.exp(-x))),
  TANH: plain(Math.tanh),
  ADD: plain((a, b) => a + b),
  ARITHMETIC_RIGHT_SHIFT: configured(({ round }) => (round ? shiftRightRounded : (a, b) => a >> b)),
  BITWISE_AND: plain((a, b) => a & b),
  BITWISE_OR: plain((a, b) => a | b),
  BITWISE_XOR: plain((a, b) => a ^ b),
  INTDIV: plain((a, b) => (b === 0 ? 0 : Math.trunc(a / b))),
  LOGICAL_AND: plain((a, b) => a & b),
  LOGICAL_LEFT_SHIFT: plain((a, b) => a << b),
  LOGICAL_RIGHT_SHIFT: configured((_, from) => (a, b) => (a & unsignedMask(from)) >>> b),
  LOGICAL_OR: plain((a, b) => a | b),
  LOGICAL_XOR: plain((a, b) => a ^ b),
  MAXIMUM: configured((attributes) => (a, b) => maximum(a, b, attributes.nanMode)),
  MINIMUM: configured((attributes) => (a, b) => minimum(a, b, attributes.nanMode)),
  MUL: configured(multiply),
  POW: plain(power),
  SUB: plain((a, b) => a - b),
  TABLE: table,
  ABS: plain(Math.abs),
  BITWISE_NOT: plain((x) => ~x),
  CEIL: plain(Math.ceil),
  CLZ: plain(Math.clz32),
  COS: plain(Math.cos),
  EXP: plain(Math.exp),
  FLOOR: plain(Math.floor),
  LOG: plain(Math.log),
  LOGICAL_NOT: plain((x) => 1 - x),
  NEGATE: configured(negate),
  RECIPROCAL: plain((x) => 1 / x),
  RSQRT: plain((x) => 1 / Math.sqrt(x)),
  SIN: plain(Math.sin),
  SELECT: plain((condition, a, b) => (condition ? a : b)),
  EQUAL: plain((a, b) => Number(a === b)),
  GREATER: plain((a, b) => Number(a > b)),
  GREATER_EQUAL: plain((a, b) => Number(a >= b)),
  CAST: configured(cast),
  RESCALE: rescale,
} satisfies Partial<Evaluators<OperatorName>>;
