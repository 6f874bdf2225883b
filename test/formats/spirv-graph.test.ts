import { describe, expect, test } from 'vitest';
import { bytesOf, wordsOf } from '../../src/base/byte-source.js';
import { decodeElements, encodeElements } from '../../src/base/elements.js';
import { LimitError } from '../../src/base/errors.js';
import { formatOfElement } from '../../src/base/vk-format.js';
import { loadPipelineGraph } from '../../src/compiler/load.js';
import { readSpirvGraph } from '../../src/formats/spirv-graph/read.js';
import { bindInOrder, GraphWriter, writeSpirvGraph } from '../../src/formats/spirv-graph/write.js';
import { GraphBuilder } from '../../src/graph/index.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import { COMBINATIONS, graphCase, operatorCase } from '../compiler/numerics/random-graphs.js';
import { fuzz, mutateBytes } from '../support/fuzz.js';
import { assembleGraph, SPECIALIZED_SHIFT, tensorType } from '../support/graph-assembly.js';
import { spirvProblems } from '../support/spirv.js';

const TENSOR = 1000460000;

const description = ({ element, shape }) => ({ format: formatOfElement(element), shape: shape.length ? shape : [1] });

/** What an application would give the layer for a graph. */
function pipeline(graph, options = {}) {
  const { words, constants } = writeSpirvGraph(bindInOrder(graph), options);
  const resources = [...graph.inputs, ...graph.outputs].map(({ type }, binding) => {
    return { set: 0, binding, arrayElement: 0, descriptorType: TENSOR, tensor: description(type) };
  });
  const described = constants.map(({ id, type }) => ({ id, tensor: description(type) }));
  return {
    request: { entryPoint: 'main', specialization: [], resources, constants: described },
    host: { module: words, readConstant: (id) => constants[id].data.read() },
  };
}

const load = ({ request, host }) => loadPipelineGraph(request, host).graph;

describe('written graphs', () => {
  const cases = [
    ...COMBINATIONS.map((combination) => ({ name: combination.name, ...operatorCase(combination, 'plain', 3) })),
    ...Array.from({ length: 30 }, (_, seed) => ({ name: `graph ${seed}`, ...graphCase(seed) })),
  ];

  test('are read back with the same results, for every operator and type', () => {
    cases.forEach(({ name, graph, inputs }, i) => {
      const options = i % 2 ? { maxInlineElements: 0 } : { maxInlineElements: 500, replicatedComposites: true };
      const loaded = load(pipeline(graph, options));
      const fed = inputs.map(({ bytes }, input) => ({ ...loaded.inputs[input].type, bytes }));
      const hex = (tensors) => tensors.map(({ bytes }) => Buffer.from(bytes).toString('hex'));
      expect(hex(evaluateGraph(loaded, fed)), name).toEqual(hex(evaluateGraph(graph, inputs)));
    });
  });

  test('are valid SPIR-V', () => {
    const writer = new GraphWriter({ replicatedComposites: true });
    for (const { name, graph } of cases) writer.addEntryPoint(name, bindInOrder(graph));
    expect(spirvProblems(writer.finish().words)).toBe('');
  });
});

/** Reads a valid module and evaluates it on inputs that count up from 10, 20 and so on. */
function evaluate(text, options = {}) {
  const words = assembleGraph(text);
  expect(spirvProblems(words)).toBe('');
  return evaluateModule(words, options);
}

function evaluateModule(words, options = {}) {
  const { graph } = readSpirvGraph(words, options);
  const inputs = graph.inputs.map(({ type }, input) => {
    const values = Array.from({ length: 8 }, (_, i) => 10 * input + 10 + i);
    return { ...type, bytes: encodeElements('i32', values) };
  });
  return evaluateGraph(graph, inputs).map(({ bytes }) => [...decodeElements('i32', bytes)]);
}

const from = (first) => Array.from({ length: 8 }, (_, i) => first + i);
const MATRIX = `${tensorType('%row', '%i32', [4])}\n${tensorType('%matrix', '%i32', [2, 4])}`;
const INPUT = '%x = OpGraphInputARM %eight %n0';

const NESTED = {
  outputs: ['%matrix', '%matrix', '%eight'],
  declarations: `${MATRIX}
    %counted = OpConstantComposite %row %n1 %n2 %n3 %n4
    %empty = OpConstantNull %row
    %nested = OpConstantComposite %matrix %empty %counted
    %repeated = OpConstantCompositeReplicateEXT %matrix %n3
    %null = OpConstantNull %eight`,
  body: 'OpGraphSetOutputARM %nested %n0\nOpGraphSetOutputARM %repeated %n1\nOpGraphSetOutputARM %null %n2',
};

const ARRAYS = {
  inputs: ['%pair'],
  outputs: ['%pair', '%pair'],
  declarations: '%pair = OpTypeArray %eight %n2',
  body: `%both = OpGraphInputARM %pair %n0
    %first = OpCompositeExtract %eight %both 0
    %second = OpCompositeExtract %eight %both 1
    OpGraphSetOutputARM %both %n0
    OpGraphSetOutputARM %first %n1 %n1
    OpGraphSetOutputARM %second %n1 %n0`,
};

