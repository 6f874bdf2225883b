/** Finds or makes the runner for each set of input shapes, and keeps those that were used last. */
import { ScoriaError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import type { Shape } from '../../base/shape.js';
import type { CheckedModel } from '../../formats/convert/convert.js';
import type { Device } from '../../gpu/compute/device.js';
import { orDispose, Owned } from '../../gpu/vulkan/owned.js';
import { concerning, concerningAsync } from '../../host/errors.js';
import { checkedRunner } from '../checks/checked-runner.js';
import type { Probe } from '../checks/overflow-search.js';
import { probeModelOf } from '../checks/probe-model.js';
import { CompiledWorkload } from '../compiled.js';
import { DeviceRunner } from '../device-runner.js';
import { outputPorts, withEmptyOutputs } from '../empty-outputs.js';
import { conversionOf, type ModelOptions } from '../model-options.js';
import { ShapeHistory } from '../padding/history.js';
import { PaddedRunner } from '../padding/padded-runner.js';
import type { PaddedFit } from '../padding/stride.js';
import type { Port } from '../ports.js';
import { ReferenceRunner } from '../reference-runner.js';
import type { Runner } from '../runner.js';
import type { Work } from '../work.js';
import { Workload } from '../workload.js';
import { Converter, type Conversion, type ConversionRequest } from './converter.js';
import { HelperThread } from './helper-thread.js';
import { packMessage, unpack } from './portable.js';
import type { ModelFace, Origin } from './reading.js';
import { ServedShapes, touch } from './served-shapes.js';
import { FetchedWeights } from './shelf.js';

export interface ShapeRequest extends Partial<Pick<ConversionRequest, 'carried'>> {
  readonly shapes: readonly Shape[];
  /** It is asked only for shapes that are new. */
  readonly step?: () => readonly Shape[] | undefined;
  /** Refuses a padded graph. */
  readonly isExact?: boolean;
}

export interface ShapedRunner {
  readonly runner: Runner;
  /** What runs beneath it, perhaps at a larger capacity, and perhaps for other shapes too. */
  readonly base: DeviceRunner | ReferenceRunner;
  /** For each input of the runner, its position among the model's. */
  readonly used: readonly number[];
  readonly outputs: readonly Port[];
  /** Readies the shapes that a state is expected to have next. Call it while the device works. */
  readonly anticipate?: () => void;
}

export interface Subject {
  readonly face: ModelFace;
  readonly options: ModelOptions;
  readonly device?: Device;
  /** Names the model in errors. */
  readonly path?: string;
  /** Present where the inputs have free extents. */
  readonly origin?: Origin;
  /** Gives a helper that others use too, in place of one of its own. */
  readonly sharedThread?: () => HelperThread;
}

const DEFAULT_BYTES = 256 << 20;
/** What a driver keeps for a graph's kernels cannot be asked, and is taken to be this much. */
const KERNEL_BYTES = 8 << 20;

let specializers = 0;

export class Specializer extends Owned {
  /** The one specialization of a model whose shapes are fixed. */
  private fixed?: ShapedRunner;
  private readonly compiled = new Map<string, ShapedRunner['base']>();
  private readonly served = new ServedShapes();
  private readonly history: ShapeHistory;
  private converter?: Converter;
  private helper?: HelperThread;
  /** Names its converter to the helper that has adopted it. */
  private readonly id = ++specializers;
  private adopter?: HelperThread;
  /** Compiling takes every core, so one shape is made at a time. */
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly subject: Subject,
    helper?: HelperThread,
  ) {
    super('model');
    this.helper = helper;
    this.history = new ShapeHistory(subject.face.inputs);
    this.onDispose(() => {
      this.helper?.end();
      void this.adopter?.call('forget', [this.id]).catch(() => {});
    });
  }

  fix(model: CheckedModel): void {
    this.fixed = this.concerning(() => this.specialization(this.compile(model)));
  }

  async fixAsync(model: CheckedModel): Promise<void> {
    this.fixed = this.specialization(await this.concerningAsync(() => this.compileAsync(model)));
  }

  /** Undefined unless the shapes can run at once. */
  find(request: ShapeRequest): ShapedRunner | undefined {
    if (this.fixed) return this.fixed;
    const found = this.served.find(request);
    touch(this.compiled, found?.key ?? '');
    return found;
  }

  obtainSync(request: ShapeRequest): ShapedRunner {
    const found = this.find(request);
    if (found) return found;
    const conversion = this.concerning(() => this.ownConverter().convert(this.conversionRequest(request)));
    try {
      using weights = this.concerning(() => this.fetched(conversion));
      if (weights)
        this.keep(
          conversion.key,
          this.concerning(() => this.compile(weights.model)),
        );
    } catch (error) {
      if (isTooLarge(error, conversion)) return this.obtainSync({ ...request, isExact: true });
      throw error;
    }
    return this.serve(request, conversion);
  }

  /** Resolves once the shapes have been made ready. */
  obtain(request: ShapeRequest): Promise<void> {
    const next = this.turn.then(() => this.concerningAsync(() => this.make(request)));
    this.turn = next.catch(() => {});
    return next;
  }

  private async make(request: ShapeRequest): Promise<void> {
    this.assertLive();
    if (this.find(request)) return;
    const helper = await this.adopted();
    const conversion = unpack((await helper.call('convert', [this.id, this.conversionRequest(request)])).conversion);
    try {
      using weights = this.fetched(conversion);
      if (weights) this.keep(conversion.key, await this.compileAsync(weights.model));
    } catch (error) {
      if (isTooLarge(error, conversion)) return this.make({ ...request, isExact: true });
      throw error;
    }
    // A blocking run may have evicted the graph meanwhile. The caller then finds nothing, and asks again.
    if (this.compiled.has(conversion.key)) this.serve(request, conversion);
  }

  /** The helper, once it has a converter for this model. */
  private async adopted(): Promise<HelperThread> {
    const { origin, face, options, device } = this.subject;
    const helper = this.thread();
    if (this.adopter !== helper)
      await helper.call('adopt', [this.id, origin as Origin, face, conversionOf(options, device)]);
    return (this.adopter = helper);
  }

  private thread(): HelperThread {
    this.assertLive();
    if (this.subject.sharedThread) return this.subject.sharedThread();
    if (this.helper?.hasEnded ?? true) this.helper = new HelperThread();
    return this.helper as HelperThread;
  }

  private ownConverter(): Converter {
    const { origin, face, options, device } = this.subject;
    return (this.converter ??= new Converter(origin as Origin, face, conversionOf(options, device)));
  }

  private conversionRequest({ shapes, carried = [], step, isExact }: ShapeRequest): ConversionRequest {
    const { options, device } = this.subject;
    const plan = this.history.plan(
      shapes,
      carried.map(([, input]) => input),
      step?.(),
    );
    const pads = device && !isExact && !options.exactShapes && !options.modules;
    return { shapes, carried, compiled: [...this.compiled.keys()], ...(pads ? plan : { capacities: [] }) };
  }

  /** Undefined where the graph is compiled already. */
  private fetched({ model }: Conversion): FetchedWeights<CheckedModel> | undefined {
    return model && new FetchedWeights(model, this.subject.origin?.shelf, this);
  }

  /** A model of fixed shapes has its watched graph. Any other is converted again for one. */
  private *probe({ model }: Workload, shapes: readonly Shape[]): Work<Probe> {
    const { watched } = (model as CheckedModel).checks!;
    const block = (): Probe => {
      const probe = probeModelOf(watched ?? this.ownConverter().exact(shapes).checks!.watched!);
      return { ...probe, runner: this.compile(probe.model) };
    };
    const promise = async (): Promise<Probe> => {
      const sent = watched
        ? this.thread().call('probe', [packMessage(watched)])
        : (await this.adopted()).call('probe', [[this.id, shapes]]);
      const probe = unpack((await sent).probe);
      return { ...probe, runner: await this.compileAsync(probe.model) };
    };
    return (yield { block, promise }) as Probe;
  }

  private runnerOf(workload: Workload, compiled?: CompiledWorkload): ShapedRunner['base'] {
    const { device, options } = this.subject;
    if (!device) return new ReferenceRunner(workload, () => this.thread());
    return new DeviceRunner(device, compiled ?? workload, options);
  }

  /** Disposing the result's workload frees it all. */
  private compile(model: CheckedModel, compiled?: CompiledWorkload): ShapedRunner['base'] {
    const workload = compiled?.workload ?? this.own(Workload.fromVgf(model));
    return orDispose(workload, () => {
      const runner = this.runnerOf(workload, compiled && workload.own(compiled));
      if (runner.session) workload.own(runner.session);
      return runner;
    });
  }

  private async compileAsync(model: CheckedModel): Promise<ShapedRunner['base']> {
    const { device, options } = this.subject;
    if (!device) return this.compile(model);
    const compiled = await CompiledWorkload.compile(device, Workload.fromVgf(model), options);
    orDispose(compiled, () => this.own(compiled.workload));
    return this.compile(model, compiled);
  }

  private keep(key: string, runner: ShapedRunner['base']): void {
    const { compiled, subject } = this;
    if (compiled.has(key)) return runner.workload.dispose();
    compiled.set(key, runner);
    // Scoria's layer keeps one copy of the weights for all graphs. Anything else has one for each.
    const weights = subject.device?.usesOwnLayers
      ? []
      : runner.workload.model.constants.map(({ data }) => data.byteLength);
    const bytesOf = (each: ShapedRunner['base']): number =>
      KERNEL_BYTES + sum(weights) + ('bytes' in each ? each.bytes : 0);
    let bytes = sum([...compiled.values()].map(bytesOf));
    for (const [oldKey, old] of compiled) {
      if (old === runner || bytes <= (subject.options.specializationBytes ?? DEFAULT_BYTES)) break;
      bytes -= bytesOf(old);
      compiled.delete(oldKey);
      old.workload.dispose();
    }
    this.served.keepOnly(compiled);
  }

  private serve(request: ShapeRequest, conversion: Conversion): ShapedRunner {
    const base = touch(this.compiled, conversion.key) as ShapedRunner['base'];
    return this.served.add(request, conversion, (shapes, fit) => this.specialization(base, shapes, fit));
  }

  private specialization(base: ShapedRunner['base'], shapes: readonly Shape[] = [], fit?: PaddedFit): ShapedRunner {
    const extras = fit?.extras.map(({ bytes }) => bytes) ?? [];
    const own = fit ? new PaddedRunner(Workload.fromVgf(fit.exact), base, extras) : base;
    const { workload } = own;
    const runner = checkedRunner(own, {
      owner: base.workload,
      hasFlags: this.subject.device?.usesOwnLayers ?? true,
      probe: () => this.probe(workload, shapes),
    });
    const { inputs } = this.subject.face;
    const used = workload.inputs.map(({ name }, at) =>
      workload.inputs.length === inputs.length ? at : inputs.findIndex((port) => port.name === name),
    );
    return { runner: withEmptyOutputs(runner), base, used, outputs: outputPorts(workload) };
  }

  private concerning<T>(work: () => T): T {
    return this.subject.path === undefined ? work() : concerning(this.subject.path, work);
  }

  private concerningAsync<T>(work: () => Promise<T>): Promise<T> {
    return this.subject.path === undefined ? work() : concerningAsync(this.subject.path, work);
  }
}

/** Whether a padded graph may have failed where the exact one, which is smaller, would not. */
function isTooLarge(error: unknown, { fit }: Conversion): boolean {
  return fit !== undefined && error instanceof ScoriaError;
}
