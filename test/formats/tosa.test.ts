import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeElements } from '../../src/base/elements.js';
import { convertModel } from '../../src/formats/convert/index.js';
import { type Fields, writeFlatBuffer } from '../../src/formats/flatbuffer/writer.js';
import { readTosa, writeTosa } from '../../src/formats/tosa/index.js';
import { OPS } from '../../src/formats/tosa/schema.js';
import { encodeVgf } from '../../src/formats/vgf/index.js';
import { GraphBuilder } from '../../src/graph/builder.js';
import type { Graph } from '../../src/graph/ir.js';
import { alternatingModel, everyOperator, quantizedModel, withShaders } from './convert/models.js';
import { graphCase } from '../compiler/numerics/random-graphs.js';
import { describeExtra } from '../support/extras.js';
import { fuzzBytes } from '../support/fuzz.js';
import { sharedPath } from '../support/paths.js';

const FP32 = 7;

/** A file of `[op, input, output]` operators over `f32[2]` tensors, from `a` to `c`. */
function tosaFile(version: readonly number[], operators: readonly (readonly [string, string, string])[], type = FP32) {
  const block: Fields = [
    'main',
    {
      tables: operators.map(([op, input, output]) => [
        { u32: OPS.indexOf(op) },
        undefined,
        undefined,
        { strings: [input] },
        { strings: [output] },
      ]),
    },
    { tables: ['a', 'b', 'c'].map((name) => [name, { scalars: Int32Array.of(2) }, { u32: type }]) },
    { strings: ['a'] },
    { strings: ['c'] },
  ];
  const stamp = [...version.map((part) => ({ u32: part })), { u8: 1 }];
  return writeFlatBuffer([{ table: stamp }, { tables: [['main', { tables: [block] }]] }], 'TOSA');
}

test('every operator survives writing and reading', () => {
  const graph = everyOperator(8);
  // The file names every tensor, and the graph none.
  const encode = (each: Graph) => encodeVgf(convertModel(writeTosa(each)));
  expect(Buffer.compare(encode(readTosa(writeTosa(graph))), encode(graph))).toBe(0);
  expect(Buffer.compare(encodeVgf(convertModel(graph)), encode(graph))).toBe(0);
});

test('packed types keep their values', () => {
  const g = new GraphBuilder();
  const values = { i4: [-7, 7, -1], i48: [-(2 ** 47), 2 ** 47 - 1, -1], bool: [1, 0, 1] };
  const constants = (['i4', 'i48', 'bool'] as const).map((element) => g.constant(element, [3], values[element]));
  const { outputs } = readTosa(writeTosa(g.build(...constants)));
  const decoded = outputs.map(({ type, constant }) => [...decodeElements(type.element, constant!.read())]);
  expect(decoded).toEqual(Object.values(values));
});

test('a 1.1 draft with operators out of order is read', () => {
  const file = tosaFile(
    [1, 1, 0],
    [
      ['EXP', 'b', 'c'],
      ['ABS', 'a', 'b'],
    ],
  );
  expect(readTosa(file).nodes.map(({ op }) => op)).toEqual(['ABS', 'EXP']);
});

test.for([
  [tosaFile([0, 80, 0], []), /TOSA 0.80.0.*export the model again/],
  [tosaFile([2, 0, 0], []), /TOSA 2.0.0/],
  [
    tosaFile([1, 1, 0], [['ROW_GATHER', 'a', 'c']]),
    /ROW_GATHER at operator 0 \(c\): this is not an operator of TOSA 1.0/,
  ],
  [tosaFile([1, 1, 0], [], 15), /tensor a has the type FP4E2M1/],
  [tosaFile([1, 0, 0], [['VARIABLE_READ', 'a', 'c']]), /no variables; export the state/],
  [
    tosaFile(
      [1, 0, 0],
      [
        ['ABS', 'b', 'c'],
        ['ABS', 'c', 'b'],
      ],
    ),
    /depends on its own result/,
  ],
  [tosaFile([1, 0, 0], [['ABS', 'b', 'c']]), /b is used, but nothing before it defines it/],
  [tosaFile([1, 0, 0], [['ABS', 'z', 'c']]), /"z", but does not declare it/],
  [tosaFile([1, 0, 0], [['ABS', 'z\n'.repeat(9000), 'c']]), /^[^\n]{2001}$/],
  [withShaders(alternatingModel()), /cannot hold the custom operator "negate"/],
] as const)('refusal %#', ([file, message]) => {
  expect(() => readTosa(file)).toThrow(message);
});

test('a graph of 12,000 operators in a chain needs no deep stack', () => {
  const g = new GraphBuilder();
  let x = g.input('f32', [2]);
  for (let i = 0; i < 12_000; i++) x = g.unary('ABS', x);
  const graph = g.build(x);
  expect(readTosa(writeTosa({ ...graph, nodes: graph.nodes.toReversed() })).nodes).toHaveLength(12_000);
});

describeExtra('shared', 'real files', () => {
  const shared = (name: string) => readFileSync(sharedPath('models/tosa', name));

  test('the release version of 1.0 is read', () => {
    expect(readTosa(shared('simple_maxpool2d.tosa')).nodes.map(({ op }) => op)).toEqual(['MAX_POOL2D']);
  });

  test.for([
    ['lstm-while-loop.tosa', /WHILE_LOOP at operator \d+ .*unroll loops/],
    ['version-0.80.tosa', /TOSA 0.80.1.*export the model again for TOSA 1.0/],
  ] as const)('%s is refused', ([name, message]) => {
    expect(() => convertModel(shared(name))).toThrow(message);
  });
});

test('a damaged file gives a VGF or a clear error', () => {
  const graphs = [quantizedModel(), ...[1, 2, 3, 4, 5, 6].map((seed) => graphCase(seed).graph)];
  const corpus = [withShaders(alternatingModel()), ...graphs.map(writeTosa)];
  const counts = fuzzBytes(corpus, (file) => encodeVgf(convertModel(file)), { runs: 700 });
  expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(10);
});
