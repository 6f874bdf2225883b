/** Reductions, scans and selections along an axis. */
import { range } from '../../../base/math.js';
import * as m from '../arithmetic.js';
import { type Call, resolveAxes, resolveAxis, type OnnxRule, type OnnxRules } from '../call.js';
import { log1p } from '../functions.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { BOOL, FLOAT, INT32, INT64, isFloatType } from '../types.js';
import { averageOver } from './pooling.js';

type Reduce = (x: ImportedTensor, axes: readonly number[]) => ImportedTensor;

export function reduction(reduce: Reduce): (call: Call) => ImportedTensor {
  return (call) => {
    const x = call.input(0);
    const listed = call.list('axes', 1) ?? [];
    const axes = listed.length > 0 || call.flag('noop_with_empty_axes') ? resolveAxes(listed, x.rank) : range(x.rank);
    const y = reduce(x, axes);
    return call.flag('keepdims', true) ? y : move.removeAxes(y, axes);
  };
}

/** Sums in 32 bits. */
function wide(reduce: Reduce): Reduce {
  return (x, axes) => m.cast(reduce(isFloatType(x.type) ? m.cast(x, FLOAT) : m.widened(x), axes), x.type);
}

function inFloat32(reduce: Reduce): Reduce {
  return (x, axes) => m.inFloat32(x, (y) => reduce(y, axes));
}

/** Combines each element with all those before it, in steps of doubling reach. */
function scan(x: ImportedTensor, axis: number, combine: m.Binary, identity: number): ImportedTensor {
  for (let reach = 1; reach < x.shape[axis]; reach *= 2) x = combine(x, move.padAxis(x, axis, reach, -reach, identity));
  return x;
}

function product(x: ImportedTensor, axes: readonly number[]): ImportedTensor {
  if (isFloatType(x.type) || x.size === 0) return m.productOver(x, axes);
  return axes.reduce((y, axis) => move.sliceAxis(scan(y, axis, m.mul, 1), axis, y.shape[axis] - 1, 1), x);
}

function logSumExp(x: ImportedTensor, axes: readonly number[]): ImportedTensor {
  const largest = m.maxOver(x, axes);
  const shift = m.select(m.less(m.abs(largest), Infinity), largest, 0);
  return m.add(m.log(m.sumOver(m.exp(m.sub(x, shift)), axes)), shift);
}

function cumulative(combine: m.Binary, identity: number): OnnxRule {
  return (call) => {
    const axis = resolveAxis(call.constant(1)[0], call.input(0).rank);
    const orient: m.Unary = (x) => (call.flag('reverse') ? move.reverse(x, axis) : x);
    const run: Reduce = (x) => {
      const shifted = call.flag('exclusive') ? move.padAxis(x, axis, 1, 0, identity) : x;
      return scan(move.sliceAxis(shifted, axis, 0, x.shape[axis]), axis, combine, identity);
    };
    return orient(wide(run)(orient(call.input(0)), []));
  };
}

/** The index of the first largest (or smallest) element, with `axis` kept. */
export function indexOfExtreme(x: ImportedTensor, axis: number, largest: boolean): ImportedTensor {
  if (x.type.element === 'i32') {
    // ARGMAX takes no i32, and floats would merge large neighbours.
    const isExtreme = m.equal(x, (largest ? m.maxOver : m.minOver)(x, [axis]));
    return m.minOver(m.select(isExtreme, move.positions(x, axis), x.shape[axis]), [axis]);
  }
  const key = largest ? x : isFloatType(x.type) ? m.neg(x) : m.bitNot(x);
  // A leading axis of extent 1 keeps the result from having rank 0.
  const value = x.rank === 1 ? key.withRank(2).packed() : key.value;
  const index = x.emitter.emit('ARGMAX', { axis: x.rank === 1 ? 1 : key.position(axis), ...m.PROPAGATE }, [value]);
  return key.with(x.emitter.reshape(index, key.stored(x.shape.with(axis, 1))), INT32);
}

function argExtreme(largest: boolean): OnnxRule {
  return (call) => {
    const x = call.input(0);
    const axis = call.axis(x.rank, 0);
    const index = call.flag('select_last_index')
      ? m.add(m.neg(indexOfExtreme(move.reverse(x, axis), axis, largest)), x.shape[axis] - 1)
      : indexOfExtreme(x, axis, largest);
    return m.cast(call.flag('keepdims', true) ? index : move.removeAxes(index, [axis]), INT64);
  };
}

/** Before operator set 13, softmax and its kin worked on all the axes from `axis` on. */
function acrossClasses(apply: (x: ImportedTensor, axis: number) => ImportedTensor): OnnxRule {
  return (call) => {
    const x = call.input(0);
    const isModern = call.context.opset >= 13;
    const axis = call.axis(x.rank, isModern ? -1 : 1);
    const rows = isModern ? x : x.reshape([...x.shape.slice(0, axis), m.countOver(x, range(x.rank).slice(axis))]);
    return m.inFloat32(rows, (y) => apply(y, axis)).reshape(x.shape);
  };
}

export function softmax(x: ImportedTensor, axis: number): ImportedTensor {
  const weights = m.exp(m.sub(x, m.maxOver(x, [axis])));
  return m.mul(weights, m.elementwise('RECIPROCAL', {}, [m.sumOver(weights, [axis])]));
}

/** The sum of `exp(x)`, less 1. The ones that zeros give stay out of the sum, which would swallow small terms beside them. */
function excessOfExponentials(x: ImportedTensor, axes: readonly number[]): ImportedTensor {
  const isZero = m.cast(m.equal(x, 0), x.type);
  return m.add(m.sumOver(m.sub(m.exp(x), isZero), axes), m.sub(m.sumOver(isZero, axes), 1));
}

function logSoftmax(x: ImportedTensor, axis: number): ImportedTensor {
  const shifted = m.sub(x, m.maxOver(x, [axis]));
  return m.sub(shifted, log1p(excessOfExponentials(shifted, [axis])));
}

export const REDUCTION_RULES: OnnxRules = {
  ArgMax: argExtreme(true),
  ArgMin: argExtreme(false),
  CumProd: cumulative(m.mul, 1),
  CumSum: cumulative(m.add, 0),
  Hardmax: acrossClasses((x, axis) => m.cast(m.equal(indexOfExtreme(x, axis, true), move.positions(x, axis)), x.type)),
  LogSoftmax: acrossClasses(logSoftmax),
  ReduceL1: reduction(wide((x, axes) => m.sumOver(m.abs(x), axes))),
  ReduceL2: reduction(inFloat32((x, axes) => m.sqrt(m.sumOver(m.square(x), axes)))),
  ReduceLogSum: reduction(inFloat32((x, axes) => m.log(m.sumOver(x, axes)))),
  ReduceLogSumExp: reduction(inFloat32(logSumExp)),
  ReduceMax: reduction((x, axes) => (x.type === BOOL ? m.anyOver : m.maxOver)(x, axes)),
  ReduceMean: reduction(averageOver),
  ReduceMin: reduction((x, axes) => (x.type === BOOL ? m.allOver : m.minOver)(x, axes)),
  ReduceProd: reduction(wide(product)),
  ReduceSum: reduction(wide(m.sumOver)),
  ReduceSumSquare: reduction(wide((x, axes) => m.sumOver(m.square(x), axes))),
  Softmax: acrossClasses(softmax),
};
