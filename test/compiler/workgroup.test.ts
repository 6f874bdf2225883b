/** NVIDIA's workgroup matrices. Lavapipe has none, so there the kernels are only validated. */
import { expect, test } from 'vitest';
import { wordsOf } from '../../src/base/byte-source.js';
import { deviceProfile } from '../../src/gpu/compute/graph-pipeline.js';
import { GraphBuilder } from '../../src/graph/builder.js';
import { Fixture } from './numerics/fixture.js';
import { device, expectConformant } from './numerics/on-device.js';
import { describeExtra } from '../support/extras.js';
import { spirvProblems } from '../support/spirv.js';
import { compileFor, optionsFor } from './compile.js';

const TILING = 'workgroup w4x1x1 f2x2 s1 direct p0';
const settings = { SCORIA_TUNING_CHOICES: JSON.stringify({ 'f16 b2 o128 k1 s1 d1 c96 f64': TILING }) };

/** Products whose results are returned, cast, used further, and written into a CONCAT. */
function products() {
  const g = new Fixture();
  const product = () => g.matmul(g.given('f16', [2, 128, 96]), g.given('f16', [2, 96, 64]));
  const joined = g.concat([g.cast(product(), 'f16'), g.cast(product(), 'f16')], 2);
  const clamped = g.clamp(g.cast(product(), 'f16'), -8, 8);
  return g.returning(product(), clamped, joined);
}

test('workgroup matrices serve a product with at most a cast after it, and are valid SPIR-V', () => {
  const { plan, blobs } = compileFor(products()[0], optionsFor(settings));
  const isWorkgroup = ({ info }) => info.tuning?.choice === TILING;
  expect(plan.steps.filter(isWorkgroup).map(({ info }) => info.operators.join())).toEqual([
    'MATMUL,CAST',
    'MATMUL,CAST',
    'MATMUL',
  ]);
  expect(plan.steps.find(({ info }) => info.operators.includes('CLAMP'))!.info.tuning!.choice).toMatch(/^matrix/);
  for (const { blob } of plan.kernels) expect(spirvProblems(wordsOf(blobs[blob]))).toBe('');
});

test('they are chosen for a large product of two inputs, and not where weights are packed once', () => {
  const engineOf = (isFixed: boolean) => {
    const g = new GraphBuilder();
    const x = g.input('f16', [1, 4096, 4096]);
    const weights = isFixed ? { type: x.type, constant: { id: 0, read: () => new Uint8Array() } } : x;
    return compileFor(g.build(g.matmul(x, weights)))
      .plan.steps.at(-1)!
      .info.tuning!.choice.split(' ')[0];
  };
  expect([engineOf(false), engineOf(true)]).toEqual(['workgroup', 'matrix']);
});

describeExtra('gpu', 'on a GPU', () => {
  test.runIf(deviceProfile(device)!.features.workgroupMatrices)(
    'they are right, with and without padded strides',
    () => {
      expectConformant(...products(), [{ settings }, { settings, strided: true }]);
    },
  );
});
