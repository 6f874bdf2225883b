/** From an ONNX file, spelled as exporters spell it, to its kernels on an H100, and to right results with such kernels here. */
import { expect, test } from 'vitest';
import { worstError } from '../../bench/compare.js';
import { tensorOf, tensorValues } from '../../src/base/elements.js';
import { scheduleGraph } from '../../src/compiler/compile-graph.js';
import { importModel } from '../../src/formats/convert/import.js';
import { foldConstants } from '../../src/graph/fold.js';
import type { Graph, Value } from '../../src/graph/ir.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import { loadModel } from '../../src/runtime/model.js';
import { encodeModel, type GraphSpec, TYPE } from '../formats/onnx/encode.js';
import { list, noise, scalar } from '../formats/onnx/models.js';
import { compileFor, optionsFor } from './compile.js';
import { Fixture } from './numerics/fixture.js';
import { runGuarded } from './numerics/guarded-run.js';
import { device } from './numerics/on-device.js';

/** Sums in another order move f32 results by a few parts in a million. */
const TOLERANCE = 5e-5;
const SAME = { pads: [1, 1, 1, 1] };
const filters = (...dims: number[]) => noise(dims, -0.2, 0.2);
const model = (dims: number[], weights: GraphSpec['weights'], nodes: GraphSpec['nodes']): GraphSpec => ({
  inputs: { x: { dims } },
  weights,
  nodes,
  outputs: ['y'],
});

/** Each model with the main operator of each of its kernels. */
const CASES: Record<string, [GraphSpec, string]> = {
  'a grouped convolution': [
    model([1, 4, 9, 9], { a: filters(64, 4, 1, 1), b: filters(64, 16, 3, 3) }, [
      ['Conv', 'x a', 'p'],
      ['Conv', 'p b', 'q', { ...SAME, group: 4 }],
      ['Relu', 'q', 'y'],
    ]),
    'CONV2D CONV2D',
  ],
  'a channel shuffle': [
    model(
      [1, 4, 6, 6],
      { a: filters(16, 4, 1, 1), b: filters(8, 16, 1, 1), split: list(1, 2, 8, 6, 6), whole: list(1, 16, 6, 6) },
      [
        ['Conv', 'x a', 'p'],
        ['Reshape', 'p split', 'q'],
        ['Transpose', 'q', 'r', { perm: [0, 2, 1, 3, 4] }],
        ['Reshape', 'r whole', 's'],
        ['Conv', 's b', 'y'],
      ],
    ),
    'CONV2D CONV2D',
  ],
  'a dense block': [
    model(
      [1, 4, 8, 8],
      {
        a: filters(16, 4, 1, 1),
        b: filters(8, 16, 3, 3),
        c: filters(8, 24, 1, 1),
        gain: noise([24], 0.5, 1.5),
        shift: noise([24]),
      },
      [
        ['Conv', 'x a', 'p'],
        ['Conv', 'p b', 'q', SAME],
        ['Concat', 'p q', 'r', { axis: 1 }],
        ['BatchNormalization', 'r gain shift shift gain', 's'],
        ['Relu', 's', 't'],
        ['Conv', 't c', 'y'],
      ],
    ),
    'CONV2D CONV2D CONV2D',
  ],
  'reflect padding, an instance norm and a pixel shuffle': [
    model(
      [1, 4, 20, 20],
      {
        a: filters(16, 4, 3, 3),
        b: filters(12, 16, 3, 3),
        gain: noise([16], 0.5, 1.5),
        shift: noise([16]),
        pads: list(0, 0, 1, 1, 0, 0, 1, 1),
      },
      [
        ['Conv', 'x a', 'p', SAME],
        ['InstanceNormalization', 'p gain shift', 'q'],
        ['Relu', 'q', 'r'],
        ['Pad', 'r pads', 's', { mode: 'reflect' }],
        ['Conv', 's b', 't'],
        ['DepthToSpace', 't', 'y', { blocksize: 2, mode: 'CRD' }],
      ],
    ),
    'CONV2D CONV2D CONV2D',
  ],
  'squeeze and excite': [
    model(
      [1, 4, 7, 7],
      { a: filters(32, 4, 1, 1), down: filters(8, 32, 1, 1), up: filters(32, 8, 1, 1), b: filters(16, 32, 1, 1) },
      [
        ['Conv', 'x a', 'p'],
        ['GlobalAveragePool', 'p', 'q'],
        ['Conv', 'q down', 'r'],
        ['Relu', 'r', 's'],
        ['Conv', 's up', 't'],
        ['Sigmoid', 't', 'u'],
        ['Mul', 'p u', 'v'],
        ['Conv', 'v b', 'y'],
      ],
    ),
    'CONV2D CONV2D CONV2D',
  ],
  'a layer norm before two projections': [
    model([1, 24, 32], { gain: noise([32], 0.5, 1.5), shift: noise([32]), a: filters(32, 32), b: filters(32, 32) }, [
      ['LayerNormalization', 'x gain shift', 'p'],
      ['MatMul', 'p a', 'q'],
      ['MatMul', 'p b', 'r'],
      ['Mul', 'q r', 'y'],
    ]),
    'CONV2D MUL',
  ],
  'one row times weights that stay bytes': [
    model([1, 256], { bytes: { ...noise([256, 256], -127, 127), type: TYPE.int8 }, step: scalar(1 / 512) }, [
      ['DequantizeLinear', 'bytes step', 'w'],
      ['MatMul', 'x w', 'y'],
    ]),
    'CONV2D',
  ],
};

