/** Slicing, joining and indexing, in whatever order a tensor's axes are held. */
import { range, sum } from '../../base/math.js';
import { elementCount, sameShape, type Shape } from '../../base/shape.js';
import { explainIndex } from '../../graph/guards.js';
import { MOST_RUNS, REMAP, type Run, runsOf } from '../../graph/idioms/remap.js';
import { LEVEL } from '../../graph/rules.js';
import { add, broadcastShapes, cast, leaderOf, less, mul, select, sumOver } from './arithmetic.js';
import { check } from './call.js';
import { storedShape, type ImportedTensor } from './tensor.js';
import { BOOL, type DataType, INT32, INT8 } from './types.js';

/** A constant vector whose element `i` is `compute(i)`. */
export function constantVector(
  like: ImportedTensor,
  type: DataType,
  count: number,
  compute: (index: number) => number,
): ImportedTensor {
  check(Number.isInteger(count) && count >= 0, `${count} is not a length`);
  like.emitter.reserve(count);
  const values = new Float64Array(count).map((_, index) => compute(index));
  return like.like([count], values, type);
}

/** The position along one axis of `x`, shaped to broadcast against it. */
export function positions(x: ImportedTensor, axis: number): ImportedTensor {
  return constantVector(x, INT32, x.shape[axis], (index) => index).along(axis, x.rank);
}

export function slice(x: ImportedTensor, start: readonly number[], size: Shape): ImportedTensor {
  if (sameShape(size, x.shape)) return x;
  if (size.includes(0)) return x.like(size, []);
  return x.with(x.emitter.emit('SLICE', { start: x.stored(start), size: x.stored(size) }, [x.value]));
}

export function sliceAxis(x: ImportedTensor, axis: number, start: number, length: number): ImportedTensor {
  check(axis < x.rank, `${x} has no axis ${axis}`);
  return slice(x, range(x.rank).fill(0).with(axis, start), x.shape.with(axis, length));
}

export function splitEvenly(x: ImportedTensor, axis: number, parts: number): ImportedTensor[] {
  const length = x.shape[axis] / parts;
  check(Number.isInteger(length) && parts >= 1, `axis ${axis} of ${x} does not divide into ${parts} parts`);
  x.emitter.reserve(64 * parts);
  return range(parts).map((part) => sliceAxis(x, axis, part * length, length));
}

export function reverse(x: ImportedTensor, axis: number): ImportedTensor {
  return x.shape[axis] <= 1 || x.size === 0
    ? x
    : x.with(x.emitter.emit('REVERSE', { axis: x.position(axis) }, [x.value]));
}

export function concat(all: readonly ImportedTensor[], axis: number): ImportedTensor {
  const parts = all.filter((x) => x.size > 0);
  if (parts.length === 0)
    return all[0].like(all[0].shape.with(axis, sum(all.map(({ shape }) => shape[axis] ?? 0))), []);
  if (parts.length === 1) return parts[0];
  if (parts.length > LEVEL.list) {
    const half = parts.length >> 1;
    return concat([concat(parts.slice(0, half), axis), concat(parts.slice(half), axis)], axis);
  }
  const leader = leaderOf(parts);
  const values = parts.map((x) => x.arranged(leader.order));
  return leader.with(leader.emitter.emit('CONCAT', { axis: leader.position(axis) }, values));
}

/** Joins tensors of one shape along a new axis. */
export function stack(parts: readonly ImportedTensor[], axis: number): ImportedTensor {
  return concat(
    parts.map((x) => x.reshape(x.shape.toSpliced(axis, 0, 1))),
    axis,
  );
}

export function moveAxis(x: ImportedTensor, from: number, to: number): ImportedTensor {
  return x.transpose(range(x.rank).toSpliced(from, 1).toSpliced(to, 0, from));
}

