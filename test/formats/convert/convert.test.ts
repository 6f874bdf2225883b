/** The converter's passes, by what shows in the VGF and by what the CPU reference computes from it. */
import { describe, expect, test } from 'vitest';
import type { ElementType } from '../../../src/base/element.js';
import { decodeElements, tensorValues } from '../../../src/base/elements.js';
import { DYNAMIC } from '../../../src/base/shape.js';
import { encodeUtf8 } from '../../../src/base/utf8.js';
import {
  convertModel,
  type ConvertOptions,
  convertToTosa,
  type ModelSource,
} from '../../../src/formats/convert/index.js';
import { readTosa, writeTosa } from '../../../src/formats/tosa/index.js';
import { encodeVgf, type VgfModel, type VgfPort, vulkanName } from '../../../src/formats/vgf/index.js';
import { type Graph, GraphBuilder } from '../../../src/graph/index.js';
import { foldConstants } from '../../../src/graph/fold.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { loadModel } from '../../../src/runtime/model.js';
import { graphCase } from '../../compiler/numerics/random-graphs.js';
import { spirvProblems } from '../../support/spirv.js';
import {
  alternatingModel,
  everyOperator,
  inputsFor,
  port,
  quantizedModel,
  wholeNumbers,
  withShaders,
} from './models.js';

const wordsOf = ({ modules: [{ code }] }: VgfModel) => (code?.language === 'spirv' ? code.words! : new Uint32Array());
const mentions = (vgf: VgfModel, text: string) => Buffer.from(wordsOf(vgf).slice().buffer).includes(text);
const formatsOf = (vgf: VgfModel, entries: readonly Pick<VgfPort, 'resource'>[]) =>
  entries.map(({ resource }) => vulkanName('format', vgf.resources[resource].format).replace('VK_FORMAT_', ''));
const interfaceOf = (vgf: VgfModel) => formatsOf(vgf, [...vgf.inputs, ...vgf.outputs]);

function run(vgf: VgfModel, inputs: Parameters<typeof evaluateGraph>[1]) {
  using model = loadModel(encodeVgf(vgf), { device: 'reference' });
  return model.runSync(inputs).map((output) => [...tensorValues(output)]);
}

function expectSameResults(vgf: VgfModel, graph: Graph, inputs = inputsFor(graph)) {
  expect(run(vgf, inputs)).toEqual(evaluateGraph(graph, inputs).map((output) => [...tensorValues(output)]));
}

function convolution(element: ElementType, shape: readonly number[], weights: readonly number[]): Graph {
  const g = new GraphBuilder();
  const x = g.input(element, [1, 3, 3, shape[3]]);
  const bias = g.constant(element === 'i8' ? 'i32' : element, [1], [0]);
  return g.build(g.conv2d(x, g.constant(element, shape, weights), bias));
}

test('random graphs compute the same after conversion', () => {
  for (let seed = 0; seed < 25; seed++) {
    const { graph, inputs } = graphCase(seed);
    expectSameResults(convertModel(writeTosa(graph)), graph, [...inputs]);
  }
});

test.for([{}, { replicatedComposites: true }])('every operator gives valid SPIR-V with %o', (options) => {
  expect(spirvProblems(wordsOf(convertModel(writeTosa(everyOperator(8)), options)))).toBe('');
});

test('locations and replicated composites appear only on request', () => {
  const g = new GraphBuilder();
  g.location = 'the_stem';
  const graph = g.build(g.add(g.input('f32', [4]), g.constant('f32', [4], [2, 2, 2, 2])));
  const found = (options: ConvertOptions) =>
    ['the_stem', 'SPV_EXT_replicated_composites'].map((text) => mentions(convertModel(graph, options), text));
  expect(found({ debugInfo: true, replicatedComposites: false })).toEqual([true, false]);
  expect(found({ replicatedComposites: true })).toEqual([false, true]);
});

