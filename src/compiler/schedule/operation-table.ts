/** All that the passes know of each lowered operation, in one row. An operation without a row does not compile. */
import { ceilDiv } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import type { OperatorName } from '../../graph/attributes.js';
import { IDIOM_NAMES, type IdiomName, IDIOMS } from '../../graph/idioms/index.js';
import type { Node, Value } from '../../graph/ir.js';
import { type Category, OPERATOR_NAMES, OPERATORS } from '../../graph/operators.js';
import { formatAttributes } from '../../graph/print.js';
import { type Operation, type OperationOf, type WindowNode, windowSize } from './operation.js';
import { admitsPatch, depthOf, hasFewRows } from './product-shape.js';
import { productKey } from './spelling.js';

/**
 * How an operation takes part in a kernel.
 * - `view` and `pointwise` results are computed wherever they are read.
 * - A `reduction` is computed once for each row, by the threads that share the row.
 * - The others are *anchors*: each sets the loop of a stage, and the rest of the stage follows from its result. A
 *   `special` one has kernels of its own, and fuses only with views.
 */
export type Role =
  'view' | 'pointwise' | 'reduction' | 'argmax' | 'window' | 'product' | 'attention' | 'moments' | 'special';

/** An operand is read at the result's own place, at most once, or again and again. */
export type ReadPattern = 'in place' | 'once' | 'often';

interface OperationRow<N> {
  role(node: N): Role;
  reads(node: N, position: number): ReadPattern;
  /** For an operand that is read often: about how many times a kernel evaluates each of its elements. */
  repeats(node: N, position: number): number;
  /** Arithmetic operations in all, with two for each multiply-add. */
  work(node: N): number;
  print(node: N): string;
}

/** Tiles are about this wide, and a patch holds about this many pixels for each that it yields. */
const TYPICAL_TILE = 64;
const PATCH_OVERLAP = 1.5;
/** About this many queries share the keys that a workgroup loads. */
const TYPICAL_QUERIES = 16;

const sizeOf = (value: Value): number => elementCount(value.type.shape);

function row<N extends Operation>(role: Role, own: Partial<OperationRow<N>> = {}): OperationRow<N> {
  return {
    role: () => role,
    reads: () => (role === 'pointwise' ? 'in place' : role === 'view' || role === 'reduction' ? 'once' : 'often'),
    repeats: (node, position) => Math.max(1, sizeOf(node.outputs[0]) / sizeOf(node.inputs[position])),
    work: (node) => (role === 'view' ? 0 : Math.max(sizeOf(node.outputs[0]), sizeOf(node.inputs[0]))),
    print: (node) => formatAttributes(node.attributes),
    ...own,
  };
}

const WITH_PARAMETERS = row('pointwise', { reads: (_, position) => (position === 0 ? 'in place' : 'often') });

function window<N extends WindowNode>(perTap: (node: N) => number): OperationRow<N> {
  const taps = (node: N): number => sizeOf(node.outputs[0]) * elementCount(windowSize(node));
  return row<N>('window', {
    reads: (node, position) => (position === 0 && taps(node) <= sizeOf(node.inputs[0]) ? 'once' : 'often'),
    repeats: (node, position) => taps(node) / sizeOf(node.inputs[position]),
    work: (node) => taps(node) * perTap(node),
  });
}

const blockMatch = row<Node<'MIN_SAD' | 'MIN_SAD_COST' | 'RAW_SAD'>>('special', {
  work: ({ op, attributes, outputs }) =>
    2 *
    sizeOf(outputs[0]) *
    elementCount(attributes.kernelSizes) *
    (op === 'RAW_SAD' ? 1 : elementCount(attributes.searchWindowSizes)),
});

const ROLES: Partial<Record<Category | 'other', Role>> = {
  elementwise: 'pointwise',
  view: 'view',
  reduction: 'reduction',
};

/** Most operators and idioms need no more than their category. */
const BY_CATEGORY = Object.fromEntries([
  ...OPERATOR_NAMES.map((op) => [op, row(ROLES[OPERATORS[op].category] ?? 'special')]),
  ...IDIOM_NAMES.map((op) => [op, row(ROLES[IDIOMS[op].category] ?? 'special')]),
]) as Record<OperatorName | IdiomName, OperationRow<Operation>>;

const OPERATIONS: { readonly [Op in Operation['op']]: OperationRow<OperationOf<Op>> } = {
  ...BY_CATEGORY,
  TABLE: WITH_PARAMETERS,
  RESCALE: WITH_PARAMETERS,
  TILE: row('view', { reads: () => 'often' }),
  RESIZE: row('pointwise', {
    role: (node) => (node.attributes.mode === 'nearest' ? 'view' : 'pointwise'),
    reads: () => 'often',
  }),
  GATHER: row('pointwise', { reads: () => 'often' }),
  ARGMAX: row('argmax', { reads: () => 'once' }),
  AVG_POOL2D: window(() => 1),
  MAX_POOL2D: window(() => 1),
  DEPTHWISE_CONV2D: window(() => 2),
  NARROW_GROUPS: window(({ inputs, attributes }) => (2 * inputs[0].type.shape[3]) / attributes.groups),
  MIN_SAD: blockMatch,
  MIN_SAD_COST: blockMatch,
  RAW_SAD: blockMatch,
  MOMENTS: row('moments', { reads: () => 'once', work: (node) => 4 * sizeOf(node.inputs[0]) }),
  PRODUCT: row('product', {
    reads: ({ attributes }, position) => (position === 1 && hasFewRows(attributes.shape) ? 'once' : 'often'),
    repeats: ({ attributes: { shape }, outputs }, position) => {
      if (position > 0) return ceilDiv(sizeOf(outputs[0]) / shape.columns, TYPICAL_TILE);
      const overlap = admitsPatch(shape) ? PATCH_OVERLAP : elementCount(shape.kernel) / elementCount(shape.stride);
      return overlap * (hasFewRows(shape) ? shape.columns : ceilDiv(shape.columns, TYPICAL_TILE));
    },
    work: (node) => 2 * sizeOf(node.outputs[0]) * depthOf(node.attributes.shape),
    print: (node) => ` {${productKey(node.attributes.shape)}}`,
  }),
  ATTENTION: row('attention', {
    repeats: ({ inputs }, position) =>
      position === 1 || position === 2 ? ceilDiv(inputs[0].type.shape[1], TYPICAL_QUERIES) : 1,
    work: ({ inputs, outputs }) => 2 * inputs[1].type.shape[1] * (sizeOf(inputs[0]) + sizeOf(outputs[0])),
    print: ({ attributes }) =>
      ` {${attributes.program.softmax ? 'softmax' : 'passes'}: ${attributes.program.toJSON()}}`,
  }),
};

export function rowOf(node: Operation): OperationRow<Operation> {
  return OPERATIONS[node.op] as OperationRow<Operation>;
}

export function roleOf(node: Operation): Role {
  return rowOf(node).role(node);
}

export function isAnchor(node: Operation): boolean {
  const role = roleOf(node);
  return role !== 'view' && role !== 'pointwise' && role !== 'reduction';
}
