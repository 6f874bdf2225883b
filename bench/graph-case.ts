/** Takes one graph through the benchmark, for every contender. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ScoriaError } from '../src/base/errors.js';
import type { CaseFacts, CaseSource } from './case-folder.js';
import { type CaseReport, closeAll, Entry, isLayer, type Setting, type Trial } from './entry.js';
import { cachesIn } from './machine.js';
import { type Loaded, startWorker, type Worker } from './worker.js';

/** The reference does about this much in a few seconds. Arm's layer, which shares no code with ours, checks more. */
const MOST_REFERENCE_WORK = 2e9;

export class GraphCase implements Trial {
  private entries: Entry[];
  private facts?: CaseFacts;
  private checkedBy?: 'reference' | 'arm';

  constructor(
    private readonly name: string,
    private readonly source: CaseSource,
    private readonly folder: string,
    private readonly setting: Setting,
  ) {
    this.entries = setting.field.timed.map((contender) => new Entry(contender));
  }

  async load(): Promise<void> {
    const { folder, source, setting } = this;
    mkdirSync(folder);
    let helper: Worker | undefined;
    try {
      const forTorch = !this.entries.every(isLayer);
      const facts = await setting.throttle(() =>
        (helper = startWorker()).call('prepare', { folder, source, forTorch }),
      );
      this.facts = facts;
      if (!facts.hasTorchGraph) this.entries = this.entries.filter(isLayer);
      await this.loadAndCheck(helper as Worker, facts);
    } catch (error) {
      if (!(error instanceof ScoriaError)) throw error;
      for (const { figures } of this.entries) figures.failure ??= error.message;
    } finally {
      await helper?.close();
    }
  }

  async time(): Promise<void> {
    const { repeat, kernels } = this.setting.flags;
    for (const entry of this.entries) {
      await entry.attempt((worker) => worker.call('time', { repeat }));
      if (!kernels || entry.contender.kind !== 'scoria') continue;
      await entry.attempt(async (worker) => ({ kernels: await worker.call('profile', undefined) }));
    }
  }

  close(): Promise<void> {
    return closeAll(this.entries);
  }

  /** Two new processes, one after the other, share caches that start empty. */
  async timeStartUp(): Promise<void> {
    for (const entry of this.entries.filter(isLayer)) {
      const caches = cachesIn(join(this.folder, `${entry.contender.name}-caches`));
      for (const figure of ['coldStartMs', 'warmStartMs'] as const) {
        await entry.attempt(async (worker) => ({ [figure]: (await this.loadInto(worker, entry)).startMs }), caches);
        await entry.close();
      }
    }
  }

  report(): CaseReport {
    const { name, facts, checkedBy, entries } = this;
    return { name, operations: facts?.operations, checkedBy, results: entries.map(({ figures }) => figures) };
  }

  private loadInto(worker: Worker, { contender: { name, request } }: Entry): Promise<Loaded> {
    return worker.call('load', { ...request, name, folder: this.folder });
  }

  private async loadAndCheck(helper: Worker, { work, tolerances }: CaseFacts): Promise<void> {
    const { folder, entries } = this;
    const { flags, field, throttle } = this.setting;
    const load = (entry: Entry): Promise<void> =>
      throttle(() =>
        entry.attempt(async (worker) => ({ sessionBytes: (await this.loadInto(worker, entry)).sessionBytes })),
      );
    const evaluate = (): Promise<void> => throttle(() => helper.call('reference', { folder, name: 'reference' }));
    const judge = async (expected: 'reference' | 'arm'): Promise<void> => {
      this.checkedBy = expected;
      for (const { contender, figures } of entries.filter((entry) => entry.figures.failure === undefined)) {
        const errors = await throttle(() => helper.call('errors', { folder, name: contender.name, expected }));
        figures.error = Math.max(...errors);
        figures.inexact = errors.some((error, output) => error > tolerances[output]);
      }
    };
    const wrong = (): Entry[] =>
      entries.filter(({ contender, figures }) => contender.kind === 'scoria' && figures.inexact);

    const arm = work > MOST_REFERENCE_WORK && !flags.reference ? field.arm : undefined;
    const checker = arm && (entries.find(({ contender }) => contender === arm) ?? new Entry(arm));
    const visitor = checker && !entries.includes(checker) ? checker : undefined;
    const expecting = visitor ? load(visitor).then(() => visitor.close()) : !checker && evaluate();
    const outcomes = await Promise.allSettled([expecting, ...entries.map(load)]);
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;

    if (checker && checker.figures.failure === undefined) await judge('arm');
    // Where Arm's layer failed, or differs from ours, only the reference can say who is right.
    if (this.checkedBy === undefined || wrong().length > 0) {
      if (checker) await evaluate();
      await judge('reference');
    }
    for (const { figures } of wrong()) figures.failure = `wrong outputs (error ${figures.error?.toPrecision(3)})`;
  }
}