describe('constants', () => {
  test('a transposed weight is folded', () => {
    const graph = quantizedModel();
    const vgf = convertModel(graph);
    expect(vgf.constants.map(({ resource }) => vgf.resources[resource].shape)).toEqual([[8, 3, 3, 4]]);
    expectSameResults(vgf, graph);
  });

  test('a chain of operators over one constant is folded only while that is cheap', () => {
    const g = new GraphBuilder();
    let x = g.tensor({ element: 'i32', shape: [1024, 1024], bytes: new Uint8Array(4 << 20) });
    for (let i = 0; i < 1000; i++) x = g.transpose(x, [0, 1]);
    expect(foldConstants(g.build(x), { maxElements: Infinity }).nodes).toHaveLength(994);
  });

  test("those of over 16 elements are extracted, in the source's order, if they are used", () => {
    const define = (name: string, count: number) =>
      `%${name} = "tosa.const"() {values = dense<${count}> : tensor<${count}xi8>} : () -> tensor<${count}xi8>`;
    const types = 'tensor<18xi8>, tensor<16xi8>, tensor<17xi8>';
    const vgf = convertModel(
      encodeUtf8(`func.func @main() -> (${types}) {
        ${[define('a', 17), define('unused', 30), define('b', 16), define('c', 18)].join('\n')}
        return %c, %b, %a : ${types} }`),
    );
    expect(vgf.constants.map(({ data }) => [...data.read()])).toEqual([Array(17).fill(17), Array(18).fill(18)]);
  });

  const pattern = (count: number, group: readonly number[]) =>
    Array.from({ length: count }, (_, i) => group[i % group.length]);
  test.for([
    ['two zeros in four', 'i8', [1, 3, 3, 4], [0, 5, 0, 7], 3],
    ['floats', 'f16', [1, 3, 3, 4], [1, 0, 0, 2], 3],
    ['a tail of zeros', 'f32', [1, 2, 2, 6], [1, 2, 0, 0, 0, 0], 3],
    ['a dense tail', 'f32', [1, 2, 2, 6], [1, 2, 0, 0, 0, 1], undefined],
    ['one dense group', 'i8', [1, 3, 3, 4], [...pattern(32, [0, 5, 0, 7]), 1, 1, 1, 0], undefined],
    ['a 1×1 kernel', 'i8', [1, 1, 1, 20], [0], undefined],
    ['bf16', 'bf16', [1, 3, 3, 4], [0], undefined],
  ] as const)('sparsity: %s', ([, element, shape, group, axis]) => {
    const weights = pattern(shape[1] * shape[2] * shape[3], group);
    expect(convertModel(convolution(element, shape, weights)).constants).toMatchObject([{ resource: 0 }]);
    expect(convertModel(convolution(element, shape, weights)).constants[0].sparseAxis).toBe(axis);
  });
});

test('what RESCALE reads or writes as unsigned gets a UINT format', () => {
  expect(interfaceOf(convertModel(quantizedModel()))).toEqual(['R8_UINT', 'R8_UINT']);
  const g = new GraphBuilder();
  const [alone, shared] = [1, 2].map((seed) => g.constant('i8', [20], wholeNumbers([20], seed)));
  const multiplier = g.input('i32', [1]);
  const flags = { scale32: true, rounding: 'single', perChannel: false, outputUnsigned: false } as const;
  const attributes = { ...flags, inputUnsigned: true, inputZp: 0, outputZp: 0 };
  const shift = g.constant('i8', [1], [30]);
  const widened = [alone, shared].flatMap((x) =>
    g.apply('RESCALE', [x, multiplier, shift], attributes, { element: 'i16' }),
  );
  const vgf = convertModel(g.build(...widened, shared));
  expect(formatsOf(vgf, vgf.constants)).toEqual(['R8_UINT', 'R8_SINT']);
});

