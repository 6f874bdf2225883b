/** The Node and the GLSL compiler that the archive and the wheel carry: conda-forge's, with the libraries that they load. */
import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { cacheFolder } from '../../src/host/cache.js';
import { findConda } from '../setup/provide.js';
import { type FileTree, readTree, withLock, writeTree } from '../support/files.js';
import { run } from '../support/process.js';
import type { Platform } from './platforms.js';

/** Node 20 is the release that the tests run on, and the last that loads on glibc 2.17. */
const NODE = { node: 'nodejs=20' };
const GLSLANG = { glslang: 'glslang=16' };

/** Each program's package. */
type Programs = Readonly<Record<string, string>>;

const CONDA_PLATFORMS: Readonly<Record<string, string>> = {
  'linux-x64': 'linux-64',
  'linux-arm64': 'linux-aarch64',
  'darwin-x64': 'osx-64',
  'darwin-arm64': 'osx-arm64',
  'win32-x64': 'win-64',
};

/** Windows has these, and loads its own whatever lies beside a program. */
const SYSTEM_LIBRARY = /^(api-ms-|ucrtbase)/;

interface CondaPackage {
  readonly name: string;
  readonly version: string;
  readonly files: readonly string[];
  /** Its files as they were published. Those in an environment have that environment's path written into them. */
  readonly link: { readonly source: string };
}

/**
 * `bin/`, `lib/` and `licences/`, below `prefix`. conda-forge does not serve every platform, and its mirrors often hold
 * few packages for other platforms than their users' own. So a package for another platform says what it goes without.
 */
export async function privatePrograms({ os, cpu, libc, triple }: Platform, prefix: string): Promise<FileTree> {
  const subdir = libc === 'musl' ? undefined : CONDA_PLATFORMS[`${os}-${cpu}`];
  const both = { ...NODE, ...GLSLANG };
  if (subdir && os === process.platform && cpu === process.arch) return readTree(await cached(subdir, both), prefix);
  for (const [programs, name] of [
    [both, 'glslang'],
    [NODE, 'Node'],
  ] as const) {
    try {
      if (subdir) return readTree(await cached(subdir, programs), prefix);
    } catch (error) {
      if (!(error instanceof ScoriaError)) throw error;
    }
    console.error(`package: conda-forge gives no ${name} for ${triple}, so this package needs one on its users' PATH`);
  }
  return {};
}

async function cached(subdir: string, programs: Programs): Promise<string> {
  const specs = Object.values(programs);
  const folder = join(cacheFolder(), 'private-node', [subdir, ...specs].join('-').replaceAll('=', ''));
  await withLock(folder, async () => {
    if (existsSync(folder)) return;
    const [environment, staging] = [`${folder}-environment`, `${folder}-staging`];
    for (const left of [environment, staging]) rmSync(left, { recursive: true, force: true });
    writeTree(
      staging,
      neededFiles(await install(subdir, specs, environment), Object.keys(programs), subdir.startsWith('win')),
    );
    renameSync(staging, folder);
    rmSync(environment, { recursive: true });
  });
  return folder;
}

async function install(subdir: string, specs: readonly string[], environment: string): Promise<CondaPackage[]> {
  const conda = findConda();
  if (!conda) throw new ScoriaError('the archive and the wheel take their Node from conda-forge: install micromamba');
  console.error(`package: taking ${specs.join(' and ')} for ${subdir} from conda-forge`);
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  const env = { CONDA_SUBDIR: subdir, CONDA_OVERRIDE_GLIBC: '2.17', CONDA_OVERRIDE_OSX: '11.0' };
  await run(conda, ['create', '--yes', '--quiet', '--prefix', environment, ...channel, ...specs], { env });
  const records = join(environment, 'conda-meta');
  return readdirSync(records)
    .filter((file) => file.endsWith('.json'))
    .map((file) => JSON.parse(readFileSync(join(records, file), 'utf8')) as CondaPackage);
}

/** The programs, the libraries that they name directly or not, and the licences of the packages that those are from. */
function neededFiles(packages: readonly CondaPackage[], programs: readonly string[], isWindows: boolean): FileTree {
  const place = isWindows ? /^(Library\/bin\/)?[^/]+$/ : /^(bin|lib)\/[^/]+$/;
  const available = new Map(
    packages.flatMap((owner) =>
      owner.files
        .filter((file) => place.test(file))
        .map((file) => [basename(file).toLowerCase(), { owner, file }] as const),
    ),
  );
  const wanted = new Set(programs.map((name) => (isWindows ? `${name}.exe` : name)));
  const files: Record<string, string | Uint8Array> = {};
  for (const name of wanted) {
    const found = available.get(name);
    if (!found) throw new ScoriaError(`conda-forge's packages have no ${name}`);
    const { owner, file } = found;
    // A wheel holds no links, so a library is stored under the name by which it is asked for.
    const bytes = readFileSync(join(owner.link.source, file));
    files[isWindows ? `bin/${basename(file)}` : file] = bytes;
    for (const folder of ['info/licenses', 'share/licenses'])
      Object.assign(files, readTree(join(owner.link.source, folder), `licences/${owner.name}-${owner.version}`));
    for (const library of libraryNames(bytes))
      if (available.has(library) && !SYSTEM_LIBRARY.test(library)) wanted.add(library);
  }
  return files;
}

/** ELF, Mach-O and PE files all name their libraries in plain text. Gives those names in lower case. */
function libraryNames(program: Buffer): string[] {
  const text = program.toString('latin1');
  return [...text.matchAll(/\.(?:so[.\d]*|dylib|dll)(?=\0)/gi)].map(({ 0: extension, index }) => {
    const stem = /[\w+.-]*$/.exec(text.slice(Math.max(index - 64, 0), index))?.[0];
    return `${stem}${extension}`.toLowerCase();
  });
}
