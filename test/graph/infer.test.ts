import { expect, test } from 'vitest';
import { DYNAMIC, GraphBuilder, inferShapes, printGraph } from '../../src/graph/index.js';
import { COMBINATIONS, graphCase, operatorCase } from '../compiler/numerics/random-graphs.js';

/** The graph with what `forget` leaves of the type of each input and result. */
function unshaped(graph, forget) {
  const vague = new Map();
  const swap = (value) => {
    if (!value.constant && !vague.has(value)) vague.set(value, { ...value, type: forget(value.type) });
    return vague.get(value) ?? value;
  };
  const nodes = graph.nodes.map((node) => ({
    ...node,
    inputs: node.inputs.map(swap),
    outputs: node.outputs.map(swap),
  }));
  return { inputs: graph.inputs.map(swap), nodes, outputs: graph.outputs.map(swap) };
}

test.each([
  ['extents', ({ element, shape }) => ({ element, shape: shape.map(() => DYNAMIC) })],
  ['ranks', ({ element }) => ({ element, shape: [], unranked: true })],
])('forgotten %s follow from the inputs, for every operator and for random graphs', (_, forget) => {
  const cases = [
    ...COMBINATIONS.map((combination) => operatorCase(combination, 'plain', 2)),
    ...Array.from({ length: 50 }, (_, seed) => graphCase(seed)),
  ];
  for (const { graph } of cases) {
    const vague = inferShapes(unshaped(graph, forget));
    const shapes = graph.inputs.map((input) => input.type.shape);
    expect(printGraph(inferShapes(vague, shapes))).toBe(printGraph(graph));
  }
});

function upscaler() {
  const g = new GraphBuilder();
  const x = g.input('f32', [1, DYNAMIC, DYNAMIC, 4], 'color');
  const small = g.maxPool2d(x, { kernel: [2, 2], stride: [2, 2] });
  const large = g.resize(small, { mode: 'nearest', scale: [2, 1, 2, 1], border: [1, 1] });
  return g.build(g.reshape(g.slice(g.concat([large, x], 3), [0, 1, 0, 0], [1, DYNAMIC, 2, 8]), [DYNAMIC, 8]));
}

test('one unshaped model serves several sizes', () => {
  expect(upscaler().outputs[0].type.shape).toEqual([DYNAMIC, 8]);
  expect(inferShapes(upscaler(), [[1, 540, 960, 4]]).outputs[0].type.shape).toEqual([1078, 8]);
  const { nodes } = inferShapes(upscaler(), [[1, 6, 4, 4]]);
  expect(nodes.slice(-2).map((node) => node.attributes)).toMatchObject([{ size: [1, 5, 2, 8] }, { shape: [10, 8] }]);
});

test('a size that the model cannot take is refused', () => {
  expect(() => inferShapes(upscaler(), [[1, 7, 8, 4]])).toThrow(/^MAX_POOL2D\(f32\[1,7,8,4\]\).*multiple of its step/);
  expect(() => inferShapes(upscaler(), [[1, 8, 8, 3]])).toThrow(
    'input 0 (color) must be f32[1,?,?,4], but has shape [1,8,8,3]',
  );
});
