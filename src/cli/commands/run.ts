import { join } from 'node:path';
import type { Command } from 'commander';
import { ScoriaError } from '../../base/errors.js';
import { median } from '../../base/math.js';
import { formatType, type TensorType } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import { tensorToNpy, writeNpy } from '../../formats/npy/index.js';
import { concerning } from '../../host/errors.js';
import { externalReader } from '../../host/external.js';
import { tensorToImage } from '../../host/images/drawing.js';
import { pixelReading, requirePixelReading } from '../../host/images/layout.js';
import type { PixelMapping } from '../../host/images/mapping.js';
import { numbersOf } from '../../host/numbers.js';
import { encodeImage } from '../../host/image.js';
import { readLabels } from '../../host/labels.js';
import { type OutputFile, writeAllAtomically } from '../../host/write.js';
import { loadModel, type Model } from '../../runtime/model.js';
import type { ModelOutput } from '../../runtime/ports.js';
import { warmUpFor } from '../warm-up.js';
import { describeClasses, type RankedClass, topClasses } from '../classes.js';
import { addExamples } from '../frame.js';
import { InputFiles } from '../model-inputs.js';
import { addModelOptions, type ModelFlags, pixelMapping } from '../model-options.js';
import { jsonOption, positiveInteger } from '../options.js';
import { Progress } from '../progress.js';
import { formatMs, printReport, warn } from '../report.js';

interface Flags extends ModelFlags {
  readonly output?: string;
  readonly images?: boolean;
  readonly labels?: string;
  readonly top: number;
  readonly repeat?: number;
}

interface Spread {
  readonly median: number;
  readonly min: number;
  readonly max: number;
}

interface NamedType extends TensorType {
  readonly name: string;
}

interface Report {
  readonly device: string;
  /** Why the reference ran the model although it was not asked for. */
  readonly fallbackReason?: string;
  readonly inputs: readonly (NamedType & { readonly file: string; readonly resizedFrom?: string })[];
  readonly outputs: readonly (NamedType & { readonly min: number; readonly max: number; readonly files: string[] })[];
  readonly timings: { loadMs: number; firstRunMs: number; runs?: number; wallMs?: Spread; gpuMs?: Spread };
  /** A list for each item of the batch. */
  readonly classes?: readonly RankedClass[][];
}

/** Smaller outputs are lists and tables more often than pictures. */
const SMALLEST_PICTURE = 8;

export function define(command: Command): void {
  addModelOptions(command.argument('<model>', 'a VGF, ONNX, TOSA or MLIR file'))
    .option('-o, --output <path>', 'a folder for output_0.npy and so on, or a .png or .jpg for the one output')
    .option('--images', 'write outputs that are images as PNG too (the default when an input is an image)')
    .option('--no-images', 'write only .npy')
    .option('--labels <file>', 'print the best classes by these names: one to a line, or JSON')
    .option('--top <count>', 'how many classes to print', positiveInteger, 5)
    .option('--repeat <count>', 'time this many more runs', positiveInteger)
    .addOption(jsonOption())
    .action(async (path: string, flags: Flags) => printReport(await run(path, flags), flags.json, describe));
  addExamples(
    command,
    'model.vgf -i input.npy -o results --repeat 100',
    'classifier.onnx -i photo.jpg --imagenet --labels labels.txt',
    'upscaler.onnx -i small.png -o large.png',
  );
}

async function run(path: string, flags: Flags): Promise<Report> {
  using progress = new Progress();
  progress.show('reading the inputs');
  const given = new InputFiles(path, flags);
  const labels = flags.labels === undefined ? undefined : readLabels(flags.labels);
  const sources = new Set([path, ...given.paths, ...(flags.labels ? [flags.labels] : [])]);

  progress.show('compiling');
  const start = performance.now();
  const { device, typeNarrowing } = flags;
  const readExternal = externalReader(path, (file) => sources.add(file));
  using model = loadModel(path, { device, typeNarrowing, inputShapes: given.shapes, readExternal, warn });
  const loadMs = performance.now() - start;
  const files = given.filesFor(model.inputs);
  const missing = model.inputs.filter((_, at) => !files[at]).map((port) => `${port.name} ${formatType(port)}`);
  if (missing.length > 0)
    throw new ScoriaError(`give each input a file with -i: there is none for ${missing.join(', ')}`);
  const inputs = given.tensorsFor(model.inputs) as HostTensor[];

  progress.show('running');
  const begun = performance.now();
  const outputs = await model.run(inputs);
  const timings = { loadMs, firstRunMs: performance.now() - begun };
  const classes = labels && topClasses(outputs, labels, flags.top);
  progress.show('timing');
  const measured = flags.repeat ? measure(model, inputs, flags.repeat) : {};

  progress.show('writing');
  const images = flags.images ?? files.some((file) => file && 'pixels' in file.content);
  const written = outputFiles(outputs, { ...flags, images });
  writeAllAtomically(written.flat(), { inputs: [...sources] });
  return {
    device: model.deviceName,
    fallbackReason: model.fallbackReason,
    inputs: model.inputs.map(({ name, element, shape }, at) => {
      const { path: file, content } = files[at]!;
      const sizes =
        'pixels' in content ? [content, requirePixelReading(shape)].map((size) => `${size.width}x${size.height}`) : [];
      return { name, element, shape, file, resizedFrom: sizes[0] === sizes[1] ? undefined : sizes[0] };
    }),
    outputs: outputs.map((output, at) => {
      const { name, element, shape } = output;
      const values = numbersOf(output);
      const [min, max] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
      return { name, element, shape, min, max, files: written[at].map((file) => file.path) };
    }),
    timings: { ...timings, ...measured },
    classes,
  };
}

