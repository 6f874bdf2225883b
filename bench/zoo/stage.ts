/** What all models of a race share: the device, the cores, the time limits, and the ways to start a child. */
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import type { PhysicalDevice } from '../../src/gpu/vulkan/physical-device.js';
import { cacheFolder } from '../../src/host/cache.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { Child } from '../child.js';
import { type Throttle, throttle } from '../entry.js';
import { findDevice, NO_OTHER_LAYERS } from '../machine.js';
import type { ZooFlags } from './options.js';
import { Python, ZOO_SOURCE } from './python.js';
import type { ScoriaWorker } from './scoria-worker.js';

const STEP_SECONDS = { gpu: 40, cpu: 1200 };
const STEPS_PER_BUILD = 6;

export class Stage {
  readonly device: PhysicalDevice;
  readonly folder: string;
  readonly python: Python;
  /** Keeps the busy processes to the number of cores. */
  readonly onCore: Throttle;
  /** How long a step may take. An export or a compilation on a busy machine gets longer. */
  readonly seconds: { readonly step: number; readonly build: number };
  private readonly worker: string;

  constructor(readonly flags: ZooFlags) {
    this.device = findDevice(flags.device);
    this.folder = resolve(flags.folder ?? join(cacheFolder(), 'zoo'));
    this.python = new Python(flags.python);
    this.onCore = throttle(flags.jobs);
    const step = flags.limit ?? STEP_SECONDS[this.device.kind === 'cpu' ? 'cpu' : 'gpu'];
    this.seconds = { step, build: STEPS_PER_BUILD * step };
    this.worker = join(this.folder, 'scoria-worker.mjs');
    mkdirSync(this.folder, { recursive: true });
    const entryPoints = [join(ZOO_SOURCE, 'scoria-worker.ts')];
    buildSync({ entryPoints, outfile: this.worker, bundle: true, platform: 'node', format: 'esm', target: 'node20' });
  }

  startScoria(log: string, env: NodeJS.ProcessEnv = {}): Child<ScoriaWorker> {
    const built = pathToFileURL(join(PACKAGE_ROOT, 'dist/index.js')).href;
    return new Child(process.execPath, [this.worker, built], { ...NO_OTHER_LAYERS, ...env }, log);
  }
}
