/**
 * Classifies a photograph with a trained ResNet, whose weights it downloads by name and builds into a graph.
 *
 *     npx tsx examples/classify.ts photo.jpg [timm/resnet50.a1_in1k]
 */
import { readFileSync } from 'node:fs';
import { loadModel } from 'scoria';
import { type Graph, GraphBuilder, type Value } from 'scoria/graph';
import { IMAGENET, readImageTensor } from 'scoria/image';
import { ModelProgress } from '../src/cli/progress/model-progress.js';
import { download } from './hub.js';

type Weights = ReadonlyMap<string, { readonly shape: number[]; readonly values: Float32Array }>;

const INPUT = { element: 'f32', shape: [1, 224, 224, 3] } as const;
/** As torchvision evaluates: the shorter side becomes 256 pixels, and the middle is cropped. */
const RECIPE = { ...IMAGENET, cropFrom: 256 };
/** timm's repositories do not name ImageNet's classes, but this one does. */
const LABELS = 'microsoft/resnet-50';

/** A safetensors file is the length of a JSON index, the index, and the data. */
function readSafetensors(file: Buffer): Weights {
  const start = 8 + Number(file.readBigUInt64LE(0));
  type Entry = { dtype?: string; shape: number[]; data_offsets: number[] };
  const index = Object.entries(JSON.parse(file.toString('utf8', 8, start)) as Record<string, Entry>);
  const floats = ([from, to]: number[]): Float32Array =>
    new Float32Array(new Uint8Array(file.subarray(start + from, start + to)).buffer);
  const entries = index.filter(([, { dtype }]) => dtype === 'F32');
  return new Map(entries.map(([name, { shape, data_offsets }]) => [name, { shape, values: floats(data_offsets) }]));
}

function buildResNet(weights: Weights): Graph {
  const builder = new GraphBuilder();
  const get = (name: string): Float32Array => weights.get(name)!.values;

  /** A convolution with its batch norm folded in. PyTorch's weights are OIHW, and TOSA's OHWI. */
  function convolve(x: Value, name: string, norm: string, stride: number): Value {
    const [outputs, inputs, size] = weights.get(`${name}.weight`)!.shape;
    const [gain, shift, mean, variance] = ['weight', 'bias', 'running_mean', 'running_var'].map((part) =>
      get(`${norm}.${part}`),
    );
    const scale = gain.map((value, channel) => value / Math.sqrt(variance[channel] + 1e-5));
    const scaled = get(`${name}.weight`).map((value, at) => value * scale[Math.floor(at / (inputs * size * size))]);
    const filter = builder.transpose(builder.constant('f32', [outputs, inputs, size, size], scaled), [0, 2, 3, 1]);
    const bias = builder.constant(
      'f32',
      [outputs],
      shift.map((value, channel) => value - mean[channel] * scale[channel]),
    );
    // TOSA wants the last window to end where the padded input does, so a stride of 2 takes a row less.
    const [before, after] = [size >> 1, (size >> 1) - stride + 1];
    const side = x.type.shape[1] + Math.min(after, 0);
    const kept = after < 0 ? builder.slice(x, [0, 0, 0, 0], [1, side, side, inputs]) : x;
    const pad = [before, Math.max(after, 0)];
    return builder.conv2d(kept, filter, bias, { stride: [stride, stride], pad: [...pad, ...pad] });
  }

  const relu = (x: Value): Value => builder.clamp(x, 0, Infinity);

  function block(x: Value, name: string, stride: number): Value {
    const layers = weights.has(`${name}.conv3.weight`) ? [1, 2, 3] : [1, 2];
    const strided = layers.length - 1;
    const y = layers.reduce(
      (z, i) => convolve(i > 1 ? relu(z) : z, `${name}.conv${i}`, `${name}.bn${i}`, i === strided ? stride : 1),
      x,
    );
    const projects = weights.has(`${name}.downsample.0.weight`);
    return relu(builder.add(y, projects ? convolve(x, `${name}.downsample.0`, `${name}.downsample.1`, stride) : x));
  }

  let x = relu(convolve(builder.input(INPUT.element, INPUT.shape, 'image'), 'conv1', 'bn1', 2));
  x = builder.maxPool2d(x, { kernel: [3, 3], stride: [2, 2], pad: [1, 0, 1, 0] });
  for (const stage of [1, 2, 3, 4]) {
    for (let i = 0; weights.has(`layer${stage}.${i}.conv1.weight`); i++)
      x = block(x, `layer${stage}.${i}`, stage > 1 && i === 0 ? 2 : 1);
  }
  const [classes, features] = weights.get('fc.weight')!.shape;
  const pooled = builder.avgPool2d(x, { kernel: x.type.shape.slice(1, 3) });
  const head = builder.constant('f32', [classes, 1, 1, features], get('fc.weight'));
  return builder.build(builder.conv2d(pooled, head, builder.constant('f32', [classes], get('fc.bias'))));
}

async function classify(photograph: string, name: string): Promise<void> {
  const image = await readImageTensor(photograph, INPUT, RECIPE);
  const weights = readSafetensors(readFileSync(await download(name, 'model.safetensors')));
  if (!weights.has('layer4.0.conv1.weight') || !weights.has('conv1.weight'))
    throw new Error(`${name} is not a plain timm ResNet`);
  const { id2label } = JSON.parse(readFileSync(await download(LABELS, 'config.json'), 'utf8')) as {
    id2label: Record<number, string>;
  };

  using progress = new ModelProgress();
  progress.show('compiling the graph');
  using model = loadModel(buildResNet(weights));
  progress.show('running');
  const [{ data }] = await model.run([image]);
  progress.clear();

  const shares = Array.from(data as Float32Array, Math.exp);
  const total = shares.reduce((a, b) => a + b);
  console.log(`${name} on ${model.deviceName}`);
  for (const [index, share] of [...shares.entries()].sort(([, a], [, b]) => b - a).slice(0, 5)) {
    console.log(`${((100 * share) / total).toFixed(1).padStart(5)}%  ${id2label[index]}`);
  }
}

try {
  const [photograph, name = 'timm/resnet18.a1_in1k'] = process.argv.slice(2);
  if (photograph === undefined) throw new Error('usage: npx tsx examples/classify.ts PHOTOGRAPH [MODEL]');
  await classify(photograph, name);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
