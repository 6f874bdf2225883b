/** `npm start`: builds a small int8 network that outlines a picture, runs it on the device, and checks it. */
import assert from 'node:assert/strict';
import { Device, loadModel } from 'scoria';
import { GraphBuilder, type Graph } from 'scoria/graph';
import { savePicture, testPicture } from './picture.js';

const SIZE = 256;

/** Blurs each colour, measures its gradients, and adds them to a darkened copy of the picture. */
function outlineNetwork(): Graph {
  const g = new GraphBuilder();
  const picture = g.input('i8', [1, SIZE, SIZE, 4], 'picture');
  const noBias = g.constant('i32', [1], [0]);
  const window = { pad: [1, 1, 1, 1], inputZp: -128 };

  const gaussian = [1, 2, 1, 2, 4, 2, 1, 2, 1].flatMap((tap) => [tap, tap, tap, tap]);
  const summed = g.depthwiseConv2d(picture, g.constant('i8', [3, 3, 4, 1], gaussian), noBias, window);
  const blurred = g.rescale(summed, 'i8', 1 / 16, { outputZp: -128 });

  // For each colour: the gradient along x and along y, and their negatives, whose positive parts sum to |x| + |y|.
  const along = [
    [-1, 0, 1, -2, 0, 2, -1, 0, 1],
    [-1, -2, -1, 0, 0, 0, 1, 2, 1],
  ];
  const directions = along.flatMap((taps) => [taps, taps.map((tap) => -tap)]);
  const sobel = [0, 1, 2].flatMap((colour) =>
    directions.flatMap((taps) => taps.flatMap((tap) => [0, 1, 2, 3].map((channel) => (channel === colour ? tap : 0)))),
  );
  const slopes = g.conv2d(blurred, g.constant('i8', [12, 3, 3, 4], sobel), noBias, window);
  const rectified = g.clamp(g.rescale(slopes, 'i8', 1 / 4), 0, 127);

  const mix = [0, 1, 2, 3].flatMap((colour) => Array.from({ length: 12 }, (_, from) => (from >> 2 === colour ? 3 : 0)));
  const edges = g.conv2d(rectified, g.constant('i8', [4, 1, 1, 12], mix), g.constant('i32', [4], [0, 0, 0, 255]));
  const darkened = g.rescale(picture, 'i32', 1 / 3, { inputZp: -128 });
  return g.build(g.rescale(g.add(edges, darkened), 'i8', 1, { outputZp: -128 }));
}

const graph = outlineNetwork();
const input = Int8Array.from(testPicture(SIZE, SIZE), (value) => value - 128);

using device = Device.open();
using model = loadModel(graph, { device });
const [output] = await model.run([input]);

using reference = loadModel(graph, { device: 'reference' });
const [expected] = await reference.run([input]);
assert(Buffer.compare(output.bytes, expected.bytes) === 0, 'the device and the reference disagree');

const { gpuMs, wallMs } = model.measure([input], { repeat: 21 });
const times = [...(gpuMs.length > 0 ? gpuMs : wallMs)].sort((a, b) => a - b);
const path = savePicture(
  'start.png',
  SIZE,
  SIZE,
  output.bytes.map((byte) => byte ^ 0x80),
);
console.log(`Ran ${graph.nodes.length} operators on a ${SIZE}x${SIZE} picture, on ${device.name}.`);
console.log(`All ${output.bytes.length} bytes equal the reference's.`);
console.log(`Time: ${times[10].toFixed(3)} ms, the median of ${times.length} runs.`);
console.log(`Wrote ${path}`);
