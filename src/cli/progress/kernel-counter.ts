/** The thread on which a `ModelProgress` follows the layer's count of the kernels that the driver builds. */
import { WriteStream } from 'node:tty';
import { parentPort, workerData } from 'node:worker_threads';
import { nodeSupport } from '../../gpu/vulkan/node-support.js';
import { LineLock } from './line-lock.js';
import { bar, REDRAW_MS, redrawn } from './line.js';
import type { ShownLine } from './progress.js';

const layer = nodeSupport();
const lock = new LineLock(workerData as SharedArrayBuffer);
// A worker's own `process.stderr` goes through the main thread, which is the one that is blocked.
const terminal = new WriteStream(2);

let shown: ShownLine | undefined;
/** The kernels of the compiles that have ended. */
let earlier = 0;
let isCounting = false;

function redraw(): void {
  if (!layer || !shown) return;
  const { text, count, columns } = shown;
  const [done, total] = [layer.kernelsFinished() - earlier, layer.kernelsQueued() - earlier];
  if (done === total) earlier += total;
  if (total === 0 && !isCounting) return;
  isCounting = total > 0;
  const line = isCounting
    ? `${bar(done / total)} ${done}/${total} compiling kernels${count ? ` (${count})` : ''}`
    : text;
  lock.borrow(() => terminal.write(redrawn(line, columns)));
}

const timer = setInterval(redraw, REDRAW_MS);
parentPort?.on('message', (line: ShownLine | undefined) => {
  shown = line;
  if (line) return;
  clearInterval(timer);
  parentPort?.close();
});
