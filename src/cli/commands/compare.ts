import { type Command, Option } from 'commander';
import { ScoriaError } from '../../base/errors.js';
import { formatShape, sameShape } from '../../base/shape.js';
import { NPY_TYPES, type NpyArray, type NpyType, npyValues } from '../../formats/npy/array.js';
import { readNpy } from '../../formats/npy/index.js';
import { concerning } from '../../host/errors.js';
import { parseFile } from '../../host/read.js';
import { addExamples } from '../frame.js';
import { jsonOption } from '../options.js';
import { printReport, tabulate } from '../report.js';
import { measureSimilarity, type Metric } from '../similarity.js';

interface Flags {
  readonly binDtype: NpyType;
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

/** As with `diff`, 1 means a difference and 2 means trouble. */
export const failureStatus = 2;

export function define(command: Command): void {
  const types = Object.keys(NPY_TYPES).filter((name) => !name.startsWith('raw'));
  command
    .argument('<expected>', 'a .npy file, or raw elements in a .bin file')
    .argument('<actual>', 'the same')
    .addOption(new Option('--bin-dtype <type>', "the type of a .bin file's elements").choices(types).default('float32'))
    .option('--exact', 'pass only if all elements are equal')
    .option('--require-green', 'pass only if every metric is green')
    .addOption(jsonOption())
    .action(compare);
  addExamples(command, 'expected.npy results/output_0.npy', 'a.bin b.bin --bin-dtype int8 --exact');
}

const isRaw = (path: string): boolean => /\.bin$/i.test(path);

function rawArray(bytes: Uint8Array, dtype: NpyType): NpyArray {
  const length = bytes.length / NPY_TYPES[dtype].bytes;
  if (!Number.isInteger(length)) throw new ScoriaError(`its ${bytes.length} bytes are not whole elements of ${dtype}`);
  return { dtype, shape: [length], bytes };
}

function compare(expectedPath: string, actualPath: string, flags: Flags): void {
  const paths = [expectedPath, actualPath];
  const arrays = paths.map((path) =>
    parseFile(path, isRaw(path) ? (bytes) => rawArray(bytes, flags.binDtype) : readNpy),
  );
  const [expected, actual] = arrays.map((array, i) => concerning(paths[i], () => npyValues(array)));
  if (paths.some(isRaw) ? expected.length !== actual.length : !sameShape(arrays[0].shape, arrays[1].shape)) {
    throw new ScoriaError(`the shapes differ: ${arrays.map(({ shape }) => formatShape(shape)).join(' and ')}`);
  }
  if (expected.length === 0) throw new ScoriaError('the arrays are empty');

  const differences = actual.map((value, i) => (Object.is(value, expected[i]) ? 0 : Math.abs(value - expected[i])));
  const differing = differences.filter((difference) => difference !== 0).length;
  const metrics = measureSimilarity(expected, actual);
  const isNear = metrics.every(({ level }) => level === 'green' || (level === 'yellow' && !flags.requireGreen));
  const passed = differing === 0 || (isNear && !flags.exact);
  const largestDifference = differences.reduce((a, b) => Math.max(a, b));
  printReport({ passed, elements: expected.length, differing, largestDifference, metrics }, flags.json, describe);
  if (!passed) process.exitCode = 1;
}

function describe({ passed, elements, differing, largestDifference, metrics }: Report): string[] {
  if (differing === 0) return [`PASS: all ${elements} elements are equal`];
  return [
    `${passed ? 'PASS' : 'FAIL'}: ${differing} of ${elements} elements differ, by up to ${largestDifference.toPrecision(3)}`,
    ...tabulate(metrics.map(({ name, value, level }) => [name, value.toExponential(6), level])),
  ];
}
