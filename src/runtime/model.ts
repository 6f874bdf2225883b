/** The short way: load a model, and run it on host data. */
import { UsageError } from '../base/errors.js';
import { formatType, isShaped, type Shape } from '../base/shape.js';
import type { MeasureOptions, Timings } from '../gpu/compute/batch.js';
import type { Device } from '../gpu/compute/device.js';
import type { Tensor } from '../gpu/compute/tensor.js';
import { Owned } from '../gpu/vulkan/owned.js';
import { load, loadAsync, type Loaded } from './loading/load.js';
import type { ShapedRunner } from './loading/specializer.js';
import type { ModelInputs } from './model-inputs.js';
import { checkedModelOptions, type AsyncModelOptions, type ModelOptions } from './model-options.js';
import type { Named } from './model-outputs.js';
import { ModelRun, type RunOptions, type RunTarget } from './model-run.js';
import type { AnyModel } from './model-source.js';
import { namedExtents, withShape, type ModelOutput, type Port } from './ports.js';
import type { Session } from './session.js';
import { ModelState } from './state.js';
import type { Workload } from './workload.js';

export type { ModelInputs, ModelOptions };

type Inputs = ReturnType<ModelRun['resolve']>['inputs'];
type Starter<T> = (specialization: RunTarget, inputs: Inputs) => PromiseLike<T>;

/** Reads a VGF, TOSA, MLIR or ONNX model and, if its shapes are known, compiles it. */
export function loadModel(source: AnyModel, options: ModelOptions = {}): Model {
  return new Model(load(source, checkedModelOptions(source, options, false)), options);
}

/** As `loadModel`, on other threads. Leave a source in memory as it is until the promise settles. */
export async function loadModelAsync(source: AnyModel, options: AsyncModelOptions = {}): Promise<Model> {
  const checked = checkedModelOptions(source, options, true);
  return new Model(await unlessAborted(loadAsync(source, checked), checked.signal), checked);
}

/** Rejects as soon as `signal` aborts, while `work` winds down by itself. */
async function unlessAborted<T>(work: PromiseLike<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  let stop = (): void => {};
  const aborted = new Promise<never>((_, reject) => (stop = (): void => reject(signal.reason as Error)));
  signal.addEventListener('abort', stop);
  if (signal.aborted) stop();
  try {
    return await Promise.race([aborted, work]);
  } finally {
    signal.removeEventListener('abort', stop);
  }
}

export class Model extends Owned {
  /** A dynamic extent is -1. */
  readonly inputs: readonly Port[];
  /** Undefined where the reference runs the model. */
  readonly device?: Device;
  /** Why the reference is used although it was not asked for. */
  readonly fallbackReason?: string;
  private latestOutputs: readonly Port[];
  /** The runs that need more of the model before they are over. They finish even if it is disposed meanwhile. */
  private waiting = 0;

  /** @internal */
  constructor(
    private readonly loaded: Loaded,
    options: ModelOptions,
  ) {
    super('model');
    this.inputs = loaded.face.inputs;
    this.latestOutputs = loaded.face.outputs;
    this.device = loaded.device;
    this.fallbackReason = loaded.fallbackReason;
    this.afterDispose(() => this.waiting === 0 && loaded.parts.dispose());
    if (loaded.device === options.device) loaded.device?.own(this);
  }

  /** Where the inputs are dynamic, these are as the latest run had them, and before that perhaps unknown. */
  get outputs(): Port[] {
    return [...this.latestOutputs];
  }

  /** Known before the first run, whatever the shapes. */
  get outputNames(): readonly string[] {
    return this.loaded.face.outputNames;
  }

  get deviceName(): string {
    return this.device?.name ?? 'reference';
  }

  /** The inputs are taken at once. Runs may overlap, and each gets outputs of its own. */
  async run(inputs: ModelInputs, options: RunOptions = {}): Promise<Named<ModelOutput>> {
    const run = this.newRun(inputs, options);
    return this.schedule(run, options, (specialization, all) => run.start(specialization, all, true));
  }

  /** As `run`, with the outputs left on the device, in tensors that the caller disposes. */
  async runOnDevice(inputs: ModelInputs, options: Omit<RunOptions, 'into'> = {}): Promise<Named<Tensor>> {
    const run = this.newRun(inputs, options);
    return this.schedule(run, options, (specialization, all) => run.startOnDevice(specialization, all));
  }

