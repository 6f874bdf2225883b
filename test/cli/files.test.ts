/** The files that `scoria run` takes and writes, on the reference. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bytesOf } from '../../src/base/byte-source.js';
import { range } from '../../src/base/math.js';
import { readNpz, writeNpz } from '../../src/formats/npy/npz.js';
import { decodeImage, encodeImage } from '../../src/host/image.js';
import { encodeModel, type GraphSpec, TYPE } from '../formats/onnx/encode.js';
import { picture, workspace } from './fixtures.js';

const { path, scoria, report, floats } = workspace();
const run = (line: string, status?: number) => report(`run ${line} --device reference`, {}, status);
const saveModel = (name: string, spec: GraphSpec) => writeFileSync(path(name), encodeModel(spec));
const ramp = (shape: number[]) => ({ dtype: 'uint8', shape, bytes: Uint8Array.from(range(6)) }) as const;

test('a folder runs as a job, in which a bad file stops no other, and no result replaces another', () => {
  mkdirSync(path('photos/deep'), { recursive: true });
  const files = {
    'a.png': encodeImage(picture(12, 9)),
    'a.webp': encodeImage(picture(10, 8), 'webp'),
    'broken.jpg': encodeImage(picture(12, 9), 'jpeg').subarray(0, 300),
    'deep/b.png': encodeImage(picture(12, 9)),
    'notes.txt': 'no image',
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(path(`photos/${name}`), content);
  const { items, failed } = run('upscaler.onnx -i photos -o job', 1);
  expect(items.map(({ name, error }) => error ?? name)).toEqual([
    'a.png',
    'a.webp',
    expect.stringMatching(/broken.jpg: .*damaged/),
    'deep/b',
  ]);
  expect([failed, readdirSync(path('job/deep'))]).toEqual([1, ['b.npy', 'b.png']]);
  expect(['a.png', 'a.webp'].map((name) => decodeImage(readFileSync(path(`job/${name}.png`))).width)).toEqual([24, 20]);
});

test("a job of listed files writes over none of them, not even another item's", () => {
  const before = readFileSync(path('small.png'));
  const { items } = run('upscaler.onnx small.png photo.jpg -o .', 1);
  expect(items.map(({ error }) => error)).toEqual([expect.stringContaining('would replace the input'), undefined]);
  expect(readFileSync(path('small.png'))).toEqual(before);
});

test('an upscaler keeps alpha, in the format that the name asks for', () => {
  const { pixels, ...size } = picture(12, 9);
  writeFileSync(
    path('cut-out.png'),
    encodeImage({ ...size, pixels: pixels.map((each, at) => (at % 4 === 3 && at < 192 ? 0 : each)) }),
  );
  run('upscaler.onnx -i cut-out.png -o large.webp');
  const large = decodeImage(readFileSync(path('large.webp')));
  expect([0, 7, 8, 17].map((row) => large.pixels[4 * 24 * row + 3])).toEqual([0, 64, 191, 255]);
  expect([...large.pixels.subarray(0, 3)]).toEqual([...pixels.subarray(0, 3)]);
});

test('arrays come by name from .npz, without their batch axis, and raw', () => {
  const dims = [1, 2, 3];
  saveModel('two.onnx', { inputs: { a: { dims }, b: { dims } }, nodes: [['Sub', 'a b', 'c']], outputs: ['c'] });
  writeFileSync(path('b.npz'), writeNpz(new Map([['b', ramp([2, 3])]])));
  writeFileSync(path('a.bin'), bytesOf(new Float32Array(6).fill(10)));
  run('two.onnx -i b.npz -i a.bin -o c.npy');
  expect(floats('c.npy')).toEqual([10, 9, 8, 7, 6, 5]);
  run('two.onnx -i b.npz -i a=c.npy -o c.npz');
  expect([
    ...new Float32Array(
      readNpz(readFileSync(path('c.npz')))
        .get('c')!
        .bytes.slice().buffer,
    ),
  ]).toEqual([10, 8, 6, 4, 2, 0]);
  expect(scoria('run two.onnx -i a.bin --bin-dtype int8').stderr).toContain(
    'it has 24 bytes, but the input a, int8[1,2,3], takes 6',
  );
});

test("a mapping for floats is quantized with an ONNX input's own scale and zero point", () => {
  saveModel('quantized.onnx', {
    inputs: { x: { dims: [1, 3, 9, 12], type: TYPE.uint8 } },
    weights: { scale: { dims: [], values: [0.02] }, zero: { dims: [], type: TYPE.uint8, values: [114] } },
    nodes: [['DequantizeLinear', 'x scale zero', 'y']],
    outputs: ['y'],
  });
  run('quantized.onnx -i small.png --mean 0.5 --std 0.25 -o y.npy');
  const { pixels } = picture(12, 9);
  floats('y.npy').forEach((value, at) => {
    const pixel = pixels[4 * (at % 108) + Math.floor(at / 108)];
    expect(Math.abs(value - (pixel / 255 - 0.5) / 0.25)).toBeLessThan(0.0101);
  });
});
