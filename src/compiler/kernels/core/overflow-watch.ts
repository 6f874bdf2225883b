/**
 * Notes, like a processor's overflow flag, that a kernel has rounded a number to f16 which f16 cannot hold. Each thread
 * keeps the worst that it has seen in a register, and touches memory only if that is too much.
 */
import { HALF_OVERFLOW } from '../../../base/float.js';
import { Glsl } from '../../../spirv/generated/grammar.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SpirvVariable } from '../../../spirv/shader/memory.js';
import { isLiteral, literalValue } from '../../../graph/node-builder.js';
import type { Group, TensorRoute } from '../../schedule/group.js';
import type { HalfWatch, KernelScope, Lane } from '../arithmetic/lane.js';
import { Bundle } from './bundle.js';
import { StoredTensor } from './stored-tensor.js';

const INFINITY_BITS = 0x7f800000;

/** Whether a group's infinities are likely to be a mask's, which are no news. Those of a product's sums are. */
function expectsInfinities({ stages }: Group): boolean {
  const operands = stages.flatMap(({ nodes }) => nodes.flatMap(({ inputs }) => inputs));
  const isInfinite = operands.some((value) => isLiteral(value) && !Number.isFinite(literalValue(value)));
  return isInfinite || !stages.some(({ kind }) => kind === 'product');
}

export class OverflowWatch implements HalfWatch {
  private readonly peak: SpirvVariable<'f32'>;
  private readonly ignoresInfinities: boolean;
  private readonly isSetUp: boolean;
  /** The ids of the lanes that f16 is known to hold. */
  private readonly held = new Set<number>();
  private isUsed = false;

  /** `flags` has two words: one for a finite number that was too large, and one for an infinity. */
  constructor(
    private readonly scope: KernelScope,
    group: Group,
    private readonly flags: TensorRoute,
  ) {
    this.peak = scope.shader.variable(scope.shader.constant('f32', 0));
    this.ignoresInfinities = expectsInfinities(group);
    this.isSetUp = group.constant;
  }

  pass(lane: SpirvExpr<'f32'>): SpirvExpr<'f32'> {
    if (this.held.has(lane.id)) return lane;
    const size = lane.abs();
    const counted = this.ignoresInfinities ? size.as('u32').lt(INFINITY_BITS).select(size, 0) : size;
    // Set-up has no descriptors, so there a weight becomes NaN, which clamps and sigmoids pass on.
    if (this.isSetUp) return counted.ge(HALF_OVERFLOW).select(lane.emitter.constant('f32', NaN), lane);
    this.isUsed = true;
    this.peak.set(lane.emitter.glsl(Glsl.NMax, 'f32', this.peak.get().id, counted.id));
    return lane;
  }

  bounded<L extends Lane>(lane: L, sources: readonly Lane[]): L {
    const isHeld = ({ type, id, constant }: Lane): boolean =>
      type !== 'f32' || constant !== undefined || this.held.has(id);
    if (sources.every(isHeld)) this.held.add(lane.id);
    return lane;
  }

  /** What `work` rounds counts only where `active` holds. Elsewhere a thread may be computing on leftovers. */
  onlyWhere<T>(active: SpirvExpr<'bool'> | undefined, work: () => T): T {
    if (!active) return work();
    const before = this.peak.get();
    const result = work();
    this.peak.set(active.select(this.peak.get(), before));
    return result;
  }

  /** Ends the kernel. Threads that raise a flag all write the same word. */
  report(): void {
    if (!this.isUsed) return;
    const { scope } = this;
    const peak = this.peak.get();
    scope.shader.if(peak.ge(HALF_OVERFLOW), () => {
      const flag = Index.of(peak.as('u32').eq(INFINITY_BITS).to('i32'), 2);
      new StoredTensor(scope, this.flags).store([flag], Bundle.filled(scope, 'i32', 1, 1));
    });
  }
}
