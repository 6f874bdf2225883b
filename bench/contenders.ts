/** Who takes part: Scoria under each mask, and the peers that this machine can run. */
import { join } from 'node:path';
import { ScoriaError } from '../src/base/errors.js';
import { warn } from '../src/cli/report.js';
import { PACKAGE_ROOT } from '../src/host/package.js';
import { hasMlLayers } from '../src/gpu/vulkan/layers.js';
import { findPython } from '../tools/setup/programs.js';
import { BENCH_PEERS, INSTALL_BENCH_PEERS, installedEnvironment } from '../tools/setup/python.js';
import { query } from '../tools/support/process.js';
import { Child } from './child.js';
import { NVIDIA } from './machine.js';
import { type Flags, type PeerName, PEERS } from './options.js';
import { type Implementation, startWorker, type Worker } from './worker.js';

export interface Contender {
  /** Unique, and fit for a file name. */
  readonly name: string;
  readonly kind: 'scoria' | PeerName;
  readonly mask?: string;
  /** Joins each request to load something. */
  readonly request: Implementation & { readonly compile?: boolean };
  start(env?: NodeJS.ProcessEnv): Worker;
}

export interface Field {
  readonly timed: readonly Contender[];
  /** Arm's layer, if it is there: it checks large cases even when it is not timed. */
  readonly arm?: Contender;
}

const MANIFESTS = 'share/vulkan/explicit_layer.d';

function findArmLayers(folder: string | undefined): string {
  if (folder === undefined) {
    const installed = installedEnvironment(BENCH_PEERS.arm);
    if (!installed) throw new ScoriaError(`Arm's layer is not installed: ${INSTALL_BENCH_PEERS}, or give --arm-layers`);
    return join(installed.sitePackages, 'emulation_layer/deploy', MANIFESTS);
  }
  const found = [folder, join(folder, MANIFESTS)].find(hasMlLayers);
  if (found === undefined) throw new ScoriaError(`${folder} holds no VkLayer_Graph.json, nor does its ${MANIFESTS}`);
  return found;
}

function armLayer({ armLayers, device, peers }: Flags): Contender | undefined {
  try {
    const request = { device, layerDirectory: findArmLayers(armLayers) };
    return { name: 'arm', kind: 'arm', request, start: startWorker };
  } catch (error) {
    if (!(error instanceof ScoriaError) || armLayers !== undefined || peers?.includes('arm')) throw error;
    warn(error.message);
    return undefined;
  }
}

function torchPeers({ python = findPython(), peers }: Flags, vendorId: number): Contender[] {
  const kinds = (peers ?? PEERS).filter((name) => name !== 'arm');
  if (kinds.length === 0) return [];
  const hasCuda =
    vendorId === NVIDIA && query(python, ['-c', 'import torch; assert torch.cuda.is_available()']) !== undefined;
  if (!hasCuda || python === undefined) {
    if (peers) throw new ScoriaError('PyTorch needs an NVIDIA device and a Python whose torch has CUDA: see --python');
    return [];
  }
  // The child serves `load` and `time` as a worker does.
  const start = (): Worker => new Child(python, [join(PACKAGE_ROOT, 'bench/torch_peer.py')]);
  return kinds.map((kind) => ({ name: kind, kind, request: { compile: kind === 'torch-compile' }, start }));
}

export function findContenders(flags: Flags, vendorId: number): Field {
  const masks = [...new Set(flags.mask ?? [process.env.SCORIA_MASK || 'none'])];
  const ours = masks.map((given, index): Contender => {
    const mask = given === 'none' ? undefined : given;
    const start = (env?: NodeJS.ProcessEnv): Worker => startWorker({ ...env, SCORIA_MASK: mask });
    return { name: `scoria${index}`, kind: 'scoria', mask, request: { device: flags.device }, start };
  });
  const timesArm = (flags.peers ?? PEERS).includes('arm');
  const arm = timesArm || !flags.reference ? armLayer(flags) : undefined;
  return { timed: [...ours, ...(arm && timesArm ? [arm] : []), ...torchPeers(flags, vendorId)], arm };
}
