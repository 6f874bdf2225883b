/** Decodes the attributes and types of MLIR bytecode, each once and only if it is asked for. */
import { type ByteSource, toByteSource } from '../../../base/byte-source.js';
import { DYNAMIC } from '../../../base/shape.js';
import { decodeUtf8 } from '../../../base/utf8.js';
import { numberFromBits, storedSize } from '../dense.js';
import {
  checkListLength,
  checkRank,
  elementName,
  type Limits,
  LONGEST_LOCATION,
  type MlirAttribute,
  type MlirType,
  namedType,
  OPAQUE,
} from '../ir.js';
import { tosaElement } from '../names.js';
import { AttributeParser, missingResource } from '../text/attributes.js';
import { Scanner } from '../text/scanner.js';
import { damaged, entryAt, type Stream } from './stream.js';
import type { Entry, Tables } from './tables.js';

/** The codes of the builtin dialect. */
const Attribute = {
  dictionary: 1,
  string: 2,
  typedString: 3,
  type: 6,
  integer: 8,
  float: 9,
  callSite: 10,
  fileLocation: 11,
  fused: 12,
  fusedWithMetadata: 13,
  nameLocation: 14,
  denseResource: 16,
  denseArray: 17,
  dense: 18,
  fileRange: 22,
} as const;
const Type = { integer: 0, tensor: 13, encodedTensor: 14, unrankedTensor: 18 } as const;
const NAMED_TYPES: Partial<Record<number, string>> = {
  1: 'index',
  3: 'bf16',
  4: 'f16',
  5: 'f32',
  6: 'f64',
  9: 'complex',
  10: 'memref',
  12: 'none',
  19: 'vector',
  22: 'f8E5M2',
  24: 'f8E4M3FN',
};
const INTEGER_PREFIXES = ['i', 'si', 'ui'];
/** The types of the quant dialect that begin with flags and a storage type. */
const QUANTIZED_TYPES = [1, 2, 4, 5, 6];
const DYNAMIC_EXTENT = -(2n ** 63n);
const MAX_LOCATION_STEPS = 16;

export class AttributeDecoder {
  private readonly attributes = new Map<number, MlirAttribute>();
  private readonly types = new Map<number, MlirType>();
  private readonly keys = new Map<Uint8Array, string>();

  constructor(
    private readonly tables: Tables,
    private readonly limits: Limits,
  ) {}

  attribute(index: number): MlirAttribute {
    return this.once(this.attributes, index, () => {
      const entry = entryAt(this.tables.attributes, index, 'attribute');
      if (!entry.isBinary) return this.textParser(entry).attribute();
      return entry.dialect === 'builtin' ? this.builtinAttribute(entry.body.fork()) : OPAQUE;
    });
  }

  type(index: number): MlirType {
    return this.once(this.types, index, () => {
      const entry = entryAt(this.tables.types, index, 'type');
      if (!entry.isBinary) return this.textParser(entry).type();
      const body = entry.body.fork();
      if (entry.dialect === 'builtin') return this.builtinType(body);
      if (entry.dialect !== 'quant' || !QUANTIZED_TYPES.includes(body.number())) return namedType(`!${entry.dialect}`);
      const isSigned = body.number() % 2 === 1;
      return namedType(elementName(this.type(body.number())).replace(/^i/, isSigned ? 'i' : 'ui'));
    });
  }

  /** The first name or place in a location. */
  location(start: number): string | undefined {
    let index = start;
    for (let step = 0; step < MAX_LOCATION_STEPS; step++) {
      const entry = entryAt(this.tables.attributes, index, 'attribute');
      if (!entry.isBinary || entry.dialect !== 'builtin') break;
      const body = entry.body.fork();
      const code = body.number();
      const name = (): string => decodeUtf8(this.string(body.number()).subarray(0, LONGEST_LOCATION));
      if (code === Attribute.nameLocation) return name();
      if (code === Attribute.fileLocation) return [name(), body.number(), body.number()].join(':');
      if (code === Attribute.fileRange) {
        return [name(), ...body.repeat(Math.min(body.number(), 2), () => body.number())].join(':');
      }
      const isFused = code === Attribute.fused || code === Attribute.fusedWithMetadata;
      if (isFused ? body.number() === 0 : code !== Attribute.callSite) break;
      index = body.number();
    }
    return undefined;
  }

