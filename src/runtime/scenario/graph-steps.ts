/** `dispatch_vgf` and `dispatch_data_graph`. Both run as workloads. */
import { bytesOf } from '../../base/byte-source.js';
import { GraphError, ScoriaError } from '../../base/errors.js';
import { DYNAMIC, elementCount, formatShape, sameShape, type Shape } from '../../base/shape.js';
import { toSpirv } from '../../gpu/compute/shader-code.js';
import { Tensor } from '../../gpu/compute/tensor.js';
import { readEntryPoint } from '../../formats/spirv-graph/ports.js';
import { concerning } from '../../host/errors.js';
import type { ModuleOptions } from '../compiled.js';
import type { GraphConstant, ResourceDescription } from '../description.js';
import { chooseEntryPoint } from '../../compiler/workload/graph-segment.js';
import { formatResource, type ResourceLayout, type WorkloadResource } from '../resource.js';
import { Session } from '../session.js';
import { Workload, type WorkloadModule } from '../workload.js';
import { Constants } from '../../spirv/constants.js';
import { SpirvModule } from '../../spirv/module.js';
import { formatInfo, nameOfFormat } from '../../gpu/vulkan/format.js';
import { expectBytes, expectShape, loadArray } from './data-files.js';
import { formatNamed } from './memory.js';
import { quote, unknownName } from './names.js';
import type { CommandSpec, ResourceSpec } from './schema.js';
import { planShader } from './shader-steps.js';
import {
  ordered,
  memoryObjectOf,
  type BoundTarget,
  type Planner,
  type CommandGroup,
  type ScenarioStep,
} from './stage.js';

type GraphCommand = CommandSpec<'dispatch_vgf' | 'dispatch_data_graph'>;

interface PlannedWorkload {
  readonly workload: Workload;
  /** One for each of the workload's `resources`. */
  readonly targets: readonly BoundTarget[];
  readonly modules?: Readonly<Record<string, ModuleOptions>>;
  /** The push constants of each module, by its name. */
  readonly pushed?: ReadonlyMap<string, Uint8Array>;
}

export function openGraph({ catalog }: Planner, graph: ResourceSpec<'graph'>): Workload {
  const { counters, owner } = catalog.setting;
  const open = (source: string | ArrayBufferView): Workload =>
    Workload.fromVgf(typeof source === 'string' ? source : bytesOf(source));
  return catalog.load(graph, (source) =>
    owner.own(counters.time('Scenario Setup', `Parse VGF: ${graph.uid}`, () => open(source))),
  );
}

export function planVgf(planner: Planner, command: CommandSpec<'dispatch_vgf'>): ScenarioStep {
  const { catalog } = planner;
  const { where } = command;
  const graph = catalog.get(command.graph_ref, ['graph'], `${where}.graph_ref`);
  const workload = openGraph(planner, graph);
  const { inputs, outputs, inputNames = [] } = workload.model;
  const ports = [...inputs, ...outputs];
  // A model numbers its inputs and outputs without sets.
  const given = planner.bindings(command.bindings, where);
  for (const { binding, where: place } of given) {
    if (binding < inputNames.length || ports.some((port) => port.binding === binding)) continue;
    throw new ScoriaError(
      `${place}.id: the model has no binding ${binding}: it has ${ports.map((port) => port.binding).join(', ')}`,
    );
  }
  const targets = workload.resources.map(({ index, name }) => {
    const id = ports.find(({ resource }) => resource === index)?.binding;
    const rivals = given.filter(({ binding }) => binding === id);
    const isAt = ({ set }: BoundTarget): boolean =>
      workload.executables.some(({ bindings }) =>
        bindings.some((each) => each.resource.index === index && each.set === set),
      );
    const target = rivals.length > 1 ? rivals.find(isAt) : rivals[0];
    if (!target) throw new ScoriaError(`${where}.bindings: the model's ${quote(name)}, with id ${id}, is not bound`);
    return target;
  });
  const pushed = (command.push_constants ?? []).map(
    ({ push_data_ref, shader_target }, position): [string, Uint8Array] => {
      const place = `${where}.push_constants[${position}]`;
      return [
        moduleNamed(workload, shader_target, `${place}.shader_target`),
        catalog.rawData(push_data_ref, `${place}.push_data_ref`),
      ];
    },
  );
  const modules = planModules(planner, workload, graph, command, new Map(pushed));
  return planWorkload(planner, command, { workload, targets, modules, pushed: new Map(pushed) });
}

