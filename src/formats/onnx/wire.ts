/** Protobuf messages as fields by number. The library reads the encoding; this adds the checks that it leaves out. */
import { PbfReader } from 'pbf';
import { FormatError, LimitError } from '../../base/errors.js';

const VARINT = 0;
const FIXED64 = 1;
const BYTES = 2;
const FIXED32 = 5;

const MAX_STRING_BYTES = 1 << 20;

export type Encoding = 'varint' | 'float' | 'double';

const WIRE_TYPES: Readonly<Record<Encoding, number>> = { varint: VARINT, float: FIXED32, double: FIXED64 };

/** The field that `readMessage` has reached. A field that nobody reads is skipped. */
export class Field {
  constructor(private readonly reader: PbfReader) {}

  /** Exact up to 2^53. */
  integer(): number {
    return this.number('varint');
  }

  number(encoding: Encoding): number {
    this.expect(WIRE_TYPES[encoding]);
    return readNumber(this.reader, encoding);
  }

  /** Appends a repeated field's numbers, packed or not. */
  numbers(encoding: Encoding, list: number[]): void {
    if (this.reader.type !== BYTES) return void list.push(this.number(encoding));
    const packed = new PbfReader(this.bytes());
    while (packed.pos < packed.length) list.push(readNumber(packed, encoding));
  }

  bytes(): Uint8Array {
    this.expect(BYTES);
    return checked(this.reader, () => this.reader.readBytes());
  }

  string(): string {
    this.expect(BYTES);
    const start = this.reader.pos;
    if (this.bytes().length > MAX_STRING_BYTES) throw new LimitError('an ONNX name is longer than 1 MiB');
    this.reader.pos = start;
    return this.reader.readString();
  }

  private expect(wireType: number): void {
    if (this.reader.type !== wireType) throw damaged();
  }
}

export type FieldReaders = Readonly<Partial<Record<number, (field: Field) => unknown>>>;

export function readMessage(bytes: Uint8Array, readers: FieldReaders): void {
  const reader = new PbfReader(bytes);
  const field = new Field(reader);
  while (reader.pos < reader.length) {
    const tag = readNumber(reader, 'varint');
    if (tag < 8 || tag > 0xffffffff) throw damaged();
    reader.type = tag & 7;
    const start = reader.pos;
    readers[tag >>> 3]?.(field);
    if (reader.pos === start) checked(reader, () => reader.skip(tag));
  }
}

function readNumber(reader: PbfReader, encoding: Encoding): number {
  return checked(reader, () => {
    if (encoding === 'varint') return reader.readVarint(true);
    return encoding === 'float' ? reader.readFloat() : reader.readDouble();
  });
}

function checked<T>(reader: PbfReader, read: () => T): T {
  try {
    const result = read();
    if (reader.pos <= reader.length) return result;
  } catch {
    // The library's own errors mean the same as running past the end.
  }
  throw damaged();
}

function damaged(): FormatError {
  return new FormatError('the ONNX model is truncated or damaged');
}
