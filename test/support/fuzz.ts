/**
 * Seeded mutation fuzzing. A parser is given damaged copies of valid inputs, and must quickly return a result
 * or throw a one-line ScoriaError. `SCORIA_FUZZ_RUNS` overrides the count, and `SCORIA_FUZZ_SEED` the seed.
 */
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { Random } from './random.js';

export interface FuzzOptions {
  readonly runs?: number;
  /** The CPU time that one input may take. */
  readonly maxMilliseconds?: number;
}

export interface FuzzCounts {
  accepted: number;
  refused: number;
}

export function fuzzRuns(usual: number): number {
  return Number(process.env.SCORIA_FUZZ_RUNS ?? usual);
}

export function fuzzRandom(): Random {
  return new Random(Number(process.env.SCORIA_FUZZ_SEED ?? 1));
}

export function fuzzBytes(
  corpus: readonly Uint8Array[],
  parse: (bytes: Uint8Array) => unknown,
  options?: FuzzOptions,
): FuzzCounts {
  return fuzz((random) => mutateBytes(random.pick(corpus), random), parse, options);
}

export function fuzzText(
  corpus: readonly string[],
  parse: (text: string) => unknown,
  options?: FuzzOptions,
): FuzzCounts {
  return fuzz((random) => mutateText(random.pick(corpus), random), parse, options);
}

/** Fuzzes with a generator of the caller's own. A failing input is saved to a file that the error names. */
export function fuzz<Input>(
  generate: (random: Random) => Input,
  parse: (input: Input) => unknown,
  { runs = 1000, maxMilliseconds = 2000 }: FuzzOptions = {},
): FuzzCounts {
  const random = fuzzRandom();
  const counts = { accepted: 0, refused: 0 };
  for (let run = 0, total = fuzzRuns(runs); run < total; run++) {
    const input = generate(random);
    const start = process.cpuUsage();
    try {
      parse(input);
      counts.accepted++;
    } catch (error) {
      if (!(error instanceof ScoriaError)) throw failure(run, input, `threw ${String(error)}`, error);
      if (!/^[^\n]+$/.test(error.message)) throw failure(run, input, 'gave a message that is not one line', error);
      counts.refused++;
    }
    const milliseconds = process.cpuUsage(start).user / 1000;
    if (milliseconds > maxMilliseconds) throw failure(run, input, `took ${Math.round(milliseconds)} ms`);
  }
  return counts;
}

function failure(run: number, input: unknown, what: string, cause?: unknown): Error {
  const file = join(mkdtempSync(join(tmpdir(), 'scoria-fuzz-')), 'input');
  if (ArrayBuffer.isView(input)) writeFileSync(file, new Uint8Array(input.buffer, input.byteOffset, input.byteLength));
  else writeFileSync(file, typeof input === 'string' ? input : JSON.stringify(input));
  return new Error(`fuzz input ${run} (saved as ${file}) ${what}`, { cause });
}

/** Values at which lengths, counts and offsets tend to go wrong. */
const EDGES = [0, 1, 2, 4, 0x7f, 0x80, 0xff, 0x7fff, 0xffff, 0x10000, 0x7fffffff, 0x80000000, 0xfffffffc, 0xffffffff];

type Mutator = (bytes: Buffer, random: Random) => Buffer;

/** Changes one aligned little-endian field of `width` bytes. */
function field(width: number, change: (value: number, random: Random) => number): Mutator {
  return (bytes, random) => {
    if (bytes.length < width) return bytes;
    const at = random.below(Math.floor(bytes.length / width)) * width;
    bytes.writeUIntLE((change(bytes.readUIntLE(at, width), random) >>> 0) % 256 ** width, at, width);
    return bytes;
  };
}

function span(length: number, random: Random): [number, number] {
  const start = random.below(length);
  return [start, Math.min(length, start + random.pick([1, 2, 4, 8, 16, 64]))];
}

const IN_PLACE: readonly Mutator[] = [
  field(1, (value, random) => value ^ (1 << random.below(8))),
  field(1, (_, random) => random.below(256)),
  ...[1, 2, 4].map((width) => field(width, (_, random) => random.pick(EDGES))),
  ...[1, 4].map((width) => field(width, (value, random) => value + random.between(-8, 8))),
  (bytes, random) => bytes.copyWithin(random.below(bytes.length) & ~3, ...span(bytes.length, random)),
];

const RESIZING: readonly Mutator[] = [
  (bytes, random) => bytes.subarray(0, random.below(bytes.length)),
  (bytes, random) => {
    const [start, end] = span(bytes.length, random);
    return Buffer.concat([bytes.subarray(0, start), bytes.subarray(end)]);
  },
  (bytes, random) => {
    const [start, end] = span(bytes.length, random);
    return Buffer.concat([bytes.subarray(0, end), bytes.subarray(start)]);
  },
];

/** A damaged copy, in a buffer of its own. Most damage keeps the length, so that it gets past the outer checks. */
export function mutateBytes(original: Uint8Array, random: Random): Uint8Array {
  let bytes: Buffer = Buffer.from(original);
  for (let left = random.pick([1, 1, 1, 2, 3, 6]); left > 0; left--) {
    bytes = random.pick(random.chance(0.9) ? IN_PLACE : RESIZING)(bytes, random);
  }
  return new Uint8Array(bytes);
}

const ODD_NUMBERS = ['0', '-1', '1', '0.5', '65536', '2147483648', '9007199254740993', '1e999', '-0', '0x7F800000'];
const ODD_TOKENS = [...'{}[]()<>",:=\\\n\0é', 'null', 'true', '""', '[]', '{}', '__proto__', 'constructor', ''];

/** A copy with a few tokens replaced, removed or repeated. */
export function mutateText(original: string, random: Random): string {
  const tokens: string[] = original.match(/\d+|\w+|\s+|[^]/g) ?? [''];
  for (let left = random.pick([1, 1, 2, 4]); left > 0; left--) {
    const at = random.below(tokens.length);
    if (/^\d/.test(tokens[at]) && random.chance(0.8)) tokens[at] = random.pick(ODD_NUMBERS);
    else if (random.chance(0.4)) tokens[at] = random.pick(tokens);
    else if (random.chance(0.7)) tokens[at] = random.pick(ODD_TOKENS);
    else tokens[at] = tokens.slice(at, at + random.between(1, 12)).join('') + tokens[at];
  }
  const text = tokens.join('');
  return random.chance(0.03) ? text.slice(0, random.below(text.length)) : text;
}
