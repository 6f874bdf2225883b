import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Child, TimeLimitError } from '../../bench/child.js';
import { relativeError } from '../../bench/compare.js';
import { CATALOGUE } from '../../bench/zoo/catalogue.js';
import { chooseModels, choosesZoo } from '../../bench/zoo/options.js';
import { Python } from '../../bench/zoo/python.js';
import { describeZoo, geometricMeans, type ModelReport, type ZooReport } from '../../bench/zoo/report.js';
import { sourceDigest } from '../../bench/zoo/subject.js';
import { tensorOf } from '../../src/base/elements.js';
import { encodeModel } from '../formats/onnx/encode.js';
import { repoPath, tempFolder } from '../support/paths.js';
import { runProgram } from '../support/process.js';

test('models are chosen by name or group, and the workloads keep their names', () => {
  const firsts = ['zoo', 'densenet121', 'held-out', 'net.onnx', 'resnet50', 'all', '--small', ''];
  expect(firsts.filter((word) => choosesZoo([word]))).toEqual(firsts.slice(0, 4));
  const count = (...words: string[]) => chooseModels(words).models.length;
  expect([count('zoo'), count('zoo', 'zoo'), count('held-out', 'resnet50')]).toEqual([16, 12, 5]);
  expect(() => chooseModels(['zoo', 'alexnet'])).toThrow(/no model "alexnet"/);
  expect(() => chooseModels(['absent.onnx'])).toThrow(/no model file absent.onnx/);
  const built = readFileSync(repoPath('bench/zoo/architectures.py'), 'utf8').matchAll(/^ {4}"(\w+)": /gm);
  expect([...built].map(([, name]) => name)).toEqual(CATALOGUE.map(({ name }) => name));
});

test('the error is a ratio of lengths, and NaN or another integer is infinitely far', () => {
  const error = (element: 'i8' | 'f32', ...actual: number[]) =>
    relativeError(tensorOf(element, [2], actual), tensorOf(element, [2], [3, 4]));
  expect([error('f32', 3, 5), error('f32', NaN, 4), error('i8', 3, 4), error('i8', 3, 5)]).toEqual([
    0.2,
    Infinity,
    0,
    Infinity,
  ]);
});

test('the report gives ratios, bounds and means for each group, and names what failed', () => {
  const run = 'now';
  const model = (name: string, group: ModelReport['group'], theirs: number, ncnn: object): ModelReport => ({
    name,
    group,
    parts: {
      fp16: { run, gpuMs: 1, hostMs: 2, copyMs: 0.5, error: 1e-3 },
      'torch-fp16': { run, gpuMs: theirs, copyMs: 0.25, error: 2e-3 },
      ncnn: { run: 'before', ...ncnn },
    },
  });
  const failure = { kind: 'refused', reason: 'no <Gelu> | here' };
  const models = [
    model('a', 'zoo', 2, { hostMs: 6 }),
    model('b', 'zoo', 8, { failure }),
    model('c', 'held-out', 0.5, {}),
  ];
  const report: ZooReport = { version: 1, device: 'GPU', versions: {}, run, models, means: geometricMeans(models) };
  const lines = describeZoo(report).map((line) => line.replace(/ +/g, ' '));
  for (const line of [
    '| b | 1.00 | 8.00 | 8.00× |',
    '| **Geometric mean** | | | **4.00×** |',
    '| c | 1.00 | 0.500 | 0.500× |',
    '| a | 1.0e-3 | 2.0e-3 | 0.500× |',
    '| b | 2.00 | 1.60 | refused | |',
    '| **Geometric mean** | | | | **3.00×** of 1 |',
    '- b, ncnn: refused: no \\<Gelu\\> \\| here',
    '- Figures of ncnn include some from an earlier run.',
  ])
    expect(lines).toContain(line);
});

test('a child that hangs is cut off', async () => {
  const child = new Child<{ load(request: object): object }>(process.execPath, ['-e', 'setInterval(() => {}, 1000)']);
  await expect(child.call('load', {}, 0.1)).rejects.toThrow(TimeLimitError);
  await child.close();
});

test('a race checks and times exports and files, and does not time a wrong result', () => {
  const folder = tempFolder();
  const square = encodeModel({ inputs: { x: { dims: [1, 4] } }, nodes: [['Mul', 'x x', 'y']], outputs: ['y'] });
  const file = join(folder, 'own model.onnx');
  writeFileSync(file, square);
  // A tiny model stands where the export would be, so that no PyTorch is needed. It does not give what is expected.
  const [exported] = CATALOGUE;
  const own = join(folder, exported.name);
  mkdirSync(own);
  writeFileSync(join(own, 'model.onnx'), square);
  writeFileSync(join(own, 'input_0.bin'), Float32Array.of(1, 2, 3, 4));
  writeFileSync(join(own, 'expected_0.bin'), Float32Array.of(1, 4, 9, 20));
  const { torch } = new Python(undefined).installation.versions;
  writeFileSync(join(own, 'export.json'), JSON.stringify({ source: sourceDigest(exported), torch }));
  const race = (...words: string[]) => {
    const args = ['--import', 'tsx', repoPath('bench/main.ts'), 'zoo', ...words, '--folder', folder, '--json'];
    const { status, stdout, stderr } = runProgram(process.execPath, args, { cwd: repoPath() });
    expect(stdout, stderr).not.toBe('');
    return { status, models: (JSON.parse(stdout) as ZooReport).models };
  };

  expect(race(exported.name, '--parts', 'f32').status).toBe(1);
  const { status, models } = race(file, '--keep');
  expect(status).toBe(0);
  const [wrong, { parts, fileBytes }] = models;
  expect(wrong.parts.f32).toEqual({
    failure: { kind: 'wrong', reason: 'its error is 0.18' },
    run: expect.any(String) as string,
  });
  expect([fileBytes, parts.f32?.error]).toEqual([square.length, 0]);
  const { error, gpuMs, hostMs, hostIntoMs, copyMs, dispatches, kernels } = parts.fp16 ?? {};
  const { coldSeconds, warmSeconds } = parts.startup ?? {};
  for (const figure of [error, gpuMs, hostMs, hostIntoMs, copyMs, dispatches, kernels, coldSeconds, warmSeconds])
    expect(figure).toBeGreaterThan(0);
  expect(readFileSync(join(folder, 'results.md'), 'utf8')).toMatch(/^\| resnet50 +\| +wrong \|$/m);
});
