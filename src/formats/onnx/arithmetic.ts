/** Arithmetic on tensors with ONNX's broadcasting and types, in terms of TOSA's narrower operators. */
import { ELEMENT_BYTES, isFloat } from '../../base/element.js';
import { roundToFloat } from '../../base/float.js';
import { elementCount, formatShape, type Shape } from '../../base/shape.js';
import type { Attributes, OperatorName } from '../../graph/attributes.js';
import { type ArithmeticName, isArithmeticName } from '../../graph/idioms/arithmetic.js';
import { check } from './call.js';
import { ImportedTensor } from './tensor.js';
import { BOOL, type DataType, FLOAT, INT32, INT64, INT8, isFloatType } from './types.js';

export type TensorOrNumber = ImportedTensor | number;
export type Unary = (x: ImportedTensor) => ImportedTensor;
export type Binary = (a: ImportedTensor, b: TensorOrNumber) => ImportedTensor;

export const PROPAGATE = { nanMode: 'propagate' } as const;

/** The operand whose order the others take: the largest that is not a constant, as constants move for free. */
export function leaderOf(operands: readonly ImportedTensor[]): ImportedTensor {
  // Axes count before elements, so that a model's graphs for different lengths have the same operators.
  const axes = (x: ImportedTensor): number => (x.isConstant ? -1 : x.shape.filter((extent) => extent > 1).length);
  const lead = (x: ImportedTensor, other: ImportedTensor): number =>
    axes(x) - axes(other) || (x.isConstant ? 0 : x.size - other.size);
  return operands.reduce((best, x) => (lead(x, best) > 0 ? x : best));
}

export function broadcastShapes(a: Shape, b: Shape): Shape {
  if (a.length < b.length) return broadcastShapes(b, a);
  return a.map((extent, axis) => {
    const other = b[axis - a.length + b.length] ?? 1;
    check(extent === other || extent === 1 || other === 1, `${formatShape(a)} and ${formatShape(b)} do not broadcast`);
    return extent === 1 ? other : extent;
  });
}

export function elementwise<Op extends OperatorName>(
  op: Op | ArithmeticName,
  attributes: Attributes[Op],
  operands: readonly ImportedTensor[],
  type: DataType = operands[0].type,
): ImportedTensor {
  if (operands.some((x) => x.size === 0)) {
    return operands[0].like(operands.map((x) => x.shape).reduce(broadcastShapes), [], type);
  }
  const rank = Math.max(...operands.map((x) => x.rank));
  const ranked = operands.map((x) => x.withRank(rank));
  const leader = leaderOf(ranked);
  const values = ranked.map((x) => x.arranged(leader.order));
  const { emitter } = leader;
  const result = isArithmeticName(op)
    ? emitter.arithmetic(op, values)
    : emitter.emit(op, attributes, values, type.element);
  return leader.with(result, type);
}

export function asTensor(operand: TensorOrNumber, like: ImportedTensor): ImportedTensor {
  return typeof operand === 'number' ? like.like([], [operand]) : operand;
}

/** TOSA does integer arithmetic in 32 bits only. */
export function widened(x: ImportedTensor): ImportedTensor {
  return isFloatType(x.type) || x.type.element === 'i32' ? x : cast(x, INT32);
}

/** `result` is the operands' own type by default, to which a narrow integer wraps. */
function binary<Op extends OperatorName>(op: Op, attributes: Attributes[Op], result?: DataType): Binary {
  return (a, b) => {
    const wide = widened(a);
    return cast(elementwise(op, attributes, [wide, widened(asTensor(b, wide))], result), result ?? a.type);
  };
}

function unary<Op extends OperatorName>(op: Op, attributes: Attributes[Op]): Unary {
  return (x) => cast(elementwise(op, attributes, [widened(x)]), x.type);
}

/** The largest float that a rounded estimate of a 32-bit integer's magnitude can safely be. */
const SAFE_MAGNITUDE = 2 ** 31 - 256;

/** Requires that int64 results fit 32 bits, given a float estimate of them. */
export function requireFit(estimate: ImportedTensor, most: number = SAFE_MAGNITUDE): void {
  if (estimate.size === 0) return;
  const value = estimate.type.element === 'i32' ? estimate.value : elementwise('CAST', {}, [estimate], INT32).value;
  const bits = Math.round(Math.log2(most)) + 1;
  estimate.emitter.guard(
    value,
    [-most, most],
    'integer',
    () => `a result needs more than the ${bits} bits in which devices compute it`,
  );
}

/** Requires that no element is at an end of the 32-bit range, where it may stand for a larger number. */
export function requireUnsaturated(x: ImportedTensor): void {
  requireFit(x, 2 ** 31 - 2);
}

