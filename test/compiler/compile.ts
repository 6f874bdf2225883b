/** Compiles graphs in Node, for a device that need not be present. */
import type { Graph } from '../../src/graph/ir.js';
import { compileUnbound, scheduleGraph } from '../../src/compiler/compile-graph.js';
import { readOptions } from '../../src/compiler/settings.js';
import type { DeviceProfile } from '../../src/compiler/plan/device.js';
import { nodesOf } from '../../src/compiler/schedule/group.js';
import { namedDevice } from '../../src/compiler/targets/devices.js';

export const LARGE_GPU: DeviceProfile = namedDevice('nvidia-h100');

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
  return readOptions({ device, settings, tuning });
}

export function compileFor(graph: Graph, options = optionsFor()) {
  return compileUnbound(graph, options);
}

/** Each kernel's wave and operators. Reshapes cost nothing, and the views of packed weights are left out with them. */
export function outline(graph: Graph, options = optionsFor()): string[] {
  const isShown = ({ op, outputs }) => op !== 'RESHAPE' && outputs[0].type.shape.length <= 6;
  return scheduleGraph(graph, options).waves.flatMap((groups, wave) =>
    groups.map((group) =>
      [
        wave,
        ...nodesOf(group)
          .filter(isShown)
          .map(({ op }) => op),
      ].join(' '),
    ),
  );
}
