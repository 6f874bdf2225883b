/** Lowers a graph to the operations that kernels exist for. */
import { FixedValues } from '../../../graph/dataflow.js';
import { IDIOM_NAMES, IDIOMS, spellingRule } from '../../../graph/idioms/index.js';
import { Rewriter } from '../../../graph/rewrite.js';
import type { LoweredGraph, Operation } from '../../schedule/operation.js';
import { joinSlices } from '../canonicalize/concats.js';
import { mergeViews } from '../canonicalize/views.js';
import { allows, type PassContext } from '../context.js';
import { convolutionRules } from './convolution.js';
import { groupRule } from './groups.js';
import { momentRules } from './moments.js';
import { reductionRules } from './reduction.js';
import { siblingRules } from './siblings.js';

export function lower(source: LoweredGraph, context: PassContext): LoweredGraph {
  // Weights come first, so that a rule may join those of products that it has not reached yet.
  const fixed = new FixedValues(source.nodes);
  const [early, late] = [true, false].map((wanted) =>
    source.nodes.filter((node) => fixed.has(node.outputs[0]) === wanted),
  );
  const graph = { ...source, nodes: [...early, ...late] };
  const b: Rewriter<Operation> = new Rewriter(
    [
      ...(allows(context, 'siblings') ? siblingRules(graph, fixed, context) : []),
      groupRule(context),
      // An idiom that no rule took, and that no kernel computes in place, is spelled out again.
      ...IDIOM_NAMES.filter((op) => IDIOMS[op].category === 'other').map(spellingRule<Operation>),
      ...convolutionRules(context),
      ...(context.disabled.has('fusion') ? [] : momentRules(graph)),
      ...reductionRules(context),
      mergeViews,
      joinSlices,
    ],
    context.applied,
  );
  const { inputs, outputs } = b.run(graph);
  // A copy gives every output a value of its own, which depends on no other use; fusion then removes it again.
  return b.finish(
    inputs,
    outputs.map((output) => b.copy(output)),
  );
}
