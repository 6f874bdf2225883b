/** The files that `npm run package` wrote. */
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { ScoriaError } from '../../src/base/errors.js';
import { PACKAGE_ROOT, packageVersion, PROGRAMS_FOLDER, RUNTIME_FOLDER } from '../../src/host/package.js';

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
