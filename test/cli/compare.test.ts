import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bytesOf } from '../../src/base/byte-source.js';
import { tensorOf } from '../../src/base/elements.js';
import { measureSimilarity } from '../../src/cli/similarity.js';
import { tensorToNpy, writeNpy } from '../../src/formats/npy/index.js';
import { encodeImage } from '../../src/host/image.js';
import { picture, workspace } from './fixtures.js';

const { path, scoria, report } = workspace();
const save = (name, element, shape, values) =>
  writeFileSync(path(name), writeNpy(tensorToNpy(tensorOf(element, shape, values))));
save('a.npy', 'f32', [2, 2], [1, 2, 3, 4]);
save('near.npy', 'f32', [2, 2], [1, 2, 3, 4 + 2 ** -21]);
save('half.npy', 'f16', [2, 2], [1, 2, 3, 4]);
save('nan.npy', 'f32', [2, 2], [1, 2, 3, NaN]);
save('flat.npy', 'f32', [4], [1, 2, 3, 4]);
writeFileSync(path('bytes.bin'), Uint8Array.of(1, 2, 3, 255));

test('the metrics of a doubled array', () => {
  const metrics = measureSimilarity(Float64Array.of(3, 4), Float64Array.of(6, 8));
  expect(metrics.map(({ value }) => value)).toEqual([1, 1, 1, 3.5, 3.99896].map((value) => expect.closeTo(value, 5)));
  expect(metrics.map(({ level }) => level)).toEqual(['red', 'green', 'red', 'red', 'red']);
});

test.each([
  ['a.npy half.npy --exact', 0],
  ['a.npy near.npy --require-green', 0],
  ['a.npy near.npy --exact', 1],
  ['a.npy nan.npy', 1],
  ['a.npy flat.npy', 2],
])('compare %s ends with %i', (line, status) => {
  expect(scoria(`compare ${line}`).status).toBe(status);
});

test('a raw file has the type that is named, and any shape', () => {
  expect(report('compare a.npy bytes.bin --bin-dtype uint8', {}, 1)).toMatchObject({
    differing: 1,
    largestDifference: 251,
  });
});

test('64-bit integers that a double cannot tell apart differ', () => {
  for (const step of [0n, 1n]) {
    writeFileSync(
      path(`${step}.npy`),
      writeNpy({ dtype: 'int64', shape: [1], bytes: bytesOf(BigInt64Array.of(2n ** 53n + step)) }),
    );
  }
  expect(report('compare 0.npy 1.npy --exact', {}, 1)).toMatchObject({ differing: 1, largestDifference: 1 });
});

test('images are compared by PSNR', () => {
  const { pixels, ...size } = picture(12, 9);
  writeFileSync(
    path('off.png'),
    encodeImage({ ...size, pixels: pixels.map((each, at) => (at % 4 === 2 ? each + 3 : each)) }),
  );
  const psnr = { name: 'psnr', value: expect.closeTo(10 * Math.log10(255 ** 2 / 3), 6) };
  expect(report('compare small.png off.png').metrics).toEqual([{ ...psnr, level: 'yellow' }]);
  expect(report('compare small.png off.png --min-psnr 45', {}, 1).metrics).toEqual([{ ...psnr, level: 'red' }]);
});
