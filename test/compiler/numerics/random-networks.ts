/** Random graphs with the structure of real models, which the compiler's patterns and larger tiles are made for. */
import { isFloat, type ElementType } from '../../../src/base/element.js';
import { range } from '../../../src/base/math.js';
import { sameShape, type Shape } from '../../../src/base/shape.js';
import type { Value } from '../../../src/graph/ir.js';
import { OPERATORS } from '../../../src/graph/operators.js';
import type { DenseOperator } from '../../../src/graph/reference/evaluate.js';
import { Random } from '../../support/random.js';
import { Draft, type TestCase } from './draft.js';
import { tryOperator } from './recipes.js';

/** Thrown where the draft refuses an operator. The graph ends there. */
class DeadEnd extends Error {}

const ATTEMPTS = 6;

class Network {
  readonly random: Random;

  constructor(
    readonly draft: Draft,
    /** Of the activations. */
    readonly element: ElementType,
  ) {
    this.random = draft.random;
  }

  apply(op: DenseOperator, inputs: Value[], attributes = {}, element?: ElementType): Value {
    const results = this.draft.tryAdd({ op, inputs, attributes }, element);
    if (!results) throw new DeadEnd();
    return results[0];
  }

  /** `op` with random attributes and further operands. */
  any(op: DenseOperator, x: Value, output?: ElementType): Value {
    const signatures = OPERATORS[op].signatures.filter(
      ({ inputs, outputs, accumulator }) =>
        inputs[0] === x.type.element && outputs[0] === (output ?? outputs[0]) && accumulator !== 'f16',
    );
    for (let attempt = 0; attempt < ATTEMPTS && signatures.length > 0; attempt++) {
      const results = tryOperator(this.draft, op, this.random.pick(signatures), x);
      if (results) return results[0];
    }
    throw new DeadEnd();
  }

  converted(x: Value, element: ElementType = this.element): Value {
    if (x.type.element === element) return x;
    return isFloat(element) ? this.apply('CAST', [x], {}, element) : this.any('RESCALE', x, element);
  }

  scaled(x: Value, factor: number): Value {
    const ones = x.type.shape.map(() => 1);
    const literal = this.draft.fresh(x.type.element, ones, { constant: 1, value: () => factor });
    return this.apply('MUL', this.random.chance(0.7) ? [x, literal] : [literal, x], { shift: 0 });
  }

  activated(sums: Value): Value {
    const x = this.converted(sums);
    const others: DenseOperator[] = isFloat(this.element) ? ['SIGMOID', 'TANH', 'MUL', 'ADD'] : ['TABLE'];
    if (this.random.chance(0.4)) return x;
    return this.random.chance(0.5) ? this.any('CLAMP', x) : this.converted(this.any(this.random.pick(others), x));
  }

  residual(x: Value): Value {
    const alike = ({ type }: Value) => type.element === this.element && sameShape(type.shape, x.type.shape);
    const skip = this.random.pick(this.draft.values.filter(alike));
    const wide = isFloat(this.element) ? this.element : 'i32';
    return this.activated(this.apply('ADD', [this.converted(x, wide), this.converted(skip, wide)]));
  }

  /** A convolution that keeps the height and width. */
  convolved(x: Value, columns: number, side = 1): Value {
    const { draft, random, element } = this;
    const channels = x.type.shape[3];
    const [weightType, biasType] = isFloat(element) ? [element, element] : ['i8', element === 'i8' ? 'i32' : 'i48'];
    const value = isFloat(element) ? () => (random.float() - 0.5) / (side * Math.sqrt(channels)) : undefined;
    const weights = draft.fresh(weightType as ElementType, [columns, side, side, channels], { constant: 1, value });
    const bias = draft.fresh(biasType as ElementType, [columns], { constant: 1 });
    const window = { pad: range(4).map(() => side >> 1), stride: [1, 1], dilation: [1, 1], localBound: false };
    const sums = { accumulator: isFloat(element) ? 'f32' : biasType, inputZp: element === 'i8' ? -7 : 0, weightZp: 0 };
    return this.apply('CONV2D', [x, weights, bias], { ...window, ...sums });
  }

  /** A branch that keeps the shape of `x`, added to it or to another such value. */
  bottleneck(x: Value): Value {
    return this.residual(this.converted(this.convolved(x, x.type.shape[3], this.random.pick([1, 3]))));
  }

  cut(x: Value, axis: number, start: number, length: number): Value {
    const { shape } = x.type;
    return this.apply('SLICE', [x], {
      start: shape.map((_, at) => (at === axis ? start : 0)),
      size: shape.with(axis, length),
    });
  }