const SPECIALIZED_SHAPE = {
  decorations: 'OpDecorate %half SpecId 7',
  outputs: ['%part'],
  declarations: `%half = OpSpecConstant %i32 1
    %length = OpSpecConstantOp %i32 IMul %half %n2
    %shape = OpSpecConstantComposite %eight_list %length
    %part = OpTypeTensorARM %i32 %n1 %shape
    ${tensorType('%index', '%i32', [1])}
    %start = OpSpecConstantComposite %index %half
    %size = OpSpecConstantComposite %index %length`,
  body: `${INPUT}\n%y = OpExtInst %part %tosa SLICE %x %start %size\nOpGraphSetOutputARM %y %n0`,
};

describe('forms of SPV_ARM_graph', () => {
  test('null, nested and replicated constants, returned directly', () => {
    expect(evaluate(NESTED)).toEqual([[0, 0, 0, 0, 1, 2, 3, 4], new Array(8).fill(3), new Array(8).fill(0)]);
  });

  test('an input returned directly, as two outputs', () => {
    const body = `${INPUT}\nOpGraphSetOutputARM %x %n1\nOpGraphSetOutputARM %x %n0`;
    expect(evaluate({ outputs: ['%eight', '%eight'], body })).toEqual([from(10), from(10)]);
  });

  test('arrays of tensors, whole and by element', () => {
    expect(evaluate(ARRAYS)).toEqual([from(10), from(20), from(20), from(10)]);
  });

  test('rows, extracted and replicated, which the specification allows and spirv-val does not', () => {
    const body = `%x = OpGraphInputARM %matrix %n0
      %y = OpCompositeExtract %row %x 1
      OpGraphSetOutputARM %y %n0
      OpGraphSetOutputARM %rows %n1`;
    const declarations = `${NESTED.declarations}\n%rows = OpConstantCompositeReplicateEXT %matrix %counted`;
    const words = assembleGraph({ inputs: ['%matrix'], outputs: ['%row', '%matrix'], declarations, body });
    expect(evaluateModule(words)).toEqual([
      [14, 15, 16, 17],
      [1, 2, 3, 4, 1, 2, 3, 4],
    ]);
  });

  test('a shape given as an array', () => {
    const body = `${INPUT}\n%y = OpExtInst %matrix %tosa RESHAPE %x %matrix_shape\nOpGraphSetOutputARM %y %n0`;
    expect(evaluate({ outputs: ['%matrix'], declarations: MATRIX, body })).toEqual([from(10)]);
  });

  test('a specialized attribute', () => {
    expect(evaluate(SPECIALIZED_SHIFT)[0].slice(0, 2)).toEqual([5, 5]);
    expect(evaluate(SPECIALIZED_SHIFT, { specialization: [{ id: 0, bytes: [1, 0, 0, 0] }] })[0].slice(0, 2)).toEqual([
      5, 6,
    ]);
  });

  test('a shape computed from a specialization constant', () => {
    expect(evaluate(SPECIALIZED_SHAPE)).toEqual([[11, 12]]);
    expect(evaluate(SPECIALIZED_SHAPE, { specialization: [{ id: 7, bytes: [2, 0, 0, 0] }] })).toEqual([
      [12, 13, 14, 15],
    ]);
    expect(() => evaluate(SPECIALIZED_SHAPE, { specialization: [{ id: 7, bytes: [2] }] })).toThrow(
      '1 bytes were given',
    );
  });

  test.each([
    ['an output set twice', { body: `${INPUT}\nOpGraphSetOutputARM %x %n0\nOpGraphSetOutputARM %x %n0` }, 'set twice'],
    [
      'an element never set',
      { ...ARRAYS, body: ARRAYS.body.replace(/.*$/, '') },
      'an element of output 1 (set 0, binding 2) is never set',
    ],
    ['an absent input', { body: '%x = OpGraphInputARM %eight %n3' }, 'reads input 3'],
    [
      'an output of another type',
      { outputs: ['%row'], declarations: MATRIX, body: `${INPUT}\nOpGraphSetOutputARM %x %n0` },
      'output 0 is declared as i32[4], but its value is i32[8]',
    ],
    [
      'a value used before it is made',
      { body: `${INPUT}\n%y = OpExtInst %eight %tosa ABS %y` },
      'the graph has not defined it',
    ],
    [
      'an attribute that varies',
      { body: `${INPUT}\n%y = OpExtInst %eight %tosa RESHAPE %x %x` },
      'shape of RESHAPE at %',
    ],
  ])('refuses %s', (_, text, message) => {
    expect(() => readSpirvGraph(assembleGraph(text))).toThrow(message);
  });
});

