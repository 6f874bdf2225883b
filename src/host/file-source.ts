import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { LimitError, ScoriaError } from '../base/errors.js';
import { type ByteSource, checkedSource, toByteSource } from '../base/byte-source.js';
import { attempt, concerning } from './errors.js';
import { readBytes } from './read.js';

/** An open file that is read on demand. */
export interface FileSource extends ByteSource, Disposable {
  close(): void;
}

const MAX_ARRAY_BYTES = 2 ** 32 - 1;
const MAX_SYSTEM_READ = 1 << 30;

export function openFileSource(path: string): FileSource {
  const descriptor = attempt(`read ${path}`, () => openSync(path, 'r'));
  const stats = fstatSync(descriptor);
  let isOpen = true;
  const close = (): void => {
    if (isOpen) closeSync(descriptor);
    isOpen = false;
  };
  const read = (offset: number, length: number): Uint8Array => {
    if (!isOpen) throw new ScoriaError(`cannot read ${path}: it has been closed`);
    if (length > MAX_ARRAY_BYTES)
      throw new LimitError(`cannot read 4 GiB or more of ${path} at once: read it in parts`);
    const bytes = new Uint8Array(length);
    for (let done = 0; done < length;) {
      const wanted = Math.min(length - done, MAX_SYSTEM_READ);
      const count = attempt(`read ${path}`, () => readSync(descriptor, bytes.subarray(done), 0, wanted, offset + done));
      if (count === 0) throw new ScoriaError(`cannot read ${path}: it shrank while it was open`);
      done += count;
    }
    return bytes;
  };
  if (stats.isFile()) return { ...checkedSource(stats.size, read), close, [Symbol.dispose]: close };

  // A pipe cannot seek.
  close();
  return { ...toByteSource(readBytes(path)), close, [Symbol.dispose]: close };
}

/** Parses a file into something that goes on reading it, and so takes over the duty to close it. */
export function withOpenFile<T>(
  path: string,
  parse: (source: ByteSource) => T,
): T & Omit<FileSource, keyof ByteSource> {
  const source = openFileSource(path);
  const close = (): void => source.close();
  try {
    return { ...concerning(path, () => parse(source)), close, [Symbol.dispose]: close };
  } catch (error) {
    close();
    throw error;
  }
}
