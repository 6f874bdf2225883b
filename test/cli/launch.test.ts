import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { CLI, runScoria } from '../support/process.js';

test("passes on the arguments, the streams and the status, and keeps the user's layers", () => {
  const script = 'cat; echo "$VK_INSTANCE_LAYERS $1"; exit 7';
  const options = { input: 'typed\n', env: { VK_INSTANCE_LAYERS: 'VK_LAYER_mine' } };
  expect(runScoria(['launch', '--', 'sh', '-c', script, 'sh', '--help me'], options)).toMatchObject({
    status: 7,
    stdout: 'typed\nVK_LAYER_ML_Graph_Emulation:VK_LAYER_ML_Tensor_Emulation:VK_LAYER_mine --help me\n',
  });
});

test('tells of a missing program', () => {
  expect(runScoria(['launch', './absent'])).toMatchObject({
    status: 127,
    stderr: expect.stringMatching(/absent.*not found/),
  });
});

test('passes on a signal', async () => {
  const launcher = spawn(process.execPath, [CLI, 'launch', 'sh', '-c', 'echo ready; exec sleep 60']);
  await once(launcher.stdout, 'data');
  launcher.kill('SIGTERM');
  expect(await once(launcher, 'exit')).toEqual([143, null]);
});
