/** Constant folding. Values that survive keep their identity. */
import { ELEMENT_BYTES } from '../base/element.js';
import { sum } from '../base/math.js';
import { byteSize, elementCount, isShaped, packedStrides, type Shape } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import { removeDeadNodes } from './dataflow.js';
import { type ArithmeticNode, isArithmetic } from './idioms/arithmetic.js';
import { type AnyNode, constantValue, type Dataflow, type Node, type Value } from './ir.js';
import { isOperator } from './operators.js';
import { evaluateNode } from './reference/evaluate.js';

export interface FoldOptions {
  /** A node with a larger input or output stays, and its constants are not read. */
  readonly maxElements: number;
}

/** A result may be this much larger than its operands. Beyond that, folding would trade a cheap operator for bytes. */
const FREE_GROWTH_BYTES = 4096;

/** The reference works in doubles, which take up to eight times the memory. */
const MAX_COMPUTED_ELEMENTS = 1 << 22;

/** A chain of operators over one large constant must not multiply it, so all results share a budget. */
const BUDGET_PER_CONSTANT_BYTE = 2;
const BUDGET_FLOOR_BYTES = 16 << 20;

/** Their work is not linear in their size, and real models never apply them to constants alone. */
export function isCostly(op: string): boolean {
  return /CONV|POOL|FFT|MATMUL|SAD/.test(op);
}

/** Replaces operators whose inputs are all constants by their results, and drops what no output needs. */
export function foldConstants<N extends AnyNode>(graph: Dataflow<N>, options: FoldOptions): Dataflow<N> {
  const folded = new Map<Value, Value>();
  const current = (value: Value): Value => folded.get(value) ?? value;
  const nodes: N[] = [];
  const live = removeDeadNodes(graph).nodes;
  const constants = new Set(live.flatMap(({ inputs }) => inputs.filter(({ constant }) => constant)));
  let budget = BUDGET_FLOOR_BYTES + BUDGET_PER_CONSTANT_BYTE * bytesIn([...constants]);
  for (const original of live) {
    const changed = original.inputs.some((value) => folded.has(value));
    const node = changed ? { ...original, inputs: original.inputs.map(current) } : original;
    // A RESHAPE shares its input's bytes.
    const cost = node.op === 'RESHAPE' ? 0 : Math.max(bytesIn(node.inputs), bytesIn(node.outputs));
    const results = cost <= budget ? foldNode(node, options) : undefined;
    if (!results) {
      nodes.push(node);
      continue;
    }
    budget -= cost;
    results.forEach((result, index) => folded.set(node.outputs[index], result));
  }
  return { inputs: graph.inputs, outputs: graph.outputs.map(current), nodes };
}

function bytesIn(values: readonly Value[]): number {
  return sum(values.map(({ type }) => byteSize(type)));
}

/** A verified node's results as constants, or undefined where it cannot or should not be folded. */
export function foldNode(node: AnyNode, { maxElements }: FoldOptions): Value[] | undefined {
  if (!isOperator(node) && !isArithmetic(node)) return undefined;
  if (!node.inputs.every(({ constant }) => constant) || isCostly(node.op)) return undefined;
  const most =
    node.op === 'RESHAPE' || node.op === 'TRANSPOSE' ? maxElements : Math.min(maxElements, MAX_COMPUTED_ELEMENTS);
  const fits = ({ type }: Value): boolean => isShaped(type) && elementCount(type.shape) <= most;
  if (!node.inputs.every(fits) || !node.outputs.every(fits)) return undefined;
  if (bytesIn(node.outputs) > bytesIn([...new Set(node.inputs)]) + FREE_GROWTH_BYTES) return undefined;

  const inputs = node.inputs.map(({ type, constant }) => ({ ...type, bytes: constant!.read() }));
  const results = evaluateBytes(node, inputs);
  return node.outputs.map(({ type, name }, index) => constantValue(type, results[index], name));
}

/** Exporters leave a RESHAPE or TRANSPOSE on most weights, so those skip the reference's trip through doubles. */
export function evaluateBytes(node: Node | ArithmeticNode, inputs: readonly HostTensor[]): Uint8Array[] {
  if (node.op === 'RESHAPE') return [inputs[0].bytes];
  if (node.op === 'TRANSPOSE') return [transposeBytes(inputs[0], node.attributes.perms)];
  // Unsigned weights lose their offset this way.
  if (node.op === 'BITWISE_XOR' && inputs[1].bytes.length === 1) {
    const [mask] = inputs[1].bytes;
    return [new Uint8Array(inputs[0].bytes).map((byte) => byte ^ mask)];
  }
  return evaluateNode(node, inputs).map(({ bytes }) => bytes);
}

function transposeBytes({ element, shape, bytes }: HostTensor, perms: Shape): Uint8Array {
  // Elements move as the widest unit that an array has; an i48 is two of them, along an extra axis.
  const unitBytes = Math.min(ELEMENT_BYTES[element], 4);
  const units = ELEMENT_BYTES[element] / unitBytes;
  const Units = unitBytes === 4 ? Int32Array : unitBytes === 2 ? Int16Array : Int8Array;
  const aligned = bytes.byteOffset % unitBytes === 0 ? bytes : new Uint8Array(bytes);
  const source = new Units(aligned.buffer as ArrayBuffer, aligned.byteOffset, bytes.length / unitBytes);
  const target = new Units(source.length);

  const strides = packedStrides(shape, units);
  const axes = perms.map((axis) => ({ extent: shape[axis], stride: strides[axis] }));
  if (units > 1 || axes.length === 0) axes.push({ extent: units, stride: 1 });
  let written = 0;
  const copy = (depth: number, start: number): void => {
    const { extent, stride } = axes[depth];
    if (depth < axes.length - 1) for (let i = 0; i < extent; i++) copy(depth + 1, start + i * stride);
    else for (let i = 0; i < extent; i++) target[written++] = source[start + i * stride];
  };
  copy(0, 0);
  return new Uint8Array(target.buffer);
}
