/** Gathers and scatters. TOSA indexes along one axis only, so the others become row numbers of a flattened tensor. */
import { UnsupportedError } from '../../../base/errors.js';
import { range } from '../../../base/math.js';
import { elementCount, packedStrides, type Shape } from '../../../base/shape.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { BOOL, INT32, INT8, isFloatType } from '../types.js';

/** Row numbers into a tensor whose first `axes` axes are flattened to one. */
interface Rows {
  readonly numbers: ImportedTensor;
  readonly axes: number;
}

function rowsOf(coordinates: readonly ImportedTensor[], shape: Shape): Rows {
  const strides = packedStrides(shape.slice(0, coordinates.length));
  const terms = coordinates.map((coordinate, axis) => m.mul(coordinate, strides[axis]));
  return { numbers: terms.reduce((a, b) => m.add(a, b)), axes: coordinates.length };
}

/** Each index replaces one coordinate of its own position. */
function elementRows(call: Call): Rows {
  const [x, indices] = [call.input(0), call.input(1)];
  const along = call.axis(x.rank, 0);
  const fits = indices.shape.every((extent, axis) => axis === along || extent <= x.shape[axis]);
  check(indices.rank === x.rank && fits, `the indices ${indices} do not fit ${x}`);
  const coordinates = x.shape.map((extent, axis) =>
    axis === along ? move.resolveIndices(indices, extent) : move.positions(indices, axis),
  );
  return rowsOf(coordinates, x.shape);
}

/** The last axis of the indices holds coordinates, which follow those of the shared batch axes. */
function tupleRows(call: Call): Rows {
  const [x, indices] = [call.input(0), call.input(1)];
  const [batchAxes, last] = [call.number('batch_dims', 0), indices.rank - 1];
  const batchFits = batchAxes >= 0 && batchAxes <= last && Number.isInteger(batchAxes);
  const length = indices.shape[last];
  check(batchFits && length >= 1 && batchAxes + length <= x.rank, `the indices ${indices} do not fit ${x}`);
  const given = move.splitEvenly(indices, last, length).map((part) => move.removeAxes(part, [last]));
  const coordinates = [
    ...range(batchAxes).map((axis) => move.positions(given[0], axis)),
    ...given.map((coordinate, i) => move.resolveIndices(coordinate, x.shape[batchAxes + i])),
  ];
  return rowsOf(coordinates, x.shape);
}

function gatherRows(x: ImportedTensor, { numbers, axes }: Rows): ImportedTensor {
  return move.gather(x.reshape([elementCount(x.shape.slice(0, axes)), ...x.shape.slice(axes)]), 0, numbers);
}

const COMBINERS = { add: m.add, mul: m.mul, max: m.max, min: m.min, mean: m.add };

/** A combining scatter takes an operator for each update, since TOSA leaves the order of repeated indices open. */
const MAX_COMBINED_UPDATES = 1024;

function scatterRows(call: Call, { numbers, axes }: Rows): ImportedTensor {
  const [x, given] = [call.input(0), call.input(2)];
  if (numbers.size === 0 || x.size === 0) return x;
  const rowSize = elementCount(x.shape.slice(axes));
  const carrier = x.type === BOOL ? INT8 : x.type;
  let table = m.cast(x, carrier).reshape([1, x.size / rowSize, rowSize]);
  const rows = numbers.reshape([1, numbers.size]);
  const updates = m.cast(given, carrier).reshape([1, numbers.size, rowSize]);
  const scatter = (...operands: ImportedTensor[]): ImportedTensor => {
    const values = operands.map((operand) => operand.packed());
    return table.with(x.emitter.emit('SCATTER', {}, values), carrier, range(3));
  };

  const reduction = call.choice('reduction', ['none', 'add', 'mul', 'max', 'min', 'mean']);
  if (reduction === 'none') return m.cast(scatter(table, rows, updates), x.type).reshape(x.shape);
  if (numbers.size > MAX_COMBINED_UPDATES) {
    throw new UnsupportedError(`a reduction over more than ${MAX_COMBINED_UPDATES} updates`);
  }
  for (const index of range(numbers.size)) {
    const [row, update] = [rows, updates].map((all) => move.sliceAxis(all, 1, index, 1));
    table = scatter(table, row, COMBINERS[reduction](move.gather(table, 1, row.reshape([1])), update));
  }
  return m.cast(reduction === 'mean' ? meanOfUpdates(table, rows) : table, x.type).reshape(x.shape);
}

/** Divides each row's sum by its count of updates, and one for what it held before. Integers round down. */
function meanOfUpdates(sums: ImportedTensor, rows: ImportedTensor): ImportedTensor {
  const hits = m.equal(move.positions(sums, 1), rows.withRank(3));
  const counts = m.cast(m.add(m.sumOver(m.cast(hits, INT32), [2]), 1), sums.type);
  const mean = m.div(sums, counts);
  return isFloatType(sums.type) ? mean : m.select(m.greater(m.mul(mean, counts), sums), m.sub(mean, 1), mean);
}

function gather(call: Call): ImportedTensor {
  const x = call.input(0);
  const axis = call.axis(x.rank, 0);
  return move.gather(x, axis, move.resolveIndices(call.input(1), x.shape[axis]));
}

function oneHot(call: Call): ImportedTensor {
  const [indices, depth] = [m.cast(call.input(0), INT32), Math.trunc(call.constant(1)[0])];
  const axis = call.axis(indices.rank + 1, -1);
  const wanted = m.select(m.less(indices, 0), m.add(indices, depth), indices);
  const classes = move.constantVector(indices, INT32, depth, (index) => index).along(axis, indices.rank + 1);
  const [off, on] = move.splitEvenly(call.input(2).reshape([2]), 0, 2);
  return m.select(m.equal(wanted.reshape(indices.shape.toSpliced(axis, 0, 1)), classes), on, off);
}

export const INDEXING_RULES: OnnxRules = {
  Gather: gather,
  GatherElements: (call) => gatherRows(call.input(0), elementRows(call)),
  GatherND: (call) => gatherRows(call.input(0), tupleRows(call)),
  OneHot: oneHot,
  Scatter: (call) => scatterRows(call, elementRows(call)),
  ScatterElements: (call) => scatterRows(call, elementRows(call)),
  ScatterND: (call) => scatterRows(call, tupleRows(call)),
};
