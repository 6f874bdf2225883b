/** The quantization operators themselves. `integer.ts` turns the float operators between them into integer ones. */
import { ELEMENT_BYTES, isInteger } from '../../../base/element.js';
import { range } from '../../../base/math.js';
import type { Rescale } from '../../../graph/attributes.js';
import { toFixedPoint } from '../../../graph/fixed-point.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRule, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { type DataType, dataTypeOf, FLOAT, INT32, INT8, requireWhole, UINT8 } from '../types.js';
import { dequantizeNibbles } from './blocks.js';
import { CONVOLUTION } from './convolution.js';
import { saturatingCast } from './elementwise.js';
import { MATRIX_PRODUCT } from './matrix.js';
import type { ProductSpec } from './product.js';

/** A real value is `(stored - zeroPoint) · scale`. The zero point is as stored, so it is signed even for uint8. */
export interface StoredQuantization {
  readonly type: DataType;
  readonly scale: number;
  readonly zeroPoint: number;
}

/** The zero point as stored, if it is a constant and the same for all channels. */
export function uniformZeroPoint(zeroPoint: ImportedTensor | undefined, type: DataType): number | undefined {
  const values = zeroPoint ? zeroPoint.values() : [0];
  return values?.length && values.every((value) => value === values[0]) ? values[0] - type.offset : undefined;
}

/** Describes a tensor with one constant scale and 8-bit elements. */
export function perTensor(
  type: DataType,
  scale: ImportedTensor,
  zero: ImportedTensor | undefined,
): StoredQuantization | undefined {
  const [step, zeroPoint] = [scale.scalar(), uniformZeroPoint(zero, type)];
  const isUsable =
    type.element === 'i8' && step !== undefined && step > 0 && step < Infinity && zeroPoint !== undefined;
  return isUsable ? { type, scale: step, zeroPoint } : undefined;
}

/** RESCALE's range of factors. The largest leaves room in 32 bits for an 8-bit value. */
export function isRescalable(factor: number): boolean {
  return factor >= 0 && factor <= 2 ** 22;
}

/** Whether a factor is a simple fraction, by which many integers land exactly halfway between two results. */
export function isTieProne(factor: number): boolean {
  const isWhole = (x: number): boolean => x >= 0.5 && Math.abs(x - Math.round(x)) <= x * 2 ** -22;
  return (
    !isWhole(factor) && (isWhole(0.5 / factor) || (factor < 256 && isWhole(factor * 1024)) || isWhole(factor * 60))
  );
}

/**
 * Brings int32 sums to a quantized type. RESCALE rounds ties up where ONNX rounds them to even, so factors that meet
 * ties are applied in floats. Undefined where RESCALE has no such factor.
 */
export function requantizeSums(
  sums: ImportedTensor,
  factors: readonly number[],
  target: StoredQuantization,
  axis?: number,
): ImportedTensor | undefined {
  if (!factors.every(isRescalable)) return undefined;
  if (factors.every(isTieProne)) {
    const steps = sums
      .like(
        [factors.length],
        factors.map((factor) => 1 / factor),
        FLOAT,
      )
      .along(axis ?? -1, sums.rank);
    const zero = sums.like([], [target.zeroPoint + target.type.offset], target.type);
    return roundInto(m.div(m.cast(sums, FLOAT), steps), target.type, zero);
  }
  // RESCALE wraps a product that leaves 32 bits. Any sum past this bound saturates the result anyway.
  const largest = factors.reduce((a, b) => Math.max(a, b));
  const bound = Math.floor(2 ** 30 / largest);
  if (largest > 1 && factors.some((factor) => factor * bound < 512)) return undefined;
  return rescale(largest > 1 ? m.clamp(sums, -bound, bound) : sums, factors, target, { axis });
}

/** Multiplies integers by `factors`: one, or one for each index of `axis`. */
export function rescale(
  x: ImportedTensor,
  factors: readonly number[],
  to: Pick<StoredQuantization, 'type' | 'zeroPoint'>,
  { axis, ...sides }: { axis?: number } & Partial<Pick<Rescale, 'inputZp' | 'inputUnsigned' | 'outputUnsigned'>> = {},
): ImportedTensor {
  const fixed = factors.map((factor) => toFixedPoint(factor));
  const [multipliers, shifts] = [fixed.map(({ multiplier }) => multiplier), fixed.map(({ shift }) => shift)];
  const perChannel = factors.length > 1;
  const order = perChannel ? [...x.order.filter((each) => each !== axis), axis!] : x.order;
  const attributes = {
    scale32: true,
    rounding: 'single',
    perChannel,
    inputUnsigned: false,
    outputUnsigned: false,
    inputZp: 0,
    outputZp: to.zeroPoint,
    ...sides,
  } as const;
  const tables = [x.like([factors.length], multipliers, INT32), x.like([factors.length], shifts, INT8)];
  const operands = [x.arranged(order), ...tables.map(({ value }) => value)];
  return x.with(x.emitter.emit('RESCALE', attributes, operands, to.type.element), to.type, order);
}