/** `amounts` has a (before, after) pair for each axis. A negative amount crops. */
export function pad(x: ImportedTensor, amounts: readonly (readonly number[])[], value: number = 0): ImportedTensor {
  const start = amounts.map(([before]) => Math.max(-before, 0));
  const size = amounts.map(([, after], axis) => x.shape[axis] - start[axis] + Math.min(after, 0));
  const padded = amounts.map(([before, after], axis) => before + x.shape[axis] + after);
  if (size.some((extent) => extent <= 0)) return expand(x.like([], [value]), padded);
  const kept = slice(x, start, size);
  const padding = kept.stored(amounts).flatMap((pair) => pair.map((amount) => Math.max(amount, 0)));
  if (padding.every((amount) => amount === 0)) return kept;
  return kept.with(x.emitter.emit('PAD', { padding, value: value - x.type.offset }, [kept.value]));
}

export function padAxis(
  x: ImportedTensor,
  axis: number,
  before: number,
  after: number,
  value?: number,
): ImportedTensor {
  const amounts = x.shape.map((_, at) => (at === axis ? [before, after] : [0, 0]));
  return pad(x, amounts, value);
}

export function tile(x: ImportedTensor, multiples: readonly number[]): ImportedTensor {
  check(multiples.length === x.rank, `${x} needs a repeat count for each axis`);
  if (multiples.every((multiple) => multiple === 1)) return x;
  if (x.size === 0 || multiples.includes(0))
    return x.like(
      x.shape.map((extent, axis) => extent * multiples[axis]),
      [],
    );
  return x.with(x.emitter.emit('TILE', { multiples: x.stored(multiples) }, [x.value]));
}

export function expand(x: ImportedTensor, target: Shape): ImportedTensor {
  check(
    target.every((extent) => Number.isInteger(extent) && extent >= 0),
    `[${target}] is not a shape`,
  );
  const shape = broadcastShapes(x.shape, target);
  if (shape.includes(0)) return x.like(shape, []);
  const ranked = x.withRank(shape.length);
  const multiples = shape.map((extent, axis) => extent / ranked.shape[axis]);
  return tile(ranked, multiples);
}

export function removeAxes(x: ImportedTensor, axes: readonly number[]): ImportedTensor {
  return x.reshape(x.shape.filter((_, axis) => !axes.includes(axis)));
}

/** Resolves indices that count from the back. Constant ones are checked now, and the others in each run. */
export function resolveIndices(indices: ImportedTensor, extent: number): ImportedTensor {
  check(indices.type.element === 'i32', `indices must be int32 or int64, not ${indices.type.name}`);
  const known = indices.values();
  if (!known) {
    indices.emitter.guard(indices.value, [-extent, extent - 1], 'index', explainIndex(extent));
    const narrow = cast(indices, INT32);
    return select(less(narrow, 0), add(narrow, extent), narrow);
  }
  const stray = known.find((index) => index < -extent || index >= extent);
  check(stray === undefined, explainIndex(extent)(stray!));
  const resolved = known.map((index) => (index < 0 ? index + extent : index));
  return indices.like(indices.shape, resolved, INT32);
}

/** Replaces `axis` with the axes of `indices`, none of which is negative. */
export function gather(x: ImportedTensor, axis: number, indices: ImportedTensor): ImportedTensor {
  const shape = x.shape.toSpliced(axis, 1, ...indices.shape);
  if (shape.includes(0)) return x.like(shape, []);
  const only = indices.scalar();
  if (only !== undefined) return sliceAxis(x, axis, only, 1).reshape(shape);
  if (x.type === BOOL) return cast(gather(cast(x, INT8), axis, indices), BOOL);

  const { emitter, value } = x;
  const at = x.position(axis);
  const [outer, inner] = [value.type.shape.slice(0, at), value.type.shape.slice(at + 1)].map(elementCount);
  const rows = tile(indices.reshape([1, indices.size]), [outer, 1]).packed();
  const gathered = emitter.emit('GATHER', {}, [emitter.reshape(value, [outer, x.shape[axis], inner]), rows]);
  const order = x.order.flatMap((each) => {
    if (each === axis) return range(indices.rank).map((added) => axis + added);
    return each < axis ? each : each + indices.rank - 1;
  });
  return x.with(emitter.reshape(gathered, storedShape(order.map((each) => shape[each]))), x.type, order);
}

