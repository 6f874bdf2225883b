/** What `loadModel` takes and gives: values, options, sources, targets and loading without blocking. */
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import koffi from 'koffi';
import { describe, expect, it, vi } from 'vitest';
import { bytesOf } from '../../src/base/byte-source.js';
import { encodeGraph } from '../../src/formats/convert/convert.js';
import { GraphBuilder } from '../../src/graph/index.js';
import { Device, FormatError, loadModel, loadModelAsync, Session, tensorOf } from '../../src/index.js';
import * as shelf from '../../src/runtime/loading/shelf.js';
import { encodeModel, TYPE } from '../formats/onnx/encode.js';
import { validatedDevice } from '../support/device.js';
import { tempFolder } from '../support/paths.js';
import { affineGraph } from './models.js';

const device = validatedDevice();

const toFloat = (type, dims = [2]) =>
  encodeModel({ inputs: { x: { dims, type } }, nodes: [['Cast', 'x', 'y', { to: TYPE.float }]], outputs: ['y'] });

const sumAndProduct = (dims) =>
  encodeModel({
    inputs: { a: { dims }, b: { dims } },
    nodes: [
      ['Add', 'a b', 'sum'],
      ['Mul', 'a b', 'length'],
    ],
    outputs: ['sum', 'length'],
  });

const scaled = (weight, dims = ['n', 20]) =>
  encodeModel({
    inputs: { x: { dims } },
    weights: { w: { dims: [20], ...weight } },
    nodes: [['Mul', 'x w', 'y']],
    outputs: ['y'],
  });

describe('the values of inputs', () => {
  const run = (type, input, dims?) => {
    using model = loadModel(toFloat(TYPE[type], dims), { device: 'reference' });
    return [...model.runSync([input])[0].data];
  };

  it.each([
    ['bool', [true, false], [1, 0]],
    ['int64', BigInt64Array.of(-1n, 5n), [-1, 5]],
    ['int64', [1n, 2], [1, 2]],
    ['int64', { type: 'int64', data: BigInt64Array.of(3n, 4n), dims: [2] }, [3, 4]],
    ['int8', Uint8Array.of(0, 127), [0, 127]],
    ['uint8', tensorOf('i8', [2], [200, 1]), [200, 1]],
  ])('are kept for %s', (type, input, values) => expect(run(type, input)).toEqual(values));

  it.each([
    ['int8', Uint8Array.of(0, 200), 'x: element 1 is 200, but int8 holds'],
    ['int8', tensorOf('i8', [2], [200, 1]), 'element 0 is 200'],
    ['uint8', Int8Array.of(-1, 0), 'element 0 is -1'],
    ['uint8', [256, 0], 'element 0 is 256'],
    ['int64', Uint32Array.of(3e9, 0), 'is 3000000000'],
    ['int64', [1.9, 0], 'is 1.9'],
    ['int64', [NaN, 0], 'is NaN'],
    ['float', [[1], [2]], 'but is f32[2,1]'],
  ])('are refused where %s would change them', (type, input, message) =>
    expect(() => run(type, input)).toThrow(message),
  );

  it('take their shape from a nested list, and a scalar from a number', () => {
    expect(
      run(
        'int32',
        [
          [1, 2, 3],
          [4, 5, 6],
        ],
        ['rows', 'columns'],
      ),
    ).toEqual([1, 2, 3, 4, 5, 6]);
    expect(run('int32', 7, [])).toEqual([7]);
    expect(() => tensorOf('i8', [1], [256])).toThrow('element 0 is 256');
  });

  it('must agree on a named extent', () => {
    using model = loadModel(sumAndProduct(['n']), { device: 'reference' });
    expect(() => model.runSync([[1, 2], [3]])).toThrow('the extent "n" is 2 in a, but 1 in b');
    expect(loadModel(sumAndProduct(['n']), { device: 'reference', inputShapes: { a: [3] } }).inputs[1].shape).toEqual([
      3,
    ]);
  });

  it('must be of the same type on the device', () => {
    using model = loadModel(toFloat(TYPE.int8), { device });
    expect(() => model.runSync([device.tensor({ element: 'i8', unsigned: true, shape: [2] })])).toThrow(
      'the tensor uint8[2]',
    );
    expect(() => model.runSync([device.array(Int16Array, 1)])).toThrow("a device's Int16Array(1)");
  });
});

it.each([
  [{ typeNarrowing: false }, "typeNarrowing must be one of 'none', 'full'"],
  [{ typeNarrowing: null }, 'not null'],
  [{ typeNarrowing: 'None' }, "not 'None'"],
  [{ typenarrowing: 'full' }, 'the nearest is typeNarrowing'],
  [{ profile: 'no' }, 'profile must be true or false'],
  [{ deviceOptions: { logLevel: 'loud' } }, 'logLevel must be one of'],
])('the options %o are refused', (options, message) =>
  expect(() => loadModel(affineGraph([1]), options)).toThrow(message),
);

