/** Constants, shapes, and operators that rearrange elements by a fixed pattern. */
import { UnsupportedError } from '../../../base/errors.js';
import { ceilDiv, range, sum } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import { add, atLeast, atMost, cast, equal, select } from '../arithmetic.js';
import { type Call, check, resolveAxes, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import { ImportedTensor } from '../tensor.js';
import { listedInteger, nearest32 } from '../tensor-data.js';
import { BOOL, dataTypeOf, FLOAT, INT32, INT64 } from '../types.js';
import { requireHeld } from '../wide-types.js';

function constant(call: Call): ImportedTensor {
  const { emitter, load } = call.context;
  const tensor = call.attribute('value')?.tensor;
  if (tensor) return load(tensor);
  for (const [name, type] of [['value_float', FLOAT] as const, ['value_int', INT64] as const]) {
    const list = call.attribute(`${name}s`)?.numbers;
    if (!list && !call.attribute(name)) continue;
    const values = list ?? [call.number(name)];
    const { numbers, exact } = type === INT64 ? nearest32(values.map(listedInteger), type) : { numbers: values };
    return Object.assign(ImportedTensor.constant(emitter, type, list ? [list.length] : [], numbers), { exact });
  }
  throw new UnsupportedError('it holds a string or a sparse tensor');
}

function constantOfShape(call: Call): ImportedTensor {
  const tensor = call.attribute('value')?.tensor;
  const element = tensor ? call.context.load(tensor) : call.input(0).like([], [0], FLOAT);
  requireHeld(element);
  return move.expand(element.reshape([]), call.constant(0));
}

function shapeOf(call: Call): ImportedTensor {
  const x = call.input(0);
  const extents = x.shape.slice(call.number('start', 0), call.number('end', x.rank));
  return x.like([extents.length], extents, INT64);
}

function numberRange(call: Call): ImportedTensor {
  const [[start], [limit], [delta]] = range(3).map((index) => call.constant(index));
  const span = call.input(0).type === FLOAT ? Math.fround(limit - start) : limit - start;
  const count = Math.max(Math.ceil(span / delta), 0);
  return move.constantVector(call.input(0), call.input(0).type, count, (index) => start + index * delta);
}

function reshape(call: Call): ImportedTensor {
  const x = call.input(0);
  const copiesZero = !call.flag('allowzero');
  const shape = call
    .requiredList('shape', 1)
    .map((extent, axis) => (extent === 0 && copiesZero ? x.shape[axis] : extent));
  const free = shape.indexOf(-1);
  return x.reshape(free < 0 ? shape : shape.with(free, x.size / -elementCount(shape)));
}

function flatten(call: Call): ImportedTensor {
  const x = call.input(0);
  const axis = call.number('axis', 1) === x.rank ? x.rank : call.axis(x.rank, 1);
  return x.reshape([elementCount(x.shape.slice(0, axis)), elementCount(x.shape.slice(axis))]);
}

function squeeze(call: Call): ImportedTensor {
  const x = call.input(0);
  const axes = call.list('axes', 1) ?? range(x.rank).filter((axis) => x.shape[axis] === 1);
  return move.removeAxes(x, resolveAxes(axes, x.rank));
}

function unsqueeze(call: Call): ImportedTensor {
  const x = call.input(0);
  const listed = call.requiredList('axes', 1);
  const added = resolveAxes(listed, x.rank + listed.length);
  let next = 0;
  return x.reshape(range(x.rank + added.length).map((axis) => (added.includes(axis) ? 1 : x.shape[next++])));
}

function split(call: Call): ImportedTensor[] {
  const x = call.input(0);
  const axis = call.axis(x.rank, 0);
  const extent = x.shape[axis];
  const even = ceilDiv(extent, call.outputNames.length);
  const sizes = call.list('split', 1) ?? call.outputNames.map((_, i) => Math.max(Math.min(even, extent - i * even), 0));
  check(sum(sizes) === extent, `the sizes [${sizes}] do not add up to ${extent}`);
  let end = 0;
  return sizes.map((size) => move.sliceAxis(x, axis, (end += size) - size, size));
}

function slice(call: Call): ImportedTensor {
  let x = call.input(0);
  const [starts, ends] = [call.requiredList('starts', 1), call.requiredList('ends', 2)];
  const axes = resolveAxes(call.list('axes', 3) ?? range(starts.length), x.rank);
  const steps = call.list('steps', 4) ?? axes.map(() => 1);
  check([starts, ends, steps].every(({ length }) => length === axes.length) && !steps.includes(0), 'bad slice bounds');
  axes.forEach((axis, i) => {
    const [extent, step] = [x.shape[axis], steps[i]];
    const within = (bound: number, low: number): number =>
      Math.min(Math.max(bound < 0 ? bound + extent : bound, low), step > 0 ? extent : extent - 1);
    const first = within(starts[i], 0);
    const length = Math.max(Math.ceil((within(ends[i], step > 0 ? 0 : -1) - first) / step), 0);
    if (step === 1) x = move.sliceAxis(x, axis, first, length);
    else if (step === -1) x = move.reverse(move.sliceAxis(x, axis, first - length + 1, length), axis);
    else x = move.take(x, axis, length, (index) => first + index * step);
  });
  return x;
}

const modulo = (value: number, period: number): number => ((value % period) + period) % period;

/** The position inside an axis of `extent` that a position outside it repeats. */
const PAD_SOURCES = {
  edge: (at: number, extent: number): number => Math.min(Math.max(at, 0), extent - 1),
  wrap: modulo,
  reflect: (at: number, extent: number): number =>
    extent === 1 ? 0 : extent - 1 - Math.abs(modulo(at, 2 * extent - 2) - extent + 1),
};

function pad(call: Call): ImportedTensor {
  const x = call.input(0);
  const pads = call.numbers('paddings') ?? call.requiredList('pads', 1);
  const axes = resolveAxes(call.list('axes', 3) ?? range(x.rank), x.rank);
  check(pads.length === 2 * axes.length, 'pads needs two amounts for each axis');
  const amounts = x.shape.map(() => [0, 0]);
  axes.forEach((axis, i) => (amounts[axis] = [pads[i], pads[i + axes.length]]));

  const mode = call.choice('mode', ['constant', 'edge', 'reflect', 'wrap']);
  if (mode !== 'constant') {
    return amounts.reduce((padded, [before, after], axis) => {
      // Cropping comes first, so what it takes away is not repeated.
      const [start, kept] = [Math.max(-before, 0), x.shape[axis] + Math.min(before, 0) + Math.min(after, 0)];
      check(kept > 0, `nothing of axis ${axis} is left to repeat`);
      const source = (index: number): number => start + PAD_SOURCES[mode](index - before - start, kept);
      return move.take(padded, axis, before + x.shape[axis] + after, source);
    }, x);
  }
  const fill = call.inputs[2]?.size ? call.inputs[2] : undefined;
  const known = fill ? fill.scalar() : call.number('value', 0);
  if (known !== undefined) return move.pad(x, amounts, known);
  const inside = move.pad(move.expand(x.like([], [1], BOOL), x.shape), amounts);
  return select(inside, move.pad(x, amounts), fill!.reshape([]));
}

function depthToSpace(call: Call): ImportedTensor {
  const x = call.input(0);
  const [[batch, depth, height, width], block] = [x.shape, call.number('blocksize')];
  const channels = depth / block ** 2;
  const blocks =
    call.choice('mode', ['DCR', 'CRD']) === 'DCR'
      ? x.reshape([batch, block, block, channels, height, width]).transpose([0, 4, 1, 5, 2, 3])
      : x.reshape([batch, channels, block, block, height, width]).transpose([0, 4, 2, 5, 3, 1]);
  // Channels last, where the next convolution wants them.
  return blocks.reshape([batch, height * block, width * block, channels]).transpose([0, 3, 1, 2]);
}

function spaceToDepth(call: Call): ImportedTensor {
  const x = call.input(0);
  const [[batch, channels, height, width], block] = [x.shape, call.number('blocksize')];
  const blocks = x
    .reshape([batch, channels, height / block, block, width / block, block])
    .transpose(call.choice('mode', ['DCR', 'CRD']) === 'DCR' ? [0, 2, 4, 3, 5, 1] : [0, 2, 4, 1, 3, 5]);
  return blocks.reshape([batch, height / block, width / block, channels * block ** 2]).transpose([0, 3, 1, 2]);
}

function triangle(call: Call): ImportedTensor {
  const x = call.input(0);
  check(x.rank >= 2, `${x} is not a matrix`);
  const diagonal = add(move.positions(x, x.rank - 2), call.inputs[1] ? cast(call.inputs[1], INT32) : 0);
  return select((call.flag('upper', true) ? atLeast : atMost)(move.positions(x, x.rank - 1), diagonal), x, 0);
}

function eyeLike(call: Call): ImportedTensor {
  const x = call.input(0);
  check(x.rank === 2, `${x} is not a matrix`);
  const onDiagonal = equal(add(move.positions(x, 0), call.number('k', 0)), move.positions(x, 1));
  return cast(onDiagonal, call.attribute('dtype') ? dataTypeOf(call.number('dtype')) : x.type);
}

/** These only move the elements of their first input, so they work on quantized tensors as they are. */
export const MOVEMENT_RULES: OnnxRules = {
  DepthToSpace: depthToSpace,
  Expand: (call) => move.expand(call.input(0), call.constant(1)),
  Flatten: flatten,
  Reshape: reshape,
  Slice: slice,
  SpaceToDepth: spaceToDepth,
  Squeeze: squeeze,
  Tile: (call) => move.tile(call.input(0), call.constant(1)),
  Transpose: (call) => call.input(0).transpose(call.numbers('perm') ?? range(call.input(0).rank).reverse()),
  Unsqueeze: unsqueeze,
};

export const SHAPE_RULES: OnnxRules = {
  ...MOVEMENT_RULES,
  Concat: (call) => move.concat(call.allInputs(), call.axis(call.input(0).rank, 1)),
  Constant: constant,
  ConstantOfShape: constantOfShape,
  EyeLike: eyeLike,
  Pad: pad,
  Range: numberRange,
  Shape: shapeOf,
  Size: (call) => call.input(0).like([], [call.input(0).size], INT64),
  Split: split,
  Trilu: triangle,
};