  private once<Key, T>(cache: Map<Key, T>, key: Key, decode: () => T): T {
    if (!cache.has(key)) cache.set(key, this.limits.nested(decode));
    return cache.get(key)!;
  }

  private textParser({ body }: Entry): AttributeParser {
    return new AttributeParser(new Scanner(body.fork().bytes().subarray(0, -1)), this.limits);
  }

  private string(index: number): Uint8Array {
    const attribute = this.attribute(index);
    if (attribute.kind !== 'string') throw damaged(`attribute ${index} should be a string`);
    return attribute.bytes;
  }

  private builtinType(body: Stream): MlirType {
    const code = body.number();
    const element = (): string => elementName(this.type(body.number()));
    if (code === Type.integer) {
      const packed = body.number();
      return namedType(`${INTEGER_PREFIXES[packed % 4] ?? '?'}${Math.floor(packed / 4)}`);
    }
    if (code === Type.unrankedTensor) return { kind: 'tensor', element: element(), shape: [], unranked: true };
    if (code === Type.encodedTensor) body.number();
    else if (code !== Type.tensor) return namedType(NAMED_TYPES[code] ?? `builtin type ${code}`);
    const shape = body.list(() => {
      const extent = body.signed();
      if (extent < 0n && extent !== DYNAMIC_EXTENT) throw damaged(`a tensor has the extent ${extent}`);
      return extent < 0n ? DYNAMIC : Number(extent);
    });
    checkRank(shape.length);
    return { kind: 'tensor', shape, element: element() };
  }

  private builtinAttribute(body: Stream): MlirAttribute {
    switch (body.number()) {
      case Attribute.dictionary: {
        const entries = body.list(() => [this.key(body.number()), this.attribute(body.number())] as const);
        return { kind: 'dictionary', entries: new Map(entries) };
      }
      case Attribute.string:
      case Attribute.typedString:
        return { kind: 'string', bytes: entryAt(this.tables.strings, body.number(), 'string') };
      case Attribute.type:
        return { kind: 'type', type: this.type(body.number()) };
      case Attribute.integer:
      case Attribute.float:
        return this.number(body);
      case Attribute.denseArray:
        return this.numbers(body);
      case Attribute.dense: {
        const type = this.type(body.number());
        const data = toByteSource(body.bytes(body.number()));
        return { kind: 'elements', type, data: () => data };
      }
      case Attribute.denseResource: {
        const type = this.type(body.number());
        const { name, blob } = entryAt(this.tables.resources, body.number(), 'resource');
        const data = (): ByteSource => {
          if (!blob) throw missingResource(name);
          return toByteSource(blob);
        };
        return { kind: 'elements', type, data };
      }
      default:
        return OPAQUE;
    }
  }

  private key(index: number): string {
    const bytes = this.string(index);
    return this.once(this.keys, bytes, () => decodeUtf8(bytes));
  }

  private number(body: Stream): MlirAttribute {
    const name = elementName(this.type(body.number()));
    const element = tosaElement(name);
    if (!element) return OPAQUE;
    const bits = storedSize(element) === 1 ? BigInt(body.byte()) : body.signed();
    return { kind: 'number', value: name.startsWith('ui') ? Number(bits) : numberFromBits(element, bits) };
  }

  private numbers(body: Stream): MlirAttribute {
    const element = tosaElement(elementName(this.type(body.number())));
    const count = body.number();
    const data = body.take(body.number());
    if (!element) return OPAQUE;
    const size = storedSize(element);
    if (count * size !== data.remaining) throw damaged(`an array of ${count} elements has ${data.remaining} bytes`);
    checkListLength(count);
    return { kind: 'numbers', values: data.repeat(count, () => numberFromBits(element, data.fixed(size))) };
  }
}
