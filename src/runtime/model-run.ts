/** One run of a model, from the caller's inputs to its outputs. It may have to wait for a graph, a lane or its state. */
import { UsageError } from '../base/errors.js';
import { range } from '../base/math.js';
import type { Shape } from '../base/shape.js';
import type { Copyable } from '../gpu/compute/copy.js';
import { Resource } from '../gpu/compute/resource.js';
import type { Tensor } from '../gpu/compute/tensor.js';
import { copyBytes } from '../gpu/vulkan/host-copy.js';
import { checkOptions, type OptionRules } from '../gpu/vulkan/options.js';
import { Owned } from '../gpu/vulkan/owned.js';
import type { Loaded } from './loading/load.js';
import type { ShapeRequest, ShapedRunner } from './loading/specializer.js';
import { inputsInOrder, takeInput, type ModelInputs } from './model-inputs.js';
import { isSignal } from './model-options.js';
import {
  named,
  positionsOf,
  takeTarget,
  targetsByPosition,
  type Named,
  type OutputTarget,
  type OutputTargets,
} from './model-outputs.js';
import { stepBetween } from './padding/stride.js';
import { namedExtents, outputOf, type ModelOutput } from './ports.js';
import type { WorkloadResource } from './resource.js';
import { finished, type Pending, type Runner, type RunnerInput, type RunnerTarget } from './runner.js';
import { ModelState } from './state.js';

export interface RunOptions {
  /** The outputs to return, by name or position. By default, all but those that go into `state`. */
  readonly outputs?: readonly (string | number)[];
  /** Where to put outputs, in place of new arrays. One that goes into a resource is not returned. */
  readonly into?: OutputTargets;
  /** Supplies the inputs that are left out, and keeps their next values. */
  readonly state?: ModelState;
  /** Rejects a run that has not yet reached the device. */
  readonly signal?: AbortSignal;
}

const RULES: OptionRules<RunOptions> = {
  outputs: ['a list of names or positions', Array.isArray],
  into: ['a list, or an object by name', (x) => typeof x === 'object' && x !== null && !ArrayBuffer.isView(x)],
  state: ['a state from createState', (x) => x instanceof ModelState],
  signal: isSignal,
};

export interface RunInput {
  readonly shape: Shape;
  readonly data: RunnerInput;
}

/** What a run needs of a specialization. A staged model has one only once it knows its outputs. */
export interface RunTarget extends Pick<ShapedRunner, 'used' | 'outputs' | 'anticipate'> {
  readonly runner: Pick<Runner, 'start'>;
  readonly base: { readonly workload: { readonly outputs: readonly Pick<WorkloadResource, 'format' | 'shape'>[] } };
}

export class ModelRun {
  /** Undefined where the state supplies one. */
  private given: (RunInput | undefined)[];
  private readonly chosen: readonly number[];
  private readonly into?: ReadonlyMap<number, OutputTarget>;
  /** Owns the copies of inputs that had to wait. */
  private copies?: Owned;

  constructor(
    private readonly model: Loaded,
    inputs: ModelInputs,
    private readonly options: RunOptions,
  ) {
    checkOptions(options, RULES);
    const { face } = model;
    const { state, outputs, into } = options;
    state?.assertLive();
    if (state && state.face !== face) throw new UsageError('this state belongs to another model');
    const listed = inputsInOrder(
      inputs,
      face.inputs.map(({ name }) => name),
      face.sourceNames,
      state?.supplied,
    );
    this.given = face.inputs.map((port, at) =>
      listed[at] === undefined && state?.supplied.has(port.name) ? undefined : takeInput(port, listed[at]),
    );
    const carried = new Set(state?.links.map(({ output }) => output));
    const all = (): number[] => range(face.outputNames.length).filter((at) => !carried.has(at));
    this.chosen = outputs ? positionsOf(outputs, face.outputNames) : all();
    this.into = into && targetsByPosition(into, this.chosen, face.outputNames);
  }

