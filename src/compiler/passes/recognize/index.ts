/** Replaces the spellings of idioms, and of attention, by single operations. */
import { IDIOM_NAMES, recognitionRule } from '../../../graph/idioms/index.js';
import { rewrite } from '../../../graph/rewrite.js';
import type { LoweredGraph, Operation } from '../../schedule/operation.js';
import { allows, type PassContext } from '../context.js';
import { attentionRule } from './attention.js';

export function recognize(graph: LoweredGraph, context: PassContext): LoweredGraph {
  const attention = allows(context, 'chains') ? [attentionRule(context.machine.device)] : [];
  return rewrite(graph, [...IDIOM_NAMES.map(recognitionRule<Operation>), ...attention], context.applied);
}
