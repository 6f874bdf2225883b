/** The fastest that a device moves bytes and multiplies, measured with graphs that do nothing else. */
import { encodeElements, tensorOf } from '../base/elements.js';
import { median } from '../base/math.js';
import { byteSize, elementCount, type TensorType } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import { type Arithmetic, arithmeticOf, type Ceilings } from '../compiler/plan/floors.js';
import type { StepInfo } from '../compiler/plan/plan.js';
import { graphToVgf } from '../formats/convert/convert.js';
import type { Device } from '../gpu/compute/device.js';
import { GraphBuilder } from '../graph/builder.js';
import type { Graph } from '../graph/ir.js';
import { loadModel } from './model.js';

/** The bytes that are copied, in and beyond the cache, and the side and channels of a convolution's image. */
const PROBES = {
  cpu: { copies: [2 ** 20], side: 32, channels: 64 },
  small: { copies: [2 ** 21, 2 ** 24], side: 128, channels: 128 },
  large: { copies: [2 ** 24, 2 ** 27], side: 256, channels: 256 },
};
const WARM_UP_MS = 100;
const NOISE_ELEMENTS = 4093;

/** Zeros would flatter the device, which draws less power on them. */
function noise({ element, shape }: TensorType): HostTensor {
  const scale = element === 'i8' ? 127 : 1;
  const values = Array.from({ length: NOISE_ELEMENTS }, (_, i) => Math.round(Math.sin(i * i) * scale * 127) / 127);
  const pattern = encodeElements(element, element === 'i8' ? values.map(Math.round) : values);
  return { element, shape, bytes: Buffer.alloc(byteSize({ element, shape }), pattern) };
}

function secondsOf(device: Device, graph: Graph): number {
  using model = loadModel(graphToVgf(graph), { device });
  const inputs = graph.inputs.map(({ type }) => noise(type));
  const { gpuMs, wallMs } = model.measure(inputs, { repeat: 5, warmUpMs: device.kind === 'cpu' ? 1 : WARM_UP_MS });
  return median(gpuMs.length > 0 ? gpuMs : wallMs) / 1000;
}

function copyRate(device: Device, bytes: number): number {
  const g = new GraphBuilder();
  return (2 * bytes) / secondsOf(device, g.build(g.negate(g.input('f32', [bytes / 4]))));
}

function productRate(device: Device, element: Arithmetic, side: number, channels: number): number {
  const g = new GraphBuilder();
  const shape = [channels, 3, 3, channels];
  const weight = g.tensor(noise({ element, shape }));
  const bias = g.tensor(tensorOf(element === 'i8' ? 'i32' : element, [1], [0]));
  const sums = g.conv2d(g.input(element, [1, side, side, channels]), weight, bias, { pad: [1, 1, 1, 1] });
  const graph = g.build(element === 'i8' ? g.rescale(sums, 'i8', 2 ** -12) : sums);
  return (2 * side * side * elementCount(shape)) / secondsOf(device, graph);
}

/** Measures the bandwidth, and the rate of each kind of arithmetic that `steps` do. */
export function measureCeilings(device: Device, steps: readonly { readonly info: StepInfo }[]): Ceilings {
  const { copies, side, channels } =
    PROBES[device.kind === 'cpu' ? 'cpu' : device.kind === 'discrete' ? 'large' : 'small'];
  const kinds = [...new Set(steps.map(({ info }) => arithmeticOf(info)))];
  return {
    bytes: Math.max(...copies.map((bytes) => copyRate(device, bytes))),
    operations: Object.fromEntries(kinds.map((kind) => [kind, productRate(device, kind, side, channels)])),
  };
}
