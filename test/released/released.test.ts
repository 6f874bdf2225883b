/** What users stored still opens. Release 0.1.0 wrote the files in the folder of that name: never write them again. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readCapture } from '../../src/cli/check/capture.js';
import { tensorToNpy, writeNpy } from '../../src/formats/npy/index.js';
import { decodeVgf, describeVgf } from '../../src/formats/vgf/index.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { loadModel } from '../../src/index.js';
import { repoPath, tempFolder } from '../support/paths.js';
import { CLI, runOk } from '../support/process.js';

const stored = (...names: string[]) => repoPath('test/released/0.1.0', ...names);
const scoria = (args: string[], env = {}) => runOk(process.execPath, [CLI, ...args], { cwd: stored(), env });
const asNpy = (tensor: HostTensor) => Buffer.from(writeNpy(tensorToNpy(tensor)));
const [input, expected] = [readFileSync(stored('input.npy')), readFileSync(stored('expected.npy'))];

test.for(['0.3.0', '0.4.0', '0.4.1', '0.4.2', '0.4.3', '0.5.0'])('a VGF of version %s', (version) => {
  const path = stored(`model-${version}.vgf`);
  const [major, minor, patch] = version.split('.').map(Number);
  const tables = JSON.parse(readFileSync(stored('tables.json'), 'utf8'));
  expect(JSON.parse(describeVgf(decodeVgf(readFileSync(path))))).toEqual({
    ...tables,
    header: { major, minor, patch },
  });
  using model = loadModel(path, { device: 'reference' });
  expect(asNpy(model.runSync([Int8Array.from(input.subarray(-256))])[0])).toEqual(expected);
});

test('a scenario', () => {
  const folder = tempFolder();
  scoria(['scenario', '--scenario', 'scenario.json', '--output', folder]);
  expect(readFileSync(join(folder, 'output.npy'))).toEqual(expected);
});

test('a tuning table of version 1', () => {
  const args = ['inspect', 'model-0.5.0.vgf', '--repeat', '1', '--json'];
  const tilingUnder = (SCORIA_TUNING: string) =>
    JSON.parse(scoria(args, { SCORIA_TUNING })).graphs[0].execution.kernels[0].schedule;
  const tuned = 'cpu w4x1x1 f2x1 s1 direct p0';
  expect(tilingUnder(stored())).toBe(tuned);
  expect(tilingUnder('off')).not.toBe(tuned);
});

test('a capture of version 1', () => {
  const { graph, inputs } = readCapture(stored('capture'));
  expect(asNpy(inputs[0]!)).toEqual(input);
  expect(asNpy(evaluateGraph(graph, [inputs[0]!])[0])).toEqual(expected);
  expect(JSON.parse(scoria(['check', 'capture', '--json']))).toMatchObject({ agrees: true });
});
