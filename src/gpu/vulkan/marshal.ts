/**
 * Turns plain objects into Vulkan's structures and back, by the generated tables. Members that are left out are zero;
 * `sType` and the counts of arrays are filled in; `pNext` is an object of structures by name. Bulk data is never
 * copied: a typed array is passed by its address.
 */
import koffi from 'koffi';
import { roundUp } from '../../base/math.js';
import { UsageError } from './errors.js';
import { SCALAR_BYTES, type Field, type CScalar } from './layout.js';
import { STRUCTS } from './structs.js';

type Members = Record<string, unknown>;

interface Chunk {
  readonly bytes: Uint8Array;
  readonly view: DataView;
  readonly address: bigint;
}

/** A position in memory that native code can reach. */
export interface NativePlace {
  readonly chunk: Chunk;
  readonly offset: number;
}

const CHUNK_BYTES = 1 << 16;
const NEXT_OFFSET = 8;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** The contents of an `ArrayBuffer` lie outside the collected heap, and so never move. */
function chunkOver(buffer: ArrayBuffer, address: bigint = koffi.address(buffer)): Chunk {
  return { bytes: new Uint8Array(buffer), view: new DataView(buffer), address };
}

/** A copy to read from, since Electron allows no view of native memory. */
function nativePlace(address: bigint, length: number): NativePlace {
  const bytes = koffi.decode(address, 'uint8_t', length) as Uint8Array;
  return { chunk: chunkOver(bytes.buffer as ArrayBuffer, address), offset: 0 };
}

export function addressOf({ chunk, offset }: NativePlace): bigint {
  return chunk.address + BigInt(offset);
}

export function sizeOf(type: string): number {
  return STRUCTS[type]?.size ?? SCALAR_BYTES[type as CScalar] ?? 8;
}

/** Memory for the arguments of one call. */
export class Arguments {
  private readonly chunks = [chunkOver(new ArrayBuffer(CHUNK_BYTES))];
  private used = 0;

  reset(): void {
    this.chunks[0].bytes.fill(0, 0, this.chunks.length > 1 ? CHUNK_BYTES : this.used);
    this.chunks.length = 1;
    this.used = 0;
  }

  /** Zeroed, and aligned for any member. */
  allocate(length: number): NativePlace {
    if (this.used + length > CHUNK_BYTES) {
      this.chunks.push(chunkOver(new ArrayBuffer(Math.max(length, CHUNK_BYTES))));
      this.used = 0;
    }
    const place = { chunk: this.chunks[this.chunks.length - 1], offset: this.used };
    this.used += roundUp(length, 8);
    return place;
  }

  /** Stores what a pointer field points to, and returns the pointer. */
  pointTo(field: Field, value: unknown): bigint {
    if (value === undefined) return 0n;
    if (field.type === 'bytes' || ArrayBuffer.isView(value)) return koffi.address(value);
    if (field.type === 'chain') return this.storeChain(value as Members);
    if (!field.pointer) return this.storeString(value as string);
    const values = Array.isArray(value) ? value : [value];
    return values.length === 0 ? 0n : addressOf(this.store(field.type, values));
  }

  store(type: string, values: readonly unknown[]): NativePlace {
    const size = sizeOf(type);
    const place = this.allocate(size * values.length);
    values.forEach((value, index) => this.write(place.chunk, place.offset + index * size, type, value));
    return place;
  }

  private storeString(text: string): bigint {
    const bytes = encoder.encode(text);
    const place = this.allocate(bytes.length + 1);
    place.chunk.bytes.set(bytes, place.offset);
    return addressOf(place);
  }

  private storeChain(chain: Members): bigint {
    let next = 0n;
    for (const [type, value] of Object.entries(chain).reverse()) {
      if (value === undefined) continue;
      if (STRUCTS[type]?.sType === undefined) throw new UsageError(`${type} is no structure that can be chained`);
      const place = this.store(type, [value]);
      place.chunk.view.setBigUint64(place.offset + NEXT_OFFSET, next, true);
      next = addressOf(place);
    }
    return next;
  }

  private write(chunk: Chunk, offset: number, type: string, value: unknown): void {
    const { view } = chunk;
    switch (type) {
      case 'u8':
        return view.setUint8(offset, value as number);
      case 'bool':
      case 'u32':
      case 'i32':
        return view.setUint32(offset, Number(value), true);
      case 'f32':
        return view.setFloat32(offset, value as number, true);
      case 'f64':
        return view.setFloat64(offset, value as number, true);
      case 'u64':
      case 'i64':
      case 'bigint':
        return view.setBigUint64(offset, BigInt(value as number | bigint), true);
      case 'string':
        return view.setBigUint64(offset, this.storeString(value as string), true);
      default:
        return this.writeStruct(chunk, offset, type, value as Members);
    }
  }