  grouped(x: Value): Value {
    const { random } = this;
    const [groups, channels] = [random.pick([2, 3]), random.pick([2, 4, 8, 12, 16])];
    const [wide, side] = [this.converted(this.convolved(x, groups * channels)), random.pick([1, 3])];
    const [columns, finishesApart] = [random.pick([channels, 4, 20]), random.chance(0.5)];
    const parts = range(groups).map((group) =>
      this.convolved(this.cut(wide, 3, group * channels, channels), columns, side),
    );
    const canJoin = !finishesApart && this.element !== 'i16';
    return this.activated(
      this.apply('CONCAT', canJoin ? parts : parts.map((part) => this.converted(part)), { axis: 3 }),
    );
  }

  /** Several products of one input, of which all but the last are returned. */
  siblings(x: Value): Value {
    const side = this.random.pick([1, 3]);
    const heads = range(this.random.between(2, 3)).map(() => this.convolved(x, this.random.pick([4, 8, 12]), side));
    return heads.map((head) => this.activated(head)).at(-1)!;
  }

  /** Each layer reads all before it, through an activation of its own. */
  dense(x: Value): Value {
    const layers = [this.converted(this.convolved(x, 8))];
    const joined = () => (layers.length > 1 ? this.apply('CONCAT', [...layers], { axis: 3 }) : layers[0]);
    for (let count = 0; count < 2; count++)
      layers.push(this.converted(this.convolved(this.any('CLAMP', joined()), 8, this.random.pick([1, 3]))));
    return joined();
  }

  /** Widens, filters each channel, and narrows again. */
  inverted(x: Value): Value {
    const wide = this.activated(this.convolved(x, this.random.pick([16, 24, 32, 48])));
    const filtered = this.activated(this.depthwise(wide));
    return this.residual(this.converted(this.convolved(filtered, this.random.pick([x.type.shape[3], 8, 12]))));
  }

  depthwise(x: Value): Value {
    const { draft, random, element } = this;
    const [side, channels] = [random.pick([3, 3, 5]), x.type.shape[3]];
    const stride = x.type.shape.slice(1, 3).map((extent) => (extent % 2 === 1 && random.chance(0.4) ? 2 : 1));
    const [weightType, biasType] = isFloat(element) ? [element, element] : ['i8', element === 'i8' ? 'i32' : 'i48'];
    const weights = draft.fresh(weightType as ElementType, [side, side, channels, 1], { constant: 1 });
    const bias = draft.fresh(biasType as ElementType, [channels], { constant: 1 });
    const window = { pad: range(4).map(() => side >> 1), stride, dilation: [1, 1], localBound: false };
    const sums = { accumulator: isFloat(element) ? 'f32' : biasType, inputZp: element === 'i8' ? 5 : 0, weightZp: 0 };
    return this.apply('DEPTHWISE_CONV2D', [x, weights, bias], { ...window, ...sums });
  }

  /** A branch and a shortcut that each end in a 1×1 product. */
  projected(x: Value): Value {
    const [branch, columns] = [this.activated(this.convolved(x, 16, 3)), this.random.pick([8, 16, 20])];
    const wide = isFloat(this.element) ? this.element : 'i32';
    const terms = [branch, x].map((each) => this.converted(this.converted(this.convolved(each, columns)), wide));
    return this.activated(this.apply('ADD', terms));
  }

  /** Squeeze and excite. */
  gated(x: Value): Value {
    const [, height, width, channels] = x.type.shape;
    const window = { kernel: [height, width], stride: [1, 1], pad: [0, 0, 0, 0], inputZp: 0, outputZp: 0 };
    const pooled = this.apply('AVG_POOL2D', [x], { ...window, accumulator: isFloat(this.element) ? 'f32' : 'i32' });
    const gate = this.activated(
      this.convolved(this.activated(this.convolved(pooled, this.random.pick([4, 6]))), channels),
    );
    return this.activated(this.convolved(this.converted(this.apply('MUL', [x, gate], { shift: 0 })), 8));
  }

  /** Reflects a line at each end of an axis, or rolls it. */
  remapped(x: Value): Value {
    const axis = this.random.between(1, 3);
    const length = x.type.shape[axis];
    const at = this.random.between(1, length - 1);
    const ends = [0, length - at].map((start) => this.apply('REVERSE', [this.cut(x, axis, start, at)], { axis }));
    const parts = this.random.chance(0.6)
      ? [ends[0], x, ends[1]]
      : [this.cut(x, axis, at, length - at), this.cut(x, axis, 0, at)];
    return this.apply('CONCAT', parts, { axis });
  }

  /** Over the channels of each pixel, or over the pixels of each channel. */
  normalized(x: Value): Value {
    if (!isFloat(this.element)) return x;
    if (this.random.chance(0.5)) return this.layerNorm(x);
    const [images, height, width, channels] = x.type.shape;
    const flat = this.apply('RESHAPE', [x], { shape: [images, height * width, channels] });
    return this.apply('RESHAPE', [this.layerNorm(flat, 1)], { shape: x.type.shape });
  }

