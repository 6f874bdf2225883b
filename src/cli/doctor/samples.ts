/** Small graphs that reach every family of kernels. Each round gives them other sizes, and so other tilings. */
import { type ElementType, isFloat } from '../../base/element.js';
import { tensorOf, tensorValues } from '../../base/elements.js';
import { range } from '../../base/math.js';
import { elementCount, type Shape, type TensorType } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import { GraphBuilder } from '../../graph/builder.js';
import type { Graph, Value } from '../../graph/ir.js';
import { sampleTensor } from '../model-graphs.js';

export interface Sample {
  readonly family: string;
  readonly element: ElementType;
  readonly graph: Graph;
  readonly inputs: readonly HostTensor[];
}

const BIASES: Partial<Record<ElementType, ElementType>> = { i8: 'i32', i16: 'i48', fp8e5m2: 'f16' };

/** Floats lie around zero, so that a misplaced term shows in a sum. */
function noise(type: TensorType, seed: number, scale: number = 1): HostTensor {
  const tensor = sampleTensor(type, seed);
  if (!isFloat(type.element)) return tensor;
  const values = Float64Array.from(tensorValues(tensor), (value) => scale * (2 * value - 1));
  return tensorOf(type.element, type.shape, values);
}

export class SampleBuilder extends GraphBuilder {
  readonly data: HostTensor[] = [];

  constructor(
    readonly element: ElementType,
    private readonly round: number = 0,
  ) {
    super();
  }

  /** This round's choice. Lists of different lengths combine anew in each round. */
  pick(...choices: number[]): number {
    return choices[this.round % choices.length];
  }

  given(shape: Shape, values?: readonly number[], element: ElementType = this.element): Value {
    const seed = this.round + 100 * this.data.length;
    this.data.push(values ? tensorOf(element, shape, values) : noise({ element, shape }, seed));
    return this.input(element, shape);
  }

  image(channels: number): Value {
    return this.given([
      this.pick(1, 1, 2),
      this.pick(14, 28, 8, 36, 20),
      this.pick(14, 30, 56, 10, 24, 18, 40),
      channels,
    ]);
  }

  /** The weights, for sums of `depth` terms, and the bias of a layer. */
  parameters(shape: Shape, depth: number, columns: number): [Value, Value] {
    const { element } = this;
    const bias = noise({ element: BIASES[element] ?? element, shape: [columns] }, 2);
    const weights = noise({ element: element === 'i16' ? 'i8' : element, shape }, depth, 2 / Math.sqrt(depth));
    return [this.tensor(weights), this.tensor(bias)];
  }

  /** Brings sums of `depth` bytes back to a byte. */
  activated(sums: Value, depth: number): Value {
    return this.element === 'i8' ? this.rescale(sums, 'i8', 0.01 / Math.sqrt(depth), { outputZp: 3 }) : sums;
  }

  layer(x: Value, columns: number, taps: number, stride: number = 1, accumulator?: ElementType): Value {
    const window = [taps, taps, x.type.shape[3]];
    const [before, after] = [(taps - 1) / 2, (taps + 1) / 2 - stride];
    const options = { stride: [stride, stride], pad: [before, after, before, after], accumulator };
    const [weights, bias] = this.parameters([columns, ...window], elementCount(window), columns);
    const inputZp = this.element === 'i8' ? -5 : 0;
    return this.activated(this.conv2d(x, weights, bias, { ...options, inputZp }), elementCount(window));
  }

  depthwise(x: Value, taps: number): Value {
    const channels = x.type.shape[3];
    const [weights, bias] = this.parameters([taps, taps, channels, 1], taps * taps, channels);
    const pad = range(4).map(() => (taps - 1) / 2);
    return this.activated(this.depthwiseConv2d(x, weights, bias, { pad }), taps * taps);
  }

  softmax(x: Value): Value {
    const powers = this.unary('EXP', this.sub(x, this.reduce('REDUCE_MAX', x, 2)));
    return this.mul(powers, this.unary('RECIPROCAL', this.reduce('REDUCE_SUM', powers, 2)));
  }

  normalized(x: Value, axis: number): Value {
    const share = this.scalar(1 / x.type.shape[axis], x);
    const mean = (of: Value): Value => this.mul(this.reduce('REDUCE_SUM', of, axis), share);
    const centred = this.sub(x, mean(x));
    return this.mul(centred, this.unary('RSQRT', this.add(mean(this.mul(centred, centred)), this.scalar(1e-3, x))));
  }
}

export type Recipe = (g: SampleBuilder) => Value | Value[];

const USUAL: readonly ElementType[] = ['f32', 'f16', 'i8'];
const FLOATS: readonly ElementType[] = ['f32', 'f16'];
const FUNCTIONS = ['EXP', 'LOG', 'TANH', 'SIGMOID', 'ERF', 'RSQRT', 'RECIPROCAL', 'SIN', 'COS'] as const;

const attention: Recipe = (g) => {
  const [tokens, depth] = [g.pick(50, 197, 64), g.pick(64, 32)];
  const scores = g.matmul(g.given([2, tokens, depth]), g.transpose(g.given([2, tokens, depth]), [0, 2, 1]));
  const weights = g.cast(g.softmax(g.mul(scores, g.scalar(0.5, scores))), 'f16');
  return g.cast(g.matmul(weights, g.given([2, tokens, depth])), 'f16');
};

