/** Times the products of a model where they stand, with its caches and its fused operators. */
import { median } from '../../base/math.js';
import type { Model } from '../model.js';
import type { ModelInput } from '../model-inputs.js';

export type Choices = Readonly<Record<string, string>>;

export interface ProductTime {
  readonly key: string;
  readonly choice: string;
  /** The time of all the steps with this key together. */
  readonly ms: number;
  readonly steps: number;
}

/** A GPU that has idled, as it does while a model compiles, may run at a fifth of its clock for this long. */
const SLOW_START_MS = 400;
const NEAR_BEST = 1.04;

/** Brings the device up to speed before a trial, by running a fixed model until that is as fast as it has ever been. */
export class Pacer {
  readonly bestMs: number;

  constructor(
    private readonly model: Model,
    private readonly inputs: readonly ModelInput[],
  ) {
    this.bestMs = timeModel(model, inputs, 3, SLOW_START_MS);
  }

  /** Returns how many times slower than its best the device still is. */
  warmUp(): number {
    const deadline = performance.now() + SLOW_START_MS;
    for (let warmUpMs = 0; ; warmUpMs = SLOW_START_MS / 8) {
      const slowdown = timeModel(this.model, this.inputs, 3, warmUpMs) / this.bestMs;
      if (slowdown < NEAR_BEST || performance.now() > deadline) return slowdown;
    }
  }
}

export function timeModel(model: Model, inputs: readonly ModelInput[], repeat: number, warmUpMs: number = 0): number {
  const { gpuMs, wallMs } = model.measure(inputs, { repeat, warmUpMs });
  return median(gpuMs.length > 0 ? gpuMs : wallMs);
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
