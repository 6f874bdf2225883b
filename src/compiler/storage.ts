/** Where each stored value lives: behind the application's descriptor, with the pipeline's weights, or in the arena. */
import { ELEMENT_BYTES } from '../base/element.js';
import { LimitError } from '../base/errors.js';
import { gcd, roundUp, sum } from '../base/math.js';
import { byteSize, elementCount, formatType, packedStrides } from '../base/shape.js';
import type { Slot, Value } from '../graph/ir.js';
import { ARENA_ALIGNMENT, type ArenaPlanner, planArena } from './passes/arena.js';
import type { AssembledGraph } from './passes/fuse/concat.js';
import type { ArenaBlock, Block, Region, Upload } from './plan/plan.js';
import type { PortDescription } from './plan/request.js';
import { TENSOR_ALIGNMENT } from './plan/view-record.js';
import type { TensorRoute } from './schedule/group.js';

/** Kernels count elements in 32 bits. */
const MOST_ELEMENTS = 2 ** 31 - 1;

/** An argument of a step. Offsets in the arena are filled in once all lifetimes are known. */
export interface StepArgument {
  readonly region: Region;
  offset: number;
}

/** When a step uses a tensor. */
export interface Moment {
  readonly setup: boolean;
  readonly wave: number;
  readonly step: number;
}

interface Transient {
  readonly addresses: StepArgument[];
  readonly size: number;
  readonly first: Moment;
  last: Moment;
}

function descriptorFor({ type }: Value, slot: Slot, resource: PortDescription): TensorRoute['descriptor'] {
  const strides = resource.tensor?.strides ?? packedStrides(type.shape, ELEMENT_BYTES[type.element]);
  const outer = strides.slice(0, -1).filter((_, axis) => type.shape[axis] > 1);
  return {
    set: slot.set,
    binding: slot.binding,
    arrayElement: slot.arrayElement,
    alignment: outer.reduce(gcd, TENSOR_ALIGNMENT),
  };
}

export class Storage {
  readonly uploads: Upload[] = [];
  readonly regionBytes: Record<Region, number> = { staging: 0, weights: 0, transient: 0, persistent: 0 };
  readonly weightBlocks: Block[] = [];
  private readonly descriptors = new Map<Value, TensorRoute['descriptor']>();
  private readonly staged = new Map<Value, number>();
  private readonly weights = new Map<Value, number>();
  private readonly transients = new Map<Value, Transient>();
  private readonly unbound: readonly Value[];

  constructor(
    private readonly graph: AssembledGraph,
    /** The slots of the graph's inputs, then of its outputs. Outputs beyond these are left in the arena. */
    slots: readonly Slot[],
    resources: readonly PortDescription[],
    /** The constants that steps read directly, not through a value derived in set-up. */
    resident: ReadonlySet<Value>,
    private readonly blobs: Uint8Array[],
  ) {
    const keyOf = ({ set, binding, arrayElement }: Slot): string => `${set} ${binding} ${arrayElement}`;
    const described = new Map(resources.map((resource) => [keyOf(resource), resource]));
    const ports = [...graph.inputs, ...graph.outputs];
    slots.forEach((slot, i) =>
      this.descriptors.set(ports[i], descriptorFor(ports[i], slot, described.get(keyOf(slot))!)),
    );
    this.unbound = ports.slice(slots.length);
    for (const constant of resident) this.weights.set(constant, this.upload('weights', constant));
  }

  private reserve(region: Region, value: Value): number {
    const [offset, size] = [this.regionBytes[region], roundUp(byteSize(value.type), ARENA_ALIGNMENT)];
    this.regionBytes[region] += size;
    if (region === 'weights') this.weightBlocks.push({ offset, size });
    return offset;
  }

  private upload(region: Upload['region'], value: Value): number {
    const place = ({ type, constant }: Value, offset: number): number => {
      const { id, parts } = constant!;
      if (parts) return parts.reduce((start, part) => place(part, start), offset);
      const source = id === undefined ? { blob: this.blobs.push(constant!.read()) - 1 } : { constant: id };
      this.uploads.push({ ...source, region, offset, size: byteSize(type) });
      return offset + byteSize(type);
    };
    const offset = this.reserve(region, value);
    place(value, offset);
    return offset;
  }

  private stage(value: Value): number {
    if (!this.staged.has(value)) this.staged.set(value, this.upload('staging', value));
    return this.staged.get(value)!;
  }

  /** The bytes by which a part's address lies past its tensor's, where that keeps it aligned. Parts then share kernels. */
  private displacement(value: Value): number | undefined {
    const { tensor, origin } = this.graph.placements.get(value) ?? {};
    if (!tensor || this.descriptors.has(tensor)) return undefined;
    const strides = packedStrides(tensor.type.shape, ELEMENT_BYTES[tensor.type.element]);
    const bytes = sum(origin!.map((start, axis) => start * strides[axis]));
    return bytes % TENSOR_ALIGNMENT === 0 ? bytes : undefined;
  }

  memoryOf(value: Value): TensorRoute {
    const { tensor = value, origin } = this.graph.placements.get(value) ?? {};
    const { element, shape } = tensor.type;
    if (elementCount(shape) > MOST_ELEMENTS) {
      throw new LimitError(
        `${formatType(tensor.type)} has more than the ${MOST_ELEMENTS} elements that a tensor may have`,
      );
    }
    return {
      element,
      shape,
      origin: this.displacement(value) === undefined ? origin : undefined,
      descriptor: this.descriptors.get(tensor),
    };
  }

  addressOf(value: Value, moment: Moment): StepArgument {
    const tensor = this.graph.placements.get(value)?.tensor ?? value;
    const past = this.displacement(value) ?? 0;
    // Only a block of `weights` can take several uploads.
    if (tensor.constant?.parts && !this.weights.has(tensor)) this.weights.set(tensor, this.upload('weights', tensor));
    if (tensor.constant && !tensor.constant.parts && moment.setup)
      return { region: 'staging', offset: this.stage(tensor) };
    if (moment.setup && !this.weights.has(tensor)) this.weights.set(tensor, this.reserve('weights', tensor));
    if (this.weights.has(tensor)) return { region: 'weights', offset: this.weights.get(tensor)! + past };
    let transient = this.transients.get(tensor);
    transient ??= {
      addresses: [],
      size: byteSize(tensor.type),
      first: moment,
      last: moment,
    };
    transient.last = moment;
    this.transients.set(tensor, transient);
    const address: StepArgument = { region: 'transient', offset: past };
    transient.addresses.push(address);
    return address;
  }

  /** Their offsets are known once the arena is laid out. */
  unboundOutputs(): Block[] {
    return this.unbound.map((output) => ({
      offset: this.transients.get(output)!.addresses[0].offset,
      size: byteSize(output.type),
    }));
  }

  /** Settles the offsets of all the transient addresses that were given out. */
  layOutArena(planner: ArenaPlanner): ArenaBlock[] {
    const transients = [...this.transients.values()];
    if (this.unbound.length > 0) {
      const end = transients.map(({ last }) => last).reduce((a, b) => (b.step > a.step ? b : a));
      for (const output of this.unbound) this.transients.get(output)!.last = end;
    }
    const { offsets, size } = planArena(
      transients.map(({ size, first, last }) => ({ size, first: first.wave, last: last.wave })),
      planner,
    );
    this.regionBytes.transient = size;
    return transients.map(({ addresses, size, first, last }, i) => {
      for (const address of addresses) address.offset += offsets[i];
      return { offset: offsets[i], size, firstStep: first.step, lastStep: last.step };
    });
  }
}
