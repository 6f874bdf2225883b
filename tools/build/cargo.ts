/** Runs cargo on the workspace in `native/`. */
import { delimiter, dirname, join } from 'node:path';
import { invariant, ScoriaError } from '../../src/base/errors.js';
import { findTool } from '../../src/host/cache.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { run, type RunOptions } from '../support/process.js';

export const NATIVE_FOLDER: string = join(PACKAGE_ROOT, 'native');

function rustTool(name: string): string {
  const program = findTool(name);
  if (!program) throw new ScoriaError(`${name} is missing: run \`npm run setup\``);
  return program;
}

/** Asks the compiler a question, and returns its answer. */
export function rustc(args: readonly string[]): Promise<string> {
  return run(rustTool('rustc'), args, { cwd: NATIVE_FOLDER, capture: true });
}

/** `programs` is a folder with more of Cargo's subcommands. */
export function cargo(args: readonly string[], options: RunOptions & { programs?: string } = {}): Promise<string> {
  const program = rustTool('cargo');
  // Cargo finds rustc and its subcommands on PATH, which set-up's own Rust is not on.
  const PATH = [options.programs, dirname(program), process.env.PATH].filter(Boolean).join(delimiter);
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

/** How Cargo is told to build for a platform. */
export interface Toolchain {
  /** The subcommand, and its arguments that choose the target. */
  readonly command: readonly string[];
  readonly programs?: string;
  readonly env?: NodeJS.ProcessEnv;
}

/** Builds one crate's libraries in release mode, by default for this machine. */
export async function buildCrate(crate: string, toolchain: Toolchain = { command: ['build'] }): Promise<BuiltCrate> {
  const { command, ...options } = toolchain;
  const args = [...command, '--release', '--package', crate, '--message-format=json-render-diagnostics'];
  const output = await cargo(args, { ...options, capture: true });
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
