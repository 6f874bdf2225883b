/**
 * How to apply each operator to a given first operand, with random attributes and further operands. A recipe may
 * propose something illegal, which the draft then refuses, but never breaks a REQUIRE that TOSA's checks would see.
 */
import { INTEGER_BITS, integerRange, isFloat, type ElementType, type IntegerType } from '../../../src/base/element.js';
import { roundToFloat } from '../../../src/base/float.js';
import { range } from '../../../src/base/math.js';
import { elementCount, sameShape, type Shape } from '../../../src/base/shape.js';
import type { Attributes, NanMode } from '../../../src/graph/attributes.js';
import type { Value } from '../../../src/graph/ir.js';
import { OPERATORS } from '../../../src/graph/operators.js';
import type { Signature } from '../../../src/graph/signatures.js';
import type { DenseOperator } from '../../../src/graph/reference/evaluate.js';
import type { Random } from '../../support/random.js';
import type { Application, Draft } from './draft.js';
import { largest, largestMagnitudes } from './intervals.js';
import { randomChannels, randomFactors, randomValue, shuffled } from './random-data.js';

interface Context {
  readonly draft: Draft;
  readonly random: Random;
  readonly x: Value;
  readonly shape: Shape;
  readonly element: ElementType;
  readonly signature: Signature;
}

/** The inputs default to `[x]`. */
type Proposal<Op extends DenseOperator> = { inputs?: Value[]; attributes?: Attributes[Op] } | undefined;
type Recipe<Op extends DenseOperator> = (context: Context) => Proposal<Op>;

const MOST_WEIGHTS = 12_000;

const nanMode = ({ random }: Context): NanMode => random.pick(['propagate', 'ignore'] as const);
const axisOf = ({ random, shape }: Context) => (random.chance(0.4) ? shape.length - 1 : random.below(shape.length));
const magnitudeOf = ({ draft, x }: Context) => largest(largestMagnitudes(draft.intervalsOf(x)));

function zeroPoint({ random }: Context, element: ElementType): number {
  return element === 'i8' ? random.pick([0, -128, 127, random.between(-128, 127)]) : 0;
}

function scalar({ random, element, draft }: Context): number {
  const value = randomValue(random, element, draft.style === 'extreme' ? 'plain' : draft.style);
  return isFloat(element) ? roundToFloat(element, value) : value;
}

function broadcastShape({ random, shape }: Context): Shape {
  const last = shape.length - 1;
  return random.pick([
    shape,
    shape,
    shape.map(() => 1),
    shape.map((extent, axis) => (axis === last ? extent : 1)),
    shape.map((extent) => (extent === 1 ? random.between(1, 3) : random.pick([1, extent]))),
  ]);
}

function partner(context: Context, element: ElementType = context.element): Value {
  const broadcasts = (other: Shape) =>
    other.length === context.shape.length &&
    other.every((extent, axis) => extent === 1 || [1, extent].includes(context.shape[axis]));
  return context.draft.operand(element, broadcastShape(context), broadcasts);
}

function pair(context: Context): Value[] {
  const inputs = [context.x, partner(context)];
  return context.random.chance(0.3) ? inputs.reverse() : inputs;
}

function pairWith(context: Context, value: () => number): Value[] {
  return [context.x, context.draft.fresh(context.element, broadcastShape(context), { constant: 0.5, value })];
}

function shiftOperands(context: Context): Value[] {
  return pairWith(context, () => context.random.below(INTEGER_BITS[context.element as IntegerType]));
}

/** A sliding window over the spatial axes, with the padding that makes the strides come out even. */
function window({ random, shape }: Context, dilations: readonly number[]) {
  const pointwise = random.chance(0.25);
  const axes = shape.slice(1, -1).map((extent) => {
    const kernel = pointwise ? 1 : random.pick([1, 2, 3, 3, 3, 5]);
    const [stride, dilation] = [random.pick([1, 1, 1, 2, 2, 3]), random.pick(dilations)];
    const before = random.pick([0, kernel >> 1, random.below(kernel + 1)]);
    let after = random.pick([0, before]);
    const slack = () => extent - 1 + before + after - (kernel - 1) * dilation;
    while (slack() < 0 || slack() % stride !== 0) after++;
    return { kernel, stride, dilation, pad: [before, after] };
  });
  return {
    kernel: axes.map(({ kernel }) => kernel),
    stride: axes.map(({ stride }) => stride),
    dilation: axes.map(({ dilation }) => dilation),
    pad: axes.flatMap(({ pad }) => pad),
  };
}

