/** Work that waits now and then, written once for callers that block and for those that await. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Pending } from './runner.js';

/** One thing to wait for. Its caller takes only one of the two ways. */
export interface Wait {
  block(): unknown;
  promise(): PromiseLike<unknown>;
}

export type Work<T> = Generator<Wait, T, unknown>;

export function* waitFor<T>(pending: Pending<T>): Work<T> {
  return (yield { block: () => pending.result(), promise: () => pending }) as T;
}

export function finishSync<T>(work: Work<T>): T {
  for (let step = work.next(); ;) {
    if (step.done) return step.value;
    let value: unknown;
    try {
      value = step.value.block();
    } catch (error) {
      step = work.throw(error);
      continue;
    }
    step = work.next(value);
  }
}

/** The event loop gets a turn at least this often, even if nothing that the work waits for takes any time. */
const MOST_BUSY_MS = 10;

export async function finish<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
  let rested = performance.now();
  for (let step = work.next(); ;) {
    if (step.done) return step.value;
    let value: unknown;
    try {
      value = await step.value.promise();
      if (performance.now() - rested > MOST_BUSY_MS) rested = await nextTurn().then(() => performance.now());
      signal?.throwIfAborted();
    } catch (error) {
      step = work.throw(error);
      continue;
    }
    step = work.next(value);
  }
}

/** Lets an endless loop of the model be aborted. */
export const PAUSE: Wait = { block: () => undefined, promise: () => Promise.resolve() };
