/** Parses MLIR's types and attributes. Those that TOSA has no use for are skipped by their brackets. */
import { type ByteSource, subSource } from '../../../base/byte-source.js';
import { FormatError } from '../../../base/errors.js';
import { DYNAMIC } from '../../../base/shape.js';
import { decodeUtf8 } from '../../../base/utf8.js';
import { fitNumber } from '../dense.js';
import { tosaElement } from '../names.js';
import {
  checkListLength,
  checkRank,
  elementName,
  type Limits,
  LONGEST_LOCATION,
  type MlirAttribute,
  type MlirFunctionType,
  type MlirType,
  namedType,
  OPAQUE,
} from '../ir.js';
import { parseElements, parseNumber } from './literals.js';
import type { Scanner } from './scanner.js';

const TYPE_WORD = /^([su]?i\d+|[bt]?f\d+\w*|index|none|tensor|vector|memref|complex|tuple)$/;
/** A blob begins with its alignment. */
const BLOB_HEADER_BYTES = 4;

export class AttributeParser {
  readonly typeAliases = new Map<string, MlirType>();
  readonly attributeAliases = new Map<string, MlirAttribute>();
  readonly blobs = new Map<string, ByteSource>();

  constructor(
    private readonly scanner: Scanner,
    private readonly limits: Limits,
  ) {}

  type(): MlirType {
    return this.limits.nested(() => {
      if (this.scanner.sees('(')) return this.functionType();
      return this.scanner.accept('!') ? this.dialectType() : this.builtinType(this.scanner.word('a type'));
    });
  }

  functionType(): MlirFunctionType {
    const { scanner } = this;
    scanner.expect('(');
    const inputs = scanner.list(')', () => this.type());
    scanner.expect('->');
    return {
      kind: 'function',
      inputs,
      results: scanner.accept('(') ? scanner.list(')', () => this.type()) : [this.type()],
    };
  }

  attribute(): MlirAttribute {
    return this.limits.nested(() => this.anyAttribute());
  }

  /** Adds the entries of `{…}` to `entries`. */
  dictionary(entries: Map<string, MlirAttribute> = new Map()): Map<string, MlirAttribute> {
    const { scanner } = this;
    scanner.expect('{');
    scanner.list('}', () => {
      const key = this.key();
      this.define(entries, key, scanner.accept('=') ? this.attribute() : OPAQUE);
    });
    return entries;
  }

  define(entries: Map<string, MlirAttribute>, key: string, value: MlirAttribute): void {
    if (entries.has(key)) throw this.scanner.error(`the attribute ${JSON.stringify(key)} is given twice`);
    checkListLength(entries.set(key, value).size);
  }

  /** A bare word or a string. */
  key(): string {
    return this.scanner.sees('"') ? decodeUtf8(this.scanner.string()) : this.scanner.suffix();
  }

  /** The inside of `loc(…)`, reduced to its first name or place. */
  location(): string | undefined {
    return this.limits.nested(() => this.anyLocation())?.slice(0, LONGEST_LOCATION);
  }

  aliasedLocation(alias: string): string | undefined {
    const attribute = this.attributeAliases.get(alias);
    return attribute?.kind === 'location' ? attribute.text : undefined;
  }

  private builtinType(word: string): MlirType {
    const { scanner } = this;
    if (!TYPE_WORD.test(word))
      throw scanner.error(`expected a type, but found "${word}"`, scanner.position - word.length);
    if (word !== 'tensor') {
      if (scanner.sees('<')) scanner.skipBrackets();
      return namedType(word);
    }
    scanner.expect('<');
    const shape: number[] = [];
    const unranked = scanner.accept('*');
    if (unranked) scanner.expect('x');
    while (!unranked && /[\d?]/.test(scanner.peek())) {
      checkRank(shape.push(scanner.accept('?') ? DYNAMIC : scanner.digits('an extent')));
      scanner.expect('x');
    }
    const element = elementName(this.type());
    if (scanner.accept(',')) this.attribute();
    scanner.expect('>');
    return { kind: 'tensor', element, shape, ...(unranked && { unranked }) };
  }

  private dialectType(): MlirType {
    const { scanner } = this;
    const name = scanner.suffix();
    if (name === 'tosa.shape') {
      scanner.expect('<');
      const rank = scanner.digits('a rank');
      scanner.expect('>');
      return { kind: 'tensor', element: 'index', shape: [rank] };
    }
    if (!name.includes('.') && !scanner.sees('<')) return this.resolve(this.typeAliases, '!', name);
    const body = scanner.sees('<') ? decodeUtf8(scanner.skipBrackets().subarray(0, 32)) : '';
    const [, sign, width] = (name.startsWith('quant.') && /^\s*([iu])(\d+)/.exec(body)) || [];
    return namedType(width ? `${sign === 'u' ? 'ui' : 'i'}${width}` : `!${name}`);
  }

  private resolve<T>(aliases: ReadonlyMap<string, T>, sigil: string, name: string): T {
    const found = aliases.get(name);
    if (!found) throw this.scanner.error(`${sigil}${name} is not defined`);
    return found;
  }

