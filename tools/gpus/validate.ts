/** Loads a model through the layer and submits one run, on a Mesa driver and under the validation layer. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ScoriaError } from '../../src/base/errors.js';
import { byteSize } from '../../src/base/shape.js';
import { Archive } from '../../src/cli/precompile/archive.js';
import { modelJobs } from '../../src/cli/precompile/jobs.js';
import type { DeviceProfile } from '../../src/compiler/plan/device.js';
import { SHIPPED_NAME } from '../../src/compiler/plan/shipped.js';
import { namedDevice } from '../../src/compiler/targets/devices.js';
import { tensorToNpy, writeNpy } from '../../src/formats/npy/index.js';
import { decodeVgf } from '../../src/formats/vgf/decode.js';
import { ML_LAYERS, VALIDATION_LAYER } from '../../src/gpu/vulkan/layers.js';
import { cacheFolder } from '../../src/host/cache.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { writeAtomically } from '../../src/host/write.js';
import { openWorkload } from '../../src/runtime/model-source.js';
import { readSegmentGraph } from '../../src/runtime/reference-runner.js';
import { cachedFolder, unpackPackages } from '../platforms/debian.js';
import { buildExample, PACKAGES_FOLDER, unpackArchive } from '../platforms/packages.js';
import { AARCH64_CMAKE } from '../platforms/qemu.js';
import { validationLayerFolder } from '../setup/vulkan-stack.js';
import type { MesaDriver } from './drivers.js';

export interface Validation {
  /** The device, as the layer describes it. An emulated driver gives none. */
  readonly profile?: DeviceProfile;
  readonly messages: readonly string[];
}

/** Runs a program that sees the driver alone, and returns its output. */
type Start = (command: readonly string[], env: NodeJS.ProcessEnv, input?: Uint8Array) => string;

const built = (file: string): string => JSON.stringify(pathToFileURL(join(PACKAGE_ROOT, 'dist', file)).href);

/** It must stay one process, as only the first is started through the driver's dynamic linker. */
const PROGRAM = `
  import { readFileSync } from 'node:fs';
  import { byteSize } from ${built('base/shape.js')};
  import { Device } from ${built('gpu/compute/index.js')};
  import { deviceProfile } from ${built('gpu/compute/graph-pipeline.js')};
  import { flushMessages } from ${built('gpu/vulkan/messenger.js')};
  import { loadModel } from ${built('index.js')};
  const messages = [];
  const device = Device.open({ validation: true, log: ({ text }) => messages.push(text) });
  const model = loadModel(readFileSync(0), { device });
  const zeros = ({ element, shape }) => ({ element, shape, bytes: new Uint8Array(byteSize({ element, shape })) });
  model.runSync(model.inputs.map(zeros));
  model.dispose();
  const profile = deviceProfile(device);
  device.dispose();
  flushMessages();
  console.log(JSON.stringify({ profile, messages }));
`;

function validateInNode(start: Start, vgf: Uint8Array): Validation {
  // Beneath the loader, validation sees the drivers' own implicit layers at work too.
  const layers = { VK_ADD_LAYER_PATH: validationLayerFolder(), VK_INSTANCE_LAYERS: VALIDATION_LAYER };
  const output = start([process.execPath, '--input-type=module', '--eval', PROGRAM], layers, vgf);
  return JSON.parse(output.slice(output.indexOf('{"profile"'))) as Validation;
}

/** Under qemu, Node crashes in Mali's driver even without the layers. So the AArch64 archive's C++ example serves. */
async function validateInExample(start: Start, vgf: Uint8Array, scratch: string): Promise<Validation> {
  const [prefix, model, log] = ['archive', 'model.vgf', 'validation.txt'].map((name) => join(scratch, name));
  unpackArchive(PACKAGES_FOLDER, 'aarch64-unknown-linux-gnu', prefix);
  const example = await buildExample(prefix, AARCH64_CMAKE, join(scratch, 'example'));
  const root = await cachedFolder('validation-arm64', (folder) =>
    unpackPackages(folder, 'arm64', ['vulkan-validationlayers']),
  );
  writeFileSync(model, vgf);
  const { inputs, outputs } = readSegmentGraph(openWorkload(model, {}).executables[0]).graph;
  const files = [...inputs, ...outputs].map(({ type }, position) => {
    const path = join(scratch, `${position}.npy`);
    writeFileSync(path, writeNpy(tensorToNpy({ ...type, bytes: new Uint8Array(byteSize(type)) })));
    return path;
  });
  start([example, model, ...files], {
    QEMU_LD_PREFIX: root,
    VK_ADD_LAYER_PATH: [prefix, join(root, 'usr')].map((each) => join(each, 'share/vulkan/explicit_layer.d')).join(':'),
    VK_INSTANCE_LAYERS: [...ML_LAYERS, VALIDATION_LAYER].join(':'),
    VK_KHRONOS_VALIDATION_REPORT_FLAGS: 'error,warn',
    VK_KHRONOS_VALIDATION_LOG_FILENAME: log,
  });
  // Only a validation layer that has run leaves this file.
  return {
    messages: readFileSync(log, 'utf8')
      .split(/^(?=Validation )/m)
      .filter((text) => text.trim() !== ''),
  };
}

/** A shim makes up the size of its chip, so the layer is given the plans for the named device, whose kernels were surveyed. */
function writePlans(path: string, { device }: MesaDriver, vgf: Uint8Array): void {
  const archive = new Archive();
  for (const job of modelJobs(decodeVgf(vgf), undefined, console.error))
    archive.add(job, namedDevice(device), undefined);
  writeAtomically(path, archive.encode());
}

export async function validateOn(driver: MesaDriver, vgf: Uint8Array): Promise<Validation> {
  const scratch = mkdtempSync(join(tmpdir(), 'scoria-gpus-'));
  const settings = {
    SCORIA_PLANS: join(scratch, SHIPPED_NAME),
    // Models share many kernels, and most outlast a change to the compiler.
    MESA_SHADER_CACHE_DISABLE: 'false',
    MESA_SHADER_CACHE_DIR: join(cacheFolder(), 'statistics/mesa'),
  };
  const start: Start = (command, more, input) => {
    const [program, ...args] = [...driver.command, ...command];
    const env = { ...process.env, ...driver.env, ...settings, ...more };
    const { status, signal, stdout, stderr } = spawnSync(program, args, { env, input, encoding: 'utf8' });
    if (status !== 0) throw new ScoriaError(`the layer failed on ${driver.device} (${signal ?? status}): ${stderr}`);
    return stdout;
  };
  try {
    writePlans(settings.SCORIA_PLANS, driver, vgf);
    return driver.isEmulated ? await validateInExample(start, vgf, scratch) : validateInNode(start, vgf);
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
