/** What a Node child does. It serves one case, on one implementation of the layers at most. */
import { sum } from '../src/base/math.js';
import { Device } from '../src/gpu/compute/device.js';
import { DeviceRunner } from '../src/runtime/device-runner.js';
import { ReferenceRunner } from '../src/runtime/reference-runner.js';
import { type CaseFacts, CaseFolder, type CaseSource } from './case-folder.js';
import { Child } from './child.js';
import { type FlowRequest, type FlowTimes, FlowTrial } from './flow-trial.js';
import { type KernelTime, kernelTimes } from './kernels.js';
import { NO_OTHER_LAYERS } from './machine.js';
import { medianMs } from './timing.js';

/** Which device, under which layers. By default, the best one under Scoria's. */
export interface Implementation {
  readonly device?: string;
  readonly layerDirectory?: string;
}

export interface LoadRequest extends Implementation {
  readonly folder: string;
  /** Under which to leave the outputs. */
  readonly name: string;
}

export interface Loaded {
  readonly sessionBytes: number;
  /** From the creation of the pipelines until the first results are in host memory. */
  readonly startMs: number;
}

const PROFILED_RUNS = 15;

let loaded: { device: Device; runner: DeviceRunner; inputs: Uint8Array[] };
let trial: FlowTrial;

/** The layers are what is measured, even on a driver that has the extensions itself. */
function open({ device, layerDirectory }: Implementation): Device {
  return Device.open({ device, layerDirectory, emulation: true });
}

export const WORKER = {
  prepare: ({ folder, source, forTorch }: { folder: string; source: CaseSource; forTorch: boolean }): CaseFacts =>
    new CaseFolder(folder).prepare(source, forTorch),

  reference({ folder, name }: { folder: string; name: string }): void {
    const { workload, inputs } = new CaseFolder(folder).open();
    new CaseFolder(folder).write(name, new ReferenceRunner(workload).evaluate(inputs));
  },

  errors: ({ folder, name, expected }: { folder: string; name: string; expected: string }): number[] =>
    new CaseFolder(folder).errors(name, expected),

  load({ folder, name, ...implementation }: LoadRequest): Loaded {
    const { workload, inputs } = new CaseFolder(folder).open();
    const device = open(implementation);
    const start = performance.now();
    const runner = new DeviceRunner(device, workload, {});
    const outputs = runner.start(inputs).result() as Uint8Array[];
    const startMs = performance.now() - start;
    new CaseFolder(folder).write(name, outputs);
    loaded = { device, runner, inputs };
    const memories = runner.session.graphs.flatMap((graph) => graph.memories);
    return { startMs, sessionBytes: sum(memories.map(({ byteLength }) => byteLength)) };
  },

  time: ({ repeat }: { repeat?: number }): { ms: number } => ({
    ms: medianMs((options) => loaded.runner.measure(loaded.inputs, options), repeat),
  }),

  /** Profiling puts a barrier and a timestamp after every kernel, so it needs pipelines of its own. */
  profile(): KernelTime[] {
    const runner = new DeviceRunner(loaded.device, loaded.runner.workload, { profile: true });
    using session = runner.session;
    runner.measure(loaded.inputs, { repeat: loaded.device.kind === 'cpu' ? 1 : PROFILED_RUNS });
    return kernelTimes(session.graphs.map(({ pipeline }) => pipeline));
  },

  loadFlow: (request: FlowRequest & Implementation): ReturnType<FlowTrial['check']> =>
    (trial = new FlowTrial(open(request), request)).check(),
  timeFlow: ({ repeat }: { repeat?: number }): FlowTimes => trial.time(repeat),
  profileFlow: (): KernelTime[] => trial.profile(),
};

export type Worker = Child<typeof WORKER>;

export const WORKER_FLAG = '--worker';

/** Starts this program again, as a child. */
export function startWorker(env: NodeJS.ProcessEnv = {}): Worker {
  const args = [...process.execArgv, process.argv[1], WORKER_FLAG];
  return new Child(process.execPath, args, { ...NO_OTHER_LAYERS, ...env });
}
