/** Set-up's order of sources, on a machine whose package managers are small scripts. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { provide, type Requirement } from '../../tools/setup/provide.js';
import { describeWith, tempFolder } from '../support/paths.js';

describeWith(process.platform !== 'win32', 'a POSIX shell', 'providing a missing tool', () => {
  let machine: string;
  let requirement: Requirement;

  function addProgram(name: string, works: boolean): void {
    const body = works ? `case "$*" in *widget*) : > "${machine}/widget";; esac` : 'exit 1';
    writeFileSync(join(machine, name), `#!/bin/sh\necho "${name} $*" >> "${machine}/log"\n${body}\n`, { mode: 0o755 });
  }
  const calls = () => readFileSync(join(machine, 'log'), 'utf8').replaceAll(machine, '~').trim().split('\n');
  const becomeUser = (id: number) => vi.spyOn(process as { getuid(): number }, 'getuid').mockReturnValue(id);

  beforeEach(() => {
    machine = tempFolder();
    const variables = { PATH: machine, SCORIA_HOME: machine, MAMBA_EXE: undefined, CONDA_EXE: undefined };
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    vi.spyOn(console, 'error').mockReturnValue();
    becomeUser(0);
    requirement = {
      name: 'the widget',
      isMet: () => existsSync(join(machine, 'widget')),
      conda: { environment: 'cmake', packages: 'widget' },
      distribution: { 'apt-get': 'widget-dev' },
      advice: 'carve one',
    };
  });

  afterEach(() => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
  });

  it('takes it from conda-forge alone, into the cache, and only once', async () => {
    addProgram('mamba', true);
    addProgram('apt-get', true);
    await provide(requirement);
    await provide(requirement);
    expect(calls()).toEqual([
      'mamba create --yes --quiet --prefix ~/cmake --override-channels --channel conda-forge widget',
    ]);
  });

  it("turns to the distribution's packages when conda fails", async () => {
    addProgram('conda', false);
    addProgram('apt-get', true);
    await provide(requirement);
    expect(calls().at(-1)).toMatch(/^apt-get install .* widget-dev$/);
  });

  it('does not install again what proved too old', async () => {
    addProgram('apt-get', true);
    const optional = { ...requirement, isMet: () => false, otherwise: 'nothing spins' };
    await provide(optional);
    await provide(optional);
    expect(calls().filter((call) => call.includes('install'))).toHaveLength(1);
  });

  it('names the command when it would need a password', async () => {
    becomeUser(1000);
    addProgram('apt-get', true);
    addProgram('sudo', false);
    await expect(provide(requirement)).rejects.toThrow(/run `sudo apt-get install .* widget-dev`, or carve one$/);
    expect(calls().filter((call) => call.includes('apt-get'))).toEqual([]);
  });

  it('goes on without what is optional, and says what is lost', async () => {
    await provide({ ...requirement, otherwise: 'nothing spins' });
    expect(console.error).toHaveBeenCalledWith('setup: the widget is missing: carve one. Until then, nothing spins.');
  });
});