/** Guards an operation against overflow in int64, by doing it in floats too. */
function fitting<Rest extends unknown[]>(
  operate: (x: ImportedTensor, ...rest: Rest) => ImportedTensor,
): typeof operate {
  return (x, ...rest) => {
    const y = operate(x, ...rest);
    const inFloats = (operand: unknown): unknown =>
      operand instanceof ImportedTensor ? cast(operand, FLOAT) : operand;
    if (x.type === INT64) requireFit(operate(cast(x, FLOAT), ...(rest.map(inFloats) as Rest)));
    return y;
  };
}

export const add = fitting(binary('ADD', {}));
export const sub = fitting(binary('SUB', {}));
export const mul = fitting(binary('MUL', { shift: 0 }));
export const max = binary('MAXIMUM', PROPAGATE);
export const min = binary('MINIMUM', PROPAGATE);
export const pow = binary('POW', {});
export const bitAnd = binary('BITWISE_AND', {});
export const bitOr = binary('BITWISE_OR', {});
export const bitXor = binary('BITWISE_XOR', {});
export const shiftLeft = binary('LOGICAL_LEFT_SHIFT', {});
export const shiftRight = binary('ARITHMETIC_RIGHT_SHIFT', { round: false });
export const equal = binary('EQUAL', {}, BOOL);
export const greater = binary('GREATER', {}, BOOL);
export const atLeast = binary('GREATER_EQUAL', {}, BOOL);
export const less: Binary = (a, b) => greater(asTensor(b, a), a);
export const atMost: Binary = (a, b) => atLeast(asTensor(b, a), a);
const integerDivide = binary('INTDIV', {});

export const abs = fitting(unary('ABS', {}));
export const neg = fitting(unary('NEGATE', { inputZp: 0, outputZp: 0 }));
export const bitNot = unary('BITWISE_NOT', {});
export const floor = unary('FLOOR', {});
export const ceil = unary('CEIL', {});
export const exp = unary('EXP', {});
export const log = unary('LOG', {});
export const sin = unary('SIN', {});
export const cos = unary('COS', {});
export const erf = unary('ERF', {});
export const tanh = unary('TANH', {});
export const sigmoid = unary('SIGMOID', {});
export const rsqrt = unary('RSQRT', {});

export const not: Unary = (x) => elementwise('LOGICAL_NOT', {}, [x]);
export const and = (a: ImportedTensor, b: ImportedTensor): ImportedTensor => elementwise('LOGICAL_AND', {}, [a, b]);
export const or = (a: ImportedTensor, b: ImportedTensor): ImportedTensor => elementwise('LOGICAL_OR', {}, [a, b]);
export const xor = (a: ImportedTensor, b: ImportedTensor): ImportedTensor => elementwise('LOGICAL_XOR', {}, [a, b]);

export function select(condition: ImportedTensor, then: ImportedTensor, otherwise: TensorOrNumber): ImportedTensor {
  return elementwise('SELECT', {}, [condition, then, asTensor(otherwise, then)], then.type);
}

function isPowerOfTwo(value: number = NaN): boolean {
  const exponent = Math.round(Math.log2(Math.abs(value)));
  return Math.abs(exponent) < 126 && Math.abs(value) === 2 ** exponent;
}

function divideIntegers(a: ImportedTensor, b: ImportedTensor): ImportedTensor {
  if (b.size > 0) {
    const isZero = cast(equal(b, 0), INT32);
    b.emitter.guard(isZero.value, [0, 0], 'integer', () => 'it divides an integer by zero');
  }
  // The lowest integer over -1 is the one quotient that overflows.
  if (a.type === INT64 && !(b.scalar()! > 0)) requireUnsaturated(a);
  return integerDivide(a, b);
}

/** The quotient, rounded once. 16-bit floats divide in f32, as the spelling takes a reciprocal, which they may not hold. */
export const div: Binary = (a, b) => {
  if (!isFloatType(a.type)) return divideIntegers(a, asTensor(b, widened(a)));
  return inFloat32(a, (wide) => {
    const divisor = cast(asTensor(b, wide), wide.type);
    const known = divisor.scalar();
    if (isPowerOfTwo(known)) return mul(wide, divisor.like(divisor.shape, [1 / known!]));
    return elementwise<'POW'>('DIVIDE', {}, [wide, divisor]);
  });
};

export const reciprocal: Unary = (x) => div(asTensor(1, x), x);
export const sqrt: Unary = (x) => inFloat32(x, (wide) => elementwise<'RSQRT'>('SQRT', {}, [wide]));
export const square: Unary = (x) => mul(x, x);
export const truncate: Unary = (x) => select(less(x, 0), ceil(x), floor(x));

