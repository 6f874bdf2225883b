/**
 * The end of a process runs libraries' destructors, and a driver's threads crash if they are still at work then. So
 * work in flight is given a moment to finish, and if it needs longer the destructors are skipped.
 */
import { isMainThread } from 'node:worker_threads';
import koffi from 'koffi';
import { symbolOf } from '../vulkan/loader.js';
import type { Device } from './device.js';

const PATIENCE_MS = 1000;

const open = new Set<Device>();

/** A worker's devices are destroyed natively, which Node waits for. */
export function settleAtExit(device: Device): void {
  if (!isMainThread) return;
  if (open.size === 0) process.on('exit', settle);
  open.add(device);
  device.onDispose(() => open.delete(device) && open.size === 0 && process.off('exit', settle));
}

function settle(status: number): void {
  const until = performance.now() + PATIENCE_MS;
  const pending = [...open].flatMap(({ scheduler }) => scheduler.queues.flatMap(({ inFlight }) => inFlight.slice(-1)));
  const isIdle = pending.every((last) => last.queue.wait(last, Math.max(until - performance.now(), 0)));
  // Windows stops all other threads before it runs destructors.
  if (isIdle || process.platform === 'win32') return;
  const libc = koffi.load(null);
  libc.func('int fflush(void *)')(null);
  // The handler that is registered last runs first. Only glibc can pass it a status that a later listener has set.
  const exitAtOnce = symbolOf(libc, '_exit');
  if (symbolOf(libc, 'on_exit')) libc.func('int on_exit(uint64_t, void *)')(exitAtOnce, null);
  else libc.func('int __cxa_atexit(uint64_t, int64_t, void *)')(exitAtOnce, status, null);
}