  /** Copies the inputs, which the caller is free to change as soon as it has the promise. */
  snapshot(): void {
    if (this.copies) return;
    const copies = (this.copies = new Owned('run'));
    this.given = this.given.map((input) => {
      if (input?.data instanceof Uint8Array) {
        const data = new Uint8Array(input.data.length);
        copyBytes(data, input.data, data.length);
        return { ...input, data };
      }
      if (!(input?.data instanceof Resource)) return input;
      const source = input.data as Copyable;
      const data = copies.own(source.device.array(Uint8Array, source.byteLength, { uninitialized: true }));
      source.device.batch().copy(source, data).runOnce();
      return { ...input, data };
    });
  }

  /** Call once the run has started, or never will. */
  release(): void {
    this.copies?.dispose();
  }

  /** All the inputs, as the state now completes them, and what they need of the model. */
  resolve(): { readonly inputs: readonly RunInput[]; readonly request: ShapeRequest } {
    const { inputs: ports, axisNames } = this.model.face;
    const { state } = this.options;
    const inputs = [...this.given];
    const agree = (): Map<string | undefined, number> =>
      namedExtents(
        ports,
        axisNames,
        inputs.map((input) => input?.shape),
      );
    const extents = agree();
    if (!state) return { inputs: inputs as RunInput[], request: { shapes: inputs.map((input) => input!.shape) } };
    for (const link of state.links) inputs[link.input] ??= state.inputFor(link, extents);
    agree();
    const shapes = inputs.map((input) => input!.shape);
    const step = (): Shape[] | undefined => state.latestShapes && stepBetween(state.latestShapes, shapes);
    return { inputs: inputs as RunInput[], request: { shapes, carried: state.carried, step } };
  }

  start(specialization: RunTarget, inputs: readonly RunInput[], isAwaited: boolean): Pending<Named<ModelOutput>> {
    const { outputs } = specialization;
    const { face } = this.model;
    const targets = outputs.map((port, at): RunnerTarget => {
      const target = this.into?.get(at);
      return { into: target ? takeTarget(port, target) : this.chosen.includes(at) ? undefined : 'nowhere' };
    });
    return finished(this.submit(specialization, inputs, targets, isAwaited), (results) => {
      const returned = this.chosen.filter((at) => results[at] !== undefined);
      const items = returned.map((at) => outputOf(outputs[at], results[at]!, face.scalars.includes(outputs[at].name)));
      return named(
        items,
        returned.map((at) => outputs[at].name),
      );
    });
  }

  /** As `start`, with each chosen output in a new tensor. */
  async startOnDevice(specialization: RunTarget, inputs: readonly RunInput[]): Promise<Named<Tensor>> {
    const { outputs } = specialization;
    const { device } = this.model;
    if (!device || this.into)
      throw new UsageError(device ? 'runOnDevice makes its own outputs' : 'the reference has no device');
    const made = new Owned('run');
    try {
      const tensors = this.chosen.map((at) => made.own(device.tensor(outputs[at])));
      const targets = outputs.map((_, at): RunnerTarget => ({ into: tensors[this.chosen.indexOf(at)] ?? 'nowhere' }));
      await this.submit(specialization, inputs, targets, true);
      return named(
        tensors,
        this.chosen.map((at) => outputs[at].name),
      );
    } catch (error) {
      made.dispose();
      throw error;
    }
  }

  /** The state moves on only when the run has succeeded. */
  private submit(
    { runner, base, used, outputs, anticipate }: RunTarget,
    inputs: readonly RunInput[],
    targets: RunnerTarget[],
    isAwaited: boolean,
  ): Pending<(Uint8Array | undefined)[]> {
    const { state } = this.options;
    for (const link of state?.links ?? []) {
      const { output } = link;
      const { into } = targets[output];
      const keep = state?.spareFor(link, outputs[output], base.workload.outputs[output]);
      targets[output] = { into: keep || into !== 'nowhere' ? into : undefined, keep };
    }
    const pending = runner.start(
      used.map((at) => inputs[at].data),
      { targets, isAwaited },
    );
    if (!state) return pending;
    anticipate?.();
    return finished(pending, (results) => {
      for (const link of state.links) state.advance(link, outputs[link.output].shape, results[link.output]);
      state.latestShapes = inputs.map(({ shape }) => shape);
      return results;
    });
  }
}
