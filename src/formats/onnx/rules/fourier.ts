/**
 * Fourier transforms of any length, as matrix products. TOSA's own take only powers of two up to 8,192, and speech
 * models use 400 and 20. Signals are `[rows, length, parts]`, with one part if they are real and two if complex.
 */
import { range } from '../../../base/math.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRule, type OnnxRules, resolveAxis } from '../call.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { dataTypeOf, FLOAT, INT32 } from '../types.js';
import { matmul } from './matrix.js';

/** The sign of the exponent: -1 forwards, and 1 backwards. */
type Sign = -1 | 1;

/** A transform whose matrix would be larger is split into shorter ones. */
const MOST_BASIS_ELEMENTS = 300_000;

/** The cosine and sine of `part / whole` of a turn. They are exact at the quarters, so real bins stay real. */
function unit(part: number, whole: number, sign: Sign): readonly number[] {
  const turn = (part % whole) / whole;
  const point = [Math.cos(2 * Math.PI * turn), sign * Math.sin(2 * Math.PI * turn)];
  return Number.isInteger(4 * turn) ? point.map((x) => Math.round(x) + 0) : point;
}

function complexTable(
  like: ImportedTensor,
  length: number,
  entry: (index: number) => readonly number[],
): ImportedTensor {
  return move.constantVector(like, FLOAT, 2 * length, (at) => entry(at >> 1)[at & 1]).reshape([length, 2]);
}

/** The product of complex numbers that lie along the last axes. Only `a` may be real. */
function times(a: ImportedTensor, b: ImportedTensor): ImportedTensor {
  if (a.shape.at(-1) === 1) return m.mul(a, b);
  const [real, imaginary] = move.splitEvenly(b, b.rank - 1, 2);
  return m.add(m.mul(a, real), m.mul(move.reverse(a, a.rank - 1), m.mul(imaginary, b.like([2], [-1, 1]))));
}

function byMatrix(x: ImportedTensor, bins: number, sign: Sign): ImportedTensor {
  const [rows, length, parts] = x.shape;
  const roots = range(length).map((part) => unit(part, length, sign));
  const basis = move.constantVector(x, FLOAT, 2 * bins * length * parts, (at) => {
    const [output, input] = [Math.floor(at / (length * parts)), at % (length * parts)];
    const [cos, sin] = roots[((output >> 1) * Math.floor(input / parts)) % length];
    return input % parts === output % 2 ? cos : output % 2 === 1 ? sin : -sin;
  });
  const weight = basis.reshape([2 * bins, length * parts]).transpose([1, 0]);
  return matmul({ x: x.reshape([rows, length * parts]), weight }).reshape([rows, bins, 2]);
}

/** Cooley and Tukey's: down the columns of a grid of `height` lines, and then along the lines. */
function byFactors(x: ImportedTensor, height: number, sign: Sign): ImportedTensor {
  const [rows, length, parts] = x.shape;
  const width = length / height;
  const swapped = (y: ImportedTensor, outer: number, inner: number, depth: number): ImportedTensor =>
    y.reshape([rows, outer, inner, depth]).transpose([0, 2, 1, 3]);
  const columns = transform(swapped(x, height, width, parts).reshape([rows * width, height, parts]), sign);
  const twiddles = complexTable(x, length, (at) => unit(Math.floor(at / height) * (at % height), length, sign));
  const turned = times(columns.reshape([rows, length, 2]), twiddles);
  const lines = transform(swapped(turned, width, height, 2).reshape([rows * height, width, 2]), sign);
  return swapped(lines, height, width, 2).reshape([rows, length, 2]);
}

/** Bluestein's, for a prime length: a convolution with a chirp, through transforms of a power of two. */
function byChirp(x: ImportedTensor, sign: Sign): ImportedTensor {
  const length = x.shape[1];
  const padded = 2 ** Math.ceil(Math.log2(2 * length - 1));
  const chirp = complexTable(x, length, (at) => unit(at * at, 2 * length, sign));
  const filter = complexTable(x, padded, (at) => unit(Math.min(at, padded - at) ** 2, 2 * length, -sign as Sign));
  const spectra = [move.padAxis(times(x, chirp), 1, 0, padded - length), filter.withRank(3)].map((y) =>
    transform(y, -1),
  );
  const convolved = transform(times(spectra[0], spectra[1]), 1);
  return times(move.sliceAxis(convolved, 1, 0, length), m.mul(chirp, 1 / padded));
}

/** The first `bins` of the transform, unscaled. */
function transform(x: ImportedTensor, sign: Sign, bins: number = x.shape[1]): ImportedTensor {
  const [, length, parts] = x.shape;
  if (2 * bins * length * parts <= MOST_BASIS_ELEMENTS) return byMatrix(x, bins, sign);
  let factor = Math.floor(Math.sqrt(length));
  while (length % factor !== 0) factor--;
  return move.sliceAxis(factor > 1 ? byFactors(x, factor, sign) : byChirp(x, sign), 1, 0, bins);
}

