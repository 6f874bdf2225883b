import { type Command, InvalidArgumentError } from 'commander';
import { storedValues } from '../../base/convert-values.js';
import { ScoriaError } from '../../base/errors.js';
import { formatShape, sameShape } from '../../base/shape.js';
import { type NpyArray, type NpyType, storedTypeOf } from '../../formats/npy/array.js';
import { decodeArrays, isRawFile, rawArray } from '../../host/array-file.js';
import { concerning, concerningAsync } from '../../host/errors.js';
import { decodeRaster, describeImage } from '../../host/images/codec.js';
import { formatSize, sameSize } from '../../host/images/framing.js';
import { DEEP_STEP } from '../../host/images/mapping.js';
import { valueRange } from '../../host/numbers.js';
import { readBytes } from '../../host/read.js';
import { addExamples } from '../frame.js';
import { binDtypeOption } from '../model-options.js';
import { jsonOption } from '../options.js';
import { printReport, tabulate } from '../report.js';
import { measurePsnr, measureSimilarity, type Metric } from '../similarity.js';

interface Flags {
  readonly binDtype: NpyType;
  readonly minPsnr: number;
  readonly exact?: boolean;
  readonly requireGreen?: boolean;
  readonly json?: boolean;
}

interface Report {
  readonly passed: boolean;
  readonly elements: number;
  readonly differing: number;
  readonly largestDifference: number;
  readonly metrics: readonly Metric[];
}

interface Side {
  readonly path: string;
  readonly file: Uint8Array;
  /** Absent for an image. */
  readonly array?: NpyArray;
}

interface Comparison {
  readonly differences: Float64Array;
  readonly metrics: readonly Metric[];
}

/** As with `diff`, 1 means a difference and 2 means trouble. */
export const failureStatus = 2;

export function define(command: Command): void {
  command
    .argument('<expected>', 'an image, or an array: .npy, .npz, .pb, or raw elements in .bin')
    .argument('<actual>', 'the same')
    .addOption(binDtypeOption().default('float32'))
    .option('--min-psnr <dB>', 'the least with which images pass', parseDecibels, 40)
    .option('--exact', 'pass only if all elements are equal')
    .option('--require-green', 'pass only if every metric is green')
    .addOption(jsonOption())
    .action(compare);
  addExamples(command, 'expected.npy results/output_0.npy', 'a.bin b.bin --bin-dtype int8 --exact', 'a.png b.webp');
}

function parseDecibels(text: string): number {
  if (text.trim() !== '' && Number(text) >= 0) return Number(text);
  throw new InvalidArgumentError('Expected a number such as 35.');
}

function readSide(path: string, { binDtype }: Flags): Side {
  const file = readBytes(path);
  return concerning(path, () => {
    if (isRawFile(path, file)) return { path, file, array: rawArray(file, binDtype) };
    const arrays = decodeArrays(path, file) ?? new Map<string, NpyArray>();
    if (arrays.size > 1)
      throw new ScoriaError(`it holds several arrays (${[...arrays.keys()].join(', ')}), and one is compared`);
    return { path, file, array: [...arrays.values()][0] };
  });
}

async function compare(expectedPath: string, actualPath: string, flags: Flags): Promise<void> {
  const sides = [expectedPath, actualPath].map((path) => readSide(path, flags));
  const { differences, metrics } = sides.every(({ array }) => array)
    ? compareArrays(sides)
    : await compareImages(sides, flags);
  const differing = differences.reduce((count, difference) => count + (difference === 0 ? 0 : 1), 0);
  const isNear = metrics.every(({ level }) => level === 'green' || (level === 'yellow' && !flags.requireGreen));
  const passed = differing === 0 || (isNear && !flags.exact);
  const [, largestDifference] = valueRange(differences);
  printReport({ passed, elements: differences.length, differing, largestDifference, metrics }, flags.json, describe);
  if (!passed) process.exitCode = 1;
}

function compareArrays(sides: readonly Side[]): Comparison {
  const arrays = sides.map(({ array }) => array!);
  const [expected, actual] = arrays.map(({ bytes, dtype }, at) =>
    concerning(sides[at].path, () => storedValues(bytes, storedTypeOf(dtype))),
  );
  const isFlat = sides.some(({ path, file }) => isRawFile(path, file));
  if (isFlat ? expected.length !== actual.length : !sameShape(arrays[0].shape, arrays[1].shape)) {
    throw new ScoriaError(`the shapes differ: ${arrays.map(({ shape }) => formatShape(shape)).join(' and ')}`);
  }
  if (expected.length === 0) throw new ScoriaError('the arrays are empty');
  const [first, second] = [expected, actual].map((values) => Float64Array.from(values, Number));
  return {
    differences: first.map((_, at) => distance(expected[at], actual[at])),
    metrics: measureSimilarity(first, second),
  };
}

/** 64-bit integers are subtracted as such, since doubles cannot tell neighbours apart past 2 ** 53. */
function distance(a: number | bigint, b: number | bigint): number {
  const isWhole = (value: number | bigint): boolean => typeof value === 'bigint' || Number.isInteger(value);
  if (typeof a === 'number' && typeof b === 'number') return Object.is(a, b) ? 0 : Math.abs(a - b);
  return Math.abs(isWhole(a) && isWhole(b) ? Number(BigInt(a) - BigInt(b)) : Number(a) - Number(b));
}

/** Alpha counts if either image has it. Differences are in the levels of the deeper image. */
async function compareImages(sides: readonly Side[], { minPsnr }: Flags): Promise<Comparison> {
  const images = sides.filter(({ array }) => !array);
  const infos = await Promise.all(images.map(({ path, file }) => concerningAsync(path, () => describeImage(file))));
  if (images.length === 1) throw new ScoriaError(`${images[0].path} is an image, and cannot be compared with an array`);
  if (!sameSize(infos[0], infos[1])) throw new ScoriaError(`the sizes differ: ${infos.map(formatSize).join(' and ')}`);
  const alpha = infos.some(({ hasAlpha }) => hasAlpha);
  const [expected, actual] = await Promise.all(
    images.map(({ path, file }) => concerningAsync(path, () => decodeRaster(file, { alpha }))),
  );
  const bits = Math.max(...infos.map((info) => info.bits));
  const [a, b] = infos.map((info) => (info.bits < bits ? DEEP_STEP : 1));
  const differences = new Float64Array(expected.samples.length).map((_, at) =>
    Math.abs(a * expected.samples[at] - b * actual.samples[at]),
  );
  // Two opaque images agree in alpha, which must not flatter their colours.
  const isOpaque = ({ samples }: typeof expected, step: number): boolean =>
    samples.every((sample, at) => at % 4 !== 3 || step * sample === 2 ** bits - 1);
  const counted =
    alpha && isOpaque(expected, a) && isOpaque(actual, b) ? differences.filter((_, at) => at % 4 !== 3) : differences;
  return { differences: counted, metrics: [measurePsnr(counted, 2 ** bits - 1, minPsnr)] };
}

function describe({ passed, elements, differing, largestDifference, metrics }: Report): string[] {
  if (differing === 0) return [`PASS: all ${elements} elements are equal`];
  const format = ({ name, value }: Metric): string =>
    name === 'psnr' ? `${value.toFixed(2)} dB` : value.toExponential(6);
  return [
    `${passed ? 'PASS' : 'FAIL'}: ${differing} of ${elements} elements differ, by up to ${largestDifference.toPrecision(3)}`,
    ...tabulate(metrics.map((metric) => [metric.name, format(metric), metric.level])),
  ];
}
