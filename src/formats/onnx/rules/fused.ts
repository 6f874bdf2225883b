/** The operators into which ONNX Runtime's optimizer joins others. They are taken apart, and the compiler joins them anew. */
import { range } from '../../../base/math.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRule, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { FLOAT, INT32 } from '../types.js';
import { gelu } from './elementwise.js';
import { matmul, MATRIX_PRODUCT } from './matrix.js';
import { standardize } from './normalization.js';
import { dynamicQuantize, integerProduct } from './quantization.js';

const LEAST_EPSILON = 1e-12;

function wide(call: Call, index: number): ImportedTensor {
  return m.cast(call.input(index), FLOAT);
}

function plus(x: ImportedTensor, addend: ImportedTensor | undefined): ImportedTensor {
  return addend ? m.add(x, m.cast(addend, x.type)) : x;
}

function inverseRootMeanSquare(x: ImportedTensor, axes: readonly number[], epsilon: number): ImportedTensor {
  return m.rsqrt(m.add(m.meanOver(m.square(x), axes), epsilon));
}

function simplifiedLayerNormalization(call: Call): ImportedTensor[] {
  const x = wide(call, 0);
  const factor = inverseRootMeanSquare(x, range(x.rank).slice(call.axis(x.rank, -1)), call.number('epsilon', 1e-5));
  return [m.cast(m.mul(m.mul(x, factor), wide(call, 1)), call.input(1).type), factor];
}

function skipLayerNormalization(call: Call): ImportedTensor[] {
  const [total, { type }] = [plus(m.add(wide(call, 0), wide(call, 1)), call.inputs[4]), call.input(0)];
  const { y, mean, inverseDeviation } = standardize(call.number('epsilon', LEAST_EPSILON), total, [total.rank - 1]);
  return [m.cast(plus(m.mul(y, wide(call, 2)), call.inputs[3]), type), mean, inverseDeviation, m.cast(total, type)];
}

function skipSimplifiedLayerNormalization(call: Call): ImportedTensor[] {
  const [total, { type }] = [plus(m.add(wide(call, 0), wide(call, 1)), call.inputs[3]), call.input(0)];
  const factor = inverseRootMeanSquare(total, [total.rank - 1], call.number('epsilon', LEAST_EPSILON));
  const mean = move.expand(m.asTensor(0, total), factor.shape);
  return [m.cast(m.mul(m.mul(total, factor), wide(call, 2)), type), mean, factor, m.cast(total, type)];
}

/** The sum of the embeddings of words, positions and segments, normalized; each item's length; and the plain sum. */
function embedLayerNormalization(call: Call): ImportedTensor[] {
  const [ids, segments, mask, { type }] = [call.input(0), call.inputs[1], call.inputs[7], call.input(2)];
  check(ids.rank === 2, `the ids ${ids} must have rank 2`);
  const rows = (index: number, at: ImportedTensor): ImportedTensor =>
    m.cast(move.gather(call.input(index), 0, move.resolveIndices(at, call.input(index).shape[0])), FLOAT);
  const total = plus(
    m.add(rows(2, ids), rows(3, call.inputs[8] ?? move.positions(ids, 1))),
    segments && rows(4, segments),
  );
  const { y } = standardize(call.number('epsilon', LEAST_EPSILON), total, [2]);
  const shown = mask ? m.cast(m.equal(mask, 1), INT32) : move.expand(ids.like([], [0], INT32), ids.shape);
  const lengths = m.sumOver(shown, [1]).reshape([ids.shape[0]]);
  return [m.cast(m.add(m.mul(y, wide(call, 5)), wide(call, 6)), type), lengths, m.cast(total, type)];
}

/** Input 1 is a bias, if there is one. */
function activation(apply: (x: ImportedTensor, call: Call) => ImportedTensor): OnnxRule {
  return (call) => m.inFloat32(call.input(0), (x) => apply(plus(x, call.inputs[1]), call));
}

function splitGelu(x: ImportedTensor): ImportedTensor {
  const [value, gate] = move.splitEvenly(x, x.rank - 1, 2);
  return m.mul(value, gelu(gate, false));
}

function fusedMatMul(call: Call): ImportedTensor {
  const [x, weight] = ['A', 'B'].map((side, index) => {
    const given = call.input(index);
    if (given.rank < 2) return given;
    const batched = call.flag(`transBatch${side}`) ? move.moveAxis(given, 0, given.rank - 2) : given;
    return call.flag(`trans${side}`) ? move.moveAxis(batched, given.rank - 1, given.rank - 2) : batched;
  });
  const alpha = call.number('alpha', 1);
  if (alpha === 1) return matmul({ x, weight });
  return m.cast(m.mul(matmul({ x, weight }, FLOAT), alpha), x.type);
}

/** The inputs are the two factors, their scales, their zero points, and a bias. */
function matMulIntegerToFloat(call: Call): ImportedTensor {
  const sums = integerProduct(call, MATRIX_PRODUCT, [call.input(0), call.inputs[4], call.input(1), call.inputs[5]]);
  const y = m.mul(m.cast(sums, FLOAT), m.mul(wide(call, 2), wide(call, 3)));
  return m.cast(plus(y, call.inputs[6]), call.input(2).type);
}

function dynamicQuantizeMatMul(call: Call): ImportedTensor {
  const [x, scale, zero] = dynamicQuantize(call);
  return matMulIntegerToFloat(call.on([x, call.input(1), scale, call.input(2), zero, call.inputs[3], call.inputs[4]]));
}

export const FUSED_RULES: OnnxRules = {
  SimplifiedLayerNormalization: simplifiedLayerNormalization,
  'com.microsoft.BiasGelu': activation((x) => gelu(x, false)),
  'com.microsoft.BiasSplitGelu': activation(splitGelu),
  'com.microsoft.DynamicQuantizeMatMul': dynamicQuantizeMatMul,
  'com.microsoft.EmbedLayerNormalization': embedLayerNormalization,
  'com.microsoft.FastGelu': activation((x) => gelu(x, true)),
  'com.microsoft.FusedMatMul': fusedMatMul,
  'com.microsoft.Gelu': activation((x) => gelu(x, false)),
  'com.microsoft.MatMulIntegerToFloat': matMulIntegerToFloat,
  'com.microsoft.QuickGelu': activation((x, call) => m.mul(x, m.sigmoid(m.mul(x, call.number('alpha', 1.702))))),
  'com.microsoft.SkipLayerNormalization': skipLayerNormalization,
  'com.microsoft.SkipSimplifiedLayerNormalization': skipSimplifiedLayerNormalization,
};
