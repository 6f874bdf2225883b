/** Takes contenders through the race. Many load and are checked at once, and then each is timed while the rest wait. */
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { type Child, TimeLimitError } from '../child.js';
import { throttle } from '../entry.js';
import { announce, cachesIn, fitting } from '../machine.js';
import type { Part } from './options.js';
import { type Contender, type Figures, HOST_SCHEDULE, type LoadRequest } from './protocol.js';
import { type Failure, isOurs } from './report.js';
import type { Results } from './results.js';
import type { Stage } from './stage.js';
import type { Subject } from './subject.js';

type ContenderPart = Exclude<Part, 'startup'>;

/** A peer has the script that serves it. ncnn computes in fp16 wherever the device can. */
const CONTENDERS: Readonly<Record<ContenderPart, { precision: LoadRequest['precision']; script?: string }>> = {
  fp16: { precision: 'fp16' },
  f32: { precision: 'f32' },
  'torch-fp16': { precision: 'fp16', script: 'compiled_peer.py' },
  'torch-f32': { precision: 'f32', script: 'compiled_peer.py' },
  ncnn: { precision: 'fp16', script: 'vulkan_peers.py' },
  webgpu: { precision: 'f32', script: 'vulkan_peers.py' },
};

/** Those whose times are compared on the device go together, and the others after them. */
const HEATS: readonly (readonly ContenderPart[])[] = [
  ['torch-fp16', 'torch-f32', 'fp16', 'f32'],
  ['ncnn', 'webgpu'],
];

/** A larger relative error is a wrong result, not rounding. */
const TOLERANCE = { fp16: 5e-2, f32: 1e-3 };

/** What a contender's process takes on average. */
const BYTES_PER_ENTRY = { host: 1.7e9, device: 1.1e9 };

class WrongOutputs extends ScoriaError {}

/** One contender on one model. */
interface Entry {
  readonly subject: Subject;
  readonly part: ContenderPart;
  child?: Child<Contender>;
  /** Set once its outputs have passed the check. */
  checked?: Figures;
}

function takesPart({ model, isOnnx }: Subject, part: ContenderPart): boolean {
  return model !== undefined || part === 'f32' || (part === 'fp16' && isOnnx);
}

function failureOf(error: ScoriaError, part: Part): Failure {
  const reason = error.message;
  if (error instanceof WrongOutputs) return { kind: 'wrong', reason };
  if (error instanceof TimeLimitError) return { kind: 'cut off', reason };
  return { kind: isOurs(part) ? 'failed' : 'refused', reason };
}

function check(subject: Subject, { part, precision }: LoadRequest): number | undefined {
  const error = subject.takeError(part);
  // A VGF may compute in fp16 by itself.
  const tolerance = TOLERANCE[subject.isOnnx ? precision : 'fp16'];
  if (error !== undefined && error > tolerance) throw new WrongOutputs(`its error is ${error.toPrecision(2)}`);
  return error;
}

export class Race {
  constructor(
    private readonly stage: Stage,
    private readonly results: Results,
  ) {}

  async run(subjects: readonly Subject[], parts: readonly Part[]): Promise<void> {
    const slowFirst = [...subjects].sort((a, b) => Number(b.model?.isSlow ?? false) - Number(a.model?.isSlow ?? false));
    const size = fitting(this.stage.device, BYTES_PER_ENTRY.host, BYTES_PER_ENTRY.device);
    for (const heat of HEATS) {
      const entries = slowFirst.flatMap((subject) =>
        heat.filter((part) => parts.includes(part) && takesPart(subject, part)).map((part) => ({ subject, part })),
      );
      for (let first = 0; first < entries.length; first += size)
        await this.runWave(entries.slice(first, first + size), parts.includes('ncnn'));
    }
    if (parts.length === 0) await Promise.all(slowFirst.map((subject) => subject.prepare()));
    if (!parts.includes('startup')) return;
    await Promise.allSettled(slowFirst.map((subject) => subject.prepare()));
    const inTurn = throttle(this.stage.flags.startJobs);
    await Promise.all(subjects.map((subject) => inTurn(() => this.timeStartUp(subject))));
  }

