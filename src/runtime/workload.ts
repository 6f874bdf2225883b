/** What is to run, and on what resources. A workload is plain data: it needs no device, and can be inspected. */
import { UsageError } from '../base/errors.js';
import { DYNAMIC } from '../base/shape.js';
import { modelOf } from '../compiler/workload/description.js';
import { shapeModel } from '../compiler/workload/graph-segment.js';
import { checkSegment, planWorkload, type PlannedSegment } from '../compiler/workload/plan.js';
import type { InputShapes } from '../formats/tosa/input-shapes.js';
import { isReport } from '../formats/convert/checks.js';
import { decodeVgf } from '../formats/vgf/decode.js';
import type { VgfCode, VgfModel, VgfModuleType } from '../formats/vgf/model.js';
import { toSpirv, type ShaderCode } from '../gpu/compute/shader-code.js';
import { orDispose, Owned } from '../gpu/vulkan/owned.js';
import { concerning } from '../host/errors.js';
import { openVgf } from '../host/vgf-file.js';
import type { ComputeDescription, GraphDescription, SegmentExtras } from './description.js';
import type { WorkloadResource } from './resource.js';

export interface WorkloadModule {
  readonly index: number;
  readonly name: string;
  readonly type: VgfModuleType;
  /** Undefined where the module's only one is meant. */
  readonly entryPoint?: string;
  /** Undefined for a placeholder, whose code the session must be given. */
  readonly code?: ShaderCode;
}

/** One segment: a graph or a compute shader. */
export interface Executable
  extends Omit<PlannedSegment, 'module'>, Pick<SegmentExtras, 'specialization' | 'identifier' | 'flags'> {
  readonly module: WorkloadModule;
  readonly implicitBarrier: boolean;
}

/** A resource, its name, or its position in `workload.resources`. */
export type ResourceKey = WorkloadResource | string | number;

export class Workload extends Owned {
  readonly inputs: readonly WorkloadResource[];
  readonly outputs: readonly WorkloadResource[];
  /** @internal The outputs, and then those that report on the checks of a model. A caller need not bind the latter. */
  readonly results: readonly WorkloadResource[];
  /** What the caller binds: the inputs, then the outputs, each once. */
  readonly resources: readonly WorkloadResource[];
  readonly intermediates: readonly WorkloadResource[];
  readonly modules: readonly WorkloadModule[];
  /** The segments, in the order in which they run. */
  readonly executables: readonly Executable[];

  private constructor(
    readonly model: VgfModel,
    private readonly extras: SegmentExtras = {},
  ) {
    super('workload');
    const plan = planWorkload(model);
    plan.segments.forEach(checkSegment);
    this.inputs = plan.inputs;
    this.results = plan.outputs;
    this.outputs = plan.outputs.filter(({ name }) => !isReport(name));
    this.resources = plan.resources;
    this.intermediates = plan.intermediates;
    this.modules = model.modules.map(({ name, type, entryPoint, code }, index) => {
      return { index, name, type, entryPoint: entryPoint || undefined, code: codeOf(code, name) ?? extras.code };
    });
    const { specialization, identifier, flags, implicitBarrier = true } = extras;
    this.executables = plan.segments.map((segment) => {
      return { ...segment, module: this.modules[segment.module], specialization, identifier, flags, implicitBarrier };
    });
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

  /** Makes a workload of a `SPV_ARM_graph` module. */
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

  /** @internal */
  get isShaped(): boolean {
    return [...this.resources, ...this.intermediates].every(({ shape }) => !shape.includes(DYNAMIC));
  }

  /** The same workload with these input shapes, and all that follows from them. It ends with this one. */
  withInputShapes(shapes: InputShapes): Workload {
    this.assertLive();
    const { specialization, ...unspecialized } = this.extras;
    const { shaped, isSpecialized } = shapeModel(this.model, shapes, specialization);
    return this.own(new Workload(shaped, isSpecialized ? unspecialized : this.extras));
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
}

function codeOf(code: VgfCode | undefined, name: string): ShaderCode | undefined {
  if (code?.language === 'spirv') return code.words?.length ? code.words : undefined;
  if (!code?.source) return undefined;
  return code.language === 'glsl' ? { glsl: code.source, name } : { hlsl: code.source, name };
}
