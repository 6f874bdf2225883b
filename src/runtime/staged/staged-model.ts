/** A model whose shapes or loops depend on its data, run as static graphs with the host between them. */
import { randomInt } from 'node:crypto';
import { range } from '../../base/math.js';
import { formatOfElement } from '../../base/vk-format.js';
import type { StagePlan } from '../../formats/onnx/stages/plan.js';
import { readTensorData } from '../../formats/onnx/tensor-data.js';
import { codeOf, requireWhole } from '../../formats/onnx/types.js';
import type { MeasureOptions, Timings } from '../../gpu/compute/batch.js';
import { expectInteger } from '../../gpu/vulkan/errors.js';
import { Owned } from '../../gpu/vulkan/owned.js';
import type { HelperThread } from '../loading/helper-thread.js';
import { externalKey, supplyFromShelf } from '../loading/onnx-weights.js';
import type { Subject } from '../loading/specializer.js';
import type { RunInput, RunTarget } from '../model-run.js';
import type { Pending, RunnerOutputs, RunRequest } from '../runner.js';
import { Interpreter } from './interpreter.js';
import { Stages } from './stages.js';
import { portFor, ValueStore, type StagedValue } from './values.js';
import { finish, finishSync, waitFor, type Work } from '../work.js';

/** A run whose outputs have been computed. Starting its runner only hands them over, and disposing it frees them. */
export interface StagedResult extends RunTarget, Disposable {}

export class StagedModel extends Owned {
  private readonly stages: Stages;
  /** Every graph that draws random numbers takes the next. */
  private seed: number;

  constructor(
    private readonly plan: StagePlan,
    private readonly subject: Subject,
    helper?: HelperThread,
  ) {
    super('model');
    const { options } = subject;
    // What one graph gives, the next must take, whichever of the model's own types it has.
    const typeNarrowing = (options.typeNarrowing ?? 'none') === 'none' ? 'none' : 'full_preserve_io';
    this.stages = this.own(new Stages({ ...subject, options: { ...options, typeNarrowing } }, plan.opset, helper));
    this.seed = Math.imul(options.seed ?? (plan.randomness === 'seeded' ? 0 : randomInt(2 ** 32)), 0x9e3779b9);
  }

  compute(inputs: readonly RunInput[], signal?: AbortSignal): Promise<StagedResult> {
    return finish(this.work(inputs), signal);
  }

  computeSync(inputs: readonly RunInput[]): StagedResult {
    return finishSync(this.work(inputs));
  }

  /** The host is part of every run, so there is only wall time. */
  measure(inputs: readonly RunInput[], { repeat = 1 }: MeasureOptions): Timings {
    expectInteger(repeat, 'the number of runs', 1);
    const [firstMs, ...wallMs] = range(repeat + 1).map(() => {
      const start = performance.now();
      this.computeSync(inputs)[Symbol.dispose]();
      return performance.now() - start;
    });
    return { firstMs, wallMs, gpuMs: [] };
  }

  private *work(inputs: readonly RunInput[]): Work<StagedResult> {
    const { plan, subject } = this;
    const store = this.own(new ValueStore(subject.device));
    try {
      const given = plan.main.inputs.map(({ dataType, dims }, at): StagedValue => {
        const { shape, data } = inputs[at];
        // The state of a staged model is never padded, so it fills its tensor.
        return {
          dataType: dataType!,
          shape: dims?.length === 0 ? [] : shape,
          data: 'stored' in data ? data.data : data,
        };
      });
      const interpreter = new Interpreter(this.stages, store, () => this.seed++);
      const values = yield* interpreter.run(plan.main, given, (name) => this.constant(name));
      const outputs = values.map((value, at) => portFor(subject.face.outputNames[at], value));
      const stored = outputs.map(({ element, unsigned, shape }) => ({
        format: formatOfElement(element, unsigned),
        shape,
      }));
      const start = (_: unknown, request: RunRequest = {}): Pending<RunnerOutputs> => {
        const handing = handOver(values, request, store);
        return { result: () => finishSync(handing), then: (...callbacks) => finish(handing).then(...callbacks) };
      };
      const base = { workload: { outputs: stored } };
      return { runner: { start }, base, used: [], outputs, [Symbol.dispose]: () => store.dispose() };
    } catch (error) {
      store.dispose();
      throw error;
    }
  }

  private constant(name: string): StagedValue {
    const tensor = this.plan.constants.get(name)!;
    supplyFromShelf(tensor, this.subject.origin!.shelf);
    const { type, bytes } = readTensorData(tensor, (...place) =>
      this.subject.origin!.externals.get(externalKey(...place))!,
    );
    return { dataType: codeOf(requireWhole(type)), shape: tensor.dims, data: bytes };
  }
}

function* handOver(
  values: readonly StagedValue[],
  { targets = [] }: RunRequest,
  store: ValueStore,
): Work<RunnerOutputs> {
  const results: RunnerOutputs = [];
  for (const [at, value] of values.entries()) {
    const { into, keep } = targets[at] ?? {};
    const isToHost = into === undefined || into instanceof Uint8Array;
    for (const resource of [keep, isToHost || into === 'nowhere' ? undefined : into]) {
      if (resource && !value.shape.includes(0)) yield* waitFor(store.copy(value.data, resource));
    }
    const bytes = isToHost ? (yield* store.read(value)).bytes : undefined;
    if (bytes && into instanceof Uint8Array) into.set(bytes);
    // Bytes that were on the host may be an input's or a constant's.
    results.push(
      bytes &&
        (into instanceof Uint8Array
          ? into.subarray(0, bytes.length)
          : bytes === value.data
            ? new Uint8Array(bytes)
            : bytes),
    );
  }
  return results;
}
