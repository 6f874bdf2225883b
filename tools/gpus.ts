/**
 * `npm run gpus -- [--device NAME]... [--all] [--validate] [MODEL]...`: has vendors' compilers build each kernel, and lists those
 * that spill or fail. A model is a file, or a workload of the benchmark. `--all` shows every kernel's statistics, and
 * `--validate` also loads the model through the layer, under the validation layer.
 */
import { parseArgs } from 'node:util';
import { buildWorkload, WORKLOAD_NAMES } from '../bench/workloads/index.js';
import { sum } from '../src/base/math.js';
import type { Graph } from '../src/graph/ir.js';
import { openWorkload } from '../src/runtime/model-source.js';
import { readSegmentGraph } from '../src/runtime/reference-runner.js';
import { mesaDriver } from './gpus/drivers.js';
import { surveyKernels } from './gpus/survey.js';
import { validateOn } from './gpus/validate.js';
import { runScript } from './support/process.js';

const USUAL_DEVICES = ['amd-rx-6800', 'amd-rx-7900', 'adreno-750', 'adreno-830', 'apple-m1', 'nvk-rtx-3080'];

/** An ONNX file is narrowed to f16, as it would be for these GPUs. */
function graphsOf(model: string): Graph[] {
  if (WORKLOAD_NAMES.includes(model)) return [buildWorkload(model, { layers: 1 }).graph];
  const typeNarrowing = model.endsWith('.onnx') ? 'full_preserve_io' : undefined;
  const { executables } = openWorkload(model, { typeNarrowing, deferWeights: true });
  return executables.flatMap((each) => (each.type === 'graph' ? readSegmentGraph(each).graph : []));
}

await runScript('gpus', async () => {
  const { values, positionals } = parseArgs({
    options: { device: { type: 'string', multiple: true }, all: { type: 'boolean' }, validate: { type: 'boolean' } },
    allowPositionals: true,
  });
  for (const model of positionals.length > 0 ? positionals : WORKLOAD_NAMES) {
    for (const graph of graphsOf(model)) {
      for (const device of values.device ?? USUAL_DEVICES) {
        const driver = await mesaDriver(device);
        const kernels = await surveyKernels(driver, graph);
        const [spilling, failing] = [
          kernels.filter(({ spills }) => spills > 0),
          kernels.filter(({ failed }) => failed),
        ];
        const counts = `${kernels.length} kernels, ${spilling.length} spill, ${failing.length} fail`;
        console.log(`${model} on ${device}: ${counts}, ${sum(kernels.map((each) => each.instructions))} instructions`);
        for (const { description, failed, spills, reported } of values.all ? kernels : [...failing, ...spilling]) {
          const verdict = values.all ? JSON.stringify(reported) : failed ? 'fails' : `${spills} spills`;
          console.log(`  ${description}: ${verdict}`);
        }
        const messages = values.validate ? validateOn(driver, graph).messages : [];
        for (const message of messages) console.log(`  ${message}`);
        if (spilling.length + failing.length + messages.length > 0) process.exitCode = 1;
      }
    }
  }
});
