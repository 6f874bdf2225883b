/** The convolutional networks. Each takes the NHWC shape of its input and returns its outputs. */
import type { Shape } from '../../src/base/shape.js';
import type { Value } from '../../src/graph/ir.js';
import { type Activation, type ConvNet, RELU, RELU6 } from './convnet.js';

export type ImageModel = (net: ConvNet, shape: Shape) => Value[];

const CLASSES = 1000;

function logits(net: ConvNet, x: Activation): Value[] {
  const { value } = net.conv(net.globalAverage(x), CLASSES, 1, { ceiling: 'linear' });
  return [net.graph.reshape(value, [value.type.shape[0], CLASSES])];
}

function resnet(depths: readonly number[], bottleneck: boolean): ImageModel {
  return (net, shape) => {
    let x = net.maxPool(net.conv(net.input(shape, 'nchw'), 64, 7, { stride: 2 }), 3, 2);
    depths.forEach((depth, stage) => {
      const width = 64 << stage;
      const channels = bottleneck ? 4 * width : width;
      for (let block = 0; block < depth; block++) {
        const stride = stage > 0 && block === 0 ? 2 : 1;
        const inner = net.conv(bottleneck ? net.conv(x, width, 1) : x, width, 3, { stride });
        const residual = net.conv(inner, channels, bottleneck ? 1 : 3, { ceiling: 'linear', rms: 0.7 });
        const projects = stride === 2 || x.channels.length !== channels;
        x = net.add(projects ? net.conv(x, channels, 1, { stride, ceiling: 'linear' }) : x, residual, RELU);
      }
    });
    return logits(net, x);
  };
}

export const resnet18 = resnet([2, 2, 2, 2], false);
export const resnet50 = resnet([3, 4, 6, 3], true);

const MOBILENET_STAGES = [
  { expansion: 1, channels: 16, depth: 1, stride: 1 },
  { expansion: 6, channels: 24, depth: 2, stride: 2 },
  { expansion: 6, channels: 32, depth: 3, stride: 2 },
  { expansion: 6, channels: 64, depth: 4, stride: 2 },
  { expansion: 6, channels: 96, depth: 3, stride: 1 },
  { expansion: 6, channels: 160, depth: 3, stride: 2 },
  { expansion: 6, channels: 320, depth: 1, stride: 1 },
];

export const mobilenetv2: ImageModel = (net, shape) => {
  let x = net.conv(net.input(shape, 'nchw'), 32, 3, { stride: 2, ceiling: RELU6 });
  for (const { expansion, channels, depth, stride } of MOBILENET_STAGES) {
    for (let block = 0; block < depth; block++) {
      const first = block === 0;
      const wide = x.channels.length * expansion;
      const expanded = expansion > 1 ? net.conv(x, wide, 1, { ceiling: RELU6 }) : x;
      const filtered = net.conv(expanded, wide, 3, { stride: first ? stride : 1, ceiling: RELU6, depthwise: true });
      const projected = net.conv(filtered, channels, 1, { ceiling: 'linear', rms: first ? 1 : 0.7 });
      x = first ? projected : net.add(x, projected, 'linear');
    }
  }
  return logits(net, net.conv(x, 1280, 1, { ceiling: RELU6 }));
};

/** A U-Net of the kind that upscales game frames. Its sides must be multiples of 8. */
export const upscaler: ImageModel = (net, shape) => {
  const halve = (x: Activation, channels: number): Activation =>
    net.conv(net.conv(x, channels, 3, { stride: 2 }), channels, 3);
  const double = (x: Activation, skip: Activation, channels: number): Activation =>
    net.conv(net.concat(net.conv(net.upsample(x), channels, 3, { like: skip }), skip), channels, 3);

  const half = halve(net.input(shape, 'nhwc'), 32);
  const quarter = halve(half, 32);
  const decoded = double(double(halve(quarter, 64), quarter, 32), half, 16);
  const features = net.conv(net.upsample(decoded), 16, 3);
  return [16, 4].map((channels) => net.sigmoid(net.conv(features, channels, 3, { ceiling: 'linear', rms: 1.5 })));
};
