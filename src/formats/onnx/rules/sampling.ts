/** Operators that read an image at positions which are data. Each tap is a gather of a pixel's channels. */
import { range } from '../../../base/math.js';
import { elementCount, packedStrides } from '../../../base/shape.js';
import * as m from '../arithmetic.js';
import { type Call, check, NeedsData, type OnnxRules } from '../call.js';
import { oneMinus, roundToEven } from '../functions.js';
import * as move from '../movement.js';
import { channelsLast, type ImportedTensor } from '../tensor.js';
import { FLOAT, INT32, INT64, isFloatType } from '../types.js';

/** One neighbour of each sample, along one axis or all. */
interface Neighbour {
  /** The distance in pixels from the image's first. It is always inside the image. */
  readonly offset: ImportedTensor;
  readonly weight?: ImportedTensor;
  /** Where this is false, the neighbour counts as zero. */
  readonly isInside?: ImportedTensor;
}

const CUBIC_SHARPNESS = -0.75;
/** Floats this large have no fraction left, and fit an integer. */
const FARTHEST = 2 ** 24;

function joined(
  a: ImportedTensor | undefined,
  b: ImportedTensor | undefined,
  join: typeof m.and,
): ImportedTensor | undefined {
  return a && b ? join(a, b) : (a ?? b);
}

/** Every combination of one neighbour along each axis. */
function corners(axes: readonly (readonly Neighbour[])[]): readonly Neighbour[] {
  const combine = (a: Neighbour, b: Neighbour): Neighbour => ({
    offset: m.add(a.offset, b.offset),
    weight: joined(a.weight, b.weight, m.mul),
    isInside: joined(a.isInside, b.isInside, m.and),
  });
  return axes.reduce((outer, inner) => outer.flatMap((a) => inner.map((b) => combine(a, b))));
}

/** The weighted channels of a neighbour, along a new last axis. `pixels` is `[images, pixels, channels]`. */
function weighted(pixels: ImportedTensor, { offset, weight, isInside }: Neighbour): ImportedTensor {
  const [images, , channels] = pixels.shape;
  const spread: m.Unary = (x) => x.reshape([...x.shape, 1]);
  const found = move.gatherEach(pixels, offset.reshape([images, offset.size / images]));
  const values = found.reshape([...offset.shape, channels]);
  const term = weight ? m.mul(m.cast(values, FLOAT), spread(weight)) : values;
  return isInside ? m.select(spread(isInside), term, 0) : term;
}

/** NaN becomes some index too, which keeps every gather inside its tensor. */
function toIndex(whole: ImportedTensor, low: number, high: number): ImportedTensor {
  return m.clamp(m.elementwise('CAST', {}, [m.clamp(whole, low, high)], INT32), low, high);
}

function reflected(index: ImportedTensor, extent: number, isAligned: boolean): ImportedTensor {
  // Aligned corners mirror about the centre of an outer pixel, and others about its edge.
  const [period, gap] = isAligned ? [Math.max(2 * extent - 2, 1), 0] : [2 * extent, 1];
  const distance = m.select(m.less(index, 0), m.sub(m.neg(index), gap), index);
  const phase = m.sub(distance, m.mul(m.div(distance, period), period));
  return m.select(m.less(phase, extent), phase, m.add(m.neg(phase), period - gap));
}

function cubicWeights(fraction: ImportedTensor): ImportedTensor[] {
  const a = CUBIC_SHARPNESS;
  const near: m.Unary = (t) => m.add(m.mul(m.sub(m.mul(t, a + 2), a + 3), m.square(t)), 1);
  const far: m.Unary = (t) => m.mul(m.sub(m.mul(m.add(m.mul(m.sub(t, 5), t), 8), t), 4), a);
  return [far(m.add(fraction, 1)), near(fraction), near(oneMinus(fraction)), far(m.add(oneMinus(fraction), 1))];
}

