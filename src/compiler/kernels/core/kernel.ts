/** One kernel being written: its place in the grid, the tensors that it reaches, and the way to its output. */
import { invariant, UnsupportedError } from '../../../base/errors.js';
import { ceilDiv } from '../../../base/math.js';
import type { Value } from '../../../graph/ir.js';
import type { DeviceFeatures } from '../../plan/device.js';
import type { Group } from '../../schedule/group.js';
import type { Machine } from '../../schedule/machine.js';
import { operatorName } from '../../schedule/operation.js';
import type { Expr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { type LoopControl, Shader } from '../../../spirv/shader/shader.js';
import { declareFloatControls } from '../arithmetic/formats.js';
import type { Target } from '../arithmetic/lane.js';
import type { Bundle } from './bundle.js';
import { type Bound, boundsOf, type Coordinates, destinationOf, halfOf, meets } from './coordinates.js';
import type { Program } from './program.js';
import { Reader } from './reader.js';
import { StoredTensor, type TensorStore } from './stored-tensor.js';

/** Lavapipe silently leaves all loops once a thread has made this many iterations. */
const MOST_CPU_ITERATIONS = 65535;
/** For each multiprocessor: about a tenth of a second on a slow GPU, far below any driver's watchdog. */
const MOST_OPERATIONS_PER_DISPATCH = 2 ** 33;

export interface Grid {
  readonly threads: number;
  readonly workgroups: number;
  /** Requires full subgroups, and numbers the threads subgroup by subgroup. */
  readonly subgroups?: boolean;
  readonly matrices?: boolean;
}

export class Kernel implements Target {
  readonly shader: Shader;
  readonly features: DeviceFeatures;
  readonly machine: Machine;
  /** The group being written: the program's, or one of its stages. */
  group: Group;
  readonly workgroup: Index;
  /** Within the workgroup. */
  readonly thread: Index;
  private readonly perDispatch: number;
  private readonly tensors = new Map<Value, StoredTensor>();
  private readonly kept = new Map<Value, TensorStore>();
  private readonly readers = new Map<Group, Reader>();
  private readonly addresses: number[] = [];
  private iterations = 0;
  private repeats = 1;

  constructor(
    private readonly program: Program,
    readonly grid: Grid,
  ) {
    const { machine, group, memories, operations } = program;
    const { device } = machine;
    const shader = new Shader({ workgroupSize: grid.threads, vulkanMemoryModel: grid.matrices });
    [this.shader, this.features, this.machine, this.group] = [shader, device.features, machine, group];
    declareFloatControls(this);

    const dispatches = ceilDiv(Math.max(operations, 1), MOST_OPERATIONS_PER_DISPATCH * machine.units);
    this.perDispatch = Math.min(device.maxWorkgroupCount[0], ceilDiv(grid.workgroups, dispatches));
    const first = this.perDispatch < grid.workgroups ? shader.parameter('i32') : 0;
    this.workgroup = Index.of(shader.workgroupId().add(first), grid.workgroups);
    const size = device.subgroupSize;
    this.thread = grid.subgroups
      ? Index.of(shader.subgroupInvocation(), size).add(Index.of(shader.subgroupId(), grid.threads / size), size)
      : Index.of(shader.localId(), grid.threads);

    // A view record is loaded here, where it dominates every use.
    [...group.inputs, ...group.outputs].forEach((value, i) => memories[i].descriptor && this.tensor(value));
  }

  get reader(): Reader {
    const { group, readers } = this;
    if (!readers.has(group)) {
      const computed = group.nodes.filter((node) => node !== group.anchor);
      readers.set(group, new Reader(this, computed, (value) => this.storeOf(value), `stage ${readers.size}`));
    }
    return readers.get(group)!;
  }

  /** Gives a value that passes from one stage to the next its place. */
  keep(value: Value, store: TensorStore): void {
    this.kept.set(value, store);
  }

  private storeOf(value: Value): TensorStore {
    return this.kept.get(value) ?? this.tensor(value);
  }

  /** One of the group's inputs or outputs, or a temporary. */
  tensor(value: Value): StoredTensor {
    let tensor = this.tensors.get(value);
    if (!tensor) {
      const { group, scratch, memories } = this.program;
      const position = [...group.inputs, ...group.outputs, ...scratch].indexOf(value);
      invariant(position >= 0, 'a kernel reads a value that is not among its operands');
      const memory = memories[position] ?? value.type;
      if (!memories[position]?.descriptor) this.addresses.push(position);
      this.tensors.set(value, (tensor = new StoredTensor(this, memory)));
    }
    return tensor;
  }

  /** This thread's number in the whole grid. */
  get globalThread(): Index {
    return this.thread.add(this.workgroup, this.grid.threads);
  }

  /** A loop on the device. Unlike the shader's own, it refuses to be longer than the driver would run it. */
  repeat(count: number, body: (i: Index) => void, control?: LoopControl): void {
    if (count < 1) return;
    const outer = this.repeats;
    this.repeats *= count;
    if (count > 1) this.iterations += this.repeats + outer;
    if (this.iterations >= MOST_CPU_ITERATIONS && this.machine.device.kind === 'cpu') {
      const name = operatorName(this.group.anchor ?? this.group.nodes[0]);
      throw new UnsupportedError(`${name} needs longer loops than ${this.machine.device.name} can run`);
    }
    this.shader.repeat(count, body, control);
    this.repeats = outer;
  }

  /** Follows the group's path from the anchor's or the rows' coordinates to the output's. */
  private follow(start: Coordinates): { at: Coordinates; bounds: Bound[] } {
    let at = start;
    const bounds: Bound[] = [];
    for (const view of this.group.path) {
      this.reader.pinned.set(view, at);
      at = destinationOf(view, at);
      if (view.op === 'SLICE') bounds.push(...boundsOf(at, view.outputs[0].type.shape));
    }
    return { at, bounds };
  }

  /** Starts loading what `emit` will need at this place beside the anchor's result. */
  prefetch(start: Coordinates, width: number): void {
    const { at, bounds } = this.follow(start);
    const { outputs, anchor } = this.group;
    if (bounds.length === 0) this.reader.prefetch(outputs[0], at, width, anchor!.outputs[0]);
  }

  /**
   * Computes and stores the part of the output that follows from `results` at a place, which must be in bounds
   * even where `active` is false.
   */
  emit(start: Coordinates, width: number, results: ReadonlyMap<Value, Bundle>, active?: Expr<'bool'>): void {
    const { shader, reader } = this;
    const { at, bounds } = this.follow(start);
    const kept = meets(shader.emitter, bounds, width);
    if (!kept) {
      for (const which of [0, 1]) {
        const halves = [...results].map(([value, all]) => [value, all.count > 1 ? all.half(which) : all] as const);
        this.emit(halfOf(start, width, which), width / 2, new Map(halves), active);
      }
      return;
    }
    for (const [value, bundle] of results) reader.given.set(value, bundle);
    const [output] = this.group.outputs;
    // The loads stay outside the test of `active`, where the driver can start them early.
    shader.if(kept, () => {
      const bundle = reader.read(output, at, width);
      shader.if(active ?? shader.constant('bool', 1), () => this.storeOf(output).store(at, bundle));
    });
  }

  /** Adds the kernel to its program. */
  finish(): void {
    const { workgroups, subgroups } = this.grid;
    this.program.kernels.push({
      words: this.shader.finish(),
      subgroupSize: subgroups ? this.machine.device.subgroupSize : undefined,
      workgroups,
      workgroupsPerDispatch: this.perDispatch,
      addresses: this.addresses,
    });
  }
}
