/** Provides a missing requirement: from conda-forge into the cache, else from the distribution, else by advice. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { type CachedEnvironment, cacheFolder, findTool } from '../../src/host/cache.js';
import { updateFile, withLock } from '../support/files.js';
import { query, run } from '../support/process.js';

const INSTALL_ARGUMENTS = {
  'apt-get': ['install', '--yes', '--quiet', '--no-install-recommends'],
  dnf: ['install', '--assumeyes'],
  pacman: ['--sync', '--needed', '--noconfirm'],
  brew: ['install'],
};
type PackageManager = keyof typeof INSTALL_ARGUMENTS;

export interface Requirement {
  readonly name: string;
  readonly isMet: () => boolean;
  readonly conda?: { readonly environment: CachedEnvironment; readonly packages: string };
  /** Package names, separated by spaces. A function is asked once the package lists are fresh. */
  readonly distribution: Partial<Record<PackageManager, string | (() => string)>>;
  /** What to do where no package serves. */
  readonly advice: string;
  /** What is lost without it. Set-up fails on a missing requirement that does not say. */
  readonly otherwise?: string;
}

export async function provide(requirement: Requirement): Promise<void> {
  if (requirement.isMet()) return;
  await withLock(join(cacheFolder(), 'setup'), async () => {
    for (const source of [fromConda, fromDistribution]) {
      if (!requirement.isMet()) await source(requirement).catch(reportFailure);
    }
  });
  if (requirement.isMet()) return;
  const missing = `${requirement.name} is missing: ${remedy(requirement)}`;
  if (requirement.otherwise === undefined) throw new ScoriaError(missing);
  console.error(`setup: ${missing}. Until then, ${requirement.otherwise}.`);
}

function reportFailure(error: unknown): void {
  if (!(error instanceof ScoriaError)) throw error;
  console.error(`setup: ${error.message}`);
}

export function findConda(): string | undefined {
  const { MAMBA_EXE, CONDA_EXE } = process.env;
  return [...['micromamba', 'mamba', 'conda'].map(findTool), MAMBA_EXE, CONDA_EXE].find(Boolean);
}

async function fromConda({ name, conda }: Requirement): Promise<void> {
  const program = findConda();
  if (!conda || !program) return;
  const prefix = join(cacheFolder(), conda.environment);
  console.error(`setup: installing ${name} from conda-forge into ${prefix}`);
  const verb = existsSync(join(prefix, 'conda-meta')) ? 'install' : 'create';
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await run(program, [verb, '--yes', '--quiet', '--prefix', prefix, ...channel, ...conda.packages.split(' ')]);
}

function packageManager(): PackageManager | undefined {
  return (Object.keys(INSTALL_ARGUMENTS) as PackageManager[]).find(findTool);
}

/** What goes before the package manager's command, or nothing if it would need a password. */
function privilege(manager: PackageManager): string[] | undefined {
  if (manager === 'brew' || process.getuid?.() === 0) return [];
  return query(findTool('sudo'), ['--non-interactive', 'true']) === undefined ? undefined : ['sudo'];
}

function installCommand(manager: PackageManager, { distribution }: Requirement): string[] | undefined {
  const entry = distribution[manager];
  const packages = typeof entry === 'function' ? entry() : entry;
  return packages === undefined ? undefined : [manager, ...INSTALL_ARGUMENTS[manager], ...packages.split(' ')];
}

async function fromDistribution(requirement: Requirement): Promise<void> {
  const manager = packageManager();
  const elevate = manager && requirement.distribution[manager] && privilege(manager);
  if (!manager || !elevate) return;
  const runElevated = (command: readonly string[]): Promise<string> => {
    const [program, ...args] = [...elevate, ...command];
    return run(program, args, { env: { DEBIAN_FRONTEND: 'noninteractive' } });
  };
  // Packages that installed well, and proved too old, would be too old again.
  const stamp = join(cacheFolder(), 'too-old', requirement.name.replace(/\W+/g, '-'));
  if (existsSync(stamp)) return;
  console.error(`setup: installing ${requirement.name} with ${manager}`);
  if (manager === 'apt-get') await runElevated([manager, 'update', '-qq']).catch(reportFailure);
  await runElevated(installCommand(manager, requirement) ?? []);
  if (requirement.otherwise !== undefined && !requirement.isMet()) updateFile(stamp, '');
}

function remedy(requirement: Requirement): string {
  const manager = packageManager();
  const untried = manager && !privilege(manager) && installCommand(manager, requirement);
  return untried ? `run \`sudo ${untried.join(' ')}\`, or ${requirement.advice}` : requirement.advice;
}
