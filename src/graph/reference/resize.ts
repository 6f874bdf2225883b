/** RESIZE. Integer bilinear results stay scaled by both numerators. */
import { isFloat } from '../../base/element.js';
import { range } from '../../base/math.js';
import type { Resize } from '../attributes.js';
import { outputType, zeros, type Evaluator } from './evaluator.js';
import { clamp } from './scalar.js';

interface Sample {
  readonly coordinate: number;
  readonly weight: number;
}

/** The input coordinates that one output coordinate blends: one for nearest, two for bilinear. */
function samples(resize: Resize, axis: number, position: number, extent: number, normalized: boolean): Sample[] {
  const numerator = resize.scale[2 * axis];
  const scaled = position * resize.scale[2 * axis + 1] + resize.offset[axis];
  const whole = Math.floor(scaled / numerator);
  const remainder = scaled - whole * numerator;
  const [before, after] = [whole, whole + 1].map((coordinate) => clamp(coordinate, 0, extent - 1));
  if (resize.mode === 'nearest') return [{ coordinate: 2 * remainder >= numerator ? after : before, weight: 1 }];
  const divisor = normalized ? numerator : 1;
  return [
    { coordinate: before, weight: (numerator - remainder) / divisor },
    { coordinate: after, weight: remainder / divisor },
  ];
}

export const resize: Evaluator<'RESIZE'> = (node, [{ element, shape, values }]) => {
  const [batches, height, width, channels] = shape;
  const output = outputType(node).shape;
  const [rows, columns] = range(2).map((axis) =>
    range(output[axis + 1]).map((at) => samples(node.attributes, axis, at, shape[axis + 1], isFloat(element))),
  );
  // Negative zero is the one start that leaves the sign of a lone zero sample as it is.
  const result = zeros(output).fill(-0);
  let target = 0;
  const blendPixel = (batch: number, row: readonly Sample[], column: readonly Sample[]): void => {
    for (const y of row) {
      for (const x of column) {
        const source = ((batch * height + y.coordinate) * width + x.coordinate) * channels;
        for (let c = 0; c < channels; c++) result[target + c] += values[source + c] * y.weight * x.weight;
      }
    }
    target += channels;
  };
  for (const batch of range(batches)) {
    for (const row of rows) for (const column of columns) blendPixel(batch, row, column);
  }
  return [result];
};
