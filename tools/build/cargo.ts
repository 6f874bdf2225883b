/** Runs cargo on the workspace in `native/`. */
import { delimiter, dirname, join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { findTool } from '../../src/install/cache.js';
import { PACKAGE_ROOT } from '../../src/install/package.js';
import { run, type RunOptions } from '../support/process.js';

export const NATIVE_FOLDER: string = join(PACKAGE_ROOT, 'native');

export function cargo(args: readonly string[], options: RunOptions = {}): Promise<string> {
  const program = findTool('cargo');
  if (!program) throw new ScoriaError('cargo is missing: run `npm run setup`');
  // Cargo finds rustc and its subcommands on PATH, which set-up's own Rust is not on.
  const PATH = [dirname(program), process.env.PATH].join(delimiter);
  return run(program, args, { cwd: NATIVE_FOLDER, ...options, env: { PATH, ...options.env } });
}

interface CargoMessage {
  readonly target?: { readonly kind: readonly string[] };
  readonly filenames?: readonly string[];
}

/** Builds one crate's libraries in release mode, for this machine or for a Rust `target`, and returns their paths. */
export async function buildCrate(crate: string, target?: string, env?: NodeJS.ProcessEnv): Promise<string[]> {
  const args = ['build', '--release', '--package', crate, '--message-format=json-render-diagnostics'];
  const messages = await cargo(target ? [...args, '--target', target] : args, { capture: true, env });
  const libraries = messages
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as CargoMessage)
    .findLast((message) => message.target?.kind.includes('cdylib'));
  return (libraries?.filenames ?? []).filter((file) => /\.(so|dylib|dll|a|lib)$/.test(file));
}
