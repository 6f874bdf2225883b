/**
 * Runs a graph through the real layer, with all its tensors and its session memory in one poisoned allocation. Any
 * byte that changes outside the outputs' elements and the session memory is an error.
 */
import koffi from 'koffi';
import { ELEMENT_BYTES, isInteger } from '../../../src/base/element.js';
import { roundUp } from '../../../src/base/math.js';
import { byteSize, formatType, packedStrides, type TensorType } from '../../../src/base/shape.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import type { Device } from '../../../src/gpu/compute/device.js';
import { GraphPipeline, GraphSession } from '../../../src/gpu/compute/graph-pipeline.js';
import type { MemoryRequirements } from '../../../src/gpu/compute/memory.js';
import { describeTensor, tensorLayout, tensorRequirements, type TensorSpec } from '../../../src/gpu/compute/tensor.js';
import { bindInOrder, writeSpirvGraph } from '../../../src/formats/spirv-graph/write.js';
import type { Graph } from '../../../src/graph/ir.js';
import { forEachOffset } from '../../../src/graph/reference/indexing.js';
import { DescriptorType } from '../../../src/gpu/vulkan/generated/constants.js';
import { Random } from '../../support/random.js';

/** The circumstances of a run, none of which may change its result. */
export interface Variant {
  readonly settings?: Readonly<Record<string, string>>;
  /** Leaves gaps of random sizes after the rows and planes of inputs and outputs. */
  readonly strided?: boolean;
  /** Stores integers in UINT formats. */
  readonly unsigned?: boolean;
  /** Replaces the compiler's choice of tilings by a random one. */
  readonly tilingSeed?: number;
  /** The graph runs once after memory has been filled with each of these bytes. 0xff is NaN in every float type. */
  readonly poisons?: readonly number[];
}

const GUARD_BYTES = 4096;

interface Slot {
  readonly type: TensorType;
  readonly spec: TensorSpec;
  readonly offset: number;
}

function specOf({ element, shape }: TensorType, { strided, unsigned }: Variant, random: Random): TensorSpec {
  const spec = { element, shape, unsigned: unsigned && isInteger(element) };
  if (!strided || shape.length < 2) return spec;
  const strides = packedStrides(shape, ELEMENT_BYTES[element]);
  for (let axis = shape.length - 2; axis >= 0; axis--) {
    const packed = strides[axis + 1] * shape[axis + 1];
    strides[axis] = random.pick([packed, packed + ELEMENT_BYTES[element] * random.between(1, 5), roundUp(packed, 16)]);
  }
  return { ...spec, strides };
}

/** Calls `visit` with the place of each run of elements in the allocation and in the packed tensor. */
function forEachRun({ type, spec, offset }: Slot, visit: (at: number, packedAt: number, bytes: number) => void): void {
  if (!spec.strides) return visit(offset, 0, byteSize(type));
  const bytes = type.shape.at(-1)! * ELEMENT_BYTES[type.element];
  forEachOffset(type.shape.slice(0, -1), spec.strides, offset, (at, row) => visit(at, row * bytes, bytes));
}

function createPipeline(device: Device, graph: Graph, specs: readonly TensorSpec[], variant: Variant): GraphPipeline {
  const { words, constants } = writeSpirvGraph(bindInOrder(graph));
  // The constants belong to the graph, which outlives this call.
  const addressOf = (bytes: Uint8Array) => koffi.address(bytes.buffer) + BigInt(bytes.byteOffset);
  const pConstants = constants.map(({ id, type, data }) => ({
    id,
    pConstantData: addressOf(data.read()),
    pNext: { VkTensorDescriptionARM: describeTensor(tensorLayout(type)) },
  }));
  const resources = specs.map((spec, binding) => ({
    set: 0,
    binding,
    type: DescriptorType.TENSOR_ARM,
    access: binding < graph.inputs.length ? ('read' as const) : ('write' as const),
    tensor: tensorLayout(spec),
  }));
  const module = device.vk.createShaderModule(device.handle, { pCode: words });
  try {
    const chain = { VkDataGraphPipelineShaderModuleCreateInfoARM: { module, pName: 'main', pConstants } };
    return new GraphPipeline(device, { resources, chain, settings: variant.settings });
  } finally {
    device.vk.destroyShaderModule(device.handle, module);
  }
}

