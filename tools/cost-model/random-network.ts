/** Networks of products whose shapes are drawn at random, over the range that models use. */
import { RandomData } from '../../bench/workloads/random-data.js';
import { range, roundUp } from '../../src/base/math.js';
import { elementCount } from '../../src/base/shape.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { GraphBuilder } from '../../src/graph/builder.js';
import type { Graph, Value } from '../../src/graph/ir.js';

export interface RandomNetwork {
  readonly graph: Graph;
  readonly inputs: readonly HostTensor[];
  /** A value of `SCORIA_MASK`. */
  readonly mask: string;
}

/** Most networks run on matrix units, as most models do. */
const KINDS = [
  ['f16', ''],
  ['f16', ''],
  ['i8', ''],
  ['f16', ''],
  ['f32', ''],
  ['f16', ''],
  ['i8', ''],
  ['f32', ''],
  ['f16', ''],
  ['f16', 'matrices'],
  ['i8', 'matrices'],
] as const;
const [STAGES, LAYERS] = [3, 6];
const MOST_ELEMENTS = 2 ** 24;
const MOST_WEIGHTS = 2 ** 21;
/** The deviation of a byte that is drawn evenly. */
const BYTE_DEVIATION = 74;

export function randomNetwork(seed: number): RandomNetwork {
  const random = new RandomData(seed + 1);
  const [element, mask] = KINDS[seed % KINDS.length];
  const g = new GraphBuilder();
  const between = (low: number, high: number): number => Math.round(low * (high / low) ** random.float());
  const noise = (shape: number[], deviation: number): HostTensor =>
    element === 'i8' ? random.byteTensor(shape) : random.normalTensor(element, shape, deviation);

  function convolve(x: Value, columns: number, side: number, stride: number, isDepthwise: boolean = false): Value {
    const [, height, width, channels] = x.type.shape;
    const depth = side * side * (isDepthwise ? 1 : channels);
    const weights = g.tensor(
      noise(isDepthwise ? [side, side, channels, 1] : [columns, side, side, channels], depth ** -0.5),
    );
    const bias = g.constant(
      element === 'i8' ? 'i32' : element,
      [columns],
      range(columns).map((i) => i % 2),
    );
    const pad = [height, width].flatMap((extent) => [side >> 1, (side >> 1) + ((extent - 1) % stride)]);
    const sums = g[isDepthwise ? 'depthwiseConv2d' : 'conv2d'](x, weights, bias, { pad, stride: [stride, stride] });
    return element === 'i8' ? g.rescale(sums, 'i8', depth ** -0.5 / BYTE_DEVIATION) : g.clamp(sums, -2, 2);
  }

  const isTokens = random.float() < 0.25;
  const side = random.float() < 0.25 ? between(128, 720) : between(14, 96);
  const batch = side < 128 && random.float() < 0.2 ? between(2, 32) : 1;
  const input = noise(isTokens ? [1, between(48, 2048), 1, 64] : [batch, side, between(side, 1.8 * side), 8], 1);
  let x = g.input(element, input.shape);
  for (const stage of range(STAGES)) {
    const pixels = elementCount(x.type.shape.slice(0, 3)) / (stage === 0 ? 1 : isTokens ? 2 : 4);
    const typical = Math.sqrt((between(2 ** 22, 2 ** 28) * Math.max(1, pixels / 2 ** 14) ** 0.5) / pixels);
    for (const layer of range(LAYERS)) {
      const channels = x.type.shape[3];
      const window = isTokens ? 1 : random.pick([1, 1, 1, 1, 3, 3, 3, 3, 3, channels > 64 ? 1 : 5]);
      const most = Math.min(MOST_ELEMENTS / pixels, MOST_WEIGHTS / channels / window ** 2, 4096);
      const wanted = Math.min((typical * between(25, 400)) / 100 / Math.sqrt(window), most);
      const columns = roundUp(
        Math.max(8, Math.floor(wanted)),
        wanted > 96 ? random.pick([16, 32, 64, 64, 128]) : random.pick([8, 16, 16, 32]),
      );
      const y = convolve(x, columns, window, layer === 0 && stage > 0 ? 2 : 1);
      x = !isTokens && window === 1 && random.float() < 0.3 ? convolve(y, columns, random.pick([3, 3, 5]), 1, true) : y;
    }
  }
  // The host reads little back, and the last product stores a tensor of the arena as the others do.
  return { graph: g.build(g.reduce('REDUCE_MAX', x, 1)), inputs: [input], mask };
}
