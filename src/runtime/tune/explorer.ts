/**
 * Proposes tilings for one product, and learns from their times. It first tries tilings from all over the space that
 * the cost model thinks well of, and then more and more the neighbours of the fastest.
 */
import { range } from '../../base/math.js';
import { estimateCycles } from '../../compiler/passes/tile/cost.js';
import { type Candidate, laddersFor, movesOn, tryTiling } from '../../compiler/passes/tile/space.js';
import type { Machine } from '../../compiler/schedule/machine.js';
import { formatTiling, parseTiling } from '../../compiler/schedule/spelling.js';
import type { ProductShape } from '../../compiler/schedule/product-shape.js';
import { isStaged, type TiledProduct, type Tiling } from '../../compiler/schedule/tiling.js';

const RANDOM_DRAWS = 400;
const NEIGHBOUR_DRAWS = 3;
/** Times are noisy, so the search goes on from a few of the fastest. */
const LEADERS = 3;
/** After this many tries, half of the proposals are neighbours. */
const EXPLORING_TRIES = 12;

function pick<T>(items: readonly T[]): T {
  return items[Math.floor(Math.random() * items.length)];
}

export class Explorer {
  private readonly times = new Map<string, number>();

  constructor(
    private readonly shape: ProductShape,
    private readonly machine: Machine,
  ) {}

  report(choice: string, ms: number): void {
    this.times.set(choice, Math.min(ms, this.times.get(choice) ?? ms));
  }

  /** The tilings that were tried, the fastest first. */
  ranking(): string[] {
    return [...this.times].sort(([, a], [, b]) => a - b).map(([choice]) => choice);
  }

  /** An untried tiling, or else the fastest. At least one time must have been reported. */
  propose(): string {
    const ranking = this.ranking();
    const leader = parseTiling(pick(ranking.slice(0, LEADERS)))!;
    const ladders = laddersFor(leader.engine, this.shape);
    const neighbours = this.untried(movesOn<Tiling>(ladders).flatMap((move) => move(leader) ?? []));
    const explores = neighbours.length === 0 || Math.random() < EXPLORING_TRIES / (EXPLORING_TRIES + ranking.length);
    const anyTiling = (): Tiling => ({
      ...leader,
      ...Object.fromEntries(Object.entries(ladders).map(([key, ladder]) => [key, pick<unknown>(ladder)])),
    });
    const drawn = explores
      ? this.untried(range(RANDOM_DRAWS).map(anyTiling))
      : range(NEIGHBOUR_DRAWS).map(() => pick(neighbours));
    const [best] = drawn.map((tiled) => ({ tiled, cycles: this.estimate(tiled) })).sort((a, b) => a.cycles - b.cycles);
    return best ? formatTiling(best.tiled.tiling) : ranking[0];
  }

  private untried(tilings: readonly Tiling[]): TiledProduct[] {
    return tilings.flatMap((tiling) =>
      this.times.has(formatTiling(tiling)) ? [] : (tryTiling(this.shape, tiling, this.machine) ?? []),
    );
  }

  private estimate(tiled: TiledProduct): number {
    return isStaged(tiled) ? estimateCycles(tiled as Candidate, this.machine) : 0;
  }
}
