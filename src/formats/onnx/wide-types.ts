/**
 * Devices compute int64 and double in 32 bits. Around each rule, this sees to it that the result is what 64 bits would
 * give, or that an error names the node: at import where constants decide it, and otherwise through a guard.
 * Overflow in integer arithmetic is guarded where that is emitted.
 */
import { UnsupportedError } from '../../base/errors.js';
import { smallestNormal } from '../../base/float.js';
import { range } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import * as m from './arithmetic.js';
import type { Call, OnnxRule } from './call.js';
import { isNotANumber } from './functions.js';
import { constantVector } from './movement.js';
import type { ImportedTensor } from './tensor.js';
import { MOST_EXACT_ELEMENTS } from './tensor-data.js';
import { DOUBLE, FLOAT, INT32, isFloatType } from './types.js';
import { foldExactly, PICKERS } from './wide-constants.js';

const setOf = (names: string): ReadonlySet<string> => new Set(names.split(' '));

/** These give one of their operands, so a constant that was cut to 32 bits does no harm unless it is chosen. */
const CHOOSERS = setOf('Clip Max Min Where');
const COMPARISONS = setOf('Equal Greater GreaterOrEqual Less LessOrEqual');
const SHAPE_READERS = setOf('Shape Size');
/** These never magnify an operand's relative error. */
const STABLE = setOf('Abs Clip Div Max Min Mul Neg Pad Reciprocal ReduceMax ReduceMin Relu Shape Size Sqrt');
/** These can leave the range of f32 with operands that are inside it. */
const GROWING = setOf('Cosh Div Exp Mul Pow Reciprocal ReduceProd Sinh');

/** Operands are nudged by these many units in the last place. Neighbours differ, so that no nudges cancel. */
const NUDGES = [1, -2, 3, -1, 2, -3, 1.5];
/** The share of the largest result by which a nudge may move any. Rounding moves them several times less. */
const MOST_SENSITIVITY = 2 ** -11;

export function applyRule(rule: OnnxRule, call: Call): ImportedTensor[] {
  const folded = foldExactly(call, rule);
  if (folded) return [folded].flat();
  const oversized = call.inputs.filter(
    (x, index) => x && isOversized(x) && !ignoresValue(call, index),
  ) as ImportedTensor[];
  const isTolerated =
    !isFloatType(call.inputs.at(-1)?.type ?? FLOAT) && (CHOOSERS.has(call.op) || COMPARISONS.has(call.op));
  if (oversized.length > 0 && !isTolerated) requireHeld(oversized[0]);
  const results = [rule(call)].flat();
  if (oversized.length > 0) {
    const others = call.allInputs().filter((x) => !oversized.includes(x));
    for (const x of CHOOSERS.has(call.op) ? results : others) m.requireUnsaturated(x);
  }
  if (call.inputs.some((x) => x?.type === DOUBLE)) guardDoubles(rule, call, results[0]);
  return results;
}

/** Exporters write the ends of the int64 range for "no bound" in a Slice, which cuts any bound to the axis. */
function ignoresValue({ op }: Call, index: number): boolean {
  const isLimit = (op === 'Slice' && index > 0) || (op === 'NonMaxSuppression' && index === 2);
  return SHAPE_READERS.has(op) || isLimit || (op === 'CastLike' && index === 1);
}

/** An element that 32 bits cannot hold. A tiny double counts only where no other gives the tensor a larger scale. */
function strayValue({ exact, type }: ImportedTensor): bigint | number | undefined {
  if (!exact || type !== DOUBLE) return exact?.find((value) => BigInt.asIntN(32, value as bigint) !== value);
  const magnitudes = (exact as number[]).filter(Number.isFinite).map(Math.abs);
  const top = magnitudes.reduce((a, b) => Math.max(a, b), 0);
  return top > 0 && (top < smallestNormal('f32') || Math.fround(top) === Infinity) ? top : undefined;
}

function isOversized(x: ImportedTensor): boolean {
  return strayValue(x) !== undefined;
}

