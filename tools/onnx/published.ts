/**
 * Runs the published models that `published.py` prepared, unmodified, and compares them with ONNX Runtime.
 *
 *     npx tsx tools/onnx/published.ts DEVICE FOLDER/cases/*
 *
 * The distance is the norm of the difference, as a share of that of ONNX Runtime's output, and is infinite for another
 * shape. Each output passes at 1e-3, or at twice the spread: the distance by which ONNX Runtime's own result moves by
 * rounding, as when an input changes in its last bit. A decoder must choose all the same tokens, and one with no spread is
 * judged by those alone. Sounds whose phase is ill-conditioned are compared by the magnitudes of their spectra.
 */
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { tensorValues } from '../../src/base/elements.js';
import { range } from '../../src/base/math.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { npyToTensor, readNpy } from '../../src/formats/npy/index.js';
import { parseFile } from '../../src/host/read.js';
import { loadModel, type Model } from '../../src/runtime/model.js';

interface Case {
  readonly model: string;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  /** How many results of nudged inputs there are. */
  readonly nudged: number;
  readonly isSound?: boolean;
  readonly prompt?: readonly number[];
  readonly tokens?: readonly number[];
}

const MOST_DISTANCE = 1e-3;
/** A wider spread would let nearly anything pass. */
const MOST_SPREAD = 0.15;
const [FRAME, HOP] = [512, 128];

type Tensors = Readonly<Record<string, HostTensor>>;

function readArray(folder: string, name: string): HostTensor {
  const array = parseFile(join(folder, `${name}.npy`), readNpy);
  return npyToTensor(array, array.dtype === 'int64' ? 'i32' : 'f32');
}

/** The magnitudes of a short-time Fourier transform with a Hann window. */
function spectrum(sound: Float64Array): Float64Array {
  const [cos, sin] = [Math.cos, Math.sin].map((wave) => range(FRAME).map((at) => wave((2 * Math.PI * at) / FRAME)));
  const frames = range(Math.floor((sound.length - FRAME) / HOP) + 1).flatMap((frame) => {
    const samples = cos.map((x, at) => sound[frame * HOP + at] * (1 - x));
    const part = (wave: number[], bin: number): number =>
      samples.reduce((total, x, at) => total + x * wave[(at * bin) % FRAME], 0);
    return range(FRAME / 2 + 1).map((bin) => Math.hypot(part(cos, bin), part(sin, bin)));
  });
  return Float64Array.from(frames);
}

function distance(actual: HostTensor, expected: HostTensor, isSound: boolean = false): number {
  if (`${actual.shape}` !== `${expected.shape}`) return Infinity;
  const [values, wanted] = [actual, expected].map(tensorValues).map((list) => (isSound ? spectrum(list) : list));
  const norm = (list: Float64Array): number => Math.sqrt(list.reduce((total, x) => total + x * x, 0));
  return norm(wanted.map((x, at) => x - values[at])) / norm(wanted);
}

/** The first scores, and the likeliest tokens. */
function generate(model: Model, given: Tensors, prompt: readonly number[], count: number): [HostTensor, number[]] {
  using state = model.createState();
  const tokens: number[] = [];
  let first: HostTensor | undefined;
  while (tokens.length < count) {
    const [ids, length] = [tokens.length > 0 ? tokens.slice(-1) : prompt, prompt.length + tokens.length];
    const offered = {
      ...given,
      input_ids: [ids],
      attention_mask: [range(length).fill(1)],
      position_ids: [range(length).slice(-ids.length)],
      use_cache_branch: [tokens.length > 0],
    };
    const inputs = Object.entries(offered).filter(([name]) => model.inputs.some((port) => port.name === name));
    const [logits] = model.runSync(Object.fromEntries(inputs), { state, outputs: [0] });
    const scores = tensorValues(logits).subarray(-logits.shape[2]);
    tokens.push(scores.reduce((best, score, at) => (score > scores[best] ? at : best), 0));
    first ??= logits;
  }
  return [first!, tokens];
}

function report(passes: boolean, subject: string, finding: string): void {
  console.log(`${passes ? 'ok  ' : 'FAIL'} ${subject}: ${finding}`);
  if (!passes) process.exitCode = 1;
}

function compare(folder: string, device: string): void {
  const testCase = JSON.parse(readFileSync(join(folder, 'case.json'), 'utf8')) as Case;
  const { outputs, prompt, tokens = [], isSound } = testCase;
  const inputs = Object.fromEntries(testCase.inputs.map((name, at) => [name, readArray(folder, `input-${at}`)]));
  const expected = outputs.map((_, at) => readArray(folder, `output-${at}`));
  const spreads = range(testCase.nudged).map((at) => distance(readArray(folder, `nudged-${at}`), expected[0], isSound));
  const spread = Math.max(0, ...spreads);
  using model = loadModel(testCase.model, { device });
  const [first, chosen] = prompt ? generate(model, inputs, prompt, tokens.length) : [];
  const results = first ? [first] : model.runSync(inputs, { outputs });
  const allowed = prompt && spreads.length === 0 ? Number.MAX_VALUE : Math.max(MOST_DISTANCE, 2 * spread);
  results.forEach((result, at) => {
    const found = distance(result, expected[at], isSound);
    const finding = `distance ${found.toExponential(1)}${spreads.length > 0 ? `, spread ${spread.toExponential(1)}` : ''}`;
    report(found <= allowed && spread <= MOST_SPREAD, `${basename(folder)}, ${outputs[at]}`, finding);
  });
  if (!chosen) return;
  const differs = chosen.findIndex((token, at) => token !== tokens[at]);
  const same = differs < 0 ? tokens.length : differs;
  report(differs < 0, basename(folder), `the first ${same} of ${tokens.length} tokens are the same`);
}

const [device, ...folders] = process.argv.slice(2);
for (const folder of folders) compare(folder, device);