  private writeStruct(chunk: Chunk, base: number, type: string, members: Members): void {
    const { sType, fields } = STRUCTS[type];
    if (sType !== undefined) chunk.view.setUint32(base, sType, true);
    for (const field of fields) {
      const value = members[field.name];
      if (value === undefined) continue;
      const offset = base + field.offset;
      if (field.type === 'char') {
        encoder.encodeInto(value as string, chunk.bytes.subarray(offset, offset + (field.fixedLength ?? 1) - 1));
      } else if (field.fixedLength !== undefined) {
        const items = (value as unknown[]).slice(0, field.fixedLength);
        items.forEach((item, index) => this.write(chunk, offset + index * sizeOf(field.type), field.type, item));
      } else if (isPointer(field)) {
        chunk.view.setBigUint64(offset, this.pointTo(field, value), true);
        const count = field.count === undefined ? undefined : fields.find(({ name }) => name === field.count);
        if (count && members[count.name] === undefined) {
          this.write(chunk, base + count.offset, count.type, lengthOf(value));
        }
      } else this.write(chunk, offset, field.type, value);
    }
  }
}

export function isPointer(field: Field): boolean {
  return field.pointer === true || field.type === 'bytes' || field.type === 'chain' || field.type === 'string';
}

/** What a count member says of an array, or of bulk data. */
export function lengthOf(value: unknown): number {
  return ArrayBuffer.isView(value) ? value.byteLength : ((value as unknown[] | undefined)?.length ?? 0);
}

/** Reads values that lie one after another. Each template is what was stored there, and names the chain to read. */
export function loadValues(
  place: NativePlace,
  type: string,
  count: number,
  templates: readonly unknown[] = [],
): unknown[] {
  const size = sizeOf(type);
  return Array.from({ length: count }, (_, index) =>
    read(place.chunk, place.offset + index * size, type, templates[index] as Members | undefined),
  );
}

/** Reads the chain that `template` was stored as. */
export function loadChain(address: bigint, template: Members = {}): Members {
  const chain: Members = {};
  for (const [type, members] of Object.entries(template)) {
    if (members === undefined) continue;
    const place = nativePlace(address, sizeOf(type));
    [chain[type]] = loadValues(place, type, 1, [members]);
    address = place.chunk.view.getBigUint64(NEXT_OFFSET, true);
  }
  return chain;
}

function read(chunk: Chunk, offset: number, type: string, template?: Members): unknown {
  const { view } = chunk;
  switch (type) {
    case 'u8':
      return view.getUint8(offset);
    case 'bool':
      return view.getUint32(offset, true) !== 0;
    case 'u32':
      return view.getUint32(offset, true);
    case 'i32':
      return view.getInt32(offset, true);
    case 'f32':
      return view.getFloat32(offset, true);
    case 'f64':
      return view.getFloat64(offset, true);
    case 'u64':
      return Number(view.getBigUint64(offset, true));
    case 'i64':
      return Number(view.getBigInt64(offset, true));
    case 'bigint':
      return view.getBigUint64(offset, true);
    case 'string': {
      const address = view.getBigUint64(offset, true);
      return address === 0n ? '' : koffi.decode.string(address);
    }
    default:
      return readStruct(chunk, offset, type, template);
  }
}

function readStruct(chunk: Chunk, base: number, type: string, template: Members = {}): Members {
  const members: Members = {};
  for (const field of STRUCTS[type].fields) {
    members[field.name] = readField({ chunk, offset: base + field.offset }, field, members, template[field.name]);
  }
  return members;
}

function readField(place: NativePlace, field: Field, siblings: Members, template: unknown): unknown {
  const { chunk, offset } = place;
  if (field.type === 'bytes') return template;
  if (field.type === 'chain') return loadChain(chunk.view.getBigUint64(offset, true), template as Members | undefined);
  if (field.type === 'char') {
    const text = chunk.bytes.subarray(offset, offset + (field.fixedLength ?? 1));
    return decoder.decode(text.includes(0) ? text.subarray(0, text.indexOf(0)) : text);
  }
  if (field.fixedLength !== undefined) return loadValues(place, field.type, field.fixedLength);
  if (!field.pointer) return read(chunk, offset, field.type);

  const address = chunk.view.getBigUint64(offset, true);
  const count = address === 0n ? 0 : field.count === undefined ? 1 : (siblings[field.count] as number);
  const values = count === 0 ? [] : loadValues(nativePlace(address, count * sizeOf(field.type)), field.type, count);
  return field.count === undefined ? values[0] : values;
}
