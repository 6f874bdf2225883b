import { expect, test } from 'vitest';
import { loadModel } from '../../../src/index.js';
import { encodeModel, type NodeSpec, TYPE } from './encode.js';
import { scalar } from './models.js';

/** PyTorch's `angle` of what `first` makes of some numbers. */
function angles(first: NodeSpec, dims: number[], values: number[]) {
  const source = encodeModel({
    inputs: { signal: { dims } },
    weights: { re: scalar(0, TYPE.int64), im: scalar(1, TYPE.int64), zero: scalar(0), pi: scalar(Math.PI) },
    nodes: [
      first,
      ['Gather', 'z re', 'x', { axis: 2 }],
      ['Gather', 'z im', 'y', { axis: 2 }],
      ['Div', 'y x', 'slope'],
      ['Atan', 'slope', 'a'],
      ['Add', 'a pi', 'above'],
      ['Sub', 'a pi', 'below'],
      ['Greater', 'y zero', 'isUpper'],
      ['Where', 'isUpper above below', 'turned'],
      ['Less', 'x zero', 'isLeft'],
      ['Where', 'isLeft turned a', 'angle'],
    ],
    outputs: ['angle'],
  });
  using model = loadModel(source, { device: 'reference' });
  return Array.from(model.runSync([values]).angle.data, (angle) => Math.round((4 * Number(angle)) / Math.PI) + 0);
}

test('a real bin of a spectrum has the angle that PyTorch gives it', () => {
  expect(angles(['DFT', 'signal', 'z', { axis: 1 }], [1, 3, 1], [-2, 0, -1])[0]).toBe(4);
  expect(angles(['DFT', 'signal', 'z', { axis: 1 }], [1, 3, 1], [0, 0, 0])).toEqual([0, 0, 0]);
});

test("in a transform of a power of two, the first bin has ONNX Runtime's angle", () => {
  expect(angles(['DFT', 'signal', 'z', { axis: 1 }], [1, 4, 1], [-2, 0, 0, -1])[0]).toBe(-4);
});

test('any other number has the angle that the file spells', () => {
  expect(angles(['Identity', 'signal', 'z'], [1, 2, 2], [-1, 0, 0, 0])).toEqual([-4, NaN]);
});