/** From `[batch, lines, width]`, the lines that each item's own `[batch, count]` indices name. */
export function gatherEach(x: ImportedTensor, indices: ImportedTensor): ImportedTensor {
  if (x.type === BOOL) return cast(gatherEach(cast(x, INT8), indices), BOOL);
  return x.with(x.emitter.emit('GATHER', {}, [x.packed(), indices.packed()]), x.type, range(3));
}

/** Makes `axis` `length` long, with position `i` taken from `source(i)`. */
export function take(
  x: ImportedTensor,
  axis: number,
  length: number,
  source: (index: number) => number,
): ImportedTensor {
  if (length === 0) return x.like(x.shape.with(axis, 0), []);
  const indices = constantVector(x, INT32, length, source);
  const resolved = resolveIndices(indices, x.shape[axis]);
  const runs = runsOf(resolved.values()!);
  if (runs.length === 1 && runs[0].step > 1) return everyNth(x, axis, runs[0]);
  if (runs.length > MOST_RUNS || runs.some(({ step }) => Math.abs(step) > 1)) return gather(x, axis, resolved);
  return x.with(REMAP.spell(x.emitter, [x.value], { axis: x.position(axis), runs }));
}

/** A strided slice as views, which unlike a gather need no indices. */
function everyNth(x: ImportedTensor, axis: number, { start, step, length }: Run): ImportedTensor {
  const { emitter } = x;
  const at = x.position(axis);
  const { shape } = x.value.type;
  const [outer, inner] = [shape.slice(0, at), shape.slice(at + 1)].map(elementCount);
  const lead = Math.min(start, step - 1);
  const whole = padAxis(x, axis, lead - start, start - lead + length * step - x.shape[axis], x.type.offset);
  const split = emitter.reshape(whole.value, [outer, length, step, inner]);
  return x.with(
    emitter.reshape(emitter.slice(split, [0, 0, lead, 0], [outer, length, 1, inner]), shape.with(at, length)),
  );
}

/** One input position's share of an output position. */
export interface AxisTap {
  readonly index: number;
  readonly weight: number;
}

/** Replaces `axis` with two: the output position, and its taps. Short lists of taps repeat their first. */
export function gatherTaps(x: ImportedTensor, axis: number, taps: readonly (readonly AxisTap[])[]): ImportedTensor {
  return gather(
    x,
    axis,
    tapTable(x, INT32, taps, (own, slot) => (own[slot] ?? own[0]).index),
  );
}

/** Filters along one axis: each output position is the weighted sum of its taps. */
export function resample(x: ImportedTensor, axis: number, taps: readonly (readonly AxisTap[])[]): ImportedTensor {
  if (taps.every((own) => own.length === 1 && own[0].weight === 1)) {
    return take(x, axis, taps.length, (index) => taps[index][0].index);
  }
  const weights = tapTable(x, x.type, taps, (own, slot) => own[slot]?.weight ?? 0);
  const trailing = range(x.rank - axis - 1).fill(1);
  const terms = mul(gatherTaps(x, axis, taps), weights.reshape([...weights.shape, ...trailing]));
  return removeAxes(sumOver(terms, [axis + 1]), [axis + 1]);
}

function tapTable(
  like: ImportedTensor,
  type: DataType,
  taps: readonly (readonly AxisTap[])[],
  entry: (own: readonly AxisTap[], slot: number) => number,
): ImportedTensor {
  check(taps.length > 0 && taps.every((own) => own.length > 0), 'a window lies wholly outside the input');
  const width = taps.reduce((widest, own) => Math.max(widest, own.length), 0);
  const table = constantVector(like, type, taps.length * width, (at) =>
    entry(taps[Math.floor(at / width)], at % width),
  );
  return table.reshape([taps.length, width]);
}
