import { expect, test } from 'vitest';
import { tensorOf } from '../../src/base/elements.js';
import { range } from '../../src/base/math.js';
import { drawTensor } from '../../src/host/images/drawing.js';

const input = { width: 2, height: 2, channels: 3, layout: 'nchw', bits: 8, least: -1 } as const;
const signed = { mean: [127.5], scale: [1 / 127.5] };

function draw(element, shape, values, options = {}) {
  const { raster, ...rest } = drawTensor(tensorOf(element, shape, values), { input, mapping: signed, ...options });
  return { ...rest, samples: [...raster.samples] };
}

test("a picture has the input's mapping undone", () => {
  const { kind, samples } = draw(
    'f32',
    [1, 3, 2, 2],
    range(12).map((at) => (at < 4 ? -1 : at < 8 ? 0.2 : 1.1)),
  );
  expect([kind, samples.slice(0, 3)]).toEqual(['picture', [0, 153, 255]]);
});

test.for([{}, { mapping: { scale: [1] } }, { input: { ...input, channels: 1 } }])(
  'a mask has not, with %j',
  (options) => {
    expect(draw('f32', [1, 1, 2, 2], [0, 0.2, 0.6, 1], options)).toEqual({ kind: 'mask', samples: [0, 51, 153, 255] });
  },
);

test('depth is spread over the greys', () => {
  expect(draw('f32', [1, 2, 2], [2.5, 4.5, 12.5, Infinity])).toEqual({
    kind: 'range',
    range: [2.5, 12.5],
    samples: [0, 51, 255, 255],
  });
});

test('classes get colours, from their numbers or from their scores', () => {
  const indices = [0, 1, 4, 4];
  const scores = range(5).flatMap((channel) => indices.map((index) => (index === channel ? 3 : -1)));
  for (const { samples, classes } of [draw('i32', [1, 2, 2], indices), draw('f32', [1, 5, 2, 2], scores)]) {
    expect(samples).toEqual([0, 0, 0, 128, 0, 0, 0, 0, 128, 0, 0, 128]);
    expect(classes![0]).toEqual({ index: 4, colour: '#000080', share: 0.5 });
  }
});

test('the kind can be named', () => {
  expect(draw('f32', [1, 3, 2, 2], range(12), { kind: 'classes' }).classes).toEqual([
    { index: 2, colour: '#008000', share: 1 },
  ]);
});
