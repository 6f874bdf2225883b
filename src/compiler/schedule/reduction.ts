/** The kinds of fold, for the passes that pad a reduction and the kernels that start one. */
import { type ElementType, integerRange, isInteger } from '../../base/element.js';
import type { NanMode } from '../../graph/attributes.js';
import type { ReductionNode } from './operation.js';

export type ReductionKind = 'sum' | 'product' | 'max' | 'min' | 'all' | 'any';

export const REDUCTION_KINDS: Readonly<Record<ReductionNode['op'], ReductionKind>> = {
  REDUCE_ALL: 'all',
  REDUCE_ANY: 'any',
  REDUCE_MAX: 'max',
  REDUCE_MIN: 'min',
  REDUCE_PRODUCT: 'product',
  REDUCE_SUM: 'sum',
};

/** An element that does not change the result. */
export function identityOf(kind: ReductionKind, element: ElementType, nanMode: NanMode = 'propagate'): number {
  if (kind !== 'max' && kind !== 'min') return kind === 'product' || kind === 'all' ? 1 : 0;
  if (isInteger(element)) return integerRange(element)[kind === 'max' ? 0 : 1];
  if (nanMode === 'ignore') return NaN;
  return kind === 'max' ? -Infinity : Infinity;
}
