/**
 * How each kind of operator keeps padding from reaching a real element. Padding may hold anything, NaN included, so it
 * is replaced with SELECT and never multiplied away. A rule that cannot vouch for an operator throws `Unpaddable`.
 */
import { isInteger, type ElementType } from '../../base/element.js';
import { range } from '../../base/math.js';
import { elementCount, sameShape } from '../../base/shape.js';
import { identityOf } from '../../compiler/schedule/reduction.js';
import type { OperatorName } from '../../graph/attributes.js';
import { isArithmeticName } from '../../graph/idioms/arithmetic.js';
import type { Node, Value } from '../../graph/ir.js';
import { OPERATORS, type Category } from '../../graph/operators.js';
import { isPadded, need, withoutFills, type PaddedLayout } from './layout.js';
import type { Padded } from './padded-builder.js';
import type { PaddingStep } from './step.js';
import { padView } from './view-rules.js';

type PaddingRule<Op extends OperatorName = OperatorName> = (step: PaddingStep<Op>) => Padded[];
type Windowed = 'CONV2D' | 'CONV3D' | 'DEPTHWISE_CONV2D' | 'TRANSPOSE_CONV2D' | 'MAX_POOL2D' | 'AVG_POOL2D';

/** The value that a maximum or a minimum passes over. */
function neutral(element: ElementType, kind: 'max' | 'min', attributes: object): number {
  need(element !== 'fp8e4m3', 'the type has no infinity');
  return identityOf(kind, element, 'nanMode' in attributes && attributes.nanMode === 'ignore' ? 'ignore' : 'propagate');
}

const elementwise: PaddingRule = (step) => {
  const { op, inputs, outputs } = step.exact;
  step.sameBut();
  const data = op === 'RESCALE' || op === 'TABLE' ? [0] : step.operands;
  const axes = range(outputs[0].type.shape.length);
  const operands = step.aligned(
    data,
    axes.map((axis) => data.map(() => axis)),
  );
  const layout = axes.map((axis) => operands.map((x) => x.layout[axis]).find(({ length }) => length > 0) ?? []);
  const values = [
    ...operands.map(({ value }) => value),
    ...range(inputs.length)
      .slice(data.length)
      .map((i) => step.fixed(i)),
  ];
  return step.emit(values, layout).map((result) => withSoftmaxFill(step, operands, result));
};

/**
 * A softmax whose scores were masked with -∞ keeps its padding at -∞ and then at 0, so it needs no other mask, and the
 * compiler still sees a softmax. The exception is a row whose real results are NaN, which no padding can change.
 */
function withSoftmaxFill({ b, exact }: PaddingStep, [x, y]: readonly Padded[], result: Padded): Padded {
  const reduces = (op: 'REDUCE_MAX' | 'REDUCE_SUM', value: Value | undefined, axis: number): boolean => {
    const node = b.made(op, value);
    return node?.inputs[0] === x.value && node.attributes.axis === axis;
  };
  const isShifted = (value: Value | undefined): boolean =>
    b.made('REDUCE_MAX', b.made('SUB', value)?.inputs[1]) !== undefined;
  const next = (fill: number | undefined, axis: number): number | undefined => {
    if (exact.op === 'CAST') return fill === 0 ? 0 : undefined;
    if (exact.op === 'SUB') return fill === -Infinity && reduces('REDUCE_MAX', y.value, axis) ? fill : undefined;
    if (exact.op === 'EXP') return fill === -Infinity && isShifted(x.value) ? 0 : undefined;
    if (exact.op !== 'MUL' || fill !== 0 || !isShifted(b.made('EXP', x.value)?.inputs[0])) return undefined;
    return reduces('REDUCE_SUM', b.made('RECIPROCAL', y.value)?.inputs[0], axis) ? 0 : undefined;
  };
  const layout = result.layout.map((factors, axis) =>
    factors.map((factor, at) => ({ ...factor, fill: next(x.layout[axis][at]?.fill, axis) })),
  );
  return { ...result, layout };
}

