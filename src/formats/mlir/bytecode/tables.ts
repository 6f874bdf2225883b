/** The header of MLIR bytecode, and the sections that its operations refer to by index. */
import { LimitError, UnsupportedError } from '../../../base/errors.js';
import { decodeUtf8 } from '../../../base/utf8.js';
import { damaged, entryAt, Stream } from './stream.js';

export const MAGIC = 'ML\xefR';

/** The version of the format that brought each feature. */
export const SINCE = { dialectVersions: 1, regionSections: 2, useOrders: 3, optionalLocations: 4, properties: 5 };
const LATEST_VERSION = 6;

const SECTIONS = [
  'string',
  'dialect',
  'attribute',
  'attribute offset',
  'operation',
  'resource',
  'resource offset',
  'dialect version',
  'properties',
] as const;

const LONGEST_NAME = 256;
const MAX_ENTRIES = 1 << 22;
const BLOB = 0;

/** An attribute or a type, not yet decoded. */
export interface Entry {
  readonly dialect: string;
  /** Whether it is in its dialect's own encoding, rather than MLIR text. */
  readonly isBinary: boolean;
  readonly body: Stream;
}

export interface DialectResource {
  readonly name: string;
  /** Absent where the writer elided it. */
  readonly blob?: Uint8Array;
}

export interface Tables {
  readonly version: number;
  readonly strings: readonly Uint8Array[];
  /** An operation whose dialect the writer did not know has its properties in one attribute. */
  readonly operationNames: readonly { readonly name: string; readonly isRegistered: boolean }[];
  readonly attributes: readonly Entry[];
  readonly types: readonly Entry[];
  readonly resources: readonly DialectResource[];
  readonly properties: readonly Stream[];
  readonly operations: Stream;
}

export function readTables(bytes: Uint8Array): Tables {
  const file = new Stream(bytes);
  file.bytes(MAGIC.length);
  const version = file.number();
  if (version > LATEST_VERSION) {
    throw new UnsupportedError(
      `MLIR bytecode version ${version} is newer than ${LATEST_VERSION}: export the model as text`,
    );
  }
  // The producer's name.
  while (file.byte() !== 0);
  const sections = new Map<string, Stream>();
  while (file.remaining > 0) {
    const { id, body } = file.section();
    if (id >= SECTIONS.length || sections.has(SECTIONS[id])) throw damaged(`section ${id} is unknown or repeated`);
    sections.set(SECTIONS[id], body);
  }
  const required = (name: (typeof SECTIONS)[number]): Stream => {
    if (!sections.has(name)) throw damaged(`it has no ${name} section`);
    return sections.get(name)!;
  };

  const strings = readStrings(required('string'));
  const nameAt = (index: number): string => decodeUtf8(entryAt(strings, index, 'string').subarray(0, LONGEST_NAME));
  const { dialects, operationNames } = readDialects(required('dialect'), version, nameAt);
  const properties = sections.get('properties');
  return {
    version,
    strings,
    operationNames,
    ...readEntries(required('attribute offset'), required('attribute'), dialects),
    resources: sections.has('resource') ? readResources(required('resource offset'), required('resource'), nameAt) : [],
    properties: properties?.remaining ? properties.list(() => properties.take(properties.number())) : [],
    operations: required('operation'),
  };
}

function checkedCount(count: number): number {
  if (count > MAX_ENTRIES) throw new LimitError(`the MLIR bytecode has a table of over ${MAX_ENTRIES} entries`);
  return count;
}

/** The lengths come in reverse, and count a final zero. */
function readStrings(section: Stream): Uint8Array[] {
  const lengths = section.repeat(checkedCount(section.number()), () => section.number()).reverse();
  return lengths.map((length) => section.bytes(length).subarray(0, -1));
}

function readDialects(
  section: Stream,
  version: number,
  nameAt: (index: number) => string,
): Pick<Tables, 'operationNames'> & { dialects: string[] } {
  const dialects = section.list(() => {
    const [name, hasVersion] = version < SINCE.dialectVersions ? [section.number(), false] : section.flagged();
    if (hasVersion) section.section();
    return nameAt(name);
  });
  // The count of all the names that follow.
  if (version >= SINCE.optionalLocations) section.number();
  const operationNames: Tables['operationNames'][number][] = [];
  while (section.remaining > 0) {
    const dialect = entryAt(dialects, section.number(), 'dialect');
    section.list(() => {
      const [name, isRegistered] = version < SINCE.properties ? [section.number(), true] : section.flagged();
      checkedCount(operationNames.push({ name: `${dialect}.${nameAt(name)}`, isRegistered }));
    });
  }
  return { dialects, operationNames };
}

function readEntries(offsets: Stream, data: Stream, dialects: readonly string[]): Pick<Tables, 'attributes' | 'types'> {
  const counts = [checkedCount(offsets.number()), checkedCount(offsets.number())];
  const [attributes, types] = counts.map((count) => {
    const entries: Entry[] = [];
    while (entries.length < count) {
      const dialect = entryAt(dialects, offsets.number(), 'dialect');
      offsets.repeat(checkedCount(offsets.number()), () => {
        const [size, isBinary] = offsets.flagged();
        entries.push({ dialect, isBinary, body: data.take(size) });
      });
    }
    return entries;
  });
  return { attributes, types };
}

/**
 * Reads the dialects' resources, which attributes refer to. Those of external tools come first, and are passed over.
 */
function readResources(offsets: Stream, data: Stream, nameAt: (index: number) => string): DialectResource[] {
  const group = (): DialectResource[] => {
    // Its owner.
    offsets.number();
    return offsets.list(() => {
      const name = nameAt(offsets.number());
      const body = data.take(offsets.number());
      if (offsets.byte() !== BLOB || body.remaining === 0) return { name };
      const [alignment, size] = [body.number(), body.number()];
      body.align(alignment);
      return { name, blob: body.bytes(size) };
    });
  };
  offsets.list(() => void group());
  const resources: DialectResource[] = [];
  while (offsets.remaining > 0) for (const resource of group()) checkedCount(resources.push(resource));
  return resources;
}
