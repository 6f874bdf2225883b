/** Turns a pipeline's module and create info into a verified graph in which every tensor has its shape. */
import { FormatError, GraphError } from '../base/errors.js';
import { byteSize, formatShape, formatType, type Shape, type TensorType } from '../base/shape.js';
import { formatHolds, formatName } from '../base/vk-format.js';
import { mergeShapes } from '../graph/check.js';
import { inferShapes } from '../graph/infer.js';
import type { BoundGraph, Graph, Node, Slot } from '../graph/ir.js';
import type { CompilerHost, GraphRequest, PortDescription, TensorDescription } from './plan/request.js';
import { formatSlot } from '../formats/spirv-graph/ports.js';
import { readSpirvGraph, type SuppliedConstant } from '../formats/spirv-graph/read.js';

const DESCRIPTOR_TYPE_TENSOR = 1000460000;

type PipelineDescription = Pick<GraphRequest, 'entryPoint' | 'specialization' | 'resources' | 'constants'>;

function slotKey({ set, binding, arrayElement }: Slot): string {
  return `${set} ${binding} ${arrayElement}`;
}

/** The type with the described shape. */
function describedType(type: TensorType, { format, shape }: TensorDescription, what: string): TensorType {
  const fits = formatHolds(format, type.element) && shape.every((extent) => extent >= 1);
  const merged = fits ? mergeShapes(type, { shape }) : undefined;
  if (merged !== undefined) return merged;
  const described = `${formatName(format)} ${formatShape(shape)}`;
  throw new GraphError(`${what} is ${formatType(type)} in the graph, but is described as ${described}`);
}

function resourceType(type: TensorType, resource: PortDescription | undefined, what: string): TensorType {
  if (resource?.tensor === undefined) {
    throw new GraphError(`${what}, ${formatType(type)}, has no tensor description among the pipeline's resources`);
  }
  if (resource.descriptorType !== DESCRIPTOR_TYPE_TENSOR) {
    throw new GraphError(`${what} is not a tensor descriptor in the pipeline layout`);
  }
  return describedType(type, resource.tensor, what);
}

function readWithConstants(request: PipelineDescription, host: CompilerHost): BoundGraph {
  const descriptions = new Map(request.constants.map(({ id, tensor }) => [id, tensor]));
  const constant = (id: number, declared: TensorType): SuppliedConstant => {
    const description = descriptions.get(id);
    if (description === undefined) {
      throw new GraphError(`constant ${id}, ${formatType(declared)}, is not among the pipeline's constants`);
    }
    const type = describedType(declared, description, `constant ${id}`);
    const read = (): Uint8Array => {
      const bytes = host.readConstant(id);
      if (bytes.length === byteSize(type)) return bytes;
      throw new FormatError(`constant ${id} is ${formatType(type)}, but has ${bytes.length} bytes`);
    };
    return { type, read };
  };
  return readSpirvGraph(host.module, { ...request, constant });
}

/** An input that nothing reads needs no resource. */
function withoutIdleInputs(bound: BoundGraph, isDescribed: (slot: Slot) => boolean): BoundGraph {
  if (bound.inputSlots.every(isDescribed)) return bound;
  const { graph, inputSlots } = bound;
  const used = new Set([...graph.outputs, ...graph.nodes.flatMap((node) => node.inputs)]);
  const isKept = (_: unknown, i: number): boolean => used.has(graph.inputs[i]) || isDescribed(inputSlots[i]);
  return { ...bound, graph: { ...graph, inputs: graph.inputs.filter(isKept) }, inputSlots: inputSlots.filter(isKept) };
}

/** As with Arm's layer, an output of RAW_SAD that is described with too few channels gets the first of them. */
function withDescribedCosts(graph: Graph, shapes: readonly (Shape | undefined)[]): Graph {
  const costs = new Set(graph.nodes.filter(({ op }) => op === 'RAW_SAD').map(({ outputs }) => outputs[0]));
  const slices: Node[] = [];
  const outputs = graph.outputs.map((whole, i) => {
    const channels = shapes[i]?.at(1) ?? 0;
    if (!costs.has(whole) || channels < 1 || channels >= whole.type.shape[1]) return whole;
    const size = whole.type.shape.map((extent, axis) => (axis === 1 ? channels : extent));
    const part = { type: { ...whole.type, shape: size } };
    slices.push({ op: 'SLICE', attributes: { start: [0, 0, 0, 0], size }, inputs: [whole], outputs: [part] });
    return part;
  });
  return { ...graph, nodes: [...graph.nodes, ...slices], outputs };
}

export function loadPipelineGraph(request: PipelineDescription, host: CompilerHost): BoundGraph {
  const resources = new Map(request.resources.map((resource) => [slotKey(resource), resource]));
  const bound = withoutIdleInputs(readWithConstants(request, host), (slot) => resources.has(slotKey(slot)));
  const typeAt = (slot: Slot, type: TensorType, role: string): TensorType =>
    resourceType(type, resources.get(slotKey(slot)), `the ${role} at ${formatSlot(slot)}`);

  const inputShapes = bound.inputSlots.map((slot, i) => typeAt(slot, bound.graph.inputs[i].type, 'input').shape);
  const outputShapes = bound.outputSlots.map((slot) => resources.get(slotKey(slot))?.tensor?.shape);
  const graph = withDescribedCosts(inferShapes(bound.graph, inputShapes), outputShapes);
  const written = new Set<string>();
  bound.outputSlots.forEach((slot, i) => {
    typeAt(slot, graph.outputs[i].type, 'output');
    if (written.has(slotKey(slot))) throw new GraphError(`two outputs share ${formatSlot(slot)}`);
    written.add(slotKey(slot));
  });
  return { ...bound, graph };
}
