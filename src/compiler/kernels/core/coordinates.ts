/**
 * A place in a tensor is one `Index` for each axis. With a lane among them, it stands for a whole bundle.
 * Views are nothing but maps between such places.
 */
import { packedStrides, type Shape } from '../../../base/shape.js';
import type { Remap } from '../../../graph/idioms/remap.js';
import type { Node } from '../../../graph/ir.js';
import type { PlacingView } from '../../schedule/operation.js';
import type { Emitter } from '../../../spirv/shader/emitter.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';

export type Coordinates = readonly Index[];

/** Demands that an index lies in `[0, count)`. */
export type Bound = readonly [index: Index, count: number];

export function hasLane(at: Coordinates): boolean {
  return at.some((index) => index.hasLane);
}

/** The first or second half of a bundle's places. */
export function halfOf(at: Coordinates, width: number, which: number): Index[] {
  const lane = Index.lane(width / 2).add((which * width) / 2);
  return at.map((index) => index.atLane(lane));
}

export function halfOfBounds(bounds: readonly Bound[], width: number, which: number): Bound[] {
  return bounds.map(([index, count]) => [halfOf([index], width, which)[0], count]);
}

/** The place itself, or a whole bundle near it within `shape`. `meets` must be able to decide its bounds. */
export function nearestWithin(at: Coordinates, shape: Shape, width: number): Index[] {
  return at.map((index, axis) => {
    if (!index.hasLane || (index.min >= 0 && index.max < shape[axis])) return index.clamp(0, shape[axis] - 1);
    return Index.lane(width).add(
      index
        .atLane(0)
        .div(width)
        .clamp(0, shape[axis] / width - 1),
      width,
    );
  });
}

export function boundsOf(at: Coordinates, shape: Shape): Bound[] {
  return at.map((index, axis) => [index, shape[axis]]);
}

/** Whether a bundle meets all the bounds; undefined if some of its lanes might and others not. */
export function meets(emitter: Emitter, bounds: readonly Bound[], width: number): SpirvExpr<'bool'> | undefined {
  const tests: Bound[] = [];
  for (const [index, count] of bounds.filter((bound) => bound[0].min < 0 || bound[0].max >= bound[1])) {
    if (index.max < 0 || index.min >= count) return emitter.constant('bool', 0);
    const first = index.atLane(0);
    if (index.hasLane && (index.laneStride !== 1 || first.alignment % width !== 0 || count % width !== 0))
      return undefined;
    tests.push([first, count]);
  }
  return tests.reduce((all, [index, count]) => all.and(index.within(emitter, count)), emitter.constant('bool', 1));
}

/** The place in an operand that is broadcast to the shape in which `at` lies. */
export function broadcastTo(at: Coordinates, shape: Shape): Index[] {
  return shape.map((extent, axis) => (extent === 1 ? Index.ZERO : at[axis]));
}

/** Runs of axes with equal sizes on both sides are mapped apart, so that a plain axis stays plain. */
export function reshaped(at: Coordinates, from: Shape, to: Shape): Index[] {
  const result: Index[] = [];
  let next = 0;
  while (result.length < to.length) {
    const [start, first] = [next, result.length];
    let [end, have, want] = [first + 1, 1, to[first]];
    while (have !== want) {
      if (have < want) have *= from[next++];
      else want *= to[end++];
    }
    const extents = from.slice(start, next);
    const flat = Index.dot(broadcastTo(at.slice(start, next), extents), packedStrides(extents));
    result.push(...flat.unflatten(to.slice(first, end)));
  }
  return result;
}

function reversed(at: Coordinates, shape: Shape, axis: number): Index[] {
  return at.map((index, i) => (i === axis ? index.mul(-1).add(shape[axis] - 1) : index));
}

/** From a place in a view's result to the place in its input. */
export function sourceOf(view: PlacingView, at: Coordinates): Index[] {
  const { shape } = view.outputs[0].type;
  switch (view.op) {
    case 'RESHAPE':
      return reshaped(at, shape, view.inputs[0].type.shape);
    case 'TRANSPOSE':
      return at.map((_, axis) => at[view.attributes.perms.indexOf(axis)]);
    case 'REVERSE':
      return reversed(at, shape, view.attributes.axis);
    case 'SLICE':
      return at.map((index, axis) => index.add(view.attributes.start[axis]));
  }
}

/** From a place in a view's input to the place in its result, which a SLICE may leave out of bounds. */
export function destinationOf(view: PlacingView, at: Coordinates): Index[] {
  const { shape } = view.inputs[0].type;
  switch (view.op) {
    case 'RESHAPE':
      return reshaped(at, shape, view.outputs[0].type.shape);
    case 'TRANSPOSE':
      return view.attributes.perms.map((axis) => at[axis]);
    case 'REVERSE':
      return reversed(at, shape, view.attributes.axis);
    case 'SLICE':
      return at.map((index, axis) => index.add(-view.attributes.start[axis]));
  }
}

/** From a place in a PAD's result to the place in its input, which may be out of bounds. */
export function unpadded({ attributes }: Node<'PAD'>, at: Coordinates): Index[] {
  return at.map((index, axis) => index.add(-attributes.padding[2 * axis]));
}

export function nearestPixel({ attributes: { scale, offset }, inputs }: Node<'RESIZE'>, at: Coordinates): Index[] {
  const pixel = [0, 1].map((axis) => {
    const [numerator, denominator] = scale.slice(2 * axis);
    const doubled = at[axis + 1].mul(2 * denominator).add(2 * offset[axis] + numerator);
    return doubled.div(2 * numerator).clamp(0, inputs[0].type.shape[axis + 1] - 1);
  });
  return [at[0], ...pixel, at[3]];
}

/** From a place in a REMAP's result to the place in its input. Undefined where a bundle would not stay one piece. */
export function remapped(emitter: Emitter, { axis, runs }: Remap, shape: Shape, at: Coordinates): Index[] | undefined {
  const index = at[axis];
  const first = index.atLane(0);
  const width = index.max - first.max + 1;
  const isWhole = index.laneStride === 1 && first.alignment % width === 0 && shape[axis] % width === 0;
  if (
    index.hasLane &&
    !(isWhole && runs.every(({ start, step, length }) => step === 1 && start % width === 0 && length % width === 0))
  )
    return undefined;
  let end = 0;
  const options = runs
    .map(({ start, step, length }) => ({
      source: first.add(-end).mul(step).add(start),
      begin: end,
      end: (end += length),
    }))
    .filter((option) => option.end > first.min && option.begin <= first.max);
  const lanes = index.add(first, -1);
  if (options.length < 2) return at.with(axis, lanes.add(options[0]?.source ?? 0));
  const position = first.value(emitter);
  const chosen = options
    .slice(0, -1)
    .reduceRight(
      (later, { source, end }) => position.lt(end).select(source.div(width).value(emitter), later),
      options[options.length - 1].source.div(width).value(emitter),
    );
  return at.with(axis, lanes.add(Index.of(chosen, shape[axis] / width), width));
}