/** Shapes a scale or a zero point, given per tensor, per axis or per block, to broadcast against `x`. */
function spreadOver(call: Call, x: ImportedTensor, parameter: ImportedTensor): ImportedTensor {
  if (parameter.size === 1) return m.cast(parameter.reshape([]), FLOAT);
  const [axis, block] = [call.axis(x.rank, 1), call.number('block_size', 0)];
  if (block === 0) return m.cast(parameter.along(axis, x.rank), FLOAT);
  check(parameter.rank === x.rank, `the blocks of ${parameter} do not suit ${x}`);
  const blocks = m.cast(parameter, FLOAT).reshape(parameter.shape.toSpliced(axis + 1, 0, 1));
  const copies = move.expand(blocks, blocks.shape.with(axis + 1, block));
  return move.sliceAxis(
    copies.reshape(parameter.shape.with(axis, parameter.shape[axis] * block)),
    axis,
    0,
    x.shape[axis],
  );
}

/** Rounds `x`, already divided by its scale, to an integer type. */
function roundInto(x: ImportedTensor, type: DataType, zeroPoint: ImportedTensor | undefined): ImportedTensor {
  const half = 2 ** (8 * ELEMENT_BYTES[type.element] - 1);
  // TOSA's CAST rounds ties to even, as ONNX does here.
  const rounded = m.elementwise('CAST', {}, [m.clamp(x, -4 * half, 4 * half)], INT32);
  const shifted = m.add(rounded, zeroPoint ? m.sub(m.cast(zeroPoint, INT32), type.offset) : -type.offset);
  return m.elementwise('CAST', {}, [m.clamp(shifted, -half, half - 1)], type);
}

export function quantizedType(call: Call): DataType {
  const declared = call.number('output_dtype', 0);
  return call.inputs[2] ? requireWhole(call.inputs[2].type) : declared === 0 ? UINT8 : dataTypeOf(declared);
}

export function quantizeInFloats(call: Call): ImportedTensor {
  const [x, type] = [m.cast(call.input(0), FLOAT), quantizedType(call)];
  const scale = spreadOver(call, x, call.input(1));
  const zeroPoint = call.inputs[2] && spreadOver(call, x, call.inputs[2]);
  if (isInteger(type.element)) return roundInto(m.div(x, scale), type, zeroPoint);
  const scaled = m.div(x, scale);
  return saturatingCast(call, zeroPoint ? m.add(scaled, zeroPoint) : scaled, type);
}

function dequantize(call: Call): ImportedTensor {
  const [stored, scale, zero] = [call.input(0), call.input(1), call.inputs[2]];
  const declared = call.number('output_dtype', 0);
  const type = declared === 0 ? scale.type : dataTypeOf(declared);
  const size = call.number('block_size', 0);
  if (stored.type.bits === 4 && stored.isConstant && stored.rank >= 2 && stored.size > 0 && size % 2 === 0) {
    // A scale for each index of an axis is that of one block along another.
    const own = scale.size > 1 ? call.axis(stored.rank, 1) : 0;
    const axis = size > 0 ? own : own === stored.rank - 1 ? own - 1 : stored.rank - 1;
    const spread: m.Unary = (x) => (size > 0 && x.size > 1 ? x : x.along(own, stored.rank));
    const y = dequantizeNibbles(
      [stored, spread(m.cast(scale, FLOAT)), zero && spread(zero)],
      axis,
      size || stored.shape[axis],
    );
    return m.cast(move.moveAxis(y, y.rank - 1, axis), type);
  }
  const x = m.cast(stored, FLOAT);
  const centred = zero && uniformZeroPoint(zero, FLOAT) !== 0 ? m.sub(x, spreadOver(call, x, zero)) : x;
  return m.cast(m.mul(centred, spreadOver(call, x, scale)), type);
}

/** The uint8 form of `x`, and its scale and zero point, which keep the `axes` that they span. */
function quantizeOver(x: ImportedTensor, axes: readonly number[]): ImportedTensor[] {
  const [low, high] = [m.min(m.minOver(x, axes), 0), m.max(m.maxOver(x, axes), 0)];
  const scale = m.select(m.greater(high, low), m.div(m.sub(high, low), 255), 1);
  const zeroPoint = roundInto(m.div(m.neg(low), scale), UINT8, undefined);
  return [roundInto(m.div(x, scale), UINT8, zeroPoint), scale, zeroPoint];
}