  block(x: Value): Value {
    const layer = (op: DenseOperator, input: Value = x) => this.activated(this.any(op, input));
    const windowed = () => this.random.pick(['DEPTHWISE_CONV2D', 'MAX_POOL2D', 'AVG_POOL2D'] as const);
    const viewed = () => this.any(this.random.pick(['PAD', 'RESIZE', 'CONCAT', 'SLICE', 'TRANSPOSE'] as const), x);
    return this.random.pick([
      () => layer('CONV2D'),
      () => layer('TRANSPOSE_CONV2D'),
      () => layer(windowed()),
      () => layer(windowed(), layer('CONV2D')),
      () => layer('DEPTHWISE_CONV2D', layer('CONV2D')),
      () => layer('CONV2D', this.converted(viewed())),
      () => this.bottleneck(x),
      () => this.inverted(x),
      () => this.inverted(x),
      () => this.projected(x),
      () => this.any('RESIZE', layer('CONV2D')),
      () => this.grouped(x),
      () => this.siblings(x),
      () => this.dense(x),
      () => this.gated(x),
      () => this.activated(this.convolved(this.remapped(this.activated(x)), 8, 3)),
      () => this.bottleneck(this.normalized(this.converted(this.convolved(x, this.random.pick([16, 24, 32]))))),
      () => this.bottleneck(this.normalized(x)),
      () => this.apply('CONCAT', [this.bottleneck(x), this.activated(x)], { axis: 3 }),
    ])();
  }

  softmax(x: Value): Value {
    const axis = x.type.shape.length - 1;
    const largest = this.apply('REDUCE_MAX', [x], { axis, nanMode: 'propagate' });
    const powers = this.apply('EXP', [this.apply('SUB', [x, largest])]);
    const share = this.apply('RECIPROCAL', [this.apply('REDUCE_SUM', [powers], { axis })]);
    return this.apply('MUL', [powers, share], { shift: 0 });
  }

  layerNorm(x: Value, axis = x.type.shape.length - 1): Value {
    const mean = (of: Value) => this.scaled(this.apply('REDUCE_SUM', [of], { axis }), 1 / x.type.shape[axis]);
    const wide = this.converted(x, 'f32');
    const centred = this.apply('SUB', [wide, mean(wide)]);
    const variance = mean(this.apply('MUL', [centred, centred], { shift: 0 }));
    const floor = this.apply('CLAMP', [variance], { min: 2 ** -10, max: Infinity, nanMode: 'propagate' });
    return this.converted(this.any('ADD', this.apply('MUL', [centred, this.apply('RSQRT', [floor])], { shift: 0 })));
  }

  product(a: Value, shape: Shape): Value {
    const transposes = this.random.chance(0.5);
    const stored = this.draft.fresh(this.element, transposes ? [shape[0], shape[2], shape[1]] : shape, {
      constant: 0.2,
    });
    const b = transposes ? this.apply('TRANSPOSE', [stored], { perms: [0, 2, 1] }) : stored;
    const wide = { i8: 'i32', i16: 'i48' }[this.element as string] ?? 'f32';
    return this.apply('MATMUL', [a, b], { aZp: this.element === 'i8' ? 3 : 0, bZp: 0 }, wide as ElementType);
  }

  /** `[heads, …matrix]`, in which neighbouring heads are the same `group` times. */
  heads(count: number, group: number, matrix: Shape): Value {
    const own = this.draft.fresh(this.element, [count / group, 1, ...matrix], { constant: 0.1 });
    const copies = group > 1 ? this.apply('TILE', [own], { multiples: [1, group, 1, 1] }) : own;
    return this.apply('RESHAPE', [copies], { shape: [count, ...matrix] });
  }

  /** A softmax, with masks and guards as exporters write them. */
  guardedSoftmax(products: Value, depth: number): Value {
    const { random, draft } = this;
    const [, queries, keys] = products.type.shape;
    const literal = (like: Value, value: number) =>
      draft.fresh(like.type.element, [1, 1, 1], { constant: 1, value: () => value });
    const mask = (shape: Shape) =>
      draft.fresh('bool', shape, { constant: 0.3, value: (i) => Number(i % keys === 0 || random.chance(0.7)) });
    let scores = this.scaled(products, depth ** -0.5);
    if (random.chance(0.3)) scores = this.any('ADD', scores);
    if (random.chance(0.3))
      scores = this.apply('SELECT', [mask([1, random.pick([1, queries]), keys]), scores, literal(scores, -100)]);
    const weights = this.converted(this.softmax(scores));
    return random.chance(0.3)
      ? this.apply('SELECT', [mask([1, queries, random.pick([1, keys])]), weights, literal(weights, 0)])
      : weights;
  }

