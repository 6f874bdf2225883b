/** A padded graph, fed garbage in its padding, must give the exact graph's results. The reference runs both. */
import { describe, expect, it } from 'vitest';
import { ELEMENT_BYTES } from '../../src/base/element.js';
import { tensorOf, tensorValues } from '../../src/base/elements.js';
import { byteSize, elementCount } from '../../src/base/shape.js';
import { importOnnx } from '../../src/formats/onnx/index.js';
import { GraphBuilder } from '../../src/graph/index.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import { copyRuns, regionsOf } from '../../src/runtime/box.js';
import { capacitiesFor } from '../../src/runtime/padding/capacity.js';
import { Unpaddable } from '../../src/runtime/padding/layout.js';
import { padGraph, verified } from '../../src/runtime/padding/pad-graph.js';
import { encodeModel } from '../formats/onnx/encode.js';

const numbers = (count, seed = 0) => Array.from({ length: count }, (_, i) => ((i * 7 + seed * 3) % 11) - 6);
const weights = (g, element, shape) => g.constant(element, shape, numbers(elementCount(shape), 1));

function softmax(g, x, axis) {
  const e = g.unary('EXP', g.sub(x, g.reduce('REDUCE_MAX', x, axis)));
  return g.mul(e, g.unary('RECIPROCAL', g.reduce('REDUCE_SUM', e, axis)));
}

/** Each builds a graph for the extents `n` and `m`. */
const MODELS = {
  attention(g, n, m) {
    const x = g.input('f32', [m, n, 4]);
    const heads = g.reshape(g.transpose(g.reshape(x, [m, n, 2, 2]), [0, 2, 1, 3]), [2 * m, n, 2]);
    return g.matmul(softmax(g, g.matmul(heads, g.transpose(heads, [0, 2, 1])), 2), heads);
  },
  'every reduction'(g, n, m) {
    const x = g.input('f32', [n, m]);
    const flat = g.reshape(x, [n * m]);
    const positive = g.binary('GREATER', x, g.scalar(-6, x));
    const kinds = ['REDUCE_SUM', 'REDUCE_MIN', 'REDUCE_MAX'];
    return [
      ...kinds.flatMap((op) => [g.reduce(op, x, 0), g.reduce(op, flat, 0, 'ignore')]),
      g.reduce('REDUCE_PRODUCT', x, 1),
      g.reduce('REDUCE_ALL', positive, 1),
      g.reduce('REDUCE_ANY', g.unary('LOGICAL_NOT', positive), 0),
      g.argmax(g.reshape(x, [1, n * m]), 1),
    ];
  },
  'constants that depend on the shape'(g, n) {
    const x = g.input('f32', [n, n]);
    const causal = Array.from({ length: n * n }, (_, i) => (i % n > i / n ? -100 : 0));
    const fromEnd = Array.from({ length: n }, (_, i) => n - i);
    const y = g.add(g.add(x, g.constant('f32', [n, n], causal)), g.constant('f32', [1, n], fromEnd));
    return g.mul(g.reduce('REDUCE_SUM', y, 1), g.scalar(1 / n, y));
  },
  'int8 windows'(g, n, m) {
    const x = g.input('i8', [1, n, m, 2]);
    const [bias, pad] = [weights(g, 'i32', [2]), [1, 1, 1, 1]];
    return [
      g.conv2d(x, weights(g, 'i8', [2, 3, 3, 2]), bias, { pad, inputZp: -3 }),
      g.depthwiseConv2d(x, weights(g, 'i8', [2, 2, 2, 1]), bias, { inputZp: 5 }),
      g.transposeConv2d(x, weights(g, 'i8', [2, 3, 3, 2]), bias, { stride: [2, 2], inputZp: 4 }),
      g.maxPool2d(x, { kernel: [3, 3], pad }),
      g.avgPool2d(x, { kernel: [2, 2] }),
      g.matmul(g.reshape(x, [1, n, 2 * m]), g.reshape(g.transpose(x, [0, 2, 3, 1]), [1, 2 * m, n]), {
        aZp: 2,
        bZp: -1,
      }),
    ];
  },
  'resizes and a pixel shuffle'(g, n, m) {
    const x = g.input('f32', [1, n, m, 4]);
    const doubled = { scale: [4, 2, 4, 2], offset: [-1, -1], border: [1, 1] };
    const shuffled = g.transpose(g.reshape(x, [n, m, 2, 2]), [0, 2, 1, 3]);
    return [
      g.resize(x, { mode: 'bilinear', ...doubled }),
      g.resize(x, { mode: 'nearest', scale: [2, 1, 2, 1], border: [1, 1] }),
      g.reshape(shuffled, [2 * n, 2 * m]),
    ];
  },
  'global pools'(g, n, m) {
    const x = g.input('f32', [2, n, m, 3]);
    return [g.avgPool2d(x, { kernel: [n, m] }), g.maxPool2d(x, { kernel: [n, m] })];
  },
  views(g, n, m) {
    const [x, one] = [g.input('i32', [n, m]), g.input('i32', [1, m])];
    return [
      g.slice(x, [n - 1, 1], [1, m - 1]),
      g.reverse(x, 1),
      g.pad(x, [1, 2, 0, 1], 9),
      g.tile(x, [2, 1]),
      g.tile(one, [n, 2]),
      g.concat([x, one], 0),
      g.concat([x, one, x, x], 0),
      g.concat([g.reshape(x, [n * m]), g.reshape(one, [m])], 0),
    ];
  },
  'a gather'(g, n, m) {
    const x = g.input('f32', [1, n, m]);
    const picks = g.binary('BITWISE_AND', g.input('i32', [1, m]), g.constant('i32', [1, 1], [3]));
    return g.gather(g.reshape(x, [1, n * m, 1]), picks);
  },
};

