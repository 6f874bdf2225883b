/** Runs a workload from host data or from the caller's resources. Each run in flight has a lane. */
import { sum } from '../base/math.js';
import type { MeasureOptions, Timings } from '../gpu/compute/batch.js';
import type { Device } from '../gpu/compute/device.js';
import type { Task } from '../gpu/compute/task.js';
import { orDispose } from '../gpu/vulkan/owned.js';
import type { CompiledWorkload } from './compiled.js';
import { DeviceRun, LARGE_BYTES } from './device-run.js';
import { copyRunsCommands, RunLane } from './lane.js';
import type { Runner, RunnerInput, RunnerOutputs, RunRequest } from './runner.js';
import { Session, type SessionOptions } from './session.js';
import type { Workload } from './workload.js';

/** Three lanes are enough for an upload, a run and a download to overlap. More are made while they are small. */
const LEAST_LANES = 3;
const MOST_LANES = 64;
const LANES_BYTES = 256 << 20;

export class DeviceRunner implements Runner {
  readonly session: Session;
  readonly workload: Workload;
  private readonly lanes: RunLane[] = [];
  private readonly portBytes: number;
  /** The lanes of the runs that may be in flight, oldest first. */
  private busy: RunLane[] = [];

  constructor(
    private readonly device: Device,
    workload: Workload | CompiledWorkload,
    options: SessionOptions,
  ) {
    const session = (this.session = new Session(device, workload, options));
    this.workload = session.workload;
    this.portBytes = sum(this.workload.resources.map(({ byteLength = 0 }) => byteLength));
    // Recording shows now what would otherwise fail in the first run.
    orDispose(session, () => session.prepare([...this.addLane().ports.values()]).dispose());
  }

  /** The memory that it holds, apart from the weights. */
  get bytes(): number {
    const ports = new Set(this.lanes.map((lane) => lane.ports)).size * this.portBytes;
    const inner = this.workload.intermediates.map(({ byteLength = 0 }) => byteLength);
    const arenas = this.session.graphs.map((graph) => graph.transientBytes);
    return ports + sum([...inner, ...arenas, ...this.lanes.map((lane) => lane.stagingBytes)]);
  }

  /** The run for which `start` would now have to wait, if any. */
  backlog(): Task<unknown> | undefined {
    this.busy = this.busy.filter(({ task }) => task?.done === false);
    const most = Math.min(Math.max(LANES_BYTES / this.portBytes, LEAST_LANES), MOST_LANES);
    return this.busy.length >= most ? this.busy[0].task : undefined;
  }

  start(inputs: readonly RunnerInput[], request: RunRequest = {}): Task<RunnerOutputs> {
    this.session.assertLive();
    while (this.backlog()?.wait());
    const lane = this.lanes.find((each) => !this.busy.includes(each)) ?? this.addLane();
    this.busy.push(lane);
    return new DeviceRun(this.session, lane, this.busy.length > 1).start(inputs, request);
  }

  measure(inputs: readonly RunnerInput[], options: MeasureOptions): Timings {
    const { device, session, workload, lanes } = this;
    device.idleSync();
    const start = performance.now();
    this.start(inputs).result();
    const firstMs = performance.now() - start;
    // The run has left the inputs in the first lane's ports, except for any that it used in place.
    const ports = new Map(lanes[0].ports);
    using copies = device.batch();
    workload.inputs.forEach((port, at) => {
      const [input, own] = [inputs[at], ports.get(port)!];
      if (input instanceof Uint8Array || 'stored' in input || input === own) return;
      copies.add(...copyRunsCommands(input, own, [{ srcOffset: 0, dstOffset: 0, size: port.byteLength ?? 0 }], copies));
    });
    copies.runSync();
    using batch = session.prepare([...ports.values()]);
    return { ...batch.measure(options), firstMs };
  }

  /** Where large copies have a queue of their own, a lane needs its own ports too, or they would wait for the graph. */
  private addLane(): RunLane {
    const { device, session, workload, lanes } = this;
    const streams =
      device.hasSeparateQueues && workload.resources.some((port) => (port.byteLength ?? 0) >= LARGE_BYTES);
    const bindings = lanes.length === 0 || streams ? session.allocate() : undefined;
    const ports = bindings ? new Map(workload.resources.map((port) => [port, bindings.get(port)])) : lanes[0].ports;
    lanes.push(new RunLane(session, ports));
    return lanes[lanes.length - 1];
  }
}
