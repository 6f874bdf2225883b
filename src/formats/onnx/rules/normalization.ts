/** Normalizations. Their statistics are computed in 32-bit floats. */
import { range } from '../../../base/math.js';
import * as m from '../arithmetic.js';
import { type Call, check, resolveAxes, type OnnxRules } from '../call.js';
import { resample, tile } from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { FLOAT } from '../types.js';
import { CONVOLUTION, TRANSPOSED_CONVOLUTION } from './convolution.js';
import { composite } from './elementwise.js';
import { norm, spatialAxes, windowTaps } from './pooling.js';
import { STILL } from './window.js';

interface Standardized {
  readonly y: ImportedTensor;
  readonly mean: ImportedTensor;
  readonly variance: ImportedTensor;
  readonly inverseDeviation: ImportedTensor;
}

function wide(call: Call, index: number): ImportedTensor {
  return m.cast(call.input(index), FLOAT);
}

function epsilon(call: Call): number {
  return call.number('epsilon', 1e-5);
}

export function standardize(least: number, x: ImportedTensor, axes: readonly number[]): Standardized {
  const mean = m.meanOver(x, axes);
  const centred = m.sub(x, mean);
  const variance = m.meanOver(m.square(centred), axes);
  const inverseDeviation = m.rsqrt(m.add(variance, least));
  return { y: m.mul(centred, inverseDeviation), mean, variance, inverseDeviation };
}

/** Applies inputs 1 and 2, a scale and a bias for each index of axis 1. */
function scaleChannels(call: Call, y: ImportedTensor): ImportedTensor {
  return m.add(m.mul(y, wide(call, 1).along(1, y.rank)), wide(call, 2).along(1, y.rank));
}

function trailingAxes(call: Call): number[] {
  const { rank } = call.input(0);
  return range(rank).slice(call.axis(rank, -1));
}

/** Lowers the convolution that made `y` anew, with `y · scale + shift` folded into its constant weights. */
function foldIntoConvolution(
  { source }: ImportedTensor,
  scale: ImportedTensor,
  shift: ImportedTensor,
): ImportedTensor | undefined {
  if (source?.op !== 'Conv' && source?.op !== 'ConvTranspose') return undefined;
  const product = source.op === 'Conv' ? CONVOLUTION : TRANSPOSED_CONVOLUTION;
  const [x, weight] = [source.input(0), source.input(1)];
  const axis = product.weightAxis(source, weight);
  if (axis === undefined || !weight.isConstant || !scale.isConstant) return undefined;
  const bias = source.inputs[2] ? m.add(m.mul(wide(source, 2), scale), shift) : shift;
  const scaled = m.inFloat32(weight, (w) => m.mul(w, scale.along(axis, w.rank)));
  return product.multiply(source, { x, weight: scaled, bias: m.cast(bias, x.type) });
}

function batchNormalization(call: Call): ImportedTensor | ImportedTensor[] {
  const x = call.input(0);
  const axes = [0, ...spatialAxes(x)];
  if (call.flag('training_mode')) {
    const { y, mean, variance } = standardize(epsilon(call), wide(call, 0), axes);
    const momentum = call.number('momentum', 0.9);
    const running = (index: number, current: ImportedTensor): ImportedTensor =>
      m.inFloat32(call.input(index), (old) =>
        m.add(m.mul(old, momentum), m.mul(current.reshape(old.shape), 1 - momentum)),
      );
    return [m.cast(scaleChannels(call, y), x.type), running(3, mean), running(4, variance)];
  }
  const scale = m.mul(wide(call, 1), m.rsqrt(m.add(wide(call, 4), epsilon(call))));
  const shift = m.sub(wide(call, 2), m.mul(wide(call, 3), scale));
  return (
    foldIntoConvolution(x, scale, shift) ??
    m.inFloat32(x, (y) => m.add(m.mul(y, scale.along(1, x.rank)), shift.along(1, x.rank)))
  );
}

function layerNormalization(call: Call): ImportedTensor[] {
  const { y, mean, inverseDeviation } = standardize(epsilon(call), wide(call, 0), trailingAxes(call));
  const scaled = m.mul(y, wide(call, 1));
  return [m.cast(call.inputs[2] ? m.add(scaled, wide(call, 2)) : scaled, call.input(0).type), mean, inverseDeviation];
}

function rmsNormalization(call: Call): ImportedTensor {
  const x = wide(call, 0);
  const y = m.mul(x, m.rsqrt(m.add(m.meanOver(m.square(x), trailingAxes(call)), epsilon(call))));
  return m.cast(m.mul(y, wide(call, 1)), call.input(1).type);
}