const indexing: Recipe = (g) => {
  const [rows, channels] = [g.pick(31, 101), g.pick(16, 5, 40)];
  const places = g.given(
    [1, 9],
    range(9).map((i) => (7 * i) % rows),
    'i32',
  );
  const x = g.given([1, rows, channels]);
  return [g.gather(x, places), g.scatter(x, places, g.given([1, 9, channels]))];
};

const FAMILIES: readonly (readonly [string, readonly ElementType[], Recipe])[] = [
  ['convolution', [...USUAL, 'i16', 'fp8e5m2'], (g) => g.layer(g.image(g.pick(32, 64, 12, 24)), g.pick(32, 48, 20), 3)],
  ['convolution with f16 sums', ['f16'], (g) => g.layer(g.image(g.pick(16, 32)), g.pick(32, 16, 8), 3, 1, 'f16')],
  [
    'convolution and pool',
    USUAL,
    (g) => g.maxPool2d(g.layer(g.image(3), 32, g.pick(3, 7), 2), { kernel: [3, 3], pad: [1, 1, 1, 1] }),
  ],
  ['inverted residual', ['f16', 'i8'], (g) => g.depthwise(g.layer(g.image(g.pick(16, 24, 32)), 48, 1), g.pick(3, 5))],
  [
    'matrix product',
    USUAL,
    (g) => {
      const [batch, depth] = [g.pick(1, 3), g.pick(128, 72, 512)];
      return g.matmul(g.given([batch, g.pick(64, 197, 33, 256), depth]), g.given([batch, depth, g.pick(64, 100, 256)]));
    },
  ],
  ['few rows', USUAL, (g) => g.layer(g.given([g.pick(1, 4), 1, 1, g.pick(512, 1280, 100)]), g.pick(100, 64), 1)],
  ['depthwise', USUAL, (g) => g.depthwise(g.image(g.pick(32, 20, 64)), g.pick(3, 7, 5, 3))],
  ['average pool', ['f16', 'i8'], (g) => g.avgPool2d(g.image(g.pick(16, 40)), { kernel: [g.pick(3, 7), 3] })],
  [
    'reductions',
    ['f32', 'i32'],
    (g) => {
      const x = g.given([g.pick(40, 3, 700), g.pick(300, 5000, 12)]);
      return [g.reduce('REDUCE_SUM', x, 0), g.reduce('REDUCE_SUM', x, 1), g.reduce('REDUCE_MAX', x, 1)];
    },
  ],
  ['argmax', ['f16', 'i8'], (g) => g.argmax(g.given([g.pick(8, 100), g.pick(1000, 21, 300)]), 1)],
  ['softmax', FLOATS, (g) => g.softmax(g.given([2, g.pick(30, 7), g.pick(197, 1000, 32)]))],
  ['layer norm', ['f32'], (g) => g.normalized(g.given([1, g.pick(50, 9), g.pick(384, 768, 96)]), 2)],
  ['instance norm', ['f32'], (g) => g.normalized(g.given([1, g.pick(4096, 9000), g.pick(8, 32, 3)]), 1)],
  ['attention', ['f16'], attention],
  [
    'functions',
    FLOATS,
    (g) => {
      const x = g.given([g.pick(256, 1001)]);
      const positive = g.add(g.unary('ABS', x), g.scalar(0.25, x));
      return FUNCTIONS.map((name) => g.unary(name, positive));
    },
  ],
  [
    'infinities and NaNs',
    FLOATS,
    (g) => {
      const x = g.given([4], [NaN, Infinity, -Infinity, 0]);
      return [...(['EXP', 'SIGMOID', 'TANH'] as const).map((name) => g.unary(name, x)), g.clamp(x, -1, 1)];
    },
  ],
  [
    'casts',
    ['f32'],
    (g) => {
      const x = g.given([g.pick(512, 333)]);
      return [g.cast(x, 'f16'), g.cast(x, 'bf16'), g.cast(x, 'fp8e4m3'), g.cast(g.mul(x, g.scalar(200, x)), 'i8')];
    },
  ],
  [
    'views',
    USUAL,
    (g) => {
      const x = g.image(g.pick(8, 3, 17));
      return g.transpose(g.concat([g.pad(x, [0, 0, 0, 0, 0, 0, 1, 2]), g.reverse(x, 1)], 3), [0, 3, 1, 2]);
    },
  ],
  ['gather and scatter', ['f16', 'i8'], indexing],
  ['resize', ['f16', 'i8'], (g) => g.resize(g.image(g.pick(4, 3)), { mode: 'bilinear', scale: [2, 1, 2, 1] })],
  ['Fourier transform', ['f32'], (g) => g.rfft2d(g.given([2, g.pick(16, 8), g.pick(16, 64, 32)]))],
];

export function makeSample(family: string, element: ElementType, recipe: Recipe, round: number = 0): Sample {
  const builder = new SampleBuilder(element, round);
  return { family, element, graph: builder.build(...[recipe(builder)].flat()), inputs: builder.data };
}

export function* samplesOf(round: number): Generator<Sample> {
  for (const [family, elements, recipe] of FAMILIES)
    for (const element of elements) yield makeSample(family, element, recipe, round);
}
