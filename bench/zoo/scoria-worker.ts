/**
 * Scoria's child. It is bundled and run by plain Node on the built package, whose address is its argument, so that
 * start-up is what a user's program sees.
 */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ElementType } from '../../src/base/element.js';
import { ScoriaError } from '../../src/base/errors.js';
import { median, sum } from '../../src/base/math.js';
import { isShaped } from '../../src/base/shape.js';
import type * as Scoria from '../../src/index.js';
import { serve } from '../child.js';
import { medianMs } from '../timing.js';
import { RandomData } from '../workloads/random-data.js';
import type { Figures, HOST_SCHEDULE, LoadRequest } from './protocol.js';

type Schedule = typeof HOST_SCHEDULE;

const WARM_UP_MS = 200;

const { loadModel } = (await import(process.argv[2])) as typeof Scoria;

let loaded: { model: Scoria.Model; inputs: Scoria.ModelInput[]; outputs: Scoria.ModelOutput[]; inputBytes: number };

function write(folder: string, name: string, tensors: readonly Scoria.HostTensor[]): void {
  tensors.forEach(({ bytes }, at) => writeFileSync(join(folder, `${name}_${at}.bin`), bytes));
}

function randomInputs({ inputs }: Scoria.Model): Scoria.HostTensor[] {
  if (!inputs.every(isShaped))
    throw new ScoriaError('its shapes are dynamic: fix them with `scoria convert --input-shape`');
  const random = new RandomData(1);
  return inputs.map((port) => random.inputTensor(port));
}

/** Returns the seconds from `loadModel` until the first result, less those spent reading the inputs. */
async function start({ folder, file, part, precision, device }: LoadRequest): Promise<number> {
  const began = performance.now();
  const model = loadModel(file, { device, ...(precision === 'fp16' && { typeNarrowing: 'full_preserve_io' }) });
  const loadMs = performance.now() - began;
  if (!model.device) throw new ScoriaError(`it fell back to the reference: ${model.fallbackReason}`);
  const data = model.inputs.map((_, at) => new Uint8Array(readFileSync(join(folder, `input_${at}.bin`))));
  const inputs = model.inputs.map(({ element, shape }, at) =>
    element === 'f32' ? new Float32Array(data[at].buffer) : { element, shape, bytes: data[at] },
  );
  const running = performance.now();
  const outputs = await model.run(inputs);
  const runMs = performance.now() - running;
  write(folder, part, outputs);
  loaded = { model, inputs, outputs, inputBytes: sum(data.map(({ length }) => length)) };
  return (loadMs + runMs) / 1000;
}

async function medianHostMs(
  { untimed, least, most, budgetMs }: Schedule,
  run: () => Promise<unknown>,
): Promise<number> {
  for (let i = 0; i < untimed; i++) await run();
  const times: number[] = [];
  while (times.length < least || (times.length < most && sum(times) < budgetMs)) {
    const began = performance.now();
    await run();
    times.push(performance.now() - began);
  }
  return median(times);
}

function pinnedCopyMs(device: Scoria.Device, inputBytes: number, outputBytes: number): number {
  const [given, taken] = [Math.max(inputBytes, 1), Math.max(outputBytes, 1)];
  using source = device.array(Uint8Array, given, { memory: 'upload' });
  using uploaded = device.array(Uint8Array, given);
  using computed = device.array(Uint8Array, taken);
  using target = device.array(Uint8Array, taken, { memory: 'readback' });
  using upload = device.batch().copy(source, uploaded);
  using download = device.batch().copy(computed, target);
  return sum([upload, download].map((batch) => medianMs((options) => batch.measure(options), 9, 0)));
}

const SCORIA_WORKER = {
  /** Makes the inputs of a user's file. */
  seed({ folder, file, device }: LoadRequest): object {
    using model = loadModel(file, { device });
    write(folder, 'input', randomInputs(model));
    return {};
  },

  /** Computes the outputs that those inputs should give, and returns their types. */
  reference({ folder, file }: LoadRequest): ElementType[] {
    using model = loadModel(file, { device: 'reference' });
    const outputs = model.runSync(randomInputs(model));
    write(folder, 'expected', outputs);
    return outputs.map(({ element }) => element);
  },

  start,

  async load(request: LoadRequest): Promise<Figures> {
    await start(request);
    const plans = loaded.model.session().graphs.flatMap(({ pipeline }) => pipeline.plan() ?? []);
    if (plans.length === 0) return {};
    return {
      dispatches: sum(plans.map(({ steps }) => steps.length)),
      kernels: sum(plans.map(({ kernels }) => kernels.length)),
    };
  },

  async time({ schedule }: { schedule?: Schedule }): Promise<Figures> {
    const { model, inputs, outputs, inputBytes } = loaded;
    const gpuMs = medianMs((options) => model.measure(inputs, options), undefined, WARM_UP_MS);
    if (!schedule) return { gpuMs };
    const outputBytes = sum(outputs.map(({ bytes }) => bytes.length));
    return {
      gpuMs,
      hostMs: await medianHostMs(schedule, () => model.run(inputs)),
      hostIntoMs: await medianHostMs(schedule, () => model.run(inputs, { into: outputs })),
      copyMs: pinnedCopyMs(model.device as Scoria.Device, inputBytes, outputBytes),
    };
  },

  /** Some caches are written only when the device closes. */
  unload(): object {
    loaded.model.dispose();
    return {};
  },
};

export type ScoriaWorker = typeof SCORIA_WORKER;

await serve(SCORIA_WORKER);
