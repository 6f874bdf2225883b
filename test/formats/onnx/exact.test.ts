/** Results that must be ONNX Runtime's to the last bit, and data that must end in an error, on both runners. */
import { describe, expect, test, vi } from 'vitest';
import { tensorValues } from '../../../src/base/elements.js';
import { range } from '../../../src/base/math.js';
import { convertModel } from '../../../src/formats/convert/convert.js';
import { decodeVgf } from '../../../src/formats/vgf/decode.js';
import { encodeVgf } from '../../../src/formats/vgf/encode.js';
import { OverflowSearch } from '../../../src/runtime/checks/overflow-search.js';
import * as probeModel from '../../../src/runtime/checks/probe-model.js';
import { HelperThread } from '../../../src/runtime/loading/helper-thread.js';
import { loadModel, loadModelAsync, type ModelOptions } from '../../../src/runtime/model.js';
import { validatedDevice } from '../../support/device.js';
import { encodeModel, type GraphSpec, type NodeSpec, TYPE } from './encode.js';
import { list, scalar } from './models.js';

const vulkan = validatedDevice();
const NARROWED = { typeNarrowing: 'full_preserve_io' } as const;
const f32 = Math.fround;

/** A model from `x`, and perhaps `z` of the same type, to `y`. */
function model(nodes: NodeSpec[], dims: number[], weights: GraphSpec['weights'] = {}, type: number = TYPE.float) {
  const names = nodes.some(([, inputs]) => inputs.split(' ').includes('z')) ? ['x', 'z'] : ['x'];
  const inputs = Object.fromEntries(names.map((name) => [name, { dims, type }]));
  return encodeModel({ inputs, weights, nodes, outputs: ['y'] }, nodes[0][0] === 'Attention' ? 23 : 18);
}

