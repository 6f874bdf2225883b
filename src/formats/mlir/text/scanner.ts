/** The tokens of MLIR text. It works on bytes, since a model's weights in hexadecimal can outgrow a string. */
import { type ByteSource, checkedSource } from '../../../base/byte-source.js';
import { FormatError, LimitError } from '../../../base/errors.js';
import { decodeUtf8 } from '../../../base/utf8.js';
import { checkListLength } from '../ir.js';

const LONGEST_TOKEN = 4096;
const LONGEST_STRING = 1 << 28;
const [NEWLINE, QUOTE, SLASH, BACKSLASH] = ['\n', '"', '/', '\\'].map((character) => character.charCodeAt(0));
const ESCAPES: Partial<Record<string, number>> = { n: NEWLINE, t: 9, '"': QUOTE, '\\': BACKSLASH };

function characterClass(pattern: RegExp): Uint8Array {
  return new Uint8Array(256).map((_, byte) => Number(pattern.test(String.fromCharCode(byte))));
}

const SPACE = characterClass(/[ \t\r\n\f\v]/);
const DIGIT = characterClass(/\d/);
const WORD = characterClass(/[\w$.]/);
const SUFFIX = characterClass(/[\w$.-]/);
const NUMBER = characterClass(/[\w.+-]/);
/** A digit's value, or a number too large for a byte. */
const HEX_VALUES = new Uint16Array(256).map((_, byte) => {
  const value = parseInt(String.fromCharCode(byte), 16);
  return Number.isNaN(value) ? 256 : value;
});

export class Scanner {
  position = 0;
  private counted = { position: 0, line: 1 };

  constructor(private readonly bytes: Uint8Array) {}

  /** The next character that is neither space nor comment, or '' at the end. */
  peek(): string {
    const { bytes } = this;
    for (;;) {
      while (this.position < bytes.length && SPACE[bytes[this.position]]) this.position++;
      if (this.position >= bytes.length) return '';
      if (bytes[this.position] !== SLASH || bytes[this.position + 1] !== SLASH) break;
      while (this.position < bytes.length && !isLineEnd(bytes[this.position])) this.position++;
    }
    return String.fromCharCode(bytes[this.position]);
  }

  sees(text: string): boolean {
    this.peek();
    for (let i = 0; i < text.length; i++) if (this.bytes[this.position + i] !== text.charCodeAt(i)) return false;
    return true;
  }

  accept(text: string): boolean {
    const found = this.sees(text);
    if (found) this.position += text.length;
    return found;
  }

  /** As `accept`, but not the beginning of a longer word. */
  acceptWord(word: string): boolean {
    return this.sees(word) && !WORD[this.bytes[this.position + word.length]] && this.accept(word);
  }

  expect(text: string): void {
    if (!this.accept(text)) throw this.expected(`'${text}'`);
  }

  word(what: string): string {
    return this.token(WORD, what);
  }

  /** What follows a sigil: the name of a value, block, symbol or alias. */
  suffix(): string {
    return this.token(SUFFIX, 'a name');
  }

  digits(what: string): number {
    return Number(this.token(DIGIT, what));
  }

  /** The text of a number, or of `true` or `false`. */
  literal(): string {
    return this.token(NUMBER, 'a number');
  }

  /** Items between commas, up to `close`, which is consumed. */
  list<T>(close: string, item: () => T): T[] {
    if (this.accept(close)) return [];
    const items = this.separated(item);
    if (!this.accept(close)) throw this.expected(`',' or '${close}'`);
    return items;
  }

  separated<T>(item: () => T): T[] {
    const items: T[] = [];
    do checkListLength(items.push(item()));
    while (this.accept(','));
    return items;
  }

