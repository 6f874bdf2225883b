/**
 * A QDQ model wraps each float operator in DequantizeLinear and QuantizeLinear. At the QuantizeLinear, this looks back
 * through the operator to the 8-bit tensors behind it, and computes the result from those in integers. The float form
 * is then unused, and is dropped. Where no rule here fits, the float form stays.
 */
import { roundToEven } from '../../../base/float.js';
import { range } from '../../../base/math.js';
import * as m from '../arithmetic.js';
import { type Call, resolveAxis, type OnnxRule, type OnnxRules } from '../call.js';
import { concat } from '../movement.js';
import type { Tensor } from '../tensor.js';
import { FLOAT, INT32 } from '../types.js';
import { CONVOLUTION, TRANSPOSED_CONVOLUTION } from './convolution.js';
import { clipBounds, FUNCTION_RULES } from './elementwise.js';
import { INDEXING_RULES } from './indexing.js';
import { GEMM, isRow, MATRIX_PRODUCT } from './matrix.js';
import { isNativePool, nativePool, POOLING_RULES, poolSweeps, spatialAxes } from './pooling.js';
import type { Product } from './product.js';
import {
  isRescalable,
  perTensor,
  type Quantization,
  quantizedType,
  quantizeInFloats,
  rescale,
  uniformZeroPoint,
} from './quantization.js';
import { reduction } from './reduction.js';
import { coordinateMode, RESIZE_RULES, resizeMode } from './resize.js';
import { MOVEMENT_RULES } from './shape.js';

interface Quantized extends Quantization {
  readonly stored: Tensor;
}

/** The node's first output, quantized as `target`, if integers can compute it. */
type IntegerRule = (call: Call, target: Quantization) => Tensor | undefined;

const WIDE = { type: INT32, zeroPoint: 0 };

/** Operands of a sum are widened to this many more bits than the coarser of them has. */
const SUM_BITS = 19;

function dequantization(x: Tensor | undefined): Call | undefined {
  return x?.source?.op === 'DequantizeLinear' ? x.source : undefined;
}

/** The 8-bit tensor behind a float one. */
function behind(x: Tensor | undefined): Quantized | undefined {
  const call = dequantization(x);
  const quantization = call && perTensor(call.input(0).type, call.input(1), call.inputs[2]);
  return quantization && { ...quantization, stored: call.input(0) };
}

/** Brings integers in units of `scales` to the target. */
function finish(sums: Tensor, scales: readonly number[], target: Quantization, axis?: number): Tensor | undefined {
  const factors = scales.map((scale) => scale / target.scale);
  return factors.every(isRescalable) ? rescale(sums, factors, target, { axis }) : undefined;
}

function requantize(x: Quantized | undefined, target: Quantization): Tensor | undefined {
  if (!x || !isRescalable(x.scale / target.scale)) return undefined;
  if (x.scale === target.scale && x.zeroPoint === target.zeroPoint) return x.stored.with(x.stored.value, target.type);
  return rescale(x.stored, [x.scale / target.scale], target, { inputZp: x.zeroPoint });
}

function widen(x: Quantized, factor: number = 1): Tensor {
  return rescale(x.stored, [factor], WIDE, { inputZp: x.zeroPoint });
}

function store(real: number, { scale, zeroPoint }: Quantization): number {
  return Math.min(Math.max((Number.isFinite(real) ? roundToEven(real / scale) : real) + zeroPoint, -128), 127);
}

function productRule(product: Product): IntegerRule {
  return (call, target) => {
    const [x, weights, bias] = [behind(call.inputs[0]), dequantization(call.inputs[1]), call.inputs[2]];
    if (!x || !weights || call.number('alpha', 1) !== 1 || call.number('beta', 1) !== 1) return undefined;
    const weight = weights.input(0);
    const [weightScales, weightZp] = [weights.input(1).values(), uniformZeroPoint(weights.inputs[2], weight.type)];
    if (weight.type.element !== 'i8' || !weightScales || weightZp === undefined) return undefined;
    if (weightScales.length > 1) {
      const axis = resolveAxis(weights.number('axis', 1), weight.rank);
      if (weights.number('block_size', 0) > 0 || axis !== product.weightAxis(call, weight)) return undefined;
    }

    const scales = Array.from(weightScales, (scale) => scale * x.scale);
    const reals = bias ? bias.values() : [0];
    if (!reals || (bias && !isRow(bias))) return undefined;
    const channels = Math.max(reals.length, scales.length);
    const addends = range(channels).map((i) => Math.round(reals[i % reals.length] / scales[i % scales.length]));
    if (!addends.every((addend) => Math.abs(addend) < 2 ** 31)) return undefined;
    const sums = product.multiply(call, {
      x: x.stored,
      weight,
      bias: bias && weight.like([channels], addends, INT32),
      inputZp: x.zeroPoint,
      weightZp,
    });
    return finish(sums, scales, target, product.outputAxis(sums));
  };
}

function pairRule(combine: (a: Quantized, b: Quantized) => { sums: Tensor; scale: number }): IntegerRule {
  return (call, target) => {
    const [a, b] = [behind(call.inputs[0]), behind(call.inputs[1])];
    if (!a || !b) return undefined;
    const { sums, scale } = combine(a, b);
    return finish(sums, [scale], target);
  };
}

