/** Runs cargo on the workspace in `native/`. */
import { delimiter, dirname, join } from 'node:path';
import { invariant, ScoriaError } from '../../src/base/errors.js';
import { findTool } from '../../src/host/cache.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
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
  readonly manifest_path?: string;
  readonly target?: { readonly kind: readonly string[] };
  readonly filenames?: readonly string[];
}

export interface BuiltCrate {
  readonly sharedLibrary: string;
  /** Static and import libraries. */
  readonly linkLibraries: readonly string[];
  /** The folders of the crates that went into it. */
  readonly sources: readonly string[];
}

/** Builds one crate's libraries in release mode, for this machine or for a Rust `target`. */
export async function buildCrate(crate: string, target?: string): Promise<BuiltCrate> {
  const args = ['build', '--release', '--package', crate, '--message-format=json-render-diagnostics'];
  const output = await cargo(target ? [...args, '--target', target] : args, { capture: true });
  const messages = output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as CargoMessage);
  const files = messages.findLast((message) => message.target?.kind.includes('cdylib'))?.filenames ?? [];
  const sharedLibrary = files.find((file) => /\.(so|dylib|dll)$/.test(file));
  invariant(sharedLibrary, `cargo built no shared library for ${crate}`);
  return {
    sharedLibrary,
    linkLibraries: files.filter((file) => /\.(a|lib)$/.test(file)),
    sources: messages.flatMap(({ manifest_path }) => (manifest_path ? [dirname(manifest_path)] : [])),
  };
}
