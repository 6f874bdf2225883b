/** One kernel being written: its place in the grid, the tensors that it reaches, and the way to its exits. */
import { invariant, UnsupportedError } from '../../../base/errors.js';
import { ceilDiv } from '../../../base/math.js';
import { sourcesOf } from '../../../graph/idioms/index.js';
import type { Value } from '../../../graph/ir.js';
import type { DeviceFeatures } from '../../plan/device.js';
import type { Exit, Stage } from '../../schedule/group.js';
import { type Machine, MOST_LOOP_ITERATIONS } from '../../schedule/machine.js';
import { isAnchor } from '../../schedule/operation-table.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { type LoopControl, ShaderWriter } from '../../../spirv/shader/shader.js';
import { declareFloatControls } from '../arithmetic/formats.js';
import type { KernelScope } from '../arithmetic/lane.js';
import type { Bundle } from './bundle.js';
import { type Bound, boundsOf, type Coordinates, destinationOf, halfOf, meets } from './coordinates.js';
import type { KernelSet } from './kernel-set.js';
import { OverflowWatch } from './overflow-watch.js';
import { Reader } from './reader.js';
import { StoredTensor, type TensorStore } from './stored-tensor.js';

/** For each multiprocessor: about a tenth of a second on a slow GPU, far below any driver's watchdog. */
const MOST_OPERATIONS_PER_DISPATCH = 2 ** 33;

export interface KernelGrid {
  readonly threads: number;
  readonly workgroups: number;
  /** Requires full subgroups, and numbers the threads subgroup by subgroup. */
  readonly subgroups?: boolean;
  readonly matrices?: boolean;
}

export class Kernel implements KernelScope {
  readonly shader: ShaderWriter;
  readonly features: DeviceFeatures;
  readonly machine: Machine;
  readonly workgroup: Index;
  /** This thread's number within the workgroup. */
  readonly thread: Index;
  readonly overflows?: OverflowWatch;
  private readonly perDispatch: number;
  private readonly tensors = new Map<Value, StoredTensor>();
  private readonly kept = new Map<Value, TensorStore>();
  private readonly withheld = new Set<Value>();
  private readonly readers = new Map<Stage, Reader>();
  private readonly addresses: number[] = [];
  private readonly sizes: number[] = [];
  private iterations = 0;
  private repeats = 1;

  constructor(
    private readonly set: KernelSet,
    readonly grid: KernelGrid,
    /** The stage that is being written. */
    public stage: Stage = set.group.stages[0],
  ) {
    const { machine, group, memories, operations } = set;
    const { device } = machine;
    const shader = new ShaderWriter({ workgroupSize: grid.threads, vulkanMemoryModel: grid.matrices });
    [this.shader, this.features, this.machine] = [shader, device.features, machine];
    declareFloatControls(this);
    this.overflows =
      set.overflowFlags && new OverflowWatch({ shader, features: this.features }, group, set.overflowFlags);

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
    const { stage, readers } = this;
    if (!readers.has(stage)) {
      const computed = stage.nodes.filter((node) => !isAnchor(node));
      readers.set(
        stage,
        new Reader(this, computed, (value) => this.kept.get(value) ?? this.tensor(value), `stage ${readers.size}`),
      );
    }
    return readers.get(stage)!;
  }

  /** Gives a value that passes from one stage to the next its place. */
  keep(value: Value, store: TensorStore): void {
    this.kept.set(value, store);
  }

  /** The value reaches the next stage in another way, so `emit` computes it and stores nothing. */
  withhold(value: Value): void {
    this.withheld.add(value);
  }

  private store(value: Value, at: Coordinates, bundle: Bundle): void {
    const kept = this.kept.get(value);
    if (!kept) return this.tensor(value).store(at, bundle);
    kept.store(at, bundle);
    // Every workgroup has the same value, so the first stores it for other kernels.
    if (this.set.group.outputs.includes(value)) {
      this.shader.if(this.workgroup.within(this.shader.emitter, 1), () => this.tensor(value).store(at, bundle));
    }
  }

