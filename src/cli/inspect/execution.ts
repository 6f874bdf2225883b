/** A graph's kernels: timed on a device, or only planned for one that is not there. */
import { median } from '../../base/math.js';
import type { HostTensor } from '../../base/tensor.js';
import { compileUnbound } from '../../compiler/compile-graph.js';
import type { DeviceProfile } from '../../compiler/plan/device.js';
import { stepFloor } from '../../compiler/plan/floors.js';
import type { Plan } from '../../compiler/plan/plan.js';
import type { CompilerHost } from '../../compiler/plan/request.js';
import { readOptions } from '../../compiler/settings.js';
import type { Device } from '../../gpu/compute/device.js';
import type { Graph } from '../../graph/ir.js';
import { measureCeilings } from '../../runtime/ceilings.js';
import type { Model } from '../../runtime/model.js';
import { loadNumbered, numbered, positionsIn } from '../model-graphs.js';
import { warmUpFor } from '../warm-up.js';
import type { Execution, KernelEntry } from './inspection.js';

/** By default a graph is timed for about this long, in 3 to 50 runs. */
const TIMING_MS = 500;

function describePlan(plan: Plan, graph: Graph): Execution {
  const positions = positionsIn(plan.steps, graph);
  const kernels = plan.steps.map(({ kernel, groups, info }, step): KernelEntry => {
    const { operators, operations = 0, bytes = 0, tuning } = info;
    const { name } = plan.kernels[kernel];
    return {
      name,
      positions: positions[step],
      operators,
      workgroups: groups,
      schedule: tuning?.choice,
      operations,
      bytes,
    };
  });
  return { kernels, arenaBytes: plan.regionBytes.transient, arena: plan.arena ?? [] };
}

/** The compiler's settings apply as they would in the layer. */
export function planFor(graph: Graph, device: DeviceProfile, onKernel?: CompilerHost['onKernel']): Execution {
  const options = readOptions({ device, settings: process.env as Record<string, string> });
  return describePlan(compileUnbound(numbered(graph), options, onKernel).plan, graph);
}

/** Timestamps between kernels slow a graph, so it is compiled and timed twice: without them, and with. */
export function execute(graph: Graph, inputs: readonly HostTensor[], device: Device, runs?: number): Execution {
  using plain = loadNumbered(graph, device);
  const trial = plain.measure(inputs, { warmUpMs: warmUpFor(plain) }).wallMs[0];
  const repeat = runs ?? Math.min(Math.max(Math.round(TIMING_MS / trial), 3), 50);
  const { wallMs, gpuMs } = plain.measure(inputs, { repeat });
  const ms = median(gpuMs.length > 0 ? gpuMs : wallMs);
  const { transientBytes: arenaBytes, pipeline } = plain.session().graphs[0];
  const plan = pipeline.plan();
  if (!plan) return { ms, kernels: [], arenaBytes, arena: [] };

  using profiled = loadNumbered(graph, device, { profile: true });
  const times = stepTimes(profiled, inputs, repeat);
  const ceilings = measureCeilings(device, plan.steps);
  const planned = describePlan(plan, graph);
  const kernels = planned.kernels.map((kernel, step) => ({
    ...kernel,
    ms: times.has(step) ? median(times.get(step)!) : 0,
    floor: stepFloor(plan.steps[step].info, ceilings),
  }));
  return { ...planned, ms, ceilings, kernels, arenaBytes };
}

function stepTimes(model: Model, inputs: readonly HostTensor[], repeat: number): Map<number, number[]> {
  model.measure(inputs, { repeat, warmUpMs: warmUpFor(model) });
  const times = new Map<number, number[]>();
  for (const { pipeline_index: step, time_ms: ms } of model.session().graphs[0].pipeline.profile()?.samples ?? []) {
    times.set(step, [...(times.get(step) ?? []), ms].slice(-repeat));
  }
  return times;
}
