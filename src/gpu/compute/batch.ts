/**
 * A batch is a list of commands, each of which says what it reads and writes. Recording puts a barrier wherever a
 * command conflicts with one since the last barrier. The recording is kept, so running a batch again only submits it.
 */
import { expectInteger } from '../vulkan/errors.js';
import type { VkSubmitInfo2 } from '../vulkan/generated/types.js';
import type { Owned } from '../vulkan/owned.js';
import type { DeviceArray, TypedArray } from './array.js';
import { recordBarrier, recordHostBarrier } from './barrier.js';
import type { SubgroupOperation } from './builder/subgroup.js';
import { copyCommands, type Copyable } from './copy.js';
import { DeviceObject } from './device-object.js';
import type { Device } from './device.js';
import { conflict, type Access, type Span, type Touch } from './hazard.js';
import { histogramCommands, type HistogramOptions } from './primitives/histogram.js';
import { reduceCommands } from './primitives/reduce.js';
import { scanCommands, type ScanOptions } from './primitives/scan.js';
import { sortCommands, type SortOptions } from './primitives/sort.js';
import type { WordArray } from './primitives/tiles.js';
import type { Queue, Submission } from './queue.js';
import type { Resource } from './resource.js';
import { Task } from './task.js';
import { Timestamps } from './timestamps.js';

export interface ResourceUse {
  readonly resource: Resource;
  readonly access: Access;
}

export interface Command {
  readonly uses: readonly ResourceUse[];
  /** Other objects that must be alive whenever the command runs. */
  readonly objects?: readonly DeviceObject[];
  /** Memory that it reads and writes besides its resources. */
  readonly scratch?: readonly Span[];
  /** Leaves out the barrier after this command: the caller orders what follows. */
  readonly unordered?: boolean;
  record(commandBuffer: bigint): void;
}

/** Something that a batch can dispatch with arguments, such as a program. */
export interface Dispatchable<Arguments> {
  /** `owner` keeps whatever the commands need, such as descriptor sets. */
  commands(args: Arguments, owner: Owned): Command[];
}

export interface MeasureOptions {
  /** The number of timed runs. The default is 1. */
  readonly repeat?: number;
  /** How long to run untimed first, for the device to reach its speed. There is always one such run. */
  readonly warmUpMs?: number;
}

export interface Timings {
  /** The untimed first run, which includes whatever the driver put off until then. */
  readonly firstMs: number;
  /** Each run's time, from submission until the host saw the end. */
  readonly wallMs: readonly number[];
  /** Each run's time by the device's timestamps. The list is empty if the device has none. */
  readonly gpuMs: readonly number[];
}

interface Recording {
  readonly commandBuffer: bigint;
  submission?: Submission;
}

/** Past this many runs of one batch in flight, another waits for the oldest. */
const MOST_RECORDINGS = 64;

/** A barrier after this many accesses, needed or not, keeps the search for conflicts linear. */
const MOST_UNSYNCHRONIZED = 1024;

export class Batch extends DeviceObject {
  private readonly commands: Command[] = [];
  private readonly needs = new Set<DeviceObject>();
  private touches: Touch[] = [];
  private recordings: Recording[] = [];

  /** @internal */
  constructor(
    device: Device,
    private readonly queue: Queue = device.computeQueue,
  ) {
    super('batch', device);
    this.onDispose(() => this.dropRecordings());
  }

  /** Adds a run of a program, or of a graph session. */
  dispatch<Arguments>(target: Dispatchable<Arguments>, args: Arguments): this {
    this.assertLive();
    return this.add(...target.commands(args, this));
  }

  /** Adds a copy between arrays, tensors or images of one size. An array holds the others' contents packed. */
  copy(source: Copyable, target: Copyable): this {
    this.assertLive();
    return this.add(...copyCommands(source, target, this));
  }

  fill<T extends TypedArray>(array: DeviceArray<T>, value: T[number]): this {
    return this.add(array.fillCommand(value));
  }

  /** Adds a reduction of `input` into an array of one element. */
  reduce<T extends WordArray>(
    input: DeviceArray<T>,
    result: DeviceArray<T>,
    operation: SubgroupOperation = 'add',
  ): this {
    return this.add(...reduceCommands(input, result, operation, this));
  }

  /** Adds a scan, whose `output` may be its `input`. */
  scan<T extends WordArray>(input: DeviceArray<T>, output: DeviceArray<T>, options: ScanOptions = {}): this {
    return this.add(...scanCommands(input, output, options, this));
  }

  /** Adds a stable sort, in place. */
  sort(keys: DeviceArray<WordArray>, options: SortOptions = {}): this {
    return this.add(...sortCommands(keys, options, this));
  }

  /** Adds a histogram, with one bin for each element of `counts`. */
  histogram(input: DeviceArray, counts: DeviceArray<Uint32Array>, options: HistogramOptions = {}): this {
    return this.add(...histogramCommands(input, counts, options, this));
  }

  /** Adds raw commands, made with `device.vk`. `record` may be called more than once. Images are in GENERAL layout. */
  record(uses: readonly ResourceUse[], record: (commandBuffer: bigint) => void): this {
    return this.add({ uses, record });
  }

