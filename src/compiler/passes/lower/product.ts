/** Turns a convolution or MATMUL into a product whose engine needs to know nothing of zero points. */
import type { ElementType } from '../../../base/element.js';
import { elementCount, type Shape, type TensorType } from '../../../base/shape.js';
import type { Source, Value } from '../../../graph/ir.js';
import { MOST_LOOP_ITERATIONS } from '../../schedule/machine.js';
import { accumulatorFor, depthOf, type ProductShape } from '../../schedule/product-shape.js';
import type { Lowerer } from '../context.js';

/** A convolution of any number of spatial axes. What lies beyond the input is padding. */
export interface DotProducts {
  readonly sources: readonly Source[];
  /** `[images, …spatial, channels]`. */
  readonly x: Value;
  /** `[1 or images or groups, columns, …kernel, channels]`. */
  readonly weights: Value;
  readonly groups?: number;
  /** One element for each column of the result, or one for all. */
  readonly bias?: Value;
  readonly padBefore: Shape;
  readonly stride: Shape;
  readonly dilation: Shape;
  readonly inputZp: number;
  readonly weightZp: number;
  readonly result: TensorType;
  /** The least precise type in which the operator lets its sums be kept. */
  readonly accumulator: ElementType;
  /** The sums over another part of the window, which are added to the result. */
  readonly partial?: Value;
}

/** Every engine takes four elements or more in an iteration, which leaves room for a kernel's other loops. */
const MOST_DEPTH = MOST_LOOP_ITERATIONS + 1;

/** The error of an f16 sum grows with its length, and here its largest is about a hundredth of a typical result. */
const MOST_HALF_DEPTH = 1152;

/** The type that both sides are multiplied in, which holds every value of the input and of its weights. */
export function operandFor(input: ElementType): ElementType {
  if (input === 'fp8e4m3' || input === 'fp8e5m2') return 'f16';
  return input === 'bf16' ? 'f32' : input;
}

export function shapeOf({ x, weights, groups = 1, stride, dilation, result }: DotProducts): ProductShape {
  const operand = operandFor(x.type.element);
  const [batches, columns, ...window] = weights.type.shape;
  return {
    operand,
    accumulator: accumulatorFor(operand),
    images: result.shape[0],
    batched: groups === 1 && batches > 1,
    groups,
    output: result.shape.slice(1, -1),
    kernel: window.slice(0, -1),
    stride,
    dilation,
    channels: window[window.length - 1],
    columns,
  };
}

function scaled(b: Lowerer, x: Value, factor: number): Value {
  return b.apply('MUL', { shift: 0 }, [x, b.literal('i32', x.type.shape.length, factor)], x.type);
}

/** The sums of an integer tensor along an axis, times a factor, as `i32`. */
export function scaledSum(b: Lowerer, x: Value, axis: number, factor: number): Value {
  const transposition = b.made('TRANSPOSE', x);
  if (transposition) {
    // Summing the tensor as it lies in memory lets neighbouring threads read neighbouring elements.
    const { perms } = transposition.attributes;
    return b.transpose(scaledSum(b, transposition.inputs[0], perms[axis], factor), perms);
  }
  const type = { element: 'i32', shape: x.type.shape.with(axis, 1) } as const;
  return scaled(b, b.apply('REDUCE_SUM', { axis }, [b.cast(x, 'i32')], type), factor);
}

/**
 * `Σ (x - a)(w - b) = Σ x·w - a·Σ w - b·Σ (x - a)`, provided that padding holds `a`. The second term depends on the
 * column alone and joins the bias; the third is a product with a single column of ones.
 */
function addendsOf(b: Lowerer, dots: DotProducts): Value[] {
  const { weights, inputZp, weightZp, result } = dots;
  const [batches, columns, ...window] = weights.type.shape;
  const alongColumns = (value: Value, images: number): Value =>
    b.reshape(value, [images, ...dots.stride.map(() => 1), elementCount(value.type.shape) / images]);

  let bias = dots.bias && alongColumns(dots.bias, 1);
  if (inputZp !== 0) {
    const sums = scaledSum(b, b.reshape(weights, [batches, columns, elementCount(window)]), 2, -inputZp);
    const term = alongColumns(sums, batches / (dots.groups ?? 1));
    bias = bias ? b.apply('ADD', {}, [term, bias], term.type) : term;
  }
  const addends = [bias, dots.partial].filter((addend) => addend !== undefined);
  if (weightZp !== 0) {
    const ones = b.tileTo(b.literal('i8', weights.type.shape.length, 1), [1, 1, ...window]);
    const perRow = { element: result.element, shape: result.shape.with(-1, 1) };
    const sums = lowerProduct(b, {
      ...dots,
      weights: ones,
      bias: undefined,
      partial: undefined,
      weightZp: 0,
      result: perRow,
    });
    addends.push(scaled(b, sums, -weightZp));
  }
  return addends;
}

/** The product over `count` positions of one axis of the window, which may be the channels. */
export function partOfWindow(b: Lowerer, dots: DotProducts, axis: number, start: number, count: number): DotProducts {
  const { x, weights, padBefore, dilation } = dots;
  return {
    ...dots,
    x: axis === padBefore.length ? b.sliceAxis(x, axis + 1, start, count) : x,
    weights: b.sliceAxis(weights, axis + 2, start, count),
    padBefore: padBefore.map((amount, i) => (i === axis ? amount - start * dilation[i] : amount)),
  };
}

/** A product with too long a sum, as one over each half of the window's longest axis. */
function lowerInHalves(b: Lowerer, dots: DotProducts): Value {
  const window = dots.weights.type.shape.slice(2);
  const length = Math.max(...window);
  const axis = window.indexOf(length);
  const half = 2 ** Math.floor(Math.log2(length - 1));
  const sums = { element: accumulatorFor(operandFor(dots.x.type.element)), shape: dots.result.shape };
  const partial = lowerProduct(b, { ...partOfWindow(b, dots, axis, 0, half), bias: undefined, result: sums });
  return lowerProduct(b, { ...partOfWindow(b, dots, axis, half, length - half), partial });
}

export function lowerProduct(b: Lowerer, dots: DotProducts): Value {
  const { sources, x, weights, padBefore, inputZp, result } = dots;
  const shape = shapeOf(dots);
  if (depthOf(shape) > MOST_DEPTH) return lowerInHalves(b, dots);
  const inputs = [x, weights, ...addendsOf(b, dots)];
  const sumsHalves = x.type.element === 'f16' && dots.accumulator === 'f16' && depthOf(shape) <= MOST_HALF_DEPTH;
  const attributes = { shape, padBefore, padValue: inputZp, ...(sumsHalves && { sumsHalves }) };
  return b.add({ op: 'PRODUCT', attributes, inputs, outputs: [{ type: result }], location: b.location, sources })[0];
}

export function isSummedAtOnce(dots: DotProducts): boolean {
  return depthOf(shapeOf(dots)) <= MOST_DEPTH;
}
