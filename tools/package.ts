/**
 * `npm run package [-- archive|wheel|npm…] [--target RUST_TARGET] [--system-compiler] [--out FOLDER]`: builds the
 * packages for one platform.
 */
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { ScoriaError } from '../src/base/errors.js';
import { buildCompiler } from './build/javascript.js';
import { writeArchive } from './package/archive.js';
import { buildLibraries, type Libraries } from './package/libraries.js';
import { writeNpmTarballs } from './package/npm.js';
import { writeWheel } from './package/wheel.js';
import { PACKAGES_FOLDER } from './platforms/packages.js';
import { runScript } from './support/process.js';

/** Each writes into a folder, and returns the path of the file to install. */
const WRITERS: Readonly<Record<string, (libraries: Libraries, folder: string) => string | Promise<string>>> = {
  archive: writeArchive,
  wheel: writeWheel,
  npm: writeNpmTarballs,
};

await runScript('package', async () => {
  const { values, positionals } = parseArgs({
    options: { target: { type: 'string' }, out: { type: 'string' }, 'system-compiler': { type: 'boolean' } },
    allowPositionals: true,
  });
  const unknown = positionals.find((kind) => !Object.hasOwn(WRITERS, kind));
  if (unknown) throw new ScoriaError(`there is no package "${unknown}"; choose archive, wheel or npm`);
  // npm runs scripts at the package's root, and notes where it was called.
  const folder = resolve(process.env.INIT_CWD ?? '.', values.out ?? PACKAGES_FOLDER);
  await buildCompiler();
  const libraries = await buildLibraries(values.target, values['system-compiler'] ?? false);
  const possible = Object.keys(WRITERS).filter((kind) => kind !== 'wheel' || libraries.platform.wheelTag);
  const kinds = positionals.length > 0 ? positionals : possible;
  for (const kind of kinds) console.log(await WRITERS[kind](libraries, folder));
});