  /** @internal */
  add(...commands: readonly Command[]): this {
    this.assertLive();
    const needs = commands.flatMap(({ uses, objects = [] }) => [...uses.map(({ resource }) => resource), ...objects]);
    for (const object of needs) object.assertUsableOn(this.device);
    for (const object of needs) this.needs.add(object);
    this.commands.push(...commands);
    // A submission in flight keeps the list that it was given.
    if (this.recordings.length > 0) this.touches = [...this.touches];
    this.touches.push(...commands.flatMap(touchesOf));
    this.dropRecordings();
    return this;
  }

  /** Submits the batch. It runs after all work that was submitted before, where the two share memory. */
  run(): Task {
    return this.submit(() => {});
  }

  runSync(): void {
    this.run().result();
  }

  /** Submits the batch and disposes it. */
  runOnce(): Task {
    try {
      return this.run();
    } finally {
      this.dispose();
    }
  }

  /** Runs the batch again and again, blocking, and times it. */
  measure({ repeat = 1, warmUpMs = 0 }: MeasureOptions = {}): Timings {
    expectInteger(repeat, 'the number of runs', 1);
    this.assertLive();
    using timed = new Batch(this.device, this.queue);
    const clock = this.device.timestampBits > 0 ? timed.own(new Timestamps(this.device, 2)) : undefined;
    timed.add(...(clock ? [clock.reset(), clock.take(0), ...this.commands, clock.take(1)] : this.commands));
    const timeRun = (): number => {
      const start = performance.now();
      timed.runSync();
      return performance.now() - start;
    };
    const firstMs = timeRun();
    for (let spent = firstMs; spent < warmUpMs;) spent += timeRun();
    const [wallMs, gpuMs]: number[][] = [[], []];
    for (let run = 0; run < repeat; run++) {
      wallMs.push(timeRun());
      const ticks = clock?.read();
      if (clock && ticks) gpuMs.push(clock.milliseconds(ticks[0], ticks[1]));
    }
    return { firstMs, wallMs, gpuMs };
  }

  /**
   * Records the commands, and the barriers between them, into the caller's `VkCommandBuffer`. The caller orders them
   * with its own commands, submits, and keeps this batch and its resources until the work is over.
   */
  recordInto(commandBuffer: bigint): void {
    this.assertRunnable();
    let unsynchronized: Touch[] = [];
    for (const command of this.commands) {
      const touches = touchesOf(command);
      if (unsynchronized.length > MOST_UNSYNCHRONIZED || conflict(unsynchronized, touches)) {
        recordBarrier(this.device, commandBuffer);
        unsynchronized = [];
      }
      const resources = new Set(command.uses.map(({ resource }) => resource));
      for (const resource of resources) resource.enter(commandBuffer);
      command.record(commandBuffer);
      for (const resource of resources) resource.leave(commandBuffer);
      if (!command.unordered) unsynchronized.push(...touches);
    }
  }

  /** @internal */
  submit<T>(finish: () => T, chain?: VkSubmitInfo2['pNext']): Task<T> {
    this.assertRunnable();
    const recording = this.idleRecording();
    recording.submission = this.device.scheduler.submit(this.queue, recording.commandBuffer, this.touches, chain);
    return new Task(recording.submission, finish, this.device.scheduler.checkResults);
  }

  /** @internal Whether something that it needs has been disposed, so that it can never run again. */
  get isStale(): boolean {
    for (const object of this.needs) if (object.disposed) return true;
    return false;
  }

  private assertRunnable(): void {
    this.assertLive();
    for (const object of this.needs) object.assertLive();
  }

  /** A command buffer cannot be submitted while it is pending, so a batch that runs ahead is recorded several times. */
  private idleRecording(): Recording {
    const { recordings, queue, device } = this;
    const oldest = recordings[0]?.submission;
    const patience = recordings.length < MOST_RECORDINGS ? 0 : Infinity;
    if (recordings.length > 0 && (oldest === undefined || queue.wait(oldest, patience))) {
      recordings.push(recordings.shift() as Recording);
      return recordings[recordings.length - 1];
    }
    const commandBuffer = queue.newCommandBuffer();
    try {
      device.vk.beginCommandBuffer(commandBuffer, {});
      recordBarrier(device, commandBuffer);
      this.recordInto(commandBuffer);
      recordHostBarrier(device, commandBuffer);
      device.vk.endCommandBuffer(commandBuffer);
    } catch (error) {
      queue.freeCommandBuffer(commandBuffer);
      throw error;
    }
    recordings.push({ commandBuffer });
    return recordings[recordings.length - 1];
  }

  private dropRecordings(): void {
    for (const { commandBuffer } of this.recordings) {
      this.device.scheduler.afterPendingWork(() => this.queue.freeCommandBuffer(commandBuffer));
    }
    this.recordings = [];
  }
}

function touchesOf({ uses, scratch = [] }: Command): Touch[] {
  return [
    ...uses.map(({ resource, access }) => ({ span: resource.span, access })),
    ...scratch.map((span) => ({ span, access: 'readWrite' as const })),
  ];
}
