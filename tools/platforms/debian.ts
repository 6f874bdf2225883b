/** Debian's packages. Those for another processor or release are unpacked into the cache folder, and never installed. */
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { cacheFolder, findTool } from '../../src/host/cache.js';
import { findDebianMirror } from '../setup/programs.js';
import { provide } from '../setup/provide.js';
import { withLock } from '../support/files.js';
import { run } from '../support/process.js';

/** The first release with Node 20. */
const RELEASE = 'trixie';
const BACKPORTS = `${RELEASE}-backports`;

/** Installs a program of this machine's own from the packages named, if it is missing. */
export function provideProgram(name: string, packages: string): Promise<void> {
  const isMet = (): boolean => findTool(name) !== undefined;
  return provide({ name, isMet, distribution: { 'apt-get': packages }, advice: 'put it on PATH' });
}

/** A folder of the cache, which `fill` makes on first use. An interrupted one is made again. */
export async function cachedFolder(name: string, fill: (folder: string) => Promise<void>): Promise<string> {
  const folder = join(cacheFolder(), 'platforms', name);
  await withLock(folder, async () => {
    if (existsSync(join(folder, '.ready'))) return;
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    await fill(folder);
    writeFileSync(join(folder, '.ready'), '');
  });
  return folder;
}

/** Gives apt a state of its own in `folder`, with nothing installed, and returns the arguments that choose it. */
async function privateApt(
  folder: string,
  kind: 'deb' | 'deb-src',
  architecture: string,
  backports: boolean = false,
): Promise<string[]> {
  const mirror = findDebianMirror();
  if (!mirror) throw new ScoriaError('this check needs a Debian machine on which `apt-get update` has run');
  for (const name of ['lists/partial', 'archives/partial', 'none']) mkdirSync(join(folder, name), { recursive: true });
  const keyring = '/usr/share/keyrings/debian-archive-keyring.gpg';
  const suites = backports ? [RELEASE, BACKPORTS] : [RELEASE];
  const sources = suites.map((suite) => `${kind} [signed-by=${keyring}] ${mirror} ${suite} main\n`);
  writeFileSync(join(folder, 'sources.list'), sources.join(''));
  writeFileSync(join(folder, 'status'), '');
  const settings = {
    'Dir::Etc::sourcelist': join(folder, 'sources.list'),
    'Dir::Etc::sourceparts': join(folder, 'none'),
    'Dir::State::lists': join(folder, 'lists'),
    'Dir::State::status': join(folder, 'status'),
    'Dir::Cache': folder,
    'Dir::Cache::archives': join(folder, 'archives'),
    'APT::Architecture': architecture,
    'APT::Architectures': architecture,
  };
  const options = ['-qq', ...Object.entries(settings).flatMap(([name, value]) => ['-o', `${name}=${value}`])];
  await run('apt-get', [...options, 'update']);
  return backports ? [...options, '--target-release', BACKPORTS] : options;
}

/** Unpacks packages, with all that they depend on, into `root`. */
export async function unpackPackages(
  root: string,
  architecture: string,
  packages: readonly string[],
  backports: boolean = false,
): Promise<void> {
  const state = join(root, '.apt');
  const options = await privateApt(state, 'deb', architecture, backports);
  await run('apt-get', [...options, 'install', '--download-only', '--no-install-recommends', ...packages]);
  for (const file of readdirSync(join(state, 'archives')).filter((name) => name.endsWith('.deb'))) {
    await run('dpkg-deb', ['--extract', join(state, 'archives', file), root]);
  }
  rmSync(state, { recursive: true });
}

/** Unpacks the upstream source of a package into `root`. */
export async function unpackSource(root: string, name: string): Promise<void> {
  const state = join(root, '.apt');
  const options = await privateApt(state, 'deb-src', 'amd64');
  await run('apt-get', [...options, 'source', '--download-only', name], { cwd: state });
  const file = readdirSync(state).find((each) => each.includes('.orig.tar'));
  if (!file) throw new ScoriaError(`Debian's ${name} came without its upstream source`);
  await run('tar', ['--extract', '--file', join(state, file), '--strip-components=1', '--directory', root]);
  rmSync(state, { recursive: true });
}
