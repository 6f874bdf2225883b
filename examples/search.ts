/**
 * Finds the lines of a text that are nearest in meaning to a question, with all-MiniLM-L6-v2 as it is published.
 *
 *     npx tsx examples/search.ts "how do I bake bread?" [lines.txt]
 */
import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import { loadModelAsync, type Model } from 'scoria';
import { ModelProgress } from '../src/cli/progress/model-progress.js';
import { download } from './hub.js';

const REPOSITORY = 'Xenova/all-MiniLM-L6-v2';
/** The model was trained on texts of up to this many tokens. */
const MOST_TOKENS = 256;
const SAMPLE = [
  'Knead the dough, let it rise for an hour, and put it in a hot oven.',
  'The night train to Vienna leaves from platform nine.',
  'Basalt full of gas bubbles forms when lava cools quickly.',
  'Interest rates were left unchanged by the central bank.',
  'A cat sleeps for most of the day.',
];

/** The sum of the tokens' vectors, scaled to length 1. Each text has its own length, and neighbouring ones share a graph. */
async function embed(model: Model, tokenizer: Tokenizer, text: string): Promise<Float32Array> {
  const all = tokenizer.encode(text).ids;
  const ids = all.length > MOST_TOKENS ? [...all.slice(0, MOST_TOKENS - 1), ...all.slice(-1)] : all;
  const inputs = { input_ids: [ids], attention_mask: [ids.map(() => 1)], token_type_ids: [ids.map(() => 0)] };
  const { data, shape } = (await model.run(inputs)).last_hidden_state;
  const sum = new Float32Array(shape[2]);
  (data as Float32Array).forEach((value, at) => (sum[at % sum.length] += value));
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}

async function search(question: string, lines: readonly string[]): Promise<void> {
  const json = async (file: string): Promise<object> =>
    JSON.parse(readFileSync(await download(REPOSITORY, file), 'utf8')) as object;
  const tokenizer = new Tokenizer(await json('tokenizer.json'), await json('tokenizer_config.json'));
  using progress = new ModelProgress();
  using model = await loadModelAsync(await download(REPOSITORY, 'onnx/model.onnx'), {
    onProgress: progress.onProgress,
  });

  const wanted = await embed(model, tokenizer, question);
  const scored: [number, string][] = [];
  for (const line of lines) {
    progress.show('lines', scored.length, lines.length);
    const vector = await embed(model, tokenizer, line);
    scored.push([vector.reduce((total, value, at) => total + value * wanted[at], 0), line]);
  }
  progress.clear();
  for (const [score, line] of scored.sort(([a], [b]) => b - a).slice(0, 5)) {
    console.log(`${score.toFixed(3).padStart(6)}  ${line}`);
  }
}

try {
  const [question, file] = process.argv.slice(2);
  if (question === undefined) throw new Error('usage: npx tsx examples/search.ts QUESTION [FILE]');
  const lines = file === undefined ? SAMPLE : readFileSync(file, 'utf8').split('\n');
  await search(question, lines.map((line) => line.trim()).filter(Boolean));
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
