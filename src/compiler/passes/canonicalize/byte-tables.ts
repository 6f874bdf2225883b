/** Integer work that leads from one byte to one byte, however long, is a table of 256 entries. */
import { isFloat } from '../../../base/element.js';
import { tensorOf } from '../../../base/elements.js';
import { range } from '../../../base/math.js';
import type { HostTensor } from '../../../base/tensor.js';
import { nodesBetween } from '../../../graph/dataflow.js';
import { sourcesOf } from '../../../graph/idioms/index.js';
import { constantValue, type Node, type Value } from '../../../graph/ir.js';
import { isLiteral } from '../../../graph/node-builder.js';
import { isOperator } from '../../../graph/operators.js';
import { evaluateNode } from '../../../graph/reference/evaluate.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { Operation } from '../../schedule/operation.js';
import { ELEMENTWISE } from './views.js';

const ENTRIES = 256;
/** A lookup costs about as much as a RESCALE, or as this many simple operations. */
const LOOKUP_COST = 4;
const MOST_CHAINED_NODES = 32;

/** How a value follows from a tensor of bytes, and from constants that are the same for every element. */
interface Chain {
  readonly source: Value;
  readonly cost: number;
  readonly nodes: number;
}

function evaluateChain(nodes: readonly Node[], source: Value): Uint8Array {
  const tensors = new Map<Value, HostTensor>([
    [
      source,
      tensorOf(
        'i8',
        [ENTRIES],
        range(ENTRIES).map((i) => i - 128),
      ),
    ],
  ]);
  const read = (value: Value): HostTensor => {
    const bytes = value.constant?.read();
    return (
      tensors.get(value) ?? {
        element: value.type.element,
        shape: isLiteral(value) ? [1] : value.type.shape,
        bytes: bytes!,
      }
    );
  };
  for (const node of nodes) {
    const outputs = [{ type: { element: node.outputs[0].type.element, shape: [ENTRIES] } }];
    tensors.set(node.outputs[0], evaluateNode({ ...node, outputs }, node.inputs.map(read))[0]);
  }
  return read(nodes[nodes.length - 1].outputs[0]).bytes;
}

export function byteTableRule(): Rule<Operation> {
  const chains = new Map<Value, Chain>();
  return rule<Operation, Operation['op']>('tabulate bytes', ELEMENTWISE, (node, b) => {
    const [result] = node.outputs;
    const isUniform = (value: Value, position: number): boolean =>
      isLiteral(value) || (node.op === 'TABLE' && position === 1 && value.constant !== undefined);
    const varying = node.inputs.filter((value, position) => !isUniform(value, position));
    if (!isOperator(node) || isFloat(result.type.element) || varying.length === 0) return undefined;
    if (node.inputs.slice(1).some((value) => (node.op === 'TABLE' || node.op === 'RESCALE') && varying.includes(value)))
      return undefined;
    const before = varying.map(
      (value) => chains.get(value) ?? (value.type.element === 'i8' ? { source: value, cost: 0, nodes: 0 } : undefined),
    );
    const source = before[0]?.source;
    if (!source || before.some((chain) => chain?.source !== source)) return undefined;
    const own = node.op === 'TABLE' || node.op === 'RESCALE' ? LOOKUP_COST : 1;
    const chain = before.reduce<Chain>(
      (total, each) => ({ source, cost: total.cost + each!.cost, nodes: total.nodes + each!.nodes }),
      { source, cost: own, nodes: 1 },
    );
    if (chain.nodes > MOST_CHAINED_NODES) return undefined;
    chains.set(result, chain);
    if (result.type.element !== 'i8' || chain.cost < 2 * LOOKUP_COST) return undefined;

    const nodes = nodesBetween((value) => b.producerOf(value), [source], [result]) as Node[];
    const table = constantValue({ element: 'i8', shape: [ENTRIES] }, evaluateChain(nodes, source));
    const outputs = [{ type: result.type }];
    return b.add({
      op: 'TABLE',
      attributes: {},
      inputs: [source, table],
      outputs,
      location: node.location,
      sources: sourcesOf(nodes),
    })[0];
  });
}