describe('type narrowing', () => {
  // 2049 and 2051 lie halfway between two values of f16.
  const graph = convolution('f32', [1, 3, 3, 2], [2049, 2051, ...wholeNumbers([16], 1)]);

  test.for([
    ['full', 'R16_SFLOAT', 'f16', 'CONV2D'],
    ['partial', 'R16_SFLOAT', 'f32', 'CONV2D'],
    ['full_preserve_io', 'R32_SFLOAT', 'f16', 'CAST,CONV2D,CAST'],
  ] as const)('%s', ([typeNarrowing, format, accumulator, ops]) => {
    const vgf = convertModel(graph, { typeNarrowing });
    expect(interfaceOf(vgf)).toEqual([format, format]);
    expect([...decodeElements('f16', vgf.constants[0].data.read(0, 4))]).toEqual([2048, 2052]);
    const { nodes } = readTosa(convertToTosa(graph, { typeNarrowing }));
    expect(nodes.map(({ op }) => op).join()).toBe(ops);
    expect(nodes.find(({ op }) => op === 'CONV2D')!.attributes).toMatchObject({ accumulator });
  });

  test('integers and the FFTs keep their types', () => {
    const g = new GraphBuilder();
    const [real] = g.rfft2d(g.input('f32', [1, 2, 2]));
    const mixed = g.build(g.argmax(real, 2), g.cast(g.input('i32', [2]), 'f32'));
    const vgf = convertModel(mixed, { typeNarrowing: 'full_preserve_io' });
    expect(interfaceOf(vgf)).toEqual(['R32_SFLOAT', 'R32_SINT', 'R32_SINT', 'R32_SFLOAT']);
    expectSameResults(vgf, mixed);
  });

  test('random graphs stay valid in every mode', () => {
    for (let seed = 0; seed < 60; seed++) {
      const typeNarrowing = (['full', 'partial', 'full_preserve_io'] as const)[seed % 3];
      const { inputs } = readTosa(convertToTosa(graphCase(seed).graph, { typeNarrowing }));
      if (typeNarrowing !== 'full_preserve_io') expect(inputs.map(({ type }) => type.element)).not.toContain('f32');
    }
  });
});

describe('shapes', () => {
  const unshaped = quantizedModel(DYNAMIC);

  test.for<[string, ModelSource]>([
    ['a graph', unshaped],
    ['a TOSA file', writeTosa(unshaped)],
    ['a VGF', encodeVgf(convertModel(unshaped))],
  ])('of %s are fixed by those of its inputs', ([, source]) => {
    expect(() => convertModel(source, { requireStaticShape: true })).toThrow(/--input-shape fixes: .*\[\?,6,6,4\]/);
    const shaped = (key: string | number, shape: number[]) =>
      convertModel(source, { inputShapes: new Map([[key, shape]]), requireStaticShape: true });
    const vgf = shaped('input_0', [2, 6, 6, 4]);
    expect(vgf.resources[vgf.outputs[0].resource].shape).toEqual([2, 3, 3, 8]);
    expectSameResults(vgf, quantizedModel(2));
    expect(() => shaped(0, [2, 6, 6, 5])).toThrow(/\[2,6,6,5\]/);
    expect(() => shaped('image', [2, 6, 6, 4])).toThrow(/no input image; its inputs are input_0/);
  });
});

