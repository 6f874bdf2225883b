/** Runs the static graphs of a staged model. Each is specialized for its shapes as a whole model would be. */
import { DYNAMIC } from '../../base/shape.js';
import type { OnnxModel, OnnxPort } from '../../formats/onnx/model.js';
import { SEED_PORT } from '../../formats/onnx/seed.js';
import { asInitializer, type HostValue } from '../../formats/onnx/stages/evaluate.js';
import type { ModelStage } from '../../formats/onnx/stages/plan.js';
import { storedShape } from '../../formats/onnx/tensor.js';
import { Owned } from '../../gpu/vulkan/owned.js';
import { outputNotes } from '../empty-outputs.js';
import { HelperThread } from '../loading/helper-thread.js';
import type { ModelFace, Origin } from '../loading/reading.js';
import { Specializer, type ShapeRequest, type ShapedRunner, type Subject } from '../loading/specializer.js';
import { stepBetween } from '../padding/stride.js';
import { portFor, type StagedValue, type ValueStore } from './values.js';
import { waitFor, type Work } from '../work.js';

/** A stage for one set of input types and ranks, and of the values that decide its shapes. */
interface Variant {
  readonly specializer: Specializer;
  /** The runs that are using it. */
  users: number;
  latestShapes?: ShapeRequest['shapes'];
}

/** Each stage keeps this many of the variants that were used last. */
const MOST_VARIANTS = 8;

export class Stages extends Owned {
  /** The least recently used is first. */
  private readonly variants = new Map<ModelStage, Map<string, Variant>>();

  /** All stages convert on one helper. */
  constructor(
    private readonly subject: Subject,
    private readonly opset: number,
    private helper?: HelperThread,
  ) {
    super('model');
    this.onDispose(() => this.helper?.end());
  }

  /** A random stage's last input is its seed. */
  *run(
    stage: ModelStage,
    inputs: readonly StagedValue[],
    deciders: readonly HostValue[],
    store: ValueStore,
  ): Work<StagedValue[]> {
    const variant = this.variantFor(stage, inputs, deciders);
    variant.users++;
    try {
      const isAwaited = (yield { block: () => false, promise: () => Promise.resolve(true) }) as boolean;
      const { runner, used, outputs } = yield* specialized(variant, inputs);
      const notes = outputNotes(runner.workload);
      const types = outputs.map(({ shape }, at) => ({
        dataType: notes[at].dataType,
        shape: notes[at].isScalar ? [] : shape,
      }));
      const targets = types.map((type) => ({ into: store.placeFor(type) }));
      const results = yield* waitFor(
        runner.start(
          used.map((at) => inputs[at].data),
          { targets, isAwaited },
        ),
      );
      return types.map((type, at) => ({ ...type, data: targets[at].into ?? (results[at] as Uint8Array) }));
    } finally {
      variant.users--;
    }
  }

  private variantFor(stage: ModelStage, inputs: readonly StagedValue[], deciders: readonly HostValue[]): Variant {
    const variants = this.variants.get(stage) ?? new Map<string, Variant>();
    this.variants.set(stage, variants);
    const key = JSON.stringify([
      inputs.map(({ dataType, shape }) => [dataType, shape.length]),
      deciders.map(({ dataType, shape, bytes }) => [dataType, shape, bytes.join()]),
    ]);
    const variant = variants.get(key) ?? { specializer: this.specializerFor(stage, inputs, deciders), users: 0 };
    variants.delete(key);
    for (const [oldKey, old] of variants) {
      if (variants.size >= MOST_VARIANTS && old.users === 0 && variants.delete(oldKey)) old.specializer.dispose();
    }
    variants.set(key, variant);
    return variant;
  }

  private specializerFor(
    stage: ModelStage,
    inputs: readonly StagedValue[],
    deciders: readonly HostValue[],
  ): Specializer {
    const names = inputs.map((_, at) => stage.inputs[at] ?? SEED_PORT.name);
    const ports = inputs.map(({ dataType, shape }, at): OnnxPort => ({
      name: names[at],
      dataType,
      dims: shape.map(() => undefined),
    }));
    const graph = {
      inputs: ports,
      initializers: [...stage.initializers, ...deciders.map((value, at) => asInitializer(stage.deciders[at], value))],
      sparseInitializers: 0,
      nodes: stage.nodes,
      outputs: stage.outputs.map((name) => ({ name })),
    };
    const part: OnnxModel = { graph, opset: this.opset, functions: [] };
    const face: ModelFace = {
      inputs: inputs.map(({ dataType, shape }, at) =>
        portFor(names[at], { dataType, shape: shape.map(() => DYNAMIC) }),
      ),
      axisNames: inputs.map(() => []),
      sourceNames: names,
      outputs: [],
      outputNames: stage.outputs,
      scalars: [],
    };
    const origin = { ...(this.subject.origin as Origin), plan: undefined, part };
    return this.own(new Specializer({ ...this.subject, face, origin, sharedThread: () => this.thread() }));
  }

  private thread(): HelperThread {
    this.assertLive();
    if (this.helper?.hasEnded ?? true) this.helper = new HelperThread();
    return this.helper as HelperThread;
  }
}

/** Nothing may be awaited between this and the start of the run, as another run could evict the graph. */
function* specialized(variant: Variant, inputs: readonly StagedValue[]): Work<ShapedRunner> {
  const { specializer, latestShapes } = variant;
  const shapes = inputs.map(({ shape }) => storedShape(shape));
  const request: ShapeRequest = { shapes, step: () => latestShapes && stepBetween(latestShapes, shapes) };
  variant.latestShapes = shapes;
  for (;;) {
    const found = specializer.find(request);
    if (found) return found;
    yield { block: () => specializer.obtainSync(request), promise: () => specializer.obtain(request) };
  }
}
