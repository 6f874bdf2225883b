/** Loads a model through the layer and submits one run, on a Mesa driver and under the validation layer. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ScoriaError } from '../../src/base/errors.js';
import { Archive } from '../../src/cli/precompile/archive.js';
import { modelJobs } from '../../src/cli/precompile/jobs.js';
import type { DeviceProfile } from '../../src/compiler/plan/device.js';
import { SHIPPED_NAME } from '../../src/compiler/plan/shipped.js';
import { namedDevice } from '../../src/compiler/targets/devices.js';
import { decodeVgf } from '../../src/formats/vgf/decode.js';
import { VALIDATION_LAYER } from '../../src/gpu/vulkan/layers.js';
import { cacheFolder } from '../../src/host/cache.js';
import { PACKAGE_ROOT, RUNTIME_FOLDER } from '../../src/host/package.js';
import { writeAtomically } from '../../src/host/write.js';
import { cachedFolder, unpackPackages } from '../platforms/debian.js';
import { PACKAGES_FOLDER, unpackArchive } from '../platforms/packages.js';
import { validationLayerFolder } from '../setup/vulkan-stack.js';
import type { MesaDriver } from './drivers.js';

export interface Validation {
  /** The device, as the layer describes it. */
  readonly profile: DeviceProfile;
  readonly messages: readonly string[];
}

/** Node, Scoria and the validation layer, for the driver's processor. */
interface Stack {
  readonly node: string;
  readonly scoria: string;
  readonly env: NodeJS.ProcessEnv;
}

async function stackFor({ isEmulated }: MesaDriver): Promise<Stack> {
  if (!isEmulated)
    return { node: process.execPath, scoria: PACKAGE_ROOT, env: { VK_ADD_LAYER_PATH: validationLayerFolder() } };
  const prefix = join(cacheFolder(), 'platforms/archive-arm64');
  unpackArchive(PACKAGES_FOLDER, 'aarch64-unknown-linux-gnu', prefix);
  const root = await cachedFolder('validation-arm64', (folder) =>
    unpackPackages(folder, 'arm64', ['nodejs', 'vulkan-validationlayers']),
  );
  const env = { QEMU_LD_PREFIX: root, VK_ADD_LAYER_PATH: join(root, 'usr/share/vulkan/explicit_layer.d') };
  return { node: join(root, 'usr/bin/node'), scoria: join(prefix, RUNTIME_FOLDER), env };
}

/** It must stay one process, as only the first is started through the driver's dynamic linker. */
function programFor({ scoria }: Stack): string {
  const built = (file: string): string => JSON.stringify(pathToFileURL(join(scoria, 'dist', file)).href);
  return `
    import { readFileSync } from 'node:fs';
    import { byteSize } from ${built('base/shape.js')};
    import { Device } from ${built('gpu/compute/index.js')};
    import { deviceProfile } from ${built('gpu/compute/graph-pipeline.js')};
    import { flushMessages } from ${built('gpu/vulkan/messenger.js')};
    import { loadModel } from ${built('index.js')};
    const messages = [];
    const device = Device.open({ validation: true, log: ({ text }) => messages.push(text) });
    const model = loadModel(readFileSync(0), { device });
    model.runSync(model.inputs.map(({ element, shape }) => ({ element, shape, bytes: new Uint8Array(byteSize({ element, shape })) })));
    model.dispose();
    const profile = deviceProfile(device);
    device.dispose();
    flushMessages();
    console.log(JSON.stringify({ profile, messages }));
  `;
}

/** A shim makes up the size of its chip, so the layer is given the plans for the named device, whose kernels were surveyed. */
function writePlans(path: string, { device }: MesaDriver, vgf: Uint8Array): void {
  const archive = new Archive();
  for (const job of modelJobs(decodeVgf(vgf), undefined, console.error))
    archive.add(job, namedDevice(device), undefined);
  writeAtomically(path, archive.encode());
}

export async function validateOn(driver: MesaDriver, vgf: Uint8Array): Promise<Validation> {
  const stack = await stackFor(driver);
  const [program, ...args] = [...driver.command, stack.node, '--input-type=module', '--eval', programFor(stack)];
  const scratch = mkdtempSync(join(tmpdir(), 'scoria-gpus-'));
  const env = {
    ...process.env,
    ...driver.env,
    ...stack.env,
    SCORIA_PLANS: join(scratch, SHIPPED_NAME),
    // Beneath the loader, validation sees the drivers' own implicit layers at work too.
    VK_INSTANCE_LAYERS: VALIDATION_LAYER,
    // Models share many kernels, and most outlast a change to the compiler.
    MESA_SHADER_CACHE_DISABLE: 'false',
    MESA_SHADER_CACHE_DIR: join(cacheFolder(), 'statistics/mesa'),
  };
  try {
    writePlans(env.SCORIA_PLANS, driver, vgf);
    const { status, signal, stdout, stderr } = spawnSync(program, args, { env, input: vgf, encoding: 'utf8' });
    if (status !== 0) throw new ScoriaError(`the layer failed on ${driver.device} (${signal ?? status}): ${stderr}`);
    return JSON.parse(stdout.slice(stdout.indexOf('{"profile"'))) as Validation;
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