  private anyAttribute(): MlirAttribute {
    const { scanner } = this;
    const next = scanner.peek();
    if (/[-\d]/.test(next)) return this.number();
    if (next === '{') return { kind: 'dictionary', entries: this.dictionary() };
    if (next === '(' || next === '!') return { kind: 'type', type: this.type() };
    if (next === '"') return this.typed({ kind: 'string', bytes: scanner.string() });
    if (scanner.accept('#')) return this.dialectAttribute();
    if (scanner.accept('[')) {
      const items = scanner.list(']', () => this.attribute());
      const values = items.flatMap((item) => (item.kind === 'number' ? item.value : []));
      return values.length === items.length ? { kind: 'numbers', values } : OPAQUE;
    }
    if (next !== '@') return this.namedAttribute(scanner.word('an attribute'));
    while (scanner.accept('@') || scanner.accept('::@')) this.key();
    return OPAQUE;
  }

  /** Passes the type that an attribute may state. */
  private typed(attribute: MlirAttribute): MlirAttribute {
    if (this.scanner.accept(':')) this.type();
    return attribute;
  }

  private number(): MlirAttribute {
    const { scanner } = this;
    const text = scanner.literal();
    const name = scanner.accept(':') ? elementName(this.type()) : text.includes('.') ? 'f64' : 'i64';
    const element = tosaElement(name);
    if (!element) return OPAQUE;
    const value = parseNumber(scanner, text, element);
    return { kind: 'number', value: name.startsWith('ui') ? value : fitNumber(element, value) };
  }

  private dialectAttribute(): MlirAttribute {
    const { scanner } = this;
    const name = scanner.suffix();
    if (!scanner.sees('<')) return name.includes('.') ? OPAQUE : this.resolve(this.attributeAliases, '#', name);
    // An enum is #tosa.mode<CASE> or #tosa<mode CASE>.
    const [, keyword] = /^\s*(?:\w+\s+)?(\w+)\s*$/.exec(decodeUtf8(scanner.skipBrackets().subarray(0, 80))) ?? [];
    return this.typed(keyword ? { kind: 'keyword', name: keyword } : OPAQUE);
  }

  private namedAttribute(word: string): MlirAttribute {
    const { scanner } = this;
    if (word === 'true' || word === 'false') return { kind: 'number', value: Number(word === 'true') };
    if (word === 'dense') return this.dense();
    if (word === 'dense_resource') return this.denseResource();
    if (word === 'array') return this.denseArray();
    if (TYPE_WORD.test(word)) return { kind: 'type', type: this.builtinType(word) };
    if (word === 'loc') return { kind: 'location', text: this.parenthesizedLocation() };
    if (scanner.sees('[')) scanner.skipBrackets();
    if (!scanner.sees('<')) return { kind: 'keyword', name: word };
    scanner.skipBrackets();
    return this.typed(OPAQUE);
  }

  private denseArray(): MlirAttribute {
    const { scanner } = this;
    scanner.expect('<');
    const element = tosaElement(elementName(this.type())) ?? 'f64';
    scanner.accept(':');
    return { kind: 'numbers', values: scanner.list('>', () => parseNumber(scanner, scanner.literal(), element)) };
  }

  private dense(): MlirAttribute {
    const { scanner } = this;
    const start = scanner.position;
    scanner.expect('<');
    if (scanner.sees('"0x')) {
      const data = scanner.hexString();
      return { kind: 'elements', type: this.elementsType(), data: () => data };
    }
    const first = scanner.position;
    scanner.position = start;
    const room = scanner.skipBrackets().length;
    scanner.expect(':');
    const type = this.type();
    const element = type.kind === 'tensor' && tosaElement(type.element);
    if (!element) return OPAQUE;
    const end = scanner.position;
    scanner.position = first;
    const data = parseElements(scanner, type, element, room);
    scanner.expect('>');
    scanner.position = end;
    return { kind: 'elements', type, data: () => data };
  }

  private denseResource(): MlirAttribute {
    this.scanner.expect('<');
    const name = this.key();
    const data = (): ByteSource => {
      const blob = this.blobs.get(name);
      if (!blob) throw missingResource(name);
      return subSource(blob, BLOB_HEADER_BYTES, blob.byteLength - BLOB_HEADER_BYTES, 'a resource');
    };
    return { kind: 'elements', type: this.elementsType(), data };
  }

  private elementsType(): MlirType {
    this.scanner.expect('>');
    this.scanner.expect(':');
    return this.type();
  }

  private parenthesizedLocation(): string | undefined {
    this.scanner.expect('(');
    const text = this.location();
    this.scanner.expect(')');
    return text;
  }

  private anyLocation(): string | undefined {
    const { scanner } = this;
    if (scanner.accept('#')) return this.aliasedLocation(scanner.suffix());
    if (scanner.acceptWord('unknown')) return undefined;
    if (scanner.acceptWord('fused')) {
      if (scanner.sees('<')) scanner.skipBrackets();
      scanner.expect('[');
      return scanner.list(']', () => this.location()).find(Boolean);
    }
    if (scanner.acceptWord('callsite')) {
      // The callers may nest as deeply as the exporter's stack did.
      const open = scanner.position;
      scanner.expect('(');
      const callee = scanner.sees('callsite') ? undefined : this.location();
      scanner.position = open;
      scanner.skipBrackets();
      return callee;
    }
    const name = decodeUtf8(scanner.string().subarray(0, LONGEST_LOCATION));
    if (scanner.sees('(')) scanner.skipBrackets();
    const place = [name];
    while (place.length < 3 && scanner.accept(':')) place.push(String(scanner.digits('a line or column')));
    if (scanner.acceptWord('to')) while (/[\d:]/.test(scanner.peek())) scanner.position++;
    return place.join(':');
  }
}

export function missingResource(name: string): FormatError {
  return new FormatError(
    `the MLIR lacks the data of its resource ${JSON.stringify(name)}: export it again without eliding large constants`,
  );
}
