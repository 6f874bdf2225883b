/** Makes two MATMULs and the row program between them one operation, so that the scores never reach memory. */
import { range } from '../../../base/math.js';
import { elementCount, sameShape } from '../../../base/shape.js';
import { sourcesOf } from '../../../graph/idioms/index.js';
import type { Node, Value } from '../../../graph/ir.js';
import { isLiteral, literalValue } from '../../../graph/node-builder.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import { MOST_STORED_SCORES } from '../../schedule/attention.js';
import type { AttentionNode, Operation } from '../../schedule/operation.js';
import { broadcastOperands, ELEMENTWISE, reapplied } from '../canonicalize/views.js';
import type { Lowerer, PassContext } from '../context.js';
import { attentionForm } from '../tile/attention.js';
import { attendInBlocks } from './attention-blocks.js';
import { findRowRegion, type RowRegion, rowProgramOf } from './row-region.js';

/** Masks, biases and tables. More would leave a kernel no addresses for its other work. */
const MOST_OPERANDS = 8;

/** An operand of attention, without the work that the kernel need not do for each of its elements. */
interface Matrices {
  readonly value: Value;
  /** The operand holds each of these matrices this many times in a row, as grouped heads do. */
  readonly repeats: number;
  /** Factors that are left out. The scores are summed in f32, so they can take those of f16 operands without loss. */
  readonly scales: readonly number[];
}

interface Wishes {
  readonly transposed?: boolean;
  readonly unscaled?: boolean;
  readonly unrepeated?: boolean;
}

/** Looks through the nodes that treat all matrices of `x` alike, so that a transposition meets its inverse. */
function matricesOf(b: Lowerer, x: Value, wishes: Wishes): Matrices {
  const { element, shape } = x.type;
  const node = b.producerOf(x);
  const swapped = [...range(shape.length - 2), shape.length - 1, shape.length - 2];
  if (node?.op === 'TRANSPOSE' && sameShape(node.attributes.perms, swapped))
    return matricesOf(b, node.inputs[0], { ...wishes, transposed: !wishes.transposed });
  const copies = node?.op === 'TRANSPOSE' && wishes.unrepeated ? b.made('TILE', node.inputs[0]) : undefined;
  if (copies && node?.op === 'TRANSPOSE')
    return matricesOf(b, b.tileTo(b.transpose(copies.inputs[0], node.attributes.perms), shape), wishes);
  const [source, ...others] = node ? broadcastOperands(node).filter((operand) => !isLiteral(operand)) : [];
  if (node && source && others.length === 0 && sameShape(source.type.shape.slice(-2), shape.slice(-2))) {
    if (node.op === 'RESHAPE') return matricesOf(b, source, wishes);
    if (node.op === 'TILE' && wishes.unrepeated) {
      // The repeated axes must be the last before the matrices.
      const first = node.attributes.multiples.findIndex((multiple) => multiple > 1);
      if (first >= 0 && source.type.shape.slice(first, -2).every((extent) => extent === 1)) {
        const inner = matricesOf(b, source, wishes);
        return { ...inner, repeats: inner.repeats * elementCount(node.attributes.multiples) };
      }
    }
    if (ELEMENTWISE.includes(node.op) && b.usesOf(x) === 1 && !(node.op === 'RESCALE' && node.attributes.perChannel)) {
      const inner = matricesOf(b, source, { ...wishes, unscaled: false });
      const scale = node.op === 'MUL' && element === 'f16' ? literalValue(node.inputs.find(isLiteral))! : NaN;
      if (wishes.unscaled && Number.isFinite(scale)) return { ...inner, scales: [scale] };
      const { length } = inner.value.type.shape;
      const operands = broadcastOperands(node).map((operand) =>
        operand === source ? inner.value : b.literal(operand.type.element, length, literalValue(operand)!),
      );
      return { ...inner, value: reapplied(b, node, operands) };
    }
  }
  return { value: wishes.transposed ? b.transpose(x, swapped) : x, repeats: 1, scales: [] };
}

/** With `unscaled`, the factors of queries and keys move to the scores. */
function attentionOf(
  b: Lowerer,
  node: Node<'MATMUL'>,
  region: RowRegion,
  unscaled: boolean,
): AttentionNode | undefined {
  const { product } = region;
  const keysAndValues = (unrepeated: boolean): Matrices[] => [
    matricesOf(b, product.inputs[1], { transposed: true, unscaled, unrepeated }),
    matricesOf(b, node.inputs[1], { unrepeated }),
  ];
  const shared = keysAndValues(true);
  const [keys, values] = shared[0].repeats === shared[1].repeats ? shared : keysAndValues(false);
  const queries = matricesOf(b, product.inputs[0], { unscaled });

  // The heads that share their keys and values become more queries of one head.
  const { element, shape } = node.outputs[0].type;
  const [batches, rows] = [shape[0] / keys.repeats, shape[1] * keys.repeats];
  const found = rowProgramOf(b, region, [batches, rows], [...queries.scales, ...keys.scales]);
  if (!found) return undefined;
  const batched = ({ value }: Matrices): Value => {
    const length = value.type.shape.at(-1)!;
    return b.reshape(value, [batches, elementCount(value.type.shape) / batches / length, length]);
  };
  const [first, second] = [product.attributes, node.attributes];
  return {
    op: 'ATTENTION',
    attributes: {
      program: found.program,
      zeroPoints: { queries: first.aZp, keys: first.bZp, weights: second.aZp, values: second.bZp },
    },
    inputs: [...[queries, keys, values].map(batched), ...found.operands],
    outputs: [{ type: { element, shape: [batches, rows, shape[2]] } }],
    location: node.location,
    sources: sourcesOf([product, ...region.nodes, node]),
  };
}

function attend(b: Lowerer, node: Node<'MATMUL'>, context: PassContext): Value | undefined {
  const { machine } = context;
  const isLarge = elementCount(node.inputs[0].type.shape) > MOST_STORED_SCORES[machine.style];
  // Barriers are dear on a CPU, so there attention is never one kernel.
  const mayFuse = machine.style === 'gpu';
  const region = mayFuse || isLarge ? findRowRegion(b, node.inputs[0]) : undefined;
  // Products with weights are better served by tiles that read them packed.
  if (!region || [region.product, node].every(({ inputs }) => b.isFixed(inputs[1]))) return undefined;
  const fused = mayFuse ? attentionOf(b, node, region, true) : undefined;
  if (fused && fused.inputs.length <= 3 + MOST_OPERANDS && attentionForm(fused, context)) return b.add(fused)[0];
  const apart = isLarge ? attentionOf(b, node, region, false) : undefined;
  return apart && attendInBlocks(b, apart, machine);
}

export function attentionRule(context: PassContext): Rule<Operation> {
  return rule<Operation, 'MATMUL'>('recognize attention', ['MATMUL'], (node, b) => {
    const result = attend(b, node, context);
    return result && b.reshape(result, node.outputs[0].type.shape);
  });
}
