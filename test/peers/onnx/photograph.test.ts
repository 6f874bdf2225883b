import { expect, test } from 'vitest';
import { describeShared, repoPath, sharedPath } from '../../support/paths.js';
import { runOk } from '../../support/process.js';

describeShared('the photograph example', () => {
  test('a downloaded ResNet-18 recognizes a cat', () => {
    const args = ['--import', 'tsx', 'examples/classify.ts', sharedPath('models/mobilenet-v2/cat.png')];
    expect(runOk(process.execPath, args, { cwd: repoPath() })).toMatch(/llvmpipe.*\n *9\d\.\d% +Egyptian cat\n/);
  });
});
