/**
 * Operators whose results have as many elements as their data says. They take only constants. A staged run applies them
 * on the host, to what the graph before them gave.
 */
import { range } from '../../../base/math.js';
import { packedStrides } from '../../../base/shape.js';
import { type Call, check, type OnnxRules, resolveAxis } from '../call.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { INT32, INT64 } from '../types.js';

const f32 = Math.fround;

function nonZeroPositions(values: Float64Array): number[] {
  const found: number[] = [];
  for (let at = 0; at < values.length; at++) if (values[at] !== 0) found.push(at);
  return found;
}

function nonZero(call: Call): ImportedTensor {
  const x = call.input(0);
  const found = nonZeroPositions(call.known(0));
  const coordinates = new Float64Array(x.rank * found.length);
  packedStrides(x.shape).forEach((stride, axis) =>
    found.forEach((at, i) => (coordinates[axis * found.length + i] = Math.floor(at / stride) % x.shape[axis])),
  );
  return x.like([x.rank, found.length], coordinates, INT64);
}

/** Input 1 has the positions, as NonZero gives them. */
function compressAt(call: Call): ImportedTensor {
  const x = call.attribute('axis') ? call.input(0) : call.input(0).reshape([call.input(0).size]);
  const [axis, positions] = [call.axis(x.rank, 0), call.input(1)];
  return move.gather(x, axis, move.resolveIndices(positions.reshape([positions.size]), x.shape[axis]));
}

function compress(call: Call): ImportedTensor {
  const found = nonZeroPositions(call.known(1));
  return compressAt(call.on([call.input(0), call.input(0).like([found.length], found, INT32)]));
}

/** The low and high edge along each axis. */
type Box = readonly number[];

function boxAt(boxes: Float64Array, index: number, isCentred: boolean): Box {
  const [a, b, c, d] = boxes.subarray(4 * index, 4 * index + 4);
  if (isCentred) return [a - c / 2, a + c / 2, b - d / 2, b + d / 2].map(f32);
  return [Math.min(a, c), Math.max(a, c), Math.min(b, d), Math.max(b, d)];
}

/** Intersection over union. It is rounded as f32 would, since an overlap is often exactly at the threshold. */
function overlap(a: Box, b: Box): number {
  const shared = (low: number): number => f32(Math.min(a[low + 1], b[low + 1]) - Math.max(a[low], b[low]));
  if (shared(0) <= 0 || shared(2) <= 0) return 0;
  const area = (box: Box): number => f32(f32(box[1] - box[0]) * f32(box[3] - box[2]));
  const common = f32(shared(0) * shared(2));
  return f32(common / f32(f32(area(a) + area(b)) - common));
}

function nonMaxSuppression(call: Call): ImportedTensor {
  const [x, y] = [call.input(0), call.input(1)];
  const [images, classes, count] = y.shape;
  check(y.rank === 3 && `${x.shape}` === `${[images, count, 4]}`, `the boxes ${x} do not suit the scores ${y}`);
  const [boxes, scores] = [call.known(0), call.known(1)];
  const [most, mostOverlap, leastScore] = [0, 0, undefined].map((fallback, at) =>
    call.inputs[2 + at]?.size ? call.constant(2 + at)[0] : fallback,
  ) as [number, number, number?];
  check(mostOverlap >= 0 && mostOverlap <= 1, `iou_threshold is ${mostOverlap}, and must be from 0 to 1`);
  const isCentred = call.flag('center_point_box');
  const chosen: number[] = [];
  for (const row of range(images * classes)) {
    const [image, own] = [Math.floor(row / classes), scores.subarray(row * count, (row + 1) * count)];
    const candidates = range(count).filter((at) => leastScore === undefined || own[at] > leastScore);
    const kept: Box[] = [];
    for (const at of candidates.sort((a, b) => own[b] - own[a])) {
      if (kept.length >= most) break;
      const box = boxAt(boxes, image * count + at, isCentred);
      if (kept.some((other) => overlap(box, other) > mostOverlap)) continue;
      kept.push(box);
      chosen.push(image, row % classes, at);
    }
  }
  return x.like([chosen.length / 3, 3], chosen, INT64);
}

export const SELECTION_RULES: OnnxRules = {
  Compress: compress,
  NonMaxSuppression: nonMaxSuppression,
  NonZero: nonZero,
  'scoria.CompressAt': compressAt,
  'scoria.MoveAxis': (call) => {
    const x = call.input(0);
    return move.moveAxis(x, resolveAxis(call.number('from'), x.rank), resolveAxis(call.number('to'), x.rank));
  },
};
