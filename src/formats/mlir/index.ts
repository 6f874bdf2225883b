/** Models in MLIR's `func` and `tosa` dialects, as text or bytecode. */
import { type ByteSource, startsWith } from '../../base/byte-source.js';
import { LimitError } from '../../base/errors.js';
import { encodeUtf8 } from '../../base/utf8.js';
import type { TosaProgram } from '../tosa/program.js';
import { readMlirBytecode } from './bytecode/read.js';
import { MAGIC } from './bytecode/tables.js';
import { programOf } from './program.js';
import { parseMlirText } from './text/parse.js';

const SNIFFED_BYTES = 512;
const MAX_FILE_BYTES = 2 ** 32 - 1;
const MAX_UTF16_BYTES = 1 << 29;
const UTF8_MARK = '\xef\xbb\xbf';

/** Text has no signature, so any file that begins without control characters may be MLIR. */
export function isMlir(source: ByteSource): boolean {
  if (startsWith(source, MAGIC) || utf16Encoding(source)) return true;
  return source.read(0, Math.min(source.byteLength, SNIFFED_BYTES)).every((byte) => byte >= 9);
}

export function readMlirProgram(source: ByteSource, warn?: (message: string) => void): TosaProgram {
  if (source.byteLength > MAX_FILE_BYTES) throw new LimitError('an MLIR file must be under 4 GiB');
  const operations = startsWith(source, MAGIC) ? readMlirBytecode(source.read()) : parseMlirText(utf8Of(source));
  return programOf(operations, source.byteLength, warn);
}

/** Windows PowerShell writes redirected output in UTF-16. */
function utf16Encoding(source: ByteSource): string | undefined {
  return startsWith(source, '\xff\xfe') ? 'utf-16le' : startsWith(source, '\xfe\xff') ? 'utf-16be' : undefined;
}

function utf8Of(source: ByteSource): Uint8Array {
  const encoding = utf16Encoding(source);
  if (!encoding) return source.read(startsWith(source, UTF8_MARK) ? UTF8_MARK.length : 0);
  if (source.byteLength > MAX_UTF16_BYTES) throw new LimitError('MLIR text of over 512 MiB must be UTF-8, not UTF-16');
  return encodeUtf8(new TextDecoder(encoding).decode(source.read()));
}
