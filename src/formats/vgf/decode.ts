/** Reads a VGF's tables, checking every offset and index. Constants stay where they are until they are read. */
import { FormatError, LimitError, UnsupportedError } from '../../base/errors.js';
import { DYNAMIC } from '../../base/shape.js';
import { type ByteSource, startsWith, subSource, toByteSource, viewOf, wordsOf } from '../../base/byte-source.js';
import { MAX_LIST_LENGTH, Table } from '../flatbuffer/reader.js';
import * as layout from './layout.js';
import type {
  Vgf,
  VgfBinding,
  VgfCode,
  VgfConstant,
  VgfModule,
  VgfPort,
  VgfResource,
  VgfSampler,
  VgfSegment,
  VgfVersion,
} from './model.js';
import { checkReferences } from './references.js';

export function isVgf(data: Uint8Array | ArrayBuffer | ByteSource): boolean {
  const source = toByteSource(data);
  return startsWith(source, layout.MAGIC) || startsWith(source, layout.OLD_MAGIC);
}

/** The result shares memory with `data`, or reads it on demand: keep it unchanged and open. */
export function decodeVgf(data: Uint8Array | ArrayBuffer | ByteSource): Vgf {
  const source = toByteSource(data);
  if (!isVgf(source)) throw new FormatError('not a VGF file: it does not begin with "VGF1"');
  const header = viewOf(subSource(source, 0, layout.HEADER_BYTES, 'the VGF header').read());
  const version = readVersion(header);
  const [modules, sequence, resources, constants] = layout.SECTION_NAMES.map((name, index) => {
    const entry = layout.SECTION_TABLE_OFFSET + index * layout.SECTION_ENTRY_BYTES;
    const offset = readSize(header, entry);
    if (offset % layout.ALIGNMENT !== 0 && layout.isAtLeast(version, '0.4.3')) {
      throw new FormatError(`the VGF ${name} is not aligned to ${layout.ALIGNMENT} bytes`);
    }
    return subSource(source, offset, readSize(header, entry + 8), `the VGF ${name}`);
  });

  const sequenceTable = Table.root(sequence, 'the VGF model sequence');
  const vgf: Vgf = {
    version,
    vulkanHeaderVersion: header.getUint16(layout.VULKAN_VERSION_OFFSET, true),
    modules: Table.root(modules, 'the VGF module table').tables(0, readModule),
    resources: Table.root(resources, 'the VGF resource table').tables(0, readResource),
    constants: startsWith(constants, layout.CONSTANTS_MAGIC)
      ? readConstants(constants)
      : readLegacyConstants(constants),
    segments: sequenceTable.tables(0, readSegment),
    ...readInputs(sequenceTable.tables(1, readBinding), sequenceTable.strings(3)),
    outputs: withNames(sequenceTable.tables(2, readBinding), sequenceTable.strings(4)),
  };
  checkReferences(vgf);
  return vgf;
}

function readVersion(header: DataView): VgfVersion {
  const [major, minor, patch] = [0, 1, 2].map((i) => header.getUint8(layout.VERSION_OFFSET + i));
  const latest = layout.parseVersion(layout.LATEST_VGF_VERSION);
  if (major !== latest.major || minor > latest.minor) {
    throw new UnsupportedError(
      `VGF ${major}.${minor}.${patch} is newer than ${layout.LATEST_VGF_VERSION}, the latest that Scoria reads`,
    );
  }
  return { major, minor, patch };
}

/** Rounding above 2^53 is harmless: such a size fails the range check that follows. */
function readSize(view: DataView, offset: number): number {
  return Number(view.getBigUint64(offset, true));
}

function named<T>(names: readonly T[], value: number, what: string): T {
  if (value >= names.length) throw new FormatError(`unknown VGF ${what} ${value}`);
  return names[value];
}

/** `{ [key]: value }`, or nothing where the file holds the field's marker for "absent". */
function optional<Key extends string>(key: Key, value: number, absent: number): Partial<Record<Key, number>> {
  return value === absent ? {} : ({ [key]: value } as Record<Key, number>);
}

function readModule(table: Table): VgfModule {
  const language = named(layout.LANGUAGES, table.u8(3), 'shader language');
  return {
    type: named(layout.MODULE_TYPES, table.u8(0), 'module type'),
    name: table.string(1),
    entryPoint: table.string(2),
    ...(language && { code: readCode(language, table.table(4)) }),
  };
}

function readCode(language: VgfCode['language'], table: Table | undefined): VgfCode {
  if (!table?.has(0)) return { language };
  if (language === 'spirv') return { language, words: wordsOf(table.bytes(0, 4).read()) };
  return { language, source: table.string(0) };
}

