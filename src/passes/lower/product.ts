/** Turns a convolution or MATMUL into a product whose engine needs to know nothing of zero points or weight layouts. */
import { ELEMENT_BYTES, type ElementType } from '../../base/element.js';
import { elementCount, type Shape, type TensorType } from '../../base/shape.js';
import type { OperatorName } from '../../graph/attributes.js';
import type { Value } from '../../graph/ir.js';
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
}

/** It may drop the shape's follower. */
export type TileChooser = (shape: ProductShape) => Pick<Product, 'shape' | 'tiling' | 'layout'>;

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
    const sums = r.scaledSum(r.reshape(weights, [batches, columns, elementCount(window)]), 2, -inputZp);
    const term = alongColumns(sums, batches);
    bias = bias ? r.apply('ADD', {}, [term, bias], term.type) : term;
  }
  const addends = bias ? [bias] : [];
  if (weightZp !== 0) {
    const ones = r.tileTo(r.literal('i8', weights.type.shape.length, 1), [1, 1, ...window]);
    const perRow = { element: result.element, shape: [...result.shape.slice(0, -1), 1] };
    const sums = lowerProduct(
      r,
      { ...dots, weights: ones, bias: undefined, weightZp: 0, result: perRow, follower: undefined },
      choose,
    );
    addends.push(r.scale(sums, -weightZp));
  }
  return addends;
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
  const attributes: Product = { source, ...choose(shape), padBefore, padValue: dots.inputZp };
  const inputs = [x, packWeights(r, weights, attributes), ...addendsOf(r, dots, choose)];
  const output: Value = { type: result };
  r.add({ op: 'PRODUCT', attributes, inputs, outputs: [output], location: r.location });
  return output;
}
