/** Builds a graph in code. Each method checks its operator at once, infers the result's type, and reuses an equal result. */
import { isFloat, type ElementType } from '../base/element.js';
import { encodeElements } from '../base/elements.js';
import { GraphError } from '../base/errors.js';
import { roundToFloat } from '../base/float.js';
import { byteSize, formatType, isShaped, type Shape } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import type { Attributes, NanMode, OperatorName, PoolWindow, Rescale, Resize } from './attributes.js';
import { blame, checkTensorType, findSignature, resolveAttributes, resultTypes } from './check.js';
import { toFixedPoint, type FixedPoint } from './fixed-point.js';
import { constantValue, type Graph, type Node, type Value } from './ir.js';
import { NodeBuilder } from './node-builder.js';
import { verifyGraph } from './verify.js';

type Ints = readonly number[];
type Options<Op extends OperatorName> = Partial<Attributes[Op]>;
type PoolOptions<Op extends OperatorName> = Options<Op> & Pick<PoolWindow, 'kernel'>;

export type UnaryOperator =
  | 'ABS'
  | 'BITWISE_NOT'
  | 'CEIL'
  | 'CLZ'
  | 'COS'
  | 'ERF'
  | 'EXP'
  | 'FLOOR'
  | 'LOG'
  | 'LOGICAL_NOT'
  | 'RECIPROCAL'
  | 'RSQRT'
  | 'SIGMOID'
  | 'SIN'
  | 'TANH';

export type BinaryOperator =
  | 'ADD'
  | 'SUB'
  | 'POW'
  | 'INTDIV'
  | 'EQUAL'
  | 'GREATER'
  | 'GREATER_EQUAL'
  | `${'BITWISE' | 'LOGICAL'}_${'AND' | 'OR' | 'XOR'}`
  | `LOGICAL_${'LEFT' | 'RIGHT'}_SHIFT`;

export type ReduceOperator = Extract<OperatorName, `REDUCE_${string}`>;

export interface ResultOptions {
  /** The result's element type, where the inputs leave a choice. */
  readonly element?: ElementType;
  readonly name?: string;
}

const DEFAULT_WINDOW = { stride: [1, 1], pad: [0, 0, 0, 0] } as const;

/** Options set to `undefined` keep their default. */
function withDefaults<T extends object>(defaults: T, options: Partial<T>): T {
  return { ...defaults, ...Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) };
}

function roundFor({ type: { element } }: Value, value: number): number {
  return isFloat(element) ? roundToFloat(element, value) : value;
}

/**
 * ```ts
 * const g = new GraphBuilder();
 * const x = g.input('f32', [1, 8, 8, 3]);
 * const graph = g.build(g.clamp(g.add(x, g.scalar(0.5, x)), 0, 6));
 * ```
 * Images are NHWC. Zero points and padding default to 0, strides and dilations to 1, and NaNs propagate.
 */
export class GraphBuilder {
  /** Names the source of the operators added from now on, in messages and profiles. */
  location: string | undefined;

  private readonly inputs: Value[] = [];
  private readonly nodes = new NodeBuilder<Node>();

  /** An extent may be `DYNAMIC`. */
  input(element: ElementType, shape: Shape, name?: string): Value {
    const value = { type: { element, shape }, name };
    checkTensorType(value.type);
    this.inputs.push(value);
    return value;
  }

  /** `values` are the elements in row-major order. */
  constant(element: ElementType, shape: Shape, values: ArrayLike<number>, name?: string): Value {
    return this.tensor({ element, shape, bytes: encodeElements(element, values) }, name);
  }

  /** A constant from packed bytes, which are not copied. */
  tensor({ element, shape, bytes }: HostTensor, name?: string): Value {
    const type = { element, shape };
    checkTensorType(type);
    if (!isShaped(type)) throw new GraphError(`a constant needs a known shape, not ${formatType(type)}`);
    if (bytes.length !== byteSize(type)) {
      throw new GraphError(`a constant of ${formatType(type)} takes ${byteSize(type)} bytes, not ${bytes.length}`);
    }
    return constantValue(type, bytes, name);
  }

  /** One number, with the type and rank to broadcast against `like`. */
  scalar(value: number, like: Value): Value {
    const ones = like.type.shape.map(() => 1);
    return this.constant(like.type.element, ones, [value]);
  }

  /** Adds any operator, given all its attributes, and returns all its results. */
  apply<Op extends OperatorName>(
    op: Op,
    inputs: readonly Value[],
    attributes: Attributes[Op],
    { element, name }: ResultOptions = {},
  ): Value[] {
    const application = { op, inputs, attributes, location: this.location };
    try {
      const types = resultTypes(application, element === undefined ? [] : [element]);
      const outputs = types.map((type) => ({ type, name }));
      return [...this.nodes.add(resolveAttributes({ ...application, outputs } as Node))];
    } catch (error) {
      throw blame(error, application);
    }
  }

