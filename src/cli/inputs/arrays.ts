/** Arrays as inputs: their shapes, and the types of raw files. */
import { ScoriaError } from '../../base/errors.js';
import { DYNAMIC, elementCount, formatShape, sameShape, type Shape } from '../../base/shape.js';
import { NPY_TYPES, type NpyArray, type NpyType, npyTypeOf } from '../../formats/npy/array.js';
import { rawArray } from '../../host/array-file.js';
import type { DeclaredInput } from './declared.js';

/** The array's shape as the input needs it, if only a batch axis of one is missing or extra. */
export function withBatchAxis(shape: Shape, declared: Shape): Shape {
  if (shape.length === declared.length - 1 && [1, DYNAMIC].includes(declared[0])) return [1, ...shape];
  return shape.length === declared.length + 1 && shape[0] === 1 ? shape.slice(1) : shape;
}

export function suitsShape(shape: Shape, declared: Shape): boolean {
  return sameShape(
    shape,
    declared.map((extent, axis) => (extent === DYNAMIC ? shape[axis] : extent)),
  );
}

/** A raw file has the input's own type and shape. ONNX's int64 inputs are i32 here, so their size tells which it holds. */
export function rawInput(bytes: Uint8Array, input: DeclaredInput, given: NpyType | undefined): NpyArray {
  const { name, shape, element = 'i8', unsigned } = input;
  const free = shape?.filter((extent) => extent === DYNAMIC).length;
  if (!shape || free! > 1 || (free === 1 && element === 'i32' && !given)) {
    throw new ScoriaError(`a raw file does not tell the shape of the input ${name}: give --input-shape`);
  }
  const count = elementCount(shape.filter((extent) => extent !== DYNAMIC));
  const dtype = given ?? (element === 'i32' && bytes.length === 8 * count ? 'int64' : npyTypeOf(element, unsigned));
  const size = count * NPY_TYPES[dtype].bytes;
  if (free === 0 ? bytes.length !== size : bytes.length % size !== 0 || bytes.length === 0) {
    const needed = `${dtype}${formatShape(shape)}, takes ${free ? 'a multiple of ' : ''}${size}`;
    throw new ScoriaError(
      `it has ${bytes.length} bytes, but the input ${name}, ${needed} (--bin-dtype names another type)`,
    );
  }
  return {
    ...rawArray(bytes, dtype),
    shape: shape.map((extent) => (extent === DYNAMIC ? bytes.length / size : extent)),
  };
}