function moduleNamed({ modules }: Workload, name: string, where: string): string {
  const names = modules.map((module) => module.name);
  if (!names.includes(name)) throw new ScoriaError(`${where}: ${unknownName('module', name, names)}`);
  return name;
}

/** A command's substitutions override those of the graph resource, whose constants override the shader's own. */
function planModules(
  planner: Planner,
  workload: Workload,
  graph: ResourceSpec<'graph'>,
  command: CommandSpec<'dispatch_vgf'>,
  pushed: ReadonlyMap<string, Uint8Array>,
): Record<string, ModuleOptions> {
  const substitutes = new Map(
    [graph, command].flatMap(({ shader_substitutions = [], where }) =>
      shader_substitutions.map(({ shader_ref, target }, position) => {
        const place = `${where}.shader_substitutions[${position}]`;
        return [
          moduleNamed(workload, target, `${place}.target`),
          planShader(planner, shader_ref, 'compute', `${place}.shader_ref`),
        ] as const;
      }),
    ),
  );
  const where = `${graph.where}.specialization_constants_map`;
  const constants = new Map(
    graph.specialization_constants_map?.map((entry) => [
      moduleNamed(workload, entry.shader_target, where),
      entry.specialization_constants,
    ]),
  );
  // A graph that needs nothing from the scenario keeps its own code, which shape inference may yet rewrite.
  const isChanged = ({ type, name, code }: WorkloadModule): boolean =>
    type === 'compute' || !code || substitutes.has(name) || constants.has(name);
  const used = new Set(workload.executables.map(({ module }) => module).filter(isChanged));
  const entries = [...used].map(({ name, index, code: own, entryPoint }): [number, ModuleOptions] => {
    const substitute = substitutes.get(name);
    const source = substitute?.code ?? own;
    if (!source)
      throw new ScoriaError(
        `${command.where}: the module ${quote(name)} has no code, so shader_substitutions must name it`,
      );
    if (substitute && own)
      planner.catalog.setting.warn(`${command.where}: ${quote(name)} is substituted although it has code`);
    const code = concerning(graph.where, () => toSpirv(source, { entryPoint }));
    const specialization = constants.has(name)
      ? planner.catalog.specialization(code, constants.get(name), where)
      : substitute?.specialization;
    const pushConstantBytes = Math.max(
      graph.push_constants_size ?? 0,
      substitute?.spec.push_constants_size ?? 0,
      pushed.get(name)?.length ?? 0,
    );
    return [
      index,
      { code, entryPoint: substitute ? substitute.entryPoint : entryPoint, specialization, pushConstantBytes },
    ];
  });
  return Object.fromEntries(entries);
}

export function loadConstant({ catalog }: Planner, constant: ResourceSpec<'graph_constant'>): GraphConstant {
  const { dims } = constant;
  const format = formatNamed(constant.format);
  return catalog.load(constant, (source) => {
    const { shape, bytes } = loadArray(source);
    expectShape(shape, dims);
    return { format, shape: dims, data: expectBytes(bytes, elementCount(dims) * formatInfo(format).bytes) };
  });
}

export function planDataGraph(planner: Planner, command: CommandSpec<'dispatch_data_graph'>): ScenarioStep {
  const { catalog } = planner;
  const { where, graph_ref: name, graph_constants = [] } = command;
  if (catalog.get(name, ['shader'], `${where}.graph_ref`).type !== 'SPIR-V') {
    throw new ScoriaError(`${where}.graph_ref: a graph is a shader of type SPIR-V, and ${quote(name)} is not`);
  }
  const { spec, ...shader } = planShader(planner, name, 'compute', `${where}.graph_ref`);
  const { inputs, outputs } = concerning(spec.where, () => {
    const module = new SpirvModule(shader.code);
    return readEntryPoint(module, new Constants(module), chooseEntryPoint(module, shader.entryPoint));
  });
  const given = planner.bindings(command.bindings, where, ['tensor']);
  const targets = [...inputs, ...outputs].map(({ set, binding }) => {
    const target = given.find((each) => each.set === set && each.binding === binding);
    if (!target)
      throw new ScoriaError(`${where}.bindings: the graph uses set ${set}, id ${binding}, which is not bound`);
    return target;
  });
  const resources = targets.map(({ set, binding, plan: { spec, format, shape } }, position): ResourceDescription => {
    return { name: spec.uid, set, binding, format, shape, access: position < inputs.length ? 'read' : 'write' };
  });
  const constants = graph_constants.map((uid, at) =>
    loadConstant(planner, catalog.get(uid, ['graph_constant'], `${where}.graph_constants[${at}]`)),
  );
  const workload = concerning(where, () => Workload.fromDataGraph({ ...shader, name, resources, constants }));
  return planWorkload(planner, command, { workload: catalog.setting.owner.own(workload), targets });
}

