/** Pools. What TOSA's two cannot express (dilation, three axes, indices) is done one axis at a time, with gathers. */
import { range } from '../../../base/math.js';
import { elementCount, packedStrides, sameShape } from '../../../base/shape.js';
import { LEVEL } from '../../../graph/rules.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import { channelsLast, type ImportedTensor } from '../tensor.js';
import { FLOAT, INT64, isFloatType } from '../types.js';
import { fitWindow, readSweeps, STILL, type Sweep, withOutputShape } from './window.js';

export function poolSweeps(call: Call): Sweep[] {
  return readSweeps(call, call.input(0), call.numbers('kernel_shape') ?? []);
}

export function isNativePool(sweeps: readonly Sweep[]): boolean {
  const fits = ({ kernel, dilation, before, after }: Sweep): boolean =>
    dilation === 1 && Math.max(before, after) < kernel && kernel <= LEVEL.kernel;
  return sweeps.length <= 2 && sweeps.every(fits);
}

/** `zeroPoint` is as stored. */
export function nativePool(
  kind: 'max' | 'average',
  input: ImportedTensor,
  sweeps: readonly Sweep[],
  zeroPoint: number = 0,
): ImportedTensor {
  const { x, sweeps: fitted, attributes } = fitWindow(input, sweeps);
  const window = { ...attributes, kernel: fitted.map(({ kernel }) => kernel) };
  const operands = [x.arranged(channelsLast(4))];
  const accumulator = isFloatType(x.type) ? 'f32' : 'i32';
  const pooled =
    kind === 'max'
      ? x.emitter.emit('MAX_POOL2D', { ...window, ...m.PROPAGATE }, operands)
      : x.emitter.emit('AVG_POOL2D', { ...window, accumulator, inputZp: zeroPoint, outputZp: zeroPoint }, operands);
  return withOutputShape(x.with(pooled, x.type, channelsLast(4)), sweeps);
}

/** The positions of each window that lie inside the axis, with the weight that `weigh` gives for their count. */
export function windowTaps(
  x: ImportedTensor,
  axis: number,
  sweep: Sweep,
  weigh: (count: number) => number,
): move.AxisTap[][] {
  x.emitter.reserve(8 * sweep.output * sweep.kernel);
  return range(sweep.output).map((position) => {
    const inside = range(sweep.kernel)
      .map((offset) => position * sweep.stride - sweep.before + offset * sweep.dilation)
      .filter((index) => index >= 0 && index < x.shape[axis]);
    return inside.map((index) => ({ index, weight: weigh(inside.length) }));
  });
}

function filter(x: ImportedTensor, sweeps: readonly Sweep[], weigh: (count: number) => number): ImportedTensor {
  return sweeps.reduce((y, sweep, i) => move.resample(y, i + 2, windowTaps(y, i + 2, sweep, weigh)), x);
}

function averagePool(call: Call): ImportedTensor {
  let [x, sweeps] = [call.input(0), poolSweeps(call)];
  if (call.flag('count_include_pad')) {
    // For dilated windows, which PyTorch lacks, ONNX's tests count the overhang of `ceil_mode` as padding too.
    if (sweeps.some(({ dilation }) => dilation > 1)) {
      const taps = elementCount(sweeps.map(({ kernel }) => kernel));
      return m.inFloat32(x, (wide) =>
        m.div(
          filter(wide, sweeps, () => 1),
          taps,
        ),
      );
    }
    x = move.pad(x, [[0, 0], [0, 0], ...sweeps.map(({ before, after }) => [before, after])]);
    sweeps = sweeps.map((sweep) => ({ ...sweep, before: 0, after: 0 }));
  }
  if (isNativePool(sweeps)) return nativePool('average', x, sweeps);
  const counts = sweeps.map((sweep, i) => {
    const taps = windowTaps(x, i + 2, sweep, () => 1);
    return move.constantVector(x, FLOAT, taps.length, (at) => taps[at].length).along(i + 2, x.rank);
  });
  const count = counts.reduce((a, b) => m.mul(a, b));
  return m.inFloat32(x, (wide) =>
    m.div(
      filter(wide, sweeps, () => 1),
      count,
    ),
  );
}

function maxPool(call: Call): ImportedTensor[] {
  const [x, sweeps] = [call.input(0), poolSweeps(call)];
  const wantsIndices = Boolean(call.outputNames[1]);
  if (isNativePool(sweeps) && !wantsIndices) return [nativePool('max', x, sweeps)];

  let [largest, indices] = [x, wantsIndices ? flatPositions(x, call.flag('storage_order')) : undefined];
  // The last axis first, so that ties go to the first element in row-major order.
  for (let axis = x.rank - 1; axis >= 2; axis--) {
    const taps = windowTaps(largest, axis, sweeps[axis - 2], () => 1);
    const candidates = move.gatherTaps(largest, axis, taps);
    const best = m.maxOver(candidates, [axis + 1]);
    largest = move.removeAxes(best, [axis + 1]);
    if (!indices) continue;
    const winners = m.select(m.equal(candidates, best), move.gatherTaps(indices, axis, taps), x.size);
    indices = move.removeAxes(m.minOver(winners, [axis + 1]), [axis + 1]);
  }
  return indices ? [largest, m.cast(indices, INT64)] : [largest];
}

/** Each element's index in the flattened tensor. `columnMajor` reverses the spatial axes. */
function flatPositions(x: ImportedTensor, columnMajor: boolean): ImportedTensor {
  const strides = packedStrides(x.shape);
  if (columnMajor) strides.splice(2, x.rank, ...packedStrides(x.shape.slice(2).reverse()).reverse());
  return strides.map((stride, axis) => m.mul(move.positions(x, axis), stride)).reduce((a, b) => m.add(a, b));
}

/** The mean over an image's height and width is a pool, which the compiler knows as a classifier's last step. */
export function averageOver(x: ImportedTensor, axes: readonly number[]): ImportedTensor {
  if (x.rank === 4 && isFloatType(x.type) && sameShape(axes.toSorted(), [2, 3]) && x.position(1) === 3) {
    const sweeps = x.shape.slice(2).map((kernel) => ({ ...STILL, kernel }));
    if (isNativePool(sweeps)) return nativePool('average', x, sweeps);
  }
  return m.cast(m.meanOver(isFloatType(x.type) ? m.cast(x, FLOAT) : m.widened(x), axes), x.type);
}

export function spatialAxes(x: ImportedTensor): number[] {
  check(x.rank >= 2, `${x} has no channel axis`);
  return range(x.rank).slice(2);
}

/** The p-norm of whatever `total` adds up. */
export function norm(x: ImportedTensor, p: number, total: m.Unary): ImportedTensor {
  return m.inFloat32(x, (wide) => {
    if (p === 1) return total(m.abs(wide));
    return p === 2 ? m.sqrt(total(m.square(wide))) : m.pow(total(m.pow(m.abs(wide), p)), 1 / p);
  });
}

export const POOLING_RULES: OnnxRules = {
  AveragePool: averagePool,
  GlobalAveragePool: (call) => averageOver(call.input(0), spatialAxes(call.input(0))),
  GlobalLpPool: (call) => norm(call.input(0), call.number('p', 2), (x) => m.sumOver(x, spatialAxes(x))),
  GlobalMaxPool: (call) => m.maxOver(call.input(0), spatialAxes(call.input(0))),
  LpPool: (call) => norm(call.input(0), call.number('p', 2), (x) => filter(x, poolSweeps(call), () => 1)),
  MaxPool: maxPool,
};
