/** A model as its graphs, for the commands that look inside it. */
import { isFloat } from '../base/element.js';
import { tensorOf } from '../base/elements.js';
import { ScoriaError } from '../base/errors.js';
import { byteSize, DYNAMIC, elementCount, formatShape, type TensorType } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import type { Device } from '../gpu/compute/device.js';
import { graphToVgf } from '../formats/convert/convert.js';
import type { Graph } from '../graph/ir.js';
import { externalReader } from '../host/external.js';
import type { Step } from '../compiler/plan/plan.js';
import { openWorkload } from '../runtime/model-source.js';
import { loadModel, type Model, type ModelOptions } from '../runtime/model.js';
import { portOf } from '../runtime/ports.js';
import type { SegmentGraph } from '../runtime/reference-runner.js';
import type { WorkloadResource } from '../runtime/resource.js';
import type { Workload } from '../runtime/workload.js';
import type { InputFiles } from './inputs/files.js';
import type { ModelFlags } from './model-options.js';
import type { Progress } from './progress/progress.js';
import { warn } from './report.js';

/** Keeps the operators' names. `onRead` is told of each further file that the model is made from. */
export function openShaped(
  path: string,
  given: InputFiles,
  flags: ModelFlags,
  progress: Progress,
  onRead?: (file: string) => void,
): Workload {
  const { typeNarrowing } = flags;
  const readExternal = externalReader(path, onRead);
  progress.show('reading the model');
  const workload = openWorkload(path, {
    inputShapes: given.shapes,
    typeNarrowing,
    debugInfo: true,
    deferWeights: true,
    readExternal,
    onImport: (done, total) => progress.show('importing operators', done, total),
    warn,
  });
  const free = workload.inputs.find(({ shape }) => shape.includes(DYNAMIC));
  if (!free) return workload;
  workload.dispose();
  throw new ScoriaError(`${path}: the input ${free.name} is ${formatShape(free.shape)}: give -i or --input-shape`);
}

/** The data that is known for a workload's resources. */
export type KnownTensors = Map<WorkloadResource, HostTensor | undefined>;

export async function givenTensors(workload: Workload, given: InputFiles): Promise<KnownTensors> {
  const tensors = await given.tensorsFor(workload.inputs.map(portOf));
  return new Map(workload.inputs.map((input, at) => [input, tensors[at]]));
}

export function knownInputs({ graph, inputs }: SegmentGraph, known: KnownTensors): (HostTensor | undefined)[] {
  return graph.inputs.map(({ type }, index) => {
    const bytes = known.get(inputs[index])?.bytes;
    return bytes?.length === byteSize(type) ? { ...type, bytes } : undefined;
  });
}

export function withSamples(graph: Graph, operands: readonly (HostTensor | undefined)[] = []): HostTensor[] {
  return graph.inputs.map(({ type }, index) => operands[index] ?? sampleTensor(type, index));
}

/** The graph with each operator's position for its name, so that `positionsIn` can find it. */
export function numbered(graph: Graph): Graph {
  return { ...graph, nodes: graph.nodes.map((node, position) => ({ ...node, location: `#${position}` })) };
}

/** Compiles a graph as it is, but for its operators' names. */
export function loadNumbered(graph: Graph, device: Device, options: ModelOptions = {}): Model {
  return loadModel(graphToVgf(numbered(graph), { debugInfo: true }), { ...options, device });
}

/**
 * For each step of a `numbered` graph, the positions of the operators that it computes, the main one first. A step
 * that only arranges an operand bears its operator's position too, but under another name.
 */
export function positionsIn(steps: readonly Step[], { nodes }: Graph): number[][] {
  const mentions = steps.map(({ info: { locations = [], operators } }) =>
    locations.flatMap((location, at) => {
      const position = Number(/^#(\d+)$/.exec(location)?.[1]);
      return nodes[position] ? { position, isItself: nodes[position].op === operators[at] } : [];
    }),
  );
  const computed = new Set(mentions.flat().flatMap(({ position, isItself }) => (isItself ? position : [])));
  return mentions.map((all) => {
    const own = all.filter(({ position, isItself }) => isItself || !computed.has(position));
    return [...new Set((own.length > 0 ? own : all).map(({ position }) => position))];
  });
}

/** The same data on every run. Wide integers are 0 or 1, which suits masks, indices and token numbers alike. */
export function sampleTensor({ element, shape }: TensorType, seed: number): HostTensor {
  let state = seed + 1;
  const next = (): number => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const count = element === 'i8' ? 256 : element === 'i16' ? 65536 : 2;
  const draw = isFloat(element) ? next : (): number => Math.floor(next() * count);
  return tensorOf(element, shape, new Float64Array(elementCount(shape)).map(draw));
}