describe.each([
  ['a device', device],
  ['the reference', 'reference'],
])('on %s', (_, where) => {
  const ones = (rows) => [new Float32Array(20 * rows).fill(1)];
  const twos = new Float32Array(20).fill(2);

  it('a model needs neither its files nor its buffer once it is loaded', async () => {
    const folder = tempFolder();
    writeFileSync(join(folder, 'model.onnx'), scaled({ external: { location: 'weights.bin' } }));
    writeFileSync(join(folder, 'weights.bin'), bytesOf(twos));
    const buffers = [scaled({ values: twos }), scaled({ values: twos }, [3, 20])];
    const models = [join(folder, 'model.onnx'), ...buffers].map((source) => loadModel(source, { device: where }));
    rmSync(join(folder, 'weights.bin'));
    writeFileSync(join(folder, 'model.onnx'), 'replaced');
    for (const buffer of buffers) buffer.fill(0);
    for (const model of models) expect(new Set(model.runSync(ones(3))[0].data)).toEqual(new Set([2]));
    expect(new Set((await models[0].run(ones(5)))[0].data)).toEqual(new Set([2]));
    for (const model of models) model.dispose();
  });

  it("outputs are chosen, read by name, and put into the caller's arrays", async () => {
    using model = loadModel(sumAndProduct([2]), { device: where });
    const inputs = { a: [1, 2], b: [3, 4] };
    const all = await model.run(inputs);
    expect([[...all.sum.data], [...all.get('length').data], all.length]).toEqual([[4, 6], [3, 8], 2]);
    const into = new Float32Array(3);
    const only = model.runSync(inputs, { outputs: ['length'], into: [into] });
    expect([only.length, only[0].data.buffer === into.buffer, [...into]]).toEqual([1, true, [3, 8, 0]]);
    expect(() => model.runSync(inputs, { into: { sum: new Int32Array(2) } })).toThrow('cannot go into a Int32Array(2)');
    expect(() => model.runSync(inputs, { outputs: ['nope'] })).toThrow('the model has no output nope');
  });
});

