/**
 * Pools, and convolutions that are depthwise or in narrow groups: each result folds a small window. A thread takes a bundle of
 * channels at a few neighbouring pixels; as their windows overlap, the reader loads each input once.
 */
import { integerRange, isInteger } from '../../base/element.js';
import { gcd, range } from '../../base/math.js';
import type { Node } from '../../graph/ir.js';
import { accumulatorFor } from '../schedule/product-shape.js';
import {
  type AveragePoolNode,
  type DepthwiseNode,
  type NarrowGroupsNode,
  type WindowNode,
  windowSize,
} from '../schedule/operation.js';
import type { SpirvExpr } from '../../spirv/shader/expr.js';
import { Index } from '../../spirv/shader/indexing.js';
import { finishAverage } from './arithmetic/average.js';
import type { Lane } from './arithmetic/lane.js';
import { type Reducer, reducer } from './arithmetic/reduction.js';
import { toLane, widen } from './arithmetic/wide.js';
import { Bundle } from './core/bundle.js';
import { broadcastTo, type Coordinates } from './core/coordinates.js';
import type { Kernel } from './core/kernel.js';
import type { Team } from './core/team.js';

type Int = SpirvExpr<'i32'>;

/** What one operator does with its windows. `at` is a place in the output, and `under` the tap's place in the input. */
export interface WindowRule {
  readonly reducer: Reducer;
  term(under: Coordinates, tap: Coordinates, at: Coordinates): Lane[];
  finish(total: Lane[], at: Coordinates): Lane[];
  /** Starts loading the operands that depend on the channels alone. */
  prefetch?(channel: Index): void;
}

function less(lanes: Lane[], zeroPoint: number): Int[] {
  return (lanes as Int[]).map((lane) => (zeroPoint === 0 ? lane : lane.sub(zeroPoint)));
}

function depthwise(k: Kernel, node: DepthwiseNode, width: number): WindowRule {
  const [x, weights, bias] = node.inputs;
  const { inputZp, weightZp, padValue = inputZp } = node.attributes;
  const [height, across, , multiplier] = weights.type.shape;
  const accumulator = accumulatorFor(x.type.element);
  const sum = reducer(k, 'sum', accumulator);
  const factorsAt = (tap: Coordinates, channel: Index): Bundle =>
    k.reader.read(weights, [...tap, channel.div(multiplier), channel.mod(multiplier)], width);
  const biasesAt = (channel: Index): Bundle => k.reader.read(bias, broadcastTo([channel], bias.type.shape), width);
  const areBytes = x.type.element === 'i8' && weights.type.element === 'i8' && inputZp === 0 && weightZp === 0;
  return {
    reducer: sum,
    term: ([batch, y, z, channel], tap) => {
      const inputs = k.reader.readPadded(x, [batch, y, z, channel.div(multiplier)], width, padValue);
      const factors = factorsAt(tap, channel);
      if (areBytes && k.features.dotProduct) {
        // A dot product with all but one weight masked off multiplies a byte without unpacking it.
        const [a, b] = [inputs.words(), factors.words()];
        return range(width).map((lane) => a[lane >> 2].dotBytes(b[lane >> 2].and(0xff << (8 * (lane & 3)))));
      }
      const [a, b] = [less(inputs.lanes(), inputZp), less(factors.lanes(), weightZp)];
      const products = a.map((input, lane) => input.mul(b[lane]));
      return accumulator === 'i48' ? products.map((product) => toLane(widen(product))) : products;
    },
    finish: (total, at) =>
      biasesAt(at[3])
        .lanes()
        .map((lane, i) => sum.combine(total[i], lane)),
    prefetch(channel) {
      for (const tap of range(height * across)) factorsAt(Index.from(tap).unflatten([height, across]), channel);
      biasesAt(channel);
    },
  };
}

/** A bundle of results lies within one group, and each is a sum over that group's channels. */
function narrowGroups(k: Kernel, node: NarrowGroupsNode, width: number): WindowRule {
  const [x, weights, bias] = node.inputs;
  const { groups, inputZp, weightZp } = node.attributes;
  const [channels, columns] = [x, node.outputs[0]].map(({ type }) => type.shape[3] / groups);
  const sum = reducer(k, 'sum', accumulatorFor(x.type.element));
  /** `count` neighbouring elements, from the `piece`th run of that many on. */
  const readRun = (count: number, piece: Index, read: (along: Index, width: number) => Bundle): Lane[] => {
    const vector = gcd(count, 8);
    return range(count / vector).flatMap((i) =>
      read(
        Index.lane(vector)
          .add(piece, count)
          .add(i * vector),
        vector,
      ).lanes(),
    );
  };
  return {
    reducer: sum,
    term: ([batch, y, z, column], tap) => {
      const first = column.atLane(0);
      const inputs = less(
        readRun(channels, first.div(columns), (along, count) =>
          k.reader.readPadded(x, [batch, y, z, along], count, inputZp),
        ),
        inputZp,
      );
      const factors = less(
        readRun(width * channels, first.div(width), (along, count) => k.reader.read(weights, [...tap, along], count)),
        weightZp,
      );
      return range(width).map((lane) =>
        inputs.map((input, i) => input.mul(factors[lane * channels + i])).reduce((a, b) => a.add(b)),
      );
    },
    finish: (total, at) =>
      k.reader
        .read(bias, [at[3]], width)
        .lanes()
        .map((lane, i) => sum.combine(total[i], lane)),
  };
}

