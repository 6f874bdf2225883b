/** What the commands that stand in for Arm's tools share: `-` for the standard streams, and the form of `--version`. */
import { once } from 'node:events';
import type { Command } from 'commander';
import { type ByteSource, toByteSource } from '../base/byte-source.js';
import type { ExternalReader } from '../formats/onnx/index.js';
import { packageVersion } from '../host/package.js';
import { concerning } from '../host/errors.js';
import { externalReader } from '../host/external.js';
import { openFileSource } from '../host/file-source.js';
import { readBytes } from '../host/read.js';
import { type Content, piecesOf, writeAtomically } from '../host/write.js';

export const STANDARD_STREAM = '-';

/** The release of Arm's SDK that these commands are interchangeable with. */
const ARM_SDK_VERSION = '0.11.0';

/** Scripts take the first x.y.z that they find as the SDK's version, so Scoria's own comes second. */
export function addArmVersion(command: Command): Command {
  const version = { version: ARM_SDK_VERSION, revision: `scoria ${packageVersion()}`, dependencies: [] };
  return command.version(JSON.stringify(version, undefined, 2), '-v, --version');
}

/**
 * Makes `output` from `input`, which is read on demand and so stays open while the content is written. Where `make`
 * gives nothing, nothing is written.
 */
export async function transform(
  input: string,
  output: string,
  make: (source: ByteSource, readExternal?: ExternalReader) => Content | undefined,
): Promise<void> {
  using file = input === STANDARD_STREAM ? undefined : openFileSource(input);
  const source = file ?? toByteSource(readBytes(0));
  const inputs = new Set(file ? [input] : []);
  const readExternal = file && externalReader(input, (path) => inputs.add(path));
  const content = concerning(file ? input : 'standard input', () => make(source, readExternal));
  if (content === undefined) return;
  if (output !== STANDARD_STREAM) return writeAtomically(output, content, { inputs: [...inputs] });
  for (const piece of piecesOf(content)) if (!process.stdout.write(piece)) await once(process.stdout, 'drain');
}
