/** A tensor that lies in the leading corner of a larger one, as padded data does. */
import { elementCount, packedStrides, type Shape } from '../base/shape.js';

/** A run of consecutive bytes to copy. It has the form of a `VkBufferCopy`. */
export interface CopyRegion {
  readonly srcOffset: number;
  readonly dstOffset: number;
  readonly size: number;
}

/** The runs that move a box of extents `box` from the corner of a tensor of shape `from` to that of one of shape `to`. */
export function regionsOf(box: Shape, from: Shape, to: Shape, elementBytes: number): CopyRegion[] {
  const [fromStrides, toStrides] = [from, to].map((shape) => packedStrides(shape, elementBytes));
  // Inside the last axis on which the shapes differ, everything is consecutive on both sides.
  const last = Math.max(
    box.findLastIndex((extent, axis) => extent !== from[axis] || extent !== to[axis]),
    0,
  );
  const size = box.length === 0 ? elementBytes : box[last] * fromStrides[last];
  const runs: CopyRegion[] = [];
  const visit = (axis: number, srcOffset: number, dstOffset: number): void => {
    if (axis >= last) return void runs.push({ srcOffset, dstOffset, size });
    for (let i = 0; i < box[axis]; i++)
      visit(axis + 1, srcOffset + i * fromStrides[axis], dstOffset + i * toStrides[axis]);
  };
  if (size > 0) visit(0, 0, 0);
  return runs;
}

export function copyRuns(runs: readonly CopyRegion[], source: Uint8Array, target: Uint8Array): Uint8Array {
  for (const { srcOffset, dstOffset, size } of runs)
    target.set(source.subarray(srcOffset, srcOffset + size), dstOffset);
  return target;
}

/** The packed bytes of the leading corner `box` of a tensor whose shape is `stored`. */
export function cornerOf(bytes: Uint8Array, stored: Shape, box: Shape): Uint8Array {
  const width = bytes.length / elementCount(stored);
  return copyRuns(regionsOf(box, stored, box, width), bytes, new Uint8Array(width * elementCount(box)));
}
