/** Convolutions of one to three spatial axes. ONNX's weights are OIHW (IOHW when transposed); TOSA's are OHWI. */
import { elementCount } from '../../../base/shape.js';
import { type Call, check, type OnnxRule, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import { channelsLast, type ImportedTensor } from '../tensor.js';
import { biasValue, dotProductAttributes, type Factors, type ProductSpec, resultType } from './product.js';
import {
  autoPad,
  declaredSweeps,
  fitWindow,
  readSweeps,
  sharePadding,
  span,
  STILL,
  type Sweep,
  withOutputShape,
} from './window.js';

/** TOSA has no groups but the depthwise kind, so each is a convolution of its own. */
function byGroups(factors: Factors, groups: number, convolve: (group: Factors) => ImportedTensor): ImportedTensor {
  if (groups === 1) return convolve(factors);
  const weights = move.splitEvenly(factors.weight, 0, groups);
  const biases = factors.bias && move.splitEvenly(factors.bias.reshape([factors.bias.size]), 0, groups);
  const results = move
    .splitEvenly(factors.x, 1, groups)
    .map((x, group) => convolve({ ...factors, x, weight: weights[group], bias: biases?.[group] }));
  return move.concat(results, 1);
}

function slide(factors: Factors, given: readonly Sweep[], groups: number): ImportedTensor {
  const { x, sweeps, attributes: window } = fitWindow(factors.x, given);
  const [outputs, inputs] = factors.weight.shape;
  check(inputs * groups === x.shape[1], `the weights ${factors.weight} do not suit ${factors.x} in ${groups} groups`);
  const kernel = sweeps.map((sweep) => sweep.kernel);
  const attributes = { ...window, dilation: sweeps.map((sweep) => sweep.dilation), ...dotProductAttributes(factors) };
  const order = channelsLast(x.rank);
  const finish = (y: ImportedTensor): ImportedTensor => withOutputShape(y, given);

  if (groups > 1 && inputs === 1 && x.rank === 4) {
    const weight = factors.weight.reshape([groups, outputs / groups, ...kernel]).arranged([2, 3, 0, 1]);
    const y = x.emitter.emit('DEPTHWISE_CONV2D', attributes, [x.arranged(order), weight, biasValue(factors)]);
    return finish(x.with(y, resultType(factors), order));
  }
  const convolve = (group: Factors): ImportedTensor => {
    const operands = [group.x.arranged(order), group.weight.arranged(order), biasValue(group)];
    return x.with(x.emitter.emit(x.rank === 4 ? 'CONV2D' : 'CONV3D', attributes, operands), resultType(group), order);
  };
  return finish(
    byGroups({ ...factors, x, weight: factors.weight.reshape([outputs, inputs, ...kernel]) }, groups, convolve),
  );
}

export const CONVOLUTION: ProductSpec = {
  multiply: (call, factors) =>
    slide(factors, readSweeps(call, factors.x, factors.weight.shape.slice(2)), call.number('group', 1)),
  weightAxis: () => 0,
  outputAxis: () => 1,
};

/** Here `before` and `after` crop the result, and extend it where they are negative. */
function transposedSweeps(call: Call, { x, weight }: Factors): Sweep[] {
  const wanted = call.numbers('output_shape')?.slice(2 - x.rank);
  return declaredSweeps(call, x, weight.shape.slice(2)).map((sweep, axis) => {
    const extent = x.shape[axis + 2];
    const extra = call.numbers('output_padding')?.[axis] ?? 0;
    const full = (extent - 1) * sweep.stride + span(sweep);
    const target = wanted?.[axis] ?? (autoPad(call).startsWith('SAME') ? extent * sweep.stride : undefined);
    const { before, after } = target === undefined ? sweep : sharePadding(call, Math.max(full + extra - target, 0));
    const output = target ?? full + extra - before - after;
    return { ...sweep, before, after: full - before - output, output };
  });
}

/** Puts `factor - 1` copies of `fill` between neighbours along `axis`. */
function spread(x: ImportedTensor, axis: number, factor: number, fill: number): ImportedTensor {
  if (factor === 1) return x;
  const [outer, extent, inner] = [x.shape.slice(0, axis), [x.shape[axis]], x.shape.slice(axis + 1)].map(elementCount);
  const padded = move.padAxis(x.reshape([outer, extent, 1, inner]), 2, 0, factor - 1, fill + x.type.offset);
  return move.sliceAxis(padded.reshape(x.shape.with(axis, extent * factor)), axis, 0, (extent - 1) * factor + 1);
}

function transposed2d(factors: Factors, sweeps: readonly Sweep[]): ImportedTensor {
  const { x, weightZp = 0 } = factors;
  const weight = sweeps.reduce((w, { dilation }, axis) => spread(w, axis + 2, dilation, weightZp), factors.weight);
  // TOSA crops by less than the kernel. Any more is cropped afterwards.
  const crops = sweeps.map((sweep) => [sweep.before, sweep.after].map((crop) => Math.min(crop, span(sweep) - 1)));
  const attributes = {
    outPad: crops.flat().map((crop) => 0 - crop),
    stride: sweeps.map(({ stride }) => stride),
    ...dotProductAttributes(factors),
  };
  const operands = [x.arranged(channelsLast(4)), weight.arranged([1, 2, 3, 0]), biasValue(factors)];
  const y = x.with(x.emitter.emit('TRANSPOSE_CONV2D', attributes, operands), resultType(factors), channelsLast(4));
  const rest = sweeps.map(({ before, after }, axis) => [crops[axis][0] - before, crops[axis][1] - after]);
  return move.pad(y, [[0, 0], [0, 0], ...rest]);
}

/** Convolves the spread input with mirrored weights. That serves three axes and single channels, which TOSA lacks. */
function bySpreading(factors: Factors, sweeps: readonly Sweep[], groups: number = 1): ImportedTensor {
  const { inputZp = 0 } = factors;
  const spaced = sweeps.reduce((x, { stride }, axis) => spread(x, axis + 2, stride, inputZp), factors.x);
  const margins = sweeps.map((sweep) => [span(sweep) - 1 - sweep.before, span(sweep) - 1 - sweep.after]);
  const x = move.pad(spaced, [[0, 0], [0, 0], ...margins], inputZp + spaced.type.offset);
  const [inputs, outputs, ...kernel] = factors.weight.shape;
  const swapped = move.moveAxis(factors.weight.reshape([groups, inputs / groups, outputs, ...kernel]), 2, 1);
  const filters = swapped.reshape([groups * outputs, inputs / groups, ...kernel]);
  const weight = kernel.reduce((w, _, axis) => move.reverse(w, axis + 2), filters);
  const plain = sweeps.map((sweep) => ({ ...sweep, stride: 1, before: 0, after: 0 }));
  return slide({ ...factors, x, weight }, plain, groups);
}

export const TRANSPOSED_CONVOLUTION: ProductSpec = {
  multiply(call, factors) {
    const sweeps = transposedSweeps(call, factors);
    const lift = (y: ImportedTensor): ImportedTensor => y.reshape(y.shape.toSpliced(2, 0, 1));
    const groups = call.number('group', 1);
    if (groups > 1 && groups === factors.x.shape[1] && sweeps.length < 3) return bySpreading(factors, sweeps, groups);
    return byGroups(factors, groups, (group) => {
      if (sweeps.length > 1) return (sweeps.length === 2 ? transposed2d : bySpreading)(group, sweeps);
      const lifted = { ...group, x: lift(group.x), weight: lift(group.weight) };
      return withOutputShape(transposed2d(lifted, [STILL, ...sweeps]), sweeps);
    });
  },
  weightAxis: (call) => (call.number('group', 1) === 1 ? 1 : undefined),
  outputAxis: () => 1,
};

function convolutionRule(product: ProductSpec): OnnxRule {
  return (call) => product.multiply(call, { x: call.input(0), weight: call.input(1), bias: call.inputs[2] });
}

export const CONVOLUTION_RULES: OnnxRules = {
  Conv: convolutionRule(CONVOLUTION),
  ConvTranspose: convolutionRule(TRANSPOSED_CONVOLUTION),
};
