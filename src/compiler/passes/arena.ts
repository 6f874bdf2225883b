/** Gives each intermediate an offset in session memory. Two share bytes only if they are never live together. */
import { roundUp } from '../../base/math.js';

export const ARENA_ALIGNMENT = 128;
/** Placing the largest first packs best, but takes quadratic time. */
const MOST_FOR_LARGEST_FIRST = 400;

/** Live from the wave that first writes it to the one that last reads it. */
export interface Lifetime {
  readonly size: number;
  readonly first: number;
  readonly last: number;
}

export interface Arena {
  readonly offsets: readonly number[];
  readonly size: number;
}

export type ArenaPlanner = 'linear' | 'best-fit' | 'smallest';

interface Block extends Lifetime {
  readonly offset: number;
}

/** The start of the smallest gap that holds `size` between blocks sorted by offset, or else their end. */
function bestGap(neighbours: readonly Block[], size: number): number {
  let [end, best, bestRoom] = [0, -1, Infinity];
  for (const block of neighbours) {
    const room = block.offset - end;
    if (room >= size && room < bestRoom) [best, bestRoom] = [end, room];
    end = Math.max(end, block.offset + block.size);
  }
  return best < 0 ? end : best;
}

function place(lifetimes: readonly Lifetime[], by: 'time' | 'size'): Arena {
  const order = lifetimes.map((_, index) => index);
  const bySize = (a: number, b: number): number => lifetimes[b].size - lifetimes[a].size;
  order.sort(by === 'size' ? bySize : (a, b) => lifetimes[a].first - lifetimes[b].first || bySize(a, b));
  const offsets = new Array<number>(lifetimes.length);
  let placed: Block[] = [];
  let [size, wave] = [0, 0];
  for (const index of order) {
    const next = lifetimes[index];
    if (by === 'time' && next.first > wave) placed = placed.filter((block) => block.last >= (wave = next.first));
    const neighbours =
      by === 'time' ? placed : placed.filter(({ first, last }) => first <= next.last && next.first <= last);
    // Searching among thousands of live blocks would cost more than it can save.
    const offset = neighbours.length > MOST_FOR_LARGEST_FIRST ? size : bestGap(neighbours, next.size);
    const before = offset === size ? -1 : placed.findIndex((block) => block.offset > offset);
    placed.splice(before < 0 ? placed.length : before, 0, { ...next, offset });
    offsets[index] = offset;
    size = Math.max(size, offset + next.size);
  }
  return { offsets, size };
}

export function planArena(needs: readonly Lifetime[], planner: ArenaPlanner = 'smallest'): Arena {
  const lifetimes = needs.map((need) => ({ ...need, size: roundUp(need.size, ARENA_ALIGNMENT) }));
  if (planner === 'linear') {
    let size = 0;
    return { offsets: lifetimes.map((lifetime) => (size += lifetime.size) - lifetime.size), size };
  }
  const inTime = place(lifetimes, 'time');
  if (planner === 'best-fit' || lifetimes.length > MOST_FOR_LARGEST_FIRST) return inTime;
  const largestFirst = place(lifetimes, 'size');
  return largestFirst.size < inTime.size ? largestFirst : inTime;
}
