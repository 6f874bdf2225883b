/** Moves bytes to and from mapped memory by its address. Electron allows no view of memory that is not its own. */
import koffi from 'koffi';
import { nodeSupport } from './node-support.js';

/** Bytes, or their address. */
export type HostBytes = Uint8Array | bigint;

/** From this size, the copy is shared among cores. */
const SMALLEST_SHARED = 4 << 20;

interface CLibrary {
  memcpy(target: HostBytes, source: HostBytes, size: number): void;
  memset(target: HostBytes, value: number, size: number): void;
}

let loaded: CLibrary | undefined;

function cLibrary(): CLibrary {
  if (loaded) return loaded;
  const library = koffi.load(process.platform === 'win32' ? 'msvcrt.dll' : null);
  return (loaded = {
    memcpy: library.func('void memcpy(void *, void *, size_t)'),
    memset: library.func('void memset(void *, int, size_t)'),
  });
}

/** The two must not overlap, and each must have `size` bytes. */
export function copyBytes(target: HostBytes, source: HostBytes, size: number): void {
  const copy = (size >= SMALLEST_SHARED ? nodeSupport()?.copy : undefined) ?? cLibrary().memcpy;
  if (size > 0) copy(target, source, size);
}

export function zeroBytes(target: bigint, size: number): void {
  cLibrary().memset(target, 0, size);
}
