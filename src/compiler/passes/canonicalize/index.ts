/** Brings the spellings of different exporters to one form, and takes out what costs work and changes nothing. */
import { foldConstants } from '../../../graph/fold.js';
import { recognizeIdioms } from '../../../graph/idioms/index.js';
import type { Graph } from '../../../graph/ir.js';
import { rewrite } from '../../../graph/rewrite.js';
import type { LoweredGraph, Operation } from '../../schedule/operation.js';
import { allows, type PassContext } from '../context.js';
import { plainShapeOf } from '../lower/convolution.js';
import { sumOfProductsRule } from './sums.js';
import { widenBias } from './biases.js';
import { byteTableRule } from './byte-tables.js';
import { concatRules } from './concats.js';
import { REDUCTION_RULES } from './reductions.js';
import { VIEW_RULES } from './views.js';

/** Larger constants are left to set-up kernels, as byte loops are slow in the layer's JavaScript. */
const MOST_FOLDED_ELEMENTS = 256;

export function canonicalize(graph: Graph, context: PassContext): LoweredGraph {
  const { disabled, applied, tiles } = context;
  // Folding and the rules would take exact spellings apart, so those are set aside first.
  const kept = recognizeIdioms<Operation>(graph, undefined, applied);
  const folded = foldConstants(kept, { maxElements: disabled.has('folding') ? 0 : MOST_FOLDED_ELEMENTS });
  const rules = [
    ...VIEW_RULES,
    ...REDUCTION_RULES,
    ...concatRules(),
    ...(disabled.has('fusion') ? [] : [byteTableRule(), widenBias]),
  ];
  if (allows(context, 'siblings')) rules.push(sumOfProductsRule((node) => tiles.isTuned(plainShapeOf(node))));
  return rewrite(folded, rules, applied);
}
