import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tensorOf, tensorValues } from '../../../src/base/elements.js';
import { LimitError, UnsupportedError } from '../../../src/base/errors.js';
import { range } from '../../../src/base/math.js';
import { narrowTypes } from '../../../src/formats/convert/narrow.js';
import { importOnnx, ONNX_OPERATORS } from '../../../src/formats/onnx/index.js';
import type { Graph } from '../../../src/graph/ir.js';
import { externalReader } from '../../../src/host/external.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { repoPath, tempFolder } from '../../support/paths.js';
import { runScoria } from '../../support/process.js';
import { encodeModel, type GraphSpec, message, type NodeSpec, TYPE } from './encode.js';
import { CLASSIFIER, list, QUANTIZED, scalar, UPSCALER } from './models.js';

const load = (spec: GraphSpec, ...shapes: number[][]) =>
  importOnnx(encodeModel(spec), { inputShapes: new Map(shapes.entries()) });
const operators = ({ nodes }: Graph) => nodes.map(({ op }) => op).join(' ');
const run = (graph: Graph, ...inputs: number[][]) => {
  const tensors = graph.inputs.map(({ type }, index) => tensorOf(type.element, type.shape, inputs[index]));
  return evaluateGraph(graph, tensors).map((output) => [...tensorValues(output)]);
};

describe('lowering', () => {
  test('transposes once, and folds batch norms and shapes', () => {
    expect(operators(load(CLASSIFIER, [2, 3, 16, 16]))).toBe(
      'TRANSPOSE CONV2D CLAMP DEPTHWISE_CONV2D TANH ADD MAX_POOL2D AVG_POOL2D CONV2D RESHAPE',
    );
  });

  test('keeps the order of axes at the interface', () => {
    const graph = load(UPSCALER, [1, 3, 1, 2]);
    expect(graph.outputs).toMatchObject([{ name: 'high', type: { shape: [1, 3, 2, 4] } }]);
    expect(run(graph, [1, 2, 3, 4, 5, 6])[0].slice(0, 12)).toEqual([1, 1, 2, 2, 1, 1, 2, 2, 3, 3, 4, 4]);
  });

  test('computes a QDQ convolution in integers', () => {
    const { nodes } = load(QUANTIZED);
    const at = nodes.findIndex(({ op }) => op === 'CONV2D');
    expect(nodes[at].inputs.map(({ type }) => type.element)).toEqual(['i8', 'i8', 'i32']);
    expect(nodes.slice(at + 1, at + 3).map(({ op }) => op)).toEqual(['RESCALE', 'CLAMP']);
  });

  test('quantizes as a true division would, at ties and beside them', () => {
    const step = Math.fround(5 / 255);
    const values = range(254).flatMap((i) =>
      [-1, 0, 1].map((ulp) => Math.fround((i - 126.5) * step * (1 + ulp / 2 ** 23))),
    );
    const graph = load({
      inputs: { x: { dims: [values.length] } },
      weights: { step: scalar(step), zero: scalar(0, TYPE.int8) },
      nodes: [['QuantizeLinear', 'x step zero', 'y']],
      outputs: ['y'],
    });
    const toEven = (x: number) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x)) + 0;
    expect(run(graph, values)[0]).toEqual(values.map((value) => toEven(Math.fround(value / step))));
  });

  test('moves the scales of queries and keys past their product', () => {
    const graph = load({
      inputs: { q: { dims: [1, 1, 2] }, k: { dims: [1, 2, 1] } },
      weights: { half: scalar(0.5) },
      nodes: [
        ['Mul', 'q half', 'a'],
        ['Mul', 'k half', 'b'],
        ['MatMul', 'a b', 'y'],
      ],
      outputs: ['y'],
    });
    expect([operators(graph), run(graph, [1, 2], [4, 8])]).toEqual(['MATMUL MUL', [[5]]]);
  });

  test('an attention mask survives narrowing', () => {
    const graph = load({
      inputs: { hidden: { dims: [2] } },
      weights: { lowest: scalar(-3.4e38) },
      nodes: [
        ['Mul', 'hidden lowest', 'bias'],
        ['Softmax', 'bias', 'y'],
      ],
      outputs: ['y'],
    });
    expect(run(narrowTypes(graph, 'full') as Graph, [0, 1])).toEqual([[1, 0]]);
  });

  test('selects between the branches of an If', () => {
    const branch = (op: string) => ({ graph: { nodes: [[op, 'x', op]] as NodeSpec[], outputs: [op] } });
    const graph = load({
      inputs: { x: { dims: [2] }, flag: { dims: [], type: TYPE.bool } },
      nodes: [['If', 'flag', 'y', { then_branch: branch('Neg'), else_branch: branch('Abs') }]],
      outputs: ['y'],
    });
    expect([1, 0].map((flag) => run(graph, [-1, 2], [flag])[0])).toEqual([[1, -2], [1, 2]]); // prettier-ignore
  });

  test('reads weights at any alignment from a Buffer', () => {
    const graph = importOnnx(Buffer.from(encodeModel(UPSCALER)), { inputShapes: new Map([['low', [1, 3, 1, 1]]]) });
    expect(run(graph, [1, 2, 3])).toEqual([[1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3]]);
  });
});

