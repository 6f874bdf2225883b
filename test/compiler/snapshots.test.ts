/**
 * What the compiler makes of whole models, checked in. A refactor leaves these files as they are, and a change for
 * speed shows in them. `npx vitest run snapshots -u` accepts a change.
 */
import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { buildWorkload, WORKLOAD_NAMES } from '../../bench/workloads/index.js';
import { importModel } from '../../src/formats/convert/import.js';
import type { Graph } from '../../src/graph/ir.js';
import { foldConstants } from '../../src/graph/fold.js';
import { namedDevice } from '../../src/compiler/targets/devices.js';
import { encodeModel } from '../formats/onnx/encode.js';
import { CLASSIFIER, ENCODER, QUANTIZED, UPSCALER } from '../formats/onnx/models.js';
import { compileFor, optionsFor } from './compile.js';

const DEVICES = ['nvidia-h100', 'lavapipe', 'vulkan-minimum'].map(namedDevice);

const IMPORTED = {
  classifier: [CLASSIFIER, [2, 3, 16, 16]],
  upscaler: [UPSCALER, [1, 3, 90, 160]],
  encoder: [ENCODER, [1, 6]],
  quantized: [QUANTIZED, [1, 2, 6, 6]],
} as const;

function describePlans(graph: Graph): string {
  const sections = DEVICES.map((device) => {
    const { plan, blobs } = compileFor(graph, optionsFor({}, device));
    const hashes = plan.kernels.map(({ blob }) => createHash('sha256').update(blobs[blob]).digest('hex').slice(0, 8));
    const { transient, weights } = plan.regionBytes;
    const steps = plan.steps.map(({ kernel, barrier, groups, info }) =>
      [barrier ? '|' : ' ', hashes[kernel], groups[0], info.operators.join('+'), info.tuning?.choice ?? '']
        .join(' ')
        .trimEnd(),
    );
    return [
      `# ${device.name}`,
      `${plan.steps.length} dispatches, ${plan.kernels.length} kernels, arena ${transient}, weights ${weights}`,
      `set-up: ${plan.setup.length} dispatches`,
      ...steps,
    ].join('\n');
  });
  return `${sections.join('\n\n')}\n`;
}

test.for(WORKLOAD_NAMES)('the plans of %s', async (name) => {
  const { graph } = buildWorkload(name, { layers: 2 });
  await expect(describePlans(graph)).toMatchFileSnapshot(`snapshots/${name}.txt`);
});

test.for(Object.keys(IMPORTED))('the plans of an imported %s', async (name) => {
  const [spec, shape] = IMPORTED[name];
  const model = importModel(encodeModel(spec), { inputShapes: new Map([[0, shape]]) });
  const graph = foldConstants(model, { maxElements: Infinity }) as Graph;
  await expect(describePlans(graph)).toMatchFileSnapshot(`snapshots/onnx-${name}.txt`);
});