/** Repeats each group's number for its channels, which lie along axis 1. */
function perChannel(perGroup: ImportedTensor, channels: number): ImportedTensor {
  const [batch, groups] = perGroup.shape;
  const copies = tile(perGroup.reshape([batch, groups, 1]), [1, 1, channels / groups]);
  return copies.reshape(perGroup.shape.with(1, channels));
}

/** Sums over the pixels first, and then over each group's channels, so `x` stays in the order in which it is. */
function standardizeGroups(call: Call, x: ImportedTensor, groups: number): ImportedTensor {
  const [batch, channels] = x.shape;
  check(channels % groups === 0, `the channels of ${x} do not divide into ${groups} groups`);
  const groupMean = (terms: ImportedTensor): ImportedTensor => {
    const sums = m.sumOver(terms, spatialAxes(x));
    const totals = m.sumOver(sums.reshape([batch, groups, channels / groups]), [2]);
    return m.div(totals, x.size / batch / groups).reshape(sums.shape.with(1, groups));
  };
  const centred = m.sub(x, perChannel(groupMean(x), channels));
  return m.mul(centred, perChannel(m.rsqrt(m.add(groupMean(m.square(centred)), epsilon(call))), channels));
}

/** Applies inputs 1 and 2, a scale and a bias for each group. PyTorch makes them ones and zeros. */
function scaleGroups(call: Call, y: ImportedTensor): ImportedTensor {
  const step = (z: ImportedTensor, index: number, apply: m.Binary, identity: number): ImportedTensor => {
    const given = wide(call, index);
    return given.values()?.every((value) => value === identity)
      ? z
      : apply(z, perChannel(given.along(1, y.rank), y.shape[1]));
  };
  return step(step(y, 1, m.mul, 1), 2, m.add, 0);
}

function groupNormalization(x: ImportedTensor, call: Call): ImportedTensor {
  // Before operator set 21, the scale and the bias were per group.
  return (call.context.opset < 21 ? scaleGroups : scaleChannels)(
    call,
    standardizeGroups(call, x, call.number('num_groups')),
  );
}

/** PyTorch exports a group normalization as this operator on a tensor that it reshapes to `[batch, groups, rest]`. */
function instanceNormalization(call: Call): ImportedTensor {
  const x = call.input(0);
  const whole = x.source?.op === 'Reshape' ? x.source.input(0) : undefined;
  if (!whole || whole.rank < 3 || x.size === 0 || whole.shape[0] !== x.shape[0] || whole.shape[1] % x.shape[1] !== 0) {
    return m.inFloat32(x, (y) => scaleChannels(call, standardize(epsilon(call), y, spatialAxes(x)).y));
  }
  return m.inFloat32(whole, (y) => scaleGroups(call, standardizeGroups(call, y, x.shape[1]))).reshape(x.shape);
}

function localResponse(x: ImportedTensor, call: Call): ImportedTensor {
  const size = call.number('size');
  check(Number.isInteger(size) && size >= 1 && x.rank >= 2, 'it needs a positive size and a channel axis');
  const sweep = { ...STILL, kernel: size, before: Math.floor((size - 1) / 2), output: x.shape[1] };
  const energy = resample(
    m.square(x),
    1,
    windowTaps(x, 1, sweep, () => call.number('alpha', 1e-4) / size),
  );
  return m.mul(x, m.pow(m.add(energy, call.number('bias', 1)), -call.number('beta', 0.75)));
}

function lpNormalization(x: ImportedTensor, call: Call): ImportedTensor {
  const length = norm(x, call.number('p', 2), (terms) => m.sumOver(terms, [call.axis(x.rank, -1)]));
  return m.select(m.equal(length, 0), x, m.div(x, length));
}

function meanVarianceNormalization(x: ImportedTensor, call: Call): ImportedTensor {
  const axes = resolveAxes(call.numbers('axes') ?? [0, 2, 3], x.rank);
  const { mean, variance } = standardize(epsilon(call), x, axes.length > 0 ? axes : range(x.rank));
  return m.div(m.sub(x, mean), m.add(m.sqrt(variance), call.number('epsilon', 1e-9)));
}

export const NORMALIZATION_RULES: OnnxRules = {
  BatchNormalization: batchNormalization,
  GroupNormalization: composite(groupNormalization),
  InstanceNormalization: instanceNormalization,
  LayerNormalization: layerNormalization,
  LpNormalization: composite(lpNormalization),
  LRN: composite(localResponse),
  MeanVarianceNormalization: composite(meanVarianceNormalization),
  RMSNormalization: rmsNormalization,
};
