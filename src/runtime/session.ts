/**
 * A session holds what runs of a workload need besides their inputs and outputs: the intermediates, and the graphs'
 * working memory. Runs of one session are ordered; those of different sessions may overlap.
 */
import { sameShape } from '../base/shape.js';
import { createAliased, createResource, requirementsOf } from '../gpu/compute/aliasing.js';
import { DeviceArray } from '../gpu/compute/array.js';
import type { Batch, Command, Dispatchable } from '../gpu/compute/batch.js';
import { copyCommands, type Copyable } from '../gpu/compute/copy.js';
import { DeviceObject } from '../gpu/compute/device-object.js';
import type { Device } from '../gpu/compute/device.js';
import { GraphPipeline, GraphSession, type GraphSessionOptions } from '../gpu/compute/graph-pipeline.js';
import { Image } from '../gpu/compute/image.js';
import { Memory, type MemoryOptions } from '../gpu/compute/memory.js';
import type { Program } from '../gpu/compute/program.js';
import type { Placement, Resource } from '../gpu/compute/resource.js';
import { Tensor } from '../gpu/compute/tensor.js';
import { concerning } from '../host/errors.js';
import { UsageError } from '../gpu/vulkan/errors.js';
import { orDispose, type Owned } from '../gpu/vulkan/owned.js';
import { isReport } from '../formats/convert/checks.js';
import { BindingSet } from './binding-set.js';
import { CompiledWorkload, type CompileOptions } from './compiled.js';
import { refreshMirrors } from './mirrors.js';
import type { WorkloadResource } from './resource.js';
import type { Executable, Workload } from './workload.js';

export interface SessionOptions extends CompileOptions {
  /** The options of each graph's `VkDataGraphPipelineSessionARM`. */
  readonly graphSession?: GraphSessionOptions;
}

/** Resources by name, or in the order of `workload.resources`. */
export type ResourceList = Readonly<Record<string, Resource>> | readonly Resource[];

/** The commands of one run: a list for each executable, between copies to and from resources that could not be used in place. */
export interface RunCommands {
  readonly before: readonly Command[];
  readonly executables: readonly (readonly Command[])[];
  readonly after: readonly Command[];
}

type Group = readonly WorkloadResource[];

export class Session extends DeviceObject implements Dispatchable<BindingSet | ResourceList> {
  readonly compiled: CompiledWorkload;
  /** One for each graph among the executables. */
  readonly graphs: readonly GraphSession[];
  private readonly ownGroups = new Map<Group, Resource[]>();

  /** Compiles the workload, unless it is given compiled. */
  constructor(device: Device, workload: Workload | CompiledWorkload, options: SessionOptions = {}) {
    super('session', device);
    const compile = (): CompiledWorkload => {
      if (!(workload instanceof CompiledWorkload)) return this.own(new CompiledWorkload(device, workload, options));
      workload.assertUsableOn(device);
      workload.own(this);
      return workload;
    };
    this.compiled = orDispose(this, compile);
    const graphs = this.compiled.pipelines.filter((pipeline) => pipeline instanceof GraphPipeline);
    this.graphs = orDispose(this, () => graphs.map((graph) => this.own(new GraphSession(graph, options.graphSession))));
  }

  get workload(): Workload {
    return this.compiled.workload;
  }

  createBindingSet(resources: ResourceList = []): BindingSet {
    this.assertLive();
    const bindings = new BindingSet(this.compiled);
    for (const [key, object] of Array.isArray(resources) ? resources.entries() : Object.entries(resources))
      bindings.bind(key, object);
    return bindings;
  }

  /** Binds `resources`, and makes every other input and output, zeroed. Those end with the session at the latest. */
  allocate(resources: ResourceList = [], options: MemoryOptions = {}): BindingSet {
    const bindings = this.createBindingSet(resources);
    for (const group of this.compiled.groups.filter(([first]) => first.role !== 'intermediate')) {
      if (group.some((resource) => bindings.has(resource))) continue;
      const objects = this.createGroup(group, options);
      group.forEach((resource, at) =>
        resource.role === 'intermediate' ? objects[at].dispose() : bindings.bind(resource, objects[at]),
      );
    }
    return bindings;
  }

  /** A snapshot of the bindings, as a batch that can `run()`, be measured, or `recordInto()` a command buffer. */
  prepare(bindings: BindingSet | ResourceList): Batch {
    this.assertLive();
    const batch = this.own(this.device.batch());
    return orDispose(batch, () => batch.dispatch(this, bindings));
  }

  commands(bindings: BindingSet | ResourceList, owner: Owned): Command[] {
    const { before, executables, after } = this.runCommands(bindings, owner);
    return [...before, ...executables.flat(), ...after];
  }

