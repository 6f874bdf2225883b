import { expect, test } from 'vitest';
import { importModel } from '../../../src/formats/convert/import.js';
import { encodeModel } from './encode.js';

test('a broadcast has the same operators at every length, so that the lengths can share a graph', () => {
  const model = encodeModel({
    inputs: { entry: { dims: [1, 1, 3, 8] }, mask: { dims: [1, 1, 'length', 1] } },
    weights: {},
    nodes: [
      ['Transpose', 'entry', 'heads', { perm: [0, 2, 1, 3] }],
      ['Mul', 'mask heads', 'y'],
    ],
    outputs: ['y'],
  });
  const operatorsAt = (length: number) =>
    importModel(model, { inputShapes: new Map([['mask', [1, 1, length, 1]]]) }).nodes.map(({ op }) => op);
  expect(operatorsAt(5)).toEqual(operatorsAt(256));
});
