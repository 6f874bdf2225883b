/** What is to run, and on what resources. A workload is plain data: it needs no device, and can be inspected. */
import type { ByteSource } from '../base/byte-source.js';
import { FormatError, GraphError } from '../base/errors.js';
import { DYNAMIC, type Shape } from '../base/shape.js';
import type { Access } from '../gpu/compute/hazard.js';
import { toSpirv, type ShaderCode } from '../gpu/compute/shader-code.js';
import { specialize } from '../gpu/compute/specialization.js';
import { shapeVgf } from '../formats/convert/shape-vgf.js';
import type { InputShapes } from '../formats/tosa/input-shapes.js';
import { decodeVgf } from '../formats/vgf/decode.js';
import type { VgfCode, VgfModel, VgfModuleType, VgfPort, VgfSegment } from '../formats/vgf/model.js';
import { checkReferences } from '../formats/vgf/references.js';
import { concerning } from '../host/errors.js';
import { openVgf } from '../host/vgf-file.js';
import type { SpecializedValue } from '../spirv/constants.js';
import { SpirvModule } from '../spirv/module.js';
import { expectInteger, UsageError } from '../gpu/vulkan/errors.js';
import { orDispose, Owned } from '../gpu/vulkan/owned.js';
import { modelOf, type ComputeDescription, type GraphDescription, type SegmentExtras } from './description.js';
import { chooseEntryPoint } from './graph-segment.js';
import { describeResource, type WorkloadResource } from './resource.js';

export interface WorkloadModule {
  readonly index: number;
  readonly name: string;
  readonly type: VgfModuleType;
  /** Undefined where the module's only one is meant. */
  readonly entryPoint?: string;
  /** Undefined for a placeholder, whose code the session must be given. */
  readonly code?: ShaderCode;
}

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
export interface Executable extends Pick<SegmentExtras, 'specialization' | 'identifier' | 'flags'> {
  readonly index: number;
  readonly name: string;
  readonly type: VgfModuleType;
  readonly module: WorkloadModule;
  readonly bindings: readonly ExecutableBinding[];
  readonly constants: readonly ExecutableConstant[];
  /** A shader's number of workgroups. */
  readonly groups: readonly [number, number, number];
  readonly pushConstantBytes: number;
  readonly implicitBarrier: boolean;
}

/** A resource, its name, or its position in `workload.resources`. */
export type ResourceKey = WorkloadResource | string | number;

export class Workload extends Owned {
  readonly inputs: readonly WorkloadResource[];
  readonly outputs: readonly WorkloadResource[];
  /** What the caller binds: the inputs, then the outputs, each once. */
  readonly resources: readonly WorkloadResource[];
  readonly intermediates: readonly WorkloadResource[];
  readonly modules: readonly WorkloadModule[];
  /** In the order in which they run. */
  readonly executables: readonly Executable[];
  private readonly table = new Map<number, WorkloadResource>();

  private constructor(
    readonly model: VgfModel,
    private readonly extras: SegmentExtras = {},
  ) {
    super('workload');
    checkReferences(model);
    const accesses = accessesOf(model.segments);
    const describe = (index: number, role: WorkloadResource['role'], name: string): WorkloadResource => {
      const access = accesses.get(index) ?? (role === 'output' ? 'write' : 'read');
      if (!this.table.has(index))
        this.table.set(index, describeResource(model.resources[index], { index, name, role, access }));
      return this.table.get(index) as WorkloadResource;
    };
    const ports = (list: readonly VgfPort[], role: 'input' | 'output'): WorkloadResource[] =>
      list.map(({ resource, name }, position) => describe(resource, role, name || `${role}_${position}`));
    this.inputs = ports(model.inputs, 'input');
    this.outputs = ports(model.outputs, 'output');
    this.resources = [...this.table.values()];
    const inner = [...accesses.keys()].filter((index) => !this.table.has(index));
    this.intermediates = inner.map((index) => describe(index, 'intermediate', `resource_${index}`));
    this.modules = model.modules.map(({ name, type, entryPoint, code }, index) => {
      return { index, name, type, entryPoint: entryPoint || undefined, code: codeOf(code, name) ?? extras.code };
    });
    this.executables = model.segments.map((segment, index) => this.describeSegment(segment, index));
  }

  /** A path is read on demand, and stays open until the workload is disposed. Bytes are borrowed. */
  static fromVgf(source: string | Uint8Array | ArrayBuffer | VgfModel): Workload {
    if (typeof source !== 'string') return new Workload('segments' in source ? source : decodeVgf(source));
    return Workload.fromFile(source, openVgf(source));
  }

