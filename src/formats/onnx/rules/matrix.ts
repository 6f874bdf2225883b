/** Matrix products. One with constant weights becomes a 1×1 convolution, whose weights the compiler repacks. */
import { UnsupportedError } from '../../../base/errors.js';
import { range } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { type DataType, FLOAT, INT32, isFloatType } from '../types.js';
import { addRule } from './elementwise.js';
import { biasValue, dotProductAttributes, type Factors, type ProductSpec, resultType } from './product.js';

function dense(factors: Factors): ImportedTensor {
  const { x, weight } = factors;
  const [[depth, features], last] = [weight.shape, x.rank - 1];
  // Rows may come in any order, so only the last axis has to be last.
  const order = [...x.order.filter((axis) => axis !== last), last];
  const rows = x.emitter.reshape(x.arranged(order), [x.size / depth, 1, 1, depth]);
  const filters = x.emitter.reshape(weight.arranged([1, 0]), [features, 1, 1, depth]);
  const attributes = { pad: [0, 0, 0, 0], stride: [1, 1], dilation: [1, 1], ...dotProductAttributes(factors) };
  const y = x.emitter.emit('CONV2D', attributes, [rows, filters, biasValue(factors)]);
  const stored = order.map((axis) => (axis === last ? features : x.shape[axis]));
  return x.with(x.emitter.reshape(y, stored), resultType(factors), order);
}

function batched({ x: a, weight: b, inputZp = 0, weightZp = 0 }: Factors, type: DataType): ImportedTensor {
  const batch = m.broadcastShapes(a.shape.slice(0, -2), b.shape.slice(0, -2));
  const [[rows, depth], columns] = [a.shape.slice(-2), b.shape[b.rank - 1]];
  const shape = [...batch, rows, columns];
  if (a.size * b.size === 0) return move.expand(a.like([], [0], type), shape);
  // One right-hand matrix serves all the batches as more rows.
  const batches = b.size === depth * columns ? 1 : elementCount(batch);
  const stack = (x: ImportedTensor, width: number): ImportedTensor => {
    const full = batches === 1 ? x : move.expand(x, [...batch, 1, 1]);
    return full.reshape([batches, full.size / batches / width, width]);
  };
  if (a.type.element === 'i32') {
    // MATMUL takes no i32.
    const [left, right] = [stack(a, depth), stack(b, columns)];
    const terms = m.mul(left.reshape([...left.shape, 1]), right.reshape([batches, 1, depth, columns]));
    return m.sumOver(terms, [2]).reshape(shape);
  }
  const operands = [stack(a, depth).packed(), stack(b, columns).packed()];
  const y = a.emitter.emit('MATMUL', { aZp: inputZp, bZp: weightZp }, operands);
  const product = a.with(y, isFloatType(a.type) ? FLOAT : INT32, range(3));
  return m.cast(product, type).reshape(shape);
}

/** NumPy's matmul, plus the bias. */
export function matmul(factors: Factors, type: DataType = resultType(factors)): ImportedTensor {
  const { x, weight, bias } = factors;
  check(x.rank >= 1 && weight.rank >= 1, 'a scalar is not a matrix');
  if (weight.rank === 1) {
    const y = matmul({ ...factors, weight: weight.reshape([weight.size, 1]) }, type);
    return move.removeAxes(y, [y.rank - 1]);
  }
  if (x.rank === 1) {
    const y = matmul({ ...factors, x: x.withRank(2) }, type);
    return move.removeAxes(y, [y.rank - 2]);
  }
  check(x.shape.at(-1) === weight.shape.at(-2), `${x} and ${weight} cannot be multiplied`);
  const isFixed = weight.emitter.isFixed(weight.value);
  const isDense = isFixed && weight.rank === 2 && x.type.element !== 'i32' && x.size * weight.size > 0;
  if (isDense) return m.cast(dense(factors), type);
  const y = batched(factors, type);
  return bias ? m.add(y, bias) : y;
}

export const MATRIX_PRODUCT: ProductSpec = {
  multiply: (_, factors) => matmul(factors),
  weightAxis: (_, weight) => (weight.rank > 1 ? weight.rank - 1 : undefined),
  outputAxis: (y) => y.rank - 1,
};

/** Gemm without its `alpha` and `beta`. */
export const GEMM: ProductSpec = {
  multiply(call, factors) {
    const orient = (x: ImportedTensor, flag: string): ImportedTensor =>
      call.flag(flag) && x.rank > 1 ? x.transpose([...range(x.rank - 2), x.rank - 1, x.rank - 2]) : x;
    check(factors.weight.rank === 2, `${factors.weight} is not a matrix`);
    return matmul({ ...factors, x: orient(factors.x, 'transA'), weight: orient(factors.weight, 'transB') });
  },
  weightAxis: (call) => (call.flag('transB') ? 0 : 1),
  outputAxis: (y) => y.rank - 1,
};

/** Whether `x` varies along its last axis only. */
export function isRow(x: ImportedTensor): boolean {
  return x.size === (x.shape.at(-1) ?? 1);
}

function gemm(call: Call): ImportedTensor {
  const scaled = (x: ImportedTensor, name: string): ImportedTensor =>
    call.number(name, 1) === 1 ? x : m.mul(x, call.number(name));
  const factors = { x: call.input(0), weight: scaled(call.input(1), 'alpha') };
  const addend = call.inputs[2] && call.number('beta', 1) !== 0 ? scaled(call.inputs[2], 'beta') : undefined;
  if (!addend || isRow(addend)) return GEMM.multiply(call, { ...factors, bias: addend });
  return m.add(GEMM.multiply(call, factors), addend);
}

