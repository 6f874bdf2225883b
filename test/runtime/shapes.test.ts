/** Models whose shapes change from run to run, and state that stays on the device. */
import { describe, expect, it, vi } from 'vitest';
import { GraphBuilder } from '../../src/graph/index.js';
import { DYNAMIC, loadModel } from '../../src/index.js';
import { Converter } from '../../src/runtime/loading/converter.js';
import { encodeModel, TYPE } from '../formats/onnx/encode.js';
import { validatedDevice } from '../support/device.js';
import { affineGraph } from './models.js';

const device = validatedDevice();

const waves = (count, phase = 0) => Float32Array.from({ length: count }, (_, i) => Math.sin(i * 1.7 + phase));
const compiles = () => vi.spyOn(device.vk, 'createShaderModule');

function expectClose(actual, expected) {
  expect(actual.shape).toEqual(expected.shape);
  const error = actual.data.reduce((most, value, i) => Math.max(most, Math.abs(value - expected.data[i])), 0);
  expect(error).toBeLessThan(1e-5);
}

/** One layer of attention over a cache, which also gives the mean of its values. */
const DECODER = encodeModel({
  inputs: {
    ids: { dims: ['batch', 'new'], type: TYPE.int64 },
    mask: { dims: ['batch', 'total'] },
    'past_key_values.0.key': { dims: ['batch', 'past', 4] },
  },
  weights: { table: { dims: [10, 4], values: waves(40) } },
  nodes: [
    ['Gather', 'table ids', 'x'],
    ['Concat', 'past_key_values.0.key x', 'present.0.key', { axis: 1 }],
    ['Transpose', 'present.0.key', 'keys', { perm: [0, 2, 1] }],
    ['MatMul', 'x keys', 'scores'],
    ['Add', 'scores mask', 'masked'],
    ['Softmax', 'masked', 'shares', { axis: -1 }],
    ['MatMul', 'shares present.0.key', 'y'],
  ],
  outputs: ['y', 'present.0.key'],
});

describe('shapes that change', () => {
  it('share one graph, with the results and the errors of their own', async () => {
    using model = loadModel(DECODER, { device });
    using reference = loadModel(DECODER, { device: 'reference' });
    using compiled = compiles();
    const inputsFor = (length, id = 3) => [
      [Array.from({ length }, (_, i) => (i * id) % 10)],
      { data: waves(2 * length + 1), dims: [1, 2 * length + 1] },
      { data: waves(4 * length + 4, 1), dims: [1, length + 1, 4] },
    ];
    const lengths = [2, 3, 9, 20, 4];
    const results = await Promise.all(lengths.map((length) => model.run(inputsFor(length))));
    lengths.forEach((length, at) =>
      reference.runSync(inputsFor(length)).forEach((right, i) => expectClose(results[at][i], right)),
    );
    expect(compiled).toHaveBeenCalledTimes(2);
    await expect(model.run(inputsFor(5).with(0, [[1, 2, 10, 4, 5]]))).rejects.toThrow('index 10 is outside');
  });

  it('are bit-exact in an int8 image model, on the host and on the device', async () => {
    const g = new GraphBuilder();
    const filter = g.constant(
      'i8',
      [4, 3, 3, 4],
      waves(144).map((x) => Math.round(99 * x)),
    );
    const convolve = (x) =>
      g.conv2d(x, filter, g.constant('i32', [4], [1, 2, 3, 4]), { pad: [1, 1, 1, 1], inputZp: -7 });
    const graph = g.build(convolve(g.rescale(convolve(g.input('i8', [1, DYNAMIC, DYNAMIC, 4])), 'i8', 0.002)));
    using model = loadModel(graph, { device });
    using exact = loadModel(graph, { device: 'reference' });
    using compiled = compiles();
    for (const [height, width] of [
      [4, 4],
      [130, 131],
      [141, 150],
    ]) {
      const input = { data: Int8Array.from(waves(4 * height * width), (x) => 120 * x), shape: [1, height, width, 4] };
      const [{ bytes }] = exact.runSync([input]);
      expect(Buffer.compare((await model.run([input]))[0].bytes, bytes)).toBe(0);
      using tensor = device.tensor({ element: 'i8', shape: input.shape });
      tensor.write(input.data);
      using result = (await model.runOnDevice([tensor]))[0];
      expect(Buffer.compare(await result.read(), bytes)).toBe(0);
    }
    expect(compiled).toHaveBeenCalledTimes(2);
  });

  it.each([
    ['are converted only at the ends of their range', [['Identity', 'n', 'factor']], 2],
    ['are each converted where the model treats one specially', [['Equal', 'n special', 'factor']], 19],
    [
      'are each converted where the model takes a remainder',
      [
        ['Mod', 'n special', 'rest'],
        ['Cast', 'rest', 'factor', { to: TYPE.bool }],
      ],
      19,
    ],
  ])('of a text %s', (_, nodes, conversions) => {
    const source = encodeModel({
      inputs: { ids: { dims: [1, 'n'], type: TYPE.int64 } },
      weights: { table: { dims: [10], values: waves(10) }, special: { dims: [1], type: TYPE.int64, values: [13] } },
      nodes: [
        ['Shape', 'ids', 'n', { start: 1 }],
        ...nodes,
        ['Cast', 'factor', 'whole', { to: TYPE.int32 }],
        ['Gather', 'table ids', 'x'],
        ['ReduceMax', 'x', 'top'],
        ['Cast', 'ids', 'small', { to: TYPE.int32 }],
        ['Add', 'small whole', 'y'],
      ],
      outputs: ['y', 'top'],
    });
    using model = loadModel(source, { device });
    using reference = loadModel(source, { device: 'reference' });
    using converted = vi.spyOn(Converter.prototype, 'convert');
    const texts = Array.from({ length: 19 }, (_, i) => [[Array.from({ length: 3 + i }, (_, k) => (k * 3) % 10)]]);
    const results = texts.map((text) => model.runSync(text));
    expect(converted).toHaveBeenCalledTimes(conversions);
    expect(results).toEqual(texts.map((text) => reference.runSync(text)));
    expect(() => model.runSync([[Array(25).fill(1).with(24, 10)]])).toThrow('index 10 is outside');
  });

  it('are evicted by bytes, the least recently used first', () => {
    using model = loadModel(affineGraph([DYNAMIC]), { device, exactShapes: true, specializationBytes: 20 << 20 });
    const [first, second] = [1, 2].map((length) => model.session([[length]]));
    model.runSync([[1]]);
    model.runSync([[1, 2, 3]]);
    expect([first.disposed, second.disposed]).toEqual([false, true]);
    expect([...model.runSync([[1, 2]])[0].data]).toEqual([3, 5]);
  });

  it('finish a run whose model is disposed while it waits, and drop one that is aborted', async () => {
    const model = loadModel(affineGraph([DYNAMIC]), { device });
    const [input, controller] = [Float32Array.of(1, 2), new AbortController()];
    const [run, dropped] = [model.run([input]), model.run([input], { signal: controller.signal })];
    input.fill(0);
    model.dispose();
    controller.abort(new Error('enough'));
    await expect(dropped).rejects.toThrow('enough');
    expect([...(await run)[0].data]).toEqual([3, 5]);
  });
});

