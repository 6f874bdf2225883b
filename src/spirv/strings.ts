/** SPIR-V's literal strings: UTF-8, NUL-terminated and packed into words. URI escapes stand in for a text codec. */
import { FormatError } from '../base/errors.js';

export interface LiteralString {
  readonly text: string;
  /** The position of the word after it. */
  readonly end: number;
}

export function encodeString(text: string): number[] {
  // A NUL would end the string early, and a lone surrogate has no encoding.
  const escaped = encodeURIComponent(text.replace(/[\0\p{Surrogate}]/gu, '\ufffd'));
  const bytes = escaped.replace(/%(..)/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  const words = new Array<number>((bytes.length >> 2) + 1).fill(0);
  for (let i = 0; i < bytes.length; i++) words[i >> 2] += bytes.charCodeAt(i) * 256 ** (i & 3);
  return words;
}

function fromUtf8(bytes: string): string {
  try {
    return decodeURIComponent(bytes.replace(/[%\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`));
  } catch {
    return bytes.replace(/[\x80-\xff]/g, '\ufffd');
  }
}

export function decodeString(words: Uint32Array, start: number): LiteralString {
  let bytes = '';
  for (let i = 4 * start; i < 4 * words.length; i++) {
    const byte = (words[i >> 2] >>> (8 * (i & 3))) & 0xff;
    if (byte === 0) return { text: fromUtf8(bytes), end: (i >> 2) + 1 };
    bytes += String.fromCharCode(byte);
  }
  throw new FormatError('a string in the SPIR-V module has no end');
}
