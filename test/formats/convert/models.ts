/** Models that the converter's tests share, with what they should compute. */
import { tensorOf } from '../../../src/base/elements.js';
import { range } from '../../../src/base/math.js';
import { elementCount, type Shape } from '../../../src/base/shape.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import { encodeUtf8 } from '../../../src/base/utf8.js';
import { SHADER_DOMAIN } from '../../../src/formats/convert/shader.js';
import { writeTosa } from '../../../src/formats/tosa/index.js';
import type { ModelNode } from '../../../src/formats/tosa/model.js';
import { GraphBuilder } from '../../../src/graph/builder.js';
import type { Graph, Node } from '../../../src/graph/ir.js';
import { COMBINATIONS, operatorCase } from '../../compiler/numerics/random-graphs.js';
import { Random } from '../../support/random.js';

/** Every operator in every type combination of TOSA 1.0, or in every `step`th, side by side in one graph. */
export function everyOperator(step = 1): Graph {
  const graphs = COMBINATIONS.filter(({ signature }) => !signature.draft)
    .filter(({ op }, index, all) => index % step === 0 || all[index - 1].op !== op)
    .map((combination, seed) => operatorCase(combination, 'plain', seed).graph);
  return {
    inputs: graphs.flatMap(({ inputs }) => inputs),
    nodes: graphs.flatMap(({ nodes }) => nodes),
    outputs: graphs.flatMap(({ outputs }) => outputs),
  };
}

/** Small whole numbers, so that float results are exact in any order of summation. */
export function wholeNumbers(shape: Shape, seed: number): number[] {
  const random = new Random(seed);
  return range(elementCount(shape)).map(() => random.between(-3, 3));
}

export function inputsFor({ inputs }: Graph): HostTensor[] {
  return inputs.map(({ type }, seed) => tensorOf(type.element, type.shape, wholeNumbers(type.shape, seed)));
}

const TENSOR_PORT = { vkdescriptortype: 'VK_DESCRIPTOR_TYPE_TENSOR_ARM', vkformat: 'VK_FORMAT_R32_SFLOAT' };

/** The keys of one input or output of a shader. */
export function port(prefix: string, binding: number, fields: object = TENSOR_PORT): object {
  const entries = Object.entries({ binding, descriptorset: 0, ...fields });
  return Object.fromEntries(entries.map(([key, value]) => [`${prefix}_${key}`, value]));
}

function negatingGlsl(shape: Shape): string {
  const coordinates = shape.map((extent, axis) => `i / ${elementCount(shape.slice(axis + 1))}u % ${extent}u`);
  return `#version 460
#extension GL_ARM_tensors : require
layout(local_size_x = 1) in;
layout(binding = 0) uniform tensorARM<float, ${shape.length}> source;
layout(binding = 1) uniform tensorARM<float, ${shape.length}> target;
void main() {
  uint i = gl_GlobalInvocationID.x;
  uint at[${shape.length}] = uint[](${coordinates.join(', ')});
  float value;
  tensorReadARM(source, at, value);
  tensorWriteARM(target, at, 0.0 - value);
}`;
}

/** The graph as a TOSA file in which each NEGATE is a custom shader. `change` gives keys that replace the usual ones. */
export function withShaders(graph: Graph, change: (shape: Shape) => object = () => ({})): Uint8Array {
  const shader = ({ inputs, outputs }: Node): ModelNode => {
    const { shape } = inputs[0].type;
    const attributes = {
      entry_point: 'main',
      workgroup_sizes: [elementCount(shape), 1, 1],
      shader_language: 'GLSL',
      shader_code: negatingGlsl(shape),
      ...port('input_0', 0),
      ...port('output_0', 1),
      ...change(shape),
    };
    const payload = encodeUtf8(JSON.stringify(attributes));
    return { op: 'CUSTOM', domain: SHADER_DOMAIN, name: 'negate', payload, inputs, outputs };
  };
  return writeTosa({ ...graph, nodes: graph.nodes.map((node) => (node.op === 'NEGATE' ? shader(node) : node)) });
}

/** RFFT2D, a shader on the real part, then ADD with the imaginary part. */
function fourierModel(shaderFirst: boolean): Graph {
  const g = new GraphBuilder();
  const [real, imaginary] = g.rfft2d(g.input('f32', [1, 4, 4]));
  const negated = g.negate(real);
  return g.build(shaderFirst ? g.add(negated, imaginary) : g.add(imaginary, negated));
}

/** Convolution, shader, convolution, shader, with a skip edge, a shared constant and an unused input. */
export function alternatingModel(): Graph {
  const g = new GraphBuilder();
  g.input('f32', [3]);
  const x = g.input('f32', [1, 5, 5, 2]);
  const weight = g.constant('f32', [2, 3, 3, 2], wholeNumbers([2, 3, 3, 2], 9));
  const bias = g.constant('f32', [2], [1, -2]);
  const first = g.conv2d(x, weight, bias, { pad: [1, 1, 1, 1] });
  const second = g.conv2d(g.negate(first), weight, bias, { pad: [1, 1, 1, 1] });
  return g.build(g.add(g.negate(second), first));
}

/** A quantized convolution between unsigned bytes, whose weights an exporter left in PyTorch's order. */
export function quantizedModel(batch = 1): Graph {
  const g = new GraphBuilder();
  const x = g.rescale(g.input('i8', [batch, 6, 6, 4]), 'i8', 1, { inputUnsigned: true, inputZp: 128 });
  const weight = g.transpose(g.constant('i8', [8, 4, 3, 3], wholeNumbers([8, 4, 3, 3], 5)), [0, 2, 3, 1]);
  const sum = g.conv2d(x, weight, g.constant('i32', [8], wholeNumbers([8], 6)), { pad: [1, 1, 1, 1] });
  const pooled = g.maxPool2d(g.rescale(sum, 'i8', 0.02), { kernel: [2, 2], stride: [2, 2] });
  return g.build(g.rescale(pooled, 'i8', 1, { outputUnsigned: true, outputZp: 128 }));
}

/** Graphs for `withShaders` that other converters have partitioned wrongly. */
export const SHADER_MODELS: Readonly<Record<string, Graph>> = {
  'a shader on the real part of an FFT, added first': fourierModel(true),
  'a shader on the real part of an FFT, added second': fourierModel(false),
  'convolutions between shaders, with a skip edge, a shared constant and an unused input': alternatingModel(),
};
