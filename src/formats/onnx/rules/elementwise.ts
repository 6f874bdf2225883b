/** Arithmetic, comparisons, casts and activations. */
import { UnsupportedError } from '../../../base/errors.js';
import { largestFinite } from '../../../base/float.js';
import { sameShape } from '../../../base/shape.js';
import * as m from '../arithmetic.js';
import { type Call, type OnnxRule, type OnnxRules } from '../call.js';
import * as f from '../functions.js';
import type { ImportedTensor } from '../tensor.js';
import { withRealBins } from '../phase.js';
import { type DataType, dataTypeOf, FLOAT, INT32, INT64, isFloatType, requireWhole } from '../types.js';

/** Exporters guard against masks that hide everything. With a constant mask, such a guard falls away. */
function where(call: Call): ImportedTensor {
  const [condition, then, otherwise] = [0, 1, 2].map((index) => call.input(index));
  const chosen = withRealBins(call, m.select(condition, then, otherwise));
  const isNever = sameShape(otherwise.shape, chosen.shape) && condition.values()?.every((value) => value === 0);
  return isNever ? otherwise : chosen;
}

function unary(apply: m.Unary): OnnxRule {
  return (call) => apply(call.input(0));
}

/** A function of several steps, between which a 16-bit float would lose too much. */
export function composite(apply: (x: ImportedTensor, call: Call) => ImportedTensor): OnnxRule {
  return (call) => m.inFloat32(call.input(0), (x) => apply(x, call));
}

function binary(apply: (a: ImportedTensor, b: ImportedTensor) => ImportedTensor): OnnxRule {
  return (call) => {
    const [a, b] = [call.input(0), call.input(1)];
    // Before operator set 7, an attribute said at which axis the second operand starts.
    if (!call.attribute('axis') || !call.flag('broadcast')) return apply(a, b);
    const start = call.axis(a.rank);
    return apply(a, b.reshape(a.shape.map((_, axis) => b.shape[axis - start] ?? 1)));
  };
}

function variadic(apply: m.Binary): OnnxRule {
  return (call) => call.allInputs().reduce((a, b) => apply(a, b));
}

function mean(call: Call): ImportedTensor {
  const terms = call.allInputs().map((x) => m.cast(x, FLOAT));
  return m.cast(
    m.div(
      terms.reduce((a, b) => m.add(a, b)),
      terms.length,
    ),
    call.input(0).type,
  );
}

/** Raises by squaring, for the exponents that models use most. */
function smallPower(x: ImportedTensor, exponent: number): ImportedTensor {
  if (exponent < 0) return m.reciprocal(smallPower(x, -exponent));
  if (exponent === 0.5) return m.sqrt(x);
  if (exponent === 1) return x;
  return exponent % 2 === 0 ? m.square(smallPower(x, exponent / 2)) : m.mul(smallPower(x, exponent - 1), x);
}

/** TOSA's POW is defined for positive bases only. */
function floatPower(x: ImportedTensor, y: ImportedTensor): ImportedTensor {
  const known = y.scalar() ?? 0;
  if (Math.abs(known) === 0.5 || (Number.isInteger(known) && known >= -1 && known <= 4 && known !== 0)) {
    return smallPower(x, known).withRank(Math.max(x.rank, y.rank));
  }
  if (x.scalar()! > 0) return m.pow(x, y);
  const ofZero = m.select(m.less(y, 0), m.asTensor(Infinity, x), m.select(m.greater(y, 0), m.asTensor(0, x), NaN));
  const magnitude = m.select(m.equal(x, 0), ofZero, m.pow(m.abs(x), y));
  const isReal = m.or(m.equal(m.floor(y), y), m.equal(x, -Infinity));
  const ofNegative = m.select(isReal, m.select(f.isOdd(y), m.neg(magnitude), magnitude), NaN);
  return m.select(m.equal(y, 0), m.asTensor(1, x), m.select(m.less(x, 0), ofNegative, magnitude));
}

function integerPower(x: ImportedTensor, y: ImportedTensor): ImportedTensor {
  // Past 31, and below 0, only the bases -1, 0 and 1 have a power that fits, and only the parity matters.
  const exponent = m.select(m.and(m.atLeast(y, 0), m.less(y, 32)), y, m.add(m.bitAnd(y, 1), 30));
  let [result, base] = [m.asTensor(1, x), x];
  for (let bit = 1; bit < 32; bit *= 2, base = m.square(base)) {
    result = m.select(m.greater(m.bitAnd(exponent, bit), 0), m.mul(result, base), result);
  }
  return m.select(m.or(m.atLeast(y, 0), m.atMost(m.abs(x), 1)), result, 0);
}