  runSync(inputs: ModelInputs, options: Omit<RunOptions, 'signal'> = {}): Named<ModelOutput> {
    const run = this.newRun(inputs, options);
    if (options.state?.turn) throw new UsageError('this state has a run in flight: await that first');
    const { inputs: all, request } = run.resolve();
    using computed = this.loaded.staged?.computeSync(all);
    return run.start(this.noted(computed ?? this.loaded.specializer.obtainSync(request)), all, false).result();
  }

  /**
   * Values that stay on the device from run to run. `links` gives, for each such input, the output that it takes. By
   * default, inputs named `past…` take the outputs named `present…`.
   */
  createState(links?: Readonly<Record<string, string>>): ModelState {
    this.assertLive();
    return this.own(new ModelState(this.loaded.face, this.device, links));
  }

  /** Times the model alone, blocking: the inputs are uploaded once. Only `firstMs` includes the transfers. */
  measure(inputs: ModelInputs, options: MeasureOptions = {}): Timings {
    const { inputs: all, request } = this.newRun(inputs, {}).resolve();
    if (this.loaded.staged) return this.loaded.staged.measure(all, options);
    const { runner, used } = this.exactly(request.shapes);
    return runner.measure(
      used.map((at) => all[at].data),
      options,
    );
  }

  /** The workload for exactly these input shapes, which a model of fixed shapes does not need. */
  workload(shapes?: readonly Shape[]): Workload {
    return this.exactly(shapes).runner.workload;
  }

  /** Its session: for the graphs' plans and profiles, and to run on device resources with no copy. */
  session(shapes?: readonly Shape[]): Session {
    const { session } = this.exactly(shapes).runner;
    if (!session) throw new UsageError('a model on the reference has no session');
    return session;
  }

  private newRun(inputs: ModelInputs, options: RunOptions): ModelRun {
    this.assertLive();
    return new ModelRun(this.loaded, inputs, options);
  }

  private noted<Target extends RunTarget>(specialization: Target): Target {
    this.latestOutputs = specialization.outputs;
    return specialization;
  }

  private exactly(given: readonly Shape[] = []): ShapedRunner {
    this.assertLive();
    const { face, specializer } = this.loaded;
    const ports = this.inputs.map((port, at) => (given[at] ? withShape(port, given[at]) : port));
    const open = ports.find((port) => !isShaped(port));
    if (open) throw new UsageError(`${open.name} is ${formatType(open)}: give the shapes of the inputs`);
    const shapes = ports.map(({ shape }) => shape);
    namedExtents(ports, face.axisNames, shapes);
    return this.noted(specializer.obtainSync({ shapes, isExact: true }));
  }

  /** Runs that share a state take turns, as each needs the shapes that the one before it leaves. */
  private schedule<T>(run: ModelRun, { state, signal }: RunOptions, start: Starter<T>): Promise<T> {
    const earlier = state?.turn;
    if (earlier) run.snapshot();
    const result = this.complete(run, earlier, signal, start);
    if (!state) return result;
    const turn: Promise<unknown> = Promise.allSettled([earlier, result]).then(() => {
      if (state.turn === turn) state.turn = undefined;
    });
    state.turn = turn;
    return result.finally(() => (earlier === undefined || !signal?.aborted ? turn : undefined));
  }

  private async complete<T>(
    run: ModelRun,
    earlier: Promise<unknown> | undefined,
    signal: AbortSignal | undefined,
    start: Starter<T>,
  ): Promise<T> {
    const { specializer, staged, parts } = this.loaded;
    this.waiting++;
    try {
      if (earlier) await unlessAborted(earlier, signal);
      if (staged) {
        signal?.throwIfAborted();
        run.snapshot();
        const { inputs } = run.resolve();
        using computed = await staged.compute(inputs, signal);
        return await start(this.noted(computed), inputs);
      }
      for (;;) {
        signal?.throwIfAborted();
        const { inputs, request } = run.resolve();
        const found = specializer.find(request);
        const backlog = found && 'backlog' in found.base ? found.base.backlog() : undefined;
        if (found && !backlog) return await start(this.noted(found), inputs);
        run.snapshot();
        await unlessAborted(backlog ?? specializer.obtain(request), signal);
      }
    } finally {
      run.release();
      if (--this.waiting === 0 && this.disposed) parts.dispose();
    }
  }
}
