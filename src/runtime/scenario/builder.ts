/** Builds a scenario in code. The fields are those of the JSON form, in camel case, and `src` may be the data itself. */
import { UsageError } from '../../gpu/vulkan/errors.js';
import { logWarnings, type ScenarioOptions } from './options.js';
import { checkScenario } from './parse.js';
import { Scenario } from './scenario.js';
import type { CommandFields, CommandKind, ResourceFields, ScenarioResourceKind } from './schema.js';

/** A uid that knows the kind of its resource. */
export type Id<Kind extends ScenarioResourceKind | 'memory_group'> = string & { readonly kind: Kind };
export type MemoryId = Id<'buffer' | 'tensor' | 'image'>;

type BarrierKind = 'image_barrier' | 'memory_barrier' | 'buffer_barrier' | 'tensor_barrier';

type References = { [Kind in BarrierKind as `${Kind}_refs`]: readonly Id<Kind>[] } & {
  shader_ref: Id<'shader'>;
  vertex_shader_ref: Id<'shader'>;
  fragment_shader_ref: Id<'shader'>;
  graph_ref: Id<'graph' | 'shader'>;
  push_data_ref: Id<'raw_data'>;
  resource_ref: MemoryId;
  buffer_resource: Id<'buffer'>;
  tensor_resource: Id<'tensor'>;
  image_resource: Id<'image'>;
  graph_constants: readonly Id<'graph_constant'>[];
  resources: readonly MemoryId[];
};

type CamelCase<Name> = Name extends `${infer Head}_${infer Tail}` ? `${Head}${Capitalize<CamelCase<Tail>>}` : Name;

type Camel<T> = T extends ArrayBufferView
  ? T
  : T extends readonly (infer Item)[]
    ? readonly Camel<Item>[]
    : T extends object
      ? { readonly [Key in keyof T as CamelCase<Key>]: Key extends keyof References ? References[Key] : Camel<T[Key]> }
      : T;

/** A uid is made up where none is given, and `shaderAccess` defaults to `readwrite`. */
export type ResourceInfo<Kind extends ScenarioResourceKind> = Camel<
  Omit<ResourceFields<Kind>, 'uid' | 'shader_access' | 'memory_group'> &
    Partial<Pick<ResourceFields<Kind>, Extract<keyof ResourceFields<Kind>, 'uid' | 'shader_access'>>>
>;
export type CommandInfo<Kind extends CommandKind> = Camel<CommandFields<Kind>>;

type Fields = Record<string, unknown>;

function toJson(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toJson);
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value;
  const snakeCase = (key: string): string =>
    key === 'rangeND' ? key : key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [snakeCase(key), toJson(member)]));
}

export class ScenarioBuilder {
  private readonly resources: Fields[] = [];
  private readonly commands: Fields[] = [];
  private readonly memory = new Map<string, Fields>();
  private readonly groups = new Set<string>();
  private isBuilt = false;

  addBuffer(info: ResourceInfo<'buffer'>): Id<'buffer'> {
    return this.add('buffer', info);
  }

  addTensor(info: ResourceInfo<'tensor'>): Id<'tensor'> {
    return this.add('tensor', info);
  }

  addImage(info: ResourceInfo<'image'>): Id<'image'> {
    return this.add('image', info);
  }

  addShader(info: ResourceInfo<'shader'>): Id<'shader'> {
    return this.add('shader', info);
  }

  addRawData(info: ResourceInfo<'raw_data'>): Id<'raw_data'> {
    return this.add('raw_data', info);
  }

  addVgf(info: ResourceInfo<'graph'>): Id<'graph'> {
    return this.add('graph', info);
  }

  addGraphConstant(info: ResourceInfo<'graph_constant'>): Id<'graph_constant'> {
    return this.add('graph_constant', info);
  }

  addMemoryBarrier(info: ResourceInfo<'memory_barrier'>): Id<'memory_barrier'> {
    return this.add('memory_barrier', info);
  }

  addBufferBarrier(info: ResourceInfo<'buffer_barrier'>): Id<'buffer_barrier'> {
    return this.add('buffer_barrier', info);
  }

  addTensorBarrier(info: ResourceInfo<'tensor_barrier'>): Id<'tensor_barrier'> {
    return this.add('tensor_barrier', info);
  }

  addImageBarrier(info: ResourceInfo<'image_barrier'>): Id<'image_barrier'> {
    return this.add('image_barrier', info);
  }

  createMemoryGroup(): Id<'memory_group'> {
    this.assertOpen();
    const id = `group_${this.groups.size}`;
    this.groups.add(id);
    return id as Id<'memory_group'>;
  }

  addResourceToMemoryGroup(group: Id<'memory_group'>, resource: MemoryId, offset: number = 0): this {
    this.assertOpen();
    const fields = this.memory.get(resource);
    if (!this.groups.has(group)) throw new UsageError(`${group} is no memory group of this builder`);
    if (!fields) throw new UsageError(`${resource} is no buffer, tensor or image of this builder`);
    if (fields.memory_group) throw new UsageError(`${resource} is already in a memory group`);
    fields.memory_group = { id: group, offset };
    return this;
  }

  addDispatchCompute(info: CommandInfo<'dispatch_compute'>): this {
    return this.command('dispatch_compute', info);
  }

  addDispatchFragment(info: CommandInfo<'dispatch_fragment'>): this {
    return this.command('dispatch_fragment', info);
  }

  addDispatchVgf(info: CommandInfo<'dispatch_vgf'>): this {
    return this.command('dispatch_vgf', info);
  }

  addDispatchDataGraph(info: CommandInfo<'dispatch_data_graph'>): this {
    return this.command('dispatch_data_graph', info);
  }

  addDispatchOpticalFlow(info: CommandInfo<'dispatch_optical_flow'>): this {
    return this.command('dispatch_optical_flow', info);
  }

  addPipelineBarrier(info: CommandInfo<'pipeline_barrier'>): this {
    return this.command('pipeline_barrier', info);
  }

  addFrameBoundary(info: CommandInfo<'frame_boundary'>): this {
    return this.command('frame_boundary', info);
  }

  /** The scenario file's content, provided that every `src` is a path. */
  toJSON(): { resources: object[]; commands: object[] } {
    return { resources: this.resources, commands: this.commands };
  }

  /** Checks the scenario whole, fills its resources and makes its pipelines. A builder builds once. */
  build(options: ScenarioOptions = {}): Scenario {
    this.assertOpen();
    const { log = logWarnings } = options;
    const scenario = new Scenario(
      checkScenario(this.toJSON(), (message) => log('warning', message)),
      options,
    );
    this.isBuilt = true;
    return scenario;
  }

  private assertOpen(): void {
    if (this.isBuilt) throw new UsageError('this builder has built its scenario');
  }

  private add<Kind extends ScenarioResourceKind>(kind: Kind, info: object): Id<Kind> {
    this.assertOpen();
    const fields = toJson(info) as Fields;
    const uid = (fields.uid ??= `${kind}_${this.resources.length}`) as Id<Kind>;
    if (kind === 'buffer' || kind === 'tensor' || kind === 'image') {
      fields.shader_access ??= 'readwrite';
      this.memory.set(uid, fields);
    }
    this.resources.push({ [kind]: fields });
    return uid;
  }

  private command(kind: CommandKind, info: object): this {
    this.assertOpen();
    this.commands.push({ [kind]: toJson(info) });
    return this;
  }
}
