/** The Python that exports the zoo and runs the peers. Nothing is installed here. */
import { delimiter, join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { findPython } from '../../tools/setup/programs.js';
import { BENCH_PEERS, INSTALL_BENCH_PEERS, installedEnvironment } from '../../tools/setup/python.js';
import { query } from '../../tools/support/process.js';
import { Child, type Methods } from '../child.js';
import { NO_OTHER_LAYERS } from '../machine.js';

export const ZOO_SOURCE = join(PACKAGE_ROOT, 'bench/zoo');

const PACKAGES = {
  torch: ['torch', 'torchvision', 'timm', 'transformers', 'onnxscript'],
  ncnn: ['ncnn', 'pnnx'],
  webgpu: ['onnxruntime', 'onnxruntime-ep-webgpu'],
};

/** What `probe.py` prints. */
interface Installation {
  readonly versions: Readonly<Record<string, string | undefined>>;
  readonly hasCuda: boolean;
  /** The path of ncnn's converter. */
  readonly pnnx: string | null;
}

/** Many processes share the cores, so each keeps to a few threads. */
const THREADS = { OMP_NUM_THREADS: '2', TORCHINDUCTOR_COMPILE_THREADS: '4' };

export class Python {
  readonly installation: Installation;
  private readonly command: string | undefined;

  constructor(given: string | undefined) {
    this.command = given ?? installedEnvironment(BENCH_PEERS.zoo)?.python ?? findPython();
    const answer = query(this.command, [join(ZOO_SOURCE, 'probe.py'), ...Object.values(PACKAGES).flat()]);
    if (answer === undefined && given !== undefined) throw new ScoriaError(`${given} is no Python that can be run`);
    this.installation = answer ? (JSON.parse(answer) as Installation) : { versions: {}, hasCuda: false, pnnx: null };
  }

  /** Why it cannot serve that use, if it cannot. */
  lack(use: keyof typeof PACKAGES): string | undefined {
    const missing = PACKAGES[use].filter((name) => !this.installation.versions[name]).join(', ');
    return missing ? `Python lacks ${missing}: ${INSTALL_BENCH_PEERS}, or give --python` : undefined;
  }

  start<Served extends Methods>(script: string, log: string): Child<Served> {
    const PYTHONPATH = [join(PACKAGE_ROOT, 'bench'), process.env.PYTHONPATH].filter(Boolean).join(delimiter);
    // The Vulkan peers are timed on the host, with all the threads that they choose.
    const threads = script === 'vulkan_peers.py' ? {} : THREADS;
    const env = { ...NO_OTHER_LAYERS, ...threads, PYTHONPATH, PYTHONUTF8: '1', HF_HUB_OFFLINE: '1' };
    return new Child(this.command ?? 'python3', [join(ZOO_SOURCE, script)], env, log);
  }
}
