/** A workload's pipelines on one device. Any number of sessions can share them. */
import { checkShaped, groupsOf } from '../compiler/workload/plan.js';
import { planAliases, type AliasSpec } from '../gpu/compute/aliasing.js';
import { DeviceObject } from '../gpu/compute/device-object.js';
import type { Device } from '../gpu/compute/device.js';
import type { GraphPipeline, GraphPipelineOptions } from '../gpu/compute/graph-pipeline.js';
import type { PipelineOptions } from '../gpu/compute/pipeline-cache.js';
import { Program, type ProgramOptions } from '../gpu/compute/program.js';
import { toSpirv, type ShaderCode } from '../gpu/compute/shader-code.js';
import type { Specialization } from '../spirv/specialization.js';
import { tensorLayout, type TensorLayout, type TensorSpec } from '../gpu/compute/tensor.js';
import { concerning, concerningAsync } from '../host/errors.js';
import type { Environment } from '../gpu/vulkan/environment.js';
import { UsageError } from '../gpu/vulkan/errors.js';
import { orDispose } from '../gpu/vulkan/owned.js';
import { overflowFlagsOf } from './checks/guards.js';
import { createGraphPipeline, createGraphPipelineAsync } from './graph-segment.js';
import { splitGroups, type Mirror } from './mirrors.js';
import { specOf, type ResourceLayout, type WorkloadResource } from './resource.js';
import type { Executable, ResourceKey, Workload } from './workload.js';

export interface ModuleOptions {
  /** Fills a placeholder, or replaces the module's own code. */
  readonly code?: ShaderCode;
  readonly entryPoint?: string;
  readonly specialization?: Specialization;
  readonly pushConstantBytes?: number;
}

export interface CompileOptions extends Omit<PipelineOptions, 'name'> {
  /** Each module's options, by its name or index. */
  readonly modules?: Readonly<Record<string, ModuleOptions>>;
  /** The tiling and strides of the tensors and images that will be bound, where they are not packed and linear. */
  readonly layouts?: Iterable<readonly [ResourceKey, ResourceLayout]>;
  /** The layer's `SCORIA_*` and `VMEL_*` variables, for these pipelines alone. */
  readonly settings?: Environment;
  /** Times every kernel of the graphs, for their `profile()`. That slows them. */
  readonly profile?: boolean;
  /** More structures for each graph pipeline's create info. */
  readonly graphChain?: GraphPipelineOptions['chain'];
}

const LATER = Symbol('later');

export class CompiledWorkload extends DeviceObject {
  /** One for each executable. */
  readonly pipelines: readonly (GraphPipeline | Program)[] = [];
  /** @internal The resources that share memory. One that shares none is a group by itself. */
  readonly groups: readonly (readonly WorkloadResource[])[];
  /** @internal */
  readonly mirrors: readonly Mirror[];
  private readonly specs = new Map<WorkloadResource, AliasSpec>();

  constructor(
    device: Device,
    readonly workload: Workload,
    options: CompileOptions = {},
    later?: typeof LATER,
  ) {
    workload.assertLive();
    checkOptions(workload, options);
    super('compiled workload', device);
    const { groups, mirrors } = splitGroups(groupsOf(workload));
    this.groups = groups;
    this.mirrors = mirrors;
    orDispose(this, () => {
      this.planLayouts(options);
      if (later === LATER) return;
      for (const each of workload.executables)
        this.add(
          concerning(each.name, () =>
            this.compile(each, options, createGraphPipeline, (...given) => new Program(...given)),
          ),
        );
    });
  }

  /** Compiles on other threads, which leaves the event loop running. */
  static async compile(device: Device, workload: Workload, options: CompileOptions = {}): Promise<CompiledWorkload> {
    const compiled = new CompiledWorkload(device, workload, options, LATER);
    try {
      for (const each of workload.executables) {
        const create = async (): Promise<GraphPipeline | Program> =>
          compiled.compile(each, options, createGraphPipelineAsync, (...given) => Program.createAsync(...given));
        compiled.add(await concerningAsync(each.name, create));
      }
      return compiled;
    } catch (error) {
      compiled.dispose();
      throw error;
    }
  }

