/** From the spellings of attention in ONNX files to their schedules. */
import { expect, test } from 'vitest';
import { scheduleGraph } from '../../src/compiler/compile-graph.js';
import { printGroups } from '../../src/compiler/schedule/print.js';
import { importModel } from '../../src/formats/convert/import.js';
import { foldConstants } from '../../src/graph/fold.js';
import type { Graph } from '../../src/graph/ir.js';
import { encodeModel, type NodeSpec, TYPE } from '../formats/onnx/encode.js';
import { compileFor, optionsFor } from './compile.js';

const scalar = (value: number) => ({ dims: [], values: [value] });
const list = (...values: number[]) => ({ dims: [values.length], values, type: TYPE.int64 });

/** Six query heads share two heads of keys and values. */
const INPUTS = {
  q: { dims: [1, 6, 20, 16] },
  k: { dims: [1, 2, 20, 16] },
  rows: { dims: [1, 20, 2, 16] },
  mask: { dims: [1, 1, 20, 20], type: TYPE.bool },
};
const WEIGHTS = {
  zero: scalar(0),
  half: scalar(0.5),
  three: scalar(3),
  lowest: scalar(-Infinity),
  axis: list(2),
  grouped: list(1, 2, 3, 20, 16),
  heads: list(1, 6, 20, 16),
  batched: list(6, 20, 16),
  turned: list(1, 6, 16, 20),
};

const repeated = (name: string): NodeSpec[] => [
  ['Unsqueeze', `${name} axis`, `${name}1`],
  ['Expand', `${name}1 grouped`, `${name}2`],
  ['Reshape', `${name}2 heads`, `${name}s`],
];

test.each<[string, NodeSpec[]]>([
  ['the operator, causal', [['Attention', 'q k v', 'y', { is_causal: 1 }]]],
  ['the operator, with a mask and capped scores', [['Attention', 'q k v mask', 'y', { softcap: 20.5 }]]],
  [
    'eager PyTorch',
    [
      ...['k', 'v'].flatMap(repeated),
      ['Transpose', 'ks', 'kt', { perm: [0, 1, 3, 2] }],
      ['MatMul', 'q kt', 'products'],
      ['Div', 'products three', 'scores'],
      ['Where', 'mask scores lowest', 'masked'],
      ['Softmax', 'masked', 'shares'],
      ['MatMul', 'shares vs', 'y'],
    ],
  ],
  [
    "PyTorch's scaled_dot_product_attention",
    [
      ...['k', 'v'].flatMap(repeated),
      ['Reshape', 'ks batched', 'kb'],
      ['Transpose', 'kb', 'kt', { perm: [0, 2, 1] }],
      ['Reshape', 'kt turned', 'kr'],
      ['Mul', 'q half', 'qm'],
      ['Mul', 'kr half', 'km'],
      ['MatMul', 'qm km', 'scores'],
      ['Where', 'mask zero lowest', 'bias'],
      ['Add', 'scores bias', 'masked'],
      ['Softmax', 'masked', 'shares'],
      ['IsNaN', 'shares', 'lost'],
      ['Where', 'lost zero shares', 'guarded'],
      ['MatMul', 'guarded vs', 'y'],
    ],
  ],
])('%s is one softmax for each group of heads', (_, nodes) => {
  const values: NodeSpec = ['Transpose', 'rows', 'v', { perm: [0, 2, 1, 3] }];
  const spec = { inputs: INPUTS, weights: WEIGHTS, nodes: [values, ...nodes], outputs: ['y'] };
  const model = importModel(encodeModel(spec, 23), {});
  const { waves } = scheduleGraph(foldConstants(model, { maxElements: Infinity }) as Graph, optionsFor());
  const printed = printGroups(waves);
  expect(printed).toMatch(/f32\[2,60,16\] = ATTENTION\(.*\) \{softmax/);
  expect(printed).not.toMatch(/PRODUCT|as map/);
});

test('a mask that follows from a row of the inputs is not stored, even for several layers', () => {
  const length = 4096;
  const heads = { dims: [1, 2, length, 16] };
  const layer = (x: string, y: string): NodeSpec => ['Attention', `${x} k k visible`, y];
  const nodes: NodeSpec[] = [
    ['Range', 'first last one', 'keys'],
    ['Unsqueeze', 'keys axis', 'queries'],
    ['GreaterOrEqual', 'queries keys', 'causal'],
    ['And', 'causal real', 'visible'],
    layer('q', 'h'),
    layer('h', 'y'),
  ];
  const [first, last, one] = [0, length, 1].map((value) => ({ ...scalar(value), type: TYPE.int64 }));
  const inputs = { q: heads, k: heads, real: { dims: [1, length], type: TYPE.bool } };
  const spec = { inputs, weights: { first, last, one, axis: list(1) }, nodes, outputs: ['y'] };
  const graph = foldConstants(importModel(encodeModel(spec, 23), { maxFoldedElements: length }), {
    maxElements: length,
  });
  const { transient, weights } = compileFor(graph as Graph).plan.regionBytes;
  expect(transient + weights).toBeLessThan(length ** 2 / 8);
});
