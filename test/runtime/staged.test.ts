/** Models whose shapes or loops depend on data. test/peers/onnx compares their results with ONNX Runtime's. */
import { afterAll, describe, expect, test } from 'vitest';
import { range, sum } from '../../src/base/math.js';
import { convertModel } from '../../src/formats/convert/convert.js';
import { Device } from '../../src/gpu/compute/device.js';
import { loadModel, loadModelAsync } from '../../src/runtime/model.js';
import { encodeModel, type GraphSpec, type NodeSpec, TYPE } from '../formats/onnx/encode.js';

const device = Device.open();
afterAll(() => device.dispose());

const load = (spec: GraphSpec, options = {}) => loadModel(encodeModel(spec), { device: 'reference', ...options });
const valuesOf = ({ data }: { data: ArrayLike<number | bigint> }) => Array.from(data, Number);

const POSITIVES: GraphSpec = {
  inputs: { x: { dims: ['n'] } },
  weights: { zero: { dims: [], values: [0] } },
  nodes: [
    ['Compress', 'x mask', 'kept'],
    ['Greater', 'x zero', 'mask'],
    ['Neg', 'kept', 'y'],
  ],
  outputs: ['y'],
};

const DOUBLING: GraphSpec = {
  inputs: { x: { dims: [] }, limit: { dims: [] } },
  weights: { yes: { dims: [], type: TYPE.bool, values: [1] } },
  nodes: [
    [
      'Loop',
      ' yes x',
      'y',
      {
        body: {
          graph: {
            inputs: { i: { dims: [] }, go: { dims: [] }, v: { dims: [] } },
            nodes: [
              ['Add', 'v v', 'w'],
              ['Less', 'w limit', 'more'],
            ],
            outputs: ['more', 'w'],
          },
        },
      },
    ],
  ],
  outputs: ['y'],
};

describe.for(['reference', 'device'])('on the %s', (where) => {
  const options = { device: where === 'device' ? device : where };

  test('overlapping runs each get their own count, which may be zero', async () => {
    using model = await loadModelAsync(encodeModel(POSITIVES), options);
    const long = range(600).map((at) => (at % 3) - 0.5);
    const results = await Promise.all([[1, -2, 3], [-1, -1, -1], long].map((x) => model.run([x])));
    expect(results.map(([y]) => valuesOf(y))).toEqual([[-1, -3], [], long.filter((x) => x > 0).map((x) => -x)]);
    expect(results[1].y.shape).toEqual([0]);
  });

  test('a cache starts empty, grows through a branch, and outlasts an empty batch', async () => {
    const branch = (nodes: NodeSpec[]) => ({ graph: { nodes, outputs: ['all', 'fixed'] } });
    const nothing = { value: { dims: [0, 1] } };
    const branches = {
      then_branch: branch([['Concat', 'past x', 'all', { axis: 1 }], ['Constant', '', 'fixed', nothing]]),
      else_branch: branch([['Neg', 'x', 'all'], ['Identity', 'x', 'fixed']]),
    }; // prettier-ignore
    const inputs = { cached: { dims: [1], type: TYPE.bool }, x: { dims: [1, 1] } };
    const pasts = { past: { dims: [1, 'p'] }, past_first: { dims: [1, 'q'] } };
    const nodes: NodeSpec[] = [['If', 'cached', 'present present_first', branches]];
    using model = load({ inputs: { ...inputs, ...pasts }, nodes, outputs: ['present', 'present_first'] }, options);
    const state = model.createState();
    for (const x of [5, 6, 7]) await model.run({ cached: x > 5, x: [x] }, { state });
    expect(valuesOf(await state.read('past'))).toEqual([-5, 6, 7]);
    expect(valuesOf(await state.read('past_first'))).toEqual([5]);
  });

  test('random numbers follow their distributions, and their seed', () => {
    const nodes: NodeSpec[] = [
      ['RandomUniform', '', 'uniform', { shape: [50, 80], low: { float: 2 }, high: { float: 4 } }],
      ['RandomNormalLike', 'uniform', 'normal', { mean: { float: 1 }, scale: { float: 3 } }],
      ['Bernoulli', 'chances', 'coins'],
      ['Multinomial', 'scores', 'classes', { sample_size: 4000 }],
    ];
    const weights = { chances: { dims: [4000], values: range(4000).fill(0.2) } };
    const spec = { inputs: { scores: { dims: [1, 3] } }, weights, nodes, outputs: nodes.map((node) => node[2]) };
    const [first, second] = [7, 7].map((seed) => {
      using model = load(spec, { ...options, seed });
      return range(2).map(() => model.runSync([[0.1, 0.3, 0.6].map(Math.log)]).map(valuesOf));
    });
    expect(second).toEqual(first);
    expect(first[1][0]).not.toEqual(first[0][0]);
    const mean = (values: number[]) => sum(values) / values.length;
    const moments = [[3, 1 / 3], [1, 9], [0.2, 0.16], [1.5, 0.45]]; // prettier-ignore
    first[0].forEach((values, at) => {
      const [centre, variance] = moments[at];
      expect(Math.abs(mean(values) - centre)).toBeLessThan(4 * Math.sqrt(variance / 4000));
      expect(Math.abs(mean(values.map((x) => (x - centre) ** 2)) / variance - 1)).toBeLessThan(0.1);
    });
  });
});

