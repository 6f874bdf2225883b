/** An install from a git URL, which builds the last commit in a clone of npm's own. */
import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, it } from 'vitest';
import { expectRunsOnLayers, expectTypedExports, npmInstall, withoutNpm } from '../tools/package/installed.js';
import { describeWith, repoPath, tempFolder } from '../support/paths.js';

// It compiles the layer once more, which takes minutes.
const isWanted = Boolean(process.env.SCORIA_SOAK) && existsSync(repoPath('.git'));

describeWith(isWanted, 'SCORIA_SOAK=1 and a git checkout', 'an install from a git URL', () => {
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
