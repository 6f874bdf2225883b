/**
 * Orders a device's work as it was submitted. On one queue, the barrier that starts every batch does that; between the
 * compute and the transfer queue, work waits only for what it conflicts with, so the rest overlaps.
 */
import { DeviceLostError, type VulkanError } from '../vulkan/errors.js';
import type { VkSubmitInfo2 } from '../vulkan/generated/types.js';
import { conflict, type Touch } from './hazard.js';
import type { Queue, Submission } from './queue.js';

/** Submitting looks for finished work only past this many submissions, which keeps the usual path short. */
const POLL_THRESHOLD = 4;

export class Scheduler {
  /** Throws, once, if work that seemed to succeed has given wrong results. */
  checkResults?: () => void;
  private loss?: VulkanError;
  /** Calls that are running on other threads, and what waits for them to return. */
  private readonly calls = new Set<Promise<unknown>>();
  private readonly afterCalls: (() => void)[] = [];

  constructor(readonly queues: readonly Queue[]) {}

  assertWorking(): void {
    if (this.loss) throw this.loss;
  }

  submit(queue: Queue, commandBuffer: bigint, touches: readonly Touch[], chain?: VkSubmitInfo2['pNext']): Submission {
    if (queue.inFlight.length >= POLL_THRESHOLD) queue.poll();
    this.assertWorking();
    const others = this.queues.filter((other) => other !== queue);
    const waits = others.flatMap((other) => lastConflict(other, touches)?.signal ?? []);
    try {
      return queue.submit(commandBuffer, touches, { pNext: chain, pWaitSemaphoreInfos: waits });
    } catch (error) {
      if (error instanceof DeviceLostError) this.lose(error);
      throw error;
    }
  }

  /** Whether the host may make these accesses now. */
  isFree(touches: readonly Touch[]): boolean {
    const isFree = this.queues.every((queue) => {
      const last = lastConflict(queue, touches);
      return last === undefined || queue.wait(last, 0);
    });
    this.assertWorking();
    return isFree;
  }

  /** Keeps everything that is disposed meanwhile from being destroyed until a call on another thread has returned. */
  async during<T>(call: Promise<T>): Promise<T> {
    this.calls.add(call);
    try {
      return await call;
    } finally {
      this.calls.delete(call);
      if (this.calls.size === 0) for (const action of this.afterCalls.splice(0)) this.afterPendingWork(action);
    }
  }

  /** Runs `action` once all that has been submitted so far is over. Actions keep their order. */
  afterPendingWork(action: () => void): void {
    if (this.calls.size > 0) return void this.afterCalls.push(action);
    const pending = this.queues.flatMap(({ inFlight }) => inFlight.slice(-1));
    let remaining = pending.length;
    if (remaining === 0) action();
    for (const { actions } of pending) actions.push(() => void (--remaining === 0 && action()));
  }

  /** Blocks until nothing is in flight. Tells whether anything was. */
  drain(): boolean {
    const pending = this.queues.flatMap(({ inFlight }) => inFlight.slice(-1));
    for (const last of pending) last.queue.wait(last, Infinity);
    return pending.length > 0;
  }

  /** Fails all work in flight, and all that is to come. */
  lose(error: VulkanError): void {
    this.loss ??= error;
    for (const queue of this.queues) queue.retire(queue.inFlight.length, error);
  }
}

function lastConflict(queue: Queue, touches: readonly Touch[]): Submission | undefined {
  return queue.inFlight.findLast((submission) => conflict(submission.touches, touches));
}
