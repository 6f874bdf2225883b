import { extname } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { decodeElements, encodeElements } from '../../base/elements.js';
import { FormatError, ScoriaError } from '../../base/errors.js';
import { Device } from '../../gpu/compute/device.js';
import { isFlo, readFlo, type VectorField, writeFlo } from '../../formats/flo/index.js';
import { npyToTensor, readNpy, writeNpy } from '../../formats/npy/index.js';
import { drawFlow, sortedLengths } from '../../host/flow-picture.js';
import { decodeImage, encodeImage, type RgbaImage } from '../../host/image.js';
import { parseFile } from '../../host/read.js';
import { type OutputFile, writeAllAtomically } from '../../host/write.js';
import { estimateFlow, type FlowField } from '../../runtime/estimate-flow.js';
import type { FlowLevel } from '../../runtime/optical-flow.js';
import { addExamples } from '../frame.js';
import { collect, jsonOption, positiveInteger } from '../options.js';
import { ModelProgress } from '../progress/model-progress.js';
import { printReport } from '../report.js';

interface Flags {
  readonly output: readonly string[];
  readonly grid: string;
  readonly level: FlowLevel;
  readonly hint?: string;
  readonly cost?: string;
  readonly meanFlow?: number;
  readonly fullScale?: number;
  readonly device?: string;
  readonly json?: boolean;
}

interface Result {
  readonly field: FlowField;
  picture(): RgbaImage;
}

const ENCODERS: Readonly<Record<string, ((result: Result) => Uint8Array) | undefined>> = {
  '.png': ({ picture }) => encodeImage(picture(), 'png'),
  '.jpg': ({ picture }) => encodeImage(picture(), 'jpeg'),
  '.jpeg': ({ picture }) => encodeImage(picture(), 'jpeg'),
  '.flo': ({ field }) => writeFlo(field),
  '.npy': ({ field: { width, height, vectors } }) =>
    writeNpy({ dtype: 'float32', shape: [height, width, 2], bytes: encodeElements('f32', vectors) }),
};

/** By default this share of the vectors sets the scale of the colours, so that a few outliers do not wash them out. */
const SCALED_SHARE = 0.98;
/** Keeps the noise between two frames without motion pale. */
const LEAST_FULL_SCALE = 1;

function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('Expected a positive number.');
}

export function define(command: Command): void {
  command
    .description('find, for each part of one image, the motion that takes it to another')
    .argument('<input>', 'an image, with sides from 64 to 8192')
    .argument('<reference>', 'another of the same size')
    .requiredOption(
      '-o, --output <file>',
      'a picture (.png, .jpg) or the vectors (.npy, .flo); may be repeated',
      collect,
    )
    .addOption(new Option('--grid <side>', 'pixels that share a vector').choices(['1', '2', '4', '8']).default('4'))
    .addOption(
      new Option('--level <level>', 'fast does not smooth').choices(['slow', 'medium', 'fast']).default('medium'),
    )
    .option('--hint <file>', 'vectors (.npy, .flo) to prefer wherever they match better')
    .option('--cost <file>', "also write each vector's matching cost, as .npy")
    .option('--mean-flow <pixels>', 'the expected mean of |x| + |y|; up to 32, it narrows the search', positiveInteger)
    .option('--full-scale <pixels>', 'the length that gets the full colour (default: from the field)', positiveNumber)
    .option('--device <index|name>', 'the Vulkan device (default: the best)')
    .addOption(jsonOption())
    .action(flow);
  addExamples(command, 'a.png b.png -o flow.png', 'a.png b.png --grid 1 -o flow.flo -o flow.npy --cost cost.npy');
}

function encoderFor(path: string): (result: Result) => Uint8Array {
  const encoder = ENCODERS[extname(path).toLowerCase()];
  if (encoder) return encoder;
  throw new ScoriaError(`cannot tell the format of ${path}: end its name in ${Object.keys(ENCODERS).join(', ')}`);
}

function decodeVectors(file: Uint8Array): VectorField {
  if (isFlo(file)) return readFlo(file);
  const array = readNpy(file);
  const { element, shape, bytes } = npyToTensor(array, array.dtype === 'float16' ? 'f16' : 'f32');
  if (shape.length !== 3 || shape[2] !== 2) throw new FormatError(`vectors have the shape [H, W, 2], not [${shape}]`);
  return { width: shape[1], height: shape[0], vectors: Float32Array.from(decodeElements(element, bytes)) };
}

function costFiles(path: string | undefined, { width, height, costs }: FlowField): OutputFile[] {
  if (path === undefined || !costs) return [];
  return [
    { path, content: writeNpy({ dtype: 'uint16', shape: [height, width], bytes: encodeElements('i16', costs) }) },
  ];
}

async function flow(inputPath: string, referencePath: string, flags: Flags): Promise<void> {
  const encoders = flags.output.map(encoderFor);
  const [input, reference] = [inputPath, referencePath].map((path) => parseFile(path, decodeImage));
  const hint = flags.hint === undefined ? undefined : parseFile(flags.hint, decodeVectors);
  // The layer would print a refusal too, on standard output.
  process.env.VMEL_GRAPH_SEVERITY ??= 'none';
  using progress = new ModelProgress();
  progress.show('finding the motion');
  using device = Device.open({ device: flags.device });
  const { level, meanFlow } = flags;
  const grid = Number(flags.grid);
  const field = await estimateFlow(input, reference, { device, grid, level, hint, meanFlow, cost: 'cost' in flags });
  progress.clear();

  const lengths = sortedLengths(field);
  const lengthAt = (share: number): number => lengths[Math.round(share * (lengths.length - 1))];
  const fullScale = flags.fullScale ?? Math.max(lengthAt(SCALED_SHARE), LEAST_FULL_SCALE);
  const picture = (): RgbaImage => drawFlow(field, { width: input.width, height: input.height, cell: grid, fullScale });
  const files = flags.output.map((path, i) => ({ path, content: encoders[i]({ field, picture }) }));
  const written = [...files, ...costFiles(flags.cost, field)];
  writeAllAtomically(written, { inputs: [inputPath, referencePath, ...(flags.hint ? [flags.hint] : [])] });

  const report = {
    device: device.name,
    width: field.width,
    height: field.height,
    grid,
    medianLength: lengthAt(0.5),
    longestLength: lengthAt(1),
    fullScale,
    files: written.map(({ path }) => path),
  };
  printReport(report, flags.json, ({ medianLength, longestLength, files: paths }) => [
    `device: ${device.name}`,
    `${field.width}x${field.height} vectors; median ${medianLength.toFixed(2)} pixels, longest ${longestLength.toFixed(2)}`,
    `wrote ${paths.join(', ')}`,
  ]);
}
