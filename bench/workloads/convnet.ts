/** Convolutional layers with seeded weights, lowered to TOSA as exporters lower them. */
import { tensorOf } from '../../src/base/elements.js';
import { largestFinite } from '../../src/base/float.js';
import { ceilDiv, range } from '../../src/base/math.js';
import { elementCount, type Shape } from '../../src/base/shape.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { GraphBuilder } from '../../src/graph/builder.js';
import type { Value } from '../../src/graph/ir.js';
import * as moments from './moments.js';
import type { Moments } from './moments.js';
import { RandomData } from './random-data.js';

export type NetElement = 'i8' | 'f16' | 'f32';

/** The real value of an element is `(element - zeroPoint) * scale`. */
interface Quantization {
  readonly scale: number;
  readonly zeroPoint: number;
}

export interface Activation extends Quantization {
  readonly value: Value;
  /** The moments of each channel's real values. */
  readonly channels: readonly Moments[];
}

/** The top of an activation function that clamps at zero, or `'linear'` for none. */
export type Ceiling = number | 'linear';
export const RELU = Infinity;
export const RELU6 = 6;

export interface ConvOptions {
  readonly stride?: number;
  readonly ceiling?: Ceiling;
  /** The intended size of the result, before its activation function. */
  readonly rms?: number;
  readonly depthwise?: boolean;
  /** Quantizes the result as this, so that the two can be concatenated. */
  readonly like?: Quantization;
}

const REAL: Quantization = { scale: 1, zeroPoint: 0 };
const PATCH = 16;

function quantize(real: number, { scale, zeroPoint }: Quantization): number {
  return Math.min(Math.max(Math.round(real / scale) + zeroPoint, -128), 127);
}

/** The share of a padded window's taps that meet the image, along one axis. */
function coveredShare(extent: number, kernel: number, stride: number): number {
  const reach = kernel >> 1;
  const centres = range(ceilDiv(extent, stride)).map((position) => position * stride);
  const taps = centres.map((centre) => Math.min(centre + reach, extent - 1) - Math.max(centre - reach, 0) + 1);
  return taps.reduce((total, count) => total + count) / (taps.length * kernel);
}

export class ConvNet {
  readonly graph = new GraphBuilder();
  readonly inputs: HostTensor[] = [];
  private readonly random = new RandomData(1);
  private readonly quantized: boolean;

  constructor(private readonly element: NetElement) {
    this.quantized = element === 'i8';
  }

  /** An image in [-1, 3]: coarse patches under fine noise, so that places and batch items differ. */
  input(shape: Shape, layout: 'nhwc' | 'nchw'): Activation {
    const [batch, height, width, depth] = shape;
    const quantization = this.quantized ? { scale: 4 / 255, zeroPoint: -64 } : REAL;
    const random = new RandomData(2);
    const [patchRows, patchColumns] = [ceilDiv(height, PATCH), ceilDiv(width, PATCH)];
    const pixels = new Float32Array(elementCount(shape));
    for (let plane = 0; plane < batch * depth; plane++) {
      const patches = range(patchRows * patchColumns).map(() => random.float());
      const channel = plane % depth;
      for (let i = 0; i < height * width; i++) {
        const patch = Math.floor(i / width / PATCH) * patchColumns + Math.floor((i % width) / PATCH);
        const real = 2 * (patches[patch] + random.float()) - 1;
        const at =
          layout === 'nchw' ? plane * height * width + i : (plane - channel) * height * width + i * depth + channel;
        pixels[at] = this.quantized ? quantize(real, quantization) : real;
      }
    }
    const image = tensorOf(this.element, layout === 'nchw' ? [batch, depth, height, width] : shape, pixels);
    this.inputs.push(image);
    const input = this.graph.input(image.element, image.shape);
    const value = layout === 'nchw' ? this.graph.transpose(input, [0, 2, 3, 1]) : input;
    return { ...quantization, value, channels: range(depth).map(() => ({ mean: 1, variance: 2 / 3 })) };
  }

  /** A convolution with its batch norm folded in. */
  conv(x: Activation, count: number, kernel: number, options: ConvOptions = {}): Activation {
    const { stride = 1, ceiling = RELU, rms = 1, depthwise = false, like } = options;
    const { graph, random } = this;
    const [, height, width, depth] = x.value.type.shape;
    const share = coveredShare(height, kernel, stride) * coveredShare(width, kernel, stride);
    const sources = x.channels.map((channel) => moments.padded(channel, share));

    const filters = range(count).map(() => this.filter(kernel * kernel * (depthwise ? 1 : depth)));
    const responses = filters.map((filter, i) => moments.weighted(depthwise ? [sources[i]] : sources, filter));
    const gain = rms / moments.rootMeanSquare(responses);
    const biases = filters.map(() => 0.1 * rms * random.normal());
    const channels = responses.map(({ mean, variance }, i) => ({
      mean: mean * gain + biases[i],
      variance: variance * gain * gain,
    }));

    // A filter's real weights are its stored ones times its step.
    const largest = (filter: Float32Array): number => filter.reduce((top, w) => Math.max(top, Math.abs(w)), 0);
    const steps = filters.map((filter) => (this.quantized ? (gain * largest(filter)) / 127 : 1));
    const units = steps.map((step) => step * x.scale);
    const stored = (real: number): number => (this.quantized ? Math.round(real) : real);
    const weights = new Float32Array(count * filters[0].length);
    filters.forEach((filter, i) => {
      const factor = gain / steps[i];
      for (let tap = 0; tap < filter.length; tap++) {
        weights[depthwise ? tap * count + i : i * filter.length + tap] = stored(filter[tap] * factor);
      }
    });
    const shape = depthwise ? [kernel, kernel, count, 1] : [count, kernel, kernel, depth];
    const storedBiases = biases.map((bias, i) => stored(bias / units[i]));

    const { source, pad } = this.window(x.value, kernel, stride);
    const sums = graph[depthwise ? 'depthwiseConv2d' : 'conv2d'](
      source,
      graph.constant(this.element, shape, weights),
      graph.constant(this.quantized ? 'i32' : this.element, [count], storedBiases),
      { pad, stride: [stride, stride], inputZp: x.zeroPoint },
    );
    return this.activate(sums, units, channels, ceiling, like);
  }

