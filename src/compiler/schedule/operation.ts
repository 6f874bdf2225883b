/**
 * The lowered graph: TOSA's operators, with every convolution and MATMUL replaced by a tiled product of packed weights.
 * It is not verified again, so lowering may use any rank and any type combination that the kernels can compute.
 */
import { elementCount, type Shape } from '../../base/shape.js';
import type { OperatorName } from '../../graph/attributes.js';
import type { Node, Value } from '../../graph/ir.js';
import { OPERATORS } from '../../graph/operators.js';
import type { AttentionLayout } from './attention.js';
import type { ProductShape, TileLayout, Tiling } from './tiling.js';

export interface Product {
  /** The operator that it came from. */
  readonly source: OperatorName;
  readonly shape: ProductShape;
  readonly tiling: Tiling;
  readonly layout: TileLayout;
  /** Padding before each spatial axis, which may be negative, and the value that stands there. */
  readonly padBefore: Shape;
  readonly padValue: number;
}

/** Inputs: x as `[images, …spatial, channels]`, the packed weights, then addends that broadcast against the result. */
export interface ProductNode {
  readonly op: 'PRODUCT';
  readonly attributes: Product;
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  readonly location?: string;
}

/** `softmax(q × kᵀ · scale + bias · biasScale) × v`. Inputs: q, k, v and perhaps the bias, each `[batches, rows, …]`. */
export interface AttentionNode {
  readonly op: 'ATTENTION';
  readonly attributes: { readonly scale: number; readonly biasScale: number; readonly layout: AttentionLayout };
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  readonly location?: string;
  /** The operators that it stands for. */
  readonly sources: readonly Source[];
}

export type Operation = Node | ProductNode | AttentionNode;

export type Source = Pick<Node, 'op' | 'location'>;

export interface LoweredGraph {
  readonly inputs: readonly Value[];
  /** Distinct results of nodes. */
  readonly outputs: readonly Value[];
  readonly nodes: readonly Operation[];
}

export type ViewNode = Node<'RESHAPE' | 'TRANSPOSE' | 'REVERSE' | 'SLICE' | 'PAD' | 'TILE' | 'CONCAT' | 'RESIZE'>;
/** A view that never repeats an element, so each element of its input has one place in its result, or none. */
export type PlacingView = Node<'RESHAPE' | 'TRANSPOSE' | 'REVERSE' | 'SLICE'>;
export type ReductionNode = Node<Extract<OperatorName, `REDUCE_${string}`>>;
/** Padding holds `padValue` where lowering has set it, and else the input zero point. */
export type DepthwiseNode = Node<'DEPTHWISE_CONV2D'> & { readonly attributes: { readonly padValue?: number } };
export type WindowNode = DepthwiseNode | Node<'AVG_POOL2D' | 'MAX_POOL2D'>;

export function isWindow(node: Operation | undefined): node is WindowNode {
  return node?.op === 'DEPTHWISE_CONV2D' || node?.op === 'AVG_POOL2D' || node?.op === 'MAX_POOL2D';
}

export function windowSize(node: WindowNode): Shape {
  return node.op === 'DEPTHWISE_CONV2D' ? node.inputs[1].type.shape.slice(0, 2) : node.attributes.kernel;
}

/**
 * How an operation takes part in a kernel.
 * - `view` and `pointwise` results are computed wherever they are read.
 * - A `reduction` is computed once for each row, by the threads that share the row.
 * - An `anchor` sets the kernel's loop, and the rest of the kernel follows from its result.
 * - A `special` operation has kernels of its own, and fuses only with views.
 */
export type Role = 'view' | 'pointwise' | 'reduction' | 'anchor' | 'special';

export function roleOf(node: Operation): Role {
  if (!isOperator(node) || node.op === 'ARGMAX') return 'anchor';
  if (node.op === 'RESIZE') return node.attributes.mode === 'nearest' ? 'view' : 'pointwise';
  if (node.op === 'GATHER') return 'pointwise';
  const { category } = OPERATORS[node.op];
  if (category === 'view' || category === 'reduction') return category;
  if (category === 'elementwise') return 'pointwise';
  return category === 'pool' || category === 'convolution' ? 'anchor' : 'special';
}

/** Whether it is one of TOSA's own operators. */
export function isOperator(node: Operation): node is Node {
  return node.op in OPERATORS;
}

export function isPlacingView(node: Operation): node is PlacingView {
  return node.op === 'RESHAPE' || node.op === 'TRANSPOSE' || node.op === 'REVERSE' || node.op === 'SLICE';
}

/** A constant of one element, which kernels hold as a literal. */
export function isLiteral(value: Value): boolean {
  return value.constant !== undefined && elementCount(value.type.shape) === 1;
}

/** The operators of the source graph that an operation computes. */
export function sourcesOf(node: Operation): readonly Source[] {
  if (node.op === 'ATTENTION') return node.sources;
  return [{ op: node.op === 'PRODUCT' ? node.attributes.source : node.op, location: node.location }];
}

export function operatorName(node: Operation): OperatorName {
  return sourcesOf(node)[0].op;
}

export function producersOf(nodes: readonly Operation[]): Map<Value, Operation> {
  const producers = new Map<Value, Operation>();
  for (const node of nodes) for (const output of node.outputs) producers.set(output, node);
  return producers;
}

/** How many operands and graph outputs name each value. */
export function useCounts(graph: Pick<LoweredGraph, 'nodes' | 'outputs'>): Map<Value, number> {
  const counts = new Map<Value, number>();
  const count = (value: Value): unknown => counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const node of graph.nodes) node.inputs.forEach(count);
  graph.outputs.forEach(count);
  return counts;
}
