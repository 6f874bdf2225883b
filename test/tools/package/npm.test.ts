import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, it } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { writeTarball } from '../../../tools/package/tarball.js';
import { describeExtra } from '../../support/extras.js';
import { repoPath, tempFolder } from '../../support/paths.js';
import { runOk, runProgram, tool } from '../../support/process.js';
import {
  bareMachine,
  buildPackage,
  expectRunsOnLayers,
  expectTypedExports,
  npmInstall,
  withoutNpm,
} from './installed.js';

describe('the npm tarball, installed without Rust or scripts', () => {
  let project: string;

  beforeAll(() => {
    const folder = tempFolder();
    runOk(tool('npm'), ['pack', '--pack-destination', folder], { cwd: repoPath(), env: withoutNpm() });
    project = npmInstall(join(folder, `scoria-${manifest.version}.tgz`), ['--ignore-scripts'], bareMachine('node'));
  });

  it('runs a model on its layers', () => expectRunsOnLayers(project));

  it('has types for every export', () => expectTypedExports(project));

  it.each(Object.keys(manifest.bin))('has the program %s', (name) => {
    const help = runOk(join(project, 'node_modules/.bin', name), ['--help'], { env: bareMachine('node') });
    expect(help).toMatch(/usage/i);
  });

  it("carries QuickJS's licence with the layer", () => {
    const notices = join(project, 'node_modules/scoria/build/layer/share/doc/scoria/THIRD-PARTY-NOTICES');
    expect(readFileSync(notices, 'utf8')).toContain('Fabrice Bellard');
  });
});

describe('the tarballs of `npm run package`', () => {
  const packages = join(tempFolder(), 'built packages');
  const { version } = manifest;
  const installed = (project: string) => readdirSync(join(project, 'node_modules/@scoria'));
  const install = (...flags: string[]) => npmInstall(main, ['--ignore-scripts', ...flags], bareMachine('node'));
  let main: string;

  beforeAll(() => {
    // This stands for what an earlier build for another platform has left.
    const other = { name: '@scoria/android-arm64', version, os: ['android'], cpu: ['arm64'] };
    const path = join(packages, `scoria-android-arm64-${version}.tgz`);
    writeTarball(path, 'package', { 'package.json': JSON.stringify(other) });
    main = buildPackage('npm', packages);
  });

  it("bring this platform's layers alone, in one install that a lock file repeats", () => {
    const project = install();
    const flags = ['--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund'];
    runOk(tool('npm'), ['ci', ...flags], { cwd: project, env: withoutNpm() });
    expect(installed(project)).toEqual([`${process.platform}-${process.arch}`]);
    expect(readdirSync(join(project, 'node_modules/scoria'))).not.toContain('build');
    expectRunsOnLayers(project);
  });

  it("bring another platform's layers there, and have doctor name the package that is missing here", () => {
    const project = install('--os=android', '--cpu=arm64');
    expect(installed(project)).toEqual(['android-arm64']);
    // Koffi's own native part is also the other platform's now.
    rmSync(join(project, 'node_modules/@koromix'), { recursive: true });
    symlinkSync(repoPath('node_modules/@koromix'), join(project, 'node_modules/@koromix'));
    const { status, stdout } = runProgram(join(project, 'node_modules/.bin/scoria'), ['doctor'], {
      env: bareMachine('node'),
    });
    expect([status, stdout]).toEqual([1, expect.stringContaining(`tarball of @scoria/${process.platform}-`)]);
  });
});

// This builds the last commit in a clone of npm's own, which takes minutes.
describeExtra('soak', 'an install from a git URL', () => {
  let project: string;

  beforeAll(() => {
    // A copy of the checkout's build spares the compiling of other people's crates. The clone's are newer, and rebuild.
    const CARGO_TARGET_DIR = tempFolder();
    const built = join(process.env.CARGO_TARGET_DIR ?? repoPath('native/target'), 'release');
    cpSync(built, join(CARGO_TARGET_DIR, 'release'), { recursive: true, preserveTimestamps: true });
    project = npmInstall(`git+${pathToFileURL(repoPath())}`, [], { ...withoutNpm(), CARGO_TARGET_DIR });
  }, 1_200_000);

  it('runs a model on its layers', () => expectRunsOnLayers(project));

  it('has types for every export', () => expectTypedExports(project));
});
