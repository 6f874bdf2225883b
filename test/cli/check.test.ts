import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tensorOf, tensorValues } from '../../src/base/elements.js';
import { findCaptures, parseDescription, readCapture } from '../../src/cli/check/capture.js';
import { compareTensors } from '../../src/cli/check/compare.js';
import { Search } from '../../src/cli/check/search.js';
import { GraphBuilder } from '../../src/graph/builder.js';
import type { Node, Value } from '../../src/graph/ir.js';
import { evaluateGraph, evaluateNode } from '../../src/graph/reference/evaluate.js';
import { describeExtra } from '../support/extras.js';
import { fuzzText } from '../support/fuzz.js';
import { repoPath, sharedPath } from '../support/paths.js';
import { peer } from '../support/peers.js';
import { CLI, runOk } from '../support/process.js';
import { compileC } from '../support/vulkan.js';
import { workspace } from './fixtures.js';

const { path, scoria, report, floats } = workspace();

/** The layer's compiler, but with SIGMOID's kernel for TANH. */
const planted = { SCORIA_COMPILER: path('planted.js') };
const bundle = readFileSync(repoPath('build/compiler.js'), 'utf8');
const [, sigmoid] = /\bSIGMOID: (rule\d*\(sigmoid\d*\))/.exec(bundle)!;
writeFileSync(planted.SCORIA_COMPILER, bundle.replace(/\bTANH: rule\d*\(tanh\d*\)/, `TANH: ${sigmoid}`));

test('a sound device agrees, operator by operator', () => {
  expect(report('check classifier.onnx -i input.npy --every-operator')).toMatchObject({
    agrees: true,
    graphs: [{ operators: 10 }],
  });
});

test('a wrong kernel is named', () => {
  const { status, stdout } = scoria('check classifier.onnx -i photo.jpg', planted);
  expect([status, stdout]).toEqual([
    1,
    expect.stringMatching(/first operator that diverges is TANH at e .*wrong on its own/s),
  ]);
});

test("a capture holds the application's graph and inputs", () => {
  expect(
    scoria(`launch --capture own -- ${process.execPath} ${CLI} run classifier.onnx -i input.npy -o out`).status,
  ).toBe(0);
  const [folder] = findCaptures(path('own'));
  const { graph, inputs } = readCapture(folder);
  expect([...tensorValues(inputs[0]!)]).toEqual(floats('input.npy'));
  const expected = floats('out/output_0.npy').map((value) => expect.closeTo(value, 4));
  expect([...tensorValues(evaluateGraph(graph, [inputs[0]!])[0])]).toEqual(expected);

  const description = readFileSync(join(folder, 'capture.json'), 'utf8');
  expect(fuzzText([description], parseDescription, { runs: 200 }).refused).toBeGreaterThan(20);
  truncateSync(join(folder, 'tensor-0-0-0.bin'), 10);
  expect(() => readCapture(folder)).toThrow('its 10 bytes do not hold f32[1,3,16,16]');
});

describeExtra('shared', 'an unmodified application', () => {
  test('the wrong kernel is named from a capture of graphrun', async () => {
    const cases = [sharedPath('probe/cases.py'), 'elementwise-fp32', path('case'), '--small', '--no-expected'];
    runOk((await peer('arm')).python, ['-B', ...cases]);
    expect(
      scoria(`launch --capture captures -- ${compileC([sharedPath('probe/graphrun.c')])} case`, planted).status,
    ).toBe(0);
    expect(report('check captures', planted, 1).graphs).toMatchObject([
      { sampledInputs: 0, divergence: { operator: 'TANH', position: 13, cause: 'alone' } },
    ]);
  });
});

describe('the search', () => {
  const builder = new GraphBuilder();
  let x = builder.input('i32', [4]);
  for (let i = 1; i <= 40; i++) x = builder.add(x, builder.scalar(i, x));
  const graph = builder.build(x);
  const isAt = (position: number) => (node: Node) => node.outputs[0] === graph.nodes[position].outputs[0];

  /** A device that subtracts where `isWrong` says. */
  function search(isWrong: (node: Node, nodes: readonly Node[]) => boolean) {
    const found = new Search(graph, [tensorOf('i32', [4], [1, 2, 3, 4])], {
      progress: { show() {} },
      run(part, inputs) {
        const nodes = part.nodes.map((node) => (isWrong(node, part.nodes) ? ({ ...node, op: 'SUB' } as Node) : node));
        return { outputs: evaluateGraph({ ...part, nodes }, inputs), kernels: [] };
      },
    });
    return found.firstDivergence(found.compareOutputs()[0].differing > 0);
  }
  const fusedAt = (position: number) => (node: Node) =>
    isAt(position)(node) && node.inputs[0] === graph.nodes[position].inputs[0];

  test.for([0, 11, 12, 39])('finds a lone fault at %i', (position) => {
    expect(search(isAt(position))).toMatchObject({ position, cause: 'alone' });
  });

  test.for([1, 20, 39])('finds a fault at %i that needs the operator before it', (position) => {
    expect(search(fusedAt(position))).toMatchObject({ position, cause: 'together' });
  });

  test('names the earlier of two', () => {
    expect(search((node) => fusedAt(7)(node) || isAt(30)(node))).toMatchObject({ position: 7 });
    expect(search(() => false)).toBeUndefined();
  });
});

test('an overflow of f16 between kernels is blamed on the model', () => {
  const b = new GraphBuilder();
  const x = b.input('f16', [2]);
  const graph = b.build(b.mul(b.mul(x, x), b.scalar(2 ** -10, x)));
  const found = new Search(graph, [tensorOf('f16', [2], [32, 1024])], {
    progress: { show() {} },
    // A device that stores every result.
    run({ inputs, nodes, outputs }, operands) {
      const stored = new Map(inputs.map((value, at) => [value, operands[at]]));
      const read = (value: Value) => stored.get(value) ?? { ...value.type, bytes: value.constant!.read() };
      for (const node of nodes) stored.set(node.outputs[0], evaluateNode(node, node.inputs.map(read))[0]);
      return { outputs: outputs.map(read), kernels: [] };
    },
  });
  expect([...tensorValues(found.expected[0])]).toEqual([1, 1024]);
  expect(found.firstDivergence(found.compareOutputs()[0].differing > 0)).toMatchObject({
    position: 0,
    cause: 'overflow',
  });
});

test('floats are compared by share, special values and integers exactly', () => {
  const differing = (element: 'f32' | 'i32', expected: number[], actual: number[]) =>
    compareTensors(tensorOf(element, [2], expected), tensorOf(element, [2], actual), 0.01).differing;
  expect(differing('f32', [100, 0], [100.5, 0.5])).toBe(0);
  expect(differing('f32', [100, 0], [102, 1])).toBe(2);
  expect(differing('f32', [NaN, Infinity], [NaN, Infinity])).toBe(0);
  expect(differing('f32', [1, Infinity], [NaN, 1])).toBe(2);
  expect(differing('i32', [1000, 0], [1001, 0])).toBe(1);
});
