/** The files that the Python and C++ clients are tested on. Each `.bin` holds what TypeScript gives or is given. */
import { readFileSync } from 'node:fs';
import { bytesOf } from '../../src/base/byte-source.js';
import { encodeElements } from '../../src/base/elements.js';
import { DYNAMIC } from '../../src/base/shape.js';
import { convertModel, encodeGraph } from '../../src/formats/convert/index.js';
import { readNpy } from '../../src/formats/npy/index.js';
import { encodeVgf } from '../../src/formats/vgf/index.js';
import { GraphBuilder } from '../../src/graph/index.js';
import { estimateFlow, loadModel } from '../../src/index.js';
import { encodeModel } from '../formats/onnx/encode.js';
import { CLASSIFIER, noise } from '../formats/onnx/models.js';
import { affineGraph, MIRROR, threeSegments } from '../runtime/models.js';
import { npy, SCALE_FILES, scaleScenario, stage } from '../runtime/scenario/files.js';
import { bestCase } from '../tools/package/installed.js';

const SHADERS = {
  'mirror.comp': MIRROR,
  'cover.vert': `#version 450
    void main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0, 1); }`,
  // It reads past the right edge, and past the bottom.
  'outside.frag': `#version 450
    layout(binding = 0) uniform sampler2D source;
    layout(location = 0) out vec4 colour;
    void main() {
      colour = vec4(textureLod(source, vec2(1.25, 0.25), 0).r, textureLod(source, vec2(0.25, 1.25), 0).r, 0, 1);
    }`,
};

function frame(shift) {
  const shade = (at) =>
    at % 4 === 3 ? 255 : 128 + 60 * Math.sin((((at >> 2) % 64) + shift) / 3) + 60 * Math.cos((at >> 8) / 4);
  return { width: 64, height: 64, pixels: Uint8Array.from({ length: 4 * 64 * 64 }, (_, at) => shade(at)) };
}

/** `10 * x + 1`, with weights that are too large to lie in the SPIR-V. */
function weightedGraph() {
  const g = new GraphBuilder();
  const [factors, offsets] = [10, 1].map((value) => g.constant('f32', [64], [...Array(63).fill(value), 0]));
  return g.build(g.add(g.mul(g.input('f32', [64]), factors), offsets));
}

/** Where `mask` is set it gives `half`, and also returns `count` and the mask's opposite. */
function typesGraph() {
  const g = new GraphBuilder();
  const [half, mask, count] = [g.input('f16', [2], 'half'), g.input('bool', [2], 'mask'), g.input('i32', [2], 'count')];
  return g.build(
    g.select(mask, half, g.add(half, half)),
    g.add(count, count),
    g.select(mask, g.constant('bool', [2], [0, 0]), g.constant('bool', [2], [1, 1])),
  );
}

export async function clientFixtures() {
  const network = bestCase();
  const { shape, bytes } = readNpy(new Uint8Array(readFileSync(network.input)));
  using model = loadModel(network.model);
  const [output] = await model.run([{ element: 'i8', shape, bytes }]);
  const image = noise([1, 3, 16, 16]);
  using classifier = loadModel(encodeModel(CLASSIFIER));
  const [scores] = await classifier.run([{ data: image.values, shape: image.dims }]);
  const { modules, constants } = convertModel(weightedGraph());
  const { vectors } = await estimateFlow(frame(2), frame(0));
  return stage(scaleScenario(), {
    ...SCALE_FILES,
    ...SHADERS,
    'x.npy': npy([1, 2, 3]),
    'affine.vgf': encodeGraph(affineGraph([DYNAMIC])),
    'types.vgf': encodeGraph(typesGraph()),
    'three.vgf': encodeVgf(threeSegments()),
    'graph.spv': bytesOf(modules[0].code.words),
    ...Object.fromEntries(constants.map(({ data }, id) => [`constant${id}.bin`, data.read()])),
    'network.vgf': readFileSync(network.model),
    'network-input.npy': readFileSync(network.input),
    'network-output.bin': output.bytes,
    'network-rank.txt': String(output.shape.length),
    'classifier.onnx': encodeModel(CLASSIFIER),
    'classifier-input.npy': npy(image.values, image.dims),
    'classifier-output.bin': scores.bytes,
    'search.bin': frame(2).pixels,
    'template.bin': frame(0).pixels,
    'flow.bin': encodeElements('f16', vectors),
  }).folder;
}
