/** Protobuf messages as fields by number. The library reads the encoding; this adds the checks that it leaves out. */
import { PbfReader } from 'pbf';
import { FormatError, LimitError } from '../../base/errors.js';

const VARINT = 0;
const FIXED64 = 1;
const BYTES = 2;
const FIXED32 = 5;

const MAX_STRING_BYTES = 1 << 20;
const MAX_FIELDS = 5_000_000;

export type WireEncoding = 'varint' | 'float' | 'double';

const WIRE_TYPES: Readonly<Record<WireEncoding, number>> = { varint: VARINT, float: FIXED32, double: FIXED64 };

/** What is left of one file's allowance of fields. Two bytes of file can ask for an object of hundreds. */
interface Allowance {
  fields: number;
}

function spend(allowance: Allowance): void {
  if (--allowance.fields < 0)
    throw new LimitError(`the ONNX model has more than ${MAX_FIELDS} names, numbers and records`);
}

/** The field that `readMessage` has reached. A field that nobody reads is skipped. */
export class WireField {
  constructor(
    private readonly reader: PbfReader,
    private readonly allowance: Allowance,
  ) {}

  message(readers: FieldReaders): void {
    readMessage(this.bytes(), readers, this.allowance);
  }

  /** Exact up to 2^53. */
  integer(): number {
    return this.number('varint');
  }

  number(encoding: WireEncoding): number {
    this.expect(WIRE_TYPES[encoding]);
    return readNumber(this.reader, encoding);
  }

  /** Appends a repeated field's numbers, packed or not. */
  numbers(encoding: WireEncoding, list: number[]): void {
    const packed = new PbfReader(this.encoded(encoding));
    while (packed.pos < packed.length) {
      spend(this.allowance);
      list.push(readNumber(packed, encoding));
    }
  }

  /** The same numbers, left as they are in the file. */
  encoded(encoding: WireEncoding): Uint8Array {
    if (this.reader.type === BYTES) return this.bytes();
    const start = this.reader.pos;
    this.number(encoding);
    return this.reader.buf.subarray(start, this.reader.pos);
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

export type FieldReaders = Readonly<Partial<Record<number, (field: WireField) => unknown>>>;

export function readMessage(
  bytes: Uint8Array,
  readers: FieldReaders,
  allowance: Allowance = { fields: MAX_FIELDS },
): void {
  const reader = new PbfReader(bytes);
  const field = new WireField(reader, allowance);
  while (reader.pos < reader.length) {
    const tag = readNumber(reader, 'varint');
    if (tag < 8 || tag > 0xffffffff) throw damaged();
    spend(allowance);
    reader.type = tag & 7;
    const start = reader.pos;
    readers[tag >>> 3]?.(field);
    if (reader.pos === start) checked(reader, () => reader.skip(tag));
  }
}

/** Undefined unless there are exactly `count`. */
export function decodeVarints(bytes: Uint8Array, count: number): Float64Array | undefined {
  if (count > bytes.length) return undefined;
  const reader = new PbfReader(bytes);
  const values = new Float64Array(count).map(() => readNumber(reader, 'varint'));
  return reader.pos === bytes.length ? values : undefined;
}

function readNumber(reader: PbfReader, encoding: WireEncoding): number {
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