  /** Tables and rescales around reductions along the rows, as a quantized softmax has them. */
  integerRows(products: Value): Value {
    const { random, draft } = this;
    const rescaled = (x: Value, element: ElementType, bits: number) => {
      const [inputZp, outputZp] = [x.type.element, element].map((side) => (side === 'i8' ? random.between(-9, 9) : 0));
      const multiplier = draft.fresh('i32', [1], { constant: 1, value: () => random.between(2 ** 29, 2 ** 30) });
      const shift = draft.fresh('i8', [1], { constant: 1, value: () => 30 + bits });
      const form = {
        scale32: true,
        rounding: 'single',
        perChannel: false,
        inputUnsigned: false,
        outputUnsigned: false,
      };
      return this.apply('RESCALE', [x, multiplier, shift], { ...form, inputZp, outputZp }, element);
    };
    const widened = (x: Value) => rescaled(x, 'i32', -2);
    const looked = (x: Value, bits: number) =>
      this.apply('TABLE', [rescaled(x, 'i8', bits), draft.fresh('i8', [256], { constant: 0.8 })]);
    const scores = rescaled(products, 'i8', random.between(7, 10));
    const largest = this.apply('REDUCE_MAX', [scores], { axis: 2, nanMode: 'propagate' });
    const powers = looked(this.apply('SUB', [widened(scores), widened(largest)]), 2);
    if (random.chance(0.3)) return powers;
    const share = looked(this.apply('REDUCE_SUM', [widened(powers)], { axis: 2 }), 5);
    return rescaled(this.apply('MUL', [powers, share], { shift: 0 }, 'i32'), 'i8', 6);
  }

  attention(queries: Value): Value {
    const { random, element } = this;
    const [heads, , depth] = queries.type.shape;
    const [tokens, group] = [random.pick([1, 7, 16, 31, 64, 77, 130]), random.pick([1, heads])];
    const zeroPoint = () => (element === 'i8' ? random.pick([0, 3, -128]) : 0);
    const product = (a: Value, b: Value) =>
      this.apply('MATMUL', [a, b], { aZp: zeroPoint(), bZp: zeroPoint() }, element === 'i8' ? 'i32' : 'f32');
    const keys = random.chance(0.7)
      ? this.apply('TRANSPOSE', [this.heads(heads, group, [tokens, depth])], { perms: [0, 2, 1] })
      : this.heads(heads, group, [depth, tokens]);
    const products = product(queries, keys);
    const weights = element === 'i8' ? this.integerRows(products) : this.guardedSoftmax(products, depth);
    return this.converted(product(weights, this.heads(heads, group, [tokens, random.pick([depth, 5, 16, 20])])));
  }
}

function grow(network: Network): void {
  const { draft, random, element } = network;
  const start = (shape: Shape) => draft.values[draft.values.push(draft.fresh(element, shape)) - 1];
  if (random.chance(0.04)) {
    const [rows, depth, columns] = range(3).map(() => random.pick([64, 128]));
    network.activated(network.product(start([1, rows, depth]), [1, depth, columns]));
  } else if (element === 'i8' && random.chance(0.1)) {
    network.attention(start([random.between(1, 3), random.pick([1, 5, 33]), random.pick([8, 20, 32])]));
  } else if (isFloat(element) && random.chance(0.3)) {
    const x = start([random.between(1, 3), random.pick([1, 5, 16, 33, 50]), random.pick([8, 16, 24, 32, 64])]);
    random.pick([
      () => network.attention(x),
      () => network.layerNorm(x),
      () => network.layerNorm(network.attention(x)),
    ])();
  } else {
    let x = start([
      random.pick([1, 1, 2]),
      ...random.pick([
        [random.between(3, 20), random.between(3, 20)],
        [random.between(3, 20), random.between(3, 20)],
        [random.between(16, 20), 17],
        [2, 2],
      ]),
      random.pick([3, 4, 8, 16, 24]),
    ]);
    for (let blocks = random.between(1, 2); blocks > 0; blocks--) x = network.block(x);
  }
}

export function networkCase(seed: number): TestCase {
  const random = new Random(seed);
  for (;;) {
    const draft = new Draft(random, 'plain');
    try {
      grow(new Network(draft, random.pick(['i8', 'i8', 'i8', 'i16', 'f16', 'f16', 'f16', 'f32', 'bf16'] as const)));
    } catch (error) {
      if (!(error instanceof DeadEnd)) throw error;
    }
    if (draft.nodes.length > 1) return draft.finish(draft.values.filter(() => random.chance(0.02)));
  }
}
