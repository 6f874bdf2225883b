import { closeSync, openSync, readdirSync, readFileSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkedSource, viewOf } from '../../src/base/byte-source.js';
import { LimitError } from '../../src/base/errors.js';
import { DYNAMIC } from '../../src/base/shape.js';
import { convertModel } from '../../src/formats/convert/index.js';
import {
  decodeVgf,
  describeVgf,
  encodeVgf,
  encodeVgfChunks,
  scenarioTemplate,
  toByteSource,
  type VgfModel,
} from '../../src/formats/vgf/index.js';
import { VGF_VERSIONS } from '../../src/formats/vgf/layout.js';
import { openFileSource, openVgf, saveVgf } from '../../src/host/vgf-file.js';
import { alternatingModel, quantizedModel, withShaders } from './convert/models.js';
import { randomVgf, toPlain } from '../native/vgf/random-vgf.js';
import { describeExtra } from '../support/extras.js';
import { fuzzBytes } from '../support/fuzz.js';
import { sharedPath, tempFolder } from '../support/paths.js';
import { Random } from '../support/random.js';

const GIB = 2 ** 30;
const random = new Random(7);
const randomModels = Array.from({ length: 60 }, () => randomVgf(random));
const plain = convertModel(quantizedModel());
const [firstSegment] = plain.segments;

function withConstants(...data: VgfModel['constants'][number]['data'][]): VgfModel {
  return { ...plain, constants: data.map((each) => ({ resource: 0, data: each })) };
}

test('every field survives encoding and decoding', () => {
  for (const model of randomModels) expect(toPlain(decodeVgf(encodeVgf(model)))).toEqual(toPlain(model));
});

test.for(VGF_VERSIONS)('version %s is written and read', (version) => {
  const decoded = decodeVgf(encodeVgf(plain, { version }));
  expect(Object.values(decoded.version).join('.')).toBe(version);
  expect(toPlain(decoded)).toEqual(toPlain({ ...plain, vulkanHeaderVersion: decoded.vulkanHeaderVersion }));
});

test.for([
  ['0.4.0', convertModel(withShaders(alternatingModel())), /cannot hold GLSL and HLSL modules: write 0.4.1/],
  ['0.4.1', { ...plain, resources: plain.resources.with(1, { ...plain.resources[1], aliasGroup: 0 }) }, /alias groups/],
  ['0.4.3', { ...plain, segments: [{ ...firstSegment, constants: [{ id: 5, constant: 0 }] }] }, /write 0.5.0/],
  ['0.5.0', { ...plain, segments: [{ ...firstSegment, module: 3 }] }, /segment 0 refers to entry 3 of the modules/],
  ['0.5.0', { ...plain, inputs: [{ binding: -1, resource: 1 }] }, /unsigned 32-bit integer, not -1/],
] as const)('the encoder refuses what %s cannot hold', ([version, model, message]) => {
  expect(() => encodeVgf(model, { version })).toThrow(message);
});

test('constants are views of the decoded memory', () => {
  const bytes = encodeVgf(plain);
  expect(decodeVgf(bytes).constants[0].data.read().buffer).toBe(bytes.buffer);
});

test('a dynamic extent is stored as the lowest 64-bit integer', () => {
  const vgf = decodeVgf(encodeVgf(convertModel(quantizedModel(DYNAMIC))));
  expect(vgf.resources[vgf.inputs[0].resource].shape).toEqual([DYNAMIC, 6, 6, 4]);
  expect(describeVgf(vgf)).toContain('-9223372036854775808');
  expect(JSON.parse(scenarioTemplate(vgf, { path: 'm.vgf' })).resources[1].tensor.dims).toEqual(['?', 6, 6, 4]);
});

describe('the decoder refuses', () => {
  const bytes = encodeVgf(plain);

  test.for([
    ['another format', bytes.with(0, 0), /not a VGF file/],
    ['a newer version', bytes.with(9, 6), /VGF 0.6.0 is newer than 0.5.0/],
    ['a misaligned section', bytes.with(16, 129), /module table is not aligned/],
    ['a section outside the file', bytes.with(31, 1), /module table .* lies outside/],
  ] as const)('%s', ([, damaged, message]) => {
    expect(() => decodeVgf(damaged)).toThrow(message);
  });

  test('a list past the limit, before it reads an entry', () => {
    const data = toByteSource(new Uint8Array(24 * 500_001));
    const long = encodeVgf(withConstants(data));
    const view = viewOf(long);
    view.setUint32(view.getUint32(64, true) + 8, 500_001, true);
    expect(() => decodeVgf(long)).toThrow(/500001 constants; the limit is 500000/);
  });

  test('every truncation', () => {
    for (let length = 0; length < bytes.length; length += 7) {
      expect(() => decodeVgf(bytes.subarray(0, length))).toThrow(/VGF/);
    }
  });

  test('a small file whose entries all point at one large one', () => {
    const [module] = plain.modules;
    const modules = [{ ...module, name: 'x'.repeat(1 << 16) }, ...Array(2000).fill({ ...module, code: undefined })];
    const bomb = encodeVgf({ ...plain, modules });
    const view = viewOf(bomb);
    const follow = (at: number) => at + view.getUint32(at, true);
    const root = follow(128);
    const first = follow(root + view.getUint16(root - view.getInt32(root, true) + 4, true)) + 4;
    for (let i = 1; i < modules.length; i++) view.setUint32(first + 4 * i, follow(first) - first - 4 * i, true);
    expect(() => decodeVgf(bomb)).toThrow(LimitError);
  });
});

