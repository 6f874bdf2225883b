/**
 * Writes down the English speech in a WAV file, with whisper-tiny as it is published.
 *
 *     npx tsx examples/transcribe.ts speech.wav
 */
import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import { loadModelAsync, type Model } from 'scoria';
import wavefile from 'wavefile';
import { ModelProgress } from '../src/cli/progress/model-progress.js';
import { download } from './hub.js';

const REPOSITORY = 'Xenova/whisper-tiny';
/** Whisper hears 30 seconds at a time, as the loudness of 80 bands in each of 3,000 overlapping frames. */
const [RATE, FRAME, HOP, FRAMES, BANDS] = [16000, 400, 160, 3000, 80];
const PROMPT = ['<|startoftranscript|>', '<|en|>', '<|transcribe|>', '<|notimestamps|>'];
const MOST_TOKENS = 224;

const list = <T>(length: number, item: (at: number) => T): T[] => Array.from({ length }, (_, at) => item(at));

function readSpeech(path: string): Float64Array {
  const file = new wavefile.WaveFile(readFileSync(path));
  file.toBitDepth('32f');
  if ((file.fmt as { sampleRate: number }).sampleRate !== RATE) file.toSampleRate(RATE);
  const channels = [file.getSamples() as Float64Array | Float64Array[]].flat();
  return channels[0].map((_, at) => channels.reduce((total, channel) => total + channel[at], 0) / channels.length);
}

function logMel(speech: Float64Array): Float32Array {
  const [cos, sin] = [Math.cos, Math.sin].map((wave) => list(FRAME, (at) => wave((2 * Math.PI * at) / FRAME)));
  // The mel scale is linear up to 1 kHz, which is 15 mels, and logarithmic from there.
  const mels = list(BANDS + 2, (at) => (at / (BANDS + 1)) * (15 + (27 * Math.log(8)) / Math.log(6.4)));
  const edges = mels.map((mel) => (mel < 15 ? (mel * 200) / 3 : 1000 * 6.4 ** ((mel - 15) / 27)));
  const levels = new Float32Array(BANDS * FRAMES);
  for (let frame = 0; frame < Math.min(FRAMES, speech.length / HOP + 2); frame++) {
    const samples = list(FRAME, (at) => ((speech[Math.abs(frame * HOP + at - FRAME / 2)] ?? 0) * (1 - cos[at])) / 2);
    for (let bin = 0; bin <= FRAME / 2; bin++) {
      const [real, imaginary] = [cos, sin].map((wave) =>
        samples.reduce((sum, x, at) => sum + x * wave[(at * bin) % FRAME], 0),
      );
      for (let band = 0, hertz = (bin * RATE) / FRAME; band < BANDS; band++) {
        const [low, middle, high] = [edges[band], edges[band + 1], edges[band + 2]];
        const share = Math.max(0, Math.min((hertz - low) / (middle - low), (high - hertz) / (high - middle)));
        levels[band * FRAMES + frame] += ((real ** 2 + imaginary ** 2) * share * 2) / (high - low);
      }
    }
  }
  const quietest = Math.max(levels.reduce((a, b) => Math.max(a, b)) / 1e8, 1e-10);
  return levels.map((level) => Math.log10(Math.max(level, quietest)) / 4 + 1);
}

/** The decoder has two branches: one for the prompt, which fills its cache, and one for each token after that. */
async function hear(encoder: Model, decoder: Model, tokenizer: Tokenizer, speech: Float64Array): Promise<string> {
  const input_features = { data: logMel(speech), shape: [1, BANDS, FRAMES] };
  using heard = (await encoder.runOnDevice({ input_features }, { outputs: ['last_hidden_state'] }))[0];
  using state = decoder.createState();
  const tokens = PROMPT.map((token) => tokenizer.token_to_id(token)!);
  for (let seen = 0; tokens.length < MOST_TOKENS && tokens.at(-1) !== tokenizer.token_to_id('<|endoftext|>');) {
    const inputs = { input_ids: [tokens.slice(seen)], encoder_hidden_states: heard, use_cache_branch: seen > 0 };
    const { logits } = await decoder.run(inputs, { state, outputs: ['logits'] });
    const scores = (logits.data as Float32Array).subarray(-logits.shape[2]);
    seen = tokens.length;
    tokens.push(scores.reduce((best, score, at) => (score > scores[best] ? at : best), 0));
  }
  return tokenizer.decode(tokens, { skip_special_tokens: true }).trim();
}

try {
  const [path] = process.argv.slice(2);
  if (path === undefined) throw new Error('usage: npx tsx examples/transcribe.ts SPEECH.wav');
  const speech = readSpeech(path);
  const json = async (file: string): Promise<object> =>
    JSON.parse(readFileSync(await download(REPOSITORY, file), 'utf8')) as object;
  const tokenizer = new Tokenizer(await json('tokenizer.json'), await json('tokenizer_config.json'));
  const encoderPath = await download(REPOSITORY, 'onnx/encoder_model.onnx');
  const decoderPath = await download(REPOSITORY, 'onnx/decoder_model_merged.onnx');
  using progress = new ModelProgress();
  const { onProgress } = progress;
  using encoder = await loadModelAsync(encoderPath, { onProgress });
  using decoder = await loadModelAsync(decoderPath, { onProgress, device: encoder.device });
  for (let start = 0; start < speech.length; start += FRAMES * HOP) {
    progress.show('seconds of speech', start / RATE, Math.ceil(speech.length / RATE));
    const text = await hear(encoder, decoder, tokenizer, speech.subarray(start, start + FRAMES * HOP));
    progress.clear();
    console.log(text);
  }
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
