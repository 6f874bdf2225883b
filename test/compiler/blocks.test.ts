/** Kernels of several products, which only large images get, and so the random graphs seldom do. */
import { expect, test } from 'vitest';
import { worstError } from '../../bench/compare.js';
import { ConvNet, RELU6 } from '../../bench/workloads/convnet.js';
import { scheduleGraph } from '../../src/compiler/compile-graph.js';
import { deviceProfile } from '../../src/gpu/compute/graph-pipeline.js';
import { optionsFor } from './compile.js';
import { runGuarded } from './numerics/guarded-run.js';
import { device } from './numerics/on-device.js';

const settings = { SCORIA_SCHEDULE: 'gpu' };
/** In f16, a kernel may round an inner tensor differently. */
const TOLERANCES = { i8: 0, f16: 4e-3 };

function chain(element: 'f16') {
  const net = new ConvNet(element);
  // One fragment of channels, and just enough of the lowest tiles, since lavapipe is slow to compile tall ones.
  const x = net.input(device.kind === 'cpu' ? [1, 43, 89, 8] : [1, 541, 963, 16], 'nhwc');
  const channels = x.value.type.shape[3];
  return [net.graph.build(net.conv(net.conv(x, channels, 3), channels - 4, 3).value), net.inputs] as const;
}

function bottleneck(element: 'i8' | 'f16', stride: number) {
  const net = new ConvNet(element);
  const wide = net.conv(net.input([2, 13, 11, 8], 'nhwc'), 24 + 8 * stride, 1, { ceiling: RELU6 });
  const filtered = net.conv(wide, 24 + 8 * stride, 3, { depthwise: true, stride });
  return [net.graph.build(net.conv(filtered, 12, 1, { ceiling: 'linear' }).value), net.inputs] as const;
}

test.each([
  ['chain', 'f16', chain('f16')],
  ['block', 'f16', bottleneck('f16', 1)],
  ['block', 'i8', bottleneck('i8', 2)],
] as const)('a %s of %s gives what its layers give apart', (form, element, [graph, inputs]) => {
  const { waves } = scheduleGraph(graph, optionsFor(settings, deviceProfile(device)));
  expect(waves.flat().map((group) => group.form.kind)).toEqual([form]);
  const [together] = runGuarded(device, graph, inputs, { settings });
  const [apart] = runGuarded(device, graph, inputs, { settings: { SCORIA_DISABLE: 'fusion' } });
  expect(worstError(together, apart)).toBeLessThanOrEqual(TOLERANCES[element]);
});
