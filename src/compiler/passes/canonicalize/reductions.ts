/** Rules that take out needless reductions. */
import { aroundAxis } from '../../../base/shape.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { Operation } from '../../schedule/operation.js';

const reduceOne = rule<Operation, 'REDUCE_SUM' | 'REDUCE_MAX' | 'REDUCE_MIN'>(
  'reduce one element',
  ['REDUCE_SUM', 'REDUCE_MAX', 'REDUCE_MIN'],
  ({ inputs: [x], attributes }) => (x.type.shape[attributes.axis] === 1 ? x : undefined),
);

/** TensorFlow Lite sums over several axes one after the other. Neighbouring ones are a single axis. */
const joinSums = rule<Operation, 'REDUCE_SUM'>('join sums', ['REDUCE_SUM'], (node, b) => {
  const [partial] = node.inputs;
  const source = b.made('RESHAPE', partial)?.inputs[0] ?? partial;
  const first = b.usesOf(partial) === 1 && b.usesOf(source) === 1 ? b.made('REDUCE_SUM', source) : undefined;
  if (!first) return undefined;
  const [outer, length, inner] = aroundAxis(first.inputs[0].type.shape, first.attributes.axis);
  const [before, count, after] = aroundAxis(partial.type.shape, node.attributes.axis);
  if (before !== outer && after !== inner) return undefined;
  const type = { element: partial.type.element, shape: [before, 1, before === outer ? after : inner] };
  const terms = b.reshape(first.inputs[0], type.shape.with(1, length * count));
  return b.reshape(b.apply('REDUCE_SUM', { axis: 1 }, [terms], type), node.outputs[0].type.shape);
});

export const REDUCTION_RULES: readonly Rule<Operation>[] = [reduceOne, joinSums];
