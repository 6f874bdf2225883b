/** Seeded graphs of Motion Engine operators. */
import { range } from '../../../src/base/math.js';
import type { BlockMatch } from '../../../src/graph/attributes.js';
import { Fixture } from '../numerics/fixture.js';
import { Random } from '../../support/random.js';

export const PLAIN_WINDOW: BlockMatch = {
  kernelSizes: [1, 1],
  searchWindowSizes: [3, 3],
  inputStrides: [1, 1],
  windowStrides: [1, 1],
  windowOffsets: [1, 1],
  padding: [0, 0],
};

/** MIN_SAD, MIN_SAD_COST and RAW_SAD on one pair of images, each with a window of its own. */
export function randomMotionGraph(seed: number) {
  const random = new Random(seed);
  const pair = (low: number, high: number) => range(2).map(() => random.between(low, high));
  const sizes = () => pair(1, random.chance(0.25) ? 12 : 5);
  const window = (): BlockMatch => ({
    kernelSizes: sizes(),
    searchWindowSizes: sizes(),
    inputStrides: pair(1, 4),
    windowStrides: pair(1, 3),
    windowOffsets: pair(0, 5),
    padding: pair(0, 3),
  });
  const search = () => ({ ...window(), searchPattern: random.pick(['raster', 'spiral'] as const) });

  const g = new Fixture();
  const [planes, size] = [pair(1, 2), pair(4, 21)];
  // With few grey levels, many candidates tie.
  const levels = random.pick([[0, 1], [0, 128, 255], range(256)]);
  const images = [size, random.chance(0.3) ? pair(4, 21) : size].map((sides) =>
    g.given('i8', [...planes, ...sides], () => random.pick(levels)),
  );
  return g.returning(
    ...g.apply('MIN_SAD', images, search()),
    ...g.apply('MIN_SAD_COST', images, search()),
    ...g.apply('RAW_SAD', images, window(), { element: random.pick(['i16', 'i16', 'i8'] as const) }),
  );
}
