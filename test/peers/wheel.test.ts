/** The wheel in a new environment, beside numpy alone. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { findPython } from '../../tools/setup/programs.js';
import { pythonCodec, typescript } from '../native/vgf/codecs.js';
import { bareMachine, buildPackage } from '../tools/package/installed.js';
import { describeShared, repoPath, sharedPath, tempFolder } from '../support/paths.js';
import { peer } from '../support/peers.js';
import { runOk } from '../support/process.js';
import { compileC } from '../support/vulkan.js';

const venv = tempFolder();
const python = join(venv, 'bin/python');
const arm = await peer('arm');
const env = { ...bareMachine(), PYTHONDONTWRITEBYTECODE: '1' };

beforeAll(() => {
  runOk(findPython()!, ['-m', 'venv', '--without-pip', venv]);
  runOk(arm.python, ['-m', 'pip', '--python', python, 'install', '--no-compile', buildPackage('wheel'), 'numpy']);
});

it("writes, as the manual shows, a VGF that TypeScript and Arm's library read whole", () => {
  const manual = readFileSync(repoPath('docs/native.md'), 'utf8');
  const script = [...manual.matchAll(/```python\n([^]*?)```/g)].map((match) => match[1]).join('\n');
  const cwd = tempFolder();
  expect(runOk(python, ['-c', script], { cwd, env })).toBe('[0. 1. 2. 3.]\n');

  const paths = [join(cwd, 'model.vgf')];
  const decoded = typescript.read(paths);
  expect(decoded).toMatchObject([{ constants: [{ data: '000000000000803f0000004000004040' }], segments: [{}] }]);
  expect(pythonCodec(arm.python).read(paths)).toEqual(decoded);
});

describeShared("the wheel's layers", () => {
  it('pass the probe', () => {
    const layers = JSON.parse(runOk(join(venv, 'bin/emulation_layer'), ['--json'], { env }));
    expect(layers.VK_ADD_LAYER_PATH).toContain(venv);
    const [cases, folder] = [sharedPath('probe/cases.py'), tempFolder()];
    runOk(python, [cases, 'upscaler-int8', folder, '--small'], { env });
    runOk(compileC([sharedPath('probe/graphrun.c')]), [folder], { env: { ...env, ...layers } });
    runOk(python, [cases, '--check', folder, join(folder, 'result')], { env });
  });
});
