import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { repoPath, tempFolder } from '../../support/paths.js';
import { runOk, tool } from '../../support/process.js';
import { bareMachine, expectRunsOnLayers, expectTypedExports, npmInstall, withoutNpm } from './installed.js';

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