export function dynamicQuantize(call: Call): ImportedTensor[] {
  const [y, ...parameters] = quantizeOver(call.input(0), range(call.input(0).rank));
  return [y, ...parameters.map((parameter) => parameter.reshape([]))];
}

/** The floats that `x` stands for once it has been quantized so. */
export function dynamicallyRounded(x: ImportedTensor, axes: readonly number[]): ImportedTensor {
  const [y, scale, zeroPoint] = quantizeOver(x, axes).map((each) => m.cast(each, FLOAT));
  return m.mul(m.sub(y, zeroPoint), scale);
}

/** A zero point or a scale of the left operand: a vector has an element for each row. */
function perRow(parameter: ImportedTensor): ImportedTensor {
  return parameter.rank === 1 && parameter.size > 1 ? parameter.reshape([parameter.size, 1]) : parameter;
}

/** A zero point or a scale of the weights: a vector has an element for each channel of the result `y`. */
function perChannel(product: ProductSpec, y: ImportedTensor, parameter: ImportedTensor): ImportedTensor {
  return parameter.rank === 1 && y.rank > 0 ? parameter.along(product.outputAxis(y), y.rank) : parameter;
}

/**
 * The product of `x - xZero` and `weight - weightZero`. TOSA takes one constant zero point for each side. Any other is
 * taken out by linearity: the product with `x - z` is that with `x`, less `z` times that with ones.
 */
export function integerProduct(
  call: Call,
  product: ProductSpec,
  operands: readonly (ImportedTensor | undefined)[],
): ImportedTensor {
  const [x, xZero, weight, weightZero, bias] = [operands[0]!, operands[1], operands[2]!, ...operands.slice(3)];
  const [inputZp, weightZp] = [uniformZeroPoint(xZero, x.type), uniformZeroPoint(weightZero, weight.type)];
  const ones = (like: ImportedTensor): ImportedTensor => move.expand(like.like([], [1], INT8), like.shape);
  const stored = (zero: ImportedTensor, of: ImportedTensor): ImportedTensor =>
    m.sub(m.cast(zero, INT32), of.type.offset);
  const timesWeights = (left: ImportedTensor, leftZp: number | undefined, addend?: ImportedTensor): ImportedTensor => {
    const y = product.multiply(call, { x: left, weight, bias: addend, inputZp: leftZp, weightZp });
    if (weightZp !== undefined || !weightZero) return y;
    const sums = product.multiply(call, { x: left, weight: ones(weight), inputZp: leftZp });
    return m.sub(y, m.mul(sums, perChannel(product, y, stored(weightZero, weight))));
  };
  const y = timesWeights(x, inputZp, bias);
  return inputZp !== undefined || !xZero ? y : m.sub(y, m.mul(timesWeights(ones(x), 0), perRow(stored(xZero, x))));
}

function integerRule(product: ProductSpec): OnnxRule {
  return (call) => integerProduct(call, product, [call.input(0), call.inputs[2], call.input(1), call.inputs[3]]);
}

function linearRule(product: ProductSpec): OnnxRule {
  return (call) => {
    const [x, xScale, xZero, weight, weightScale, weightZero, yScale, yZero] = range(8).map((i) => call.input(i));
    const sums = integerProduct(call, product, [x, xZero, weight, weightZero, call.inputs[8]]);
    const target = perTensor(yZero.type, yScale, yZero);
    const [step, weightSteps] = [xScale.scalar(), weightScale.rank <= 1 ? weightScale.values() : undefined];
    if (target && step !== undefined && weightSteps) {
      const factors = Array.from(weightSteps, (weightStep) => (step * weightStep) / target.scale);
      const y = requantizeSums(sums, factors, target, product.outputAxis(sums));
      if (y) return y;
    }
    const steps = m.mul(m.cast(perRow(xScale), FLOAT), m.cast(perChannel(product, sums, weightScale), FLOAT));
    return roundInto(m.mul(m.cast(sums, FLOAT), m.div(steps, m.cast(yScale, FLOAT))), yZero.type, yZero);
  };
}

export const QUANTIZATION_RULES: OnnxRules = {
  ConvInteger: integerRule(CONVOLUTION),
  DequantizeLinear: dequantize,
  DynamicQuantizeLinear: dynamicQuantize,
  MatMulInteger: integerRule(MATRIX_PRODUCT),
  QLinearConv: linearRule(CONVOLUTION),
  QLinearMatMul: linearRule(MATRIX_PRODUCT),
};
