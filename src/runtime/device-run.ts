/**
 * Plans one run on a lane: how each input reaches the device, and each output leaves it.
 *
 * Small data travels through staging memory, in the one submission that also holds the workload. A large output is
 * copied by a submission of its own, into memory that is lent to the caller. While other runs are in flight, large
 * copies go to the transfer queues, and overlap them.
 */
import { elementCount, sameShape, type Shape } from '../base/shape.js';
import type { DeviceArray } from '../gpu/compute/array.js';
import { overlap } from '../gpu/compute/hazard.js';
import type { Resource } from '../gpu/compute/resource.js';
import type { Task } from '../gpu/compute/task.js';
import { Tensor } from '../gpu/compute/tensor.js';
import { regionsOf, type CopyRegion } from './box.js';
import { overflowFlagsOf } from './checks/guards.js';
import { arrayOf, copyRunsCommands, numberOf, type BatchPart, type RunLane } from './lane.js';
import type { WorkloadResource } from './resource.js';
import type { RunnerInput, RunnerOutputs, RunnerTarget, RunRequest } from './runner.js';
import type { Session } from './session.js';

/** Less than this is copied by the host sooner than a second submission is made. */
export const LARGE_BYTES = 256 << 10;
/** The host pads or crops data of up to this many rows, so that the device's commands suit every shape. */
const MOST_HOST_RUNS = 64;

function runsFor({ shape, byteLength = 0 }: WorkloadResource, box: Shape, from: Shape, to: Shape): CopyRegion[] {
  return regionsOf(box, from, to, byteLength / elementCount(shape));
}

function whole({ byteLength = 0 }: WorkloadResource): CopyRegion[] {
  return [{ srcOffset: 0, dstOffset: 0, size: byteLength }];
}

function copyPart(source: Resource, target: Resource, variant: string, runs: () => readonly CopyRegion[]): BatchPart {
  const key = `${numberOf(source)}>${numberOf(target)} ${variant}`;
  return { key, commands: (owner) => copyRunsCommands(source, target, runs(), owner) };
}

export class DeviceRun {
  private readonly uploads: BatchPart[] = [];
  private readonly before: BatchPart[] = [];
  private readonly after: BatchPart[] = [];
  private readonly downloads: BatchPart[] = [];
  /** The caller's tensors that stand in for the lane's. */
  private readonly inPlace = new Map<WorkloadResource, Resource>();
  /** The resources that the run writes, which therefore cannot be read in place too. */
  private readonly written: Resource[] = [];
  /** Each lends a block that was reserved for an output. */
  private readonly loans: (() => void)[] = [];
  /** Whether every download may use the transfer queue. */
  private canStream = true;

  constructor(
    private readonly session: Session,
    private readonly lane: RunLane,
    private readonly overlaps: boolean,
  ) {}

  start(inputs: readonly RunnerInput[], request: RunRequest): Task<RunnerOutputs> {
    try {
      return this.submit(inputs, request);
    } finally {
      for (const lend of this.loans) lend();
    }
  }

  private submit(inputs: readonly RunnerInput[], { targets = [], isAwaited = false }: RunRequest): Task<RunnerOutputs> {
    const { session, lane, inPlace } = this;
    const { device, workload } = session;
    // A loan ends only in a turn of the event loop, which a blocking caller may never allow.
    const readers = workload.results.map((port, at) => this.leave(port, targets[at] ?? {}, isAwaited));
    workload.inputs.forEach((port, at) => this.enter(port, inputs[at]));
    // Kernels only ever raise these flags.
    const flags = overflowFlagsOf(workload);
    if (flags) this.before.push({ key: 'clear', commands: () => [arrayOf(this.portOf(flags))!.fillCommand(0)] });
    let key = 'run';
    for (const [{ index }, tensor] of inPlace) key += ` ${index}=${numberOf(tensor)}`;
    const bound = (): Resource[] => workload.resources.map((port) => this.portOf(port));
    const run: BatchPart = { key, commands: (owner) => session.commands(bound(), owner) };

    const downloadQueue = this.overlaps && this.canStream ? device.transferQueue : device.computeQueue;
    const batches = [
      ...(this.uploads.length > 0 ? [lane.batch(device.uploadQueue, this.uploads)] : []),
      lane.batch(device.computeQueue, [...this.before, run, ...this.after]),
      ...(this.downloads.length > 0 ? [lane.batch(downloadQueue, this.downloads)] : []),
    ];
    for (const batch of batches.slice(0, -1)) lane.task = batch.run();
    return (lane.task = batches[batches.length - 1].submit(() => readers.map((read) => read?.())));
  }

