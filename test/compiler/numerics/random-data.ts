/** Random shapes and tensor contents. */
import {
  integerRange,
  isFloat,
  type ElementType,
  type FloatType,
  type IntegerType,
} from '../../../src/base/element.js';
import { decodeFloat, largestFinite, smallestNormal } from '../../../src/base/float.js';
import { range } from '../../../src/base/math.js';
import { elementCount, type Shape } from '../../../src/base/shape.js';
import type { Random } from '../../support/random.js';

/**
 * - `whole`: small whole numbers, whose float sums are exact.
 * - `plain`: the whole range of 8- and 16-bit integers, and moderate values of wider types.
 * - `extreme`: any bit pattern, often a limit, a zero, an infinity or NaN.
 */
export type DataStyle = 'whole' | 'plain' | 'extreme';

/** Odd sizes, and those on either side of a vector or a matrix tile. */
const CHANNELS = [1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 16, 17, 24, 32, 33, 48, 64];
const EXTENTS = [1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 19];
const MOST_ELEMENTS = 3000;

export function randomChannels(random: Random): number {
  return random.pick(CHANNELS);
}

export function randomShape(random: Random, rank: number): Shape {
  const extent = (axis: number) => {
    if (axis === rank - 1) return rank === 1 ? random.between(1, 700) : randomChannels(random);
    return axis === 0 && rank > 2 ? random.pick([1, 1, 2, 3]) : random.pick(EXTENTS);
  };
  const shape = range(rank).map(extent);
  return elementCount(shape) <= MOST_ELEMENTS ? shape : randomShape(random, rank);
}

/** A shape of the given rank with `count` elements. */
export function randomFactors(random: Random, count: number, rank: number): Shape {
  const shape = new Array<number>(rank).fill(1);
  for (let rest = count, prime = 2; rest > 1; prime++) {
    for (; rest % prime === 0; rest /= prime) shape[Math.max(random.below(rank), random.below(rank))] *= prime;
  }
  return shape;
}

export function shuffled(random: Random, count: number): number[] {
  const keys = range(count).map(() => random.float());
  return range(count).sort((a, b) => keys[a] - keys[b]);
}

function randomFloat(random: Random, element: FloatType, style: DataStyle): number {
  if (style === 'whole') return random.between(-3, 3);
  const sign = random.pick([-1, 1]);
  if (style === 'plain') return sign * 2 * random.float();
  const tiny = smallestNormal(element);
  const specials = [0, 0.5, 1, 1.5, 2.5, Infinity, NaN, tiny, tiny / 2, largestFinite(element)];
  if (random.chance(0.15)) return sign * random.pick(specials);
  return random.chance(0.3) ? decodeFloat(element, random.uint32()) : sign * 2 ** (random.float() * 16 - 9);
}

function randomInteger(random: Random, element: IntegerType, style: DataStyle): number {
  const [low, high] = integerRange(element);
  if (style === 'whole') return random.between(-3, 3);
  // TOSA leaves -8 out of i4.
  if (element === 'i4') return random.between(-7, 7);
  if (style === 'plain') return random.between(Math.max(low, -50_000), Math.min(high, 50_000));
  if (random.chance(0.2)) return random.pick([low, low + 1, -1, 0, 1, high]);
  return Math.floor(random.between(low, high) / 2 ** (random.chance(0.5) ? 0 : random.below(Math.log2(-low))));
}

export function randomValue(random: Random, element: ElementType, style: DataStyle): number {
  if (element === 'bool') return random.below(2);
  return isFloat(element) ? randomFloat(random, element, style) : randomInteger(random, element, style);
}
