import type { Submission } from './queue.js';

/**
 * Work that the device has been given. `await` it, which leaves the event loop running, or block with `result()`.
 * Later work on the same memory is ordered after it either way. Disposing a task waits for it.
 */
export class Task<T = void> implements PromiseLike<T>, Disposable {
  private value?: T;
  private failure?: Error;

  /** @internal `finish` runs exactly once, as soon as the work is seen to have succeeded. */
  constructor(
    private readonly submission: Submission | undefined,
    finish: () => T,
    /** Throws if the device has spoiled any work so far. */
    private readonly check?: () => void,
  ) {
    if (submission === undefined) this.value = finish();
    else submission.actions.push(() => void (submission.error || this.settle(finish)));
  }

  /** The work may be seen to end during any call, to which this task's error would mean nothing. */
  private settle(finish: () => T): void {
    try {
      this.value = finish();
    } catch (error) {
      this.failure = error as Error;
    }
  }

  /** Whether the work is over, by success or by failure. It never blocks. */
  get done(): boolean {
    return this.wait(0);
  }

  /** Blocks for at most `timeoutMs`, and tells whether the work is over. */
  wait(timeoutMs: number = Infinity): boolean {
    return this.submission?.queue.wait(this.submission, Math.max(timeoutMs, 0)) ?? true;
  }

  /** Blocks until the work is over, and returns its result or throws its error. */
  result(): T {
    this.wait();
    if (this.submission?.error) throw this.submission.error;
    if (this.failure) throw this.failure;
    this.check?.();
    return this.value as T;
  }

  then<A = T, B = never>(
    onFulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    onRejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const over = this.submission?.queue.waitAsync(this.submission) ?? Promise.resolve();
    return over.then(() => this.result()).then(onFulfilled, onRejected);
  }

  [Symbol.dispose](): void {
    this.wait();
  }
}

/** A task that needed no device. */
export function finishedTask<T>(finish: () => T): Task<T> {
  return new Task(undefined, finish);
}
