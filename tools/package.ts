/** `npm run package [-- archive|wheel…] [--target RUST_TARGET] [--out FOLDER]`: builds what C, C++ and Python use. */
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { ScoriaError } from '../src/base/errors.js';
import { PACKAGE_ROOT } from '../src/host/package.js';
import { buildCompiler } from './build/javascript.js';
import { writeArchive } from './package/archive.js';
import { buildLibraries, type Libraries } from './package/libraries.js';
import { writeWheel } from './package/wheel.js';
import { runScript } from './support/process.js';

/** Each writes one file into a folder, and returns its path. */
const WRITERS: Readonly<Record<string, (libraries: Libraries, folder: string) => string>> = {
  archive: writeArchive,
  wheel: writeWheel,
};

await runScript('package', async () => {
  const { values, positionals } = parseArgs({
    options: { target: { type: 'string' }, out: { type: 'string' } },
    allowPositionals: true,
  });
  const kinds = positionals.length > 0 ? positionals : Object.keys(WRITERS);
  const unknown = kinds.find((kind) => !Object.hasOwn(WRITERS, kind));
  if (unknown) throw new ScoriaError(`there is no package "${unknown}"; choose archive or wheel`);
  // npm runs scripts at the package's root, and notes where it was called.
  const folder = resolve(process.env.INIT_CWD ?? '.', values.out ?? join(PACKAGE_ROOT, 'build/packages'));
  await buildCompiler();
  const libraries = await buildLibraries(values.target);
  for (const kind of kinds) console.log(WRITERS[kind](libraries, folder));
});