function sumRule(combine: m.Binary): IntegerRule {
  return pairRule((a, b) => {
    const scale = Math.max(a.scale, b.scale) / 2 ** SUM_BITS;
    return { sums: combine(widen(a, a.scale / scale), widen(b, b.scale / scale)), scale };
  });
}

/** An operator that picks among the elements of its first input works on them as they are stored. */
function selectionRule(rule: OnnxRule): IntegerRule {
  return (call, target) => {
    const x = behind(call.inputs[0]);
    return x && requantize({ ...x, stored: [rule(call.on(call.inputs.with(0, x.stored)))].flat()[0] }, target);
  };
}

/** Runs the float rule on all 256 inputs, which the emitter folds. */
function tableRule(rule: OnnxRule): IntegerRule {
  return (call, target) => {
    const x = behind(call.inputs[0]);
    if (!x) return undefined;
    const reals = range(256).map((index) => (index - 128 - x.zeroPoint) * x.scale);
    const results = (rule(call.on([x.stored.like([256], reals, FLOAT)])) as Tensor).values();
    if (!results) return undefined;
    const entries = results.map((real) => store(real, target) + target.type.offset);
    const table = x.stored.like([256], entries, target.type);
    return x.stored.with(table.emitter.emit('TABLE', {}, [x.stored.value, table.value]), target.type);
  };
}

/** A sum and one RESCALE, since a pool would round to the input's coarser scale first. */
function meanRule(rule: (reduce: (x: Tensor, axes: readonly number[]) => Tensor) => OnnxRule): IntegerRule {
  return (call, target) => {
    const x = behind(call.inputs[0]);
    if (!x) return undefined;
    const sums = rule(m.sumOver)(call.on(call.inputs.with(0, widen(x)))) as Tensor;
    const count = x.stored.size / sums.size;
    return count < 2 ** 23 ? finish(sums, [x.scale / count], target) : undefined;
  };
}

const averagePool: IntegerRule = (call, target) => {
  const [x, sweeps] = [behind(call.inputs[0]), poolSweeps(call)];
  const countsPadding = call.flag('count_include_pad') && sweeps.some(({ before, after }) => before + after > 0);
  if (x?.scale !== target.scale || !isNativePool(sweeps) || countsPadding) return undefined;
  return requantize({ ...x, stored: nativePool('average', x.stored, sweeps, x.zeroPoint) }, target);
};

const concatenate: IntegerRule = (call, target) => {
  const parts = call.inputs.map((input) => requantize(behind(input), target));
  return parts.every((part) => part !== undefined) ? concat(parts, call.axis(parts[0].rank, 1)) : undefined;
};

const resize: IntegerRule = (call, target) => {
  const onlyPicks = resizeMode(call) === 'nearest' && coordinateMode(call) !== 'tf_crop_and_resize';
  return onlyPicks ? selectionRule(RESIZE_RULES.Resize)(call, target) : undefined;
};

function mapRules(rules: OnnxRules, adapt: (rule: OnnxRule) => IntegerRule): Record<string, IntegerRule> {
  return Object.fromEntries(Object.entries(rules).map(([op, rule]) => [op, adapt(rule)]));
}

const INTEGER_RULES: Readonly<Partial<Record<string, IntegerRule>>> = {
  ...mapRules(FUNCTION_RULES, tableRule),
  ...mapRules({ ...MOVEMENT_RULES, Gather: INDEXING_RULES.Gather, MaxPool: POOLING_RULES.MaxPool }, selectionRule),
  Add: sumRule(m.add),
  AveragePool: averagePool,
  Concat: concatenate,
  Conv: productRule(CONVOLUTION),
  ConvTranspose: productRule(TRANSPOSED_CONVOLUTION),
  Gemm: productRule(GEMM),
  GlobalAveragePool: meanRule((reduce) => (call) => reduce(call.input(0), spatialAxes(call.input(0)))),
  MatMul: productRule(MATRIX_PRODUCT),
  Mul: pairRule((a, b) => ({ sums: m.mul(widen(a), widen(b)), scale: a.scale * b.scale })),
  ReduceMean: meanRule(reduction),
  Resize: resize,
  Sub: sumRule(m.sub),
};

function inIntegers(x: Tensor, target: Quantization): Tensor | undefined {
  return x.source && (INTEGER_RULES[x.source.op]?.(x.source, target) ?? requantize(behind(x), target));
}

/** The range to which a Relu or a Clip with constant bounds holds its input. */
function activationBounds(call: Call | undefined): number[] | undefined {
  if (call?.op === 'Relu') return [0, Infinity];
  const bounds = call?.op === 'Clip' ? clipBounds(call) : undefined;
  return bounds && bounds[0] <= bounds[1] ? bounds : undefined;
}

function quantize(call: Call): Tensor {
  const x = call.input(0);
  const target = perTensor(quantizedType(call), call.input(1), call.inputs[2]);
  if (!target) return quantizeInFloats(call);
  const bounds = activationBounds(x.source);
  const y = inIntegers(bounds ? x.source!.input(0) : x, target);
  if (!y || !bounds) return y ?? quantizeInFloats(call);
  const [low, high] = bounds.map((bound) => store(bound, target));
  return low === -128 && high === 127 ? y : m.clamp(y, low + target.type.offset, high + target.type.offset);
}

export const QDQ_RULES: OnnxRules = { QuantizeLinear: quantize };
