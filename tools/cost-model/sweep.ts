/**
 * Times many tilings of products drawn at random, as data for `fit.ts`. It appends JSON lines to a file:
 *
 *     tsx tools/cost-model/sweep.ts samples.jsonl SECONDS PROCESSES [FIRST_SEED]
 *
 * Compiling takes far longer than timing, so several processes take turns on the GPU.
 */
import { fork } from 'node:child_process';
import { appendFileSync, mkdirSync, rmdirSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { worstError } from '../../bench/compare.js';
import { buildWorkload, LOOSEST_TOLERANCE } from '../../bench/workloads/index.js';
import { Device } from '../../src/gpu/compute/device.js';
import { deviceProfile } from '../../src/gpu/compute/graph-pipeline.js';
import { convertModel } from '../../src/formats/convert/index.js';
import { loadModel, type Model } from '../../src/runtime/model.js';
import { describeMachine } from '../../src/compiler/schedule/machine.js';
import { parseProductKey } from '../../src/compiler/schedule/spelling.js';
import { Explorer } from '../../src/runtime/tune/explorer.js';
import { type Choices, Pacer, timeProducts } from '../../src/runtime/tune/trial.js';
import { randomNetwork } from './random-network.js';

const RUNS = 5;
const TILINGS_OF_A_PRODUCT = 24;

async function inTurn<T>(file: string, work: () => T): Promise<T> {
  const lock = `${file}.lock`;
  while (mkdirSync(lock, { recursive: true }) === undefined) await setTimeout(1);
  try {
    return work();
  } finally {
    rmdirSync(lock);
  }
}

async function sweep(file: string, seconds: number, device: Device, pacer: Pacer, seed: number): Promise<void> {
  const { graph, inputs, mask } = randomNetwork(seed);
  const tolerance = inputs[0].element === 'i8' ? 0 : LOOSEST_TOLERANCE;
  const vgf = convertModel(graph);
  const profile = deviceProfile(device)!;
  appendFileSync(file, `${JSON.stringify({ device: profile })}\n`);

  const load = (choices: Choices, profile: boolean): Model => {
    const settings = { SCORIA_TUNING_CHOICES: JSON.stringify(choices), SCORIA_MASK: mask, SCORIA_CACHE: 'off' };
    return loadModel(vgf, { device, settings, profile });
  };
  using first = load({}, false);
  const expected = await inTurn(file, () => first.runSync(inputs));

  const explorers = new Map<string, Explorer>();
  for (let round = 0; round < TILINGS_OF_A_PRODUCT && process.uptime() < seconds; round++) {
    const choices = Object.fromEntries([...explorers].map(([key, explorer]) => [key, explorer.propose()]));
    using model = load(choices, true);
    const [outputs, slowdown, times] = await inTurn(
      file,
      () => [model.runSync(inputs), pacer.warmUp(), timeProducts(model, inputs, RUNS)] as const,
    );
    if (outputs.some((output, i) => worstError(output, expected[i]) > tolerance)) {
      console.error(`network ${seed} differs under ${JSON.stringify(choices)}`);
    }
    for (const { key, choice, ms, steps } of times) {
      if (!explorers.has(key)) explorers.set(key, new Explorer(parseProductKey(key), describeMachine(profile)));
      explorers.get(key)!.report(choice, ms / slowdown);
      const sample = { seed, round, key, choice, microseconds: (1000 * ms) / steps, steps, slowdown };
      appendFileSync(file, `${JSON.stringify(sample)}\n`);
    }
  }
}

const [file, ...counts] = process.argv.slice(2);
const [seconds, processes, first = 0] = counts.map(Number);
if (process.send) {
  using device = Device.open();
  const { graph, inputs } = buildWorkload('resnet18-fp16', { small: true });
  using model = loadModel(convertModel(graph), { device });
  const pacer = await inTurn(file, () => new Pacer(model, inputs));
  for (let seed = first; process.uptime() < seconds; seed += processes) await sweep(file, seconds, device, pacer, seed);
  process.disconnect();
} else {
  for (let i = 0; i < processes; i++) fork(process.argv[1], [file, seconds, processes, first + i].map(String));
}
