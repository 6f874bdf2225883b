/** Writes a VGF. The tables are built in memory; constants pass through in pieces, so a file may exceed memory. */
import { FormatError, LimitError, UnsupportedError } from '../../base/errors.js';
import { roundUp, sum } from '../../base/math.js';
import { DYNAMIC } from '../../base/shape.js';
import { type ByteSource, toByteSource, viewOf } from '../../base/byte-source.js';
import { encodeUtf8 } from '../../base/utf8.js';
import { type TableField, type Fields, writeFlatBuffer } from '../flatbuffer/writer.js';
import * as layout from './layout.js';
import type {
  VgfBinding,
  VgfCode,
  VgfConstant,
  VgfModel,
  VgfModule,
  VgfPort,
  VgfResource,
  VgfSegment,
} from './model.js';
import { checkReferences } from './references.js';

export interface VgfEncodeOptions {
  /** Defaults to the latest. A reader refuses a minor version above its own, so choose an older one for old readers. */
  readonly version?: layout.VgfVersionName;
}

const CHUNK_BYTES = 16 << 20;
const MAX_MEMORY_BYTES = 2 ** 32 - 1;
const MAX_LEGACY_CONSTANT_BYTES = 2 ** 30 - (1 << 20);

/** The file in one array. Use `encodeVgfChunks` for one of 4 GiB or more. */
export function encodeVgf(model: VgfModel, options: VgfEncodeOptions = {}): Uint8Array {
  const parts = fileParts(model, options);
  const byteLength = totalBytes(parts);
  if (byteLength > MAX_MEMORY_BYTES) throw new LimitError('a VGF of 4 GiB or more must be written in chunks');
  const bytes = new Uint8Array(byteLength);
  let offset = 0;
  for (const chunk of chunksOf(parts)) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

/** The file as consecutive pieces. The model is checked at once; each constant is read when its turn comes. */
export function encodeVgfChunks(model: VgfModel, options: VgfEncodeOptions = {}): Iterable<Uint8Array> {
  const parts = fileParts(model, options);
  return { [Symbol.iterator]: () => chunksOf(parts) };
}

export function* chunksOf(parts: readonly ByteSource[]): Generator<Uint8Array> {
  for (const part of parts) {
    for (let offset = 0; offset < part.byteLength; offset += CHUNK_BYTES) {
      const length = Math.min(CHUNK_BYTES, part.byteLength - offset);
      const chunk = part.read(offset, length);
      if (chunk.length !== length) throw new FormatError(`a constant gave ${chunk.length} bytes instead of ${length}`);
      yield chunk;
    }
  }
}

function totalBytes(parts: readonly ByteSource[]): number {
  return sum(parts.map((part) => part.byteLength));
}

function paddingAfter(byteLength: number): ByteSource {
  return toByteSource(new Uint8Array(roundUp(byteLength, layout.ALIGNMENT) - byteLength));
}

function fileParts(model: VgfModel, { version = layout.LATEST_VGF_VERSION }: VgfEncodeOptions): ByteSource[] {
  if (!layout.VGF_VERSIONS.includes(version)) {
    throw new UnsupportedError(`cannot write VGF ${version}: choose one of ${layout.VGF_VERSIONS.join(', ')}`);
  }
  checkReferences(model);
  checkFitsVersion(model, version);
  const parsed = layout.parseVersion(version);
  const flatBuffer = (root: Fields): ByteSource[] => [toByteSource(writeFlatBuffer(root))];
  const sections = [
    flatBuffer([{ tables: model.modules.map(moduleFields) }]),
    flatBuffer(sequenceFields(model, layout.isAtLeast(parsed, '0.5.0'))),
    flatBuffer([{ tables: model.resources.map(resourceFields) }]),
    layout.isAtLeast(parsed, '0.4.0') ? constantParts(model.constants) : flatBuffer(legacyConstants(model.constants)),
  ];

  const header = new Uint8Array(layout.HEADER_BYTES);
  const view = viewOf(header);
  header.set(encodeUtf8(layout.MAGIC));
  view.setUint16(layout.VULKAN_VERSION_OFFSET, model.vulkanHeaderVersion ?? 0, true);
  header.set([parsed.major, parsed.minor, parsed.patch], layout.VERSION_OFFSET);
  let offset = layout.HEADER_BYTES;
  sections.forEach((parts, index) => {
    const entry = layout.SECTION_TABLE_OFFSET + index * layout.SECTION_ENTRY_BYTES;
    view.setBigUint64(entry, BigInt(offset), true);
    view.setBigUint64(entry + 8, BigInt(totalBytes(parts)), true);
    offset += roundUp(totalBytes(parts), layout.ALIGNMENT);
  });
  return [toByteSource(header), ...sections.flatMap((parts) => [...parts, paddingAfter(totalBytes(parts))])];
}

/** A reader of an old version would ignore a newer field without a word, and run a different model. */
function checkFitsVersion({ modules, resources, segments }: VgfModel, version: layout.VgfVersionName): void {
  const features: [string, layout.VgfVersionName, boolean][] = [
    ['GLSL and HLSL modules', '0.4.1', modules.some(({ code }) => code && code.language !== 'spirv')],
    ['samplers', '0.4.2', resources.some(({ sampler }) => sampler)],
    ['alias groups', '0.4.2', resources.some(({ aliasGroup }) => aliasGroup !== undefined)],
    [
      'descriptor sets out of order',
      '0.4.2',
      segments.some(({ descriptorSets }) => descriptorSets.some(({ index }, at) => (index ?? at) !== at)),
    ],
    [
      'constant ids that differ from their indices',
      '0.5.0',
      segments.some(({ constants }) => constants.some(({ id, constant }) => id !== constant)),
    ],
  ];
  for (const [feature, since, used] of features) {
    if (used && !layout.isAtLeast(layout.parseVersion(version), since)) {
      throw new UnsupportedError(`VGF ${version} cannot hold ${feature}: write ${since} or later`);
    }
  }
}

function checkedU32(value: number): number {
  if (value >>> 0 !== value) throw new FormatError(`a VGF field takes an unsigned 32-bit integer, not ${value}`);
  return value;
}

function u32(value: number | undefined): TableField | undefined {
  return value === undefined ? undefined : { u32: checkedU32(value) };
}

function enumField<T>(names: readonly T[], name: T): TableField {
  if (!names.includes(name)) {
    throw new FormatError(`a VGF field takes one of ${names.filter(Boolean).join(', ')}, not ${String(name)}`);
  }
  return { u8: names.indexOf(name) };
}

function moduleFields({ type, name, entryPoint, code }: VgfModule): Fields {
  const payload = code && codePayload(code);
  return [
    enumField(layout.MODULE_TYPES, type),
    name,
    entryPoint,
    enumField(layout.LANGUAGES, code?.language),
    payload === undefined ? undefined : { table: [payload] },
  ];
}

function codePayload(code: VgfCode): TableField | undefined {
  return code.language === 'spirv' ? code.words && { scalars: code.words } : code.source;
}

function extents(values: readonly number[]): TableField {
  const scalars = BigInt64Array.from(values, (value) => {
    if (!Number.isSafeInteger(value) || value < DYNAMIC) throw new FormatError(`${value} is no extent or stride`);
    return value === DYNAMIC ? layout.DYNAMIC_EXTENT : BigInt(value);
  });
  return { scalars };
}

function resourceFields(resource: VgfResource): Fields {
  const { category, sampler, aliasGroup } = resource;
  if (category === 'constant' && aliasGroup !== undefined) {
    throw new FormatError('a VGF constant cannot join an alias group');
  }
  return [
    u32(resource.descriptorType ?? layout.NONE),
    u32(resource.format),
    enumField(layout.CATEGORIES, category),
    { table: [extents(resource.shape), extents(resource.strides)] },
    sampler && { u8: layout.SAMPLER_TAG },
    sampler && {
      table: [
        sampler.minFilter,
        sampler.magFilter,
        sampler.addressModeU,
        sampler.addressModeV,
        sampler.borderColor,
      ].map(u32),
    },
    u32(aliasGroup),
  ];
}

function bindings(slots: readonly VgfBinding[]): TableField {
  return { tables: slots.map(({ binding, resource }) => [u32(binding), u32(resource)]) };
}

function names(ports: readonly VgfPort[]): TableField {
  return { strings: ports.some(({ name }) => name !== undefined) ? ports.map(({ name }) => name ?? '') : [] };
}

function sequenceFields({ segments, inputs, outputs, inputNames }: VgfModel, withConstantBindings: boolean): Fields {
  const tables = segments.map((segment) => segmentFields(segment, withConstantBindings));
  return [
    { tables },
    bindings(inputs),
    bindings(outputs),
    inputNames ? { strings: inputNames } : names(inputs),
    names(outputs),
  ];
}

function segmentFields(segment: VgfSegment, withConstantBindings: boolean): Fields {
  const { constants } = segment;
  return [
    enumField(layout.MODULE_TYPES, segment.type),
    segment.name,
    u32(segment.module),
    { tables: segment.descriptorSets.map((set) => [bindings(set.bindings), u32(set.index)]) },
    bindings(segment.inputs),
    bindings(segment.outputs),
    { scalars: Uint32Array.from(constants, ({ constant }) => constant) },
    { scalars: Uint32Array.from(segment.dispatchShape, checkedU32) },
    { tables: segment.pushConstantRanges.map(({ stageFlags, offset, size }) => [stageFlags, offset, size].map(u32)) },
    withConstantBindings ? { tables: constants.map(({ id, constant }) => [u32(id), u32(constant)]) } : undefined,
  ];
}

function storedAxis({ sparseAxis }: VgfConstant): number {
  return sparseAxis === undefined ? layout.DENSE : checkedU32(sparseAxis);
}

function constantParts(constants: readonly VgfConstant[]): ByteSource[] {
  const table = new Uint8Array(layout.CONSTANTS_HEADER_BYTES + constants.length * layout.CONSTANT_RECORD_BYTES);
  const view = viewOf(table);
  table.set(encodeUtf8(layout.CONSTANTS_MAGIC));
  view.setBigUint64(8, BigInt(constants.length), true);
  let offset = 0;
  constants.forEach((constant, index) => {
    const at = layout.CONSTANTS_HEADER_BYTES + index * layout.CONSTANT_RECORD_BYTES;
    view.setUint32(at, constant.resource, true);
    view.setInt32(at + 4, storedAxis(constant), true);
    view.setBigUint64(at + 8, BigInt(constant.data.byteLength), true);
    view.setBigUint64(at + 16, BigInt(offset), true);
    offset += roundUp(constant.data.byteLength, layout.ALIGNMENT);
  });
  return [toByteSource(table), ...constants.flatMap(({ data }) => [data, paddingAfter(data.byteLength)])];
}

function legacyConstants(constants: readonly VgfConstant[]): Fields {
  if (totalBytes(constants.map(({ data }) => data)) > MAX_LEGACY_CONSTANT_BYTES) {
    throw new LimitError('VGF 0.3.0 is written with less than 1 GiB of constants: write 0.4.0 or later');
  }
  const tables = constants.map((constant) => [
    u32(constant.resource),
    { i64: BigInt(storedAxis(constant)) },
    { scalars: constant.data.read(), alignment: layout.ALIGNMENT },
  ]);
  return [{ tables }];
}