/** `coordinate` runs from -1 to 1 across the image. */
function gridNeighbours(call: Call, coordinate: ImportedTensor, extent: number, stride: number): Neighbour[] {
  const mode = call.choice('mode', ['linear', 'bilinear', 'nearest', 'cubic', 'bicubic']);
  const padding = call.choice('padding_mode', ['zeros', 'border', 'reflection']);
  const isAligned = call.flag('align_corners');
  const shifted = m.add(coordinate, 1);
  const at = isAligned ? m.mul(m.mul(shifted, 0.5), extent - 1) : m.mul(m.sub(m.mul(shifted, extent), 1), 0.5);
  const whole = mode === 'nearest' ? roundToEven(at) : m.floor(at);
  const fraction = m.sub(at, whole);
  const isCubic = mode.endsWith('cubic');
  const weights = mode === 'nearest' ? [undefined] : isCubic ? cubicWeights(fraction) : [oneMinus(fraction), fraction];
  const base = toIndex(whole, -FARTHEST, FARTHEST);
  return weights.map((weight, tap) => {
    const index = m.add(base, isCubic ? tap - 1 : tap);
    const inside = padding === 'reflection' ? reflected(index, extent, isAligned) : m.clamp(index, 0, extent - 1);
    return {
      offset: m.mul(inside, stride),
      weight,
      isInside: padding === 'zeros' ? m.equal(inside, index) : undefined,
    };
  });
}

function gridSample(call: Call): ImportedTensor {
  const [x, grid] = [call.input(0), m.cast(call.input(1), FLOAT)];
  const [images, channels, ...extents] = x.shape;
  const fits = grid.rank === x.rank && grid.shape[0] === images && grid.shape.at(-1) === extents.length;
  check(fits && extents.length >= 1 && extents.length <= 3, `the grid ${grid} does not suit ${x}`);
  const last = grid.rank - 1;
  const strides = packedStrides(extents);
  // A grid lists the innermost axis first.
  const coordinates = move.splitEvenly(grid, last, extents.length).reverse();
  const axes = coordinates.map((coordinate, axis) =>
    gridNeighbours(call, move.removeAxes(coordinate, [last]), extents[axis], strides[axis]),
  );
  const pixels = x.transpose(channelsLast(x.rank)).reshape([images, elementCount(extents), channels]);
  const terms = corners(axes).map((neighbour) => weighted(pixels, neighbour));
  const y = terms.reduce((a, b) => m.add(a, b));
  return move.moveAxis(m.cast(y, x.type), last, 1);
}

/** How the regions are cut along one axis. The tensors have an element for each region. */
interface Bins {
  readonly count: number;
  readonly start: ImportedTensor;
  readonly size: ImportedTensor;
  readonly samples: ImportedTensor;
}

/** Down and then across. */
function binsOf(call: Call): Bins[] {
  const regions = m.cast(call.input(1), FLOAT);
  check(regions.rank === 2 && regions.shape[1] === 4, `the regions ${regions} must have four numbers each`);
  const modes = ['half_pixel', 'output_half_pixel'] as const;
  const mode = call.choice('coordinate_transformation_mode', call.context.opset < 16 ? modes.toReversed() : modes);
  const scaled = m.sub(m.mul(regions, call.number('spatial_scale', 1)), mode === 'half_pixel' ? 0.5 : 0);
  const [left, top, right, bottom] = move.splitEvenly(scaled, 1, 4).map((side) => side.along(0, 5));
  const ratio = call.number('sampling_ratio', 0);
  const cut = (start: ImportedTensor, end: ImportedTensor, count: number): Bins => {
    const size = m.div(mode === 'half_pixel' ? m.sub(end, start) : m.max(m.sub(end, start), 1), count);
    return { count, start, size, samples: ratio > 0 ? m.asTensor(ratio, size) : m.max(m.ceil(size), 0) };
  };
  return [cut(top, bottom, call.number('output_height', 1)), cut(left, right, call.number('output_width', 1))];
}

/** The most samples that a bin takes down and across, as powers of two, so that few graphs serve all regions. */
function mostSamples(call: Call): ImportedTensor {
  if (call.input(1).size === 0) return call.input(1).like([2], [1, 1], INT64);
  const most = binsOf(call).map(({ samples }) => m.maxOver(samples, range(samples.rank)).reshape([1]));
  const needed = move.concat(most, 0).along(0, 2);
  const powers = move.constantVector(needed, FLOAT, 16, (bit) => 2 ** bit).along(1, 2);
  return m.cast(m.minOver(m.select(m.atMost(needed, powers), powers, 2 ** 16), [1]), INT64).reshape([2]);
}

