/** The command itself. test/native/layer/shipping.ts has what the layer makes of its file. */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { tensorOf } from '../../src/base/elements.js';
import { graphToVgf } from '../../src/formats/convert/convert.js';
import { tensorToNpy, writeNpy } from '../../src/formats/npy/index.js';
import type { GraphPipeline } from '../../src/gpu/compute/graph-pipeline.js';
import { DYNAMIC, GraphBuilder } from '../../src/graph/index.js';
import { saveVgf } from '../../src/host/vgf-file.js';
import { CompiledWorkload } from '../../src/runtime/compiled.js';
import { Workload } from '../../src/runtime/workload.js';
import { validatedDevice } from '../support/device.js';
import { workspace } from './fixtures.js';

const { path, scoria, report } = workspace();
const device = validatedDevice();
const g = new GraphBuilder();
saveVgf(path('sum.vgf'), graphToVgf(g.build(g.add(g.input('f32', [1, DYNAMIC]), g.input('f32', [1, DYNAMIC])))));
writeFileSync(path('3.npy'), writeNpy(tensorToNpy(tensorOf('f32', [1, 3], [1, 2, 3]))));

test('each set of shapes gets its plans, and another shape is compiled as usual', () => {
  const shapes = '--input-shape 1x3 --input-shape 1x3 --input-shape 1=1x5 --input-shape 0=1x5';
  // Each set has a plan for the module as it is and one for it with its shapes. The fifth copies tensors.
  expect(report(`precompile sum.vgf ${shapes}`)).toMatchObject({ file: 'scoria.plans', plans: 5 });
  using workload = Workload.fromVgf(path('sum.vgf'));
  const settings = { SCORIA_PLANS: path('scoria.plans'), SCORIA_CACHE: 'off' };
  const origins = [3, 5, 7].map((length) => {
    const shaped = workload.withInputShapes(new Map([0, 1].map((input) => [input, [1, length]])));
    using compiled = new CompiledWorkload(device, shaped, { settings });
    return /plan (.*?) in \d/.exec((compiled.pipelines[0] as GraphPipeline).creationLog())[1];
  });
  expect(origins).toEqual(['found in a shipped file', 'found in a shipped file', 'compiled']);
});

test.for([
  ['sum.vgf --target lavapipe', 'give --input-shape'],
  ['sum.vgf --target voodoo', 'there is no target "voodoo"; choose from'],
  ['classifier.onnx --target lavapipe', 'make that first, with `scoria convert`'],
])('precompile %s is refused, and writes nothing', ([line, message]) => {
  expect(scoria(`precompile ${line} -o refused.plans`)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(message),
  });
  expect(existsSync(path('refused.plans'))).toBe(false);
});

test('a damaged tuning table is reported under Node, beside a JSON report that stays whole', () => {
  mkdirSync(path('tuning'));
  writeFileSync(path('tuning/10005-0000.json'), '{ "version": 1, "choices": {}, }');
  const { stdout, stderr } = scoria('run sum.vgf -i 3.npy -i 3.npy --json', { SCORIA_TUNING: path('tuning') });
  expect(JSON.parse(stdout)).toBeTypeOf('object');
  expect(stderr).toContain(`ignoring the tuning table ${path('tuning/10005-0000.json')}: it is not JSON`);
});
