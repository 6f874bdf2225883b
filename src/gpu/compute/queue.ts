/** A queue and its work in flight. Each submission has a fence, which can be polled, blocked on or awaited. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { nativeCommand } from '../vulkan/commands.js';
import { errorOfResult, type VulkanError } from '../vulkan/errors.js';
import { CommandBufferLevel, PipelineStage2, Result, SemaphoreType } from '../vulkan/generated/constants.js';
import type { VkSemaphoreSubmitInfo, VkSubmitInfo2 } from '../vulkan/generated/types.js';
import type { QueueChoice } from '../vulkan/logical-device.js';
import { addressOf, Arguments } from '../vulkan/marshal.js';
import { flushMessages } from '../vulkan/messenger.js';
import type { Device } from './device.js';
import type { Touch } from './hazard.js';

/**
 * Waking a thread takes longer than a small model does. So work is polled for this long after its start, and again
 * around the time that the work before it took. A CPU device has better use for the core.
 */
const POLL_MS = 2;
/** How long a pool thread waits at a time, so that it cannot keep the process from exiting. */
const THREAD_WAIT_MS = 250;
const FOREVER = 2n ** 64n - 1n;

export class Submission {
  done = false;
  error?: VulkanError;
  readonly startMs: number = performance.now();
  /** Run once, when the work has finished or failed. */
  readonly actions: (() => void)[] = [];

  constructor(
    readonly queue: Queue,
    readonly fence: bigint,
    readonly touches: readonly Touch[],
    /** What another queue waits for, where the work touches memory that both use. */
    readonly signal?: VkSemaphoreSubmitInfo,
  ) {}
}

export class Queue {
  readonly handle: bigint;
  readonly family: number;
  /** @internal Oldest first. */
  readonly inFlight: Submission[] = [];
  /** @internal Settles when no thread waits on this queue any more. */
  threadWait?: Promise<void>;
  private readonly pool: bigint;
  private readonly spareFences: bigint[] = [];
  private waitedFence?: bigint;
  private timeline?: bigint;
  private ticks = 0;
  /** How long the latest work that was waited for took, from its submission. */
  private expectedMs = 0;
  private fenceStatus?: ReturnType<typeof nativeCommand>;
  private waitNatively?: ReturnType<typeof nativeCommand>;
  private readonly waitArguments = new Arguments();

  /** @internal */
  constructor(
    private readonly device: Device,
    { handle, family }: QueueChoice,
  ) {
    this.handle = handle;
    this.family = family;
    this.pool = device.vk.createCommandPool(device.handle, { queueFamilyIndex: family });
  }

  /** @internal */
  newCommandBuffer(): bigint {
    const info = { commandPool: this.pool, level: CommandBufferLevel.PRIMARY, commandBufferCount: 1 };
    return this.device.vk.allocateCommandBuffers(this.device.handle, info)[0];
  }

  /** @internal */
  freeCommandBuffer(commandBuffer: bigint): void {
    this.device.vk.freeCommandBuffers(this.device.handle, this.pool, [commandBuffer]);
  }

  /** @internal */
  submit(commandBuffer: bigint, touches: readonly Touch[], extra: VkSubmitInfo2): Submission {
    const { vk, handle } = this.device;
    const signal = touches.some(({ span }) => span.crossesQueues) ? this.nextSignal() : undefined;
    const fence = this.takeFence();
    const info = { ...extra, pCommandBufferInfos: [{ commandBuffer }], pSignalSemaphoreInfos: signal && [signal] };
    try {
      vk.queueSubmit2(this.handle, [info], fence);
    } catch (error) {
      vk.destroyFence(handle, fence);
      throw error;
    }
    const submission = new Submission(this, fence, touches, signal);
    this.inFlight.push(submission);
    return submission;
  }

  /** @internal Blocks for at most `timeoutMs`, and tells whether the work is over. */
  wait(submission: Submission, timeoutMs: number): boolean {
    const until = performance.now() + timeoutMs;
    let isOver = this.sleep(submission, 0);
    for (let left = timeoutMs; !isOver && left > 0; left = until - performance.now()) {
      isOver = this.sleep(submission, Math.min(this.restMs(submission), left));
      if (isOver) this.expectedMs = performance.now() - submission.startMs;
    }
    return isOver;
  }

