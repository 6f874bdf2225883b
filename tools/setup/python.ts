/** Python environments in the cache, each named by the hash of its pinned requirements. */
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { cacheFolder } from '../../src/host/cache.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { withLock } from '../support/files.js';
import { run } from '../support/process.js';
import { findPython } from './programs.js';

export interface PythonEnvironment {
  readonly python: string;
  readonly sitePackages: string;
  /** The path of a command that a package installed. */
  readonly bin: (name: string) => string;
}

/** The pinned requirements of the benchmark's peers. The benchmark itself installs nothing. */
export const BENCH_PEERS = {
  arm: join(PACKAGE_ROOT, 'test/peers/requirements/arm.txt'),
  zoo: join(PACKAGE_ROOT, 'bench/zoo/requirements.txt'),
};
export const INSTALL_BENCH_PEERS = 'run `npm run setup -- --bench`';

function locate(requirementsFile: string): Pick<PythonEnvironment, 'bin'> & { folder: string; stamp: string } {
  const hash = createHash('sha256').update(readFileSync(requirementsFile)).digest('hex').slice(0, 12);
  const folder = join(cacheFolder(), 'python', `${basename(requirementsFile, '.txt')}-${hash}`);
  const bin = (name: string): string => join(folder, process.platform === 'win32' ? 'Scripts' : 'bin', name);
  // The stamp is written last, so an interrupted install is started again.
  return { folder, bin, stamp: join(folder, 'site-packages.txt') };
}

/** The environment, if it has been created. */
export function installedEnvironment(requirementsFile: string): PythonEnvironment | undefined {
  const { bin, stamp } = locate(requirementsFile);
  return existsSync(stamp) ? { python: bin('python'), sitePackages: readFileSync(stamp, 'utf8'), bin } : undefined;
}

/** Creates the environment on first use. */
export async function pythonEnvironment(requirementsFile: string): Promise<PythonEnvironment> {
  const { folder, bin, stamp } = locate(requirementsFile);
  await withLock(folder, async () => {
    if (existsSync(stamp)) return;
    const python = findPython();
    if (!python) throw new ScoriaError('Python is missing: run `npm run setup -- --tests`');
    await run(python, ['-m', 'venv', '--clear', folder]);
    await run(bin('python'), ['-m', 'pip', 'install', '--quiet', '--no-compile', '-r', requirementsFile]);
    const printFolder = 'import sysconfig; print(sysconfig.get_path("purelib"), end="")';
    writeFileSync(stamp, await run(bin('python'), ['-c', printFolder], { capture: true }));
  });
  return installedEnvironment(requirementsFile) as PythonEnvironment;
}