/** Samples lie along the axes of `[regions, bins down, bins across, samples down, samples across]`. */
function binNeighbours(bins: Bins, axis: number, sample: ImportedTensor, extent: number, stride: number): Neighbour[] {
  const { count, start, size, samples } = bins;
  const bin = move.constantVector(size, FLOAT, count, (index) => index).along(1 + axis, 5);
  const at = m.add(m.add(start, m.mul(bin, size)), m.div(m.mul(m.add(sample, 0.5), size), m.max(samples, 1)));
  const isInside = m.and(m.atLeast(at, -1), m.atMost(at, extent));
  const held = m.clamp(at, 0, extent - 1);
  const [low, fraction] = [toIndex(m.floor(held), 0, extent - 1), m.sub(held, m.floor(held))];
  return [
    { offset: m.mul(low, stride), weight: oneMinus(fraction), isInside },
    { offset: m.mul(m.min(m.add(low, 1), extent - 1), stride), weight: fraction, isInside },
  ];
}

/** Input 3 is not ONNX's. A staged run puts the result of `mostSamples` there. */
function roiAlign(call: Call): ImportedTensor {
  const x = call.input(0);
  check(x.rank === 4 && isFloatType(x.type), `${x} must be a batch of images`);
  const [images, channels, height, width] = x.shape;
  const [down, across] = binsOf(call);
  if (call.input(1).size === 0) return x.like([0, channels, down.count, across.count], []);
  const ratio = call.number('sampling_ratio', 0);
  const counts = ratio > 0 ? [ratio, ratio] : (call.inputs[3] ?? mostSamples(call)).values();
  if (!counts) throw new NeedsData('with a sampling_ratio of 0, its regions decide how many samples it takes');
  const isMean = call.choice('mode', ['avg', 'max']) === 'avg';
  const [combine, reduce, identity] = isMean ? [m.add, m.sumOver, 0] : [m.max, m.maxOver, -Infinity];
  const pixels = x.transpose(channelsLast(4)).reshape([1, images * height * width, channels]);
  const image = { offset: m.mul(move.resolveIndices(call.input(2), images), height * width).along(0, 5) };
  const columns = move.constantVector(x, FLOAT, counts[1], (index) => index).along(4, 5);
  x.emitter.reserve(64 * counts[0]);
  // One line of samples at a time keeps the tensors within TOSA's limit.
  const lines = range(counts[0]).map((line) => {
    const row = m.asTensor(line, columns);
    const axes = [binNeighbours(down, 0, row, height, width), binNeighbours(across, 1, columns, width, 1)];
    const terms = corners([[image], ...axes]).map((neighbour) => weighted(pixels, neighbour));
    const samples = terms.reduce((a, b) => combine(a, b));
    if (ratio > 0) return reduce(samples, [4]);
    const isTaken = m.and(m.less(row, down.samples), m.less(columns, across.samples));
    return reduce(m.select(isTaken.reshape([...isTaken.shape, 1]), samples, identity), [4]);
  });
  const pooled = lines.reduce((a, b) => combine(a, b));
  const taken = m.mul(down.samples, across.samples).along(0, 6);
  const y = isMean ? m.div(pooled, m.max(taken, 1)) : m.select(m.greater(taken, 0), pooled, 0);
  return move.moveAxis(move.removeAxes(m.cast(y, x.type), [3, 4]), 3, 1);
}

/** The grid with which GridSample applies an affine map. */
function affineGrid(call: Call): ImportedTensor {
  const [theta, [images, , ...extents]] = [m.cast(call.ranked(0, 3), FLOAT), call.constant(1)];
  const rank = extents.length;
  check(`${theta.shape}` === `${[images, rank, rank + 1]}`, `${theta} does not map ${rank} axes of ${images} images`);
  const columns = move.splitEvenly(theta, 2, rank + 1).map((x) => x.reshape([images, ...range(rank).fill(1), rank]));
  const terms = extents.map((extent, axis) => {
    const centre = (index: number): number =>
      (call.flag('align_corners') ? (2 * index) / Math.max(extent - 1, 1) : (2 * index + 1) / extent) - 1;
    return m.mul(columns[rank - 1 - axis], move.constantVector(theta, FLOAT, extent, centre).along(axis + 1, rank + 2));
  });
  const grid = terms.reduce((a, b) => m.add(a, b), columns[rank]);
  return m.cast(grid, call.input(0).type);
}

export const SAMPLING_RULES: OnnxRules = {
  AffineGrid: affineGrid,
  GridSample: gridSample,
  RoiAlign: roiAlign,
  'scoria.MostRoiSamples': mostSamples,
};