function power(x: ImportedTensor, y: ImportedTensor): ImportedTensor {
  const exponent = m.cast(y, FLOAT);
  const isWhole = !isFloatType(y.type) || (y.size <= 64 && y.values()?.every(Number.isInteger));
  if (isFloatType(x.type) || !isWhole) return m.inFloat32(x, (base) => floatPower(base, exponent));
  if (x.type === INT64) m.requireFit(floatPower(m.cast(x, FLOAT), m.max(exponent, 0)));
  return m.cast(integerPower(m.cast(x, INT32), m.cast(y, INT32)), x.type);
}

/** The remainder with the sign of `a`. */
function truncatedRemainder(a: ImportedTensor, b: ImportedTensor): ImportedTensor {
  return isFloatType(a.type) ? m.elementwise<'POW'>('REMAINDER', {}, [a, b]) : m.sub(a, m.mul(m.div(a, b), b));
}

function modulo(call: Call): ImportedTensor {
  const { type } = call.input(0);
  const [a, b] = [call.input(0), call.input(1)].map((x) => m.cast(x, isFloatType(type) ? FLOAT : INT32));
  const rest = truncatedRemainder(a, b);
  if (call.flag('fmod')) return m.cast(rest, type);
  const signsDiffer = m.and(m.not(m.equal(rest, 0)), m.xor(m.less(rest, 0), m.less(b, 0)));
  return m.cast(m.select(signsDiffer, m.add(rest, b), rest), type);
}

function bitShift(call: Call): ImportedTensor {
  const [x, count] = [call.input(0), m.cast(call.input(1), INT32)];
  const inRange = m.and(m.atLeast(count, 0), m.less(count, 32));
  const safeCount = m.select(inRange, count, 31);
  const isLeft = call.choice('direction', ['LEFT', 'RIGHT']) === 'LEFT';
  return isLeft ? m.select(inRange, m.shiftLeft(x, safeCount), 0) : m.shiftRight(x, safeCount);
}

/** The bounds of a Clip, if they are constants. */
export function clipBounds(call: Call): [number, number] | undefined {
  const low = call.inputs[1] ? call.inputs[1].scalar() : call.number('min', -Infinity);
  const high = call.inputs[2] ? call.inputs[2].scalar() : call.number('max', Infinity);
  return low !== undefined && high !== undefined ? [low, high] : undefined;
}

function clip(call: Call): ImportedTensor {
  const [x, low, high] = [call.input(0), call.inputs[1], call.inputs[2]];
  const bounds = clipBounds(call);
  if (bounds) return m.clamp(x, ...bounds);
  const raised = low ? m.max(x, low) : x;
  return high ? m.min(raised, high) : raised;
}

/** Casts as Cast and QuantizeLinear do: to an 8-bit float, what is too large saturates unless the node says not. */
export function saturatingCast(call: Call, x: ImportedTensor, to: DataType): ImportedTensor {
  const { element } = to;
  if ((element !== 'fp8e4m3' && element !== 'fp8e5m2') || !call.flag('saturate', true)) return m.cast(x, to);
  return m.cast(m.clamp(m.cast(x, FLOAT), -largestFinite(element), largestFinite(element)), to);
}

function castAsAsked(call: Call, to: DataType): ImportedTensor {
  const y = saturatingCast(call, call.input(0), to);
  if (y.value !== call.input(0).value && to.element === 'f16') y.emitter.rounded.add(y.value);
  return y;
}

function isInfinite(call: Call): ImportedTensor {
  const x = m.cast(call.input(0), FLOAT);
  const detect = (name: string, infinity: number): ImportedTensor => m.equal(x, call.flag(name, true) ? infinity : NaN);
  return m.or(detect('detect_positive', Infinity), detect('detect_negative', -Infinity));
}

export function gelu(x: ImportedTensor, approximate: boolean): ImportedTensor {
  const gate = approximate
    ? m.tanh(m.mul(m.add(x, m.mul(m.mul(m.square(x), x), 0.044715)), Math.sqrt(2 / Math.PI)))
    : m.erf(m.mul(x, Math.SQRT1_2));
  return m.mul(m.mul(x, 0.5), m.add(gate, 1));
}

function hardSigmoid(x: ImportedTensor, alpha: number, beta: number): ImportedTensor {
  return m.clamp(m.add(m.mul(x, alpha), beta), 0, 1);
}

function elu(x: ImportedTensor, alpha: number): ImportedTensor {
  return m.select(m.less(x, 0), m.mul(f.expm1(x), alpha), x);
}

function leaky(x: ImportedTensor, slope: m.TensorOrNumber): ImportedTensor {
  return m.select(m.less(x, 0), m.mul(x, slope), x);
}

