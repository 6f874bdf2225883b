import { expect, test } from 'vitest';
import { range } from '../../../src/base/math.js';
import { Fixture } from '../numerics/fixture.js';
import { expectExact, expectValues, SCHEDULES } from '../numerics/on-device.js';
import { PLAIN_WINDOW, randomMotionGraph } from './motion-cases.js';

const VARIANTS = [...SCHEDULES, { settings: { SCORIA_MASK: 'all' } }];

test.each(range(6))('random operators %i equal the reference', (seed) => {
  expectExact(...randomMotionGraph(seed), [VARIANTS[seed % VARIANTS.length]]);
});

test.each([
  ['spiral', [-1, 1, 0, 1, 1, 1, 1, 0, 1, -1, 0, -1, -1, -1, -1, 0]],
  ['raster', [-1, -1, 0, -1, 1, -1, -1, 0, 1, 0, -1, 1, 0, 1, 1, 1]],
] as const)('a %s search keeps its first minimum', (searchPattern, order) => {
  // In plane p, the centre and the first p neighbours in the expected order mismatch, and all the others tie.
  const spoiled = (plane: number, pixel: number) =>
    pixel === 4 || range(plane).some((i) => 3 * (order[2 * i + 1] + 1) + order[2 * i] + 1 === pixel);
  const g = new Fixture();
  const search = g.given('i8', [1, 8, 3, 3], (i) => (spoiled(Math.floor(i / 9), i % 9) ? 0 : 200));
  const window = { ...PLAIN_WINDOW, inputStrides: [3, 3], padding: [-1, -1], searchPattern };
  expectValues(...g.returning(...g.apply('MIN_SAD', [g.given('i8', [1, 8, 3, 3], 200), search], window)), [...order]);
});

test('a search longer than one thread may run is shared out, and its cost wraps', () => {
  const g = new Fixture();
  const images = [255, (i: number) => i % 7].map((contents) => g.given('i8', [1, 1, 384, 2], contents));
  const window = { kernelSizes: [300, 1], inputStrides: [12, 1], windowOffsets: [22, 22] };
  const results = g.apply('MIN_SAD_COST', images, { ...PLAIN_WINDOW, ...window, searchPattern: 'spiral' });
  expectExact(...g.returning(...results), [SCHEDULES[1]]);
});

test('they sit between other operators', () => {
  const g = new Fixture();
  const frames = g.transpose(g.given('i8', [2, 9, 7, 2]), [0, 3, 1, 2]);
  const [template, search] = [0, 1].map((frame) => g.slice(frames, [frame, 0, 0, 0], [1, 2, 9, 7]));
  const window = { ...PLAIN_WINDOW, kernelSizes: [3, 3], searchPattern: 'spiral' } as const;
  const [vectors] = g.apply('MIN_SAD_COST', [g.clamp(template, -50, 50), search], window);
  const [, costs] = g.apply('MIN_SAD_COST', [search, g.fixed('i8', [1, 2, 9, 7])], window);
  expectExact(...g.returning(g.concat([vectors, template], 3), g.cast(costs, 'i32')), [SCHEDULES[0]]);
});

test('a spiral with a negative radius is refused', () => {
  const g = new Fixture();
  const image = g.input('i8', [1, 1, 4, 4]);
  const window = { ...PLAIN_WINDOW, windowOffsets: [-1, 0], searchPattern: 'spiral' } as const;
  expect(() => g.apply('MIN_SAD', [image, image], window)).toThrow(/radius/);
});
