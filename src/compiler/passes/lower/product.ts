/** Turns a convolution or MATMUL into a product whose engine needs to know nothing of zero points or weight layouts. */
import { ELEMENT_BYTES, type ElementType } from '../../../base/element.js';
import { elementCount, type Shape, type TensorType } from '../../../base/shape.js';
import type { OperatorName } from '../../../graph/attributes.js';
import type { Value } from '../../../graph/ir.js';
import type { Product } from '../../schedule/operation.js';
import { accumulatorFor, type Follower, type ProductShape } from '../../schedule/tiling.js';
import type { Rewriter } from './rewriter.js';

/** A convolution of any number of spatial axes. What lies beyond the input is padding. */
export interface DotProducts {
  readonly source: OperatorName;
  /** `[images, …spatial, channels]`. */
  readonly x: Value;
  /** `[1 or images, columns, …kernel, channels]`. */
  readonly weights: Value;
  /** `[columns]` or `[1]`. */
  readonly bias?: Value;
  readonly padBefore: Shape;
  readonly stride: Shape;
  readonly dilation: Shape;
  readonly inputZp: number;
  readonly weightZp: number;
  readonly result: TensorType;
  readonly follower?: Follower;
  /** The sums over another part of the window, which are added to the result. */
  readonly partial?: Value;
}

/** Lavapipe ends a thread's loops after 65,535 iterations in all, and a GPU's watchdog ends a workgroup that runs long. */
const MOST_ITERATIONS = 30_000;

/** It may drop the shape's follower. A product is _bare_ if its weights arrive at run time, and nothing is added to it. */
export type TileChooser = (shape: ProductShape, isBare: boolean) => Pick<Product, 'shape' | 'tiling' | 'layout'>;

/** The type that both sides are multiplied in, which holds every value of the input and of its weights. */
export function operandFor(input: ElementType): ElementType {
  if (input === 'fp8e4m3' || input === 'fp8e5m2') return 'f16';
  return input === 'bf16' ? 'f32' : input;
}

/** The weights in the order in which the tiles read them, padded with zeros to whole tiles and slabs. */
function packWeights(
  r: Rewriter,
  weights: Value,
  { shape, tiling, layout }: Omit<Product, 'padBefore' | 'padValue' | 'source'>,
): Value {
  const { unit, taps, slab, slabs, columnTiles } = layout;
  const batches = weights.type.shape[0];
  const depth = (elementCount(shape.kernel) * shape.channels) / taps;
  if (tiling.engine === 'workgroup') {
    return r.transpose(r.cast(r.reshape(weights, [batches, shape.columns, depth]), shape.operand), [0, 2, 1]);
  }
  const directMatrices = tiling.engine === 'matrix' && !tiling.stageWeights;
  const blockColumns = directMatrices ? unit.n : layout.columns;
  const blocks = (columnTiles * layout.columns) / blockColumns;
  // CPUs multiply single 32-bit elements fastest, so their weights are widened ahead of time.
  const element = tiling.engine === 'cpu' ? (shape.accumulator === 'f32' ? 'f32' : 'i32') : shape.operand;
  const run = tiling.engine === 'matrix' ? unit.k : 4 / ELEMENT_BYTES[element];

  const flat = r.reshape(weights, [batches, shape.columns, taps, depth]);
  const padded = r.padTo(flat, [batches, blocks * blockColumns, taps, slabs * slab], 0);
  const split = r.reshape(padded, [batches, blocks, blockColumns, taps, slabs, slab / run, run]);
  const columnsFirst = tiling.engine === 'matrix' && tiling.stageWeights;
  const ordered = r.cast(r.transpose(split, columnsFirst ? [0, 1, 4, 2, 3, 5, 6] : [0, 1, 4, 3, 5, 2, 6]), element);
  return r.reshape(ordered, [elementCount(ordered.type.shape)]);
}

/**
 * `Σ (x - a)(w - b) = Σ x·w - a·Σ w - b·Σ (x - a)`, provided that padding holds `a`. The second term depends on the
 * column alone and joins the bias; the third is a product with a single column of ones.
 */
