import { type Command, InvalidArgumentError, Option } from 'commander';
import { ScoriaError } from '../../base/errors.js';
import { median } from '../../base/math.js';
import type { HostTensor } from '../../base/tensor.js';
import { externalReader } from '../../host/external.js';
import { DRAWINGS } from '../../host/images/drawing.js';
import { writeAllAtomically } from '../../host/write.js';
import { loadModel, loadModelAsync, type Model } from '../../runtime/model.js';
import type { Labels } from '../classes.js';
import { addExamples } from '../frame.js';
import { InputReader } from '../inputs/files.js';
import { type Item, listItems } from '../inputs/items.js';
import { addModelOptions } from '../model-options.js';
import { jsonOption, positiveInteger } from '../options.js';
import { ModelProgress } from '../progress/model-progress.js';
import { formatMs, printReport, warn } from '../report.js';
import type { RunFlags } from '../run/flags.js';
import { describeItems, type ItemReport, runJob } from '../run/job.js';
import { outputPathOf } from '../run/outputs.js';
import { conclude, describePorts, describeRankings, prepare, type Result, type RunSetting } from '../run/result.js';
import { warmUpFor } from '../warm-up.js';

interface Spread {
  readonly median: number;
  readonly min: number;
  readonly max: number;
}

interface DeviceReport {
  readonly device: string;
  /** Why the reference ran the model although it was not asked for. */
  readonly fallbackReason?: string;
}

interface RunReport extends DeviceReport, Result {
  readonly timings: { loadMs: number; firstRunMs: number; runs?: number; wallMs?: Spread; gpuMs?: Spread };
}

interface JobReport extends DeviceReport {
  readonly items: readonly ItemReport[];
  readonly failed: number;
  readonly timings: { loadMs: number; jobMs: number };
}

export function define(command: Command): void {
  command
    .argument('<model>', 'a VGF, ONNX, TOSA or MLIR file')
    .argument('[files...]', 'more inputs, as with -i. A folder, or many files for one input, run as a job');
  addModelOptions(command)
    .option('-o, --output <path>', 'a folder for output_0.npy and so on, or one file: an image, .npy, .npz or .bin')
    .option('--images', 'write outputs that are images as PNG too (the default when an input is an image)')
    .option('--no-images', 'write only .npy')
    .addOption(new Option('--draw <kind>', 'how to draw outputs (default: by their values)').choices(DRAWINGS))
    .option('--labels <file>', 'print the best classes by these names: lines, CSV, JSON or YAML')
    .option('--label-offset <class>', 'the class of the first label, where their counts differ', parseOffset)
    .option('--top <count>', 'how many classes to print', positiveInteger, 5)
    .option('--repeat <count>', 'time this many more runs', positiveInteger)
    .addOption(jsonOption())
    .action(async (path: string, files: string[], flags: RunFlags) => {
      const report = await run(path, [...(flags.input ?? []), ...files], flags);
      printReport(report, flags.json, (each) => ('items' in each ? describeJob(each) : describeRun(each)));
      if ('items' in report && report.failed > 0) process.exitCode = 1;
    });
  addExamples(
    command,
    'model.vgf -i input.npy -o results --repeat 100',
    'classifier.onnx -i photo.jpg --imagenet --crop-from 256 --labels labels.txt',
    'upscaler.onnx -i small.png -o large.png',
    'upscaler.onnx -i photos -o results',
  );
}

