/** The benchmark's workloads at their small scale, through the layers. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { worstError } from '../../bench/compare.js';
import { buildWorkload, type Workload, WORKLOAD_NAMES } from '../../bench/workloads/index.js';
import { wordsOf } from '../../src/base/byte-source.js';
import { tensorValues } from '../../src/base/elements.js';
import { deviceProfile } from '../../src/gpu/compute/graph-pipeline.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import { loadModel } from '../../src/runtime/model.js';
import { compileFor, optionsFor } from '../compiler/compile.js';
import { validatedDevice } from '../support/device.js';
import { EXTRAS } from '../support/extras.js';
import { sharedPath, tempFolder } from '../support/paths.js';
import { runProgram } from '../support/process.js';
import { spirvProblems } from '../support/spirv.js';
import { compileC, layerEnvironment } from '../support/vulkan.js';
import { writeProbeCase } from './probe-case.js';

process.env.GALLIVM_PERF ??= 'nopt';

const device = validatedDevice();
let graphrun: string | undefined;

function runInProbe(workload: Workload): Uint8Array[] {
  const folder = tempFolder();
  writeProbeCase(folder, workload);
  graphrun ??= compileC([sharedPath('probe/graphrun.c')]);
  const env = layerEnvironment({ validation: true });
  const { status, stdout, stderr } = runProgram(graphrun, [folder, '--repeat', '1'], { env });
  expect([status, stdout.replace(/^\{"device".*\}\n/m, ''), stderr]).toEqual([0, '', '']);
  return workload.graph.outputs.map((_, i) => readFileSync(join(folder, 'result', `output${i}.bin`)));
}

function runInNode({ graph, inputs }: Workload): Uint8Array[] {
  using model = loadModel(graph, { device });
  return model.runSync(inputs).map(({ bytes }) => bytes);
}

// The independent C client is the stricter one, but it is not part of the repository.
const [client, run] = EXTRAS.shared ? ['the probe', runInProbe] : ['Node', runInNode];

/** These are slow, and have no kind of kernel that the others lack. */
const SOAK_ONLY = /resnet50|resnet18-fp16/;
const names = WORKLOAD_NAMES.filter((name) => EXTRAS.soak || !SOAK_ONLY.test(name));

test.each(names)(`%s is right from ${client}, with valid kernels and a silent validation layer`, (name) => {
  const workload = buildWorkload(name, { small: true });
  const outputs = run(workload);
  evaluateGraph(workload.graph, workload.inputs).forEach((expected, i) => {
    // A network whose activations had died or saturated would check nothing.
    expect(new Set(tensorValues(expected)).size).toBeGreaterThan(50);
    expect(worstError({ ...expected, bytes: outputs[i] }, expected)).toBeLessThanOrEqual(workload.tolerance);
  });

  const { plan, blobs } = compileFor(workload.graph, optionsFor({}, deviceProfile(device)));
  expect(plan.kernels.length).toBeGreaterThan(0);
  for (const kernel of plan.kernels) expect(spirvProblems(wordsOf(blobs[kernel.blob])), kernel.name).toBe('');
});
