/** Runs a workload's graphs on the CPU reference, where there is no device. */
import { GraphError, UnsupportedError } from '../base/errors.js';
import { range, sum } from '../base/math.js';
import { byteSize, elementCount, formatShape, formatType, type Shape } from '../base/shape.js';
import { formatHolds } from '../base/vk-format.js';
import type { MeasureOptions, Timings } from '../gpu/compute/batch.js';
import { toSpirv } from '../gpu/compute/shader-code.js';
import { specialize } from '../spirv/specialization.js';
import { OVERFLOW_OUTPUT } from '../formats/convert/checks.js';
import { readSpirvGraph } from '../formats/spirv-graph/read.js';
import { formatSlot } from '../formats/spirv-graph/ports.js';
import type { VgfModel } from '../formats/vgf/model.js';
import { isCostly } from '../graph/fold.js';
import { inferShapes } from '../graph/infer.js';
import type { Graph, Slot, Value } from '../graph/ir.js';
import { concerning } from '../host/errors.js';
import { evaluateGraph } from '../graph/reference/evaluate.js';
import { SpirvModule } from '../spirv/module.js';
import { expectInteger, UsageError } from '../gpu/vulkan/errors.js';
import { chooseEntryPoint, readConstant } from '../compiler/workload/graph-segment.js';
import type { HelperThread } from './loading/helper-thread.js';
import { packMessage, shared, type Packed } from './loading/portable.js';
import { formatResource, type WorkloadResource } from './resource.js';
import type { Pending, Runner, RunnerInput, RunnerOutputs, RunRequest } from './runner.js';
import type { Executable, Workload } from './workload.js';

export interface SegmentGraph {
  /** Verified, with every shape. */
  readonly graph: Graph;
  readonly inputs: readonly WorkloadResource[];
  readonly outputs: readonly WorkloadResource[];
}

/** The graph that a segment of a shaped workload computes. */
export function readSegmentGraph({ type, module, bindings, constants, specialization }: Executable): SegmentGraph {
  if (type !== 'graph')
    throw new UnsupportedError('the reference cannot run a compute shader: it needs a Vulkan device');
  if (!module.code) throw new UsageError(`the module ${module.name} is a placeholder`);
  const spirv = new SpirvModule(toSpirv(module.code));
  const byId = new Map(constants.map((constant) => [constant.id, constant]));
  const bound = readSpirvGraph(spirv.words, {
    entryPoint: chooseEntryPoint(spirv, module.entryPoint),
    specialization: specialize(spirv, specialization),
    constant(id, { element }) {
      const constant = byId.get(id);
      if (!constant) throw new GraphError(`the graph's constant ${id} is not supplied`);
      return { type: { element, shape: vulkanShape(constant.shape) }, read: () => readConstant(constant) };
    },
  });
  const resourceAt = (slot: Slot): WorkloadResource => {
    const found = bindings.find(({ set, binding }) => set === slot.set && binding === slot.binding);
    if (!found) throw new GraphError(`nothing is bound at ${formatSlot(slot)}`);
    return found.resource;
  };
  const [inputs, outputs] = [bound.inputSlots.map(resourceAt), bound.outputSlots.map(resourceAt)];
  const graph = inferShapes(
    bound.graph,
    inputs.map(({ shape }) => vulkanShape(shape)),
  );
  graph.inputs.forEach((value, index) => checkPort(value, inputs[index]));
  graph.outputs.forEach((value, index) => checkPort(value, outputs[index]));
  return { graph, inputs, outputs };
}

function hostData(data: RunnerInput): Uint8Array {
  if (data instanceof Uint8Array) return data;
  throw new UsageError('the reference takes only host data');
}

function vulkanShape(shape: Shape): Shape {
  return shape.length > 0 ? shape : [1];
}

function checkPort({ type }: Value, resource: WorkloadResource): void {
  const sameShape = formatShape(vulkanShape(type.shape)) === formatShape(vulkanShape(resource.shape));
  if (sameShape && formatHolds(resource.format, type.element)) return;
  throw new GraphError(`${resource.name} is ${formatResource(resource)}, but the graph has ${formatType(type)}`);
}