  build(...outputs: Value[]): Graph {
    const graph = { inputs: [...this.inputs], nodes: [...this.nodes.all], outputs };
    verifyGraph(graph);
    return graph;
  }

  /** `weight` is [OC, KH, KW, IC]. */
  conv2d(x: Value, weight: Value, bias: Value, options: Options<'CONV2D'> = {}): Value {
    return this.convolve('CONV2D', [x, weight, bias], { ...DEFAULT_WINDOW, dilation: [1, 1] }, options);
  }

  /** `weight` is [OC, KD, KH, KW, IC]. */
  conv3d(x: Value, weight: Value, bias: Value, options: Options<'CONV3D'> = {}): Value {
    const window = { stride: [1, 1, 1], dilation: [1, 1, 1], pad: [0, 0, 0, 0, 0, 0] };
    return this.convolve('CONV3D', [x, weight, bias], window, options);
  }

  /** `weight` is [KH, KW, C, multiplier]. */
  depthwiseConv2d(x: Value, weight: Value, bias: Value, options: Options<'DEPTHWISE_CONV2D'> = {}): Value {
    return this.convolve('DEPTHWISE_CONV2D', [x, weight, bias], { ...DEFAULT_WINDOW, dilation: [1, 1] }, options);
  }

  /** `weight` is [OC, KH, KW, IC]. */
  transposeConv2d(x: Value, weight: Value, bias: Value, options: Options<'TRANSPOSE_CONV2D'> = {}): Value {
    return this.convolve('TRANSPOSE_CONV2D', [x, weight, bias], { stride: [1, 1], outPad: [0, 0, 0, 0] }, options);
  }

  /** [N, H, C] times [N, C, W]. The result has the widest type allowed, unless `element` names another. */
  matmul(a: Value, b: Value, { aZp = 0, bZp = 0, element }: Options<'MATMUL'> & { element?: ElementType } = {}): Value {
    return this.single('MATMUL', [a, b], { aZp, bZp }, element);
  }

  avgPool2d(x: Value, options: PoolOptions<'AVG_POOL2D'>): Value {
    const accumulator = this.widestAccumulator('AVG_POOL2D', [x]);
    const defaults = { ...DEFAULT_WINDOW, kernel: options.kernel, inputZp: 0, outputZp: 0, accumulator };
    return this.single('AVG_POOL2D', [x], withDefaults<Attributes['AVG_POOL2D']>(defaults, options));
  }

  maxPool2d(x: Value, options: PoolOptions<'MAX_POOL2D'>): Value {
    const defaults = { ...DEFAULT_WINDOW, kernel: options.kernel, nanMode: 'propagate' } as const;
    return this.single('MAX_POOL2D', [x], withDefaults<Attributes['MAX_POOL2D']>(defaults, options));
  }

  /** Returns the real and the imaginary part. */
  fft2d(real: Value, imaginary: Value, { inverse = false, localBound = false }: Options<'FFT2D'> = {}): Value[] {
    return this.apply('FFT2D', [real, imaginary], { inverse, localBound });
  }

  /** Returns the real and the imaginary part. */
  rfft2d(real: Value, { localBound = false }: Options<'RFFT2D'> = {}): Value[] {
    return this.apply('RFFT2D', [real], { localBound });
  }

  unary(op: UnaryOperator, x: Value): Value {
    return this.single(op, [x], {});
  }

  binary(op: BinaryOperator, a: Value, b: Value): Value {
    return this.single(op, [a, b], {});
  }

  add(a: Value, b: Value): Value {
    return this.binary('ADD', a, b);
  }

  sub(a: Value, b: Value): Value {
    return this.binary('SUB', a, b);
  }

  mul(a: Value, b: Value, shift: number = 0): Value {
    return this.single('MUL', [a, b], { shift });
  }

  maximum(a: Value, b: Value, nanMode: NanMode = 'propagate'): Value {
    return this.single('MAXIMUM', [a, b], { nanMode });
  }

  minimum(a: Value, b: Value, nanMode: NanMode = 'propagate'): Value {
    return this.single('MINIMUM', [a, b], { nanMode });
  }

  arithmeticRightShift(x: Value, amount: Value, round: boolean = false): Value {
    return this.single('ARITHMETIC_RIGHT_SHIFT', [x, amount], { round });
  }

  negate(x: Value, { inputZp = 0, outputZp = 0 }: Options<'NEGATE'> = {}): Value {
    return this.single('NEGATE', [x], { inputZp, outputZp });
  }

  clamp(x: Value, min: number, max: number, nanMode: NanMode = 'propagate'): Value {
    return this.single('CLAMP', [x], { min: roundFor(x, min), max: roundFor(x, max), nanMode });
  }