function graphOf(build, ...extents) {
  const g = new GraphBuilder();
  return g.build(...[build(g, ...extents)].flat());
}

function runPadded({ graph, extras }, inputs, shapes) {
  const padded = inputs.map(({ element, shape, bytes }, at) => {
    const { type } = graph.inputs[at];
    // These bytes are NaN as floats.
    const garbage = new Uint8Array(byteSize(type)).fill(element === 'f32' ? 0xff : 0x55);
    return { ...type, bytes: copyRuns(regionsOf(shape, shape, type.shape, ELEMENT_BYTES[element]), bytes, garbage) };
  });
  const given = extras.map(({ bytes }, at) => ({ ...graph.inputs[inputs.length + at].type, bytes }));
  return evaluateGraph(verified(graph), [...padded, ...given]).map(({ element, shape: stored, bytes }, at) => {
    const shape = shapes[at];
    const runs = regionsOf(shape, stored, shape, ELEMENT_BYTES[element]);
    return { element, shape, bytes: copyRuns(runs, bytes, new Uint8Array(byteSize({ element, shape }))) };
  });
}

describe('padding', () => {
  it.each(Object.keys(MODELS))('keeps the results of %s, with one graph for all shapes', (name) => {
    const large = graphOf(MODELS[name], 8, 6);
    const first = padGraph(graphOf(MODELS[name], 3, 4), large);
    for (const extents of [
      [3, 4],
      [2, 2],
      [7, 5],
      [5, 3],
    ]) {
      const exact = graphOf(MODELS[name], ...extents);
      const inputs = exact.inputs.map(({ type }, at) =>
        tensorOf(type.element, type.shape, numbers(elementCount(type.shape), at)),
      );
      const expected = evaluateGraph(exact, inputs);
      const { signature, extras } = padGraph(exact, large);
      expect(signature).toBe(first.signature);
      const actual = runPadded(
        { graph: first.graph, extras },
        inputs,
        expected.map(({ shape }) => shape),
      );
      expect(actual.map(tensorValues)).toEqual(expected.map(tensorValues));
    }
  });

  it.each([
    [5, 6],
    [6, 7],
    [7, 4],
    [4, 8],
  ])('sees through what a converter spells by the shape, at %i by %i', (height, width) => {
    const source = encodeModel({
      inputs: { x: { dims: [1, 2, 'h', 'w'] } },
      weights: { w: { dims: [2, 2, 3, 3], values: numbers(36) }, v: { dims: [2, 2, 1, 1], values: numbers(4) } },
      nodes: [
        ['Shape', 'x', 'sides', { start: 2 }],
        ['ConstantOfShape', 'sides', 'ones', { value: { dims: [1], values: [1] } }],
        ['Trilu', 'ones', 'triangle'],
        ['Add', 'triangle triangle', 'twos'],
        ['Mul', 'x twos', 'masked'],
        ['Conv', 'masked w', 'a', { strides: [2, 2], pads: [1, 1, 1, 1] }],
        ['Conv', 'x v', 'b', { strides: [2, 2] }],
        ['Add', 'a b', 'y'],
        ['ReduceMean', 'y', 'mean'],
      ],
      outputs: ['y', 'mean'],
    });
    const [exact, large] = [
      [height, width],
      [128, 128],
    ].map((sides) => importOnnx(source, { inputShapes: new Map([[0, [1, 2, ...sides]]]), maxFoldedElements: 64 }));
    expect(exact.nodes.length).not.toBe(large.nodes.length);
    const inputs = [tensorOf('f32', [1, 2, height, width], numbers(2 * height * width))];
    const expected = evaluateGraph(exact, inputs);
    const actual = runPadded(
      padGraph(exact, large),
      inputs,
      expected.map(({ shape }) => shape),
    );
    expect(actual.map(tensorValues)).toEqual(expected.map(tensorValues));
  });

  it('masks a softmax only where its scores come in', () => {
    const build = (g, n) => softmax(g, g.input('f32', [2, n]), 1);
    const { graph } = padGraph(graphOf(build, 3), graphOf(build, 8));
    expect(graph.nodes.filter(({ op }) => op === 'SELECT')).toHaveLength(1);
  });

  it.each(
    Object.entries({
      'an average that would count padding': (g, n) =>
        g.avgPool2d(g.input('f32', [1, n, n, 1]), { kernel: [3, 3], pad: [1, 1, 1, 1] }),
      'an integer average of the whole input': (g, n) => g.avgPool2d(g.input('i8', [1, n, n, 1]), { kernel: [n, n] }),
      'a transform': (g, n) => g.rfft2d(g.input('f32', [1, n, n])),
      'a reshape across the padded axis': (g, n) => g.reshape(g.input('f32', [3, n]), [n, 3]),
      'other operators': (g, n) => g.unary(n > 4 ? 'SIN' : 'COS', g.input('f32', [n])),
      'other attributes': (g, n) => g.clamp(g.input('f32', [n]), 0, n),
    }),
  )('refuses %s', (_, build) => {
    expect(() => padGraph(graphOf(build, 4), graphOf(build, 8))).toThrow(Unpaddable);
  });

  it('chooses capacities that keep the relations between extents', () => {
    const text = ['steady', 'changing'];
    expect(
      capacitiesFor(
        [
          [1, 7],
          [1, 7],
        ],
        [text, text],
      ),
    ).toEqual([
      [
        [1, 32],
        [1, 32],
      ],
    ]);
    expect(capacitiesFor([[1, 1080, 1920, 3]], [['fixed', 'changing', 'changing', 'fixed']])).toEqual([
      [[1, 1152, 2048, 3]],
    ]);
    const decoder = capacitiesFor(
      [
        [1, 1],
        [1, 10],
        [1, 3, 9, 64],
      ],
      [text, text, ['steady', 'fixed', 'growing', 'fixed']],
    );
    expect(decoder[0]).toEqual([
      [1, 1],
      [1, 256],
      [1, 3, 255, 64],
    ]);
    expect(capacitiesFor([[4, 7]], [['steady', 'steady']])).toEqual([]);
  });
});