function readResource(table: Table): VgfResource {
  const description = table.table(3);
  const sampler = table.u8(4) === layout.SAMPLER_TAG ? table.table(5) : undefined;
  return {
    category: named(layout.CATEGORIES, table.u8(2), 'resource category'),
    ...optional('descriptorType', table.u32(0), layout.NONE),
    format: table.u32(1),
    shape: description?.i64s(0).map(readExtent) ?? [],
    strides: description?.i64s(1).map(readExtent) ?? [],
    ...(sampler && { sampler: readSampler(sampler) }),
    ...optional('aliasGroup', table.u32(6, layout.NONE), layout.NONE),
  };
}

function readExtent(extent: bigint): number {
  if (extent === layout.DYNAMIC_EXTENT || extent === -1n) return DYNAMIC;
  if (extent < 0n || extent > Number.MAX_SAFE_INTEGER) {
    throw new FormatError(`a VGF resource has the extent or stride ${extent}`);
  }
  return Number(extent);
}

function readSampler(table: Table): VgfSampler {
  return {
    minFilter: table.u32(0),
    magFilter: table.u32(1),
    addressModeU: table.u32(2),
    addressModeV: table.u32(3),
    borderColor: table.u32(4),
  };
}

function readBinding(table: Table): VgfBinding {
  return { binding: table.u32(0), resource: table.u32(1) };
}

function withNames(bindings: readonly VgfBinding[], names: readonly (string | undefined)[]): VgfPort[] {
  return bindings.map((binding, index) => (names[index] === undefined ? binding : { ...binding, name: names[index] }));
}

function readInputs(bindings: readonly VgfBinding[], names: readonly string[]): Pick<Vgf, 'inputs' | 'inputNames'> {
  if (names.length <= bindings.length) return { inputs: withNames(bindings, names) };
  const namesInUse = bindings.map(({ binding }) => names[binding]);
  return { inputs: withNames(bindings, namesInUse), inputNames: names };
}

function readSegment(table: Table): VgfSegment {
  const [x = 0, y = 0, z = 0] = table.u32s(7);
  const bound = table.tables(9, (binding) => ({ id: binding.u32(0), constant: binding.u32(1) }));
  return {
    type: named(layout.MODULE_TYPES, table.u8(0), 'segment type'),
    name: table.string(1),
    module: table.u32(2),
    descriptorSets: table.tables(3, (set) => ({
      ...optional('index', set.u32(1, layout.NONE), layout.NONE),
      bindings: set.tables(0, readBinding),
    })),
    inputs: table.tables(4, readBinding),
    outputs: table.tables(5, readBinding),
    constants: bound.length > 0 ? bound : table.u32s(6).map((index) => ({ id: index, constant: index })),
    dispatchShape: [x, y, z],
    pushConstantRanges: table.tables(8, (range) => ({
      stageFlags: range.u32(0),
      offset: range.u32(1),
      size: range.u32(2),
    })),
  };
}

function constantOf(resource: number, sparseAxis: number, data: ByteSource): VgfConstant {
  if (sparseAxis < layout.DENSE || sparseAxis >= 2 ** 31) {
    throw new FormatError(`a VGF constant has the sparsity dimension ${sparseAxis}`);
  }
  return { resource, ...optional('sparseAxis', sparseAxis, layout.DENSE), data };
}

function readConstants(section: ByteSource): VgfConstant[] {
  const count = readSize(viewOf(subSource(section, 8, 8, 'the count of VGF constants').read()), 0);
  const recordBytes = count * layout.CONSTANT_RECORD_BYTES;
  const table = subSource(section, layout.CONSTANTS_HEADER_BYTES, recordBytes, 'the table of VGF constants');
  if (count > MAX_LIST_LENGTH) throw new LimitError(`the VGF has ${count} constants; the limit is ${MAX_LIST_LENGTH}`);
  const records = viewOf(table.read());
  const payload = layout.CONSTANTS_HEADER_BYTES + recordBytes;
  return Array.from({ length: count }, (_, index) => {
    const at = index * layout.CONSTANT_RECORD_BYTES;
    const start = payload + readSize(records, at + 16);
    const data = subSource(section, start, readSize(records, at + 8), `VGF constant ${index}`);
    return constantOf(records.getUint32(at, true), records.getInt32(at + 4, true), data);
  });
}

function readLegacyConstants(section: ByteSource): VgfConstant[] {
  if (section.byteLength === 0) return [];
  return Table.root(section, 'the VGF constant section').tables(0, (table) =>
    constantOf(table.u32(0), Number(table.i64(1)), table.bytes(2)),
  );
}
