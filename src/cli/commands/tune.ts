import type { Command } from 'commander';
import { UnsupportedError } from '../../base/errors.js';
import { Device } from '../../gpu/compute/device.js';
import { deviceProfile } from '../../gpu/compute/graph-pipeline.js';
import { loadModel, type Model } from '../../runtime/model.js';
import { readTable, storeChoices, tablePath } from '../../runtime/tune/table-file.js';
import type { Choices } from '../../runtime/tune/trial.js';
import { tune, type TuningResult } from '../../runtime/tune/tuner.js';
import { addExamples } from '../frame.js';
import { openShaped, sampleTensor } from '../model-graphs.js';
import { openInputs } from '../inputs/files.js';
import { addModelOptions, type ModelFlags } from '../model-options.js';
import { jsonOption, positiveInteger } from '../options.js';
import { ModelProgress } from '../progress/model-progress.js';
import { formatMs, printReport } from '../report.js';

interface Flags extends ModelFlags {
  readonly rounds: number;
}

interface Report extends TuningResult {
  readonly device: string;
  readonly table: string;
}

export function define(command: Command): void {
  addModelOptions(command.argument('<model>', 'a VGF, ONNX, TOSA or MLIR file'))
    .option('--rounds <count>', 'tilings to try for each convolution and MATMUL', positiveInteger, 40)
    .addOption(jsonOption())
    .action(async (path: string, flags: Flags) => printReport(await run(path, flags), flags.json, describe));
  addExamples(command, 'model.vgf', 'model.onnx --type-narrowing full --input-shape 0=1x3x224x224 --rounds 100');
}

async function run(path: string, flags: Flags): Promise<Report> {
  if (flags.device === 'reference') throw new UnsupportedError('the reference has nothing to tune');
  using progress = new ModelProgress();
  const given = await openInputs(path, flags);
  using workload = openShaped(path, given, flags, progress);
  using device = Device.open({ device: flags.device });
  const profile = deviceProfile(device);
  if (!profile)
    throw new UnsupportedError(`${device.name} runs graphs without Scoria's layers, so there is nothing to tune`);
  // A damaged table is reported before the search, not after it.
  readTable(profile);

  const load = (choices: Choices, timesKernels: boolean): Model => {
    const settings = { SCORIA_TUNING_CHOICES: JSON.stringify(choices), SCORIA_CACHE: 'off' };
    return loadModel(workload.model, { device, settings, profile: timesKernels });
  };
  const onRound = (done: number): void => progress.show('tuning', done, flags.rounds);
  onRound(0);
  using model = load({}, false);
  const inputs = (await given.tensorsFor(model.inputs)).map(
    (tensor, i) => tensor ?? sampleTensor(model.inputs[i], i + 1),
  );
  const result = tune({ device: profile, inputs, rounds: flags.rounds, load, onRound });
  if (Object.keys(result.winners).length > 0) storeChoices(profile, result.winners);
  return { device: device.name, table: tablePath(profile), ...result };
}

function describe({ device, table, products, beforeMs, afterMs, winners }: Report): string[] {
  const changed = Object.keys(winners).length;
  const outcome = `${formatMs(beforeMs)} before, ${formatMs(afterMs)} now. ${changed} of ${products} tilings changed, in ${table}`;
  return [
    `Device: ${device}`,
    changed > 0 ? outcome : `${formatMs(beforeMs)}. Nothing was faster, so nothing was stored.`,
  ];
}
