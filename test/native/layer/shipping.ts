/** Shipped files, as a C application meets them. */
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createHash } from 'node:crypto';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { graphToVgf } from '../../../src/formats/convert/convert.js';
import { saveVgf } from '../../../src/host/vgf-file.js';
import { tempFolder } from '../../support/paths.js';
import { CLI, runOk } from '../../support/process.js';
import { frameGraph, modelFiles } from './models.js';
import type { CaseProgram } from './program.js';

const [HIT, MISS] = ['plan found in a shipped file', 'plan compiled'];
const HEADER_BYTES = 48;

function withIndex(file: Buffer, edit: (index) => void): Buffer {
  const end = HEADER_BYTES + Number(file.readBigUInt64LE(8));
  const index = JSON.parse(file.toString('utf8', HEADER_BYTES, end));
  edit(index);
  const text = Buffer.from(JSON.stringify(index));
  const length = Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer);
  return Buffer.concat([
    file.subarray(0, 8),
    length,
    createHash('sha256').update(text).digest(),
    text,
    file.subarray(end),
  ]);
}

export function describeShipping(program: CaseProgram): void {
  describe('a shipped file', () => {
    const folder = tempFolder();
    const [model, plans] = ['frame.vgf', 'frame.plans'].map((name) => join(folder, name));
    const precompile = (...args) => runOk(process.execPath, [CLI, 'precompile', ...args]);
    const run = (variables) =>
      program.output('print_model_log', { MODEL: 'frame', VMEL_GRAPH_SEVERITY: 'warning', ...variables });
    const runWith = (content) => {
      writeFileSync(join(folder, 'other.plans'), content);
      return run({ SCORIA_PLANS: join(folder, 'other.plans') });
    };
    beforeAll(() => {
      saveVgf(model, graphToVgf(frameGraph()));
      precompile(model, '-o', plans, '--target', 'nvidia-h100', '--target', 'lavapipe');
      chmodSync(plans, 0o444);
    });

    test('serves a real device of a named target, and no compiler runs', () => {
      // Every compile would leave an entry in the cache.
      const cache = tempFolder();
      expect(run({ SCORIA_PLANS: plans, SCORIA_CACHE: cache })).toContain(HIT);
      expect(readdirSync(cache)).toEqual([]);
    });

    test('is found with no variable: beside the executable, or through a layer setting', () => {
      expect(run({ LAYER_SETTING: `SCORIA_PLANS=${plans}` })).toContain(HIT);
      const beside = join(dirname(program.program), 'scoria.plans');
      copyFileSync(plans, beside);
      const output = run({});
      rmSync(beside);
      expect(output).toContain(HIT);
    });

    test('is a miss for other settings and shapes', () => {
      expect(run({ SCORIA_PLANS: plans, SCORIA_DISABLE: 'fusion' })).toContain(MISS);
      program.addAssets(modelFiles('wider', frameGraph(10, 28)));
      expect(run({ SCORIA_PLANS: plans, MODEL: 'wider' })).toContain(MISS);
    });

    test.for([
      ['another model and size', { name: 'a relative', deviceId: 7, computeUnits: 99, maxSharedBytes: 1024 }, HIT],
      ['another vendor', { vendorId: 0x1002 }, MISS],
      ['another subgroup size', { subgroupSize: 64 }, MISS],
      ['a higher limit', { maxSharedBytes: 1 << 20 }, MISS],
      ['a feature that the device lacks', { features: { workgroupMatrices: true } }, MISS],
      [
        'a matrix shape that it lacks',
        { matrixShapes: [{ m: 3, n: 3, k: 3, operand: 'i8', accumulator: 'i32' }] },
        MISS,
      ],
    ] as const)('for a target with %s', ([, changes, outcome]) => {
      expect(
        runWith(withIndex(readFileSync(plans), ({ targets }) => Object.assign(targets.at(-1), changes))),
      ).toContain(outcome);
    });

    test('is a miss, with its reason, when it is damaged or foreign', () => {
      const sound = readFileSync(plans);
      const blobsStart = HEADER_BYTES + Number(sound.readBigUInt64LE(8));
      for (const [content, reason] of [
        [sound.subarray(0, blobsStart + 10), 'it is damaged'],
        [sound.map((byte, at) => (at === HEADER_BYTES + 20 ? byte ^ 1 : byte)), 'it is damaged'],
        [sound.map((byte, at) => (at > blobsStart && at % 997 === 0 ? byte ^ 1 : byte)), 'it is damaged'],
        [readFileSync(model), '`scoria precompile` did not write it'],
        [withIndex(sound, (index) => (index.version = '0.0.1')), 'it is for Scoria 0.0.1'],
      ] as const) {
        expect(runWith(content)).toMatch(new RegExp(`ignoring the plans in .*: ${reason}[^]*${MISS}`));
      }
    });

    test("from a dump has the application's tensor shaders too, and copies need no compiler", () => {
      const [dumps, cache] = [tempFolder(), tempFolder()];
      const cases = ['tensor_aliases_tensor_and_buffer', 'copies_of_optimal_images_of_each_rank'];
      const verdicts = (variables) => [...program.run('none', cases, variables).values()].map(({ verdict }) => verdict);
      expect(verdicts({ SCORIA_DUMP: dumps })).toEqual(['passed', 'passed']);
      precompile(dumps, '-o', join(folder, 'dumped.plans'));
      expect(verdicts({ SCORIA_PLANS: join(folder, 'dumped.plans'), SCORIA_CACHE: cache })).toEqual([
        'passed',
        'passed',
      ]);
      expect(readdirSync(cache)).toEqual([]);
    });
  });
}