function parseOffset(text: string): number {
  if (/^-?\d{1,6}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number, such as 1, 0 or -1.');
}

/** The parsers of YAML and CSV are loaded only when there are labels. */
async function labelsOf({ labels: path, labelOffset: offset }: RunFlags): Promise<Labels | undefined> {
  return path === undefined ? undefined : { names: (await import('../../host/labels.js')).readLabels(path), offset };
}

async function run(path: string, specs: readonly string[], flags: RunFlags): Promise<RunReport | JobReport> {
  using progress = new ModelProgress();
  progress.show('reading the inputs');
  const target = flags.output === undefined ? undefined : outputPathOf(flags.output);
  const reader = new InputReader(path, flags);
  const { items, isJob } = listItems(specs, reader.names, flags.output);
  if (isJob) expectJobFlags(items, flags, target?.kind ?? 'folder');
  const given = isJob ? undefined : await reader.read(items[0]);
  const labels = await labelsOf(flags);
  const sources = new Set([path, ...(given?.paths ?? []), ...[flags.labels ?? [], flags.preprocess ?? []].flat()]);

  const start = performance.now();
  const readExternal = externalReader(path, (file) => sources.add(file));
  const inputShapes = given?.shapes ?? flags.inputShape;
  const options = { device: flags.device, typeNarrowing: flags.typeNarrowing, inputShapes, readExternal, warn };
  // Reading on other threads lets its progress be shown, but they take time to start.
  using model = process.stderr.isTTY
    ? await loadModelAsync(path, { ...options, onProgress: progress.onProgress })
    : loadModel(path, options);
  const loadMs = performance.now() - start;
  const setting: RunSetting = { flags, preprocessing: reader.preprocessing, ports: model.inputs, labels, target };
  const device = { device: model.deviceName, fallbackReason: model.fallbackReason };
  if (!given) {
    const reports = await runJob(items, { model, reader, setting, sources, progress });
    const failed = reports.filter((report) => 'error' in report).length;
    return { ...device, items: reports, failed, timings: { loadMs, jobMs: performance.now() - start - loadMs } };
  }

  progress.show('decoding the inputs');
  const prepared = await prepare(given, model.inputs);
  progress.show('running');
  const begun = performance.now();
  const outputs = await model.run(prepared.tensors);
  const timings = { loadMs, firstRunMs: performance.now() - begun };
  progress.show('writing');
  const { result, files } = await conclude(prepared, outputs, setting);
  writeAllAtomically(files, { inputs: [...sources] });
  progress.show('timing');
  const measured = flags.repeat ? measure(model, prepared.tensors, flags.repeat) : {};
  return { ...device, ...result, timings: { ...timings, ...measured } };
}

function expectJobFlags(items: readonly Item[], { output, repeat }: RunFlags, targetKind: string): void {
  const job = `a job of ${items.length} file${items.length === 1 ? '' : 's'}`;
  if (targetKind !== 'folder') throw new ScoriaError(`${job} cannot be written to ${output}: give -o a folder`);
  if (repeat) throw new ScoriaError(`--repeat times one set of inputs, not ${job}`);
}

function measure(model: Model, inputs: readonly HostTensor[], repeat: number): Partial<RunReport['timings']> {
  const { wallMs, gpuMs } = model.measure(inputs, { repeat, warmUpMs: warmUpFor(model) });
  const spread = (times: readonly number[]): Spread | undefined => {
    const sorted = times.toSorted((a, b) => a - b);
    return times.length > 0 ? { median: median(times), min: sorted[0], max: sorted[times.length - 1] } : undefined;
  };
  return { runs: repeat, wallMs: spread(wallMs), gpuMs: spread(gpuMs) };
}

function describeDevice({ device, fallbackReason }: DeviceReport): string {
  return `Device: ${device}${fallbackReason ? `. The CPU reference is used, which is slow, because ${fallbackReason}` : ''}`;
}

function describeRun(report: RunReport): string[] {
  const { timings } = report;
  const times = (label: string, spread: Spread | undefined): string[] =>
    spread
      ? [
          `${label} ${formatMs(spread.median)}, the median of ${timings.runs} (${formatMs(spread.min)} to ${formatMs(spread.max)})`,
        ]
      : [];
  return [
    describeDevice(report),
    ...describePorts(report),
    `Time:   ${formatMs(timings.loadMs)} to load and compile, ${formatMs(timings.firstRunMs)} for the first run`,
    ...times('Wall:  ', timings.wallMs),
    ...times('GPU:   ', timings.gpuMs),
    ...describeRankings(report),
  ];
}

function describeJob(report: JobReport): string[] {
  const { items, failed, timings } = report;
  return [
    describeDevice(report),
    ...describeItems(items),
    `Files:  ${items.length - failed} done${failed > 0 ? `, ${failed} failed` : ''}`,
    `Time:   ${formatMs(timings.loadMs)} to load and compile, then ${formatMs(timings.jobMs / items.length)} a file`,
  ];
}
