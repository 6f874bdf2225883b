/** What every pass may consult. */
import type { Rewriter } from '../../graph/rewrite.js';
import type { Machine } from '../schedule/machine.js';
import type { Operation } from '../schedule/operation.js';
import type { TileChooser } from './tile/choose.js';

/** The names that `SCORIA_DISABLE` takes. `chains` covers `blocks`, and `fusion` covers `chains`, `prologues` and `siblings` too. */
export const OPTIMIZATIONS = ['fusion', 'chains', 'blocks', 'prologues', 'siblings', 'folding', 'waves'] as const;
export type Optimization = (typeof OPTIMIZATIONS)[number];

export interface PassContext {
  readonly machine: Machine;
  readonly disabled: ReadonlySet<Optimization>;
  readonly tiles: TileChooser;
  /** The choices of a tuning table. */
  readonly tuned: ReadonlyMap<string, string>;
  /** Counts the uses of each rule, for dumps. */
  readonly applied?: Map<string, number>;
}

export type Lowerer = Rewriter<Operation>;

/** Kernels of several stages pay only on a GPU, where a dispatch is dear and shared memory is fast. */
export function allows({ machine, disabled }: PassContext, what: 'chains' | 'prologues' | 'siblings'): boolean {
  return machine.style === 'gpu' && !disabled.has('fusion') && !disabled.has(what);
}
