/** Compiles graphs in Node, for a device that need not be present. */
import type { Graph } from '../../src/graph/ir.js';
import { compileGraph, scheduleGraph } from '../../src/compiler/compile-graph.js';
import { readOptions } from '../../src/compiler/settings.js';
import type { DeviceProfile } from '../../src/compiler/plan/device.js';
import type { GraphRequest } from '../../src/compiler/plan/request.js';
import { printWaves } from '../../src/compiler/schedule/print.js';

const FEATURES = (
  'int8 int16 int64 float16 storage8 storage16 dotProduct vulkanMemoryModel subgroupArithmetic subgroupSizeControl ' +
  'preserveSpecials32 preserveSpecials16 roundToEven16 imageWriteWithoutFormat workgroupMatrices replicatedComposites'
).split(' ');

export const LARGE_GPU: DeviceProfile = {
  name: 'a large GPU',
  vendorId: 1,
  deviceId: 1,
  kind: 'discrete',
  computeUnits: 132,
  subgroupSize: 32,
  maxWorkgroupInvocations: 1024,
  maxWorkgroupCount: [2 ** 31 - 1, 65535, 65535],
  maxSharedBytes: 49152,
  features: Object.fromEntries(FEATURES.map((name) => [name, true])) as never,
  matrixShapes: [
    { m: 16, n: 16, k: 16, operand: 'f16', accumulator: 'f32' },
    { m: 16, n: 16, k: 32, operand: 'i8', accumulator: 'i32' },
  ],
};

/** The least that Vulkan 1.3 allows. */
export const SMALL_GPU: DeviceProfile = {
  ...LARGE_GPU,
  name: 'a small GPU',
  kind: 'integrated',
  computeUnits: 0,
  subgroupSize: 16,
  maxWorkgroupInvocations: 128,
  maxWorkgroupCount: [65535, 65535, 65535],
  maxSharedBytes: 16384,
  matrixShapes: [],
};

export function optionsFor(settings = {}, device = LARGE_GPU, tuning?: string) {
  return readOptions({ device, settings, tuning } as GraphRequest);
}

export function compileFor(graph: Graph, options = optionsFor()) {
  const slots = [...graph.inputs, ...graph.outputs].map((_, binding) => ({
    set: 0,
    binding,
    arrayElement: 0,
    descriptorType: 0,
  }));
  const bound = {
    graph,
    inputSlots: slots.slice(0, graph.inputs.length),
    outputSlots: slots.slice(graph.inputs.length),
  };
  return compileGraph(bound, slots, options);
}

/** The printed schedule, cut down to each kernel's wave and operators. Reshapes cost nothing, and are left out. */
export function outline(graph: Graph, options = optionsFor()): string[] {
  const kernels = printWaves(scheduleGraph(graph, options).waves).split('wave ').slice(1);
  return kernels.map((text) =>
    [/^\d+/.exec(text)![0], ...[...text.matchAll(/ = (?!RESHAPE)(\w+)\(/g)].map(([, op]) => op)].join(' '),
  );
}
