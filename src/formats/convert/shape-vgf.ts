/** Fixes the shapes of an unshaped VGF, by inferring through its graph segments in turn and writing their modules again. */
import { GraphError, UnsupportedError } from '../../base/errors.js';
import { DYNAMIC, formatShape, type Shape } from '../../base/shape.js';
import { type GraphReadOptions, readSpirvGraph } from '../spirv-graph/read.js';
import { writeSpirvGraph } from '../spirv-graph/write.js';
import { type InputShapes, shapesByPosition } from '../tosa/input-shapes.js';
import type { VgfModel, VgfModule, VgfResource, VgfSegment } from '../vgf/model.js';
import { inferShapes } from '../../graph/infer.js';
import type { Slot } from '../../graph/ir.js';

type Specialization = GraphReadOptions['specialization'];

/** The modules that result have `specialization` built in. */
export function shapeVgf(vgf: VgfModel, inputShapes: InputShapes, specialization?: Specialization): VgfModel {
  const resources = [...vgf.resources];
  const names = vgf.inputs.map(({ name }, index) => name ?? `input_${index}`);
  shapesByPosition(inputShapes, names).forEach((shape, index) => {
    if (shape) setShape(resources, vgf.inputs[index].resource, shape, `input ${names[index]}`);
  });

  const modules = [...vgf.modules];
  const rewritten = new Set<number>();
  const segments = vgf.segments.map((segment) => {
    if (segment.type !== 'graph') return segment;
    // Segments that share a module may now differ in shape.
    const index = rewritten.has(segment.module) ? modules.length : segment.module;
    modules[index] = shapeModule(vgf, segment, resources, specialization);
    rewritten.add(index);
    return { ...segment, module: index };
  });
  return { ...vgf, modules, resources, segments };
}

function fits(declared: Shape, shape: Shape): boolean {
  return declared.length === shape.length && declared.every((extent, axis) => [DYNAMIC, shape[axis]].includes(extent));
}

/** Also shapes the other views of the same memory that were declared alike. */
function setShape(resources: VgfResource[], index: number, shape: Shape, what: string): void {
  const { shape: declared, aliasGroup } = resources[index];
  if (declared.length === 0 && shape.every((extent) => extent === 1)) return;
  if (declared.length > 0 && !fits(declared, shape)) {
    throw new GraphError(`${what} is ${formatShape(declared)}, so it cannot be ${formatShape(shape)}`);
  }
  resources[index] = { ...resources[index], shape };
  if (aliasGroup === undefined) return;
  resources.forEach((other, at) => {
    if (other.aliasGroup === aliasGroup && fits(other.shape, shape)) resources[at] = { ...other, shape };
  });
}

function shapeModule(
  vgf: VgfModel,
  segment: VgfSegment,
  resources: VgfResource[],
  specialization: Specialization,
): VgfModule {
  const module = vgf.modules[segment.module];
  const { entryPoint, code } = module;
  if (code?.language !== 'spirv' || !code.words) {
    throw new UnsupportedError(`the shapes of segment ${segment.name} cannot be inferred: its module holds no SPIR-V`);
  }
  const constants = new Map(segment.constants.map(({ id, constant }) => [id, vgf.constants[constant]]));
  const bound = readSpirvGraph(code.words, {
    entryPoint,
    specialization,
    constant(id, { element }) {
      const constant = constants.get(id);
      if (!constant) throw new GraphError(`segment ${segment.name} does not supply its graph constant ${id}`);
      return { type: { element, shape: resources[constant.resource].shape }, read: () => constant.data.read() };
    },
  });
  const resourceAt = ({ set, binding }: Slot): number => {
    const found = segment.descriptorSets
      .find(({ index }, position) => (index ?? position) === set)
      ?.bindings.find((slot) => slot.binding === binding);
    if (!found) throw new GraphError(`segment ${segment.name} binds nothing at set ${set}, binding ${binding}`);
    return found.resource;
  };
  const shapes = bound.inputSlots.map((slot) => resources[resourceAt(slot)].shape);
  const graph = inferShapes(bound.graph, shapes);
  bound.outputSlots.forEach((slot, index) => {
    const { shape, unranked } = graph.outputs[index].type;
    if (!unranked) setShape(resources, resourceAt(slot), shape, `output ${index} of segment ${segment.name}`);
  });
  const { words } = writeSpirvGraph({ ...bound, graph }, { entryPoint, maxInlineElements: Infinity });
  return { ...module, code: { language: 'spirv', words } };
}
