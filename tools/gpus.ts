/**
 * `npm run gpus -- [--device NAME]... [--all] [--validate] [MODEL]...`: has vendors' compilers build each kernel, and lists those
 * that spill or fail. A model is a file, or a workload of the benchmark. `--all` shows every kernel's statistics, and
 * `--validate` also runs the model through the layer, under the validation layer.
 */
import { parseArgs } from 'node:util';
import { WORKLOAD_NAMES } from '../bench/workloads/index.js';
import { sum } from '../src/base/math.js';
import { encodeGraph } from '../src/formats/convert/index.js';
import { mesaDriver } from './gpus/drivers.js';
import { graphsOf, surveyKernels } from './gpus/survey.js';
import { validateOn } from './gpus/validate.js';
import { runScript } from './support/process.js';

const USUAL_DEVICES = ['amd-rx-6800', 'amd-rx-7900', 'adreno-750', 'adreno-830', 'apple-m1', 'nvk-rtx-3080'];
const INTEL_DEVICES = ['intel-iris-xe', 'intel-arc-b580'];

await runScript('gpus', async () => {
  const { values, positionals } = parseArgs({
    options: { device: { type: 'string', multiple: true }, all: { type: 'boolean' }, validate: { type: 'boolean' } },
    allowPositionals: true,
  });
  const devices = values.device ?? [...USUAL_DEVICES, ...(process.env.INTEL_SHIM ? INTEL_DEVICES : [])];
  for (const model of positionals.length > 0 ? positionals : WORKLOAD_NAMES) {
    for (const graph of graphsOf(model)) {
      const vgf = values.validate ? encodeGraph(graph) : undefined;
      for (const device of devices) {
        const driver = await mesaDriver(device);
        const kernels = await surveyKernels(driver, graph);
        const messages = vgf ? (await validateOn(driver, vgf)).messages : [];
        const spilling = kernels.filter(({ spills }) => spills > 0);
        const failing = kernels.filter(({ failed }) => failed);
        const counts = [
          `${kernels.length} kernels`,
          `${spilling.length} spill`,
          `${failing.length} fail`,
          `${sum(kernels.map(({ instructions }) => instructions))} instructions`,
          ...(vgf ? [`${messages.length} validation messages`] : []),
        ];
        console.log(`${model} on ${device}: ${counts.join(', ')}`);
        for (const { description, failed, spills, reported } of values.all ? kernels : [...failing, ...spilling]) {
          const verdict = values.all ? JSON.stringify(reported) : failed ? 'fails' : `${spills} spills`;
          console.log(`  ${description}: ${verdict}`);
        }
        for (const message of messages) console.log(`  ${message}`);
        if (spilling.length + failing.length + messages.length > 0) process.exitCode = 1;
      }
    }
  }
});