/** Exporters write a linear layer as MatMul and Add. The pair becomes one convolution with a bias. */
function add(call: Call): ImportedTensor | readonly ImportedTensor[] {
  const operands = [call.input(0), call.input(1)];
  for (const [y, bias] of [operands, operands.toReversed()]) {
    if (y.source?.op !== 'MatMul' || call.flag('broadcast')) continue;
    const [x, weight] = y.source.allInputs();
    const suits = bias.isConstant && isRow(bias) && bias.rank <= y.rank && bias.size === y.shape.at(-1);
    if (suits && weight.isConstant && weight.rank === 2) return matmul({ x, weight, bias: bias.reshape([bias.size]) });
  }
  return addRule(call);
}

/** Undoes a Mul by a constant that is near enough to 1 not to decide an overflow. */
function withoutFactor(y: ImportedTensor): [ImportedTensor, number] {
  const [x, scale] = y.source?.op === 'Mul' && y.type === FLOAT ? y.source.allInputs() : [];
  const factor = scale && scale.rank <= x.rank ? scale.scalar() : undefined;
  const isMild = factor !== undefined && Math.abs(Math.log2(Math.abs(factor))) <= 4;
  return isMild ? [x, factor] : [y, 1];
}

/** PyTorch scales both queries and keys before their product. One scaling after it fuses, and saves two kernels. */
function scaledMatmul(call: Call): ImportedTensor {
  if (call.input(1).isConstant) return matmul({ x: call.input(0), weight: call.input(1) });
  const [[x, left], [weight, right]] = [call.input(0), call.input(1)].map(withoutFactor);
  return left * right === 1 ? matmul({ x, weight }) : m.mul(matmul({ x, weight }), left * right);
}

/** A tensor with a letter for each axis. */
interface Labelled {
  readonly x: ImportedTensor;
  readonly labels: readonly string[];
}

/** Axes under an ellipsis are labelled by their distance from its end, so that they broadcast. */
function label(term: string, rank: number): string[] {
  const [head, tail] = term.split('...');
  const hidden = tail === undefined ? 0 : Math.max(rank - head.length - tail.length, 0);
  return [...head, ...range(hidden).map((i) => `.${hidden - i}`), ...(tail ?? '')];
}

/** Takes the diagonal of axes with one label, and sums away those whose label is not `needed`. */
function simplify({ x, labels }: Labelled, needed: readonly string[]): Labelled {
  const repeat = labels.findIndex((each, axis) => labels.indexOf(each) < axis);
  const axis = repeat >= 0 ? repeat : labels.findIndex((each) => !needed.includes(each));
  if (axis < 0) return { x, labels };
  const first = labels.indexOf(labels[axis]);
  const terms = first === axis ? x : m.select(m.equal(move.positions(x, first), move.positions(x, axis)), x, 0);
  return simplify({ x: move.removeAxes(m.sumOver(terms, [axis]), [axis]), labels: labels.toSpliced(axis, 1) }, needed);
}

function inOrder({ x, labels }: Labelled, wanted: readonly string[]): ImportedTensor {
  return x.transpose(wanted.map((each) => labels.indexOf(each)));
}

function contract(left: Labelled, right: Labelled, needed: readonly string[]): Labelled {
  const [a, b] = [simplify(left, [...needed, ...right.labels]), simplify(right, [...needed, ...left.labels])];
  const shared = a.labels.filter((each) => b.labels.includes(each));
  const batch = shared.filter((each) => needed.includes(each));
  const summed = shared.filter((each) => !needed.includes(each));
  const [rows, columns] = [a, b].map(({ labels }) => labels.filter((each) => !shared.includes(each)));
  const extents = ({ x, labels }: Labelled, of: readonly string[]): number[] =>
    of.map((each) => x.shape[labels.indexOf(each)]);
  const matrices = (operand: Labelled, ...groups: string[][]): ImportedTensor =>
    inOrder(operand, [...batch, ...groups.flat()]).reshape([
      ...extents(operand, batch),
      ...groups.map((group) => elementCount(extents(operand, group))),
    ]);
  const y = matmul({ x: matrices(a, rows, summed), weight: matrices(b, summed, columns) });
  const shape = [...y.shape.slice(0, -2), ...extents(a, rows), ...extents(b, columns)];
  return { x: y.reshape(shape), labels: [...batch, ...rows, ...columns] };
}

function einsum(call: Call): ImportedTensor {
  const equation = (call.text('equation') ?? '').replaceAll(' ', '');
  if (!/^[a-zA-Z.,]{0,256}(->[a-zA-Z.]{0,16})?$/.test(equation))
    throw new UnsupportedError('the equation is malformed');
  const [inputSide, outputSide] = equation.split('->');
  const operands = inputSide.split(',').map((term, index): Labelled => {
    const x = call.input(index);
    check(label(term, x.rank).length === x.rank, `the term ${term} does not suit ${x}`);
    return { x, labels: label(term, x.rank) };
  });
  const all = operands.flatMap(({ labels }) => labels);
  const hidden = [...new Set(all.filter((each) => each.length > 1))].sort().reverse();
  const once = all.filter((each) => each.length === 1 && all.indexOf(each) === all.lastIndexOf(each)).sort();
  const [head, tail] = outputSide?.split('...') ?? ['', once.join('')];
  const output = [...head, ...(tail === undefined ? [] : [...hidden, ...tail])];
  const result = operands.reduce((left, right, index) =>
    contract(left, right, [...output, ...operands.slice(index + 1).flatMap(({ labels }) => labels)]),
  );
  return inOrder(simplify(result, output), output);
}

export const MATRIX_RULES: OnnxRules = {
  Add: add,
  Einsum: einsum,
  Gemm: gemm,
  MatMul: scaledMatmul,
};
