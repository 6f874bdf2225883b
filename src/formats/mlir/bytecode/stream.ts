/** The primitives of MLIR bytecode, each checked against the end of its section. */
import { FormatError } from '../../../base/errors.js';
import { checkListLength } from '../ir.js';

export function damaged(reason: string): FormatError {
  return new FormatError(`the MLIR bytecode is damaged: ${reason}`);
}

export class Stream {
  /** Positions count from the start of the file, as alignment does. */
  constructor(
    private readonly file: Uint8Array,
    private position: number = 0,
    private readonly end: number = file.length,
  ) {}

  get remaining(): number {
    return this.end - this.position;
  }

  /** Another reader from the same position. */
  fork(): Stream {
    return new Stream(this.file, this.position, this.end);
  }

  /** The next `length` bytes, as a stream of their own. */
  take(length: number): Stream {
    return new Stream(this.file, this.advance(length), this.position);
  }

  bytes(length: number = this.remaining): Uint8Array {
    return this.file.subarray(this.advance(length), this.position);
  }

  byte(): number {
    return this.file[this.advance(1)];
  }

  /** A little-endian integer of `length` bytes. */
  fixed(length: number): bigint {
    return this.bytes(length).reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
  }

  /** The zero bits at the bottom of the first byte count the bytes that follow it. */
  wide(): bigint {
    const first = this.byte();
    const following = first === 0 ? 8 : 31 - Math.clz32(first & -first);
    const rest = this.fixed(following);
    return first === 0 ? rest : ((rest << 8n) | BigInt(first)) >> BigInt(following + 1);
  }

  /** Rounding above 2^53 is harmless: such a count or index fails the check that follows. */
  number(): number {
    return this.file[this.position] & 1 ? this.byte() >> 1 : Number(this.wide());
  }

  /** Zigzag coding keeps the sign in the lowest bit. */
  signed(): bigint {
    const value = this.wide();
    return (value >> 1n) ^ -(value & 1n);
  }

  /** A number that carries a flag in its lowest bit. */
  flagged(): [number, boolean] {
    const value = this.number();
    return [Math.floor(value / 2), value % 2 === 1];
  }

  /** Each item takes a byte at least. */
  repeat<T>(count: number, item: (index: number) => T): T[] {
    if (count > this.remaining) throw damaged(`a list of ${count} entries runs past its section`);
    return Array.from({ length: count }, (_, index) => item(index));
  }

  list<T>(item: (index: number) => T): T[] {
    const count = this.number();
    if (count <= this.remaining) checkListLength(count);
    return this.repeat(count, item);
  }

  align(alignment: number): void {
    if (alignment < 1) throw damaged('an alignment is zero');
    this.advance((alignment - (this.position % alignment)) % alignment);
  }

  section(): { id: number; body: Stream } {
    const tag = this.byte();
    const length = this.number();
    if (tag & 0x80) this.align(this.number());
    return { id: tag & 0x7f, body: this.take(length) };
  }

  /** Returns the position before. */
  private advance(length: number): number {
    if (length > this.remaining) throw damaged('it is cut short');
    this.position += length;
    return this.position - length;
  }
}

export function entryAt<T>(table: readonly T[], index: number, what: string): T {
  if (!(index < table.length)) throw damaged(`it refers to ${what} ${index}, but has ${table.length}`);
  return table[index];
}
