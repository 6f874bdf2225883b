/**
 * A FlatBuffers reader for untrusted files; the official runtime checks no bounds. Fields are addressed by slot: their
 * position in the schema, with a union taking two.
 *
 * Offsets may point at one object many times, so a small file can describe an enormous tree. Everything decoded is
 * therefore charged to a budget proportional to the buffer's size, which keeps time and memory linear.
 */
import { FormatError, LimitError } from '../../base/errors.js';
import { type ByteSource, subSource, viewOf } from '../../base/byte-source.js';
import { decodeUtf8 } from '../../base/utf8.js';

const PAGE_BYTES = 4096;
/** Pages overlap, so that a scalar or a short string lies in one. */
const PAGE_OVERLAP = 256;
const CACHED_PAGES = 1024;
const BUDGET_PER_BYTE = 16;
const BUDGET_FLOOR = 1 << 20;
const TABLE_COST = 16;
const MAX_TABLES = 4_000_000;
export const MAX_LIST_LENGTH = 500_000;
const MAX_STRING_BYTES = 1 << 28;

class Cursor {
  private budget: number;
  private tables = 0;
  private readonly pages = new Map<number, DataView>();

  constructor(
    readonly source: ByteSource,
    readonly name: string,
  ) {
    this.budget = BUDGET_FLOOR + BUDGET_PER_BYTE * source.byteLength;
  }

  charge(bytes: number): void {
    this.budget -= bytes;
    if (this.budget < 0) throw new LimitError(`${this.name} expands to over ${BUDGET_PER_BYTE} times its size`);
  }

  countTable(): void {
    this.charge(TABLE_COST);
    if (++this.tables > MAX_TABLES) throw new LimitError(`${this.name} has over ${MAX_TABLES} entries`);
  }

  scalar<T>(position: number, size: number, read: (view: DataView, at: number) => T): T {
    if (position < 0 || position + size > this.source.byteLength) {
      throw new FormatError(`${this.name} is damaged: offset ${position} lies outside it`);
    }
    return read(this.pageAt(position), position % PAGE_BYTES);
  }

  /** The range must lie in the source. */
  bytes(position: number, length: number): Uint8Array {
    if (length === 0 || length > PAGE_OVERLAP) return this.source.read(position, length);
    const page = this.pageAt(position);
    return new Uint8Array(page.buffer, page.byteOffset + (position % PAGE_BYTES), length);
  }

  /** Follows the forward offset stored at `position`. */
  follow(position: number): number {
    return position + this.scalar(position, 4, readU32);
  }

  /** Tables are read by pages, so that a file's bulk data stays on disk. */
  private pageAt(position: number): DataView {
    const index = Math.floor(position / PAGE_BYTES);
    let page = this.pages.get(index);
    if (!page) {
      const start = index * PAGE_BYTES;
      page = viewOf(this.source.read(start, Math.min(PAGE_BYTES + PAGE_OVERLAP, this.source.byteLength - start)));
      if (this.pages.size === CACHED_PAGES) this.pages.clear();
      this.pages.set(index, page);
    }
    return page;
  }
}

const readU8 = (view: DataView, at: number): number => view.getUint8(at);
const readU16 = (view: DataView, at: number): number => view.getUint16(at, true);
const readU32 = (view: DataView, at: number): number => view.getUint32(at, true);
const readI32 = (view: DataView, at: number): number => view.getInt32(at, true);
const readI64 = (view: DataView, at: number): bigint => view.getBigInt64(at, true);

export class Table {
  private readonly vtable: number;
  private readonly vtableBytes: number;

  private constructor(
    private readonly cursor: Cursor,
    private readonly position: number,
  ) {
    cursor.countTable();
    this.vtable = position - cursor.scalar(position, 4, readI32);
    this.vtableBytes = cursor.scalar(this.vtable, 2, readU16);
  }