  /** @internal */
  runCommands(given: BindingSet | ResourceList, owner: Owned): RunCommands {
    this.assertLive();
    const bindings = given instanceof BindingSet ? given : this.createBindingSet(given);
    if (bindings.compiled !== this.compiled) throw new UsageError('this binding set belongs to another session');
    const objects = new Map<WorkloadResource, Resource>();
    const [before, after]: Command[][] = [[], []];
    for (const group of this.compiled.groups) {
      const isSpare = isReport(group[0].name) && !bindings.has(group[0]);
      const members = (isSpare ? undefined : this.inPlace(group, bindings, owner)) ?? this.ownGroup(group);
      const isWritten = group.some(({ access }) => access !== 'read');
      group.forEach((resource, at) => {
        objects.set(resource, members[at]);
        if (isSpare || resource.role === 'intermediate' || bindings.get(resource) === members[at]) return;
        const [outer, inner] = [leading(bindings.get(resource), resource, owner), members[at] as Copyable];
        if (resource.access !== 'write' || resource.role === 'input') before.push(...copyCommands(outer, inner, owner));
        if (isWritten) after.push(...copyCommands(inner, outer, owner));
      });
    }
    const refresh = (changed: Group): Command[] =>
      refreshMirrors(this.compiled.mirrors, changed, (from, to, image) => {
        const [source, target] = [from, to].map((each) => leading(objects.get(each) as Resource, image, owner));
        return copyCommands(source, target, owner);
      });
    before.push(...refresh(this.workload.inputs));
    const executables = this.workload.executables.map((executable) => [
      ...concerning(executable.name, () => this.dispatch(executable, objects, bindings, owner)),
      ...refresh(executable.bindings.filter(({ access }) => access !== 'read').map(({ resource }) => resource)),
    ]);
    return { before, executables, after };
  }

  private dispatch(
    executable: Executable,
    objects: ReadonlyMap<WorkloadResource, Resource>,
    set: BindingSet,
    owner: Owned,
  ): Command[] {
    const bindings = executable.bindings.map((binding) => {
      const object = objects.get(binding.resource) as Resource;
      const sampler = binding.resource.image?.sampler;
      return { ...binding, resource: sampler ? owner.own((object as Image).view({ sampler })) : object };
    });
    const pipeline = this.compiled.pipelines[executable.index];
    const graph = this.graphs.find((each) => each.pipeline === pipeline);
    const params = set.paramsOf(executable, !graph && pipeline.layout.pushConstantBytes > 0);
    const commands =
      graph?.commands({ bindings }, owner) ??
      (pipeline as Program).commands({ bindings, params, groups: executable.groups }, owner);
    return commands.map((command) => ({
      ...command,
      objects: [this, ...(command.objects ?? [])],
      unordered: !executable.implicitBarrier,
    }));
  }

  private createGroup(group: Group, options: MemoryOptions = {}): Resource[] {
    const specs = group.map((resource) => this.compiled.specOf(resource));
    const objects =
      specs.length > 1 ? createAliased(this.device, specs, options) : [createResource(this.device, specs[0], options)];
    return objects.map((object) => this.own(object));
  }

  private ownGroup(group: Group): Resource[] {
    if (!this.ownGroups.has(group)) this.ownGroups.set(group, this.createGroup(group));
    return this.ownGroups.get(group) as Resource[];
  }

  /** The group's objects in the caller's memory, if what the caller bound has the layout and the room for that. */
  private inPlace(group: Group, bindings: BindingSet, owner: Owned): Resource[] | undefined {
    const outer = group.filter(({ role }) => role !== 'intermediate');
    const bound = outer.map((resource) => bindings.get(resource));
    if (outer.length === 0 || !outer.every((resource, at) => this.hasLayout(resource, bound[at], group.length > 1)))
      return undefined;
    const { span } = bound[0];
    if (bound.some((other) => other.span.space !== span.space || other.span.start !== span.start)) return undefined;
    if (outer.length === group.length) return bound;

    const { placement, wrappedMemory } = bound[0];
    const at = placement ?? (wrappedMemory && { memory: owner.own(new Memory(this.device, wrappedMemory)), offset: 0 });
    const inner = group.slice(outer.length);
    if (!at || !inner.every((resource) => this.fits(resource, at))) return undefined;
    return [
      ...bound,
      ...inner.map((resource) => owner.own(createResource(this.device, this.compiled.specOf(resource), { at }))),
    ];
  }

  private hasLayout(resource: WorkloadResource, object: Resource, isAliased: boolean): boolean {
    const spec = this.compiled.specOf(resource);
    if ('image' in spec) return !isAliased || (object as Image).tiling === spec.image.tiling;
    if (!('tensor' in spec)) return !(object instanceof Tensor) || object.asBytes() !== undefined;
    const [wanted, { tiling, strides = [] }] = [this.compiled.tensorLayoutOf(resource), (object as Tensor).layout];
    return tiling === wanted.tiling && sameShape(strides, wanted.strides ?? []);
  }

  private fits(resource: WorkloadResource, { memory, offset }: Required<Placement>): boolean {
    const { size, alignment, memoryTypeBits } = requirementsOf(this.device, this.compiled.specOf(resource));
    return (
      (memory.offset + offset) % alignment === 0 && offset + size <= memory.byteLength && memory.suits(memoryTypeBits)
    );
  }
}

/** The part of an array that the resource takes, since the array may be longer. */
function leading(object: Resource, { byteLength = 0 }: WorkloadResource, owner: Owned): Copyable {
  if (!(object instanceof DeviceArray)) return object as Copyable;
  return owner.own(object.view(0, Math.ceil(byteLength / object.type.BYTES_PER_ELEMENT)));
}
