/** Takes optical flow through the benchmark, on each implementation of the layers. */
import { type CaseReport, closeAll, Entry, isLayer, type Setting, type Trial } from './entry.js';
import type { FlowRequest } from './flow-trial.js';
import { AGREEMENT, agreement } from './workloads/scenes.js';

/** The largest error that passes, in pixels. No flow at all would be off by several. */
const LARGEST_ENDPOINT_ERROR = 1;

export class FlowCase implements Trial {
  private readonly entries: readonly Entry[];

  constructor(
    private readonly name: string,
    private readonly size: FlowRequest,
    private readonly setting: Setting,
  ) {
    this.entries = setting.field.timed.map((contender) => new Entry(contender)).filter(isLayer);
  }

  async load(): Promise<void> {
    const fields = new Map<Entry, Float32Array>();
    const load = (entry: Entry): Promise<void> =>
      entry.attempt(async (worker) => {
        const { vectors, ...figures } = await worker.call('loadFlow', { ...entry.contender.request, ...this.size });
        fields.set(entry, Float32Array.from(vectors));
        return figures;
      });
    await Promise.all(this.entries.map((entry) => this.setting.throttle(() => load(entry))));

    const arms = [...fields].find(([{ contender }]) => contender.kind === 'arm')?.[1];
    for (const [{ contender, figures }, vectors] of fields) {
      if (contender.kind !== 'scoria') continue;
      figures.agreement = arms && agreement(vectors, arms);
      const { endpointError, agreement: share = 1 } = figures;
      if (share < AGREEMENT.share)
        figures.failure = `only ${(100 * share).toFixed(1)}% of the vectors agree with Arm's`;
      if (!((endpointError ?? NaN) <= LARGEST_ENDPOINT_ERROR))
        figures.failure = `wrong vectors (error ${endpointError})`;
    }
  }

  async time(): Promise<void> {
    const { repeat, kernels } = this.setting.flags;
    for (const entry of this.entries) {
      await entry.attempt((worker) => worker.call('timeFlow', { repeat }));
      if (!kernels || entry.contender.kind !== 'scoria') continue;
      await entry.attempt(async (worker) => ({ kernels: await worker.call('profileFlow', undefined) }));
    }
  }

  close(): Promise<void> {
    return closeAll(this.entries);
  }

  report(): CaseReport {
    return { name: this.name, checkedBy: 'motion', results: this.entries.map(({ figures }) => figures) };
  }
}
