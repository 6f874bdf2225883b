/** Bytes that are read on demand, so that one parser serves both memory and files too large to load. */
import { FormatError } from './errors.js';

export interface ByteSource {
  readonly byteLength: number;
  /** Returns the range, by default all of it. The result may be a view of shared memory: do not write to it. */
  read(offset?: number, length?: number): Uint8Array;
}

export function toByteSource(data: Uint8Array | ArrayBuffer | ByteSource): ByteSource {
  if ('read' in data) return data;
  // A plain view even of a Node Buffer, whose `slice` does not copy.
  const bytes = ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
  return checkedSource(bytes.length, (offset, length) => bytes.subarray(offset, offset + length));
}

/** A source whose `read` sees only ranges that lie inside it. */
export function checkedSource(byteLength: number, read: (offset: number, length: number) => Uint8Array): ByteSource {
  return {
    byteLength,
    read(offset: number = 0, length: number = byteLength - offset): Uint8Array {
      checkRange(byteLength, offset, length, 'a read');
      return read(offset, length);
    },
  };
}

/** A part of `source`; `what` names it if it does not fit. */
export function subSource(source: ByteSource, start: number, byteLength: number, what: string): ByteSource {
  checkRange(source.byteLength, start, byteLength, what);
  return checkedSource(byteLength, (offset, length) => source.read(start + offset, length));
}

function checkRange(available: number, offset: number, length: number, what: string): void {
  if (offset >= 0 && length >= 0 && offset + length <= available) return;
  throw new FormatError(
    `${what} (${length} bytes at ${offset}) lies outside the ${available} bytes available: the data is truncated or damaged`,
  );
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function bytesOf(array: ArrayBufferView): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
}

/** The bytes as 32-bit words, copied only if they are misaligned. */
export function wordsOf(bytes: Uint8Array): Uint32Array {
  const aligned = bytes.byteOffset % 4 === 0 ? bytes : Uint8Array.from(bytes);
  return new Uint32Array(aligned.buffer, aligned.byteOffset, aligned.length >>> 2);
}

export function startsWith(source: ByteSource, ascii: string, offset: number = 0): boolean {
  if (source.byteLength < offset + ascii.length) return false;
  return source.read(offset, ascii.length).every((byte, i) => byte === ascii.charCodeAt(i));
}