const reduction: PaddingRule<'REDUCE_SUM' | 'REDUCE_MAX' | 'ARGMAX'> = (step) => {
  const { attributes, inputs } = step.exact;
  const [op, { axis }] = [step.exact.op as OperatorName, attributes];
  step.sameBut();
  const source = op === 'ARGMAX' ? step.b.compacted(step.operand(0), [axis]) : step.operand(0);
  const isExtremum = op === 'REDUCE_MIN' || op === 'REDUCE_MAX' || op === 'ARGMAX';
  const fill = isExtremum
    ? neutral(inputs[0].type.element, op === 'REDUCE_MIN' ? 'min' : 'max', attributes)
    : Number(op === 'REDUCE_PRODUCT' || op === 'REDUCE_ALL');
  const x = step.b.masked(source, [axis], fill);
  if (op === 'REDUCE_MAX') step.replace(0, x);
  return step.emit([x.value], op === 'ARGMAX' ? x.layout.toSpliced(axis, 1) : x.layout.with(axis, []));
};

const matmul: PaddingRule<'MATMUL'> = (step) => {
  step.sameBut();
  const { aZp, bZp } = step.exact.attributes;
  const [a, b] = step.aligned(
    [0, 1],
    [
      [0, 0],
      [2, 1],
    ],
  );
  const values = [step.b.masked(a, [2], aZp).value, step.b.masked(b, [1], bZp).value];
  return step.emit(values, [a.layout[0], a.layout[1], b.layout[2]]);
};

/** A window that passes the real end must find there what the operator's own padding would have given it. */
const windowed: PaddingRule<Windowed> = (step) => {
  const { op, attributes, inputs } = step.exact;
  const padOf = ({ attributes: own }: typeof step.exact): readonly number[] => ('pad' in own ? own.pad : own.outPad);
  const pad = padOf(step.exact);
  step.sameBut('pad', 'outPad');
  need(
    pad.every((amount, at) => at % 2 === 1 || amount === padOf(step.large)[at]),
    'the first window moves',
  );
  const spatial = range(pad.length / 2).map((at) => at + 1);
  const source = step.b.compacted(step.operand(0), spatial);
  const isPool = op === 'MAX_POOL2D' || op === 'AVG_POOL2D';
  need(isPool || !source.layout[spatial.length + 1].some(isPadded), 'the channels change');
  const largePad = padOf(step.large);
  // A padded window may or may not pass the end, by the input's parity. Masking either way lets both share a graph.
  const reaches = (axis: number): boolean => Math.max(pad[2 * axis - 1], largePad[2 * axis - 1], pad[2 * axis - 2]) > 0;
  const passed = spatial.filter((axis) => op === 'TRANSPOSE_CONV2D' || reaches(axis));
  const isCounted = passed.some((axis) => pad[2 * axis - 1] > 0 && source.layout[axis].some(isPadded));
  need(op !== 'AVG_POOL2D' || !isCounted, 'padding would be counted');
  const fill = 'inputZp' in attributes ? attributes.inputZp : neutral(inputs[0].type.element, 'max', attributes);
  const { value } = step.b.masked(source, passed, fill);
  const cut = (axis: number): number =>
    op !== 'TRANSPOSE_CONV2D' && spatial.includes(axis) ? Math.min(largePad[2 * axis - 1], 0) : 0;
  const kept = value.type.shape.map((extent, axis) => extent + cut(axis));
  const values = [
    step.b.slice(
      value,
      kept.map(() => 0),
      kept,
    ),
    ...step.operands.slice(1).map((i) => step.fixed(i)),
  ];
  const layout = source.layout.map((own, axis) =>
    axis === 0 || (isPool && !spatial.includes(axis)) ? own : step.leadingAxis(axis),
  );
  const uncut = op === 'TRANSPOSE_CONV2D' ? {} : { pad: largePad.map((amount) => Math.max(amount, 0)) };
  return step.emit(values, layout, { ...step.large.attributes, ...uncut });
};

