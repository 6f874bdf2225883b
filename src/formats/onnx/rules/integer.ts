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
import type { ImportedTensor } from '../tensor.js';
import { FLOAT, INT32 } from '../types.js';
import { CONVOLUTION, TRANSPOSED_CONVOLUTION } from './convolution.js';
import { clipBounds, FUNCTION_RULES } from './elementwise.js';
import { INDEXING_RULES } from './indexing.js';
import { GEMM, isRow, MATRIX_PRODUCT } from './matrix.js';
import { isNativePool, nativePool, POOLING_RULES, poolSweeps, spatialAxes } from './pooling.js';
import type { ProductSpec } from './product.js';
import {
  isTieProne,
  perTensor,
  type StoredQuantization,
  quantizedType,
  quantizeInFloats,
  requantizeSums,
  rescale,
  uniformZeroPoint,
} from './quantization.js';
import { reduction } from './reduction.js';
import { coordinateMode, RESIZE_RULES, resizeMode } from './resize.js';
import { MOVEMENT_RULES } from './shape.js';

interface Quantized extends StoredQuantization {
  readonly stored: ImportedTensor;
}

/** The node's first output, quantized as `target`, if integers can compute it. */
type IntegerRule = (call: Call, target: StoredQuantization) => ImportedTensor | undefined;

const WIDE = { type: INT32, zeroPoint: 0 };

/** Operands of a sum are widened to this many more bits than the coarser of them has. */
const SUM_BITS = 19;

/** A sum is in floats if its unit would be more than this share of a step of the result, as beside a mask of -1e9. */
const COARSEST_UNIT = 2 ** -12;

/** A product is in floats if rounding its bias to the sums' unit would move it by more than this share of a step. */
const MOST_BIAS_ERROR = 2 ** -6;

function dequantization(x: ImportedTensor | undefined): Call | undefined {
  return x?.source?.op === 'DequantizeLinear' ? x.source : undefined;
}

/** The 8-bit tensor behind a float one. */
function behind(x: ImportedTensor | undefined): Quantized | undefined {
  const call = dequantization(x);
  const quantization = call && perTensor(call.input(0).type, call.input(1), call.inputs[2]);
  return quantization && { ...quantization, stored: call.input(0) };
}

/** Brings integers in units of `scales` to the target. */
function finish(
  sums: ImportedTensor,
  scales: readonly number[],
  target: StoredQuantization,
  axis?: number,
): ImportedTensor | undefined {
  const factors = scales.map((scale) => scale / target.scale);
  return requantizeSums(sums, factors, target, axis);
}

function requantize(x: Quantized | undefined, target: StoredQuantization): ImportedTensor | undefined {
  if (!x) return undefined;
  if (x.scale === target.scale && x.zeroPoint === target.zeroPoint) return x.stored.with(x.stored.value, target.type);
  return lookUp(x.stored, realsOf(x), target);
}

/** What each of the 256 stored values stands for. */
function realsOf({ scale, zeroPoint }: StoredQuantization): number[] {
  return range(256).map((index) => Math.fround((index - 128 - zeroPoint) * scale));
}

function lookUp(stored: ImportedTensor, reals: ArrayLike<number>, target: StoredQuantization): ImportedTensor {
  const entries = Array.from(reals, (real) => store(real, target) + target.type.offset);
  const table = stored.like([256], entries, target.type);
  return stored.with(table.emitter.emit('TABLE', {}, [stored.value, table.value]), target.type);
}

function widen(x: Quantized, factor: number = 1): ImportedTensor {
  return rescale(x.stored, [factor], WIDE, { inputZp: x.zeroPoint });
}

function store(real: number, { scale, zeroPoint }: StoredQuantization): number {
  // ONNX Runtime stores NaN as the lowest value.
  return Number.isNaN(real) ? -128 : Math.min(Math.max(roundToEven(Math.fround(real / scale)) + zeroPoint, -128), 127);
}

function productRule(product: ProductSpec): IntegerRule {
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
    const isFaithful = (addend: number, i: number): boolean => {
      const real = reals[i % reals.length];
      const error = Math.abs(addend * scales[i % scales.length] - real) - Math.abs(real) * 2 ** -22;
      return Math.abs(addend) < 2 ** 30 && error <= MOST_BIAS_ERROR * target.scale;
    };
    if (!addends.every(isFaithful)) return undefined;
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

function pairRule(
  combine: (a: Quantized, b: Quantized, target: StoredQuantization) => ImportedTensor | undefined,
): IntegerRule {
  return (call, target) => {
    const [a, b] = [behind(call.inputs[0]), behind(call.inputs[1])];
    return a && b && combine(a, b, target);
  };
}

function sumRule(combine: m.Binary): IntegerRule {
  return pairRule((a, b, target) => {
    const unit = Math.max(a.scale, b.scale) / 2 ** SUM_BITS;
    const meetsTies = [a, b].some(({ scale }) => isTieProne(scale / target.scale));
    if (meetsTies || unit > COARSEST_UNIT * target.scale) return undefined;
    return rescale(combine(widen(a, a.scale / unit), widen(b, b.scale / unit)), [unit / target.scale], target);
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
    const results = (rule(call.on([x.stored.like([256], realsOf(x), FLOAT)])) as ImportedTensor).values();
    return results && lookUp(x.stored, results, target);
  };
}

/** A sum and one RESCALE, since a pool would round to the input's coarser scale first. */
function meanRule(
  rule: (reduce: (x: ImportedTensor, axes: readonly number[]) => ImportedTensor) => OnnxRule,
): IntegerRule {
  return (call, target) => {
    const x = behind(call.inputs[0]);
    if (!x) return undefined;
    const sums = rule(m.sumOver)(call.on(call.inputs.with(0, widen(x)))) as ImportedTensor;
    const count = x.stored.size / sums.size;
    return count < 2 ** 23 ? finish(sums, [x.scale / count], target) : undefined;
  };
}

/** An integer pool rounds ties away from zero, so it serves only where every window has an odd number of elements. */
const averagePool: IntegerRule = (call, target) => {
  const [x, sweeps] = [behind(call.inputs[0]), poolSweeps(call)];
  const isOdd = sweeps.every(({ kernel, before, after }) => kernel % 2 === 1 && before + after === 0);
  if (x?.scale !== target.scale || !isNativePool(sweeps) || !isOdd || call.flag('ceil_mode')) return undefined;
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
  Mul: pairRule((a, b, target) => finish(m.mul(widen(a), widen(b)), [a.scale * b.scale], target)),
  ReduceMean: meanRule(reduction),
  Resize: resize,
  Sub: sumRule(m.sub),
};

function inIntegers(x: ImportedTensor, target: StoredQuantization): ImportedTensor | undefined {
  return x.source && (INTEGER_RULES[x.source.op]?.(x.source, target) ?? requantize(behind(x), target));
}

/** The range to which a Relu or a Clip with constant bounds holds its input. */
function activationBounds(call: Call | undefined): number[] | undefined {
  if (call?.op === 'Relu') return [0, Infinity];
  const bounds = call?.op === 'Clip' ? clipBounds(call) : undefined;
  return bounds && bounds[0] <= bounds[1] ? bounds : undefined;
}

function quantize(call: Call): ImportedTensor {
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
