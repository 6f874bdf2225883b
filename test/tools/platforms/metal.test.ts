/** MoltenVK turns each kernel into Metal's language with SPIRV-Cross, so a kernel that it refuses cannot run on macOS. */
import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { buildWorkload, WORKLOAD_NAMES } from '../../../bench/workloads/index.js';
import { range } from '../../../src/base/math.js';
import { namedDevice } from '../../../src/compiler/targets/devices.js';
import { findTool } from '../../../src/host/cache.js';
import { compileFor, optionsFor } from '../../compiler/compile.js';
import { operatorTrial, trialsInARound } from '../../compiler/numerics/campaigns.js';
import { EXTRAS } from '../../support/extras.js';
import { describeWith } from '../../support/paths.js';

const APPLE = namedDevice('apple-m1');

function toMetal(kernel: Uint8Array) {
  const options = ['--msl', '--msl-version', '30100', '-'];
  return spawnSync(findTool('spirv-cross')!, options, { input: kernel, encoding: 'utf8', maxBuffer: 1 << 28 });
}

/** Returns how many kernels the graph has. */
function expectConverts(graph): number {
  const { plan, blobs } = compileFor(graph, optionsFor({}, APPLE));
  for (const { name, blob } of plan.kernels) {
    const { stdout, stderr } = toMetal(blobs[blob]);
    expect(stderr, name).toBe('');
    expect(stdout, name).toContain('kernel void');
    // SPIRV-Cross leaves a comment in place of an instruction that it does not know, and succeeds.
    expect(stdout, name).not.toMatch(/\/\/ unimplemented/);
  }
  return plan.kernels.length;
}

describeWith(findTool('spirv-cross'), 'spirv-cross', "kernels in Metal's language", () => {
  test.for(EXTRAS.soak ? WORKLOAD_NAMES : ['upscaler-int8', 'vit-fp16'])('those of %s', (name) => {
    expect(expectConverts(buildWorkload(name, { small: !EXTRAS.soak, layers: 1 }).graph)).toBeGreaterThan(0);
  });

  test('those of the operators', () => {
    const trials = range(trialsInARound()).filter((index) => EXTRAS.soak || index % 8 === 0);
    const graphs = trials.flatMap((index) => [...operatorTrial(index).cases.values()].map(({ graph }) => graph));
    const kernels = graphs.reduce((sum, graph) => sum + expectConverts(graph), 0);
    expect(kernels).toBeGreaterThan(graphs.length / 2);
  });
});
