/** Middlebury's `.flo` files: "PIEH", the width and the height, then an (x, y) pair of floats for each position. */
import { viewOf } from '../../base/byte-source.js';
import { decodeElements, encodeElements } from '../../base/elements.js';
import { FormatError } from '../../base/errors.js';

export interface VectorField {
  readonly width: number;
  readonly height: number;
  /** x and y in turn, row by row. */
  readonly vectors: Float32Array;
}

const MAGIC = 0x48454950;
const HEADER_BYTES = 12;
const VECTOR_BYTES = 8;

export function isFlo(file: Uint8Array): boolean {
  return file.length >= 4 && viewOf(file).getUint32(0, true) === MAGIC;
}

/** The header must account for the file's length exactly, so it cannot ask for more memory than the file takes. */
export function readFlo(file: Uint8Array): VectorField {
  if (!isFlo(file) || file.length < HEADER_BYTES) throw new FormatError('not a .flo file');
  const [width, height] = [4, 8].map((at) => viewOf(file).getInt32(at, true));
  if (width < 1 || height < 1 || file.length !== HEADER_BYTES + width * height * VECTOR_BYTES) {
    throw new FormatError(`a .flo file of ${file.length} bytes cannot hold ${width}x${height} vectors`);
  }
  return { width, height, vectors: Float32Array.from(decodeElements('f32', file.subarray(HEADER_BYTES))) };
}

export function writeFlo({ width, height, vectors }: VectorField): Uint8Array {
  const file = new Uint8Array(HEADER_BYTES + width * height * VECTOR_BYTES);
  file.set(encodeElements('i32', [MAGIC, width, height]));
  file.set(encodeElements('f32', vectors), HEADER_BYTES);
  return file;
}