describe.for(['the reference', 'the device'])('on %s', (where) => {
  const device = where === 'the device' ? vulkan : 'reference';
  function run(source: Parameters<typeof loadModel>[0], inputs: number[][], options: ModelOptions = {}) {
    using loaded = loadModel(source, { ...options, device });
    const outputs = loaded.runSync(inputs);
    expect([outputs.length, loaded.outputs.length]).toEqual([1, 1]);
    return [...tensorValues(outputs[0])];
  }
  const apply = (node: NodeSpec, ...inputs: number[][]) => run(model([node], [inputs[0].length]), inputs);

  test('quotients, roots and remainders are the nearest floats', () => {
    const some = (step: number) => range(4000).map((i) => f32((1 + ((i * step) % 1)) * 2 ** (((i * 37) % 101) - 50)));
    const x = [21, 41, 2e38, 1e7, -1, 0, Infinity, 49, ...some(Math.SQRT2)].map(f32);
    const z = [7, 41, 2e38, 2 * Math.PI, 0, 0, 2e38, Infinity, ...some(Math.PI).reverse()].map(f32);
    expect(apply(['Div', 'x z', 'y'], x, z)).toEqual(x.map((a, i) => f32(a / z[i])));
    expect(apply(['Mod', 'x z', 'y', { fmod: 1 }], x, z)).toEqual(x.map((a, i) => a % z[i]));
    expect(apply(['Sqrt', 'x', 'y'], x)).toEqual(x.map((a) => f32(Math.sqrt(a))));
    expect(run(model([['Div', 'x c', 'y']], [x.length], { c: scalar(7) }), [x])).toEqual(x.map((a) => f32(a / 7)));
  });

  test('powers are exact where a float holds them', () => {
    const pairs = range(4096).flatMap((base) =>
      [1, 2, 3, 5, 7, 10, 15].filter((n) => base ** n <= 2 ** 24).flatMap((n) => [[base, n], [base * base, n / 2]]),
    ); // prettier-ignore
    pairs.push([10, 10], [-3, 3], [2, -126], [0.25, -63.5], [1, NaN]);
    const [x, z] = [0, 1].map((side) => pairs.map((pair) => pair[side]));
    expect(apply(['Pow', 'x z', 'y'], x, z)).toEqual(x.map((a, i) => (a === 1 ? 1 : f32(a ** z[i]))));
  });

  test('sines hold for large angles', () => {
    const x = range(300).map((i) => f32((-1.33) ** i));
    apply(['Sin', 'x', 'y'], x).forEach((y, i) => expect(y).toBeCloseTo(Math.sin(x[i]), 6));
    apply(['Cos', 'x', 'y'], x).forEach((y, i) => expect(y).toBeCloseTo(Math.cos(x[i]), 6));
  });

  test('the mean of ones is one', () => {
    const ones = range(41).fill(1);
    expect(apply(['ReduceMean', 'x', 'y'], ones)).toEqual([1]);
    expect(run(model([['AveragePool', 'x', 'y', { kernel_shape: [41] }]], [1, 1, 41]), [ones])).toEqual([1]);
  });

  test('a cast rounds', () => {
    const nodes: NodeSpec[] = [['Cast', 'x', 'h', { to: TYPE.float16 }], ['Cast', 'h', 'y', { to: TYPE.float }]]; // prettier-ignore
    expect(run(model(nodes, [2]), [[2049, 70000]])).toEqual([2048, Infinity]);
  });

  test('nearest Resize by a third takes every third', () => {
    const modes = { coordinate_transformation_mode: 'asymmetric', nearest_mode: 'floor' };
    const source = model([['Resize', 'x  s', 'y', modes]], [1, 1, 1, 12], {
      s: { dims: [4], values: [1, 1, 1, 1 / 3] },
    });
    expect(run(source, [range(12)])).toEqual([0, 3, 6, 9]);
  });

  test('a quantized sum keeps its values beside a mask', () => {
    const byte = (value: number) => scalar(value, TYPE.uint8);
    const mask = { dims: [4], type: TYPE.uint8, values: [255, 255, 255, 0] };
    const nodes: NodeSpec[] = [
      ['DequantizeLinear', 'x s zero', 'a'],
      ['DequantizeLinear', 'mask huge top', 'b'],
      ['Add', 'a b', 'c'],
      ['QuantizeLinear', 'c s zero', 'y'],
    ];
    const source = model(
      nodes,
      [4],
      { s: scalar(0.1), zero: byte(128), mask, huge: scalar(1e9 / 255), top: byte(255) },
      TYPE.uint8,
    );
    expect(run(source, [[40, 84, 156, 213]]).map((stored) => stored & 255)).toEqual([40, 84, 156, 0]);
  });

  test('attention gives zeros for a row of the lowest float', () => {
    const mask = { dims: [2, 2], values: [-3.4028234663852886e38, -Infinity, 0, -Infinity] };
    expect(run(model([['Attention', 'x x x mask', 'y']], [1, 1, 2, 1], { mask }), [[5, 7]])).toEqual([0, 5]);
  });

  describe('int64', () => {
    const hash = model([['Mul', 'x p', 'a'], ['Mod', 'a n', 'y']], [1], { p: list(1000003), n: list(65537) }, TYPE.int64); // prettier-ignore

    test.for(['ONNX', 'VGF'])('is right, or names the node that overflows, in %s', (format) => {
      const source = format === 'VGF' ? decodeVgf(encodeVgf(convertModel(hash))) : hash;
      expect(run(source, [[2000]])).toEqual([(2000 * 1000003) % 65537]);
      expect(() => run(source, [[30521]])).toThrow(/^Mul "a": .* 32 bits/);
    });

    test('constants have all their bits', () => {
      const square: NodeSpec = ['Mul', 'p p', 'a'];
      const nodes: NodeSpec[] = [square, ['Cast', 'a', 'b', { to: TYPE.float }], ['Add', 'x b', 'y']];
      expect(run(model(nodes, [1], { p: list(100000) }), [[0]])).toEqual([1e10]);
      const kept = model([square, ['Add', 'x a', 'y']], [1], { p: list(100000) }, TYPE.int64);
      expect(() => run(kept, [[0]])).toThrow('Add "y": int64 runs in 32 bits, too few for 10000000000');
    });
  });

  test('doubles are right, or name the node that needs their digits', () => {
    const source = (t: number) => model([['Sub', 'x t', 'y']], [2], { t: scalar(t, TYPE.double) }, TYPE.double);
    expect(run(source(0.5), [[1, 30.5]])).toEqual([0.5, 30]);
    expect(() => run(source(1.7e9), [[1.7e9 + 1, 1.7e9 + 30.5]])).toThrow(/^Sub "y": .* float32/);
    expect(() => run(source(1e-300), [[0, 0]])).toThrow('Sub "y": double runs in 32 bits, too few for 1e-300');
    const there = model([['Cast', 'x', 'd', { to: TYPE.double }], ['Cast', 'd', 'y', { to: TYPE.int64 }]], [1], {}, TYPE.int64); // prettier-ignore
    expect(run(there, [[1000]])).toEqual([1000]);
    expect(() => run(there, [[2 ** 24 + 1]])).toThrow(/^Cast "y": .* float32/);
  });

  describe('an index out of range is an error', () => {
    const table = { dims: [100], values: range(100) };
    const lookUp = model([['Gather', 'table x', 'y']], [2], { table }, TYPE.int64);

    test.for(['ONNX', 'VGF'])('from an input, in %s', (format) => {
      const source = format === 'VGF' ? convertModel(lookUp) : lookUp;
      expect(run(source, [[99, -100]])).toEqual([99, 0]);
      for (const index of [100, -101]) expect(() => run(source, [[5, index]])).toThrow('outside an axis of extent 100');
    });

    test('after a product', () => {
      const nodes: NodeSpec[] = [['MatMul', 'x w', 'a'], ['Cast', 'a', 'i', { to: TYPE.int64 }], ['Gather', 'table i', 'y']]; // prettier-ignore
      const source = model(nodes, [1, 1], { table, w: { dims: [1, 1], values: [10] } });
      expect(run(source, [[9]])).toEqual([90]);
      expect(() => run(source, [[10]])).toThrow('Gather "y": index 100 is outside');
    });

    test('only in a branch that is taken', () => {
      const branch = (node: NodeSpec) => ({ graph: { nodes: [node], outputs: [node[2]] } });
      const branches = {
        then_branch: branch(['Gather', 'table x', 'a']),
        else_branch: branch(['Cast', 'x', 'b', { to: TYPE.float }]),
      };
      const source = model([['Less', 'x n', 'c'], ['If', 'c', 'y', branches]], [1], { table, n: list(200) }, TYPE.int64); // prettier-ignore
      expect(run(source, [[300]])).toEqual([300]);
      expect(() => run(source, [[150]])).toThrow('Gather "a": index 150');
    });
  });

  describe('in f16', () => {
    test('sums and epsilons keep their range', () => {
      const mean = model([['Tile', 'x n', 't'], ['ReduceMean', 't', 'y']], [1], { n: list(300000) }); // prettier-ignore
      expect(run(mean, [[0.5]], NARROWED)).toEqual([0.5]);
      const norm = model([['LayerNormalization', 'x g', 'y', { epsilon: { float: 1e-12 } }]], [1, 4], { g: scalar(1) });
      expect(run(norm, [[0, 0, 0, 0]], NARROWED)).toEqual([0, 0, 0, 0]);
    });

    test.for([{}, { SCORIA_DISABLE: 'fusion' }])('a spelled-out normalization takes outliers, with %o', (settings) => {
      const nodes: NodeSpec[] = [
        ['ReduceMean', 'x', 'm'],
        ['Sub', 'x m', 'd'],
        ['Mul', 'd d', 'q'],
        ['ReduceMean', 'q', 'v'],
        ['Add', 'v e', 'w'],
        ['Sqrt', 'w', 's'],
        ['Div', 'd s', 'y'],
      ];
      const source = model(nodes, [4], { e: scalar(1e-4, TYPE.float16) }, TYPE.float16);
      expect(run(source, [[800, -800, 800, -800]], { settings })).toEqual([1, -1, 1, -1]);
    });

    const product: NodeSpec = ['MatMul', 'x w', 'wide'];
    const w = { dims: [1, 2], values: [1, 1000] };

    test('an overflow names its operator', () => {
      const source = model([product, ['Softmax', 'wide', 'a'], ['Mul', 'a wide', 'y']], [1, 1], { w }); // prettier-ignore
      expect(run(source, [[1]], NARROWED)).toEqual([0, 1000]);
      const outcome = () => run(source, [[100]], { typeNarrowing: 'full', settings: { SCORIA_DISABLE: 'fusion' } });
      expect(outcome).toThrow(/at "wide" reaches 1.00e\+5, which overflows f16/);
    });

    test('an overflow does not pass for a zero', () => {
      const source = model([['Div', 'c x', 'y']], [2], { c: scalar(1000) });
      expect(() => run(source, [[10, 1e5]], NARROWED)).toThrow('the input x reaches 1.00e+5');
    });

    const small = scalar(2 ** -14);
    test.for<[string, NodeSpec[], number]>([
      ['a sigmoid', [['Mul', 'wide small', 'a'], ['Sub', 'a six', 'b'], ['Sigmoid', 'b', 'y']], 0.52],
      ['a clip', [['Mul', 'wide small', 'a'], ['Clip', 'a small eight', 'y']], 6.1],
      ['a comparison', [['Mul', 'wide small', 'a'], ['Less', 'a eight', 'b'], ['Cast', 'b', 'y', { to: TYPE.float }]], 1],
    ])('an overflow is found in any run, even if %s hides it', ([, tail, right]) => {
      const source = model([product, ...tail], [1, 1], { w, small, six: scalar(6), eight: scalar(8) });
      // A fused kernel, like the reference, carries f16 in f32, and so is simply right.
      expect(run(source, [[100]], NARROWED)[1]).toBeCloseTo(right, 1);
      if (device === 'reference') return;
      using loaded = loadModel(source, { ...NARROWED, device, settings: { SCORIA_DISABLE: 'fusion' } });
      for (let i = 0; i < 9; i++) loaded.runSync([[i]]);
      expect(() => loaded.runSync([[100]])).toThrow(/at "wide" reaches 1.00e\+5/);
      expect(loaded.runSync([[1]])).toHaveLength(1);
    }); // prettier-ignore

    test('one overflow in a large output is found', () => {
      const rows = 100_000;
      using loaded = loadModel(model([['MatMul', 'x w', 'y']], [rows, 1], { w }), { typeNarrowing: 'full', device });
      const x = new Float32Array(rows);
      loaded.runSync([x]);
      expect(() => loaded.runSync([x.with(54_321, -100)])).toThrow('reaches -1.00e+5');
    });

    test('a weight that overflows is found', () => {
      const large = { dims: [128, 64], values: range(128 * 64).map((i) => (i === 70 ? 1e5 : 0.01)) };
      const source = model([['MatMul', 'x large', 'a'], ['Sigmoid', 'a', 'y']], [1, 128], { large }); // prettier-ignore
      expect(() => run(source, [range(128).fill(1e-5)], NARROWED)).toThrow(/overflows f16|left the range of f16/);
    });

    test('a large weight that overflows is refused, even where no output would show it', () => {
      const large = { dims: [128, 64], values: range(128 * 64).map((i) => (i === 70 ? -1e5 : 0.01)) };
      const source = model([['MatMul', 'x large', 'a'], ['ArgMax', 'a', 'y', { axis: 1 }]], [1, 128], { large }); // prettier-ignore
      expect(() => run(source, [range(128).fill(0.01)], NARROWED)).toThrow(
        'has the weight -100000, which overflows f16',
      );
    });

    test('masks that add up past the range are no overflow', () => {
      const nodes: NodeSpec[] = [['Mul', 'z low', 'a'], ['Add', 'a a', 'b'], ['Add', 'b x', 'c'], ['Softmax', 'c', 'y']]; // prettier-ignore
      using loaded = loadModel(model(nodes, [4], { low: scalar(-3e38) }), { ...NARROWED, device });
      const searches = vi.spyOn(OverflowSearch.prototype, 'faultOf').mockClear();
      expect([...loaded.runSync([[1, 1, 1, 1], [0, 1, 0, 1]])[0].data]).toEqual([0.5, 0, 0.5, 0]); // prettier-ignore
      expect(searches).not.toHaveBeenCalled();
    });

    test('infinities that f32 has too are no error', () => {
      expect(run(model([['Log', 'x', 'y']], [2]), [[0, 1]], NARROWED)).toEqual([-Infinity, 0]);
    });
  });
});

