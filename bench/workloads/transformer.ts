/** The encoder of ViT-Base in fp16, with layer norm, softmax and all sums in fp32, decomposed as exporters do. */
import type { HostTensor } from '../../src/base/tensor.js';
import { GraphBuilder } from '../../src/graph/builder.js';
import type { Graph, Value } from '../../src/graph/ir.js';
import { RandomData } from './random-data.js';

const WIDTH = 768;
const HIDDEN = 3072;
export const ATTENTION_HEADS = 12;

class Encoder {
  readonly g = new GraphBuilder();
  readonly random = new RandomData(1);

  layer(x: Value): Value {
    const attended = this.g.add(x, this.attention(this.layerNorm(x)));
    return this.g.add(attended, this.linear(this.gelu(this.linear(this.layerNorm(attended), HIDDEN)), WIDTH));
  }

  layerNorm(x: Value): Value {
    const { g, random } = this;
    const mean = (of: Value): Value => g.mul(g.reduce('REDUCE_SUM', of, 2), g.scalar(1 / WIDTH, of));
    const wide = g.cast(x, 'f32');
    const centred = g.sub(wide, mean(wide));
    const normal = g.mul(centred, g.unary('RSQRT', g.add(mean(g.mul(centred, centred)), g.scalar(1e-6, wide))));
    const [gamma, beta] = [1, 0].map((centre) => g.tensor(random.normalTensor('f32', [1, 1, WIDTH], 0.1, centre)));
    return g.cast(g.add(g.mul(normal, gamma), beta), 'f16');
  }

  private linear(x: Value, features: number): Value {
    const { g, random } = this;
    const [batch, tokens, width] = x.type.shape;
    const weight = g.tensor(random.normalTensor('f16', [features, 1, 1, width], width ** -0.5));
    const bias = g.tensor(random.normalTensor('f16', [features], 0.1));
    return g.reshape(g.conv2d(g.reshape(x, [batch * tokens, 1, 1, width]), weight, bias), [batch, tokens, features]);
  }

  private softmax(x: Value): Value {
    const { g } = this;
    const powers = g.unary('EXP', g.sub(x, g.reduce('REDUCE_MAX', x, 2)));
    return g.mul(powers, g.unary('RECIPROCAL', g.reduce('REDUCE_SUM', powers, 2)));
  }

  private gelu(x: Value): Value {
    const { g } = this;
    const gate = g.add(g.unary('ERF', g.mul(x, g.scalar(Math.SQRT1_2, x))), g.scalar(1, x));
    return g.mul(g.mul(x, g.scalar(0.5, x)), gate);
  }

  private attention(x: Value): Value {
    const { g } = this;
    const { shape } = x.type;
    const [batch, tokens] = shape;
    const depth = WIDTH / ATTENTION_HEADS;
    const packed = this.linear(x, 3 * WIDTH);
    const heads = (part: number, perms: readonly number[]): Value => {
      const split = g.reshape(g.slice(packed, [0, 0, part * WIDTH], shape), [batch, tokens, ATTENTION_HEADS, depth]);
      const moved = g.transpose(split, perms);
      return g.reshape(moved, [batch * ATTENTION_HEADS, ...moved.type.shape.slice(2)]);
    };
    const scores = g.matmul(heads(0, [0, 2, 1, 3]), heads(1, [0, 2, 3, 1]));
    const weights = g.cast(this.softmax(g.mul(scores, g.scalar(depth ** -0.5, scores))), 'f16');
    const mixed = g.cast(g.matmul(weights, heads(2, [0, 2, 1, 3])), 'f16');
    const merged = g.transpose(g.reshape(mixed, [batch, ATTENTION_HEADS, tokens, depth]), [0, 2, 1, 3]);
    return this.linear(g.reshape(merged, shape), WIDTH);
  }
}

export function visionTransformer(
  batch: number,
  tokens: number,
  layers: number,
): { graph: Graph; inputs: HostTensor[] } {
  const encoder = new Encoder();
  const input = encoder.random.normalTensor('f16', [batch, tokens, WIDTH]);
  let x = encoder.g.input(input.element, input.shape);
  for (let layer = 0; layer < layers; layer++) x = encoder.layer(x);
  return { graph: encoder.g.build(encoder.layerNorm(x)), inputs: [input] };
}