function maxPool(k: Kernel, node: Node<'MAX_POOL2D'>, width: number): WindowRule {
  const [x] = node.inputs;
  const { element } = x.type;
  const { nanMode, pad } = node.attributes;
  const { shape } = x.type;
  // The nearest pixel stands in for padding: it lies in the window too, so the maximum is the same.
  const nearest = (under: Coordinates): Coordinates => under.map((index, axis) => index.clamp(0, shape[axis] - 1));
  const hasPadding = pad.some((amount) => amount > 0);
  const read = (under: Coordinates): Bundle =>
    hasPadding && isInteger(element)
      ? k.reader.readPadded(x, under, width, integerRange(element)[0])
      : k.reader.read(x, nearest(under), width);
  return {
    reducer: reducer(k, 'max', element, nanMode),
    term: (under) => read(under).lanes(),
    finish: (total) => total,
  };
}

function averagePool(k: Kernel, node: AveragePoolNode, width: number): WindowRule {
  const [x] = node.inputs;
  const { kernel, stride, pad, inputZp, pixels } = node.attributes;
  const whole = pixels === undefined ? node : { ...node, attributes: { ...node.attributes, kernel: [pixels, 1] } };
  const count = (at: Coordinates): Int =>
    pixels === undefined ? covered(at, 0).mul(covered(at, 1)) : k.shader.constant('i32', pixels);
  const covered = (at: Coordinates, axis: number): Int => {
    const start = at[axis + 1].mul(stride[axis]).add(-pad[2 * axis]);
    const inside = (index: Index): Index => index.clamp(0, x.type.shape[axis + 1]);
    return inside(start.add(kernel[axis])).add(inside(start), -1).value(k.shader.emitter);
  };
  return {
    reducer: reducer(k, 'sum', isInteger(x.type.element) ? 'i32' : 'f32'),
    term: (under) => less(k.reader.readPadded(x, under, width, inputZp).lanes(), inputZp),
    finish: (total, at) => total.map((sum) => finishAverage(k, whole, sum, count(at))),
  };
}

export function ruleFor(k: Kernel, node: WindowNode, width: number): WindowRule {
  if (node.op === 'DEPTHWISE_CONV2D') return depthwise(k, node, width);
  if (node.op === 'NARROW_GROUPS') return narrowGroups(k, node, width);
  return node.op === 'MAX_POOL2D' ? maxPool(k, node, width) : averagePool(k, node, width);
}

/** The place in the input that a tap reads for a place in the output. */
export function placeUnder(node: WindowNode, at: Coordinates, tap: Coordinates): Coordinates {
  const { stride, pad } = node.attributes;
  const dilation = 'dilation' in node.attributes ? node.attributes.dilation : [1, 1];
  const spatial = tap.map((index, axis) =>
    at[axis + 1]
      .mul(stride[axis])
      .add(index, dilation[axis])
      .add(-pad[2 * axis]),
  );
  return [at[0], ...spatial, at[3]];
}

export function writeWindows(team: Team, node: WindowNode): void {
  const [result] = node.outputs;
  const { shape } = result.type;
  const size = windowSize(node);
  const { width, results: pixels, stride } = team.teams;
  const k = team.kernel;
  const rule = ruleFor(k, node, width);
  const [batch, y, x, channels] = team.task.unflatten([shape[0], shape[1], shape[2] / pixels, shape[3] / width]);
  const places = range(pixels).map((pixel) => [
    batch,
    y,
    x.mul(pixels).add(pixel),
    Index.lane(width).add(channels, width),
  ]);
  places.forEach((at) => k.prefetch(at, width));

  const { identity, combine } = rule.reducer;
  const combineAll = (a: readonly Lane[], b: readonly Lane[]): Lane[] => a.map((lane, i) => combine(lane, b[i]));
  const totals = team.fold({ identity: range(width * pixels).map(() => identity), combine: combineAll }, (step) =>
    range(stride)
      .map((i) => step.mul(stride).add(i).unflatten(size))
      .map((tap) => places.flatMap((at) => rule.term(placeUnder(node, at, tap), tap, at)))
      .reduce(combineAll),
  );
  places.forEach((at, pixel) => {
    const lanes = rule.finish(totals.slice(pixel * width, (pixel + 1) * width), at);
    k.emit(at, width, new Map([[result, Bundle.of(k, result.type.element, lanes)]]), team.leads);
  });
}
