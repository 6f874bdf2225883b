/** Compiles a graph for a named device, and has that device's own compiler judge each kernel. */
import { compileGraph } from '../../src/compiler/compile-graph.js';
import type { GraphRequest } from '../../src/compiler/plan/request.js';
import { readOptions } from '../../src/compiler/settings.js';
import { namedDevice } from '../../src/compiler/targets/devices.js';
import { bindInOrder } from '../../src/formats/spirv-graph/write.js';
import type { Graph } from '../../src/graph/ir.js';
import type { MesaDriver } from './drivers.js';
import { type Statistics, statisticsOf } from './statistics.js';

export interface KernelReport extends Statistics {
  /** Its operators, and its tiling if it has one. */
  readonly description: string;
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
