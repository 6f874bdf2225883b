/** Files of arrays: `.npy`, `.npz`, ONNX's test data (`.pb`), and raw elements (`.bin`, `.raw`). */
import { ScoriaError } from '../base/errors.js';
import { NPY_TYPES, type NpyArray, type NpyType } from '../formats/npy/array.js';
import { isZip, readNpz } from '../formats/npy/npz.js';
import { isNpy, readNpy } from '../formats/npy/read.js';
import { readTensorProto } from '../formats/npy/tensor-proto.js';

export function isArrayName(path: string): boolean {
  return /\.(npy|npz|pb|bin|raw)$/i.test(path);
}

/** Raw elements have no signature, so only the name tells. */
export function isRawFile(path: string, file: Uint8Array): boolean {
  return /\.(bin|raw)$/i.test(path) && !isNpy(file);
}

/** The arrays that the file holds, by name where they have one. Undefined for any other kind of file. */
export function decodeArrays(path: string, file: Uint8Array): Map<string, NpyArray> | undefined {
  if (isNpy(file)) return new Map([['', readNpy(file)]]);
  if (isZip(file)) return readNpz(file);
  if (/\.np[yz]$/i.test(path)) return new Map([['', readNpy(file)]]);
  if (!/\.pb$/i.test(path)) return undefined;
  const { name, array } = readTensorProto(file);
  return new Map([[name, array]]);
}

export function rawArray(bytes: Uint8Array, dtype: NpyType): NpyArray {
  const length = bytes.length / NPY_TYPES[dtype].bytes;
  if (!Number.isInteger(length)) throw new ScoriaError(`its ${bytes.length} bytes are not whole elements of ${dtype}`);
  return { dtype, shape: [length], bytes };
}
