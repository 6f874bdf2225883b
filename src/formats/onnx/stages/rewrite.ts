/** Takes nodes apart where only a small part of their work needs the host. The rules named `scoria.…` lower the parts. */
import { bytesOf } from '../../../base/byte-source.js';
import { range } from '../../../base/math.js';
import type { OnnxAttribute, OnnxGraph, OnnxNode } from '../model.js';
import { operatorOf } from '../nodes.js';
import { CELLS } from '../rules/recurrence.js';
import { codeOf, INT64 } from '../types.js';
import type { FlatModel } from './flatten.js';

type Rewrite = (node: OnnxNode, model: FlatModel) => OnnxNode[];

/** The greatest count that a graph can hand to the host, where 32 bits hold it. */
const MOST_COUNT = 2n ** 31n - 2n;

/** A node that messages name as they would `origin`. */
function part(
  origin: OnnxNode,
  operator: string,
  inputs: string[],
  outputs: string[],
  attributes = origin.attributes,
): OnnxNode {
  return { ...origin, name: origin.name || origin.outputs[0], domain: '', op: operator, inputs, outputs, attributes };
}

function numbered(values: Readonly<Record<string, number>>): Map<string, OnnxAttribute> {
  return new Map(Object.entries(values).map(([name, number]) => [name, { number, numbers: [] }]));
}

/** Exporters write the end of the int64 range for "no limit". */
function withHeldCount(index: number): Rewrite {
  return (node, model) => {
    const given = node.inputs[index];
    if (!given || model.constants.has(given)) return [node];
    const raw = bytesOf(BigInt64Array.of(MOST_COUNT));
    const [most, held] = [
      model.addConstant('most', { name: '', dataType: codeOf(INT64), dims: [], raw }),
      model.newName(given),
    ];
    return [part(node, 'Min', [given, most], [held], new Map()), { ...node, inputs: node.inputs.with(index, held) }];
  };
}

const compress: Rewrite = (node, model) => {
  const positions = model.newName('positions');
  return [
    part(node, 'NonZero', [node.inputs[1]], [positions]),
    part(node, 'scoria.CompressAt', [node.inputs[0], positions], node.outputs),
  ];
};

const roiAlign: Rewrite = (node, model) => {
  if ((node.attributes.get('sampling_ratio')?.number ?? 0) > 0) return [node];
  const samples = model.newName('samples');
  const counting = part(node, 'scoria.MostRoiSamples', ['', node.inputs[1]], [samples]);
  return [counting, { ...node, inputs: [...node.inputs.slice(0, 3), samples] }];
};

/** The host scans only first axes. */
const scan: Rewrite = (node, model) => {
  const [inputs, outputs, before, after] = [[...node.inputs], [...node.outputs], [] as OnnxNode[], [] as OnnxNode[]];
  const carried = inputs.length - (node.attributes.get('num_scan_inputs')?.number ?? 0);
  node.attributes.get('scan_input_axes')?.numbers.forEach((axis, at) => {
    if (axis === 0 || !inputs[carried + at]) return;
    const moved = (inputs[carried + at] = model.newName('sequence'));
    before.push(part(node, 'scoria.MoveAxis', [node.inputs[carried + at]], [moved], numbered({ from: axis, to: 0 })));
  });
  node.attributes.get('scan_output_axes')?.numbers.forEach((axis, at) => {
    if (axis === 0 || !outputs[carried + at]) return;
    const stacked = (outputs[carried + at] = model.newName('sequence'));
    after.push(part(node, 'scoria.MoveAxis', [stacked], [node.outputs[carried + at]], numbered({ from: 0, to: axis })));
  });
  return [...before, { ...node, inputs, outputs }, ...after];
};

/** A scan over chunks of steps. Each part has the layer's inputs in their places, but for those that it replaces. */
const recurrence: Rewrite = (node, model) => {
  const operator = operatorOf(node);
  const states = (name: string): string[] => range(CELLS[operator].states).map(() => model.newName(name));
  const [first, before, after, last] = ['first', 'before', 'after', 'last'].map(states);
  const [chunks, masks, chunk, mask, y, ys] = ['gates', 'masks', 'gates', 'mask', 'y', 'y'].map((name) =>
    model.newName(name),
  );
  const given = range(Math.max(node.inputs.length, 8)).map((at) => node.inputs[at] ?? '');
  const withStates = (names: readonly string[]): string[] => given.toSpliced(5, names.length, ...names);
  const ports = (names: readonly string[]): OnnxGraph['inputs'] => names.map((name) => ({ name }));
  const advancing = withStates(before).with(0, chunk).with(1, '').with(4, mask);
  const graph: OnnxGraph = {
    inputs: ports([...before, chunk, mask]),
    nodes: [part(node, `scoria.Advance.${operator}`, advancing, [y, ...after])],
    outputs: ports([...after, y]),
    initializers: [],
    sparseInitializers: 0,
  };
  const attributes = numbered({ num_scan_inputs: 2 }).set('body', { graph, numbers: [] });
  return [
    part(node, `scoria.Begin.${operator}`, given, [chunks, masks, ...first]),
    { ...part(node, 'Scan', [...first, chunks, masks], [...last, ys], attributes), opset: 9 },
    part(node, `scoria.End.${operator}`, withStates(last).with(1, ys), node.outputs),
  ];
};

const REWRITES: ReadonlyMap<string, Rewrite> = new Map([
  ['Compress', compress],
  ['Loop', withHeldCount(0)],
  ['NonMaxSuppression', withHeldCount(2)],
  ['RoiAlign', roiAlign],
  ['Scan', scan],
  ...Object.keys(CELLS).map((operator) => [operator, recurrence] as const),
]);

export function rewriteGraph(graph: OnnxGraph, model: FlatModel): OnnxGraph {
  const nodes = graph.nodes.flatMap((given) => {
    const attributes = [...given.attributes].map(([name, attribute]): [string, OnnxAttribute] => [
      name,
      attribute.graph ? { ...attribute, graph: rewriteGraph(attribute.graph, model) } : attribute,
    ]);
    const node = { ...given, attributes: new Map(attributes) };
    return REWRITES.get(operatorOf(node))?.(node, model) ?? node;
  });
  return { ...graph, nodes };
}