function poolWindow(context: Context) {
  const { kernel, stride, pad } = window(context, [1]);
  const isGlobal = context.random.chance(0.15);
  return isGlobal ? { kernel: context.shape.slice(1, 3), stride: [1, 1], pad: [0, 0, 0, 0] } : { kernel, stride, pad };
}

function weighted<Extra>(context: Context, weightShape: Shape, filters: number, extra: Extra) {
  const { draft, random, x, signature } = context;
  if (elementCount(weightShape) > MOST_WEIGHTS) return undefined;
  const [inputType, weightType, biasType] = signature.inputs;
  // Weights as small as a trained model's keep the values of a chain of layers in range.
  const isScaled = draft.style === 'plain' && isFloat(weightType) && !weightType.startsWith('fp8');
  const scaled = () => (4 * random.float() - 2) * Math.sqrt(filters / elementCount(weightShape));
  const weight = draft.fresh(weightType, weightShape, { constant: 0.85, value: isScaled ? scaled : undefined });
  const bias = draft.fresh(biasType, [random.chance(0.15) ? 1 : filters], { constant: 0.85 });
  const attributes = {
    ...extra,
    accumulator: signature.accumulator!,
    localBound: random.chance(0.5),
    inputZp: zeroPoint(context, inputType),
    weightZp: random.chance(0.6) ? 0 : zeroPoint(context, weightType),
  };
  return { inputs: [x, weight, bias], attributes };
}

const convolution: Recipe<'CONV2D' | 'CONV3D'> = (context) => {
  const { kernel, ...geometry } = window(context, [1, 1, 1, 2, 3]);
  const filters = randomChannels(context.random);
  return weighted(context, [filters, ...kernel, context.shape.at(-1)!], filters, geometry);
};

const depthwise: Recipe<'DEPTHWISE_CONV2D'> = (context) => {
  const { kernel, ...geometry } = window(context, [1, 1, 1, 2]);
  const [channels, multiplier] = [context.shape[3], context.random.pick([1, 1, 1, 2, 3, 4])];
  return weighted(context, [...kernel, channels, multiplier], channels * multiplier, geometry);
};

const transposeConvolution: Recipe<'TRANSPOSE_CONV2D'> = (context) => {
  const { random, shape } = context;
  const kernel = range(2).map(() => random.between(1, 4));
  const stride = range(2).map(() => random.between(1, 3));
  const outPad = range(4).map((side) => random.pick([0, random.between(1 - kernel[side >> 1], 2)]));
  const filters = randomChannels(random);
  return weighted(context, [filters, ...kernel, shape[3]], filters, { outPad, stride });
};

const matmul: Recipe<'MATMUL'> = (context) => {
  const { draft, random, x, shape, element, signature } = context;
  const wanted = [shape[0], shape[2], randomChannels(random)];
  if (elementCount(wanted) > MOST_WEIGHTS) return undefined;
  const b = draft.operand(signature.inputs[1], wanted, (other) => sameShape(other.slice(0, -1), wanted.slice(0, -1)));
  return { inputs: [x, b], attributes: { aZp: zeroPoint(context, element), bZp: zeroPoint(context, element) } };
};

/** The scale maps the data to about the output's range, so that most results round and some saturate. */
const rescale: Recipe<'RESCALE'> = (context) => {
  const { draft, random, x, shape, element, signature } = context;
  const [, multiplierType] = signature.inputs;
  const output = signature.outputs[0] as IntegerType;
  const isNarrow = [element, output].every((type) => type === 'i8' || type === 'i16');
  const unsigned = isNarrow ? random.pick(['none', 'none', 'input', 'output']) : 'none';
  const zeroPointOf = (side: string, type: ElementType) => {
    if (unsigned !== side) return zeroPoint(context, type);
    return type === 'i8' ? random.below(256) : random.pick([0, 32768]);
  };
  const inputZp = zeroPointOf('input', element);
  const magnitude = unsigned === 'input' ? 2 ** INTEGER_BITS[element as IntegerType] : magnitudeOf(context);
  const valueBits = Math.ceil(Math.log2(magnitude + Math.abs(inputZp) + 1));
  const multiplierBits = INTEGER_BITS[multiplierType as IntegerType] - 1;
  const resultBits = output === 'i32' ? random.between(8, 29) : INTEGER_BITS[output] - 1;
  const scale32 = multiplierType === 'i32';
  const leastShift = Math.max(scale32 ? valueBits + 1 : valueBits + multiplierBits - 30, 2);
  const typicalShift = valueBits + multiplierBits - resultBits;
  const perChannel = random.chance(0.5);
  const column = (type: ElementType, value: () => number) =>
    draft.fresh(type, [perChannel ? shape.at(-1)! : 1], { constant: 0.9, value });
  const half = 2 ** (multiplierBits - 1);
  const multiplier = column(multiplierType, () => (random.chance(0.15) ? half : random.between(half, 2 * half - 1)));
  const shift = column('i8', () => Math.min(Math.max(typicalShift + random.between(-2, 2), leastShift), 62));
  const attributes = {
    scale32,
    rounding: random.pick(scale32 ? (['single', 'double', 'double', 'inexact'] as const) : (['single'] as const)),
    perChannel,
    inputUnsigned: unsigned === 'input',
    outputUnsigned: unsigned === 'output',
    inputZp,
    outputZp: zeroPointOf('output', output),
  };
  return { inputs: [x, multiplier, shift], attributes };
};

