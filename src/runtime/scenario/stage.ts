/**
 * A command is handled twice. Planning needs no device: it follows references, reads files and infers shapes, and
 * returns a function. That function, given the device's objects, makes the pipelines and the stages that run.
 */
import { ScoriaError } from '../../base/errors.js';
import type { Command } from '../../gpu/compute/batch.js';
import type { Device } from '../../gpu/compute/device.js';
import type { GraphSession } from '../../gpu/compute/graph-pipeline.js';
import type { Image } from '../../gpu/compute/image.js';
import type { SessionOptions } from '../session.js';
import type { Owned } from '../../gpu/vulkan/owned.js';
import type { Catalog } from './catalog.js';
import { MEMORY_KINDS, type MemoryObjectKind, type MemoryObject, type MemoryPlan } from './memory.js';
import { quote } from './names.js';
import type { BindingFields, ResourceSpec } from './schema.js';

export type DispatchType = 'ComputeDispatch' | 'DataGraphDispatch' | 'GraphicsDispatch';

export interface CommandGroup {
  readonly commands: readonly Command[];
  /** Present for what is timed and labelled. */
  readonly dispatch?: { readonly type: DispatchType; readonly name: string; readonly graph?: GraphSession };
  /** Ends a frame, whose results these are. */
  readonly boundary?: readonly MemoryObject[];
}

/** A resource as a command uses it. */
export interface UsedResource {
  readonly plan: MemoryPlan;
  readonly lod?: number;
}

export interface BoundTarget extends UsedResource {
  readonly set: number;
  readonly binding: number;
  readonly where: string;
}

export interface Stagehand {
  readonly device: Device;
  /** Keeps the pipelines and descriptors. */
  readonly owner: Owned;
  readonly options: SessionOptions;
  objectOf(plan: MemoryPlan): MemoryObject;
}

export type ScenarioStep = (stagehand: Stagehand) => CommandGroup[];

export class Planner {
  constructor(
    readonly catalog: Catalog,
    private readonly plans: ReadonlyMap<ResourceSpec, MemoryPlan>,
  ) {}

  target(
    { resource_ref, lod }: Pick<BindingFields, 'resource_ref' | 'lod'>,
    where: string,
    kinds: readonly MemoryObjectKind[] = MEMORY_KINDS,
  ): UsedResource {
    const plan = this.plans.get(this.catalog.get(resource_ref, kinds, where)) as MemoryPlan;
    if (lod !== undefined && lod >= plan.levels) {
      throw new ScoriaError(`${where}: lod is ${lod}, but ${quote(resource_ref)} has ${plan.levels} mip level(s)`);
    }
    return { plan, lod };
  }

  bindings(bindings: readonly BindingFields[], command: string, kinds?: readonly MemoryObjectKind[]): BoundTarget[] {
    const places = new Set<string>();
    return bindings.map((fields, position) => {
      const { set, id: binding } = fields;
      const where = `${command}.bindings[${position}]`;
      if (places.has(`${set}/${binding}`)) throw new ScoriaError(`${where}: set ${set}, id ${binding} is bound twice`);
      places.add(`${set}/${binding}`);
      return { ...this.target(fields, `${where}.resource_ref`, kinds), set, binding, where };
    });
  }

  /** Times the making of a pipeline. */
  creating<T>(label: string, create: () => T): T {
    return this.catalog.setting.counters.time('Pipeline Setup', label, create);
  }
}

export function memoryObjectOf({ objectOf, owner }: Stagehand, { plan, lod }: UsedResource): MemoryObject {
  const object = objectOf(plan);
  return lod === undefined || plan.spec.kind !== 'image' ? object : owner.own((object as Image).view({ level: lod }));
}

export function ordered(commands: readonly Command[], implicitBarrier: boolean = true): Command[] {
  return commands.map((command) => ({ ...command, unordered: !implicitBarrier }));
}