  string(): Uint8Array {
    const raw = this.rawString();
    if (raw.length > LONGEST_STRING) throw new LimitError('the MLIR has a string of over 256 MiB');
    if (!raw.includes(BACKSLASH)) return raw;
    const text = new Uint8Array(raw.length);
    let length = 0;
    for (let at = 0; at < raw.length; at++) {
      let byte = raw[at];
      if (byte === BACKSLASH) {
        byte = ESCAPES[String.fromCharCode(raw[++at])] ?? HEX_VALUES[raw[at]] * 16 + HEX_VALUES[raw[++at]];
        if (!(byte < 256)) throw this.error('a string has an unknown escape');
      }
      text[length++] = byte;
    }
    return text.subarray(0, length);
  }

  /** A string of the form "0x…". Its digits are checked and decoded as they are read. */
  hexString(): ByteSource {
    this.expect('"0x');
    const start = this.position;
    const end = this.bytes.indexOf(QUOTE, start);
    if (end < 0 || (end - start) % 2 !== 0) throw this.error('hexadecimal data must be whole bytes, in quotes');
    this.position = end + 1;
    return checkedSource((end - start) / 2, (offset, length) => {
      const digits = this.bytes.subarray(start + 2 * offset);
      const data = new Uint8Array(length);
      for (let i = 0; i < length; i++) {
        const byte = HEX_VALUES[digits[2 * i]] * 16 + HEX_VALUES[digits[2 * i + 1]];
        if (byte > 255) throw this.error('expected hexadecimal digits', start + 2 * (offset + i));
        data[i] = byte;
      }
      return data;
    });
  }

  /** Passes the bracket that comes next, and all up to its partner. Returns what lay between them. */
  skipBrackets(): Uint8Array {
    this.peek();
    const start = this.position;
    let depth = 0;
    do {
      const next = this.peek();
      if (next === '') throw this.error('this bracket is never closed', start);
      if (next === '"') this.rawString();
      else if (next !== '-' || !this.accept('->')) this.position++;
      if ('<[({'.includes(next)) depth++;
      else if ('>])}'.includes(next)) depth--;
    } while (depth > 0);
    return this.bytes.subarray(start + 1, this.position - 1);
  }

  /** Quick for positions that only grow. */
  lineAt(position: number): number {
    if (position < this.counted.position) this.counted = { position: 0, line: 1 };
    const passed = this.bytes.subarray(this.counted.position, position);
    let { line } = this.counted;
    for (let at = passed.indexOf(NEWLINE); at >= 0; at = passed.indexOf(NEWLINE, at + 1)) line++;
    this.counted = { position, line };
    return line;
  }

  error(message: string, position: number = this.position): FormatError {
    const column = position - this.bytes.subarray(0, position).lastIndexOf(NEWLINE);
    return new FormatError(`MLIR line ${this.lineAt(position)}, column ${column}: ${message}`);
  }

  expected(what: string): FormatError {
    if (this.peek() === '') return this.error(`expected ${what}, but the text ends`);
    const [found] = decodeUtf8(this.bytes.subarray(this.position, this.position + 16)).split(/[ \t\r\n]/);
    return this.error(`expected ${what}, but found ${JSON.stringify(found)}`);
  }

  private token(members: Uint8Array, what: string): string {
    this.peek();
    let text = '';
    while (this.position < this.bytes.length && members[this.bytes[this.position]]) {
      text += String.fromCharCode(this.bytes[this.position++]);
      if (text.length > LONGEST_TOKEN) throw new LimitError(`the MLIR has a word of over ${LONGEST_TOKEN} characters`);
    }
    if (text === '') throw this.expected(what);
    return text;
  }

  private rawString(): Uint8Array {
    this.expect('"');
    const start = this.position;
    for (let at = start; at < this.bytes.length && this.bytes[at] !== NEWLINE; at++) {
      if (this.bytes[at] === BACKSLASH) at++;
      else if (this.bytes[at] === QUOTE) {
        this.position = at + 1;
        return this.bytes.subarray(start, at);
      }
    }
    throw this.error('this string is never closed', start - 1);
  }
}

function isLineEnd(byte: number): boolean {
  return byte === NEWLINE || byte === 13;
}