describe('partitioning', () => {
  test('graphs and shaders alternate, and share a constant', () => {
    const warnings: string[] = [];
    const vgf = convertModel(withShaders(alternatingModel()), { warn: (message) => warnings.push(message) });
    const names = ['graph_segment_0', 'compute_segment_0', 'graph_segment_1', 'compute_segment_1', 'graph_segment_2'];
    expect(vgf.segments.map(({ name }) => name)).toEqual(names);
    expect(vgf.modules.map(({ name }) => name)).toEqual(names.map((_, index) => `graph_partition_${index}`));
    expect(vgf.segments.map(({ constants }) => constants.length)).toEqual([1, 0, 1, 0, 0]);
    expect(vgf.constants).toHaveLength(1);
    expect(vgf.segments[1].dispatchShape).toEqual([50, 1, 1]);
    expect([vgf.inputs, vgf.inputNames]).toMatchObject([[{ binding: 1, name: 'input_1' }], ['input_0', 'input_1']]);
    expect(warnings).toEqual(['unused inputs get no binding: input_0']);
  });

  test('inputs, constants and repeats may be outputs', () => {
    const g = new GraphBuilder();
    const x = g.input('f32', [3]);
    const sum = g.add(x, x);
    const graph = g.build(x, sum, g.constant('i16', [20], wholeNumbers([20], 1)), sum);
    const vgf = convertModel(graph);
    expect(new Set(vgf.outputs.map(({ binding }) => binding)).size).toBe(4);
    expectSameResults(vgf, graph);
  });

  test('a graph writes out the constant that a shader reads', () => {
    const g = new GraphBuilder();
    const { segments } = convertModel(withShaders(g.build(g.negate(g.constant('f32', [2], [1, 2])))));
    expect(segments.map(({ type }) => type)).toEqual(['graph', 'compute']);
    expect(segments[1].inputs).toEqual(segments[0].outputs);
  });

  const g = new GraphBuilder();
  const graph = g.build(g.negate(g.unary('ABS', g.input('f32', [1, 2, 2, 4]))));
  const withKeys = (keys: object) => convertModel(withShaders(graph, () => keys));

  test('a tensor that a shader samples as an image has two views in one alias group', () => {
    const filters = { min_filter: 'VK_FILTER_LINEAR', mag_filter: 'VK_FILTER_NEAREST' };
    const modes = {
      address_mode_u: 'VK_SAMPLER_ADDRESS_MODE_REPEAT',
      address_mode_v: 'VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE',
    };
    const { resources, segments } = withKeys(
      port('input_0', 3, {
        descriptorset: 2,
        vkdescriptortype: 'VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER',
        vkformat: 'VK_FORMAT_R32G32B32A32_SFLOAT',
        sampler: { ...filters, ...modes, border_color: 'VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE' },
      }),
    );
    const [[written], [read]] = [segments[0].outputs, segments[1].inputs];
    expect(resources[written.resource]).toMatchObject({ format: 100, aliasGroup: 0 });
    const sampler = { minFilter: 1, magFilter: 0, addressModeU: 0, addressModeV: 2, borderColor: 4 };
    expect(resources[read.resource]).toMatchObject({ format: 109, descriptorType: 1, aliasGroup: 0, sampler });
    expect(segments[1].descriptorSets[1]).toEqual({ index: 2, bindings: [{ binding: 3, resource: read.resource }] });
  });

  test.for([
    [{ shader_language: undefined, shader_code: undefined }, { language: 'spirv' }],
    [
      { shader_language: 'HLSL', shader_code: 'void main() {}' },
      { language: 'hlsl', source: 'void main() {}' },
    ],
    [
      { shader_language: 'SPIR-V', shader_code: 'AwIjBwEAAAA=' },
      { language: 'spirv', words: Uint32Array.of(0x07230203, 1) },
    ],
  ])('a shader given as %o', ([keys, code]) => {
    expect(withKeys(keys).modules[1].code).toEqual(code);
  });

  test.for([
    [{ entry_point: undefined }, /entry_point must be a string, but is missing/],
    [{ workgroup_sizes: [1, 0, 1] }, /workgroup_sizes must be three integers, each at least 1, but is \[1,0,1\]/],
    [{ shader_code: undefined }, /shader_code must be given with shader_language/],
    [{ shader_language: 'SPIR-V' }, /shader_code must be SPIR-V in base64/],
    [{ input_0_vkformat: 'RGBA' }, /input_0_vkformat must be the name of a Vulkan enumerant/],
    [{ output_0_binding: 0 }, /output_0_binding must be a binding of its own/],
    [{ input_0_sampler: { min_filter: 'VK_FILTER_LINEAR' } }, /mag_filter must be a string, but is missing/],
  ] as const)('a shader with %o is refused', ([keys, message]) => {
    expect(() => withKeys(keys)).toThrow(message);
  });
});

test.for([
  ['', /the model is empty/],
  ['\x1c\0\0\0TFL3', /TensorFlow Lite model: turn it into TOSA/],
  ['PK\x03\x04', /PyTorch or Keras checkpoint/],
  ['version https://git-lfs', /git lfs pull/],
  ['\0\x01\x02', /none of VGF, TOSA, MLIR and ONNX/],
] as const)('%j is refused with a remedy', ([content, message]) => {
  expect(() => convertModel(encodeUtf8(content))).toThrow(message);
});