describe('refusals', () => {
  test('lists all that is missing at once', () => {
    const nodes: NodeSpec[] = [
      ['Unique', 'x', 'a'],
      ['Det', 'a', 'b'],
      ['Det', 'b', 'c'],
      ['Cast', 'x', 'd', { to: TYPE.string }],
      ['Reshape', 'x shape', 'e'],
    ];
    const inputs = { x: { dims: [4] }, shape: { dims: [2], type: TYPE.int64 } };
    const attempt = () => load({ inputs, nodes, outputs: ['c', 'd', 'e'] });
    expect(attempt).toThrow(UnsupportedError);
    expect(attempt).toThrow(
      /operators: Det \(2 nodes\), Unique; Cast "d": .* string; Reshape "e": input 1 must be a const/,
    );
  });

  test('asks for free extents, and checks the given ones', () => {
    expect(() => load(CLASSIFIER)).toThrow('--input-shape image=1x3x16x16');
    expect(() => load(CLASSIFIER, [1, 16, 16, 3])).toThrow('"image" [batch,3,16,16] cannot take the shape [1,16,16,3]');
  });

  test.for<[string, GraphSpec]>([
    [
      'a table',
      { weights: { a: scalar(0), b: scalar(2e9), c: scalar(1) }, nodes: [['Range', 'a b c', 'y']], outputs: ['y'] },
    ],
    ['a tensor', { weights: { a: list(1e6, 1e6) }, nodes: [['ConstantOfShape', 'a', 'y']], outputs: ['y'] }],
    [
      'nesting',
      range(40).reduce<GraphSpec>(
        (graph) => ({ nodes: [['If', 'c', 'y', { then_branch: { graph } }]], outputs: ['y'] }),
        UPSCALER,
      ),
    ],
  ])('stops at the limit on %s', ([, spec]) => {
    expect(() => load(spec)).toThrow(LimitError);
  });
});

test('a file of endless small fields is refused', () => {
  const names = Buffer.alloc(12e6, Buffer.of(0x0a, 0));
  expect(() => importOnnx(message([[7, message([[1, names]])]]))).toThrow(LimitError);
});

describe('external data', () => {
  const root = tempFolder();
  const folder = join(root, 'model');
  const weights = new Uint8Array(Float32Array.of(9, 10, 20).buffer);
  mkdirSync(join(folder, 'data'), { recursive: true });
  for (const path of ['secret.bin', 'model/data/w.bin']) writeFileSync(join(root, path), weights);
  symlinkSync(join(root, 'secret.bin'), join(folder, 'link.bin'));
  symlinkSync(root, join(folder, 'parent'));

  const path = join(folder, 'model.onnx');
  const open = (location: string, offset = '4') => {
    const w = { dims: [2], external: { location, offset } };
    const bytes = encodeModel({
      inputs: { x: { dims: [2] } },
      weights: { w },
      nodes: [['Add', 'x w', 'y']],
      outputs: ['y'],
    });
    writeFileSync(path, bytes);
    return importOnnx(bytes, { readExternal: externalReader(path) });
  };

  test('is read from beside the model', () => {
    expect(run(open('data/w.bin'), [1, 2])).toEqual([[11, 22]]);
  });

  test.for(['../secret.bin', 'data/../../secret.bin', join(root, 'secret.bin'), 'link.bin', 'parent/secret.bin'])(
    'cannot come from %s',
    (location) => expect(() => open(location)).toThrow("outside the model's folder"),
  );

  test('must be a file that holds the tensor', () => {
    expect(() => open('data/w.bin', '8')).toThrow('truncated');
    expect(() => open('data')).toThrow('not a regular file');
    expect(() => open('absent.bin')).toThrow(/absent.bin: no such file/);
  });

  test('may be shared by tensors, but not read over and over', () => {
    const total = (step: number) => {
      const entries = range(9).map(
        (i) => [`w${i}`, { dims: [100], external: { location: 'w', offset: `${i * step}` } }] as const,
      );
      const nodes: NodeSpec[] = [['Sum', entries.map(([name]) => name).join(' '), 'y']];
      const readExternal = () => new Uint8Array(new Float32Array(100).fill(1).buffer);
      return run(
        importOnnx(encodeModel({ weights: Object.fromEntries(entries), nodes, outputs: ['y'] }), { readExternal }),
      )[0][0];
    };
    expect(total(0)).toBe(9);
    expect(() => total(4)).toThrow(LimitError);
  });

  test('is converted, and never written over', () => {
    open('data/w.bin');
    expect(runScoria(['convert', '-i', path, '-o', join(root, 'model.vgf')]).status).toBe(0);
    expect(runScoria(['convert', '-i', path, '-o', join(folder, 'data/w.bin')]).stderr).toMatch(
      'would replace the input',
    );
    expect(new Uint8Array(readFileSync(join(folder, 'data/w.bin')))).toEqual(weights);
  });
});

test('the manual lists exactly the operators that import', () => {
  const [, table] = /## Operators\n([^]*?)\n## /.exec(readFileSync(repoPath('docs/onnx.md'), 'utf8'))!;
  const domainOf = (row: string) => (row.startsWith('| com.microsoft') ? 'com.microsoft.' : '');
  const rows = table.split('\n').filter((line) => line.startsWith('|'));
  expect(rows.flatMap((row) => row.match(/(?<=`)\w+(?=`)/g)?.map((name) => domainOf(row) + name) ?? []).sort()).toEqual(
    ONNX_OPERATORS,
  );
});