  /** @internal How the resource is made, with the tiling and strides that the pipelines expect. */
  specOf(resource: WorkloadResource): AliasSpec {
    return this.specs.get(resource) as AliasSpec;
  }

  /** @internal The description that a `VkTensorARM` for this resource must have. */
  tensorLayoutOf(resource: WorkloadResource): TensorLayout {
    return tensorLayout((this.specOf(resource) as { tensor: TensorSpec }).tensor);
  }

  private planLayouts({ layouts = [] }: CompileOptions): void {
    const asked = new Map([...layouts].map(([key, layout]) => [this.workload.resource(key), layout]));
    for (const group of this.groups) {
      const tilings = new Set(group.flatMap((resource) => asked.get(resource)?.tiling ?? []));
      if (tilings.size > 1)
        throw new UsageError(`${group.map(({ name }) => name).join(' and ')} share memory, and need one tiling`);
      const wishes = group.map((resource) => specOf(resource, { tiling: [...tilings][0], ...asked.get(resource) }));
      const planned = group.length > 1 ? planAliases(this.device, wishes) : wishes;
      group.forEach((resource, position) => this.specs.set(resource, planned[position]));
    }
  }

  private add(pipeline: GraphPipeline | Program): void {
    (this.pipelines as (GraphPipeline | Program)[]).push(this.own(pipeline));
  }

  private compile<Graph, Kernel>(
    executable: Executable,
    options: CompileOptions,
    createGraph: (...request: Parameters<typeof createGraphPipeline>) => Graph,
    createProgram: (device: Device, code: ShaderCode, options: ProgramOptions) => Kernel,
  ): Graph | Kernel {
    const { module, name } = executable;
    const { cache, failOnCacheMiss } = options;
    const given = moduleOptions(options, module.name, module.index);
    const code = given?.code ?? module.code;
    const entryPoint = given?.entryPoint ?? (given?.code ? undefined : module.entryPoint);
    const specialization = given?.specialization ?? executable.specialization;
    const common = { cache, failOnCacheMiss, name, entryPoint, specialization };
    if (executable.type === 'compute') {
      const pushConstantBytes = Math.max(given?.pushConstantBytes ?? 0, executable.pushConstantBytes);
      return createProgram(this.device, code as ShaderCode, { ...common, pushConstantBytes });
    }
    return createGraph(this.device, executable, {
      ...common,
      words: code && toSpirv(code),
      chain: options.graphChain,
      settings: {
        ...options.settings,
        ...(options.profile && { VMEL_GRAPH_PROFILING: '1' }),
        ...(this.device.usesOwnLayers && overflowFlagsOf(this.workload) && { SCORIA_OVERFLOW_FLAGS: '1' }),
      },
      layoutOf: (resource) => this.tensorLayoutOf(resource),
    });
  }
}

function moduleOptions({ modules = {} }: CompileOptions, name: string, index: number): ModuleOptions | undefined {
  return Object.hasOwn(modules, name) ? modules[name] : modules[index];
}

function checkOptions(workload: Workload, options: CompileOptions): void {
  const { modules, placeholders, executables } = workload;
  const stray = Object.keys(options.modules ?? {}).find(
    (key) => !modules.some(({ name, index }) => [name, `${index}`].includes(key)),
  );
  if (stray !== undefined)
    throw new UsageError(`there is no module ${stray}: there are ${modules.map(({ name }) => name).join(', ')}`);
  for (const module of placeholders) {
    if (moduleOptions(options, module.name, module.index)?.code || !executables.some((each) => each.module === module))
      continue;
    throw new UsageError(`the module ${module.name} is a placeholder, and was given no code`);
  }
  checkShaped(workload);
}
