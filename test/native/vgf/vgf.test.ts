import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { decodeVgf, encodeVgf, type VgfModel } from '../../../src/formats/vgf/index.js';
import { VGF_VERSIONS } from '../../../src/formats/vgf/layout.js';
import { findTool } from '../../../src/host/cache.js';
import { findPython } from '../../../tools/setup/programs.js';
import { describeExtra } from '../../support/extras.js';
import { fuzzRandom, fuzzRuns, mutateBytes } from '../../support/fuzz.js';
import { describeWith, repoPath, sharedPath, tempFolder } from '../../support/paths.js';
import { runOk } from '../../support/process.js';
import { Random } from '../../support/random.js';
import {
  buildVgfLibrary,
  type Codec,
  compileWith,
  cppCodec,
  expectInterchange,
  pythonCodec,
  typescript,
  walker,
} from './codecs.js';
import { randomVgf } from './random-vgf.js';

const library = await buildVgfLibrary();
const python = pythonCodec(findPython(), library.pythonPath);
const random = new Random(10);
const models = Array.from({ length: 150 }, () => randomVgf(random));

/** The model without what the oldest format cannot hold. */
function oldFashioned(model: VgfModel): VgfModel {
  return {
    ...model,
    modules: model.modules.map((module) => ({ ...module, code: { language: 'spirv', words: Uint32Array.of(1, 2) } })),
    resources: model.resources.map(({ sampler, aliasGroup, ...resource }) => resource),
    segments: model.segments.map((segment) => ({
      ...segment,
      descriptorSets: segment.descriptorSets.map(({ bindings }) => ({ bindings })),
      constants: model.constants.map((_, index) => ({ id: index, constant: index })),
    })),
  };
}

describeWith(findTool('c++'), 'a C++ compiler', 'random VGFs', () => {
  const codecs: Record<string, Codec> = { typescript, python };
  beforeAll(() => void (codecs['c++'] = cppCodec(library)));

  it.each(['typescript', 'python', 'c++'])('written by %s read the same in every decoder', (name) => {
    expectInterchange(models, codecs[name], codecs);
  });

  it.each(VGF_VERSIONS)('of version %s read the same in every decoder', (version) => {
    const write: Codec['write'] = (models, paths) =>
      models.forEach((model, index) => writeFileSync(paths[index], encodeVgf(model, { version })));
    expectInterchange(models.slice(0, 15).map(oldFashioned), { ...typescript, write }, codecs);
  });
});

describeExtra('shared', 'real VGFs', () => {
  it('read the same in TypeScript and through the C API', () => {
    const paths = readdirSync(sharedPath('models/vgf')).map((name) => sharedPath('models/vgf', name));
    paths.push(sharedPath('models/mobilenet-v2/model.vgf'));
    expect(python.read(paths)).toEqual(typescript.read(paths));
  });
});

describeWith(process.platform === 'linux', "GNU's linker", 'the C decoder', () => {
  it('neither crashes, copies nor allocates on damaged files, wild indexes and wild handles', () => {
    const corpus = models
      .slice(0, 30)
      .flatMap((model) => [encodeVgf(model), encodeVgf(oldFashioned(model), { version: '0.3.0' })]);
    const walk = walker(library, '-DWILD', '-O1');
    expect(walk(corpus)).not.toContain('refused');

    const random = fuzzRandom();
    const damaged = Array.from({ length: fuzzRuns(5000) }, () => mutateBytes(random.pick(corpus), random));
    const results = walk(damaged);
    const refused = results.filter((result) => result === 'refused').length;
    if (process.env.SCORIA_FUZZ_RUNS) console.log(`${results.length} inputs, ${refused} refused`);
    expect(results).toHaveLength(damaged.length);
    expect(refused / damaged.length).toBeGreaterThan(0.2);
    expect(refused / damaged.length).toBeLessThan(0.9);
  });
});

describe('wrong calls', () => {
  it('fail with a reason in C, and leave the old file whole', () => {
    const folder = tempFolder();
    expect(runOk(compileWith(library, 'misuse.c', '-std=c99', '-pedantic'), [], { cwd: folder })).toBe('passed\n');
    expect(readdirSync(folder)).toEqual(['model.vgf']);
    expect(decodeVgf(readFileSync(join(folder, 'model.vgf'))).resources).toMatchObject([
      { category: 'input', shape: [2, 3], aliasGroup: 5 },
      { category: 'output', aliasGroup: 5 },
      { category: 'intermediate', aliasGroup: 6 },
      { category: 'constant' },
    ]);
  });

  it('raise in Python', () => {
    runOk(findPython()!, [repoPath('test/native/vgf/misuse.py')], { env: { PYTHONPATH: library.pythonPath } });
  });
});
