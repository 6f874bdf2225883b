/** The time that the host spends on each part of a scenario, in the form of Arm's `--perf-counters-dump-path`. */
import { sum } from '../../base/math.js';

export type CounterCategory =
  'Scenario Setup' | 'Pipeline Setup' | 'Load Pipeline Cache' | 'Save Pipeline Cache' | 'Run Scenario' | 'Save Results';

const BEFORE_INFERENCE: readonly CounterCategory[] = ['Scenario Setup', 'Pipeline Setup', 'Load Pipeline Cache'];
const unit = 'microseconds';

export class Counters {
  private readonly entries: { readonly category: CounterCategory; readonly name: string; readonly value: number }[] =
    [];

  time<T>(category: CounterCategory, name: string, work: () => T): T {
    const stop = this.start(category, name);
    const result = work();
    stop();
    return result;
  }

  start(category: CounterCategory, name: string): () => void {
    const start = performance.now();
    return () => void this.entries.push({ category, name, value: Math.round(1000 * (performance.now() - start)) });
  }

  /** Forgets what an earlier run counted, so that a scenario that runs for long does not grow. */
  forgetRuns(): void {
    const kept = this.entries.filter(
      ({ category, name }) => BEFORE_INFERENCE.includes(category) || name.endsWith('(setup)'),
    );
    this.entries.length = 0;
    for (const entry of kept) this.entries.push(entry);
  }

  report(): object {
    const { entries } = this;
    const total = (some: typeof entries): number => sum(some.map(({ value }) => value));
    const categories = [...new Set(entries.map(({ category }) => category))].map((category): [string, object] => {
      const own = entries.filter((entry) => entry.category === category);
      return [
        category,
        { 'total time': total(own), unit, counters: own.map(({ name, value }) => ({ name, value, unit })) },
      ];
    });
    return {
      'Time to Inference': total(entries.filter(({ category }) => BEFORE_INFERENCE.includes(category))),
      'Total Scenario Time': total(entries),
      unit,
      ...Object.fromEntries(categories),
    };
  }
}
