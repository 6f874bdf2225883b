/**
 * What a model's segments run, on which resources, and which of those share memory. The Node runtime and the C++
 * workload library both work from this.
 */
import type { ByteSource } from '../../base/byte-source.js';
import { expectInteger, FormatError, GraphError, UsageError } from '../../base/errors.js';
import { DYNAMIC, type Shape } from '../../base/shape.js';
import type { VgfModel, VgfModuleType, VgfPort, VgfSegment } from '../../formats/vgf/model.js';
import { checkReferences } from '../../formats/vgf/references.js';
import type { Access } from '../../spirv/reflection.js';
import { describeResource, type WorkloadResource } from './resource.js';

export interface ExecutableBinding {
  readonly set: number;
  readonly binding: number;
  readonly resource: WorkloadResource;
  readonly access: Access;
}

export interface ExecutableConstant {
  readonly id: number;
  readonly format: number;
  readonly shape: Shape;
  readonly sparseAxis?: number;
  readonly data: ByteSource;
}

/** One segment: a graph or a compute shader. */
export interface PlannedSegment {
  readonly index: number;
  readonly name: string;
  readonly type: VgfModuleType;
  /** Its place in the model's module table. */
  readonly module: number;
  readonly bindings: readonly ExecutableBinding[];
  readonly constants: readonly ExecutableConstant[];
  /** A shader's number of workgroups. */
  readonly groups: readonly [number, number, number];
  readonly pushConstantBytes: number;
}

export interface WorkloadPlan {
  readonly inputs: readonly WorkloadResource[];
  readonly outputs: readonly WorkloadResource[];
  /** What the caller binds: the inputs, then the outputs, each once. */
  readonly resources: readonly WorkloadResource[];
  readonly intermediates: readonly WorkloadResource[];
  /** The segments, in the order in which they run. */
  readonly segments: readonly PlannedSegment[];
}

type Resources = Pick<WorkloadPlan, 'resources' | 'intermediates'>;

export function planWorkload(model: VgfModel): WorkloadPlan {
  checkReferences(model);
  const table = new Map<number, WorkloadResource>();
  const accesses = accessesOf(model.segments);
  const describe = (index: number, role: WorkloadResource['role'], name: string): WorkloadResource => {
    const access = accesses.get(index) ?? (role === 'output' ? 'write' : 'read');
    if (!table.has(index)) table.set(index, describeResource(model.resources[index], { index, name, role, access }));
    return table.get(index) as WorkloadResource;
  };
  const ports = (list: readonly VgfPort[], role: 'input' | 'output'): WorkloadResource[] =>
    list.map(({ resource, name }, position) => describe(resource, role, name || `${role}_${position}`));
  const inputs = ports(model.inputs, 'input');
  const outputs = ports(model.outputs, 'output');
  const resources = [...table.values()];
  const inner = [...accesses.keys()].filter((index) => !table.has(index));
  const intermediates = inner.map((index) => describe(index, 'intermediate', `resource_${index}`));
  const segments = model.segments.map((_, index) => planSegment(model, index, table));
  return { inputs, outputs, resources, intermediates, segments };
}

function planSegment(model: VgfModel, index: number, table: ReadonlyMap<number, WorkloadResource>): PlannedSegment {
  const segment = model.segments[index];
  const { type, module, dispatchShape: groups } = segment;
  const name = segment.name || `segment_${index}`;
  if (model.modules[module].type !== type) throw new FormatError(`${name} is a ${type} segment, but its module is not`);
  const accesses = accessesOf([segment]);
  const bindings = segment.descriptorSets.flatMap(({ index: set, bindings: slots }, position) =>
    slots.map(({ binding, resource }) => ({
      set: set ?? position,
      binding,
      resource: table.get(resource) as WorkloadResource,
      access: accesses.get(resource) as Access,
    })),
  );
  const constants = segment.constants.map(({ id, constant }) => {
    const { resource, ...contents } = model.constants[constant];
    return { id, format: model.resources[resource].format, shape: model.resources[resource].shape, ...contents };
  });
  const pushConstantBytes = segment.pushConstantRanges.reduce(
    (end, { offset, size }) => Math.max(end, offset + size),
    0,
  );
  return { index, name, type, module, bindings, constants, groups, pushConstantBytes };
}

/** Refuses a segment that can be inspected, but that no device could run. */
export function checkSegment({ name, type, bindings, groups }: PlannedSegment): void {
  const places = new Set<string>();
  for (const { set, binding } of bindings) {
    if (places.has(`${set}/${binding}`)) throw new GraphError(`${name} has set ${set}, binding ${binding} twice`);
    places.add(`${set}/${binding}`);
  }
  if (type === 'compute') for (const count of groups) expectInteger(count, `a workgroup count of ${name}`, 1);
}

export function checkShaped({ resources, intermediates }: Resources): void {
  const dynamic = [...resources, ...intermediates].find(({ shape }) => shape.includes(DYNAMIC));
  if (dynamic)
    throw new UsageError(`${dynamic.name} has a dynamic shape, which the shapes of the inputs must fix first`);
}

/** The resources that share memory, with those that the caller binds first. One that shares none is a group by itself. */
export function groupsOf({ resources, intermediates }: Resources): WorkloadResource[][] {
  const groups = new Map<number | WorkloadResource, WorkloadResource[]>();
  for (const resource of [...resources, ...intermediates]) {
    const key = resource.aliasGroup ?? resource;
    groups.set(key, [...(groups.get(key) ?? []), resource]);
  }
  return [...groups.values()];
}

/** How the segments use each resource that they bind. One that a segment lists on neither side may be used either way. */
function accessesOf(segments: readonly VgfSegment[]): Map<number, Access> {
  const accesses = new Map<number, Access>();
  for (const { descriptorSets, inputs, outputs } of segments) {
    const [read, written] = [inputs, outputs].map((list) => new Set(list.map(({ resource }) => resource)));
    for (const { resource } of descriptorSets.flatMap(({ bindings }) => bindings)) {
      const access = read.has(resource) === written.has(resource) ? 'readWrite' : read.has(resource) ? 'read' : 'write';
      accesses.set(resource, (accesses.get(resource) ?? access) === access ? access : 'readWrite');
    }
  }
  return accesses;
}