/** An awaited run goes to another thread if it computes more elements than this. Those of a product count many times. */
const MOST_INLINE_WORK = 1 << 20;
const PRODUCT_WORK = 64;

export class ReferenceRunner implements Runner {
  readonly session = undefined;
  private readonly isLong: boolean;
  private packed?: Packed<VgfModel>;
  private readonly segments: readonly SegmentGraph[];

  constructor(
    readonly workload: Workload,
    private readonly thread?: () => HelperThread,
  ) {
    this.segments = workload.executables.map((each) => concerning(each.name, () => readSegmentGraph(each)));
    const nodes = this.segments.flatMap(({ graph }) => graph.nodes);
    const work = nodes.map(
      ({ op, outputs }) => elementCount(outputs[0].type.shape) * (isCostly(op) ? PRODUCT_WORK : 1),
    );
    this.isLong = sum(work) > MOST_INLINE_WORK;
  }

  start(inputs: readonly RunnerInput[], { targets = [], isAwaited }: RunRequest = {}): Pending<RunnerOutputs> {
    const places = targets.map((target) => (target?.into === 'nowhere' ? null : target?.into && hostData(target.into)));
    const deliver = (results: readonly Uint8Array[]): RunnerOutputs =>
      results.map((bytes, at) => {
        places[at]?.set(bytes);
        return places[at] === null ? undefined : (places[at]?.subarray(0, bytes.length) ?? bytes);
      });
    if (!isAwaited || !this.isLong || !this.thread) {
      const outputs = deliver(this.evaluate(inputs));
      return Object.assign(Promise.resolve(outputs), { result: () => outputs });
    }
    this.packed ??= packMessage({ ...this.workload.model, checks: undefined }, (bytes) => shared(bytes, true));
    const copies = inputs.map((input) => new Uint8Array(hostData(input)));
    const pending = this.thread().call(
      'evaluate',
      [this.packed, copies],
      {},
      copies.map(({ buffer }) => buffer),
    );
    return Object.assign(pending.then(deliver), { result: () => deliver(this.evaluate(inputs)) });
  }

  measure(inputs: readonly RunnerInput[], { repeat = 1 }: MeasureOptions): Timings {
    expectInteger(repeat, 'the number of runs', 1);
    const [firstMs, ...wallMs] = range(repeat + 1).map(() => {
      const start = performance.now();
      this.evaluate(inputs);
      return performance.now() - start;
    });
    return { firstMs, wallMs, gpuMs: [] };
  }

  evaluate(inputs: readonly RunnerInput[]): Uint8Array[] {
    const memory = new Map<number | WorkloadResource, Uint8Array>();
    const store = (resource: WorkloadResource, bytes: Uint8Array): unknown =>
      memory.set(resource.aliasGroup ?? resource, bytes);
    const load = (resource: WorkloadResource, size: number): Uint8Array => {
      const bytes = new Uint8Array(size);
      bytes.set(memory.get(resource.aliasGroup ?? resource)?.subarray(0, size) ?? []);
      return bytes;
    };
    inputs.forEach((input, index) => store(this.workload.inputs[index], hostData(input)));
    for (const { graph, inputs: sources, outputs: targets } of this.segments) {
      const operands = graph.inputs.map(({ type }, index) => ({
        ...type,
        bytes: load(sources[index], byteSize(type)),
      }));
      const flags = targets.find(({ name }) => name === OVERFLOW_OUTPUT);
      const onOverflow = flags && ((): unknown => store(flags, Uint8Array.of(1)));
      evaluateGraph(graph, operands, undefined, onOverflow).forEach(({ bytes }, index) => {
        if (targets[index] !== flags) store(targets[index], bytes);
      });
    }
    return this.workload.results.map((resource) => load(resource, resource.byteLength ?? 0));
  }
}
