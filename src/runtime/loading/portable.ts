/**
 * Models as data that can be sent to another thread, or kept apart from their source. Packing reads whatever is read on
 * demand, and keeps which objects are the same object, by which a graph's values are known.
 */
import { checkedSource, toByteSource } from '../../base/byte-source.js';
import { LEAST_SHELVED_BYTES, putOnShelf, readShelf, type Shelf } from './shelf.js';

declare const CONTENT: unique symbol;
export interface Packed<T> {
  readonly [CONTENT]: T;
}

type Members = Record<string, unknown>;

/** Bytes that stay on a shelf, so that a message holds only their place. */
interface Shelved {
  readonly shelf: Shelf;
  readonly place: number;
  readonly length: number;
}

type Keep = (bytes: Uint8Array) => Uint8Array | Shelved;

/** These stand for a guard's stray value, below and above its range, in the two forms of its message. */
const PLACEHOLDERS = [-987654321, 987654321];

/** Threads share it without a copy. Memory that is shared already is taken to be Scoria's own only if `isOwn`. */
export function shared(bytes: Uint8Array, isOwn: boolean = false): Uint8Array {
  if (isOwn && bytes.buffer instanceof SharedArrayBuffer) return bytes;
  const copy = new Uint8Array(new SharedArrayBuffer(bytes.length));
  copy.set(bytes);
  return copy;
}

/** Puts large constants on an empty shelf, and shares the others. Without a shelf, or room on it, all are shared. */
export function shelving(openShelf?: () => Shelf | undefined): Keep {
  let opened: { readonly shelf?: Shelf } | undefined;
  let end = 0;
  return (bytes) => {
    const { shelf } = bytes.length < LEAST_SHELVED_BYTES ? {} : (opened ??= { shelf: openShelf?.() });
    if (shelf === undefined || !putOnShelf(shelf, end, bytes)) return shared(bytes);
    return { shelf, place: (end += bytes.length) - bytes.length, length: bytes.length };
  };
}

function mapDeep(root: unknown, member: (key: string, value: unknown, map: Mapper) => Members): unknown {
  const copies = new Map<object, unknown>();
  const map: Mapper = (value) => {
    if (typeof value !== 'object' || value === null) return value;
    if (ArrayBuffer.isView(value)) return value instanceof Uint32Array ? value.slice() : value;
    if (!copies.has(value)) {
      const copy = Array.isArray(value) ? value.map(map) : {};
      if (!Array.isArray(copy))
        for (const [key, each] of Object.entries(value)) Object.assign(copy, member(key, each, map));
      copies.set(value, copy);
    }
    return copies.get(value);
  };
  return map(root);
}

type Mapper = (value: unknown) => unknown;

/** `keep` is given the bytes of each constant, and may put a copy in their place. */
export function packMessage<T>(value: T, keep: Keep = (bytes) => bytes): Packed<T> {
  return mapDeep(value, (key, each, map) => {
    const source = each as { read?: () => Uint8Array; shelved?: Shelved } | undefined;
    if (key === 'data' && source?.read) return { $data: source.shelved ?? keep(source.read()) };
    if (key === 'constant' && source?.read)
      return { $constant: { ...source, read: source.shelved ?? keep(source.read()) } };
    if (typeof each !== 'function') return { [key]: map(each) };
    return key === 'explain' ? { $explain: PLACEHOLDERS.map(each as (found: number) => string) } : {};
  }) as Packed<T>;
}

export function unpack<T>(packed: Packed<T>): T {
  return mapDeep(packed, (key, each, map) => {
    if (key === '$data') {
      if (each instanceof Uint8Array) return { data: toByteSource(each) };
      const { shelf, place, length } = each as Shelved;
      const data = checkedSource(length, (offset, count) => readShelf(shelf, place + offset, count));
      return { data: { ...data, shelved: each }, place };
    }
    if (key === '$constant') {
      const { read: kept, ...rest } = each as { read: Uint8Array | Shelved };
      if (kept instanceof Uint8Array) return { constant: { ...rest, read: (): Uint8Array => kept } };
      const { shelf, place, length } = kept;
      return { constant: { ...rest, place, shelved: kept, read: (): Uint8Array => readShelf(shelf, place, length) } };
    }
    if (key !== '$explain') return { [key]: map(each) };
    const explain = (found: number): string =>
      (each as string[])[Number(found >= 0)].replace(`${PLACEHOLDERS[Number(found >= 0)]}`, `${found}`);
    return { explain };
  }) as T;
}