  /** @internal Takes over an open file. */
  static fromFile(path: string, file: VgfModel & { close(): void }): Workload {
    const holder = new Owned('file');
    holder.onDispose(() => file.close());
    const workload = orDispose(holder, () => concerning(path, () => new Workload(file)));
    workload.own(holder);
    return workload;
  }

  static fromComputeShader(description: ComputeDescription): Workload {
    return new Workload(modelOf('compute', description), description);
  }

  /** From a `SPV_ARM_graph` module. */
  static fromDataGraph(description: GraphDescription): Workload {
    const { code } = description;
    const model = modelOf('graph', description);
    const spirv: VgfCode = { language: 'spirv', words: code && toSpirv(code) };
    return new Workload({ ...model, modules: [{ ...model.modules[0], code: spirv }] }, description);
  }

  /** The modules that have no code. */
  get placeholders(): WorkloadModule[] {
    return this.extras.identifier ? [] : this.modules.filter(({ code }) => code === undefined);
  }

  get isShaped(): boolean {
    return [...this.table.values()].every(({ shape }) => !shape.includes(DYNAMIC));
  }

  /** The same workload with these input shapes, and all that follows from them. It ends with this one. */
  withInputShapes(shapes: InputShapes): Workload {
    this.assertLive();
    const { specialization, ...unspecialized } = this.extras;
    let values: SpecializedValue[] | undefined;
    const modules = this.model.modules.map((module) => {
      const words = module.type === 'graph' && module.code?.language === 'spirv' ? module.code.words : undefined;
      if (!words) return module;
      const spirv = new SpirvModule(words);
      // Only a description has a specialization, and it has one module.
      values = specialize(spirv, specialization);
      return { ...module, entryPoint: chooseEntryPoint(spirv, module.entryPoint || undefined) };
    });
    const shaped = shapeVgf({ ...this.model, modules }, shapes, values);
    return this.own(new Workload(shaped, values ? unspecialized : this.extras));
  }

  /** An input or an output. */
  resource(key: ResourceKey): WorkloadResource {
    const found = this.resources.find((each, position) => [each, each.name, position].includes(key));
    if (found) return found;
    if (typeof key === 'object') throw new UsageError(`${key.name} is no input or output of this workload`);
    throw new UsageError(
      `there is no input or output ${key}: there are ${this.resources.map(({ name }) => name).join(', ')}`,
    );
  }

  private describeSegment(segment: VgfSegment, index: number): Executable {
    const { model, extras } = this;
    const name = segment.name || `segment_${index}`;
    const module = this.modules[segment.module];
    if (module.type !== segment.type)
      throw new FormatError(`${name} is a ${segment.type} segment, but its module is not`);
    const accesses = accessesOf([segment]);
    const places = new Set<string>();
    const bindings = segment.descriptorSets.flatMap(({ index: setIndex, bindings: slots }, position) =>
      slots.map(({ binding, resource }): ExecutableBinding => {
        const set = setIndex ?? position;
        if (places.has(`${set}/${binding}`)) throw new GraphError(`${name} has set ${set}, binding ${binding} twice`);
        places.add(`${set}/${binding}`);
        return {
          set,
          binding,
          resource: this.table.get(resource) as WorkloadResource,
          access: accesses.get(resource) as Access,
        };
      }),
    );
    if (segment.type === 'compute')
      for (const count of segment.dispatchShape) expectInteger(count, `a workgroup count of ${name}`, 1);
    const constants = segment.constants.map(({ id, constant }) => {
      const { resource, ...contents } = model.constants[constant];
      return { id, format: model.resources[resource].format, shape: model.resources[resource].shape, ...contents };
    });
    const { specialization, identifier, flags, implicitBarrier = true } = extras;
    const pushConstantBytes = segment.pushConstantRanges.reduce(
      (end, { offset, size }) => Math.max(end, offset + size),
      0,
    );
    const rest = {
      groups: segment.dispatchShape,
      pushConstantBytes,
      specialization,
      identifier,
      flags,
      implicitBarrier,
    };
    return { index, name, type: segment.type, module, bindings, constants, ...rest };
  }
}

function codeOf(code: VgfCode | undefined, name: string): ShaderCode | undefined {
  if (code?.language === 'spirv') return code.words?.length ? code.words : undefined;
  if (!code?.source) return undefined;
  return code.language === 'glsl' ? { glsl: code.source, name } : { hlsl: code.source, name };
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