const resize: Recipe<'RESIZE'> = ({ random, shape, element, signature }) => {
  const axes = shape.slice(1, 3).map((extent) => {
    const factor = random.pick([1, 1, 2, 256]);
    const [numerator, denominator] = [random.between(1, 6) * factor, random.between(1, 3) * factor];
    const offset = random.between(-numerator, numerator);
    const border = random.between(-numerator, numerator - 1);
    const excess = ((extent - 1) * numerator - offset + border) % denominator;
    return { scale: [numerator, denominator], offset, border: border - excess };
  });
  const isBilinear = isFloat(element) ? random.chance(0.5) : signature.outputs[0] !== element;
  return {
    attributes: {
      mode: isBilinear ? 'bilinear' : 'nearest',
      scale: axes.flatMap(({ scale }) => scale),
      offset: axes.map(({ offset }) => offset),
      border: axes.map(({ border }) => border),
    },
  };
};

const concat: Recipe<'CONCAT'> = (context) => {
  const { draft, random, x, shape, element } = context;
  const axis = axisOf(context);
  const fits = (other: Shape) => other.length === shape.length && sameShape(other.with(axis, shape[axis]), shape);
  const part = () => draft.operand(element, shape.with(axis, random.pick([shape[axis], 1, 3, 4, 8])), fits);
  const parts = [x, ...range(random.between(0, 3)).map(part)];
  return { inputs: shuffled(random, parts.length).map((index) => parts[index]), attributes: { axis } };
};

const slice: Recipe<'SLICE'> = ({ random, shape }) => {
  const size = shape.map((extent) => random.pick([extent, Math.ceil(extent / 2), random.between(1, extent)]));
  const start = shape.map((extent, axis) => random.pick([extent - size[axis], random.between(0, extent - size[axis])]));
  return { attributes: { start, size } };
};

const gather: Recipe<'GATHER'> = ({ draft, random, x, shape: [batches, rows] }) => ({
  inputs: [x, draft.fresh('i32', [batches, random.between(1, 12)], { constant: 0.4, value: () => random.below(rows) })],
});

const scatter: Recipe<'SCATTER'> = ({ draft, random, x, element, shape: [batches, rows, channels] }) => {
  const count = random.between(1, rows);
  const distinct = range(batches).flatMap(() => shuffled(random, rows).slice(0, count));
  const indices = draft.fresh('i32', [batches, count], { constant: 0.4, value: (index) => distinct[index] });
  const shape = [batches, count, channels];
  return { inputs: [x, indices, draft.operand(element, shape, (other) => sameShape(other, shape))] };
};

const table: Recipe<'TABLE'> = ({ draft, random, x, element }) => {
  // Neighbouring 16-bit entries must differ by less than 2 ** 15.
  const [size, limit] = element === 'i8' ? [256, 127] : [513, 16000];
  return { inputs: [x, draft.fresh(element, [size], { constant: 0.7, value: () => random.between(-limit, limit) })] };
};

const multiply: Recipe<'MUL'> = (context) => {
  const inputs = pair(context);
  if (context.element !== 'i32' || context.random.chance(0.4)) return { inputs, attributes: { shift: 0 } };
  const [a, b] = inputs.map((x) => magnitudeOf({ ...context, x }));
  const least = Math.max(Math.ceil(Math.log2(a * b + 1)) - 30, 1);
  return { inputs, attributes: { shift: least + context.random.below(24) } };
};

const pow: Recipe<'POW'> = (context) => {
  const { draft, random, x } = context;
  if (!draft.intervalsOf(x).low.every((value) => value > 0 && value < Infinity)) return undefined;
  return { inputs: pairWith(context, () => random.pick([2, 3, 0.5, 0, random.float() * 6 - 3])) };
};

/** Partial products must stay in range in whatever order they are formed. */
const product: Recipe<'REDUCE_PRODUCT'> = (context) => {
  const axis = axisOf(context);
  const exponents = context.draft.intervalsOf(context.x).low.map((value) => Math.abs(Math.log2(Math.abs(value || 1))));
  return largest(exponents) * context.shape[axis] < 120 ? { attributes: { axis } } : undefined;
};