function chain(length) {
  const g = new GraphBuilder();
  let x = g.input('f32', [1, 4, 4, 2]);
  for (let i = 0; i < length / 2; i++) {
    x = g.clamp(
      g.conv2d(x, g.constant('f32', [2, 3, 3, 2], new Array(36).fill(i)), g.constant('f32', [1], [i]), {
        pad: [1, 1, 1, 1],
      }),
      0,
      i,
    );
  }
  return pipeline(g.build(x));
}

describe('a pipeline', () => {
  test('never reads its weights', () => {
    const { request, host } = chain(4);
    const readConstant = () => expect.unreachable('weights were read');
    expect(load({ request, host: { ...host, readConstant } }).nodes).toHaveLength(4);
  });

  test.each([
    [
      'a constant of another shape',
      ({ constants }) => (constants[0].tensor.shape = [2, 3, 3, 1]),
      'constant 0 is f32[2,3,3,2] in the graph',
    ],
    [
      'a constant of another format',
      ({ constants }) => (constants[0].tensor.format = 76),
      'described as VK_FORMAT_R16_SFLOAT',
    ],
    ['a buffer for a tensor', ({ resources }) => (resources[1].descriptorType = 7), 'is not a tensor descriptor'],
    ['a missing input', ({ resources }) => resources.shift(), 'the input at set 0, binding 0'],
  ])('refuses %s', (_, damage, message) => {
    const damaged = chain(2);
    damage(damaged.request);
    expect(() => load(damaged)).toThrow(message);
  });

  test('may take only the first channels of RAW_SAD', () => {
    const g = new GraphBuilder();
    const [ones, image] = [[1, 1], g.input('i8', [1, 1, 5, 5])];
    const window = { inputStrides: ones, windowStrides: ones, windowOffsets: [0, 0], padding: ones };
    const costs = pipeline(
      g.build(...g.apply('RAW_SAD', [image, image], { ...window, kernelSizes: [3, 3], searchWindowSizes: [2, 2] })),
    );
    costs.request.resources[1].tensor.shape = [1, 1, 5, 5];
    expect(load(costs).nodes.at(-1)).toMatchObject({ op: 'SLICE', attributes: { size: [1, 1, 5, 5] } });
  });

  test('needs no resource for an input that nothing reads', () => {
    const g = new GraphBuilder();
    g.input('i32', [3]);
    const partial = pipeline(g.build(g.unary('ABS', g.input('i32', [2]))));
    partial.request.resources.shift();
    expect(loadPipelineGraph(partial.request, partial.host).inputSlots).toMatchObject([{ binding: 1 }]);
  });
});

describe('limits', () => {
  test('loading takes linear time', () => {
    const [small, large] = [1000, 10_000].map(chain).map((loaded) => {
      const times = [0, 1, 2].map(() => {
        const start = process.cpuUsage();
        load(loaded);
        return process.cpuUsage(start).user;
      });
      return Math.min(...times);
    });
    expect(large).toBeLessThan(30 * Math.max(small, 4000));
  });

  test('a few words cannot claim gigabytes of constants', () => {
    const declarations = `%many = OpConstant %i32 500000000
      %shape = OpConstantComposite %eight_list %many
      %huge = OpTypeTensorARM %i32 %n1 %shape
      %zeros = OpConstantNull %huge`;
    const { graph } = readSpirvGraph(
      assembleGraph({ outputs: ['%huge'], declarations, body: 'OpGraphSetOutputARM %zeros %n0' }),
    );
    expect(() => graph.outputs[0].constant.read()).toThrow(LimitError);
  });

  test('ids and instructions are bounded', () => {
    expect(() => readSpirvGraph(Uint32Array.of(0x07230203, 0x10600, 0, 2 ** 22, 0))).toThrow(/id bound.*limit/);
    const nops = new Uint32Array(1_000_006).fill(1 << 16);
    nops.set([0x07230203, 0x10600, 0, 1, 0]);
    expect(() => readSpirvGraph(nops)).toThrow(/more than 1000000 instructions/);
  });
});

test('damaged modules give a graph or a clear error', () => {
  const written = Array.from({ length: 40 }, (_, seed) =>
    pipeline(graphCase(seed).graph, { debugInfo: true, replicatedComposites: true }),
  );
  const assembled = [NESTED, ARRAYS, SPECIALIZED_SHAPE, SPECIALIZED_SHIFT].map(assembleGraph);
  let current;
  const damage = (random) => {
    current = random.chance(0.7) ? random.pick(written) : undefined;
    return mutateBytes(bytesOf(current?.host.module ?? random.pick(assembled)), random);
  };
  const counts = fuzz(
    damage,
    (bytes) => {
      const module = wordsOf(bytes);
      const graph = current ? load({ ...current, host: { ...current.host, module } }) : readSpirvGraph(module).graph;
      for (const { constant } of [...graph.outputs, ...graph.nodes.flatMap((node) => node.inputs)]) constant?.read();
    },
    { runs: 3000 },
  );
  console.log('SPIR-V graphs', counts);
  expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(100);
});
