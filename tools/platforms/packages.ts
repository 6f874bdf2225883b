/** The files that `npm run package` wrote. */
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { ScoriaError } from '../../src/base/errors.js';
import { findTool } from '../../src/host/cache.js';
import { PACKAGE_ROOT, packageVersion, PROGRAMS_FOLDER, RUNTIME_FOLDER } from '../../src/host/package.js';
import { run } from '../support/process.js';
import { provideProgram } from './debian.js';

export const PACKAGES_FOLDER: string = join(PACKAGE_ROOT, 'build/packages');

/** The path of one of the files that packaging for the Rust target `triple` writes. */
export function packagedFile(folder: string, triple: string, name: string): string {
  const path = join(folder, name);
  if (!existsSync(path)) throw new ScoriaError(`${path} does not exist: run \`npm run package -- --target ${triple}\``);
  return path;
}

/** Replaces the folder `prefix` with the contents of the target's archive. */
export function unpackArchive(folder: string, triple: string, prefix: string): void {
  const file = packagedFile(folder, triple, `scoria-${packageVersion()}-${triple}.tar.gz`);
  rmSync(prefix, { recursive: true, force: true });
  mkdirSync(prefix, { recursive: true });
  extract({ file, cwd: prefix, strip: 1, sync: true });
}

/** The Node of an unpacked archive, if it has one. */
export function privateNode(prefix: string): string | undefined {
  return ['node', 'node.exe']
    .map((name) => join(prefix, RUNTIME_FOLDER, PROGRAMS_FOLDER, 'bin', name))
    .find(existsSync);
}

/** Builds the archive's smallest C++ example in `folder`, and returns the program. */
export async function buildExample(prefix: string, cmakeArguments: readonly string[], folder: string): Promise<string> {
  await provideProgram('cmake', 'cmake make');
  const source = ['-S', join(prefix, 'share/scoria/examples/engine'), `-DCMAKE_PREFIX_PATH=${prefix}`];
  await run(findTool('cmake')!, [...source, '-B', folder, ...cmakeArguments], { capture: true });
  await run(findTool('cmake')!, ['--build', folder, '--target', 'infer'], { capture: true });
  return [join(folder, 'infer.exe')].find(existsSync) ?? join(folder, 'infer');
}