function resized(x: ImportedTensor, length: number): ImportedTensor {
  return move.padAxis(x, 1, 0, length - x.shape[1]);
}

/** The real signal of which `half` holds the bins up to the middle. Each of those stands for its mirror image too. */
function realInverse(half: ImportedTensor, length: number): ImportedTensor {
  const bins = resized(half, (length >> 1) + 1);
  const shares = move.constantVector(half, FLOAT, bins.shape[1], (bin) => (bin === 0 || 2 * bin === length ? 1 : 2));
  return move.sliceAxis(transform(resized(m.mul(bins, shares.along(1, 3)), length), 1), 2, 0, 1);
}

function checkSignal(x: ImportedTensor): void {
  check(x.rank >= 2 && [1, 2].includes(x.shape[x.rank - 1]), `the last axis of ${x} must have one or two parts`);
}

function axisOf(call: Call): number {
  const given = call.context.opset < 20 ? call.number('axis', 1) : call.inputs[2] ? call.constant(2)[0] : -2;
  return resolveAxis(given, call.input(0).rank);
}

/** The number of samples that a DFT, or each frame of an STFT, transforms. */
export function transformLength(call: Call): number {
  const { shape } = call.input(0);
  if (call.op === 'STFT') return call.inputs[3] ? call.constant(3)[0] : (call.inputs[2]?.size ?? shape[1]);
  const extent = shape[axisOf(call)];
  return call.inputs[1]
    ? call.constant(1)[0]
    : call.flag('inverse') && call.flag('onesided')
      ? 2 * (extent - 1)
      : extent;
}

function dft(call: Call): ImportedTensor {
  const x = call.input(0);
  checkSignal(x);
  const axis = axisOf(call);
  check(axis < x.rank - 1, 'the last axis holds the parts, and cannot be transformed');
  const [isInverse, isOneSided] = [call.flag('inverse'), call.flag('onesided')];
  const [extent, parts] = [x.shape[axis], x.shape[x.rank - 1]];
  const length = transformLength(call);
  check(length >= 1, `${length} is not a length`);
  const moved = move.moveAxis(m.cast(x, FLOAT), axis, x.rank - 2);
  const rows = moved.reshape([x.size / extent / parts, extent, parts]);
  const sums =
    isInverse && isOneSided
      ? realInverse(rows, length)
      : transform(resized(rows, length), isInverse ? 1 : -1, isOneSided ? (length >> 1) + 1 : length);
  const y = m.cast(isInverse ? m.div(sums, length) : sums, x.type);
  return move.moveAxis(y.reshape([...moved.shape.slice(0, -2), ...y.shape.slice(1)]), x.rank - 2, axis);
}

function stft(call: Call): ImportedTensor {
  const [given, window] = [call.input(0), call.inputs[2]];
  // PyTorch leaves out the axis of a real signal's one part.
  const x = given.rank === 2 ? given.reshape([...given.shape, 1]) : given;
  checkSignal(x);
  const [[batch, samples, parts], [step]] = [x.shape, call.constant(1)];
  const length = transformLength(call);
  check(x.rank === 3 && step >= 1 && length >= 1 && length <= samples, `frames of ${length} do not fit ${given}`);
  check(!window || window.size === length, `the window ${window} does not suit frames of ${length}`);
  const count = Math.floor((samples - length) / step) + 1;
  const starts = move.constantVector(x, INT32, count, (frame) => frame * step).along(0, 2);
  const offsets = move.constantVector(x, INT32, length, (at) => at);
  const frames = m.cast(move.gather(x, 1, m.add(starts, offsets)), FLOAT);
  const windowed = window ? m.mul(frames, m.cast(window, FLOAT).along(2, 4)) : frames;
  const bins = call.flag('onesided', true) ? (length >> 1) + 1 : length;
  const y = transform(windowed.reshape([batch * count, length, parts]), -1, bins);
  return m.cast(y, x.type).reshape([batch, count, bins, 2]);
}

/** A sum of cosines of rising frequency and alternating sign. */
function cosineWindow(...weights: readonly number[]): OnnxRule {
  return (call) => {
    const [size] = call.constant(0);
    const period = call.flag('periodic', true) ? size : size - 1;
    const window = move.constantVector(call.input(0), FLOAT, size, (at) =>
      weights.reduce((total, weight, k) => total + (-1) ** k * weight * Math.cos((2 * Math.PI * k * at) / period), 0),
    );
    return m.cast(window, dataTypeOf(call.number('output_datatype', 1)));
  };
}

function hammingWindow(call: Call): ReturnType<OnnxRule> {
  const weights =
    call.context.opset < 29 ? [25 / 46, 21 / 46] : [call.number('alpha', 0.54), call.number('beta', 0.46)];
  return cosineWindow(...weights)(call);
}

export const FOURIER_RULES: OnnxRules = {
  BlackmanWindow: cosineWindow(0.42, 0.5, 0.08),
  DFT: dft,
  HammingWindow: hammingWindow,
  HannWindow: cosineWindow(0.5, 0.5),
  STFT: stft,
};