test('a file of 5 GiB is opened by its tables alone, and read past 4 GiB', () => {
  const zeros = new Uint8Array(16 << 20);
  const gibibyte = checkedSource(GIB, (_, length) => zeros.subarray(0, length));
  const model = withConstants(...Array(5).fill(gibibyte), toByteSource(Uint8Array.of(1, 2, 3)));
  // Skipping the zeros leaves holes, which cost neither time nor disk.
  const path = join(tempFolder(), 'large.vgf');
  const descriptor = openSync(path, 'w');
  let position = 0;
  for (const chunk of encodeVgfChunks(model)) {
    if (chunk.buffer !== zeros.buffer) writeSync(descriptor, chunk, 0, chunk.length, position);
    position += chunk.length;
  }
  closeSync(descriptor);
  expect(statSync(path).size).toBeGreaterThan(5 * GIB);

  using file = openFileSource(path);
  let bytesRead = 0;
  const counted = checkedSource(
    file.byteLength,
    (offset, length) => ((bytesRead += length), file.read(offset, length)),
  );
  const { constants } = decodeVgf(counted);
  expect(bytesRead).toBeLessThan(16 << 10);
  expect([...constants[5].data.read()]).toEqual([1, 2, 3]);
  expect(() => encodeVgf(model)).toThrow(/must be written in chunks/);
});

test('a save that fails midway leaves the old file and nothing else', () => {
  const folder = tempFolder();
  const path = join(folder, 'model.vgf');
  writeFileSync(path, 'old');
  expect(() => saveVgf(path, withConstants({ byteLength: 8, read: () => new Uint8Array(7) }))).toThrow(/gave 7 bytes/);
  expect([readdirSync(folder), readFileSync(path, 'utf8')]).toEqual([['model.vgf'], 'old']);
});

test('an open file can be saved over itself, and is not read once closed', () => {
  const path = join(tempFolder(), 'model.vgf');
  saveVgf(path, plain, { version: '0.3.0' });
  const file = openVgf(path);
  saveVgf(path, file);
  file.close();
  expect(Buffer.compare(readFileSync(path), encodeVgf(plain))).toBe(0);
  expect(() => file.constants[0].data.read()).toThrow(/has been closed/);
});

describeExtra('shared', 'real files', () => {
  test('MobileNetV2 is read', () => {
    using vgf = openVgf(sharedPath('models/mobilenet-v2/model.vgf'));
    const shapes = [...vgf.inputs, ...vgf.outputs].map(({ resource }) => vgf.resources[resource].shape);
    expect([vgf.version.minor, ...shapes]).toEqual([3, [1, 224, 224, 3], [1, 1001]]);
  });
});

test('a damaged file is decoded, described and encoded again, or gives a clear error', () => {
  const corpus = [
    ...randomModels.slice(0, 12).map((model) => encodeVgf(model)),
    encodeVgf(plain, { version: '0.3.0' }),
  ];
  const exercise = (bytes: Uint8Array) => {
    const vgf = decodeVgf(bytes);
    JSON.parse(describeVgf(vgf));
    expect(describeVgf({ ...decodeVgf(encodeVgf(vgf)), version: vgf.version })).toBe(describeVgf(vgf));
  };
  const counts = fuzzBytes(corpus, exercise, { runs: 1000 });
  expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(100);
});

test('a damaged unshaped file is given shapes, or gives a clear error', () => {
  const inputShapes = new Map([[0, [2, 6, 6, 4]]]);
  const shape = (bytes: Uint8Array) => scenarioTemplate(convertModel(bytes, { inputShapes }), { path: 'm.vgf' });
  const counts = fuzzBytes([encodeVgf(convertModel(quantizedModel(DYNAMIC)))], shape, { runs: 500 });
  expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(50);
});
