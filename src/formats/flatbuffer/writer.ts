/** Writes a FlatBuffer from a tree of plain values, hiding the official builder's back-to-front order. */
import { Builder } from 'flatbuffers';
import { bytesOf } from '../../base/byte-source.js';

/** A table's fields by slot. An undefined one is left out, so that readers take the schema's default. */
export type Fields = readonly (TableField | undefined)[];

export type TableField =
  | string
  | { readonly u8: number }
  | { readonly u32: number }
  | { readonly i64: bigint }
  | { readonly table: Fields }
  | { readonly tables: readonly Fields[] }
  | { readonly strings: readonly string[] }
  | { readonly scalars: Uint8Array | Uint32Array | Int32Array | BigInt64Array; readonly alignment?: number };

/** `sizeHint` spares large buffers the copies of growing. */
export function writeFlatBuffer(root: Fields, identifier?: string, sizeHint: number = 1024): Uint8Array {
  const builder = new Builder(sizeHint);
  builder.forceDefaults(true);
  builder.finish(writeTable(builder, root), identifier);
  return builder.asUint8Array();
}

function writeTable(builder: Builder, fields: Fields): number {
  const children = fields.map((field) => (field === undefined ? undefined : writeChild(builder, field)));
  builder.startObject(fields.length);
  fields.forEach((field, slot) => {
    const child = children[slot];
    if (child !== undefined) builder.addFieldOffset(slot, child, 0);
    else if (typeof field !== 'object') return;
    else if ('u8' in field) builder.addFieldInt8(slot, field.u8, 0);
    else if ('u32' in field) builder.addFieldInt32(slot, field.u32, 0);
    else if ('i64' in field) builder.addFieldInt64(slot, field.i64, 0n);
  });
  return builder.endObject();
}

/** Writes what the field points to, or returns undefined for a scalar, which lies in the table itself. */
function writeChild(builder: Builder, field: TableField): number | undefined {
  if (typeof field === 'string') return builder.createString(field);
  if ('table' in field) return writeTable(builder, field.table);
  if ('tables' in field)
    return writeOffsets(
      builder,
      field.tables.map((fields) => writeTable(builder, fields)),
    );
  if ('strings' in field)
    return writeOffsets(
      builder,
      field.strings.map((text) => builder.createString(text)),
    );
  if (!('scalars' in field)) return undefined;

  const { scalars, alignment = scalars.BYTES_PER_ELEMENT } = field;
  builder.prep(Math.max(alignment, 4), scalars.byteLength);
  const vector = builder.createByteVector(bytesOf(scalars));
  // The builder copies in bulk only bytes, so the length that it wrote counts those.
  const buffer = builder.dataBuffer();
  buffer.writeInt32(buffer.capacity() - vector, scalars.length);
  return vector;
}

function writeOffsets(builder: Builder, offsets: readonly number[]): number {
  builder.startVector(4, offsets.length, 4);
  for (let i = offsets.length - 1; i >= 0; i--) builder.addOffset(offsets[i]);
  return builder.endVector();
}