function shrink(x: ImportedTensor, call: Call): ImportedTensor {
  const [bias, bound] = [call.number('bias', 0), call.number('lambd', 0.5)];
  return m.select(m.less(x, -bound), m.add(x, bias), m.select(m.greater(x, bound), m.sub(x, bias), 0));
}

function dropout(call: Call): ImportedTensor[] {
  const x = call.input(0);
  const isTraining = call.inputs[2] !== undefined && call.constant(2)[0] !== 0;
  if (isTraining && (!call.inputs[1] || call.constant(1)[0] !== 0)) throw new UnsupportedError('it drops at random');
  return call.outputNames[1] ? [x, m.or(m.equal(x, x), f.isNotANumber(x))] : [x];
}

/** Functions of one float tensor. Between a DequantizeLinear and a QuantizeLinear, each becomes a table. */
export const FUNCTION_RULES: OnnxRules = {
  Abs: unary(m.abs),
  Acos: composite(f.acos),
  Acosh: composite(f.acosh),
  Asin: composite(f.asin),
  Asinh: composite(f.asinh),
  Atan: composite(f.atan),
  Atanh: composite(f.atanh),
  Ceil: unary(m.ceil),
  Celu: composite((x, call) => m.mul(elu(m.div(x, call.number('alpha', 1)), 1), call.number('alpha', 1))),
  Cos: unary(m.cos),
  Cosh: composite(f.cosh),
  Elu: composite((x, call) => elu(x, call.number('alpha', 1))),
  Erf: unary(m.erf),
  Exp: unary(m.exp),
  Expm1: composite(f.expm1),
  Floor: unary(m.floor),
  Gelu: composite((x, call) => gelu(x, call.choice('approximate', ['none', 'tanh']) === 'tanh')),
  HardSigmoid: composite((x, call) => hardSigmoid(x, call.number('alpha', 0.2), call.number('beta', 0.5))),
  HardSwish: composite((x) => m.mul(x, hardSigmoid(x, 1 / 6, 0.5))),
  LeakyRelu: (call) => leaky(call.input(0), call.number('alpha', 0.01)),
  Log: unary(m.log),
  Log1p: composite(f.log1p),
  Mish: composite((x) => m.mul(x, m.tanh(f.softplus(x)))),
  Neg: unary(m.neg),
  Reciprocal: unary(m.reciprocal),
  Round: unary(f.roundToEven),
  Selu: composite((x, call) => m.mul(elu(x, call.number('alpha', 1.6732632)), call.number('gamma', 1.050701))),
  Shrink: composite(shrink),
  Sigmoid: unary(m.sigmoid),
  Sign: unary((x) => m.select(m.greater(x, 0), m.asTensor(1, x), m.select(m.less(x, 0), m.asTensor(-1, x), x))),
  Sin: unary(m.sin),
  Sinh: composite(f.sinh),
  Softplus: composite(f.softplus),
  Softsign: composite((x) => m.div(x, m.add(m.abs(x), 1))),
  Sqrt: unary(m.sqrt),
  Swish: composite((x, call) => m.mul(x, m.sigmoid(m.mul(x, call.number('alpha', 1))))),
  Tan: composite((x) => m.div(m.sin(x), m.cos(x))),
  Tanh: unary(m.tanh),
  ThresholdedRelu: (call) => m.select(m.greater(call.input(0), call.number('alpha', 1)), call.input(0), 0),
};

export const addRule: OnnxRule = binary(m.add);

export const ELEMENTWISE_RULES: OnnxRules = {
  ...FUNCTION_RULES,
  And: binary(m.and),
  BitShift: bitShift,
  BitwiseAnd: binary(m.bitAnd),
  BitwiseNot: unary(m.bitNot),
  BitwiseOr: binary(m.bitOr),
  BitwiseXor: binary(m.bitXor),
  Cast: (call) => castAsAsked(call, dataTypeOf(call.number('to'))),
  CastLike: (call) => castAsAsked(call, requireWhole(call.input(1).type)),
  Clip: clip,
  Div: binary(m.div),
  Dropout: dropout,
  Equal: binary(m.equal),
  Greater: binary(m.greater),
  GreaterOrEqual: binary(m.atLeast),
  Identity: (call) => call.input(0),
  IsInf: isInfinite,
  IsNaN: unary(f.isNotANumber),
  Less: binary(m.less),
  LessOrEqual: binary(m.atMost),
  Max: variadic(m.max),
  Mean: mean,
  Min: variadic(m.min),
  Mod: modulo,
  Mul: binary(m.mul),
  Not: unary(m.not),
  Or: binary(m.or),
  Pow: binary(power),
  PRelu: binary(leaky),
  Relu: unary((x) => m.clamp(x, 0, Infinity)),
  Sub: binary(m.sub),
  Sum: variadic(m.add),
  Where: where,
  Xor: binary(m.xor),
};