function sessionRequirements(pipeline: GraphPipeline): MemoryRequirements {
  // A graph of one kernel asks for none.
  let found: MemoryRequirements = { size: 0, alignment: 1, memoryTypeBits: -1 };
  let memory: ReturnType<Device['allocate']> | undefined;
  const allocator = (needs: MemoryRequirements) => ({ memory: (memory = pipeline.device.allocate((found = needs))) });
  new GraphSession(pipeline, { allocator }).dispose();
  memory?.dispose();
  return found;
}

function firstDifference(a: Uint8Array, b: Uint8Array): number {
  return Buffer.compare(a, b) === 0 ? -1 : a.findIndex((byte, i) => byte !== b[i]);
}

export function runGuarded(
  device: Device,
  graph: Graph,
  inputs: readonly HostTensor[],
  variant: Variant = {},
): HostTensor[] {
  const types = [...graph.inputs, ...graph.outputs].map(({ type }) => type);
  const random = new Random(types.reduce((seed, type) => seed + byteSize(type), 0));
  const specs = types.map((type) => specOf(type, variant, random));
  const pipeline = createPipeline(device, graph, specs, variant);
  try {
    const needs = [...specs.map((spec) => tensorRequirements(device, spec)), sessionRequirements(pipeline)];
    let end = GUARD_BYTES;
    const offsets = needs.map(({ size, alignment }) => {
      const offset = roundUp(end, alignment);
      end = roundUp(offset + size + GUARD_BYTES, 16);
      return offset;
    });
    const memory = pipeline.own(device.allocate(end));
    const all = device.array(Uint8Array, end, { at: { memory } });
    const slots = types.map((type, i) => ({ type, spec: specs[i], offset: offsets[i] }));
    const bindings = slots.map(({ spec, offset }, binding) => ({
      set: 0,
      binding,
      resource: device.tensor(spec, { at: { memory, offset } }),
    }));
    const [arenaStart, arenaSize] = [offsets.at(-1)!, needs.at(-1)!.size];
    const session = new GraphSession(pipeline, { allocator: () => ({ memory, offset: arenaStart }) });
    const batch = pipeline.own(device.batch()).dispatch(session, { bindings });

    const runAfter = (poison: number): HostTensor[] => {
      const before = new Uint8Array(end).fill(poison);
      inputs.forEach(({ bytes }, i) =>
        forEachRun(slots[i], (at, from, count) => before.set(bytes.subarray(from, from + count), at)),
      );
      all.writeSync(before);
      batch.runSync();
      const after = all.readSync().fill(poison, arenaStart, arenaStart + arenaSize);
      const outputs = slots.slice(inputs.length).map((slot) => {
        const bytes = new Uint8Array(byteSize(slot.type));
        forEachRun(slot, (at, to, count) => {
          bytes.set(after.subarray(at, at + count), to);
          after.fill(poison, at, at + count);
        });
        return { ...slot.type, bytes };
      });
      const stray = firstDifference(before, after);
      if (stray < 0) return outputs;
      const nearest = Math.max(
        offsets.findLastIndex((offset) => offset - GUARD_BYTES / 2 <= stray),
        0,
      );
      const owner = nearest < types.length ? `binding ${nearest}, ${formatType(types[nearest])}` : 'the session memory';
      throw new Error(`a kernel wrote where it may not, at byte ${stray - offsets[nearest]} of ${owner}`);
    };

    const [outputs, ...repeats] = (variant.poisons ?? [0xff, 0xcd]).map(runAfter);
    outputs.forEach((output, i) => {
      const at = Math.max(...repeats.map((other) => firstDifference(output.bytes, other[i].bytes)));
      if (at >= 0) throw new Error(`byte ${at} of output ${i}, ${formatType(output)}, depends on what memory held`);
    });
    return outputs;
  } finally {
    pipeline.dispose();
  }
}
