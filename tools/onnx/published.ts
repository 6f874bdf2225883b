/**
 * Runs the published models that `published.py` prepared, unmodified, and compares them with ONNX Runtime.
 *
 *     npx tsx tools/onnx/published.ts DEVICE FOLDER/cases/*
 *
 * The distance is the norm of the difference, as a share of that of ONNX Runtime's first output. A decoder must choose all
 * the same tokens. Any other model passes at 1e-3, or at twice the spread: the distance by which ONNX Runtime's own
 * result moves when an input changes in its last bits. Where the spread is large, only the shape can be compared, and the
 * case stays open.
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
  readonly spread?: number;
  readonly prompt?: readonly number[];
  readonly tokens?: readonly number[];
}

const MOST_SPREAD = 0.1;

type Tensors = Readonly<Record<string, HostTensor>>;

function readArray(folder: string, name: string): HostTensor {
  const array = parseFile(join(folder, `${name}.npy`), readNpy);
  return npyToTensor(array, array.dtype === 'int64' ? 'i32' : 'f32');
}

function distance(actual: HostTensor, expected: HostTensor): number {
  if (`${actual.shape}` !== `${expected.shape}`) return Infinity;
  const [values, wanted] = [actual, expected].map(tensorValues);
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

const [device, ...folders] = process.argv.slice(2);
for (const folder of folders) {
  const {
    prompt,
    tokens = [],
    spread = 0,
    ...paths
  } = JSON.parse(readFileSync(join(folder, 'case.json'), 'utf8')) as Case;
  const inputs = Object.fromEntries(paths.inputs.map((name) => [name, readArray(folder, name)]));
  using model = loadModel(paths.model, { device });
  const [output, chosen] = prompt
    ? generate(model, inputs, prompt, tokens.length)
    : [model.runSync(inputs, { outputs: [0] })[0], []];
  const found = distance(output, readArray(folder, 'expected'));
  const differs = chosen.findIndex((token, at) => token !== tokens[at]);
  const passes = prompt ? differs < 0 : found <= Math.max(1e-3, 2 * spread);
  const detail = prompt
    ? `the first ${differs < 0 ? tokens.length : differs} of ${tokens.length} tokens are the same`
    : `spread ${spread.toExponential(1)}`;
  console.log(
    `${!passes ? 'FAIL' : spread > MOST_SPREAD ? 'open' : 'ok  '} ${basename(folder)}: distance ${found.toExponential(1)}, ${detail}`,
  );
  if (!passes) process.exitCode = 1;
}
