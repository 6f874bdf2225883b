/** Creates a model's pipeline through the layer, on a Mesa driver and under the validation layer. */
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ScoriaError } from '../../src/base/errors.js';
import type { DeviceProfile } from '../../src/compiler/plan/device.js';
import { graphToVgf } from '../../src/formats/convert/convert.js';
import { encodeVgf } from '../../src/formats/vgf/index.js';
import type { Graph } from '../../src/graph/ir.js';
import { VALIDATION_LAYER } from '../../src/gpu/vulkan/layers.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { validationLayerFolder } from '../setup/vulkan-stack.js';
import type { MesaDriver } from './drivers.js';

export interface Validation {
  /** The device, as the layer describes it. */
  readonly profile: DeviceProfile;
  readonly messages: readonly string[];
}

const built = (file: string): string => JSON.stringify(pathToFileURL(join(PACKAGE_ROOT, 'dist', file)).href);

/** It must stay one process, as only the first is started through the driver's dynamic linker. */
const PROGRAM = `
  import { readFileSync } from 'node:fs';
  import { Device } from ${built('gpu/compute/index.js')};
  import { deviceProfile } from ${built('gpu/compute/graph-pipeline.js')};
  import { flushMessages } from ${built('gpu/vulkan/messenger.js')};
  import { loadModel } from ${built('index.js')};
  const messages = [];
  const device = Device.open({ validation: true, log: ({ text }) => messages.push(text) });
  const model = loadModel(readFileSync(0), { device });
  model.session();
  model.dispose();
  const profile = deviceProfile(device);
  device.dispose();
  flushMessages();
  console.log(JSON.stringify({ profile, messages }));
`;

export function validateOn({ device, command, env, isEmulated }: MesaDriver, graph: Graph): Validation {
  if (isEmulated) throw new ScoriaError(`the driver of ${device} is for another processor than the layer`);
  const [program, ...args] = [...command, process.execPath, '--input-type=module', '--eval', PROGRAM];
  // Beneath the loader, validation sees the drivers' own implicit layers at work too.
  const layers = { VK_ADD_LAYER_PATH: validationLayerFolder(), VK_INSTANCE_LAYERS: VALIDATION_LAYER };
  const options = {
    env: { ...process.env, ...env, ...layers },
    input: encodeVgf(graphToVgf(graph)),
    encoding: 'utf8',
  } as const;
  const { status, signal, stdout, stderr } = spawnSync(program, args, options);
  if (status !== 0) throw new ScoriaError(`the layer failed on ${device} (${signal ?? status}): ${stderr}`);
  return JSON.parse(stdout.slice(stdout.indexOf('{'))) as Validation;
}
