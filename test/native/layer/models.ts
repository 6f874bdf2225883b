/** Whole models for the C cases, which harness/models.c reads. */
import { bytesOf } from '../../../src/base/byte-source.js';
import { byteSize } from '../../../src/base/shape.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import { formatOfElement } from '../../../src/base/vk-format.js';
import { graphToVgf } from '../../../src/formats/convert/convert.js';
import { type Graph, GraphBuilder } from '../../../src/graph/index.js';
import { constantValue } from '../../../src/graph/ir.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { Random } from '../../support/random.js';

/** Two convolutions from an image of four bytes a texel to another. Its rows need padding in an image. */
export function frameGraph(height = 10, width = 27): Graph {
  const [g, random] = [new GraphBuilder(), new Random(3)];
  const layer = (x, channels) => {
    const shape = [channels, 3, 3, x.type.shape[3]];
    const weight = g.constant('i8', shape, new Int8Array(random.bytes(channels * 9 * shape[3]).buffer));
    return g.rescale(g.conv2d(x, weight, g.constant('i32', [1], [0]), { pad: [1, 1, 1, 1] }), 'i8', 0.002);
  };
  return g.build(layer(layer(g.input('i8', [1, height, width, 4]), 16), 4));
}

/** Dense layers of 1 MiB each. Each only reorders its row and flips signs, so that its result is exact. */
export function denseFiles(name: string, rows: number, layers: number): Record<string, NodeJS.ArrayBufferView> {
  const [g, side] = [new GraphBuilder(), 512];
  let x = g.input('f32', [1, 1, rows, side]);
  for (let layer = 0; layer < layers; layer++) {
    const matrix = new Float32Array(side * side);
    for (let row = 0; row < side; row++)
      matrix[row * side + (((2 * layer + 3) * row + layer) % side)] = row % 3 ? 1 : -1;
    const weight = constantValue({ element: 'f32', shape: [side, 1, 1, side] }, bytesOf(matrix));
    x = g.conv2d(x, weight, g.constant('f32', [1], [0]));
  }
  return modelFiles(name, g.build(x), bytesOf(new Float32Array(rows * side).map((_, at) => at + 1)));
}

/** NAME.spv, its constants, an input with the reference's output, and a description in 64-bit integers. */
export function modelFiles(name: string, graph: Graph, given?: Uint8Array): Record<string, NodeJS.ArrayBufferView> {
  const { type } = graph.inputs[0];
  const input: HostTensor = { ...type, bytes: given ?? new Random(5).bytes(byteSize(type)) };
  const { modules, segments, constants, resources } = graphToVgf(graph);
  const numbers = [graph.inputs[0], graph.outputs[0]].flatMap(({ type: { element, shape } }) => [
    formatOfElement(element),
    shape.length,
    ...shape,
  ]);
  numbers.push(segments[0].constants.length);
  let offset = 0;
  const weights = segments[0].constants.map(({ id, constant }) => {
    const { resource, data } = constants[constant];
    const { format, shape } = resources[resource];
    numbers.push(id, offset, format, shape.length, ...shape);
    offset += data.byteLength;
    return data.read();
  });
  return {
    [`${name}.spv`]: (modules[0].code as { words: Uint32Array }).words,
    [`${name}-description.bin`]: BigInt64Array.from(numbers, BigInt),
    [`${name}-weights.bin`]: Buffer.concat(weights),
    [`${name}-input.bin`]: input.bytes,
    [`${name}-output.bin`]: evaluateGraph(graph, [input])[0].bytes,
  };
}