function shapeOfTarget({ plan, lod = 0 }: BoundTarget, rank: number): Shape {
  if (plan.spec.kind !== 'image') return plan.shape;
  return plan.shape
    .map((extent, axis) => (axis === 1 || axis === 2 ? Math.max(extent >>> lod, 1) : extent))
    .slice(-rank);
}

/** The scenario's inputs shape the workload, whose outputs then shape the scenario's tensors. */
function inferShapes({ workload, targets }: PlannedWorkload, where: string): Workload {
  const shapes = workload.inputs.flatMap((input, position): [number, Shape][] => {
    const target = targets[workload.resources.indexOf(input)];
    const shape = shapeOfTarget(target, input.shape.length);
    return input.shape.includes(DYNAMIC) && input.kind !== 'buffer' && !shape.includes(DYNAMIC)
      ? [[position, shape]]
      : [];
  });
  const shaped = workload.isShaped ? workload : concerning(where, () => workload.withInputShapes(new Map(shapes)));
  shaped.resources.forEach((resource, position) => {
    const { plan } = targets[position];
    if (plan.spec.kind === 'tensor')
      plan.shape = plan.shape.map((extent, axis) => (extent === DYNAMIC ? (resource.shape[axis] ?? extent) : extent));
    if (resource.image) plan.uses.add(resource.image.use);
    checkTarget(resource, targets[position]);
  });
  return shaped;
}

function checkTarget(resource: WorkloadResource, target: BoundTarget): void {
  const { spec, format } = target.plan;
  const shape = shapeOfTarget(target, resource.shape.length);
  const isScalar = shape.length + resource.shape.length === 1 && elementCount([...shape, ...resource.shape]) === 1;
  const isAlike =
    spec.kind === 'buffer'
      ? spec.size === resource.byteLength
      : format === resource.format && (isScalar || sameShape(shape, resource.shape));
  if (spec.kind === resource.kind && isAlike) return;
  const found = spec.kind === 'buffer' ? `${spec.size} bytes` : nameOfFormat(format) + formatShape(shape);
  throw new GraphError(
    `${target.where}: the model's ${quote(resource.name)} is ${formatResource(resource)}, but the ${spec.kind} ${quote(spec.uid)} has ${found}`,
  );
}

function planWorkload(planner: Planner, command: GraphCommand, planned: PlannedWorkload): ScenarioStep {
  const { targets, modules, pushed } = planned;
  const workload = inferShapes(planned, command.where);
  return (stagehand) => {
    const { device, owner, options } = stagehand;
    const objects = targets.map((target) => memoryObjectOf(stagehand, target));
    const layouts = workload.resources.flatMap((resource, position): [WorkloadResource, ResourceLayout][] => {
      const object = objects[position];
      return object instanceof Tensor && resource.aliasGroup === undefined ? [[resource, object.layout]] : [];
    });
    const create = (): Session => new Session(device, workload, { ...options, modules, layouts });
    const session = owner.own(planner.creating(`Create Pipeline: ${command.graph_ref}`, create));
    const bindings = session.createBindingSet(objects);
    for (const { module, index, type } of workload.executables) {
      const params = pushed?.get(module.name);
      if (params && type === 'compute') bindings.bindPushConstants(params, index);
    }
    const { before, executables, after } = session.runCommands(bindings, owner);
    const stages = workload.executables.map(({ name: segment, index }): CommandGroup => {
      const graph = session.graphs.find(({ pipeline }) => pipeline === session.compiled.pipelines[index]);
      const title = command.debug_name ?? command.graph_ref;
      const name = command.kind === 'dispatch_vgf' ? `${title}/${segment}` : title;
      // The segments of a model always wait for each other.
      const isLast = index === executables.length - 1 && after.length === 0;
      const commands = ordered(executables[index], !isLast || command.implicit_barrier);
      return { commands, dispatch: { type: graph ? 'DataGraphDispatch' : 'ComputeDispatch', name, graph } };
    });
    return [{ commands: before }, ...stages, { commands: after }];
  };
}
