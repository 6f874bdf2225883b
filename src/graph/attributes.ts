/**
 * The attributes of every operator. Operands that TOSA requires to be compile-time constants and that hold a
 * few numbers (zero points, shapes, MUL's shift, PAD's value) are attributes here too, so that only real tensors
 * are edges of the graph. The comment on an operator lists its tensor inputs where they are not plain.
 */
import type { ElementType } from '../base/element.js';

export type NanMode = 'propagate' | 'ignore';
export type RoundingMode = 'single' | 'inexact' | 'double';
export type ResizeMode = 'nearest' | 'bilinear';

type Ints = readonly number[];
type None = Readonly<Record<string, never>>;

interface Axis {
  readonly axis: number;
}

interface NanAware {
  readonly nanMode: NanMode;
}

/** `pad` holds a (before, after) pair for each spatial axis. */
export interface PoolWindow {
  readonly kernel: Ints;
  readonly stride: Ints;
  readonly pad: Ints;
}

interface DotProduct {
  readonly accumulator: ElementType;
  readonly localBound: boolean;
  readonly inputZp: number;
  readonly weightZp: number;
}

/** Inputs: x, weight, bias. */
export interface Convolution extends DotProduct {
  readonly pad: Ints;
  readonly stride: Ints;
  readonly dilation: Ints;
}

interface ZeroPoints {
  readonly inputZp: number;
  readonly outputZp: number;
}

/** Inputs: x, multiplier, shift. The zero point of an unsigned side holds its unsigned value. */
export interface Rescale extends ZeroPoints {
  readonly scale32: boolean;
  readonly rounding: RoundingMode;
  readonly perChannel: boolean;
  readonly inputUnsigned: boolean;
  readonly outputUnsigned: boolean;
}

/** `scale` is (y numerator, y denominator, x numerator, x denominator). */
export interface Resize {
  readonly mode: ResizeMode;
  readonly scale: Ints;
  readonly offset: Ints;
  readonly border: Ints;
}

/** Inputs: template, search. */
export interface BlockMatch {
  readonly kernelSizes: Ints;
  readonly searchWindowSizes: Ints;
  readonly inputStrides: Ints;
  readonly windowStrides: Ints;
  readonly windowOffsets: Ints;
  readonly padding: Ints;
}

export interface BlockSearch extends BlockMatch {
  readonly searchPattern: 'raster' | 'spiral';
}

export interface Attributes {
  ARGMAX: Axis & NanAware;
  AVG_POOL2D: PoolWindow & ZeroPoints & { readonly accumulator: ElementType };
  CONV2D: Convolution;
  CONV3D: Convolution;
  DEPTHWISE_CONV2D: Convolution;
  /** Inputs and outputs: real, imaginary. */
  FFT2D: { readonly inverse: boolean; readonly localBound: boolean };
  MATMUL: { readonly aZp: number; readonly bZp: number };
  MAX_POOL2D: PoolWindow & NanAware;
  /** Outputs: real, imaginary. */
  RFFT2D: { readonly localBound: boolean };
  /** Inputs: x, weight, bias. */
  TRANSPOSE_CONV2D: DotProduct & { readonly outPad: Ints; readonly stride: Ints };
  CLAMP: NanAware & { readonly min: number; readonly max: number };
  ERF: None;
  SIGMOID: None;
  TANH: None;
  ADD: None;
  ARITHMETIC_RIGHT_SHIFT: { readonly round: boolean };
  BITWISE_AND: None;
  BITWISE_OR: None;
  BITWISE_XOR: None;
  INTDIV: None;
  LOGICAL_AND: None;
  LOGICAL_LEFT_SHIFT: None;
  LOGICAL_RIGHT_SHIFT: None;
  LOGICAL_OR: None;
  LOGICAL_XOR: None;
  MAXIMUM: NanAware;
  MINIMUM: NanAware;
  MUL: { readonly shift: number };
  POW: None;
  SUB: None;
  /** Inputs: x, table. */
  TABLE: None;
  ABS: None;
  BITWISE_NOT: None;
  CEIL: None;
  CLZ: None;
  COS: None;
  EXP: None;
  FLOOR: None;
  LOG: None;
  LOGICAL_NOT: None;
  NEGATE: ZeroPoints;
  RECIPROCAL: None;
  RSQRT: None;
  SIN: None;
  /** Inputs: condition, then, otherwise. */
  SELECT: None;
  EQUAL: None;
  GREATER: None;
  GREATER_EQUAL: None;
  REDUCE_ALL: Axis;
  REDUCE_ANY: Axis;
  REDUCE_MAX: Axis & NanAware;
  REDUCE_MIN: Axis & NanAware;
  REDUCE_PRODUCT: Axis;
  REDUCE_SUM: Axis;
  CONCAT: Axis;
  /** `padding` holds a (before, after) pair for each axis. A bool `value` is 0 or 1. */
  PAD: { readonly padding: Ints; readonly value: number };
  RESHAPE: { readonly shape: Ints };
  REVERSE: Axis;
  SLICE: { readonly start: Ints; readonly size: Ints };
  TILE: { readonly multiples: Ints };
  TRANSPOSE: { readonly perms: Ints };
  /** Inputs: values, indices. */
  GATHER: None;
  /** Inputs: values, indices, updates. */
  SCATTER: None;
  RESIZE: Resize;
  CAST: None;
  RESCALE: Rescale;
  MIN_SAD: BlockSearch;
  /** Outputs: vectors, cost. */
  MIN_SAD_COST: BlockSearch;
  RAW_SAD: BlockMatch;
}

export type OperatorName = keyof Attributes;