  add(a: Activation, b: Activation, ceiling: Ceiling): Activation {
    const unit = (2 * Math.max(a.scale, b.scale)) / 2 ** 20;
    const term = ({ value, scale, zeroPoint }: Activation): Value =>
      this.quantized ? this.graph.rescale(value, 'i32', scale / unit, { inputZp: zeroPoint }) : value;
    const channels = a.channels.map((channel, i) => moments.summed(channel, b.channels[i]));
    return this.activate(this.graph.add(term(a), term(b)), unit, channels, ceiling);
  }

  maxPool(x: Activation, kernel: number, stride: number): Activation {
    const { source, pad } = this.window(x.value, kernel, stride);
    const value = this.graph.maxPool2d(source, { kernel: [kernel, kernel], stride: [stride, stride], pad });
    return { ...x, value, channels: x.channels.map(moments.maximised) };
  }

  globalAverage(x: Activation): Activation {
    const kernel = x.value.type.shape.slice(1, 3);
    const value = this.graph.avgPool2d(x.value, { kernel, inputZp: x.zeroPoint, outputZp: x.zeroPoint });
    return { ...x, value, channels: x.channels.map(moments.averaged) };
  }

  upsample(x: Activation): Activation {
    const value = this.graph.resize(x.value, {
      mode: 'nearest',
      scale: [4, 2, 4, 2],
      offset: [-1, -1],
      border: [1, 1],
    });
    return { ...x, value };
  }

  /** Both must be quantized alike. */
  concat(a: Activation, b: Activation): Activation {
    return { ...a, value: this.graph.concat([a.value, b.value], 3), channels: [...a.channels, ...b.channels] };
  }

  sigmoid(x: Activation): Value {
    if (!this.quantized) return this.graph.unary('SIGMOID', x.value);
    const entries = range(256).map((entry) => {
      const real = (entry - 128 - x.zeroPoint) * x.scale;
      return quantize(1 / (1 + Math.exp(-real)), { scale: 1 / 256, zeroPoint: -128 });
    });
    return this.graph.table(x.value, this.graph.constant('i8', [256], entries));
  }

  private filter(taps: number): Float32Array {
    const size = this.random.uniform(0.5, 1.5);
    const filter = new Float32Array(taps);
    for (let tap = 0; tap < taps; tap++) filter[tap] = size * this.random.normal();
    return filter;
  }

  /** Pads by half the kernel. TOSA forbids unread rows, so they come off the padding, or else off the input. */
  private window(x: Value, kernel: number, stride: number): { source: Value; pad: number[] } {
    const [batch, height, width, depth] = x.type.shape;
    const before = kernel >> 1;
    const [below, right] = [height, width].map((extent) => before - ((extent + 2 * before - kernel) % stride));
    const pad = [before, Math.max(below, 0), before, Math.max(right, 0)];
    if (below >= 0 && right >= 0) return { source: x, pad };
    const size = [batch, height + Math.min(below, 0), width + Math.min(right, 0), depth];
    return { source: this.graph.slice(x, [0, 0, 0, 0], size), pad };
  }

  /** Brings sums, counted in `units`, to the activation type, and applies the activation function. */
  private activate(
    sums: Value,
    units: number | readonly number[],
    before: readonly Moments[],
    ceiling: Ceiling,
    like?: Quantization,
  ): Activation {
    const { graph, element } = this;
    const linear = ceiling === 'linear';
    const channels = linear ? before : before.map((channel) => moments.clamped(channel, 0, ceiling));
    if (element !== 'i8') {
      const value = linear ? sums : graph.clamp(sums, 0, Math.min(ceiling, largestFinite(element)));
      return { ...REAL, value, channels };
    }
    const covered = moments.valueRange(before);
    const [low, high] = linear ? [covered.low, covered.high] : [0, Math.min(covered.high, ceiling)];
    const step = (high - low) / 255;
    const { scale, zeroPoint } = like ?? { scale: step, zeroPoint: Math.round(-128 - low / step) };
    const factors = typeof units === 'number' ? units / scale : units.map((unit) => unit / scale);
    const rescaled = graph.rescale(sums, 'i8', factors, { outputZp: zeroPoint });
    const value = linear ? rescaled : graph.clamp(rescaled, zeroPoint, quantize(ceiling, { scale, zeroPoint }));
    return { scale, zeroPoint, value, channels };
  }
}