/** A window that is as large as its input grows with it, and is a reduction. */
const pool: PaddingRule<'AVG_POOL2D' | 'MAX_POOL2D'> = (step) => {
  const { b, exact, large } = step;
  const isGlobal = ({ attributes, inputs }: typeof exact): boolean =>
    !attributes.pad.some(Boolean) && sameShape(attributes.kernel, inputs[0].type.shape.slice(1, 3));
  if (sameShape(exact.attributes.kernel, large.attributes.kernel) || !isGlobal(exact) || !isGlobal(large))
    return windowed(step as PaddingStep<Windowed>);
  const { element, shape } = large.inputs[0].type;
  const isMean = exact.op === 'AVG_POOL2D';
  need(!isMean || !isInteger(element), "an integer average has its count in TOSA's constants");
  const x = b.masked(step.operand(0), [1, 2], isMean ? 0 : neutral(element, 'max', exact.attributes));
  const rows = b.reshape(isMean ? b.cast(x.value, 'f32') : x.value, [shape[0], shape[1] * shape[2], shape[3]]);
  const type = { element: rows.type.element, shape: [shape[0], 1, shape[3]] };
  let result: Value;
  if (exact.op === 'MAX_POOL2D') {
    result = b.apply('REDUCE_MAX', { axis: 1, nanMode: exact.attributes.nanMode }, [rows], type);
  } else {
    const count = b.number(elementCount(exact.attributes.kernel), elementCount(large.attributes.kernel), 0);
    const operands = [b.apply('REDUCE_SUM', { axis: 1 }, [rows], type), b.reshape(b.cast(count, 'f32'), [1, 1, 1])];
    [result] = b.append({ op: 'DIVIDE', attributes: {}, inputs: operands, outputs: [{ type }] } as unknown as Node);
  }
  const value = b.reshape(b.cast(result, element), large.outputs[0].type.shape);
  return [{ value, layout: withoutFills(x.layout).with(1, []).with(2, []) }];
};

/** RESIZE repeats its last row and column, so where it would read past them the padding has to repeat them too. */
const resize: PaddingRule<'RESIZE'> = (step) => {
  const { b, exact } = step;
  const { scale, offset, mode } = exact.attributes;
  step.sameBut('border');
  let x = b.compacted(step.operand(0), [1, 2]);
  for (const axis of [1, 2].filter((each) => x.layout[each].some(isPadded))) {
    const [{ extent, capacity }] = x.layout[axis];
    const last =
      ((exact.outputs[0].type.shape[axis] - 1) * scale[2 * axis - 1] + offset[axis - 1]) / scale[2 * axis - 2];
    if (mode === 'nearest' && last < extent - 0.5) continue;
    const clamped = b.index('MINIMUM', b.positions(capacity), b.number(extent - 1, capacity - 1, axis));
    x = b.taken(x, axis, clamped, x.layout[axis]);
  }
  return step.emit([x.value], x.layout.with(1, step.leadingAxis(1)).with(2, step.leadingAxis(2)));
};

const gather: PaddingRule<'GATHER'> = (step) => {
  const [values, indices] = step.aligned([0, 1], [[0, 0]]);
  const rows = step.b.compacted(values, [1]);
  // TOSA leaves an index out of range undefined, even one whose result nothing uses.
  const valid = step.b.masked(indices, [0, 1], 0);
  return step.emit([rows.value, valid.value], [rows.layout[0], indices.layout[1], rows.layout[2]]);
};

/** Any other operator is the same in both graphs if its operands are. */
const unchanged: PaddingRule = (step) => {
  step.sameBut();
  const operands = step.operands.map((index) => step.operand(index));
  need(!operands.some(({ layout }) => layout.flat().some(isPadded)), `${step.exact.op} has no padded form`);
  const layout: PaddedLayout = step.exact.outputs[0].type.shape.map((_, axis) => step.leadingAxis(axis));
  return step.emit(
    operands.map(({ value }) => value),
    layout,
  );
};

const RULES: Readonly<Record<Category, (step: never) => Padded[]>> = {
  elementwise,
  view: padView,
  reduction,
  matmul,
  convolution: windowed,
  pool,
  resize,
  indexed: (step: PaddingStep) =>
    step.exact.op === 'GATHER' ? gather(step as PaddingStep<'GATHER'>) : unchanged(step),
  fft: unchanged,
  motion: unchanged,
};

export function padOperator(step: PaddingStep): Padded[] {
  return RULES[isArithmeticName(step.exact.op) ? 'elementwise' : OPERATORS[step.exact.op].category](step as never);
}
