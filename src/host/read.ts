import { readFileSync } from 'node:fs';
import { attempt, concerning } from './errors.js';

/** Reads a file, or an open descriptor such as 0. The result starts on an 8-byte boundary. */
export function readBytes(path: string | number): Uint8Array {
  const buffer = attempt(`read ${path === 0 ? 'standard input' : path}`, () => readFileSync(path));
  // A plain Uint8Array, because Buffer's `slice` shares memory where Uint8Array's copies.
  return new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.byteLength);
}

/** Reads UTF-8, or UTF-16 where a byte-order mark says so, and drops the mark. */
export function readText(path: string | number): string {
  const bytes = readBytes(path);
  const mark = (bytes[0] << 8) | bytes[1];
  return new TextDecoder(mark === 0xfffe ? 'utf-16le' : mark === 0xfeff ? 'utf-16be' : 'utf-8').decode(bytes);
}

/** Reads and parses a file, naming it in any error: `parseFile(path, readNpy)`. */
export function parseFile<T>(path: string, parse: (bytes: Uint8Array) => T): T {
  const bytes = readBytes(path);
  return concerning(path, () => parse(bytes));
}
