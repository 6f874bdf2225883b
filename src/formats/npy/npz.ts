/** A `.npz` file is a zip archive of `.npy` files. */
import { unzipSync, zipSync } from 'fflate';
import { startsWith, toByteSource } from '../../base/byte-source.js';
import { FormatError, LimitError, ScoriaError } from '../../base/errors.js';
import type { NpyArray } from './array.js';
import { readNpy } from './read.js';
import { writeNpy } from './write.js';

const MAX_BYTES = 2 ** 31;
const EXTENSION = '.npy';

export function isZip(file: Uint8Array): boolean {
  return startsWith(toByteSource(file), 'PK\x03\x04');
}

/** The arrays by name, in the archive's order. */
export function readNpz(file: Uint8Array): Map<string, NpyArray> {
  const arrays = new Map<string, NpyArray>();
  let [total, member] = [0, ''];
  try {
    const members = unzipSync(file, {
      filter({ name, size, originalSize }) {
        if (!name.endsWith(EXTENSION)) return false;
        if ((total += Math.max(size, originalSize)) > MAX_BYTES)
          throw new LimitError('its arrays take more than 2 GiB');
        return true;
      },
    });
    for (member in members) arrays.set(member.slice(0, -EXTENSION.length), readNpy(members[member]));
  } catch (error) {
    if (!(error instanceof ScoriaError)) throw new FormatError(`damaged .npz file (${(error as Error).message})`);
    if (member) error.message = `${member}: ${error.message}`;
    throw error;
  }
  if (arrays.size === 0)
    throw new FormatError("this zip archive holds no .npy array: save PyTorch's tensors with NumPy");
  return arrays;
}

/** Uncompressed, as by `numpy.savez`. */
export function writeNpz(arrays: ReadonlyMap<string, NpyArray>): Uint8Array {
  const members = [...arrays].map(([name, array]) => [name + EXTENSION, writeNpy(array)] as const);
  return zipSync(Object.fromEntries(members), { level: 0 });
}
