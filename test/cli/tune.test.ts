import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { convertModel } from '../../src/formats/convert/index.js';
import { saveVgf } from '../../src/host/vgf-file.js';
import { Fixture } from '../compiler/numerics/fixture.js';
import { repoPath, tempFolder } from '../support/paths.js';
import { runOk } from '../support/process.js';
import { workspace } from './fixtures.js';

const { path, scoria, report } = workspace();
const g = new Fixture();
const product = g.matmul(g.given('f32', [1, 512, 256]), g.fixed('f32', [1, 256, 256]));
saveVgf(path('product.vgf'), convertModel(g.build(product)));

const KEY = 'f32 n1 o512 k1 s1 d1 c256 f256';
/** One thread in a workgroup leaves all other lanes idle, so nearly any tiling beats it. */
const POOR = 'cpu w1x1x1 f1x1 s1 direct p0';
const OTHER = { 'i8 n1 o8 k1 s1 d1 c8 f8': 'cpu w8x1x1 f1x2 s1 direct p0' };

const tableName = report('tune product.vgf --rounds 1', { SCORIA_TUNING: tempFolder() }).table.split(/[\\/]/).at(-1);

function withTable(text: string) {
  const env = { SCORIA_TUNING: tempFolder() };
  const file = join(env.SCORIA_TUNING, tableName);
  writeFileSync(file, text);
  const inUse = () => report('inspect product.vgf --repeat 1', env).graphs[0].execution.kernels[0].schedule;
  return { env, file, inUse };
}

test('tune replaces a slow tiling, keeps those of other models, and the layer uses the result', () => {
  const { env, file, inUse } = withTable(JSON.stringify({ version: 1, choices: { ...OTHER, [KEY]: POOR } }));
  expect(inUse()).toBe(POOR);
  const { beforeMs, afterMs, winners } = report('tune product.vgf --rounds 4', env);
  expect(afterMs).toBeLessThan(beforeMs);
  expect(JSON.parse(readFileSync(file, 'utf8')).choices).toEqual({ ...OTHER, [KEY]: winners[KEY] });
  expect(inUse()).toBe(winners[KEY]);
});

test.each(['{"version": 2, "choices": {}}', '{"version": 1,'])(
  'tune leaves alone a table that it cannot read',
  (text) => {
    const { env, file } = withTable(text);
    const { status, stderr } = scoria('tune product.vgf', env);
    expect([status, stderr]).toEqual([1, expect.stringContaining(file)]);
    expect(readFileSync(file, 'utf8')).toBe(text);
  },
);

test('a dumped compile replays in Node to the same plan', () => {
  const dumps = tempFolder();
  report('inspect product.vgf --repeat 1', { SCORIA_DUMP: dumps });
  const folder = join(
    dumps,
    readdirSync(dumps).find((name) => name.includes('graph'))!,
  );
  const plan = runOk(process.execPath, [
    repoPath('node_modules/tsx/dist/cli.mjs'),
    repoPath('tools/replay.ts'),
    folder,
  ]);
  expect(JSON.parse(plan)).toEqual(JSON.parse(readFileSync(join(folder, 'plan.json'), 'utf8')));
});
