/**
 * Answers a question with SmolLM2, as it is published with 4-bit weights. Its keys and values stay on the device.
 *
 *     npx tsx examples/generate.ts "What is the capital of France?" [another-export.onnx]
 */
import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import { loadModelAsync, tensorValues } from 'scoria';
import { ModelProgress } from '../src/cli/progress/model-progress.js';
import { download } from './hub.js';

const REPOSITORY = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const MOST_TOKENS = 256;

async function generate(question: string, path: string): Promise<void> {
  const json = async (file: string): Promise<object> =>
    JSON.parse(readFileSync(await download(REPOSITORY, file), 'utf8')) as object;
  const tokenizer = new Tokenizer(await json('tokenizer.json'), await json('tokenizer_config.json'));
  using progress = new ModelProgress();
  using model = await loadModelAsync(path, { onProgress: progress.onProgress });
  const state = model.createState();

  const tokens: number[] = tokenizer.encode(`<|im_start|>user\n${question}<|im_end|>\n<|im_start|>assistant\n`).ids;
  const start = tokens.length;
  for (let seen = 0, shown = ''; tokens.length < start + MOST_TOKENS;) {
    const ids = tokens.slice(seen);
    // Exporters differ in which of these they ask for.
    const offered = {
      input_ids: [ids],
      attention_mask: [tokens.map(() => 1)],
      position_ids: [ids.map((_, at) => seen + at)],
      use_cache_branch: seen > 0,
      num_logits_to_keep: 1,
    };
    const inputs = Object.entries(offered).filter(([key]) => model.inputs.some(({ name }) => name === key));
    const { logits } = await model.run(Object.fromEntries(inputs), { state, outputs: ['logits'] });
    const scores = tensorValues(logits).subarray(-logits.shape[2]);
    seen = tokens.length;
    tokens.push(scores.reduce((best, score, at) => (score > scores[best] ? at : best), 0));
    if (tokens[seen] === tokenizer.token_to_id('<|im_end|>')) break;
    // A token may end in the middle of a character.
    const text = tokenizer.decode(tokens.slice(start)).replace(/\uFFFD+$/, '');
    process.stdout.write(text.slice(shown.length));
    shown = text;
  }
  console.log();
}

try {
  const [question, path] = process.argv.slice(2);
  if (question === undefined) throw new Error('usage: npx tsx examples/generate.ts QUESTION [MODEL]');
  await generate(question, path ?? (await download(REPOSITORY, 'onnx/model_q4.onnx')));
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
