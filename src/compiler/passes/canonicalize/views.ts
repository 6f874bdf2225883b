/** Rules that merge views, and move transpositions to where they cancel or cost nothing. */
import { elementCount, sameShape } from '../../../base/shape.js';
import { IDIOM_NAMES, IDIOMS } from '../../../graph/idioms/index.js';
import type { Value } from '../../../graph/ir.js';
import { OPERATOR_NAMES, OPERATORS } from '../../../graph/operators.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import { isWidening, movesInnermostAxis, type Operation } from '../../schedule/operation.js';
import type { Lowerer } from '../context.js';

export const ELEMENTWISE: readonly Operation['op'][] = [
  ...OPERATOR_NAMES.filter((op) => OPERATORS[op].category === 'elementwise'),
  ...IDIOM_NAMES.filter((op) => IDIOMS[op].category === 'elementwise'),
];

/** The operands of an elementwise node that broadcast against its result. Tables and scales do not. */
export function broadcastOperands(node: Operation): readonly Value[] {
  return node.op === 'TABLE' || node.op === 'RESCALE' ? node.inputs.slice(0, 1) : node.inputs;
}

/** The same elementwise operation on other operands, which have one rank. */
export function reapplied(b: Lowerer, node: Operation, operands: readonly Value[]): Value {
  const shape = operands[0].type.shape.map((_, axis) => Math.max(...operands.map(({ type }) => type.shape[axis])));
  const outputs = [{ type: { element: node.outputs[0].type.element, shape } }];
  return b.add({ ...node, inputs: [...operands, ...node.inputs.slice(operands.length)], outputs })[0];
}

function ignoresAxes(node: Operation): boolean {
  return ELEMENTWISE.includes(node.op) && !(node.op === 'RESCALE' && node.attributes.perChannel);
}

export const mergeViews = rule<Operation, 'RESHAPE' | 'TRANSPOSE' | 'SLICE' | 'TILE' | 'REVERSE' | 'PAD' | 'CONCAT'>(
  'merge views',
  ['RESHAPE', 'TRANSPOSE', 'SLICE', 'TILE', 'REVERSE', 'PAD', 'CONCAT'],
  (node, b) => {
    const [[x], { shape }] = [node.inputs, node.outputs[0].type];
    if (node.op === 'RESHAPE') return b.reshape(x, shape);
    if (node.op === 'TRANSPOSE') return b.transpose(x, node.attributes.perms);
    if (node.op === 'REVERSE') return b.reverse(x, node.attributes.axis);
    return sameShape(x.type.shape, shape) ? x : undefined;
  },
);

/** Work between a transposition and its inverse is done in the first one's layout, so that the two meet. */
const sinkTransposition = rule<Operation, Operation['op']>('sink a transposition', ELEMENTWISE, (node, b) => {
  const operands = broadcastOperands(node);
  const size = elementCount(node.outputs[0].type.shape);
  const full = operands.filter((x) => !b.isFixed(x) && elementCount(x.type.shape) === size);
  const first = b.made('TRANSPOSE', full[0]);
  if (!first || !movesInnermostAxis(first) || !ignoresAxes(node)) return undefined;
  const { perms } = first.attributes;
  if (!full.every((x) => sameShape(b.made('TRANSPOSE', x)?.attributes.perms ?? [], perms))) return undefined;
  const inverse = perms.map((_, axis) => perms.indexOf(axis));
  return b.transpose(
    reapplied(
      b,
      node,
      operands.map((x) => b.transpose(x, inverse)),
    ),
    perms,
  );
});

/** Weights are transposed before they are decoded, while they are still narrow. */
const raiseTransposition = rule<Operation, 'TRANSPOSE'>('raise a transposition', ['TRANSPOSE'], (node, b) => {
  const source = b.producerOf(node.inputs[0]);
  if (!source || !b.isFixed(node.inputs[0]) || !ignoresAxes(source)) return undefined;
  return reapplied(
    b,
    source,
    broadcastOperands(source).map((x) => b.transpose(x, node.attributes.perms)),
  );
});

const undoWidening = rule<Operation, 'CAST'>('undo a widening', ['CAST'], ({ inputs: [wide], outputs }, b) => {
  const first = b.made('CAST', wide);
  return first && isWidening(first) && first.inputs[0].type.element === outputs[0].type.element
    ? first.inputs[0]
    : undefined;
});

/** Casts of different reshapes of one tensor become one. */
const raiseCast = rule<Operation, 'CAST'>('raise a cast', ['CAST'], (node, b) => {
  const [x] = b.made('RESHAPE', node.inputs[0])?.inputs ?? [];
  return x && isWidening(node) ? b.reshape(reapplied(b, node, [x]), node.outputs[0].type.shape) : undefined;
});

export const VIEW_RULES: readonly Rule<Operation>[] = [
  mergeViews,
  sinkTransposition,
  raiseTransposition,
  undoWidening,
  raiseCast,
];
