import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { PACKAGE_ROOT } from '../../host/package.js';
import type { LoadProgress } from '../../runtime/model-options.js';
import { formatBytes } from '../report.js';
import { LineLock } from './line-lock.js';
import { Progress, type ShownLine } from './progress.js';

/**
 * Progress for work on a device. While a line is shown, the count of kernels takes its place whenever the driver is
 * compiling. Most compiles block this thread, so another one draws that count.
 */
export class ModelProgress extends Progress {
  private readonly lock = new LineLock();
  private counter?: Worker;

  /** For `loadModelAsync`. */
  readonly onProgress = ({ stage, bytes, totalBytes, operators, totalOperators }: LoadProgress): void => {
    if (stage === 'opening') this.show('opening the device');
    else if (operators !== undefined) this.show('importing operators', operators, totalOperators);
    // Once weights come from other files, the total only keeps up with the count.
    else if (stage === 'reading')
      this.show('reading the model', bytes, bytes === totalBytes ? 0 : totalBytes, formatBytes);
    else this.show('compiling the graph');
  };

  override [Symbol.dispose](): void {
    super[Symbol.dispose]();
    // Terminating a worker while it loads a native addon can abort the process, so it is left to end by itself.
    this.counter?.postMessage(undefined);
    this.counter = undefined;
  }

  protected override draw(line: ShownLine | undefined): void {
    this.lock.take();
    super.draw(line);
    if (!line) return;
    (this.counter ??= this.startCounter()).postMessage(line);
    this.lock.lend();
  }

  private startCounter(): Worker {
    const script = join(PACKAGE_ROOT, 'dist/cli/progress/kernel-counter.js');
    // The work matters more than its count, so a counter that fails is done without.
    return new Worker(script, { workerData: this.lock.memory, execArgv: [] }).on('error', () => undefined);
  }
}
