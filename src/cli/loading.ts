/** Loads a model, and shows how far reading, importing and compiling have come. */
import { nodeSupport } from '../gpu/vulkan/node-support.js';
import type { LoadProgress } from '../runtime/model-options.js';
import { loadModel, loadModelAsync, type Model, type ModelOptions } from '../runtime/model.js';
import type { Progress } from './progress.js';
import { formatBytes } from './report.js';

const POLL_MS = 100;

/** Progress needs this thread free, and other threads take time to start, so they are used only for a terminal. */
export async function loadWithProgress(path: string, options: ModelOptions, progress: Progress): Promise<Model> {
  if (!process.stderr.isTTY) return loadModel(path, options);
  let stopFollowing: (() => void) | undefined;
  const onProgress = ({ stage, bytes, totalBytes, operators, totalOperators }: LoadProgress): void => {
    if (stage === 'opening') progress.show('opening the device');
    else if (operators !== undefined) progress.show('importing operators', operators, totalOperators);
    else if (stage === 'reading') progress.show('reading the model', bytes, totalBytes, formatBytes);
    else if (stage === 'compiling') stopFollowing = followKernels(progress);
  };
  try {
    return await loadModelAsync(path, { ...options, onProgress });
  } finally {
    stopFollowing?.();
  }
}

/** The layer counts the kernels that the driver builds. Returns what ends the watch. */
function followKernels(progress: Progress): () => void {
  const layer = nodeSupport();
  const [queued, finished] = [layer?.kernelsQueued() ?? 0, layer?.kernelsFinished() ?? 0];
  const show = (): void => {
    const total = (layer?.kernelsQueued() ?? 0) - queued;
    // There are none until the compiler has made its plan.
    if (total > 0) progress.show('compiling kernels', layer!.kernelsFinished() - finished, total);
  };
  progress.show('compiling the graph');
  const poll = setInterval(show, POLL_MS);
  return () => {
    clearInterval(poll);
    show();
  };
}