describe('a model on a device', () => {
  describe('of free extents', () => {
    const SIDE = 1024;
    const table = Float32Array.from({ length: SIDE * SIDE }, (_, at) => at);
    const lookUp = (weights) =>
      encodeModel({
        inputs: { ids: { dims: [1, 'n'], type: TYPE.int64 } },
        weights: { table: { dims: [SIDE, SIDE], ...weights } },
        nodes: [['Gather', 'table ids', 'rows']],
        outputs: ['rows'],
      });
    const rowsOf = (length) => Array.from({ length }, (_, at) => (at * 101) % SIDE);
    const firsts = ([{ data }]) =>
      Array.from(data)
        .filter((_, at) => at % SIDE === 0)
        .map((x) => Number(x) / SIDE);

    it.each(['inside', 'outside'])(
      'keeps weights from %s its file on a shelf, which only a new graph reads',
      async (where) => {
        const folder = tempFolder();
        const path = join(folder, 'model.onnx');
        writeFileSync(path, lookUp(where === 'inside' ? { values: table } : { external: { location: 'table.bin' } }));
        writeFileSync(join(folder, 'table.bin'), bytesOf(table));
        using model = await loadModelAsync(path, { device });
        rmSync(folder, { recursive: true });
        const { content, externals } = model['loaded'].specializer['subject'].origin;
        expect([content.filter(Boolean).length < 1000, externals.size]).toEqual([true, 0]);
        for (const length of [3, 40]) expect(firsts(await model.run([[rowsOf(length)]]))).toEqual(rowsOf(length));
        using read = vi.spyOn(shelf, 'readShelf');
        expect(firsts(model.runSync([[rowsOf(41)]]))).toEqual(rowsOf(41));
        expect(read).not.toHaveBeenCalled();
        expect(firsts(model.runSync([[rowsOf(70)]]))).toEqual(rowsOf(70));
        expect(read).toHaveBeenCalledTimes(1);
        using session = new Session(device, model.workload([[1, 2]]));
        expect(session.graphs).toHaveLength(1);
      },
    );

    it('keeps the weights of an unshaped VGF there too', async () => {
      const b = new GraphBuilder();
      const rows = b.constant('f32', [1, SIDE, SIDE], table);
      const file = encodeGraph(b.build(b.gather(rows, b.input('i32', [1, -1], 'ids'))));
      using model = loadModel(file, { device });
      file.fill(0);
      expect(JSON.stringify(model['loaded'].specializer['subject'].origin).length).toBeLessThan(100_000);
      for (const length of [3, 40, 41]) expect(firsts(await model.run([[rowsOf(length)]]))).toEqual(rowsOf(length));
      expect(firsts(model.runSync([[rowsOf(70)]]))).toEqual(rowsOf(70));
    });

    it('keeps them in memory where no file can be made', () => {
      const file = join(tempFolder(), 'file');
      writeFileSync(file, '');
      vi.stubEnv('SCORIA_HOME', join(file, 'home'));
      using model = loadModel(lookUp({ values: table }), { device });
      vi.unstubAllEnvs();
      expect(firsts(model.runSync([[rowsOf(3)]]))).toEqual(rowsOf(3));
    });
  });

  it('leaves outputs there', async () => {
    using model = loadModel(affineGraph([2]), { device });
    const [once] = await model.runOnDevice([[1, 2]]);
    const into = device.array(Float32Array, 2);
    expect(await model.run([once], { into: [into] })).toHaveLength(0);
    expect([...into.readSync()]).toEqual([7, 11]);
    await model.run([once], { into: [once] });
    expect([...(await once.readValues())]).toEqual([7, 11]);
  });

  it('lends large outputs from pinned memory, which is used again only once they are collected', async () => {
    setFlagsFromString('--expose-gc');
    const collect = runInNewContext('gc');
    const own = Device.open();
    const model = loadModel(affineGraph([1 << 17]), { device: own });
    const run = async (value, options?) => (await model.run([new Float32Array(1 << 17).fill(value)], options))[0].data;
    const kept = (await run(1)).subarray(5, 7);
    const moved = await new ReadableStream({ type: 'bytes', pull: async (to) => to.enqueue(await run(2)) })
      .getReader()
      .read();
    const addresses = new Set();
    for (let i = 0; i < 12; i++) {
      addresses.add(koffi.address(await run(10 + i)));
      collect();
      await nextTurn();
    }
    expect(addresses.size).toBeLessThan(7);
    const last = await run(3);
    const allocate = vi.spyOn(own.vk, 'allocateMemory');
    expect((await run(4, { into: [last] })).buffer).toBe(last.buffer);
    expect(allocate).not.toHaveBeenCalled();
    own.dispose();
    expect([kept[0], new Float32Array(moved.value.buffer)[9], last.at(-1)]).toEqual([3, 5, 9]);
  });

  it('takes its inputs at once, however many runs have to wait', async () => {
    using model = loadModel(affineGraph([1 << 16]), { device });
    const input = new Float32Array(1 << 16);
    const runs = Array.from({ length: 80 }, (_, i) => model.run([input.fill(i)]));
    expect((await Promise.all(runs)).map(([{ data }]) => data.at(-1))).toEqual(runs.map((_, i) => 2 * i + 1));
  });

  it('runs where no view of native memory is allowed, as under Electron', async () => {
    using view = vi.spyOn(koffi, 'view').mockImplementation(() => {
      throw new Error('External buffers are not allowed');
    });
    using model = loadModel(affineGraph([2]));
    expect([...(await model.run([[1, 2]]))[0].data]).toEqual([3, 5]);
    expect([...model.device.array(Int32Array, [4, 5]).readSync()]).toEqual([4, 5]);
    expect(view).not.toHaveBeenCalled();
  });

  it('refuses weights that cannot fit, without reading them', () => {
    const huge = { dims: [1 << 20, 1 << 20], external: { location: 'weights.bin' } };
    const readExternal = vi.fn();
    expect(() => loadModel(scaled(huge, [1]), { device, readExternal })).toThrow(
      /the weights take 4398046511104 bytes/,
    );
    expect(readExternal).not.toHaveBeenCalled();
  });
});

describe('loadModelAsync', () => {
  it('reports its stages, and calls back for external weights', async () => {
    const stages = [];
    const source = scaled({ external: { location: 'w' } }, [1, 20]);
    const readExternal = () => bytesOf(new Float32Array(20).fill(3));
    using model = await loadModelAsync(source, { readExternal, onProgress: ({ stage }) => stages.push(stage) });
    expect(stages).toEqual(['opening', 'reading', 'compiling', 'ready']);
    expect((await model.run([new Float32Array(20).fill(2)]))[0].data[19]).toBe(6);
  });

  it('keeps the checks of a model, and the class of its errors', async () => {
    const g = new GraphBuilder();
    const graph = g.build(g.gather(g.constant('f32', [1, 3, 1], [5, 6, 7]), g.input('i32', [1, 1])));
    using model = await loadModelAsync(graph, { device });
    await expect(model.run([[3]])).rejects.toThrow('index 3 is outside an axis of extent 3');
    await expect(loadModelAsync(new Uint8Array(40), { device })).rejects.toThrow(FormatError);
  });

  it('stops when it is aborted', async () => {
    const controller = new AbortController();
    const onProgress = ({ stage }) => stage === 'compiling' && controller.abort(new Error('enough'));
    const own = Device.open();
    await expect(
      loadModelAsync(affineGraph([3]), { device: own, signal: controller.signal, onProgress }),
    ).rejects.toThrow('enough');
    // The pipeline is still being compiled.
    own.dispose();
  });

  it('leaves the event loop running while the reference works', async () => {
    using model = loadModel(affineGraph([1 << 20]), { device: 'reference' });
    const order = [];
    const run = model.run([new Float32Array(1 << 20).fill(4)]).then(([{ data }]) => order.push(data.at(-1)));
    order.push(await nextTurn('turn'));
    await run;
    expect(order).toEqual(['turn', 9]);
  });
});
