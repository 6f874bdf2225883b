/**
 * The lowered graph: TOSA's operators and the idioms that kernels compute, with every convolution and MATMUL replaced by
 * a product. It is not verified again, so lowering may use any rank and any types that the kernels can compute.
 */
import { ELEMENT_BYTES, isFloat, isInteger } from '../../base/element.js';
import type { Shape } from '../../base/shape.js';
import type { Convolution, OperatorName } from '../../graph/attributes.js';
import type { IdiomNode } from '../../graph/idioms/index.js';
import type { AnyNode, Dataflow, Node } from '../../graph/ir.js';
import type { Attention } from './attention.js';
import type { ProductShape } from './product-shape.js';

interface Lowered<Op extends string, Attributes extends object> extends AnyNode {
  readonly op: Op;
  readonly attributes: Attributes;
}

export interface Product {
  readonly shape: ProductShape;
  /** Padding before each spatial axis, which may be negative, and the value that stands there. */
  readonly padBefore: Shape;
  readonly padValue: number;
  /** The operator lets its sums be kept in f16, and they are short enough to stay accurate so. */
  readonly sumsHalves?: true;
}

/**
 * Inputs: x as `[images, …spatial, channels]`, the weights as `[batches, columns, …kernel, channels]`, then addends that
 * broadcast against the result. Packing gives the weights the order in which the tiles read them.
 */
export type ProductNode = Lowered<'PRODUCT', Product>;

/**
 * `program(q × kᵀ) × v`, where the program treats each row by itself. Inputs: q, k and v, each `[batches, rows, …]`, and
 * then the program's further inputs.
 */
export type AttentionNode = Lowered<'ATTENTION', Attention>;

/**
 * A convolution in groups too narrow to fill a tile. Inputs: x, the weights as `[height, width, columns × channels]`
 * with the channels of one group innermost, and the bias.
 */
export type NarrowGroupsNode = Lowered<'NARROW_GROUPS', Convolution & { readonly groups: number }>;

/** The sums along the middle axis of `[outer, length, inner]`, and the sums of squared distances from their means. */
export type MomentsNode = Lowered<'MOMENTS', Readonly<Record<string, never>>>;

export type Operation = Node | IdiomNode | ProductNode | AttentionNode | NarrowGroupsNode | MomentsNode;

export type OperationOf<Op extends Operation['op']> = Extract<Operation, { readonly op: Op }>;

export type LoweredGraph = Dataflow<Operation>;

/** A view that never repeats an element, so each element of its input has one place in its result, or none. */
export type PlacingView = Node<'RESHAPE' | 'TRANSPOSE' | 'REVERSE' | 'SLICE'>;
export type ReductionNode = Node<Extract<OperatorName, `REDUCE_${string}`>>;
/** Padding holds `padValue` where lowering has set it, and else the input zero point. */
export type DepthwiseNode = Node<'DEPTHWISE_CONV2D'> & { readonly attributes: { readonly padValue?: number } };
/** Where lowering has set `pixels`, the input holds partial sums of that many pixels in all. */
export type AveragePoolNode = Node<'AVG_POOL2D'> & { readonly attributes: { readonly pixels?: number } };
export type WindowNode = DepthwiseNode | NarrowGroupsNode | AveragePoolNode | Node<'MAX_POOL2D'>;

export function windowSize(node: WindowNode): Shape {
  return 'kernel' in node.attributes ? node.attributes.kernel : node.inputs[1].type.shape.slice(0, 2);
}

export function isPlacingView(node: Operation): node is PlacingView {
  return node.op === 'RESHAPE' || node.op === 'TRANSPOSE' || node.op === 'REVERSE' || node.op === 'SLICE';
}

/** Whether it makes neighbours in memory of elements that were not. */
export function movesInnermostAxis(node: Operation): node is Node<'TRANSPOSE'> {
  return node.op === 'TRANSPOSE' && node.attributes.perms.at(-1) !== node.attributes.perms.length - 1;
}

/** Whether it is a cast that keeps every number, and only spends more bytes on it. */
export function isWidening({ op, inputs, outputs }: Operation): boolean {
  const [from, to] = [inputs[0].type.element, outputs[0].type.element];
  const isSameKind = (isFloat(from) && isFloat(to)) || (isInteger(from) && from !== 'i4' && isInteger(to));
  return op === 'CAST' && isSameKind && ELEMENT_BYTES[from] < ELEMENT_BYTES[to];
}