  /** One of the group's inputs or outputs, or a temporary. */
  tensor(value: Value): StoredTensor {
    let tensor = this.tensors.get(value);
    if (!tensor) {
      const { group, scratch, memories } = this.set;
      const position = [...group.inputs, ...group.outputs, ...scratch].indexOf(value);
      invariant(position >= 0, 'a kernel reads a value that is not among its operands');
      const memory = memories[position] ?? value.type;
      if (!memories[position]?.descriptor) this.addresses.push(position);
      this.tensors.set(value, (tensor = new StoredTensor(this, memory)));
    }
    return tensor;
  }

  /** A number that the dispatch brings, so that the code does not depend on it. All tensors must have been reached. */
  argument(size: number): SpirvExpr<'u32'> {
    this.sizes.push(size);
    return this.shader.parameter('u32');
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
    if (this.iterations >= MOST_LOOP_ITERATIONS && this.machine.device.kind === 'cpu') {
      const [{ op: name }] = sourcesOf(['anchor' in this.stage ? this.stage.anchor : this.stage.nodes[0]]);
      throw new UnsupportedError(`${name} needs longer loops than ${this.machine.device.name} can run`);
    }
    this.shader.repeat(count, body, control ?? (this.machine.target.unrollsWisely ? 'default' : 'keep'));
    this.repeats = outer;
  }

  /** Follows an exit's path from the coordinates of the stage's loop to its own. */
  private follow({ path }: Exit, start: Coordinates): { at: Coordinates; bounds: Bound[] } {
    let at = start;
    const bounds: Bound[] = [];
    this.reader.pinned.clear();
    for (const view of path) {
      this.reader.pinned.set(view, at);
      at = destinationOf(view, at);
      if (view.op === 'SLICE') bounds.push(...boundsOf(at, view.outputs[0].type.shape));
    }
    return { at, bounds };
  }

  /** Starts loading what `emit` will need at this place beside the anchor's result. */
  prefetch(start: Coordinates, width: number): void {
    const { stage } = this;
    const pending = 'anchor' in stage ? stage.anchor.outputs : [];
    for (const exit of stage.exits) {
      const { at, bounds } = this.follow(exit, start);
      if (bounds.length === 0) this.reader.prefetch(exit.value, at, width, new Set(pending));
    }
  }

  /**
   * Computes and stores the parts of the exits that follow from `results` at a place, which must be in bounds even where
   * `active` is false. Returns the first exit's elements there, unless a slice may leave them out.
   */
  emit(
    start: Coordinates,
    width: number,
    results: ReadonlyMap<Value, Bundle>,
    active?: SpirvExpr<'bool'>,
  ): Bundle | undefined {
    const emitAll = (): Bundle | undefined =>
      this.stage.exits.map((exit) => this.emitExit(exit, start, width, results, active))[0];
    return this.overflows ? this.overflows.onlyWhere(active, emitAll) : emitAll();
  }

  private emitExit(
    exit: Exit,
    start: Coordinates,
    width: number,
    results: ReadonlyMap<Value, Bundle>,
    active?: SpirvExpr<'bool'>,
  ): Bundle | undefined {
    const { shader, reader } = this;
    const { at, bounds } = this.follow(exit, start);
    const inside = meets(shader.emitter, bounds, width);
    if (!inside) {
      for (const which of [0, 1]) {
        const halves = [...results].map(([value, all]) => [value, all.count > 1 ? all.half(which) : all] as const);
        this.emitExit(exit, halfOf(start, width, which), width / 2, new Map(halves), active);
      }
      return undefined;
    }
    for (const [value, bundle] of results) reader.given.set(value, bundle);
    let stored: Bundle | undefined;
    // The loads stay outside the test of `active`, where the driver can start them early.
    shader.if(inside, () => {
      const bundle = (stored = reader.read(exit.value, at, width));
      if (!this.withheld.has(exit.value))
        shader.if(active ?? shader.constant('bool', 1), () => this.store(exit.value, at, bundle));
    });
    return inside.constant ? stored : undefined;
  }

  /** Adds the kernel to its set. */
  finish(): void {
    const { workgroups, subgroups } = this.grid;
    this.overflows?.report();
    this.set.kernels.push({
      words: this.shader.finish(),
      subgroupSize: subgroups ? this.machine.device.subgroupSize : undefined,
      workgroups,
      workgroupsPerDispatch: this.perDispatch,
      addresses: this.addresses,
      sizes: this.sizes,
    });
  }
}