test("an overflow that a division hides is found on another maker's layer too", () => {
  using isOwn = vi.spyOn(vulkan, 'usesOwnLayers', 'get').mockReturnValue(false);
  using loaded = loadModel(model([['Div', 'c x', 'y']], [2], { c: scalar(1000) }), { ...NARROWED, device: vulkan });
  for (let i = 1; i < 9; i++) expect(loaded.runSync([[10, i]])[0].data[0]).toBe(100);
  expect(() => loaded.runSync([[10, 1e5]])).toThrow('the input x reaches 1.00e+5');
  expect(isOwn).toHaveBeenCalled();
});

describe('data on the device is checked too', () => {
  test('for an index out of range', async () => {
    const table = { dims: [3], values: [5, 6, 7] };
    using loaded = loadModel(model([['Gather', 'table x', 'y']], [2], { table }, TYPE.int32), { device: vulkan });
    using indices = vulkan.array(Int32Array, [2, 0]);
    expect([...(await loaded.run([indices]))[0].data]).toEqual([7, 5]);
    await indices.write(Int32Array.of(1, 3));
    await expect(loaded.run([indices])).rejects.toThrow('index 3 is outside');
  });

  test("and a session needs only the model's own ports", async () => {
    using loaded = loadModel(model([['Neg', 'x', 'y']], [2]), { ...NARROWED, device: vulkan });
    const session = loaded.session();
    expect(session.workload.outputs.map(({ name }) => name)).toEqual(['y']);
    const [x, y] = [0, 1].map(() => vulkan.tensor({ element: 'f32', shape: [2] }));
    await x.write(Float32Array.of(1, -2));
    await session.prepare([x, y]).run();
    expect(await y.read()).toEqual(new Uint8Array(Float32Array.of(-1, 2).buffer));
    for (const tensor of [x, y]) tensor.dispose();
  });

  test('for an overflow, even where the output stays there', async () => {
    const source = model([['MatMul', 'x w', 'y']], [1, 1], { w: { dims: [1, 2], values: [1, 1000] } });
    using loaded = loadModel(source, { ...NARROWED, device: vulkan });
    using x = vulkan.array(Float32Array, [1e5]);
    await expect(loaded.runOnDevice([x])).rejects.toThrow('the input x reaches 1.00e+5');
  });
});