  private portOf(port: WorkloadResource): Resource {
    return this.inPlace.get(port) ?? (this.lane.ports.get(port) as Resource);
  }

  private canStandIn(port: WorkloadResource, data: Resource): boolean {
    const own = this.lane.ports.get(port);
    if (!(data instanceof Tensor && own instanceof Tensor) || port.aliasGroup !== undefined) return false;
    if (port.access === 'readWrite' || data.format !== own.format || !sameShape(data.shape, own.shape)) return false;
    return !this.written.some(({ span }) => overlap(span, data.span));
  }

  private enter(port: WorkloadResource, input: RunnerInput): void {
    const { data, shape, stored } = 'stored' in input ? input : { data: input, shape: port.shape, stored: port.shape };
    const isWhole = sameShape(stored, port.shape);
    const own = this.lane.ports.get(port) as Resource;
    const runs = (): CopyRegion[] => (isWhole ? whole(port) : runsFor(port, shape, stored, port.shape));
    const variant = isWhole ? '' : `${shape} ${stored}`;
    if (!(data instanceof Uint8Array)) {
      data.assertUsableOn(this.session.device);
      if (isWhole && this.canStandIn(port, data)) this.inPlace.set(port, data);
      else if (data !== own) this.before.push(copyPart(data, own, variant, runs));
      return;
    }
    const staging = this.lane.staging(port, 'upload');
    const rows = staging.byteLength < LARGE_BYTES ? runs() : undefined;
    if (rows && rows.length <= MOST_HOST_RUNS) {
      for (const { srcOffset, dstOffset, size } of rows)
        staging.storeMapped(data.subarray(srcOffset, srcOffset + size), dstOffset);
      this.before.push(copyPart(staging, own, '', () => whole(port)));
      return;
    }
    staging.storeMapped(data);
    const { uploadQueue, computeQueue } = this.session.device;
    const streams = this.overlaps && uploadQueue !== computeQueue && arrayOf(own)?.span.crossesQueues;
    (streams ? this.uploads : this.before).push(copyPart(staging, own, variant, runs));
  }

  /** Returns what reads the output once the run is over, if it comes to the host. */
  private leave(port: WorkloadResource, target: RunnerTarget, mayBorrow: boolean): (() => Uint8Array) | undefined {
    const { shape = port.shape, into, keep } = target;
    if (keep) this.inPlace.set(port, keep);
    if (into === 'nowhere') return undefined;
    const isWhole = sameShape(shape, port.shape);
    const runs = (): CopyRegion[] => (isWhole ? whole(port) : runsFor(port, shape, port.shape, shape));
    const copyTo = (to: Resource): BatchPart => copyPart(this.portOf(port), to, isWhole ? '' : `${shape}`, runs);
    if (into && !(into instanceof Uint8Array)) {
      into.assertUsableOn(this.session.device);
      if (isWhole && !keep && this.canStandIn(port, into)) {
        this.inPlace.set(port, into);
        this.written.push(into);
      } else this.after.push(copyTo(into));
      return undefined;
    }

    const { byteLength: portBytes = 0 } = port;
    const size = isWhole ? portBytes : (portBytes / elementCount(port.shape)) * elementCount(shape);
    const result = (): Uint8Array => into?.subarray(0, size) ?? new Uint8Array(size);
    const rows = portBytes < LARGE_BYTES ? runs() : undefined;
    if (rows && rows.length <= MOST_HOST_RUNS) {
      const staging = this.lane.staging(port, 'readback');
      this.after.push(copyPart(this.portOf(port), staging, '', () => whole(port)));
      return () => readRows(staging, rows, result());
    }
    const { pinned } = this.session.device;
    const reserved = !into && mayBorrow && size >= LARGE_BYTES ? pinned.reserve(size) : undefined;
    let filled = into?.subarray(0, size);
    if (reserved) this.loans.push(() => (filled = pinned.lend(reserved, size)));
    const block = reserved ?? (into && pinned.lenderOf(into));
    const staging = block ? undefined : this.lane.staging(port, 'readback');
    this.canStream &&= arrayOf(this.portOf(port))?.span.crossesQueues ?? false;
    this.downloads.push(copyTo(block?.array ?? (staging as DeviceArray)));
    return () => staging?.loadMapped(result()) ?? (filled as Uint8Array);
  }
}

function readRows(staging: DeviceArray, rows: readonly CopyRegion[], bytes: Uint8Array): Uint8Array {
  for (const { srcOffset, dstOffset, size } of rows)
    staging.loadMapped(bytes.subarray(dstOffset, dstOffset + size), srcOffset);
  return bytes;
}
