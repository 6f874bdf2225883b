/** Replaces the spellings of idioms, and of attention, by single operations. */
import { IDIOM_NAMES, recognitionRule } from '../../../graph/idioms/index.js';
import { rewrite } from '../../../graph/rewrite.js';
import type { LoweredGraph, Operation } from '../../schedule/operation.js';
import { mergeViews } from '../canonicalize/views.js';
import type { PassContext } from '../context.js';
import { attentionRule } from './attention.js';

export function recognize(source: LoweredGraph, context: PassContext): LoweredGraph {
  const graph = rewrite(source, IDIOM_NAMES.map(recognitionRule<Operation>), context.applied);
  const isDisabled = context.disabled.has('fusion') || context.disabled.has('chains');
  if (isDisabled || !graph.nodes.some(({ op }) => op === 'MATMUL')) return graph;
  // Attention counts the uses of values, so it needs a walk of its own, without those inside the idioms' spellings.
  return rewrite(graph, [attentionRule(context), mergeViews], context.applied);
}
