/** Rules of the operators that slide a window over an image: convolutions, pools, RESIZE and block matching. */
import { isInteger } from '../base/element.js';
import type { Shape } from '../base/shape.js';
import type { Attributes, BlockMatch, BlockSearch, Convolution, PoolWindow, Resize } from './attributes.js';
import { common, differ, errorIf, LEVEL, levelCheck, type Use } from './rules.js';

type Ints = readonly number[];

function checkStride(stride: Ints): void {
  for (const step of stride) {
    errorIf(step < 1, 'stride must be at least 1');
    levelCheck(step, LEVEL.stride, 'a stride');
  }
}

/** The count of positions, `step` apart, that cover `span` exactly. */
function positions(span: number, step: number): number {
  errorIf(span < 0, 'the window must fit in the padded input');
  if (span % step > 0) errorIf(true, `the window's travel of ${span} must be a multiple of its step of ${step}`);
  return span / step + 1;
}

/** The spatial extents of the result. `input` has a batch axis first. */
function slide(input: Shape, kernel: Ints, stride: Ints, pad: Ints, dilation?: Ints): number[] {
  checkStride(stride);
  for (const amount of pad) {
    errorIf(amount < 0, 'pad must not be negative');
    levelCheck(amount, LEVEL.kernel, 'a pad');
  }
  return kernel.map((size, axis) => {
    const spacing = dilation?.[axis] ?? 1;
    errorIf(size < 1, 'kernel must be at least 1');
    errorIf(spacing < 1, 'dilation must be at least 1');
    levelCheck(size * spacing, LEVEL.kernel, 'the dilated kernel size');
    return positions(input[axis + 1] - 1 + pad[2 * axis] + pad[2 * axis + 1] - (size - 1) * spacing, stride[axis]);
  });
}

function checkChannels(input: Shape, inputChannels: number, bias: Shape, outputChannels: number): void {
  errorIf(differ(input[input.length - 1], inputChannels), 'input and weight must have the same input channels');
  errorIf(differ(bias[0], 1) && differ(bias[0], outputChannels), 'bias must hold one value, or one per output channel');
}

export function pool({ attributes: { kernel, stride, pad }, shapes: [input] }: Use<PoolWindow>): Shape[] {
  const extents = slide(input, kernel, stride, pad);
  errorIf(
    pad.some((amount, side) => amount >= kernel[side >> 1]),
    'pad must be smaller than the kernel',
  );
  return [[input[0], ...extents, input[3]]];
}

export function convolution({ attributes, shapes: [input, weight, bias] }: Use<Convolution>): Shape[] {
  checkChannels(input, weight[weight.length - 1], bias, weight[0]);
  const extents = slide(input, weight.slice(1, -1), attributes.stride, attributes.pad, attributes.dilation);
  return [[input[0], ...extents, weight[0]]];
}

export function depthwise({ attributes, shapes: [input, weight, bias] }: Use<Convolution>): Shape[] {
  const channels = weight[2] * weight[3];
  checkChannels(input, weight[2], bias, channels);
  const extents = slide(input, weight.slice(0, 2), attributes.stride, attributes.pad, attributes.dilation);
  return [[input[0], ...extents, channels]];
}

export function transposedConvolution(use: Use<Attributes['TRANSPOSE_CONV2D']>): Shape[] {
  const { outPad, stride } = use.attributes;
  const [input, weight, bias] = use.shapes;
  checkChannels(input, weight[3], bias, weight[0]);
  checkStride(stride);
  const extents = stride.map((step, axis) => {
    const [kernel, before, after] = [weight[axis + 1], outPad[2 * axis], outPad[2 * axis + 1]];
    errorIf(Math.min(before, after) <= -kernel, 'out_pad must be greater than minus the kernel size');
    levelCheck(kernel, LEVEL.kernel, 'the kernel size');
    levelCheck(Math.max(before, after), LEVEL.kernel, 'an out_pad');
    return (input[axis + 1] - 1) * step + before + after + kernel;
  });
  return [[input[0], ...extents, weight[0]]];
}

export function resize({ attributes, shapes: [input], elements, result }: Use<Resize>): Shape[] {
  const widens = attributes.mode === 'bilinear' && isInteger(result);
  errorIf(widens === (result === elements[0]), 'integer bilinear mode widens the element type, and no other mode does');
  const extents = attributes.offset.map((offset, axis) => {
    const [numerator, denominator] = attributes.scale.slice(2 * axis);
    const border = attributes.border[axis];
    errorIf(numerator <= 0 || denominator <= 0, 'scale must be positive');
    errorIf(numerator > 2048, "scale's numerator must be at most 2048");
    errorIf(denominator >= 16 * numerator, 'scale must be greater than 1/16');
    errorIf(offset < -numerator || offset >= 16 * numerator, 'offset must lie in [-1, 16) times the numerator');
    errorIf(border < -16 * numerator || border >= numerator, 'border must lie in [-16, 1) times the numerator');
    levelCheck(Math.floor(numerator / denominator), LEVEL.scale, 'the scale');
    const extent = positions((input[axis + 1] - 1) * numerator - offset + border, denominator);
    errorIf(Math.max(extent, input[axis + 1]) >= 16384, 'image sides must be below 16384');
    return extent;
  });
  return [[input[0], ...extents, input[3]]];
}

/** One NCHW element for each block of the template. */
function blocks({ attributes, shapes: [template, search] }: Use<BlockMatch>): number[] {
  errorIf(![2, 4].includes(attributes.padding.length), 'padding must hold 2 or 4 values');
  checkStride(attributes.inputStrides);
  checkStride(attributes.windowStrides);
  for (const size of [...attributes.kernelSizes, ...attributes.searchWindowSizes]) {
    errorIf(size < 1, 'kernel and search window sizes must be at least 1');
    levelCheck(size, LEVEL.kernel, 'a kernel or search window size');
  }
  for (const amount of [...attributes.windowOffsets, ...attributes.padding]) {
    levelCheck(Math.abs(amount), LEVEL.kernel, 'a window offset or padding');
  }
  return template.map((extent, axis) =>
    axis < 2
      ? common(extent, search[axis], 'template and search must have the same batches and channels')
      : Math.floor(extent / attributes.inputStrides[axis - 2]),
  );
}

export function bestMatchWithCost(use: Use<BlockSearch>): Shape[] {
  const [batches, channels, height, width] = blocks(use);
  const { searchPattern, windowOffsets } = use.attributes;
  errorIf(
    searchPattern === 'spiral' && windowOffsets[0] < 0,
    "a spiral's radius, the first offset, must not be negative",
  );
  return [
    [batches, channels, height, 2 * width],
    [batches, channels, height, width],
  ];
}

export function bestMatch(use: Use<BlockSearch>): Shape[] {
  return bestMatchWithCost(use).slice(0, 1);
}

export function allMatches(use: Use<BlockMatch>): Shape[] {
  const [batches, channels, height, width] = blocks(use);
  const [rows, columns] = use.attributes.searchWindowSizes;
  return [[batches, channels * rows * columns, height, width]];
}
