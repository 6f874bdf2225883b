import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { clouds, meanEndpointError, moving } from '../../../bench/workloads/scenes.js';
import { encodeElements } from '../../../src/base/elements.js';
import { readFlo, writeFlo } from '../../../src/formats/flo/index.js';
import { readNpy } from '../../../src/formats/npy/index.js';
import { drawFlow } from '../../../src/host/flow-picture.js';
import { decodeImage, encodeImage } from '../../../src/host/image.js';
import { fuzzBytes } from '../../support/fuzz.js';
import { describeWith, tempFolder } from '../../support/paths.js';
import { runScoria } from '../../support/process.js';
import { distributionStack } from '../../support/vulkan.js';

const scene = moving(clouds(96, 70), { shift: [3, 0] });
const FIELD = { width: 2, height: 1, vectors: Float32Array.of(1, -2, 0.5, 0) };

function flowIn(args: string, env?: NodeJS.ProcessEnv) {
  const cwd = tempFolder();
  const given = {
    'a.png': encodeImage(scene.input),
    'b.png': encodeImage(scene.reference),
    'tiny.png': encodeImage(clouds(32, 32)),
    'hint.flo': writeFlo(FIELD),
  };
  for (const [name, bytes] of Object.entries(given)) writeFileSync(join(cwd, name), bytes);
  const outcome = runScoria(['flow', ...args.split(' ')], { cwd, env: { GALLIVM_PERF: 'nopt', ...env } });
  const made = readdirSync(cwd).filter((name) => !(name in given));
  return { ...outcome, made, read: (name: string) => readFileSync(join(cwd, name)) };
}

test('it writes the picture, the vectors and the costs', () => {
  const { status, stdout, stderr, read } = flowIn('a.png b.png -o f.png -o f.flo -o f.npy --cost c.npy --json');
  expect([status, stderr]).toEqual([0, '']);
  const field = readFlo(read('f.flo'));
  expect(meanEndpointError(scene, { ...field, grid: 4 })).toBeLessThan(0.7);
  const npy = readNpy(read('f.npy'));
  expect([npy.shape, [...npy.bytes]]).toEqual([[18, 24, 2], [...encodeElements('f32', field.vectors)]]);
  expect(readNpy(read('c.npy'))).toMatchObject({ dtype: 'uint16', shape: [18, 24] });
  expect(JSON.parse(stdout).medianLength).toBeCloseTo(3, 0);

  const { width, height, pixels } = decodeImage(read('f.png'));
  const [red, green, blue] = pixels.subarray(4 * (35 * width + 48));
  expect([width, height, red, Math.max(green, blue) < 128]).toEqual([96, 70, 255, true]);
});

test.each([
  ['a.png b.png -o f.txt', /cannot tell the format of f.txt/],
  ['a.png hint.flo -o f.png', /hint.flo: not an image/],
  ['a.png tiny.png -o f.png', /96x70 and 32x32/],
  ['tiny.png tiny.png -o f.png', /32x32.*64 to 8192/],
  ['a.png b.png -o f.png --hint hint.flo', /hint has 2x1 vectors.*24x18/],
])('%s fails in one line, and writes nothing', (args, message) => {
  const { status, stdout, stderr, made } = flowIn(args);
  expect([status, stdout, made, stderr.trimEnd().split('\n').length]).toEqual([1, '', [], 1]);
  expect(stderr).toMatch(message);
});

describeWith(distributionStack(), "the distribution's lavapipe", "on the distribution's Mesa", () => {
  test('the motion is found', () => {
    const { status, stderr, read } = flowIn('a.png b.png -o f.flo', distributionStack());
    expect(status, stderr).toBe(0);
    expect(meanEndpointError(scene, { ...readFlo(read('f.flo')), grid: 4 })).toBeLessThan(0.7);
  });
});

test('hue is the direction, and saturation the length', () => {
  const field = { width: 4, height: 1, vectors: Float32Array.of(0, 0, 2, 0, -1, 0, 0, 9) };
  const { pixels } = drawFlow(field, { width: 4, height: 1, cell: 1, fullScale: 2 });
  expect([...pixels]).toEqual([255, 255, 255, 255, 255, 0, 0, 255, 128, 255, 255, 255, 128, 255, 0, 255]);
});

test('.flo files have the Middlebury layout, and damaged ones are refused', () => {
  const file = Buffer.from(writeFlo(FIELD));
  expect([file.readFloatLE(0), file.readInt32LE(4), file.readInt32LE(8), file.readFloatLE(16)]).toEqual([
    202021.25, 2, 1, -2,
  ]);
  expect(readFlo(file)).toEqual(FIELD);
  expect(fuzzBytes([file], readFlo).refused).toBeGreaterThan(0);
});
