/** Runs a tiny graph on one device, and tells from its plan which kernels the device gets. */
import { ScoriaError } from '../../base/errors.js';
import { Device } from '../../gpu/compute/device.js';
import { deviceProfile } from '../../gpu/compute/graph-pipeline.js';
import { GraphBuilder } from '../../graph/builder.js';
import type { Graph } from '../../graph/ir.js';
import type { Step } from '../../compiler/plan/plan.js';
import { evaluateGraph } from '../../graph/reference/evaluate.js';
import { describeMachine } from '../../compiler/schedule/machine.js';
import { parseTiling } from '../../compiler/schedule/spelling.js';
import type { Engine } from '../../compiler/schedule/tiling.js';
import { isUsable, type PhysicalDevice } from '../../gpu/vulkan/physical-device.js';
import { compareTensors, toleranceOf } from '../check/compare.js';
import { loadNumbered, sampleTensor, withSamples } from '../model-graphs.js';
import { type Finding, formatVulkanVersion } from './finding.js';

const PATHS: Readonly<Record<Engine, string>> = {
  matrix: 'cooperative matrices',
  workgroup: 'workgroup matrices',
  register: 'register tiles',
  cpu: 'loops without shared memory',
  vector: 'vector products',
};

/** A convolution in each type that has a path of its own, just large enough to take it. */
function tinyGraph(): Graph {
  const builder = new GraphBuilder();
  const results = (['f32', 'f16', 'i8'] as const).map((element) => {
    const weights = builder.tensor(sampleTensor({ element, shape: [64, 1, 1, 64] }, 7));
    const bias = builder.constant(element === 'i8' ? 'i32' : element, [1], [1]);
    return builder.conv2d(builder.input(element, [1, 16, 16, 64]), weights, bias);
  });
  return builder.build(...results);
}

export function examineDevice(physical: PhysicalDevice, canRun: boolean): Finding {
  const { index, name, kind, properties } = physical;
  const about = {
    subject: 'device',
    summary: `${index}: ${name}, ${kind}, Vulkan ${formatVulkanVersion(properties.apiVersion)}`,
  };
  if (!isUsable(physical))
    return { ...about, status: 'warning', remedy: 'Scoria needs Vulkan 1.3: update its driver.' };
  if (!canRun) return { ...about, status: 'warning', details: ['not tried, for want of the layers'] };
  try {
    using device = Device.open({ device: index });
    return { ...about, ...tryGraph(device) };
  } catch (error) {
    if (!(error instanceof ScoriaError)) throw error;
    const remedy = 'Update its driver. VMEL_COMMON_SEVERITY=debug and VK_LOADER_DEBUG=error show more.';
    return {
      ...about,
      status: 'problem',
      details: [error.message],
      remedy: /SCORIA_\w+/.test(error.message) ? 'Correct that variable.' : remedy,
    };
  }
}

function tryGraph(device: Device): Pick<Finding, 'status' | 'details' | 'remedy'> {
  const graph = tinyGraph();
  const inputs = withSamples(graph);
  using model = loadNumbered(graph, device);
  const outputs = model.runSync(inputs);
  const steps = model.session().graphs[0].pipeline.plan()?.steps;
  const paths = steps
    ? steps
        .flatMap((step) => describePath(device, step))
        .sort()
        .join('; ')
    : "not Scoria's";
  const wrong = evaluateGraph(graph, inputs).flatMap((expected, at) =>
    compareTensors(expected, outputs[at], toleranceOf([graph.nodes[at]])).differing > 0 ? inputs[at].element : [],
  );
  const details = [
    `kernels: ${paths}`,
    `a tiny graph ${wrong.length > 0 ? `is WRONG in ${wrong.join(', ')}` : 'agrees with the reference'}`,
  ];
  if (wrong.length === 0) return { status: 'ok', details };
  return {
    status: 'problem',
    details,
    remedy: 'Update its driver. Until then, try SCORIA_MASK=matrices or SCORIA_MASK=all.',
  };
}

function describePath(device: Device, { info }: Step): string[] {
  const engine = info.tuning && parseTiling(info.tuning.choice)?.engine;
  if (!engine) return [];
  const usesDots =
    (engine === 'register' || (engine === 'cpu' && device.kind !== 'cpu')) &&
    info.element === 'i8' &&
    describeMachine(deviceProfile(device)!).device.features.dotProduct;
  return [`${info.element} on ${usesDots ? 'packed dot products' : PATHS[engine]}`];
}