  /** How long a waiter may sleep before it should poll. */
  private restMs({ startMs }: Submission): number {
    const age = performance.now() - startMs;
    if (this.device.kind === 'cpu' || age > this.expectedMs + POLL_MS) return Infinity;
    return age < POLL_MS ? 0 : Math.max(this.expectedMs - POLL_MS - age, 0);
  }

  private sleep(submission: Submission, timeoutMs: number): boolean {
    if (submission.done) return true;
    const { vk, handle, scheduler, lookup } = this.device;
    const timeout = timeoutMs * 1e6 > Number.MAX_SAFE_INTEGER ? FOREVER : Math.round(timeoutMs * 1e6);
    try {
      // Polling skips the marshalling of arguments, which takes longer than the call.
      const status = (this.fenceStatus ??= nativeCommand(lookup, 'vkGetFenceStatus'))(
        handle,
        submission.fence,
      ) as number;
      if (status === Result.NOT_READY && timeoutMs === 0) return false;
      if (vk.waitForFences(handle, [submission.fence], true, timeout) === Result.TIMEOUT) return false;
    } catch (error) {
      scheduler.lose(error as VulkanError);
      return true;
    }
    this.retire(this.inFlight.indexOf(submission) + 1);
    // Nobody waits for the copies that this work waited for, and until they are retired nothing can be freed.
    for (const other of scheduler.queues) if (other !== this) other.poll();
    return true;
  }

  /** @internal */
  async waitAsync(submission: Submission): Promise<void> {
    if (this.sleep(submission, 0)) return;
    do {
      const restMs = Math.min(this.restMs(submission), THREAD_WAIT_MS);
      await (restMs === 0 ? nextTurn() : (this.threadWait ??= this.waitOnThread(restMs)));
    } while (!this.sleep(submission, 0));
    this.expectedMs = performance.now() - submission.startMs;
  }

  /** @internal Retires whatever has finished. */
  poll(): void {
    while (this.inFlight.length > 0 && this.wait(this.inFlight[0], 0));
  }

  /** @internal Ends the oldest `count` submissions. */
  retire(count: number, error?: VulkanError): void {
    const ended = this.inFlight.splice(0, count);
    for (const submission of ended) {
      submission.done = true;
      submission.error = error;
      this.spareFences.push(submission.fence);
    }
    for (const { actions } of ended) for (const action of actions.splice(0)) action();
    flushMessages();
  }

  /** @internal */
  destroy(): void {
    const { vk, handle } = this.device;
    for (const fence of this.spareFences) vk.destroyFence(handle, fence);
    if (this.timeline !== undefined) vk.destroySemaphore(handle, this.timeline);
    vk.destroyCommandPool(handle, this.pool);
  }

  /** One thread per queue waits, for the oldest work, however many callers do. */
  private waitOnThread(timeoutMs: number): Promise<void> {
    const { device, waitArguments } = this;
    const wait = (this.waitNatively ??= nativeCommand(device.lookup, 'vkWaitForFences'));
    const oldest = this.inFlight[0];
    this.waitedFence = oldest.fence;
    waitArguments.reset();
    const fences = addressOf(waitArguments.store('bigint', [oldest.fence]));
    return new Promise((resolve) => {
      wait.async(device.handle, 1, fences, 1, Math.round(timeoutMs * 1e6), (_error: unknown, result: number) => {
        this.threadWait = this.waitedFence = undefined;
        if (result < 0) device.scheduler.lose(errorOfResult('vkWaitForFences', result));
        else this.poll();
        resolve();
      });
    });
  }

  private takeFence(): bigint {
    const { vk, handle } = this.device;
    // A fence cannot be reset while a thread may still be waiting on it.
    const index = this.spareFences.findIndex((fence) => fence !== this.waitedFence);
    if (index < 0) return vk.createFence(handle, {});
    vk.resetFences(handle, [this.spareFences[index]]);
    return this.spareFences.splice(index, 1)[0];
  }

  private nextSignal(): VkSemaphoreSubmitInfo {
    const pNext = { VkSemaphoreTypeCreateInfo: { semaphoreType: SemaphoreType.TIMELINE } };
    this.timeline ??= this.device.vk.createSemaphore(this.device.handle, { pNext });
    return { semaphore: this.timeline, value: ++this.ticks, stageMask: PipelineStage2.ALL_COMMANDS };
  }
}
