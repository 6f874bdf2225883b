import { existsSync, statSync } from 'node:fs';
import type { Command } from 'commander';
import { UnsupportedError, UsageError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import type { Shape } from '../../base/shape.js';
import type { DeviceProfile } from '../../compiler/plan/device.js';
import { SHIPPED_NAME } from '../../compiler/plan/shipped.js';
import { namedDevice } from '../../compiler/targets/devices.js';
import type { InputShapes } from '../../formats/tosa/input-shapes.js';
import { decodeVgf, isVgf } from '../../formats/vgf/decode.js';
import { Device } from '../../gpu/compute/device.js';
import { deviceProfile } from '../../gpu/compute/graph-pipeline.js';
import { concerning } from '../../host/errors.js';
import { openFileSource } from '../../host/file-source.js';
import { writeAtomically } from '../../host/write.js';
import { addExamples } from '../frame.js';
import { parseInputShape } from '../input-shape.js';
import { collect, jsonOption } from '../options.js';
import { Archive } from '../precompile/archive.js';
import { COPY_JOB, type CompileJob, modelJobs, savedJobs } from '../precompile/jobs.js';
import { Progress } from '../progress/progress.js';
import { formatBytes, printReport, warn } from '../report.js';

type GivenShape = ReturnType<typeof parseInputShape>;

interface Flags {
  readonly output: string;
  readonly inputShape?: readonly GivenShape[];
  readonly target?: readonly string[];
  readonly device?: string;
  readonly json?: boolean;
}

interface Report {
  readonly file: string;
  readonly bytes: number;
  readonly targets: readonly string[];
  /** The number of plans for each target. */
  readonly plans: number;
}

const LOCAL = 'local';

export function define(command: Command): void {
  const addShape = (text: string, previous: readonly GivenShape[] = []): GivenShape[] => [
    ...previous,
    parseInputShape(text),
  ];
  command
    .argument('<models...>', 'VGF files, or folders from `scoria launch --dump`')
    .option('-o, --output <file>', 'the file to write', SHIPPED_NAME)
    .option(
      '--input-shape <shape>',
      '1,540,960,4 or NAME=…; giving an input again starts another set (repeatable)',
      addShape,
    )
    .option(
      '--target <name>',
      `a named device, or "${LOCAL}" for this machine's, which is the default (repeatable)`,
      collect,
    )
    .option('--device <device>', `which device "${LOCAL}" is: an index or a part of a name`)
    .addOption(jsonOption())
    .action((paths: string[], flags: Flags) => printReport(precompile(paths, flags), flags.json, describe));
  addExamples(
    command,
    'upscaler.vgf --input-shape 1x540x960x4 --input-shape 1x720x1280x4 --target nvidia-h100 --target local',
    'dumps -o game/scoria.plans',
  );
}

/** A set is complete when one of its inputs is given again. */
function shapeSets(given: readonly GivenShape[], inputCount: number): InputShapes[] {
  const sets: Map<string | number, Shape>[] = [];
  for (const { key, shape } of given) {
    const last = sets.at(-1);
    if (!last || last.size >= inputCount || last.has(key ?? last.size)) sets.push(new Map([[key ?? 0, shape]]));
    else last.set(key ?? last.size, shape);
  }
  return sets;
}

function targetProfile(name: string, flags: Flags): DeviceProfile {
  if (name !== LOCAL) return namedDevice(name);
  using device = Device.open({ device: flags.device });
  const profile = deviceProfile(device);
  if (!profile) throw new UnsupportedError(`${device.name} runs graphs without Scoria's layers: give --target`);
  return profile;
}

/** The profiles to compile for, best first. They need nothing that depends on the application or on a recent driver. */
function variantsOf(device: DeviceProfile): DeviceProfile[] {
  const features = { ...device.features, replicatedComposites: false };
  const older = features.workgroupMatrices ? [{ ...features, workgroupMatrices: false }] : [];
  return [features, ...older].map((each) => ({ ...device, features: each }));
}

function precompile(paths: readonly string[], flags: Flags): Report {
  const targets = [...new Set(flags.target ?? [LOCAL])].map((name) => targetProfile(name, flags));
  const variants = targets.flatMap(variantsOf);
  const archive = new Archive();
  using progress = new Progress();
  let plans = 0;
  const compileAll = (jobs: readonly CompileJob[]): void => {
    const all = jobs.flatMap((job) => variants.map((device) => ({ job, device })));
    all.forEach(({ job, device }, at) => {
      const name = `${job.name}, for ${device.name}`;
      const label = `compiling kernels (plan ${at + 1} of ${all.length}: ${name})`;
      progress.show(label);
      concerning(name, () => archive.add(job, device, (done, total) => progress.show(label, done, total)));
    });
    plans += jobs.length;
  };
  for (const path of paths) {
    if (existsSync(path) && statSync(path).isDirectory()) {
      compileAll(savedJobs(path));
      continue;
    }
    using source = openFileSource(path);
    concerning(path, () => {
      if (!isVgf(source))
        throw new UsageError('plans belong to the VGF that ships: make that first, with `scoria convert`');
      const model = decodeVgf(source);
      const sets = flags.inputShape ? shapeSets(flags.inputShape, model.inputs.length) : [undefined];
      compileAll(sets.flatMap((shapes) => modelJobs(model, shapes, warn)));
    });
  }
  compileAll([COPY_JOB]);
  const pieces = archive.encode();
  writeAtomically(flags.output, pieces);
  return {
    file: flags.output,
    bytes: sum(pieces.map(({ length }) => length)),
    targets: targets.map(({ name }) => name),
    plans,
  };
}

function describe({ file, bytes, targets, plans }: Report): string[] {
  return [`Wrote ${file} (${formatBytes(bytes)}): ${plans} plans for ${targets.join(' and for ')}.`];
}
