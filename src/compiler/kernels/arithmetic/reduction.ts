/** How reductions and pools combine lanes. Each rule is associative, so a kernel may fold in any order. */
import type { ElementType } from '../../../base/element.js';
import type { NanMode } from '../../../graph/attributes.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { identityOf, type ReductionKind } from '../../schedule/reduction.js';
import { extremum } from './extrema.js';
import { constantLane } from './formats.js';
import type { Lane, KernelScope } from './lane.js';
import { addWide, fromLane, toLane } from './wide.js';

export interface Reducer {
  readonly identity: Lane;
  combine(a: Lane, b: Lane): Lane;
}

export function reducer(
  scope: KernelScope,
  kind: ReductionKind,
  element: ElementType,
  nanMode: NanMode = 'propagate',
): Reducer {
  const rule = <T extends Lane['type']>(combine: (a: SpirvExpr<T>, b: SpirvExpr<T>) => Lane): Reducer => ({
    identity: constantLane(scope, element, identityOf(kind, element, nanMode)),
    combine: (a, b) => combine(a as SpirvExpr<T>, b as SpirvExpr<T>),
  });
  switch (kind) {
    case 'sum':
      if (element === 'i48') return rule<'u32x2'>((a, b) => toLane(addWide(fromLane(a), fromLane(b))));
      return rule<'f32'>((a, b) => a.add(b));
    case 'product':
      return rule<'f32'>((a, b) => a.mul(b));
    case 'max':
    case 'min':
      return rule<'f32'>((a, b) => extremum(scope, kind, a, b, nanMode));
    case 'all':
      return rule<'bool'>((a, b) => a.and(b));
    case 'any':
      return rule<'bool'>((a, b) => a.or(b));
  }
}
