/**
 * Times many tilings of the benchmark's products, as data for `fit.ts`. It appends JSON lines to a file:
 *
 *     tsx tools/cost-model/sweep.ts samples.jsonl SECONDS resnet50-fp16 resnet50-int8:batch=8 vit-fp16:mask=matrices
 *
 * Each workload gets a process, as compiling takes far longer than timing. They take turns on the GPU.
 */
import { fork } from 'node:child_process';
import { appendFileSync, mkdirSync, rmdirSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { worstError } from '../../bench/compare.js';
import { buildWorkload } from '../../bench/workloads/index.js';
import { Device } from '../../src/gpu/compute/device.js';
import { deviceProfile } from '../../src/gpu/compute/graph-pipeline.js';
import { convertModel } from '../../src/formats/convert/index.js';
import { loadModel, type Model } from '../../src/runtime/model.js';
import { describeMachine } from '../../src/compiler/schedule/machine.js';
import { parseProductKey } from '../../src/compiler/schedule/spelling.js';
import { Explorer } from '../../src/runtime/tune/explorer.js';
import { type Choices, Pacer, timeProducts } from '../../src/runtime/tune/trial.js';

const RUNS = 7;

async function inTurn<T>(file: string, work: () => T): Promise<T> {
  const lock = `${file}.lock`;
  while (mkdirSync(lock, { recursive: true }) === undefined) await setTimeout(3);
  try {
    return work();
  } finally {
    rmdirSync(lock);
  }
}

async function sweep(file: string, seconds: number, job: string): Promise<void> {
  const [name, ...options] = job.split(':');
  const { mask = '', ...size } = Object.fromEntries(options.map((option) => option.split('=') as [string, string]));
  const { graph, inputs, tolerance } = buildWorkload(
    name,
    Object.fromEntries(Object.entries(size).map(([key, value]) => [key, Number(value)])),
  );
  const vgf = convertModel(graph);
  using device = Device.open();
  const profile = deviceProfile(device)!;
  appendFileSync(file, `${JSON.stringify({ device: profile })}\n`);

  const load = (choices: Choices, profile: boolean): Model => {
    const settings = { SCORIA_TUNING_CHOICES: JSON.stringify(choices), SCORIA_MASK: mask, SCORIA_CACHE: 'off' };
    return loadModel(vgf, { device, settings, profile });
  };
  using first = load({}, false);
  const [expected, pacer] = await inTurn(file, () => [first.runSync(inputs), new Pacer(first, inputs)] as const);

  const explorers = new Map<string, Explorer>();
  while (performance.now() < 1000 * seconds) {
    const choices = Object.fromEntries([...explorers].map(([key, explorer]) => [key, explorer.propose()]));
    using model = load(choices, true);
    const [outputs, slowdown, times] = await inTurn(
      file,
      () => [model.runSync(inputs), pacer.warmUp(), timeProducts(model, inputs, RUNS)] as const,
    );
    if (outputs.some((output, i) => worstError(output, expected[i]) > tolerance)) {
      console.error(`${job} differs under ${JSON.stringify(choices)}`);
    }
    for (const { key, choice, ms, steps } of times) {
      if (!explorers.has(key)) explorers.set(key, new Explorer(parseProductKey(key), describeMachine(profile)));
      explorers.get(key)!.report(choice, ms / slowdown);
      const sample = { job, key, choice, microseconds: (1000 * ms) / steps, steps, slowdown };
      appendFileSync(file, `${JSON.stringify(sample)}\n`);
    }
  }
}

const [file, seconds, ...jobs] = process.argv.slice(2);
if (jobs.length === 1) await sweep(file, Number(seconds), jobs[0]);
else for (const job of jobs) fork(process.argv[1], [file, seconds, job]);
