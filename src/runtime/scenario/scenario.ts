import { dirname } from 'node:path';
import { bytesOf } from '../../base/byte-source.js';
import { range } from '../../base/math.js';
import type { Shape } from '../../base/shape.js';
import { Device } from '../../gpu/compute/device.js';
import { Image } from '../../gpu/compute/image.js';
import type { Task } from '../../gpu/compute/task.js';
import { Timestamps } from '../../gpu/compute/timestamps.js';
import { concerning } from '../../host/errors.js';
import { readText } from '../../host/read.js';
import { writeAllAtomically, type OutputFile } from '../../host/write.js';
import { expectInteger } from '../../gpu/vulkan/errors.js';
import { orDispose, Owned } from '../../gpu/vulkan/owned.js';
import { CacheFile } from './cache-file.js';
import { Counters } from './counters.js';
import { checkDumpFolders, dumpSettings, graphDumps, jsonFile, profilingReport } from './dumps.js';
import { Frames } from './frames.js';
import { createGroup, MEMORY_KINDS, type MemoryObjectKind, type MemoryObject, type MemoryPlan } from './memory.js';
import { logWarnings, type ScenarioLog, type ScenarioOptions } from './options.js';
import { parseScenario } from './parse.js';
import { planScenario, type ScenarioPlan } from './plan.js';
import { connectRenderDoc, type FrameCapture } from './renderdoc.js';
import type { ScenarioSpec } from './schema.js';
import type { CommandGroup } from './stage.js';

export interface ScenarioRunOptions {
  /** The default is 1. Resources keep their contents from one iteration to the next. */
  readonly repeat?: number;
  /** Runs nothing and saves no result, but still writes the pipeline cache and the reports. */
  readonly dryRun?: boolean;
}

export interface ResourceData {
  /** Packed. An image's are those of its first level. */
  readonly bytes: Uint8Array;
  /** An image's is `[1, height, width, components]`, and a buffer's is its size. */
  readonly shape: Shape;
  /** A `VkFormat`. A buffer's is `R8_SINT`. */
  readonly format: number;
}

export interface ResourceSummary extends Omit<ResourceData, 'bytes'> {
  readonly uid: string;
  readonly kind: MemoryObjectKind;
  /** The packed size of each mip level. A buffer or a tensor has one. */
  readonly levelBytes: readonly number[];
}

const DISPATCH_NOUNS = {
  ComputeDispatch: 'compute',
  DataGraphDispatch: 'graph',
  GraphicsDispatch: 'graphics',
} as const;

/** Reads a scenario file, checks it whole, fills its resources and makes its pipelines. */
export function loadScenario(path: string, options: ScenarioOptions = {}): Scenario {
  checkDumpFolders(options);
  const text = readText(path);
  const { log = logWarnings, inputDir = dirname(path) } = options;
  const named: ScenarioLog = (severity, message) =>
    log(severity, /^(resources|commands|the scenario)/.test(message) ? `${path}: ${message}` : message);
  return concerning(path, () => {
    const spec = parseScenario(text, (message) => named('warning', message));
    log('info', 'Scenario file parsed');
    return new Scenario(spec, { ...options, inputDir, log: named }, path);
  });
}

export class Scenario extends Owned {
  readonly device: Device;
  private readonly log: ScenarioLog;
  private readonly counters = new Counters();
  private readonly plan: ScenarioPlan;
  private readonly objects = new Map<MemoryPlan, MemoryObject>();
  private dispatches: NonNullable<CommandGroup['dispatch']>[] = [];
  private frames!: Frames;
  private cacheFile?: CacheFile;
  private clock?: Timestamps;
  private capture?: FrameCapture;
  /** Settles when the latest run has. */
  private running: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(
    spec: ScenarioSpec,
    private readonly options: ScenarioOptions,
    file?: string,
  ) {
    checkDumpFolders(options);
    super('scenario');
    const { inputDir = '.', outputDir = inputDir, device, deviceOptions, log = logWarnings } = options;
    this.log = log;
    const setting = {
      file,
      inputDir,
      outputDir,
      owner: this,
      counters: this.counters,
      warn: (text: string) => log('warning', text),
    };
    this.plan = orDispose(this, () => planScenario(spec, setting));
    this.device = orDispose(this, () =>
      device instanceof Device ? device : this.own(Device.open({ ...deviceOptions, device })),
    );
    log('info', `Device: ${this.device.name}, Type: ${this.device.kind}`);
    orDispose(this, () => {
      this.createResources();
      this.createPipelines();
    });
  }

  /** Runs the commands, and then writes every `dst` and dump. Runs of one scenario take turns. */
  run(options: ScenarioRunOptions = {}): Promise<void> {
    const run = async (): Promise<void> => {
      for (const task of this.iterations(options)) await task;
    };
    return (this.running = this.running.then(run, run)) as Promise<void>;
  }

  runSync(options: ScenarioRunOptions = {}): void {
    for (const task of this.iterations(options)) task.result();
  }

