/** Splits a very long reduction or pool in two, so that many workgroups share it and no thread loops for long. */
import { isFloat } from '../../../base/element.js';
import { ceilDiv } from '../../../base/math.js';
import { elementCount, sameShape } from '../../../base/shape.js';
import type { Node, Value } from '../../../graph/ir.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { Machine } from '../../schedule/machine.js';
import type { AveragePoolNode, Operation, ReductionNode } from '../../schedule/operation.js';
import { identityOf, REDUCTION_KINDS } from '../../schedule/reduction.js';
import type { Lowerer, PassContext } from '../context.js';

const LONG_ROW = 16384;
const CHUNK = 2048;
const TEAM = 256;
/** A pool over a larger image would keep a few multiprocessors busy for longer than a second dispatch takes. */
const MOST_POOLED_PIXELS = 2048;
const POOLED_CHUNK = 128;

function isTooLong(node: ReductionNode, machine: Machine): boolean {
  const length = node.inputs[0].type.shape[node.attributes.axis];
  const fillsDevice = elementCount(node.outputs[0].type.shape) * TEAM >= machine.threadsToFill;
  return length > (machine.style === 'gpu' && fillsDevice ? LONG_ROW * 64 : LONG_ROW);
}

/** The results of chunks of `length` elements along the axis. Those of narrow floats keep full precision. */
function reduceChunks(
  b: Lowerer,
  node: Pick<ReductionNode, 'op' | 'attributes'>,
  x: Value,
  length: number,
  fill: number,
  element: Value['type']['element'],
): Value {
  const { axis } = node.attributes;
  const along = (...extents: number[]): number[] => x.type.shape.toSpliced(axis, 1, ...extents);
  const chunks = ceilDiv(x.type.shape[axis], length);
  const split = b.cast(b.reshape(b.padTo(x, along(chunks * length), fill), along(chunks, length)), element);
  return b.reshape(
    b.apply(node.op, { ...node.attributes, axis: axis + 1 }, [split], { element, shape: along(chunks, 1) }),
    along(chunks),
  );
}

function splitReduction(b: Lowerer, node: ReductionNode): Value {
  const { element, shape } = node.outputs[0].type;
  const wide = isFloat(element) ? 'f32' : element;
  const fill = identityOf(
    REDUCTION_KINDS[node.op],
    element,
    'nanMode' in node.attributes ? node.attributes.nanMode : undefined,
  );
  const partial = reduceChunks(b, node, node.inputs[0], CHUNK, fill, wide);
  return b.cast(b.apply(node.op, node.attributes, [partial], { element: wide, shape }), element);
}

function splitPool(b: Lowerer, node: Node<'AVG_POOL2D'>): Value | undefined {
  const [x] = node.inputs;
  const [images, height, width, channels] = x.type.shape;
  const { kernel, pad, inputZp } = node.attributes;
  const pixels = height * width;
  if (
    pixels <= MOST_POOLED_PIXELS ||
    'pixels' in node.attributes ||
    !sameShape(kernel, [height, width]) ||
    pad.some(Boolean)
  )
    return undefined;
  const length = Math.max(POOLED_CHUNK, ceilDiv(pixels, MOST_POOLED_PIXELS));
  const sum = { op: 'REDUCE_SUM', attributes: { axis: 1 } } as const;
  const sums = reduceChunks(
    b,
    sum,
    b.reshape(x, [images, pixels, channels]),
    length,
    inputZp,
    isFloat(x.type.element) ? 'f32' : 'i32',
  );
  const [, chunks] = sums.type.shape;
  const attributes: AveragePoolNode['attributes'] = {
    ...node.attributes,
    kernel: [chunks, 1],
    inputZp: inputZp * length,
    pixels,
  };
  return b.apply('AVG_POOL2D', attributes, [b.reshape(sums, [images, chunks, 1, channels])], node.outputs[0].type);
}

export function reductionRules({ machine }: PassContext): Rule<Operation>[] {
  const reductions = Object.keys(REDUCTION_KINDS) as ReductionNode['op'][];
  return [
    rule<Operation, ReductionNode['op']>('split a reduction', reductions, (node, b) =>
      isTooLong(node, machine) ? splitReduction(b, node) : undefined,
    ),
    rule<Operation, 'AVG_POOL2D'>('split a pool', ['AVG_POOL2D'], (node, b) =>
      machine.style === 'gpu' ? splitPool(b, node) : undefined,
    ),
  ];
}