const unary = () => ({});
const binary = (context: Context) => ({ inputs: pair(context) });
const shift = (context: Context) => ({ inputs: shiftOperands(context) });
const alongAxis = (context: Context) => ({ attributes: { axis: axisOf(context) } });
const extremeAlongAxis = (context: Context) => ({ attributes: { axis: axisOf(context), nanMode: nanMode(context) } });
const extremum = (context: Context) => ({ inputs: pair(context), attributes: { nanMode: nanMode(context) } });
const zeroPoints = (context: Context) => ({
  inputZp: zeroPoint(context, context.element),
  outputZp: zeroPoint(context, context.element),
});

/** Operators without a row here are elementwise and have no attributes. */
const RECIPES: { readonly [Op in DenseOperator]?: Recipe<Op> } = {
  ARGMAX: extremeAlongAxis,
  AVG_POOL2D: (context) => ({
    attributes: { ...poolWindow(context), ...zeroPoints(context), accumulator: context.signature.accumulator! },
  }),
  CONV2D: convolution,
  CONV3D: convolution,
  DEPTHWISE_CONV2D: depthwise,
  FFT2D: ({ draft, random, x, shape }) => ({
    inputs: [x, draft.operand('f32', shape, (other) => sameShape(other, shape))],
    attributes: { inverse: random.chance(0.5), localBound: random.chance(0.5) },
  }),
  MATMUL: matmul,
  MAX_POOL2D: (context) => ({ attributes: { ...poolWindow(context), nanMode: nanMode(context) } }),
  RFFT2D: ({ random }) => ({ attributes: { localBound: random.chance(0.5) } }),
  TRANSPOSE_CONV2D: transposeConvolution,
  CLAMP: (context) => {
    const [min, max] = [scalar(context), scalar(context)].sort((a, b) => a - b);
    const top = isFloat(context.element) ? Infinity : integerRange(context.element as IntegerType)[1];
    return { attributes: { min, max: context.random.pick([max, top]), nanMode: nanMode(context) } };
  },
  ARITHMETIC_RIGHT_SHIFT: (context) => ({ ...shift(context), attributes: { round: context.random.chance(0.5) } }),
  INTDIV: (context) => ({
    inputs: pairWith(context, () => context.random.pick([1, -2, 3, 7, -1000, context.random.between(2, 2 ** 31 - 1)])),
  }),
  LOGICAL_LEFT_SHIFT: shift,
  LOGICAL_RIGHT_SHIFT: shift,
  MAXIMUM: extremum,
  MINIMUM: extremum,
  MUL: multiply,
  POW: pow,
  TABLE: table,
  NEGATE: (context) => ({ attributes: zeroPoints(context) }),
  SELECT: (context) => ({ inputs: [context.x, ...range(2).map(() => partner(context, context.signature.inputs[1]))] }),
  REDUCE_ALL: alongAxis,
  REDUCE_ANY: alongAxis,
  REDUCE_MAX: extremeAlongAxis,
  REDUCE_MIN: extremeAlongAxis,
  REDUCE_PRODUCT: product,
  REDUCE_SUM: alongAxis,
  CONCAT: concat,
  PAD: (context) => ({
    attributes: {
      padding: range(2 * context.shape.length).map(() => context.random.pick([0, 0, 0, 1, 2, 4])),
      value: context.random.chance(0.4) ? 0 : scalar(context),
    },
  }),
  RESHAPE: ({ random, shape }) => ({
    attributes: { shape: randomFactors(random, elementCount(shape), random.between(1, 6)) },
  }),
  REVERSE: alongAxis,
  SLICE: slice,
  TILE: ({ random, shape }) => ({ attributes: { multiples: shape.map(() => random.pick([1, 1, 1, 2, 3])) } }),
  TRANSPOSE: ({ random, shape }) => ({ attributes: { perms: shuffled(random, shape.length) } }),
  GATHER: gather,
  SCATTER: scatter,
  RESIZE: resize,
  RESCALE: rescale,
};

/** Tries to apply `op` to `x`, which has the rank that it needs. */
export function tryOperator(draft: Draft, op: DenseOperator, signature: Signature, x: Value): Value[] | undefined {
  const recipe: Recipe<DenseOperator> = RECIPES[op] ?? (OPERATORS[op].operands.length === 2 ? binary : unary);
  const proposal = recipe({ draft, random: draft.random, x, ...x.type, signature });
  return (
    proposal && draft.tryAdd({ op, inputs: [x], attributes: {}, ...proposal } as Application, signature.outputs[0])
  );
}
