/** Times the products of a model where they stand, with its caches and its fused operators. */
import { median } from '../base/math.js';
import type { Model } from '../runtime/model.js';
import type { ModelInput } from '../runtime/ports.js';

export type Choices = Readonly<Record<string, string>>;

export interface ProductTime {
  readonly key: string;
  readonly choice: string;
  /** Of all the steps with this key together. */
  readonly ms: number;
  readonly steps: number;
}

/** The model must have been loaded with `profile`. */
export function timeProducts(model: Model, inputs: readonly ModelInput[], repeat: number): ProductTime[] {
  model.measure(inputs, { repeat });
  const products = new Map<string, ProductTime>();
  for (const { pipeline } of model.session().graphs) {
    const { steps } = pipeline.plan()!;
    const samples = steps.map((): number[] => []);
    for (const { pipeline_index, time_ms } of pipeline.profile()!.samples) samples[pipeline_index].push(time_ms);
    steps.forEach(({ info: { tuning } }, step) => {
      if (!tuning) return;
      const { ms = 0, steps = 0 } = products.get(tuning.key) ?? {};
      products.set(tuning.key, { ...tuning, ms: ms + median(samples[step]), steps: steps + 1 });
    });
  }
  return [...products.values()];
}
