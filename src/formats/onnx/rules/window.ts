/** The geometry that convolutions and pools share. */
import { ceilDiv } from '../../../base/math.js';
import type { Shape } from '../../../base/shape.js';
import { type Call, check } from '../call.js';
import { pad } from '../movement.js';
import type { ImportedTensor } from '../tensor.js';

/** How a window slides along one spatial axis. */
export interface Sweep {
  readonly kernel: number;
  readonly stride: number;
  readonly dilation: number;
  readonly before: number;
  readonly after: number;
  /** The count of positions. */
  readonly output: number;
}

/** The sweep of an axis of extent 1, with which a 1-D operator becomes a 2-D one. */
export const STILL: Sweep = { kernel: 1, stride: 1, dilation: 1, before: 0, after: 0, output: 1 };

export function span({ kernel, dilation }: Pick<Sweep, 'kernel' | 'dilation'>): number {
  return (kernel - 1) * dilation + 1;
}

/** The node's attributes for each axis, before `auto_pad` and without the output's extent. */
export function declaredSweeps(call: Call, x: ImportedTensor, kernel: Shape): Omit<Sweep, 'output'>[] {
  const axes = x.rank - 2;
  check(axes >= 1 && axes <= 3 && kernel.length === axes, `a window of [${kernel}] does not suit ${x}`);
  const list = (name: string, length: number, lowest: number): readonly number[] => {
    const values = call.numbers(name) ?? new Array<number>(length).fill(lowest);
    const isValid = values.length === length && values.every((value) => Number.isInteger(value) && value >= lowest);
    check(isValid, `${name} must be ${length} integers of at least ${lowest}`);
    return values;
  };
  const [strides, dilations, pads] = [list('strides', axes, 1), list('dilations', axes, 1), list('pads', 2 * axes, 0)];
  return kernel.map((size, axis) => {
    check(Number.isInteger(size) && size >= 1, 'the kernel must not be empty');
    return {
      kernel: size,
      stride: strides[axis],
      dilation: dilations[axis],
      before: pads[axis],
      after: pads[axis + axes],
    };
  });
}

export function autoPad(call: Call): 'NOTSET' | 'VALID' | 'SAME_UPPER' | 'SAME_LOWER' {
  return call.choice('auto_pad', ['NOTSET', 'VALID', 'SAME_UPPER', 'SAME_LOWER']);
}

/** Shares out padding. An odd one goes to the end under SAME_UPPER, and otherwise to the start. */
export function sharePadding(call: Call, total: number): Pick<Sweep, 'before' | 'after'> {
  const half = Math.floor(total / 2);
  const before = autoPad(call) === 'SAME_UPPER' ? half : total - half;
  return { before, after: total - before };
}

export function readSweeps(call: Call, x: ImportedTensor, kernel: Shape): Sweep[] {
  return declaredSweeps(call, x, kernel).map((sweep, axis) => {
    const [extent, { stride, before, after }] = [x.shape[axis + 2], sweep];
    if (autoPad(call).startsWith('SAME')) {
      const output = ceilDiv(extent, stride);
      return { ...sweep, ...sharePadding(call, Math.max((output - 1) * stride + span(sweep) - extent, 0)), output };
    }
    const travel = (extent + before + after - span(sweep)) / stride;
    // Rounding up may add a window, but not one that would start past the input.
    const roundsUp = call.flag('ceil_mode') && Math.ceil(travel) * stride < extent + before;
    const output = (roundsUp ? Math.ceil(travel) : Math.floor(travel)) + 1;
    check(output >= 1, `the window does not fit in ${x}`);
    return { ...sweep, output };
  });
}

export interface FittedWindow {
  /** The input, with two or three spatial axes. */
  readonly x: ImportedTensor;
  readonly sweeps: readonly Sweep[];
  readonly attributes: { stride: number[]; pad: number[] };
}

/** TOSA wants the last window to end exactly where the padding does. Unread rows come off the padding, then the input. */
export function fitWindow(x: ImportedTensor, sweeps: readonly Sweep[]): FittedWindow {
  if (sweeps.length === 1) return fitWindow(x.reshape(x.shape.toSpliced(2, 0, 1)), [STILL, ...sweeps]);
  const overhangs = sweeps.map(
    (sweep, axis) => (sweep.output - 1) * sweep.stride + span(sweep) - sweep.before - x.shape[axis + 2],
  );
  return {
    x: pad(x, [[0, 0], [0, 0], ...overhangs.map((overhang) => [0, Math.min(overhang, 0)])]),
    sweeps,
    attributes: {
      stride: sweeps.map(({ stride }) => stride),
      pad: sweeps.flatMap(({ before }, axis) => [before, Math.max(overhangs[axis], 0)]),
    },
  };
}

/** Drops the axis that `fitWindow` adds to a 1-D operator. */
export function withOutputShape(y: ImportedTensor, sweeps: readonly Sweep[]): ImportedTensor {
  return y.reshape([y.shape[0], y.shape[1], ...sweeps.map(({ output }) => output)]);
}
