import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { range } from '../../src/base/math.js';
import { decodeImage } from '../../src/host/image.js';
import { describeExtra } from '../support/extras.js';
import { repoPath, sharedPath } from '../support/paths.js';
import { runOk } from '../support/process.js';
import { LABELS, picture, workspace } from './fixtures.js';

const { path, scoria, report, floats } = workspace();

test('a photograph is classified on the device as on the reference', () => {
  const line = 'run classifier.onnx -i photo.jpg --imagenet --labels labels.txt --top 2';
  const { device, inputs, classes, timings } = report(`${line} -o device --repeat 3`);
  expect(device).toMatch('llvmpipe');
  expect(inputs).toMatchObject([{ name: 'image', shape: [1, 3, 16, 16], resizedFrom: '40x30' }]);
  expect(timings.gpuMs.min).toBeGreaterThan(0);

  const { stdout } = scoria(`${line} -o reference`, { VK_DRIVER_FILES: path('absent.json') });
  expect(stdout).toMatch('The CPU reference is used');
  const logits = floats('reference/output_0.npy');
  floats('device/output_0.npy').forEach((value, i) => expect(value).toBeCloseTo(logits[i], 4));
  const best = logits.indexOf(Math.max(...logits));
  const probability = Math.exp(logits[best]) / logits.reduce((total, logit) => total + Math.exp(logit), 0);
  expect(classes[0]).toEqual([
    expect.objectContaining({ label: LABELS[best], probability: expect.closeTo(probability, 4) }),
    expect.anything(),
  ]);
  expect(stdout).toMatch(`${(100 * probability).toFixed(1)}%  ${LABELS[best]} (${best})`);
});

test("an image's size fixes the model's, and the result is an image", () => {
  report('run upscaler.onnx -i low=small.png -o large.png --type-narrowing full');
  const [large, small] = [decodeImage(readFileSync(path('large.png'))), picture(12, 9)];
  const source = (at: number) => 4 * (12 * Math.floor(at / 48) + ((at % 24) >> 1));
  expect([large.width, large.height]).toEqual([24, 18]);
  expect([...large.pixels]).toEqual(
    range(24 * 18).flatMap((at) => [...small.pixels.subarray(source(at), source(at) + 4)]),
  );
});

test.for([
  ['classifier.onnx -i ids.npy', 'cannot take the shape [1,6]'],
  ['encoder.onnx -i input.npy', 'input.npy: the array is [1,3,16,16], but the input ids is [1,6]'],
  ['encoder.onnx', 'there is none for ids i32[1,6]'],
  ['encoder.onnx -i labels.txt', 'not an image'],
  ['encoder.onnx -i ids.npy --labels photo.jpg', 'photo.jpg: it is not text'],
  ['upscaler.onnx -i small.png --labels labels.txt', 'there are 5 labels'],
])('%s fails in one line, and writes nothing', ([line, message]) => {
  const { status, stderr } = scoria(`run ${line} -o failed --device reference`);
  expect([status, stderr.trimEnd().split('\n').length, existsSync(path('failed'))]).toEqual([1, 1, false]);
  expect(stderr).toContain(message);
});

test('an input is not written over', () => {
  expect(scoria('run upscaler.onnx -i small.png -o small.png --device reference').stderr).toMatch(
    'would replace the input',
  );
  expect(decodeImage(readFileSync(path('small.png')))).toEqual(picture(12, 9));
});

describeExtra('shared', 'a trained model', () => {
  test('MobileNetV2 takes the PNG exactly as it does the array', () => {
    const shared = (name: string) => sharedPath('models/mobilenet-v2', name);
    writeFileSync(path('numbers.txt'), range(1000).join('\n'));
    const { classes } = report(`run ${shared('model.vgf')} -i ${shared('cat.png')} -o cat --labels numbers.txt`);
    expect(readFileSync(path('cat/output_0.npy'))).toEqual(readFileSync(shared('cat.expected.npy')));
    expect(classes[0][0]).toMatchObject({ index: 286, label: '285' });
  });

  test("the example's downloaded ResNet-18 recognizes a cat", () => {
    const args = ['--import', 'tsx', 'examples/classify.ts', sharedPath('models/mobilenet-v2/cat.png')];
    expect(runOk(process.execPath, args, { cwd: repoPath() })).toMatch(/llvmpipe.*\n *9\d\.\d% +Egyptian cat\n/);
  });
});