describe('an awaited run finds an overflow on other threads', () => {
  const SIDE = 3000;
  const table = new Float32Array(SIDE * SIDE).fill(2).fill(1e4, 5 * SIDE, 6 * SIDE);
  const lookUp = (length: number | string) =>
    encodeModel({
      inputs: { ids: { dims: [1, length], type: TYPE.int64 } },
      weights: { table: { dims: [SIDE, SIDE], values: table }, ten: scalar(10) },
      nodes: [['Gather', 'table ids', 'rows'], ['Mul', 'rows ten', 'y']],
      outputs: ['y'],
    }); // prettier-ignore

  test.for([2, 'n'])('with its weights from the shelf, for a length of %s', async (length) => {
    using loaded = await loadModelAsync(lookUp(length), { typeNarrowing: 'full', device: vulkan });
    expect(tensorValues((await loaded.run([[[1, 2]]]))[0])[0]).toBe(20);
    const [probes, sent] = [vi.spyOn(probeModel, 'probeModelOf').mockClear(), vi.spyOn(HelperThread.prototype, 'call').mockClear()];
    await expect(loaded.run([[[1, 5]]])).rejects.toThrow('MUL at "y" reaches 1.00e+5');
    expect(probes).not.toHaveBeenCalled();
    expect(JSON.stringify(sent.mock.lastCall).length).toBeLessThan(10_000);
  }); // prettier-ignore
});