/** The nearest number that the type holds. */
function saturate(value: number, { element, offset }: DataType): number {
  if (isFloat(element)) return roundToFloat(element, value);
  const half = 2 ** (8 * ELEMENT_BYTES[element] - 1);
  return Math.min(Math.max(value, offset - half), offset + half - 1);
}

export function clamp(x: ImportedTensor, low: number, high: number): ImportedTensor {
  const { element, offset } = x.type;
  if (element === 'i32' || !(low <= high)) {
    const raised = low === -Infinity ? x : max(x, low);
    return high === Infinity ? raised : min(raised, high);
  }
  const store = (bound: number): number => saturate(bound, x.type) - offset;
  return elementwise('CLAMP', { min: store(low), max: store(high), ...PROPAGATE }, [x]);
}

/** Runs `compute` in 32-bit floats, and returns to the type of `x`. */
export function inFloat32(x: ImportedTensor, compute: Unary): ImportedTensor {
  const y = compute(x.type.element === 'f32' ? x : cast(x, FLOAT));
  if (x.type.element === 'i32') requireFit(y, 2 ** 24);
  return cast(y, x.type);
}

/** ONNX's Cast: floats truncate to integers, and integers wrap. */
export function cast(x: ImportedTensor, to: DataType): ImportedTensor {
  const from = x.type;
  const direct = (operand: ImportedTensor, type: DataType): ImportedTensor => elementwise('CAST', {}, [operand], type);
  if (from === to) return x;
  if (x.size === 0) return x.like(x.shape, [], to);
  if (from.element === to.element && from.offset === to.offset) return x.with(x.value, to);
  if (from.offset !== 0) return cast(add(direct(x, INT32), from.offset), to);
  if (to.offset !== 0) return direct(sub(cast(x, INT32), to.offset), to);
  if (isFloatType(from) && !isFloatType(to)) {
    const wide = cast(x, FLOAT);
    if (to === BOOL) return not(equal(wide, 0));
    const whole = direct(truncate(wide), INT32);
    if (to === INT64) requireUnsaturated(whole);
    return cast(whole, to);
  }
  if (from === BOOL && isFloatType(to)) return cast(direct(x, INT8), to);
  const needsFloat32 = isFloatType(to) && to.element !== 'f32' && from.element !== 'f32';
  return direct(needsFloat32 ? direct(x, FLOAT) : x, to);
}

/** Reduces `axes` to extent 1. Those that lie side by side in the value are reduced in one step. */
function reducer<Op extends OperatorName>(
  op: Op,
  attributes: Omit<Attributes[Op], 'axis'>,
  identity: number,
): (x: ImportedTensor, axes: readonly number[]) => ImportedTensor {
  return (x, axes) => {
    const { emitter } = x;
    if (x.size === 0) {
      const shape = x.shape.map((extent, axis) => (axes.includes(axis) ? 1 : extent));
      emitter.reserve(elementCount(shape));
      return x.like(
        shape,
        new Float64Array(elementCount(shape)).fill(x.type === INT64 ? identity : saturate(identity, x.type)),
      );
    }
    const reduced = x.order.map((axis) => axes.includes(axis));
    let value = x.value;
    for (let start = 0, end = 1; start < x.rank; start = end++) {
      if (!reduced[start]) continue;
      while (reduced[end]) end++;
      const { shape } = value.type;
      const length = elementCount(shape.slice(start, end));
      if (length === 1) continue;
      const merged = emitter.reshape(value, shape.toSpliced(start, end - start, length));
      const result = emitter.emit(op, { ...attributes, axis: start } as Attributes[Op], [merged]);
      value = emitter.reshape(result, [...shape].fill(1, start, end));
    }
    return x.with(value);
  };
}

export const sumOver = fitting(reducer('REDUCE_SUM', {}, 0));
export const productOver = reducer('REDUCE_PRODUCT', {}, 1);
export const maxOver = reducer('REDUCE_MAX', PROPAGATE, -Infinity);
export const minOver = reducer('REDUCE_MIN', PROPAGATE, Infinity);
export const anyOver = reducer('REDUCE_ANY', {}, 0);
export const allOver = reducer('REDUCE_ALL', {}, 1);

export function countOver(x: ImportedTensor, axes: readonly number[]): number {
  return elementCount(axes.map((axis) => x.shape[axis]));
}

export function meanOver(x: ImportedTensor, axes: readonly number[]): ImportedTensor {
  return div(sumOver(x, axes), countOver(x, axes));
}
