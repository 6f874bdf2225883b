/** A graph filters an image through tensors that share its memory, so that nothing is copied on the device. */
import { Session, Workload } from 'scoria';
import { Device, Format } from 'scoria/compute';
import { convertModel } from 'scoria/convert';
import { GraphBuilder } from 'scoria/graph';
import { savePicture, testPicture } from './picture.js';

// A width like this one makes drivers pad the image's rows. The tensors then take the same strides.
const [width, height] = [301, 200];
const shape = [1, height, width, 4];

const g = new GraphBuilder();
const signed = g.rescale(g.input('i8', shape), 'i8', 1, { inputUnsigned: true, outputZp: -128 });
const [dx, dy] = [
  [-1, 0, 1, -2, 0, 2, -1, 0, 1],
  [-1, -2, -1, 0, 0, 0, 1, 2, 1],
].map((taps) => {
  const weights = g.constant(
    'i8',
    [3, 3, 4, 1],
    taps.flatMap((tap) => [tap, tap, tap, 0]),
  );
  const alpha = g.constant('i32', [4], [0, 0, 0, 255]);
  return g.unary('ABS', g.depthwiseConv2d(signed, weights, alpha, { pad: [1, 1, 1, 1], inputZp: -128 }));
});
const magnitude = g.rescale(g.add(dx, dy), 'i8', 0.5, { outputZp: -128 });
const graph = g.build(g.rescale(magnitude, 'i8', 1, { inputZp: -128, outputUnsigned: true }));

using device = Device.open();
const workload = Workload.fromVgf(convertModel(graph));
const [[picture, input], [edges, output]] = workload.resources.map(({ format }) =>
  device.aliased([{ image: { width, height, format: Format.R8G8B8A8_UNORM } }, { tensor: { shape, format } }]),
);
const session = new Session(device, workload, { layouts: [input.layout, output.layout].entries() });

picture.write(testPicture(width, height));
session.prepare([input, output]).run();
console.log(`Wrote ${savePicture('sobel.png', width, height, await edges.read())}`);