function addendsOf(r: Rewriter, dots: DotProducts, choose: TileChooser): Value[] {
  const { weights, inputZp, weightZp, result } = dots;
  const [batches, columns, ...window] = weights.type.shape;
  const alongColumns = (value: Value, images: number): Value =>
    r.reshape(value, [images, ...dots.stride.map(() => 1), elementCount(value.type.shape) / images]);

  let bias = dots.bias && alongColumns(dots.bias, 1);
  if (inputZp !== 0) {
    const rows = r.reshape(weights, [batches, columns, elementCount(window)]);
    const sums = r.scaledSum(rows, 2, -inputZp);
    const term = alongColumns(sums, batches);
    bias = bias ? r.apply('ADD', {}, [term, bias], term.type) : term;
  }
  const addends = [bias, dots.partial].filter((addend) => addend !== undefined);
  if (weightZp !== 0) {
    const ones = r.tileTo(r.literal('i8', weights.type.shape.length, 1), [1, 1, ...window]);
    const perRow = { element: result.element, shape: [...result.shape.slice(0, -1), 1] };
    const sums = lowerProduct(
      r,
      { ...dots, weights: ones, bias: undefined, partial: undefined, weightZp: 0, result: perRow, follower: undefined },
      choose,
    );
    addends.push(r.scale(sums, -weightZp));
  }
  return addends;
}

/** A product with too long a sum, as one over each half of the window's longest axis. */
function lowerInHalves(r: Rewriter, dots: DotProducts, choose: TileChooser): Value {
  const { x, weights, padBefore, dilation, result } = dots;
  const window = weights.type.shape.slice(2);
  const length = Math.max(...window);
  const axis = window.indexOf(length);
  const part = (start: number, count: number): DotProducts => {
    const cut = (value: Value, along: number): Value =>
      r.slice(
        value,
        value.type.shape.map((_, i) => (i === along ? start : 0)),
        value.type.shape.map((extent, i) => (i === along ? count : extent)),
      );
    return {
      ...dots,
      x: axis === window.length - 1 ? cut(x, axis + 1) : x,
      weights: cut(weights, axis + 2),
      padBefore: padBefore.map((amount, i) => (i === axis ? amount - start * dilation[i] : amount)),
      follower: undefined,
    };
  };
  const half = 2 ** Math.floor(Math.log2(length - 1));
  const sums = { element: accumulatorFor(operandFor(x.type.element)), shape: result.shape };
  const partial = lowerProduct(r, { ...part(0, half), bias: undefined, result: sums }, choose);
  return lowerProduct(r, { ...part(half, length - half), partial }, choose);
}

export function lowerProduct(r: Rewriter, dots: DotProducts, choose: TileChooser): Value {
  const { source, x, weights, padBefore, stride, dilation, result } = dots;
  const operand = operandFor(x.type.element);
  const shape: ProductShape = {
    operand,
    accumulator: accumulatorFor(operand),
    images: result.shape[0],
    batched: weights.type.shape[0] > 1,
    output: result.shape.slice(1, -1),
    kernel: weights.type.shape.slice(2, -1),
    stride,
    dilation,
    channels: x.type.shape[x.type.shape.length - 1],
    columns: weights.type.shape[1],
    follower: dots.follower,
  };
  const isBare = !r.isFixed(weights) && !dots.bias && !dots.partial;
  const attributes: Product = { source, ...choose(shape, isBare), padBefore, padValue: dots.inputZp };
  if (attributes.layout.slabs * attributes.layout.taps > MOST_ITERATIONS) return lowerInHalves(r, dots, choose);
  const left = attributes.tiling.engine === 'workgroup' ? r.cast(x, operand) : x;
  const inputs = [left, packWeights(r, weights, attributes), ...addendsOf(r, dots, choose)];
  const output: Value = { type: result };
  r.add({ op: 'PRODUCT', attributes, inputs, outputs: [output], location: r.location });
  return output;
}
