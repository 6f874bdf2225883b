/** Compiles a graph for a named device, and has that device's own compiler judge each kernel. */
import { buildWorkload, WORKLOAD_NAMES } from '../../bench/workloads/index.js';
import { compileGraph } from '../../src/compiler/compile-graph.js';
import type { GraphRequest } from '../../src/compiler/plan/request.js';
import { readOptions } from '../../src/compiler/settings.js';
import { namedDevice } from '../../src/compiler/targets/devices.js';
import { bindInOrder } from '../../src/formats/spirv-graph/write.js';
import type { Graph } from '../../src/graph/ir.js';
import { openWorkload } from '../../src/runtime/model-source.js';
import { readSegmentGraph } from '../../src/runtime/reference-runner.js';
import type { MesaDriver } from './drivers.js';
import { type Statistics, statisticsOf } from './statistics.js';

export interface KernelReport extends Statistics {
  /** Its operators, and its tiling if it has one. */
  readonly description: string;
}

/** A model is a workload of the benchmark, or a file. An ONNX file is narrowed to f16, as it would be for these GPUs. */
export function graphsOf(model: string): Graph[] {
  // A transformer's later layers repeat the kernels of its second.
  if (WORKLOAD_NAMES.includes(model)) return [buildWorkload(model, { layers: 2 }).graph];
  const typeNarrowing = model.endsWith('.onnx') ? 'full_preserve_io' : undefined;
  const { executables } = openWorkload(model, { typeNarrowing, deferWeights: true });
  return executables.flatMap((each) => (each.type === 'graph' ? readSegmentGraph(each).graph : []));
}

export async function surveyKernels(driver: MesaDriver, graph: Graph): Promise<KernelReport[]> {
  const bound = bindInOrder(graph);
  const resources = [...bound.inputSlots, ...bound.outputSlots].map((slot) => ({ ...slot, descriptorType: 0 }));
  const options = readOptions({ device: namedDevice(driver.device), settings: {} } as GraphRequest);
  const { plan, blobs } = compileGraph(bound, resources, options);
  const steps = new Map([...plan.setup, ...plan.steps].map(({ kernel, info }) => [kernel, info]));
  const code = plan.kernels.map(({ blob, subgroupSize }) => ({ bytes: blobs[blob], subgroupSize }));
  return (await statisticsOf(driver, code, resources.length)).map((statistics, kernel) => {
    const { operators, tuning } = steps.get(kernel)!;
    const parts = [[...new Set(operators)].join('+'), ...(tuning ? [tuning.key, tuning.choice] : [])];
    return { ...statistics, description: parts.join(', ') };
  });
}