test('an input decides a shape', () => {
  const inputs = { x: { dims: [6] }, shape: { dims: [2], type: TYPE.int64 } };
  using model = load({ inputs, nodes: [['Reshape', 'x shape', 'y']], outputs: ['y'] });
  expect(model.runSync([range(6), [2, -1]]).y.shape).toEqual([2, 3]);
  expect(model.runSync([range(6), [6, 1]]).y.shape).toEqual([6, 1]);
  expect(() => model.runSync([range(6), [4, 2]])).toThrow(/Reshape "y": .*cannot take the shape/);
});

test('a loop ends by its data, or by a signal', async () => {
  using model = load(DOUBLING);
  expect(valuesOf((await model.run([3, 100])).y)).toEqual([192]);
  await expect(model.run([0, 100], { signal: AbortSignal.timeout(50) })).rejects.toThrow(/timeout/);
});

test('convert says why such a model is not one VGF', () => {
  expect(() => convertModel(encodeModel(DOUBLING))).toThrow(
    /cannot be one graph or one VGF.*Loop "y": its condition depends on data/,
  );
});

test('a model that can never run is refused as it is loaded, with every cause', () => {
  const nodes: NodeSpec[] = [
    ['Det', 'x', 'a'],
    ['Cast', 'a', 'b', { to: TYPE.string }],
    ['Pad', 'b', 'y', { mode: 'mirror' }],
  ];
  for (const extent of ['n', 2]) {
    expect(() => load({ inputs: { x: { dims: [extent] } }, nodes, outputs: ['y'] })).toThrow(
      /operators: Det; Cast "b": .*string; Pad "y": mode is "mirror"/,
    );
  }
});

describe('sizes', () => {
  test.for([
    ['com.microsoft.MatMulNBits', { dims: [1024, 32, 16], type: TYPE.uint8 }, [1024, 32], { K: 1024, N: 1024 }],
    ['DequantizeLinear', { dims: [1024, 1024], type: 22 }, [32, 1024], { axis: 0 }],
  ] as const)('%s keeps four bits for a weight', ([op, packed, dims, attributes]) => {
    const w = { ...packed, values: range(1 << 19).map((at) => at % 251) };
    const weights = { w, s: { dims, values: range(1 << 15).map((at) => at + 1) } };
    const settings = { ...attributes, block_size: 32 };
    const nodes: NodeSpec[] =
      op === 'DequantizeLinear' ? [[op, 'w s', 'v', settings], ['MatMul', 'x v', 'y']] : [[op, 'x w s', 'y', settings]]; // prettier-ignore
    const bytes = encodeModel({ inputs: { x: { dims: [1, 1024] } }, weights, nodes, outputs: ['y'] });
    expect(sum(convertModel(bytes).constants.map(({ data }) => data.byteLength))).toBeLessThan(1.02 * bytes.length);
    using model = loadModel(bytes, { device });
    expect(model.session().graphs[0].transientBytes).toBeLessThan(1 << 16);
  });

  test('TopK of 8,400 anchors stores little', () => {
    const weights = { k: { dims: [1], type: TYPE.int64, values: [300] } };
    using model = load(
      { inputs: { x: { dims: [1, 8400] } }, weights, nodes: [['TopK', 'x k', 'y at']], outputs: ['y'] },
      { device },
    );
    expect(model.session().graphs[0].transientBytes).toBeLessThan(2 << 20);
    expect(valuesOf(model.runSync([range(8400).map((at) => (at * 11) % 8400)]).y)).toEqual(
      range(300).map((at) => 8399 - at),
    );
  });
});