  /** The buffers, tensors and images, in the scenario's order, with the shapes that were inferred. */
  get resources(): ResourceSummary[] {
    return [...this.plan.memory.values()].map(({ spec: { uid, kind }, shape, format, levels }) => {
      const object = this.resource(uid);
      const levelBytes = range(levels).map((level) =>
        object instanceof Image ? object.levelByteLength(level) : object.byteLength,
      );
      return { uid, kind, shape, format, levelBytes };
    });
  }

  /** The array, tensor or image of this uid, for use with `scoria/compute`. */
  resource(uid: string): MemoryObject {
    return this.objects.get(this.planOf(uid)) as MemoryObject;
  }

  /** Takes packed data at once. An image takes whole mip levels, and generates the rest. */
  upload(uid: string, data: ArrayBufferView): Task {
    return concerning(uid, () => this.resource(uid).write(bytesOf(data)));
  }

  async download(uid: string): Promise<ResourceData> {
    const { shape, format } = this.planOf(uid);
    return { bytes: await this.resource(uid).read(), shape, format };
  }

  private planOf(uid: string): MemoryPlan {
    this.assertLive();
    return this.plan.memory.get(this.plan.catalog.get(uid, MEMORY_KINDS, 'the uid')) as MemoryPlan;
  }

  private createResources(): void {
    for (const group of this.plan.groups) {
      createGroup(this.device, group).forEach((object, at) => this.objects.set(group[at], this.own(object)));
    }
    for (const plan of this.plan.memory.values()) {
      const { contents, spec } = plan;
      if (contents) concerning(`${spec.where}.src`, () => this.objects.get(plan)?.write(contents));
      plan.contents = undefined;
      this.log('debug', `${spec.kind}: ${spec.uid} loaded`);
    }
  }

  private createPipelines(): void {
    const { device, options, counters, log } = this;
    const { pipelineCache, profilingPath, debugMarkers: markers } = options;
    if (pipelineCache) {
      this.cacheFile = counters.time(
        'Load Pipeline Cache',
        'Load Pipeline Cache.',
        () => new CacheFile(device, pipelineCache, log),
      );
      this.own(this.cacheFile.cache);
    }
    const caching = { cache: this.cacheFile?.cache, failOnCacheMiss: this.cacheFile?.failsOnMiss };
    const objectOf = (plan: MemoryPlan): MemoryObject => this.objects.get(plan) as MemoryObject;
    const stagehand = { device, owner: this, objectOf, options: { ...dumpSettings(device, options), ...caching } };
    const stages = this.plan.steps.flatMap((step) => step(stagehand));
    this.saveCache(' (setup)');
    this.dispatches = stages.flatMap(({ dispatch }) => dispatch ?? []);
    if (profilingPath !== undefined && this.dispatches.length > 0)
      this.clock = this.own(new Timestamps(device, 2 * this.dispatches.length));
    this.frames = new Frames(device, this, stages, { clock: this.clock, markers });
    if (!options.captureFrame) return;
    this.capture = connectRenderDoc();
    if (!this.capture) log('warning', 'no frame is captured, as this process was not started from RenderDoc');
  }

  private saveCache(when: string = ''): void {
    const { cacheFile } = this;
    if (cacheFile) this.counters.time('Save Pipeline Cache', `Save Pipeline Cache${when}`, () => cacheFile.save());
  }

  /** The whole of a run. The caller waits for each task, by blocking or by awaiting it. */
  private *iterations({ repeat = 1, dryRun = false }: ScenarioRunOptions): Generator<Task> {
    this.assertLive();
    expectInteger(repeat, 'the repeat count', 1);
    const { counters, clock, options, log } = this;
    counters.forgetRuns();
    const ticks: BigUint64Array[] = [];
    for (let iteration = 0; iteration < (dryRun ? 0 : repeat); iteration++) {
      log('debug', `Iteration: ${iteration}`);
      for (const { type } of this.dispatches) log('info', `Dispatch ${DISPATCH_NOUNS[type]}`);
      this.capture?.begin();
      const task = counters.time('Run Scenario', `Submit Commands. Iteration: ${iteration + 1}`, () =>
        this.frames.submit(),
      );
      const stop = counters.start('Run Scenario', `Wait for Fence. Iteration: ${iteration + 1}`);
      yield task;
      stop();
      this.capture?.end();
      if (clock) ticks.push(clock.read());
    }
    this.saveCache();
    const results = dryRun ? [] : counters.time('Save Results', 'Save Resources', () => this.results());
    const graphs = dryRun ? [] : this.dispatches.flatMap(({ graph }) => graph ?? []);
    const reports = [
      ...jsonFile(options.profilingPath, () => profilingReport(this.dispatches, clock, ticks)),
      ...jsonFile(options.perfCountersPath, () => counters.report()),
    ];
    const { inputs } = this.plan;
    writeAllAtomically([...results, ...graphDumps(graphs, options, log), ...reports], { inputs });
    if (!dryRun) log('info', 'Results stored');
  }

  private results(): OutputFile[] {
    return [...this.plan.memory.values()].flatMap((plan) => {
      const { output } = plan;
      return output
        ? { path: output.path, content: output.encode((this.objects.get(plan) as MemoryObject).readSync()) }
        : [];
    });
  }
}