/** Refuses a constant that 32 bits cannot hold. */
export function requireHeld(x: ImportedTensor): void {
  if (isOversized(x)) throw new UnsupportedError(`${x.type.name} runs in 32 bits, too few for ${strayValue(x)}`);
}

/** Whether f32 may hold the tensor with fewer digits than the model has. */
function isRounded(x: ImportedTensor | undefined): x is ImportedTensor {
  if (x?.type !== DOUBLE || x.size === 0) return false;
  if (x.exact) return x.exact.some((value) => Math.fround(value as number) !== value);
  // Constants that other rules have folded are counts and extents, if they are whole.
  if (
    x.size <= MOST_EXACT_ELEMENTS &&
    x.values()?.every((value) => Number.isInteger(value) && Math.abs(value) < 2 ** 24)
  )
    return false;
  const from = x.source?.op === 'Cast' ? x.source.input(0).type : DOUBLE;
  return from === DOUBLE || from.element === 'i32';
}

function nudged(x: ImportedTensor, sign: number): ImportedTensor {
  const shape = x.size <= MOST_EXACT_ELEMENTS ? x.shape : x.shape.slice(-1);
  const count = elementCount(shape);
  const factors = constantVector(x, FLOAT, count, (at) => 1 + sign * NUDGES[at % NUDGES.length] * 2 ** -23);
  const moved = m.mul(x, factors.reshape(shape));
  const wasInteger = x.source?.op === 'Cast' && !isFloatType(x.source.input(0).type);
  return wasInteger ? m.select(m.less(m.abs(x), 2 ** 24), x, moved) : moved;
}

function largest(x: ImportedTensor): ImportedTensor {
  return m.maxOver(x, range(x.rank)).reshape([]);
}

function forbid(fault: ImportedTensor, why: string): void {
  const explain = (): string => `${why}, and devices compute double in float32`;
  if (fault.size > 0) fault.emitter.guard(m.cast(fault, INT32).value, [0, 0], 'double', explain);
}

/** Runs the rule again on operands that are off by about what rounding took from them, and compares. */
function guardDoubles(rule: OnnxRule, call: Call, y: ImportedTensor): void {
  const { op, inputs } = call;
  if (y.size === 0) return;
  if (GROWING.has(op))
    guardRange(
      call.inputs.filter((x): x is ImportedTensor => x?.type === DOUBLE),
      y,
    );
  const keepsFloats = (op === 'Cast' || op === 'CastLike') && isFloatType(y.type);
  if (STABLE.has(op) || Object.hasOwn(PICKERS, op) || keepsFloats || !inputs.some(isRounded)) return;
  if (inputs.every((x) => !x || x.isConstant) && op === 'Range') return;
  const result = m.cast(y, FLOAT);
  const magnitude = m.select(m.less(m.abs(result), Infinity), m.abs(result), 0);
  const allowed = isFloatType(y.type) ? m.mul(largest(magnitude), MOST_SENSITIVITY) : 0;
  for (const sign of [1, -1]) {
    const operands = inputs.map((x, index) => (isRounded(x) ? nudged(x, index % 2 === 0 ? sign : -sign) : x));
    const other = m.cast([rule(call.on(operands))].flat()[0], FLOAT);
    forbid(m.greater(m.abs(m.sub(other, result)), allowed), 'its result depends on more than seven digits of its data');
  }
}

function guardRange(operands: readonly ImportedTensor[], y: ImportedTensor): void {
  const all = (test: m.Unary): ImportedTensor =>
    operands.map((x) => m.allOver(test(m.abs(x)), range(x.rank)).reshape([])).reduce(m.and);
  const isOrdinary = all((x) => m.and(m.greater(x, 0), m.less(x, Infinity)));
  const top = largest(m.select(isNotANumber(y), m.asTensor(1, y), m.abs(y)));
  forbid(
    m.and(isOrdinary, m.or(m.equal(top, Infinity), m.less(top, smallestNormal('f32')))),
    'its result is too large or too small',
  );
}
