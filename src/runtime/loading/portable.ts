/**
 * Models as data that can be sent to another thread, or kept apart from their source. Packing reads whatever is read on
 * demand, and keeps which objects are the same object, by which a graph's values are known.
 */
import { toByteSource } from '../../base/byte-source.js';

declare const CONTENT: unique symbol;
export interface Packed<T> {
  readonly [CONTENT]: T;
}

type Members = Record<string, unknown>;

/** These stand for a guard's stray value, below and above its range, in the two forms of its message. */
const PLACEHOLDERS = [-987654321, 987654321];

/** Threads share it without a copy. Memory that is shared already is taken to be Scoria's own only if `isOwn`. */
export function shared(bytes: Uint8Array, isOwn: boolean = false): Uint8Array {
  if (isOwn && bytes.buffer instanceof SharedArrayBuffer) return bytes;
  const copy = new Uint8Array(new SharedArrayBuffer(bytes.length));
  copy.set(bytes);
  return copy;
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
export function packMessage<T>(value: T, keep: (bytes: Uint8Array) => Uint8Array = (bytes) => bytes): Packed<T> {
  return mapDeep(value, (key, each, map) => {
    const source = each as { read?: () => Uint8Array; byteLength?: number } | undefined;
    if (key === 'data' && source?.read) return { $data: keep(source.read()) };
    if (key === 'constant' && source?.read) return { $constant: { ...source, read: keep(source.read()) } };
    if (typeof each !== 'function') return { [key]: map(each) };
    if (key === 'probe') return { $probe: map((each as () => unknown)()) };
    return key === 'explain' ? { $explain: PLACEHOLDERS.map(each as (found: number) => string) } : {};
  }) as Packed<T>;
}

export function unpack<T>(packed: Packed<T>): T {
  return mapDeep(packed, (key, each, map) => {
    if (key === '$data') return { data: toByteSource(each as Uint8Array) };
    if (key === '$constant') {
      const { read: bytes, ...rest } = each as { read: Uint8Array };
      return { constant: { ...rest, read: (): Uint8Array => bytes } };
    }
    if (key === '$probe') {
      const probe = map(each);
      return { probe: (): unknown => probe };
    }
    if (key !== '$explain') return { [key]: map(each) };
    const explain = (found: number): string =>
      (each as string[])[Number(found >= 0)].replace(`${PLACEHOLDERS[Number(found >= 0)]}`, `${found}`);
    return { explain };
  }) as T;
}