describe('state', () => {
  it('keeps a growing cache on the device, where a token converts and compiles nothing', async () => {
    using model = loadModel(DECODER, { device });
    using reference = loadModel(DECODER, { device: 'reference' });
    const [state, expected] = [model.createState(), reference.createState()];
    using compiled = compiles();
    using converted = vi.spyOn(Converter.prototype, 'convert');
    const step = (length, given = {}) => {
      const inputs = { ids: [[length % 10]], mask: [waves(length + 1)], ...given };
      const before = converted.mock.calls.length;
      const outputs = model.runSync(inputs, { state });
      const conversions = converted.mock.calls.length - before;
      expect(outputs).toHaveLength(1);
      expectClose(outputs.y, reference.runSync(inputs, { state: expected }).y);
      return conversions;
    };
    step(2, { 'past_key_values.0.key': { data: waves(8), dims: [1, 2, 4] } });
    const conversions = Array.from({ length: 260 }, (_, i) => step(3 + i)).reduce((a, b) => a + b);
    expect([conversions, compiled.mock.calls.length]).toEqual([2, 3]);
    expectClose(await state.read('past_key_values.0.key'), await expected.read('past_key_values.0.key'));

    const wrong = { ids: [[10]], mask: [waves(264)] };
    await expect(model.run(wrong, { state })).rejects.toThrow('index 10');
    expect(state.shapeOf('past_key_values.0.key')).toEqual([1, 263, 4]);
  });

  it('of attention with one head shares a graph from its first token, and keeps no commands of earlier states', () => {
    const cache = { dims: [1, 1, 'past', 16] };
    const source = encodeModel({
      inputs: { x: { dims: [1, 1, 48] }, past_key: cache, past_value: cache },
      weights: { one: { dims: [1], type: TYPE.int32, values: [1] } },
      nodes: [
        ['Shape', 'past_key', 'length', { start: 2, end: 3 }],
        ['Cast', 'length', 'last', { to: TYPE.int32 }],
        ['Add', 'last one', 'total'],
        [
          'com.microsoft.GroupQueryAttention',
          'x   past_key past_value last total',
          'y present_key present_value',
          { num_heads: 1, kv_num_heads: 1 },
        ],
      ],
      outputs: ['y', 'present_key', 'present_value'],
    });
    using model = loadModel(source, { device });
    using compiled = compiles();
    using recorded = vi.spyOn(device.vk, 'allocateCommandBuffers');
    using freed = vi.spyOn(device.vk, 'freeCommandBuffers');
    const held = [1, 2, 3].map(() => {
      using state = model.createState();
      for (let token = 0; token < 20; token++) model.runSync([waves(48, token)], { state });
      return recorded.mock.calls.length - freed.mock.calls.length;
    });
    // Extents of 0 and 1 are never padded.
    expect(compiled).toHaveBeenCalledTimes(3);
    expect(held[2]).toBe(held[1]);
  });

  it.each([
    ['a device', device],
    ['the reference', 'reference'],
  ])('of fixed shape starts as zeros on %s', async (_, where) => {
    const sum = encodeModel({
      inputs: { x: { dims: [2] }, total: { dims: [2] } },
      nodes: [['Add', 'x total', 'next']],
      outputs: ['next'],
    });
    using model = loadModel(sum, { device: where });
    const [a, b] = [1, 2].map(() => model.createState({ total: 'next' }));
    const input = Float32Array.of(1, 10);
    const runs = [a, b, a, a].map((state) => model.run([input], { state, outputs: ['next'] }));
    input.fill(0);
    expect((await Promise.all(runs)).map(({ next }) => [...next.data])).toEqual([
      [1, 10],
      [1, 10],
      [2, 20],
      [3, 30],
    ]);
    a.reset();
    model.runSync([[5, 6]], { state: a });
    expect([...(await a.read('total')).data]).toEqual([5, 6]);
    expect(() => model.createState()).toThrow('no input is named as a cache is');
  });
});
