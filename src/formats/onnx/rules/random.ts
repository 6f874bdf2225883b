/**
 * Random numbers, as a hash of the run's seed, the node and the element's position. A graph has no state, so the seed is
 * one more input. The numbers follow ONNX's distributions, and are not those of any other runtime.
 */
import type { Shape } from '../../../base/shape.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRule, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { type DataType, dataTypeOf, FLOAT, INT32 } from '../types.js';
import { indexOfExtreme } from './reduction.js';

function shifted(x: ImportedTensor, bits: number): ImportedTensor {
  return m.elementwise('LOGICAL_RIGHT_SHIFT', {}, [x, m.asTensor(bits, x)]);
}

/** MurmurHash3's finalizer. TOSA's i32 product keeps the low bits. */
function mixed(x: ImportedTensor): ImportedTensor {
  const folded = (y: ImportedTensor, bits: number): ImportedTensor => m.bitXor(y, shifted(y, bits));
  return folded(m.mul(folded(m.mul(folded(x, 16), 0x85ebca6b | 0), 13), 0xc2b2ae35 | 0), 16);
}

/** Evenly spread between 0 and 1, and never either. Axes join in one by one, so an element's number is the same in any shape. */
function uniform(call: Call, shape: Shape, draw: 0 | 1 = 0): ImportedTensor {
  const { seed, stream } = call.context.random();
  const [ownSeed] = new Int32Array(Float32Array.of(call.number('seed', 0)).buffer);
  const key = mixed(m.bitXor(mixed(m.bitXor(mixed(seed.reshape([])), ownSeed)), 2 * stream + draw));
  const bits = shape.reduce((outer, extent, axis) => {
    const positions = move.constantVector(seed, INT32, extent, (index) => index).along(axis, shape.length);
    return mixed(m.bitXor(outer, m.mul(positions, 0x9e3779b9 | 0)));
  }, key);
  return m.mul(m.add(m.cast(shifted(bits, 9), FLOAT), 0.5), 2 ** -23);
}

function between(call: Call, shape: Shape): ImportedTensor {
  const [low, high] = [call.number('low', 0), call.number('high', 1)];
  return m.add(m.mul(uniform(call, shape), high - low), low);
}

/** By Box and Muller's transform. */
function normal(call: Call, shape: Shape): ImportedTensor {
  const radius = m.sqrt(m.max(m.mul(m.log(uniform(call, shape)), -2), 0));
  const standard = m.mul(radius, m.cos(m.mul(uniform(call, shape, 1), 2 * Math.PI)));
  return m.add(m.mul(standard, call.number('scale', 1)), call.number('mean', 0));
}

function resultType(call: Call, fallback: DataType): DataType {
  return call.attribute('dtype') ? dataTypeOf(call.number('dtype')) : fallback;
}

function ofShape(draw: typeof normal): OnnxRule {
  return (call) => m.cast(draw(call, call.numbers('shape') ?? []), resultType(call, FLOAT));
}

function likeInput(draw: typeof normal): OnnxRule {
  return (call) => m.cast(draw(call, call.input(0).shape), resultType(call, call.input(0).type));
}

/** The class whose score is greatest once Gumbel's noise is added is a sample of the scores' softmax. */
function multinomial(call: Call): ImportedTensor {
  const scores = m.cast(call.input(0), FLOAT);
  check(scores.rank === 2, `${scores} must have a row of scores for each item`);
  const [[batch, classes], samples] = [scores.shape, call.number('sample_size', 1)];
  const noise = m.log(m.max(m.neg(m.log(uniform(call, [batch, samples, classes]))), 2 ** -24));
  const chosen = indexOfExtreme(m.sub(scores.reshape([batch, 1, classes]), noise), 2, true);
  return m.cast(chosen.reshape([batch, samples]), resultType(call, INT32));
}

export const RANDOM_RULES: OnnxRules = {
  Bernoulli: likeInput((call, shape) => m.less(uniform(call, shape), m.cast(call.input(0), FLOAT))),
  Multinomial: multinomial,
  RandomNormal: ofShape(normal),
  RandomNormalLike: likeInput(normal),
  RandomUniform: ofShape(between),
  RandomUniformLike: likeInput(between),
};
