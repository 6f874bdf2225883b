/** Each kernel's time beside its floor, from the layer's profile and plan. */
import { median } from '../src/base/math.js';
import type { GraphPipeline } from '../src/gpu/compute/graph-pipeline.js';
import { type Floor, stepFloor } from '../src/compiler/plan/floors.js';
import type { Plan } from '../src/compiler/plan/plan.js';
import { measureCeilings } from '../src/runtime/ceilings.js';

export interface KernelTime {
  readonly kernel: string;
  readonly operators: readonly string[];
  /** The shape of a product, and the tiles chosen for it. */
  readonly schedule?: string;
  readonly workgroups: number;
  readonly ms: number;
  readonly floor: Floor;
}

/** The pipelines must have been created with profiling on, and have run. */
export function kernelTimes(pipelines: readonly GraphPipeline[]): KernelTime[] {
  const steps = pipelines.flatMap((pipeline) => {
    const { steps, kernels } = pipeline.plan() as Plan;
    const times = steps.map((): number[] => []);
    for (const sample of pipeline.profile()?.samples ?? []) times[sample.pipeline_index].push(sample.time_ms);
    return steps.map((step, index) => ({ ...step, name: kernels[step.kernel].name, ms: median(times[index]) }));
  });
  if (steps.length === 0) return [];
  const ceilings = measureCeilings(pipelines[0].device, steps);
  return steps.map(({ name, info, groups: [x, y, z], ms }) => ({
    kernel: name,
    operators: info.operators,
    schedule: info.tuning && `${info.tuning.key} ${info.tuning.choice}`,
    workgroups: x * y * z,
    ms,
    floor: stepFloor(info, ceilings),
  }));
}
