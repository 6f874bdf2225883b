import { expect, test } from 'vitest';
import { range } from '../../../src/base/math.js';
import { importOnnx, ONNX_OPERATORS } from '../../../src/formats/onnx/index.js';
import { fuzz, fuzzBytes } from '../../support/fuzz.js';
import type { Random } from '../../support/random.js';
import { encodeModel, type GraphSpec, type NodeSpec, type TensorSpec, TYPE } from './encode.js';
import { CLASSIFIER, ENCODER, QUANTIZED, UPSCALER } from './models.js';

/** Folded constants are computed only when they are read. */
function importAndRead(bytes: Uint8Array): void {
  const { nodes, outputs } = importOnnx(bytes);
  for (const { constant } of [...outputs, ...nodes.flatMap(({ inputs }) => inputs)]) constant?.read();
}

test('damaged files', () => {
  const corpus = [
    { ...CLASSIFIER, inputs: { image: { dims: [1, 3, 16, 16] } } },
    { ...UPSCALER, inputs: { low: { dims: [1, 3, 4, 4] } } },
    ENCODER,
    QUANTIZED,
  ].map((spec) => encodeModel(spec));
  corpus.forEach(importAndRead);
  const { accepted, refused } = fuzzBytes(corpus, importAndRead, { runs: 400 });
  expect(Math.min(accepted, refused)).toBeGreaterThan(20);
});

const NUMBERS = [0, 0, 1, 1, 1, 2, 2, 3, 4, -1, -1, -2, 7, 1000, 2 ** 31 - 1, -(2 ** 31)];
const WORDS = 'linear cubic reflect edge wrap SAME_UPPER SAME_LOWER CRD add mean tf_crop_and_resize ij,jk->ik ...ii';
const NUMBER_ATTRIBUTES = `axis group keepdims to transA transB blocksize ceil_mode count_include_pad p size k block_size
  num_groups batch_dims antialias num_heads q_num_heads kv_num_heads start end training_mode rotary_embedding_dim`;
const LIST_ATTRIBUTES = 'axes perm kernel_shape strides dilations pads split output_shape output_padding starts ends';
const TEXT_ATTRIBUTES = 'mode auto_pad reduction coordinate_transformation_mode equation';

/** Well-formed files whose operators get arbitrary operands and attributes: these reach every rule. */
function randomModel(random: Random): GraphSpec {
  const words = (text: string) => text.split(/\s+/);
  const usual = random.pick([TYPE.float, TYPE.float, TYPE.int8, TYPE.int64]);
  const type = () => (random.chance(0.7) ? usual : random.pick([TYPE.float, TYPE.uint8, TYPE.int64, TYPE.bool]));
  const dims = () => range(random.below(6)).map(() => random.pick([1, 1, 2, 2, 2, 3, 4, 4, 0]));
  const numbers = (count: number) => range(count).map(() => random.pick(NUMBERS));
  const tensor = (shape: number[], of: number): TensorSpec => {
    const values = numbers(shape.reduce((a, b) => a * b, 1));
    return {
      dims: shape,
      type: of,
      values: of === TYPE.float && random.chance(0.3) ? values.map((x) => 1 / x) : values,
    };
  };
  const names = ['x', 'x', 'u', 'w', 'v', 's', 'l', 'l', ''];
  const nodes = range(random.between(1, 3)).map((index): NodeSpec => {
    const attributes = Object.fromEntries([
      ...words(NUMBER_ATTRIBUTES).map((name) => [name, random.pick(NUMBERS)]),
      ...words(LIST_ATTRIBUTES).map((name) => [name, numbers(random.pick([1, 2, 2, 4]))]),
      ...words(TEXT_ATTRIBUTES).map((name) => [name, random.pick(words(WORDS))]),
    ].filter(() => random.chance(0.2))); // prettier-ignore
    const inputs = range(random.pick([1, 2, 2, 3, 3, 4, 5, 9])).map(() => random.pick(names));
    names.push(`y${index}`, `y${index}`);
    return [
      random.pick(ONNX_OPERATORS),
      inputs.join(' '),
      `y${index}${random.chance(0.1) ? ' extra' : ''}`,
      attributes,
    ];
  });
  return {
    inputs: { x: { dims: dims().map((extent) => extent || 5), type: type() }, u: { dims: [2, 2], type: type() } },
    weights: {
      w: tensor(dims(), type()),
      v: tensor([2], type()),
      s: tensor([], type()),
      l: tensor([random.below(5)], TYPE.int64),
    },
    nodes,
    outputs: [`y${nodes.length - 1}`],
  };
}

test('arbitrary operands and attributes', () => {
  const generate = (random: Random) => encodeModel(randomModel(random), random.pick([6, 11, 18, 24]));
  const { accepted, refused } = fuzz(generate, importAndRead, { runs: 1000 });
  expect(Math.min(accepted, refused)).toBeGreaterThan(50);
});