  private async runWave(entries: readonly Entry[], converts: boolean): Promise<void> {
    announce(`loading and checking ${entries.length} contenders`);
    const loading = entries.map((entry) => this.attempt(entry, () => this.load(entry)));
    // ncnn's conversions use the cores that the last compilations leave idle. Its own entries report their failures.
    const converting = entries
      .filter(({ subject }) => converts && subject.model)
      .map(({ subject }) => subject.convert());
    await Promise.all([...loading, Promise.allSettled(converting)]);
    announce('timing them in turn');
    for (const entry of entries.filter(({ checked }) => checked)) await this.attempt(entry, () => this.time(entry));
    await Promise.all(entries.map(async ({ child }) => child?.kill()));
  }

  private async load(entry: Entry): Promise<void> {
    const { subject, part } = entry;
    const { stage } = this;
    const { precision, script } = CONTENDERS[part];
    const request = subject.request(part, precision);
    const prepared = part === 'ncnn' ? subject.convert() : subject.prepare();
    const load = (): Promise<Figures> =>
      stage.onCore(() => {
        const log = subject.log(part);
        const child: Child<Contender> = script ? stage.python.start(script, log) : stage.startScoria(log);
        entry.child = child;
        return child.call('load', request, stage.seconds[script === 'vulkan_peers.py' ? 'step' : 'build']);
      });
    // PyTorch builds its own model, so it need not wait for the export. Neither may still be busy when timing begins.
    const loading = script === 'compiled_peer.py' ? load() : prepared.then(load);
    await Promise.allSettled([prepared, loading]);
    await prepared;
    entry.checked = { ...(await loading), error: check(subject, request) };
    announce(`${subject.name}, ${part}: loaded`);
  }

  private async time({ subject, part, child, checked }: Entry): Promise<void> {
    const schedule = part === 'f32' && subject.isOnnx ? undefined : HOST_SCHEDULE;
    const times = await (child as Child<Contender>).call('time', { schedule }, this.stage.seconds.step);
    this.results.record(subject, part, { ...checked, ...times });
    announce(`${subject.name}, ${part}: ${(times.gpuMs ?? times.hostMs)?.toPrecision(3)} ms`);
  }

  /** Two new processes, one after the other, share caches that start empty. */
  private async timeStartUp(subject: Subject): Promise<void> {
    const { stage } = this;
    const folder = join(subject.folder, 'caches');
    const request = subject.request('startup', subject.isOnnx ? 'fp16' : 'f32');
    const start = async (): Promise<number> => {
      const child = stage.startScoria(subject.log('startup'), cachesIn(folder));
      try {
        const seconds = await child.call('start', request, stage.seconds.step);
        await child.call('unload', undefined, stage.seconds.step);
        await child.close(stage.seconds.step);
        check(subject, request);
        return seconds;
      } finally {
        await child.kill();
      }
    };
    await this.attempt({ subject, part: 'startup' }, async () => {
      await subject.prepare();
      rmSync(folder, { recursive: true, force: true });
      const [coldSeconds, warmSeconds] = [await start(), await start()];
      this.results.record(subject, 'startup', { coldSeconds, warmSeconds, startJobs: stage.flags.startJobs });
      announce(`${subject.name}: starts in ${coldSeconds.toFixed(2)} s cold, ${warmSeconds.toFixed(2)} s warm`);
    });
    rmSync(folder, { recursive: true, force: true });
  }

  /** A failure of `work` costs only that entry's figures. */
  private async attempt(entry: Omit<Entry, 'part'> & { part: Part }, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof ScoriaError)) throw error;
      const { subject, part, child } = entry;
      const failure = failureOf(error, part);
      this.results.record(subject, part, { failure });
      announce(`${subject.name}, ${part}: ${failure.kind}; see ${subject.folder}`);
      await child?.kill();
    }
  }
}