  /** `name` says in messages what the buffer is. */
  static root(source: ByteSource, name: string): Table {
    const cursor = new Cursor(source, name);
    return new Table(cursor, cursor.follow(0));
  }

  has(slot: number): boolean {
    return this.field(slot) !== undefined;
  }

  u8(slot: number): number {
    return this.scalar(slot, 1, readU8, 0);
  }

  bool(slot: number, fallback: boolean = false): boolean {
    return this.scalar(slot, 1, readU8, Number(fallback)) !== 0;
  }

  u32(slot: number, fallback: number = 0): number {
    return this.scalar(slot, 4, readU32, fallback);
  }

  i32(slot: number, fallback: number = 0): number {
    return this.scalar(slot, 4, readI32, fallback);
  }

  i64(slot: number): bigint {
    return this.scalar(slot, 8, readI64, 0n);
  }

  table(slot: number): Table | undefined {
    const field = this.field(slot);
    return field === undefined ? undefined : new Table(this.cursor, this.cursor.follow(field));
  }

  /** An absent string is empty. */
  string(slot: number): string {
    const field = this.field(slot);
    return field === undefined ? '' : this.stringAt(field);
  }

  /** The payload of a vector of scalars, unread. An absent vector is empty. */
  bytes(slot: number, elementBytes: number = 1): ByteSource {
    const { start, count } = this.vector(this.field(slot), elementBytes);
    return subSource(this.cursor.source, start, count * elementBytes, this.cursor.name);
  }

  u32s(slot: number): number[] {
    return this.elements(slot, 4, (at) => this.cursor.scalar(at, 4, readU32));
  }

  i32s(slot: number): number[] {
    return this.elements(slot, 4, (at) => this.cursor.scalar(at, 4, readI32));
  }

  i64s(slot: number): bigint[] {
    return this.elements(slot, 8, (at) => this.cursor.scalar(at, 8, readI64));
  }

  strings(slot: number): string[] {
    return this.elements(slot, 4, (at) => this.stringAt(at));
  }

  tables<T>(slot: number, read: (table: Table, index: number) => T): T[] {
    return this.elements(slot, 4, (at, index) => read(new Table(this.cursor, this.cursor.follow(at)), index));
  }

  private field(slot: number): number | undefined {
    const entry = 4 + 2 * slot;
    if (entry + 2 > this.vtableBytes) return undefined;
    const offset = this.cursor.scalar(this.vtable + entry, 2, readU16);
    return offset === 0 ? undefined : this.position + offset;
  }

  private scalar<T>(slot: number, size: number, read: (view: DataView, at: number) => T, fallback: T): T {
    const field = this.field(slot);
    return field === undefined ? fallback : this.cursor.scalar(field, size, read);
  }

  private vector(field: number | undefined, elementBytes: number): { start: number; count: number } {
    if (field === undefined) return { start: 0, count: 0 };
    const header = this.cursor.follow(field);
    const count = this.cursor.scalar(header, 4, readU32);
    if (header + 4 + count * elementBytes > this.cursor.source.byteLength) {
      throw new FormatError(`${this.cursor.name} is damaged: a list of ${count} entries runs past its end`);
    }
    this.cursor.charge(count * elementBytes);
    return { start: header + 4, count };
  }

  private elements<T>(slot: number, elementBytes: number, read: (position: number, index: number) => T): T[] {
    const { start, count } = this.vector(this.field(slot), elementBytes);
    if (count > MAX_LIST_LENGTH)
      throw new LimitError(`${this.cursor.name} has a list of over ${MAX_LIST_LENGTH} entries`);
    const elements: T[] = [];
    for (let index = 0; index < count; index++) elements.push(read(start + index * elementBytes, index));
    return elements;
  }

  private stringAt(field: number): string {
    const { start, count } = this.vector(field, 1);
    if (count > MAX_STRING_BYTES) throw new LimitError(`${this.cursor.name} has a string of over 256 MiB`);
    return decodeUtf8(this.cursor.bytes(start, count));
  }
}
