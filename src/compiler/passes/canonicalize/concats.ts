/** Rules that turn a CONCAT into something that needs no copy. */
import { sameShape } from '../../../base/shape.js';
import { joinRuns, MOST_RUNS, REMAP, runsInParts } from '../../../graph/idioms/remap.js';
import type { Node, Value } from '../../../graph/ir.js';
import { formatAttributes } from '../../../graph/print.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { Operation } from '../../schedule/operation.js';
import type { Lowerer } from '../context.js';
import { joinRescales, stackRows } from '../joining.js';
import { reapplied } from './views.js';

/** Exporters pad by reflection one line at a time. */
export const joinSlices = rule<Operation, 'CONCAT'>(
  'join slices',
  ['CONCAT'],
  ({ inputs, attributes: { axis } }, b) => {
    const found = runsInParts(b, inputs, axis);
    const runs = found && joinRuns(found.runs);
    const isShorter = runs && runs.length < inputs.length && runs.length <= MOST_RUNS;
    return isShorter && runs.every(({ step }) => Math.abs(step) <= 1)
      ? REMAP.spell(b, [found.whole], { axis, runs })
      : undefined;
  },
);

/** A dense block joins all its layers so far, again and again. Each join extends the last, which then lies inside it. */
function extendConcat(): Rule<Operation> {
  const latest = new Map<Value, { readonly node: Node<'CONCAT'>; readonly whole: Value }>();
  return rule<Operation, 'CONCAT'>('extend a concatenation', ['CONCAT'], (node, b) => {
    const { inputs, attributes } = node;
    const before = latest.get(inputs[0]);
    const count = before?.node.inputs.length ?? 0;
    const extendsIt =
      before?.node.attributes.axis === attributes.axis &&
      count < inputs.length &&
      before.node.inputs.every((part, i) => part === inputs[i]);
    const whole = extendsIt ? b.concat([before.whole, ...inputs.slice(count)], attributes.axis) : node.outputs[0];
    latest.set(inputs[0], { node, whole });
    return whole;
  });
}

/** The producers of the parts, if they are one operation and nothing else needs their results. */
function commonProducers(b: Lowerer, parts: readonly Value[]): Operation[] | undefined {
  const nodes = parts.map((part) => b.producerOf(part));
  const areAlike = nodes.every((node, i) => node && node.op === nodes[0]!.op && b.usesOf(parts[i]) === 1);
  return areAlike ? (nodes as Operation[]) : undefined;
}

function isGroupOfConvolution(b: Lowerer, value: Value): boolean {
  const node = b.producerOf(value);
  if (node?.op === 'RESCALE' || node?.op === 'CLAMP' || node?.op === 'CAST')
    return isGroupOfConvolution(b, node.inputs[0]);
  return node?.op === 'CONV2D' && b.made('SLICE', node.inputs[0]) !== undefined;
}

/** Quantized exports finish each group of a convolution apart. Finishing them together uncovers the grouped convolution. */
const finishGroupsTogether = rule<Operation, 'CONCAT'>(
  'finish groups together',
  ['CONCAT'],
  ({ inputs, attributes: { axis } }, b) => {
    const nodes =
      axis === 3 && inputs.every((part) => isGroupOfConvolution(b, part)) ? commonProducers(b, inputs) : undefined;
    if (!nodes || nodes[0].op === 'CONV2D') return undefined;
    const operands = nodes.map((node) => node.inputs[0]);
    if (operands.some(({ type }) => type.element !== operands[0].type.element)) return undefined;
    if (nodes[0].op === 'RESCALE') return joinRescales(b, nodes as Node<'RESCALE'>[], b.concat(operands, axis));
    const areEqual = nodes.every(
      ({ attributes }) => formatAttributes(attributes) === formatAttributes(nodes[0].attributes),
    );
    return areEqual ? reapplied(b, nodes[0], [b.concat(operands, axis)]) : undefined;
  },
);

const stackConstants = rule<Operation, 'CONCAT'>('stack constants', ['CONCAT'], ({ inputs, attributes, outputs }, b) =>
  attributes.axis === 0 &&
  inputs.every(({ constant }) => constant) &&
  !sameShape(inputs[0].type.shape, outputs[0].type.shape)
    ? stackRows(b, inputs)
    : undefined,
);

export function concatRules(): Rule<Operation>[] {
  return [joinSlices, stackConstants, finishGroupsTogether, extendConcat()];
}
