/** The operators that models become, where speed depends on it. */
import { expect, test } from 'vitest';
import { elementCount } from '../../../src/base/shape.js';
import { convertModel, type ConvertOptions } from '../../../src/formats/convert/convert.js';
import { removeDeadNodes } from '../../../src/graph/dataflow.js';
import { joinArithmetic } from '../../../src/graph/idioms/arithmetic.js';
import { checksOf } from '../../../src/runtime/checks/guards.js';
import { readSegmentGraph } from '../../../src/runtime/reference-runner.js';
import { Workload } from '../../../src/runtime/workload.js';
import { encodeModel, type GraphSpec, type NodeSpec, TYPE } from './encode.js';
import { list, scalar } from './models.js';

const ones = (...dims: number[]) => ({ dims, values: new Array(elementCount(dims)).fill(1) });
const source = (dims: number[], nodes: NodeSpec[], weights: GraphSpec['weights'] = {}, type: number = TYPE.float) =>
  encodeModel({ inputs: { x: { dims, type } }, weights, nodes, outputs: ['y'] });

function nodesOf(bytes: Uint8Array, options: ConvertOptions = {}) {
  using workload = Workload.fromVgf(convertModel(bytes, options));
  return removeDeadNodes(joinArithmetic(readSegmentGraph(workload.executables[0]).graph)).nodes;
}

/** Without reshapes, and with the type of each result where the model is narrowed. */
function operators(bytes: Uint8Array, options: ConvertOptions = {}) {
  const suffix = (element: string) => (options.typeNarrowing ? element.slice(1) : '');
  const nodes = nodesOf(bytes, options).filter(({ op }) => op !== 'RESHAPE');
  return nodes.map(({ op, outputs }) => op + suffix(outputs[0].type.element)).join(' ');
}

test('a division is one product only where an approximate function follows', () => {
  const after = (op: string) => operators(source([4], [['Div', 'x c', 'a'], [op, 'a', 'y']], { c: scalar(7) })); // prettier-ignore
  expect([after('Erf'), after('Floor')]).toEqual(['MUL ERF', 'DIVIDE FLOOR']);
});

test('narrowed normalizations and softmax cast up, compute and cast down', () => {
  const narrowed = (node: NodeSpec) => operators(source([2, 6], [node], { g: ones(6) }), { typeNarrowing: 'full' });
  expect(narrowed(['Softmax', 'x', 'y'])).toBe(
    'CAST32 REDUCE_MAX32 SUB32 EXP32 REDUCE_SUM32 RECIPROCAL32 MUL32 CAST16',
  );
  expect(narrowed(['LayerNormalization', 'x g', 'y'])).toBe(
    'CAST32 REDUCE_SUM32 DIVIDE32 SUB32 MUL32 REDUCE_SUM32 DIVIDE32 ADD32 RSQRT32 MUL32 CAST16 MUL16',
  );
});

test("PyTorch's group normalization stays channels-last", () => {
  const nodes: NodeSpec[] = [
    ['Conv', 'x w', 'a'],
    ['Reshape', 'a groups', 'b'],
    ['InstanceNormalization', 'b g g', 'c'],
    ['Shape', 'a', 's'],
    ['Reshape', 'c s', 'd'],
    ['Conv', 'd w', 'y'],
  ];
  const found = operators(source([1, 8, 5, 5], nodes, { w: ones(8, 8, 1, 1), groups: list(0, 2, -1), g: ones(2) }));
  expect(found.match(/TRANSPOSE|CONV2D/g)).toEqual(['TRANSPOSE', 'CONV2D', 'CONV2D', 'TRANSPOSE']);
});

test('deferred weights are views of the file', () => {
  const bytes = source([1, 100], [['MatMul', 'x w', 'y']], { w: ones(100, 100) });
  const options = { typeNarrowing: 'full', deferWeights: true } as const;
  expect(operators(bytes, options)).toBe('CAST16 TRANSPOSE16 CONV2D16');
  expect(convertModel(bytes, options).constants[0].data.read().buffer).toBe(bytes.buffer);
  expect(operators(bytes, { typeNarrowing: 'full' })).toBe('CONV2D16');
});

test('large quantized weights stay narrow in a converted model', () => {
  const weights = { q: { ...ones(300, 300), type: TYPE.int8 }, s: scalar(0.5) };
  const vgf = convertModel(source([1, 300], [['DequantizeLinear', 'q s', 'w'], ['MatMul', 'x w', 'y']], weights)); // prettier-ignore
  expect(vgf.constants.map(({ data }) => data.byteLength)).toEqual([300 * 300]);
});

test('indices that are in range by construction need no check, and those from inputs no work on the device', () => {
  const guards = (nodes: NodeSpec[], type: number) => {
    using workload = Workload.fromVgf(
      convertModel(source([1, 8], nodes, { t: ones(8), n: list(1) }, type), { checked: true }),
    );
    const { onHost, onDevice } = checksOf(workload)!;
    return [onHost[0].list.length, onDevice.length];
  };
  expect(guards([['ArgMax', 'x', 'i', { axis: 1 }], ['Gather', 't i', 'y']], TYPE.float)).toEqual([0, 0]); // prettier-ignore
  expect(guards([['Sub', 'x n', 'i'], ['Gather', 't i', 'y']], TYPE.int64)).toEqual([2, 0]); // prettier-ignore
});
