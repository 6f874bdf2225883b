/** Runs a workload from host data, with one submission a run: uploads, the workload, and downloads. */
import type { DeviceArray } from '../gpu/compute/array.js';
import type { Batch, Command, MeasureOptions, Timings } from '../gpu/compute/batch.js';
import type { Copyable } from '../gpu/compute/copy.js';
import type { Device } from '../gpu/compute/device.js';
import type { MemoryKind } from '../gpu/compute/memory.js';
import { Resource } from '../gpu/compute/resource.js';
import type { Task } from '../gpu/compute/task.js';
import { orDispose } from '../gpu/vulkan/owned.js';
import type { BindingSet } from './binding-set.js';
import type { WorkloadResource } from './resource.js';
import type { Runner, RunnerInput } from './runner.js';
import { Session, type SessionOptions } from './session.js';
import type { Workload } from './workload.js';

/** The mapped memory of one run in flight, and its recorded commands. */
interface Lane {
  readonly uploads: readonly DeviceArray<Uint8Array>[];
  readonly downloads: readonly DeviceArray<Uint8Array>[];
  readonly batch: Batch;
  task?: Task<Uint8Array[]>;
}

/** With this many runs in flight, another waits for the oldest. */
const MOST_LANES = 64;

export class DeviceRunner implements Runner {
  readonly session: Session;
  private readonly bindings: BindingSet;
  private readonly commands: readonly Command[];
  /** The least recently used is first. */
  private readonly lanes: Lane[] = [];

  constructor(
    private readonly device: Device,
    readonly workload: Workload,
    options: SessionOptions,
  ) {
    const session = (this.session = new Session(device, workload, options));
    this.bindings = orDispose(session, () => session.allocate());
    this.commands = orDispose(session, () => session.commands(this.bindings, session));
  }

  start(inputs: readonly RunnerInput[]): Task<Uint8Array[]> {
    const lane = this.idleLane();
    inputs.forEach((input, index) => input instanceof Resource || lane.uploads[index].storeMapped(input));
    const sources = inputs.map((input, index) => (input instanceof Resource ? input : lane.uploads[index]));
    using special = inputs.some((input) => input instanceof Resource)
      ? this.record(sources, lane.downloads)
      : undefined;
    const finish = (): Uint8Array[] => lane.downloads.map((array) => array.loadMapped());
    return (lane.task = (special ?? lane.batch).submit(finish));
  }

  measure(inputs: readonly RunnerInput[], options: MeasureOptions): Timings {
    const start = performance.now();
    this.start(inputs).result();
    const firstMs = performance.now() - start;
    using batch = this.device.batch().add(...this.commands);
    return { ...batch.measure(options), firstMs };
  }

  private idleLane(): Lane {
    const { lanes } = this;
    const isFree = lanes.length > 0 && (lanes[0].task?.wait(lanes.length < MOST_LANES ? 0 : Infinity) ?? true);
    const lane = isFree ? (lanes.shift() as Lane) : this.newLane();
    lanes.push(lane);
    return lane;
  }

  private newLane(): Lane {
    const staging = (resources: readonly WorkloadResource[], memory: MemoryKind): DeviceArray<Uint8Array>[] =>
      resources.map(({ byteLength = 0 }) =>
        this.session.own(this.device.array(Uint8Array, byteLength, { memory, uninitialized: true })),
      );
    const uploads = staging(this.workload.inputs, 'upload');
    const downloads = staging(this.workload.outputs, 'readback');
    return { uploads, downloads, batch: this.record(uploads, downloads) };
  }

  private record(sources: readonly Resource[], targets: readonly Copyable[]): Batch {
    const { bindings, workload } = this;
    const batch = this.session.own(this.device.batch());
    return orDispose(batch, () => {
      workload.inputs.forEach((input, index) =>
        batch.copy(sources[index] as Copyable, bindings.get(input) as Copyable),
      );
      batch.add(...this.commands);
      workload.outputs.forEach((output, index) => batch.copy(bindings.get(output) as Copyable, targets[index]));
      return batch;
    });
  }
}