function imported(spec: GraphSpec): Graph {
  return foldConstants(importModel(encodeModel(spec), { maxFoldedElements: 256 }), { maxElements: 256 }) as Graph;
}

test.for(Object.keys(CASES))('%s', (name) => {
  const [spec, kernels] = CASES[name];
  const graph = imported(spec);
  expect(
    compileFor(graph)
      .plan.steps.map(({ info }) => info.operators[0])
      .join(' '),
  ).toBe(kernels);

  const inputs = graph.inputs.map(({ type }) => tensorOf('f32', type.shape, noise([...type.shape]).values!));
  const [result] = runGuarded(device, graph, inputs, { settings: { SCORIA_SCHEDULE: 'gpu' } });
  expect(worstError(result, evaluateGraph(graph, inputs)[0])).toBeLessThan(TOLERANCE);
});

test('a narrowed convolution keeps the digits of a bias that cancels its sum', () => {
  const weights = { w: { dims: [2, 1, 1, 1], values: [1, 1] }, b: { dims: [2], values: [-64.01, -63.99] } };
  const file = encodeModel(model([1, 1, 4, 4], weights, [['Conv', 'x w b', 'y']]));
  using loaded = loadModel(file, { device, typeNarrowing: 'full_preserve_io' });
  const results = tensorValues(loaded.runSync([new Float32Array(16).fill(64)])[0]);
  expect([results[0], results[16]]).toEqual([expect.closeTo(-0.01, 4), expect.closeTo(0.01, 4)]);
});

test('quantized weights take a byte each on the device', () => {
  const { plan } = compileFor(imported(CASES['one row times weights that stay bytes'][0]));
  expect(plan.regionBytes.weights).toBeLessThan(1.1 * 256 * 256);
});

test("a group norm in TensorFlow Lite's spelling reads its input once for the statistics", () => {
  const g = new Fixture();
  const x = g.given('f32', [1, 20, 18, 3, 4], () => 5 + g.random.float());
  const mean = (y: Value) =>
    g.mul(
      [1, 2, 4].reduce((sum, axis) => g.reduce('REDUCE_SUM', sum, axis), y),
      g.scalar(1 / 1440, y),
    );
  const centred = g.sub(x, mean(x));
  const variance = g.sub(mean(g.mul(centred, centred)), g.mul(mean(centred), mean(centred)));
  const [graph, inputs] = g.returning(g.mul(centred, g.unary('RSQRT', variance)));
  const readers = scheduleGraph(graph, optionsFor())
    .waves.flat()
    .filter((group) => group.inputs.includes(x));
  expect(readers.map(({ stages }) => stages[0].kind)).toEqual(['moments', 'map']);
  const [result] = runGuarded(device, graph, inputs, { settings: { SCORIA_SCHEDULE: 'gpu' } });
  expect(worstError(result, evaluateGraph(graph, inputs)[0])).toBeLessThan(TOLERANCE);
});