function measure(model: Model, inputs: readonly HostTensor[], repeat: number): Partial<Report['timings']> {
  const { wallMs, gpuMs } = model.measure(inputs, { repeat, warmUpMs: warmUpFor(model) });
  const spread = (times: readonly number[]): Spread | undefined => {
    const sorted = times.toSorted((a, b) => a - b);
    return times.length > 0 ? { median: median(times), min: sorted[0], max: sorted[times.length - 1] } : undefined;
  };
  return { runs: repeat, wallMs: spread(wallMs), gpuMs: spread(gpuMs) };
}

/** The files for each output. */
function outputFiles(outputs: readonly ModelOutput[], flags: Flags): OutputFile[][] {
  const { output: target } = flags;
  if (target === undefined) return outputs.map(() => []);
  const picture = (output: ModelOutput, path: string): OutputFile => {
    const image = concerning(`the output ${output.name}`, () => tensorToImage(output, mappingFor(output, flags)));
    return { path, content: encodeImage(image, /\.png$/i.test(path) ? 'png' : 'jpeg') };
  };
  if (/\.(png|jpe?g)$/i.test(target)) {
    if (outputs.length > 1) throw new ScoriaError(`the model has ${outputs.length} outputs: give -o a folder`);
    return [[picture(outputs[0], target)]];
  }
  return outputs.map((output, index) => {
    const stem = join(target, `output_${index}`);
    const array = { path: `${stem}.npy`, content: writeNpy(tensorToNpy(output, output.unsigned)) };
    return flags.images && isPicture(output) ? [array, picture(output, `${stem}.png`)] : [array];
  });
}

function isPicture({ shape }: TensorType): boolean {
  const reading = pixelReading(shape);
  return shape.length > 2 && reading !== undefined && Math.min(reading.width, reading.height) >= SMALLEST_PICTURE;
}

/** An output is taken to be in the input's units, unless it has other channels, as a mask has. */
function mappingFor({ shape }: TensorType, flags: Flags): PixelMapping {
  const mapping = pixelMapping(flags);
  const channels = pixelReading(shape)?.channels ?? 1;
  return [mapping.mean, mapping.scale].every((list = [0]) => [1, channels].includes(list.length)) ? mapping : {};
}

function describe({ device, fallbackReason, inputs, outputs, timings, classes = [] }: Report): string[] {
  const brief = (value: number): number => (Number.isInteger(value) ? value : Number(value.toPrecision(4)));
  const times = (label: string, spread: Spread | undefined): string[] =>
    spread
      ? [
          `${label} ${formatMs(spread.median)}, the median of ${timings.runs} (${formatMs(spread.min)} to ${formatMs(spread.max)})`,
        ]
      : [];
  return [
    `Device: ${device}${fallbackReason ? `. The CPU reference is used, which is slow, because ${fallbackReason}` : ''}`,
    ...inputs.map((input) => {
      const note = input.resizedFrom ? `, resized from ${input.resizedFrom}` : '';
      return `Input:  ${input.name} ${formatType(input)} from ${input.file}${note}`;
    }),
    ...outputs.map((output) => {
      const place = output.files.length > 0 ? `, in ${output.files.join(' and ')}` : '';
      return `Output: ${output.name} ${formatType(output)}, ${brief(output.min)} to ${brief(output.max)}${place}`;
    }),
    `Time:   ${formatMs(timings.loadMs)} to load and compile, ${formatMs(timings.firstRunMs)} for the first run`,
    ...times('Wall:  ', timings.wallMs),
    ...times('GPU:   ', timings.gpuMs),
    ...classes.flatMap((row) => ['', ...describeClasses(row)]),
  ];
}