  select(condition: Value, then: Value, otherwise: Value): Value {
    return this.single('SELECT', [condition, then, otherwise], {});
  }

  table(x: Value, entries: Value): Value {
    return this.single('TABLE', [x, entries], {});
  }

  cast(x: Value, element: ElementType): Value {
    return this.single('CAST', [x], {}, element);
  }

  /** Multiplies by `scale`, which is one real factor or one for each channel, in fixed point. */
  rescale(x: Value, element: ElementType, scale: number | readonly number[], options: Options<'RESCALE'> = {}): Value {
    const scale32 = options.scale32 ?? x.type.element !== 'i48';
    const factors = (typeof scale === 'number' ? [scale] : scale).map((factor) => toFixedPoint(factor, scale32));
    const column = (type: ElementType, part: keyof FixedPoint): Value =>
      this.constant(
        type,
        [factors.length],
        factors.map((factor) => factor[part]),
      );
    const defaults: Rescale = {
      scale32,
      rounding: 'single',
      perChannel: typeof scale !== 'number',
      inputUnsigned: false,
      outputUnsigned: false,
      inputZp: 0,
      outputZp: 0,
    };
    const inputs = [x, column(scale32 ? 'i32' : 'i16', 'multiplier'), column('i8', 'shift')];
    return this.single('RESCALE', inputs, withDefaults(defaults, options), element);
  }

  /** Keeps `axis`, with extent 1. */
  reduce(op: ReduceOperator, x: Value, axis: number, nanMode: NanMode = 'propagate'): Value {
    if (op === 'REDUCE_MAX' || op === 'REDUCE_MIN') return this.single(op, [x], { axis, nanMode });
    return this.single(op, [x], { axis });
  }

  /** Removes `axis`. */
  argmax(x: Value, axis: number, nanMode: NanMode = 'propagate'): Value {
    return this.single('ARGMAX', [x], { axis, nanMode });
  }

  concat(parts: readonly Value[], axis: number): Value {
    return this.single('CONCAT', parts, { axis });
  }

  /** `padding` holds a (before, after) pair for each axis. */
  pad(x: Value, padding: Ints, value: number = 0): Value {
    return this.single('PAD', [x], { padding, value: roundFor(x, value) });
  }

  /** One extent may be -1. */
  reshape(x: Value, shape: Ints): Value {
    return this.single('RESHAPE', [x], { shape });
  }

  reverse(x: Value, axis: number): Value {
    return this.single('REVERSE', [x], { axis });
  }

  slice(x: Value, start: Ints, size: Ints): Value {
    return this.single('SLICE', [x], { start, size });
  }

  tile(x: Value, multiples: Ints): Value {
    return this.single('TILE', [x], { multiples });
  }

  transpose(x: Value, perms: Ints): Value {
    return this.single('TRANSPOSE', [x], { perms });
  }

  /** [N, K, C] and [N, W] give [N, W, C]. */
  gather(values: Value, indices: Value): Value {
    return this.single('GATHER', [values, indices], {});
  }

  scatter(values: Value, indices: Value, updates: Value): Value {
    return this.single('SCATTER', [values, indices, updates], {});
  }

  /** Bilinear integer results are wider than the input, and stay scaled by both numerators. */
  resize(x: Value, options: Partial<Resize> & Pick<Resize, 'mode' | 'scale'>): Value {
    const { mode, scale, offset = [0, 0], border = [0, 0] } = options;
    const widened: Partial<Record<ElementType, ElementType>> = mode === 'bilinear' ? { i8: 'i32', i16: 'i48' } : {};
    return this.single('RESIZE', [x], { mode, scale, offset, border }, widened[x.type.element]);
  }

  private single<Op extends OperatorName>(
    op: Op,
    inputs: readonly Value[],
    attributes: Attributes[Op],
    element?: ElementType,
  ): Value {
    return this.apply(op, inputs, attributes, { element })[0];
  }

  private convolve<Op extends 'CONV2D' | 'CONV3D' | 'DEPTHWISE_CONV2D' | 'TRANSPOSE_CONV2D'>(
    op: Op,
    inputs: readonly Value[],
    window: Readonly<Record<string, Ints>>,
    options: Options<Op>,
  ): Value {
    const accumulator = this.widestAccumulator(op, inputs);
    const defaults = { ...window, accumulator, localBound: false, inputZp: 0, weightZp: 0 } as Attributes[Op];
    return this.single(op, inputs, withDefaults(defaults, options));
  }

  private widestAccumulator(op: OperatorName, inputs: readonly Value[]): ElementType {
    try {
      const elements = inputs.map((input) => input.type.element);
      return findSignature(op, elements).accumulator as ElementType;
    } catch (error) {
      throw blame(error, { op, inputs, attributes: {}, location: this.location });
    }
  }
}
