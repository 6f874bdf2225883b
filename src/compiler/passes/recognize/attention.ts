/**
 * Finds `softmax(q × k · scale + bias) × v`, as exporters spell it out in a dozen operators, and makes it one
 * operation, so that the scores never reach memory.
 */
import { isFloat } from '../../../base/element.js';
import { sameShape, type Shape } from '../../../base/shape.js';
import type { OperatorName } from '../../../graph/attributes.js';
import { sourcesOf } from '../../../graph/idioms/index.js';
import type { Node, Value } from '../../../graph/ir.js';
import { isLiteral, literalValue } from '../../../graph/node-builder.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { DeviceProfile } from '../../plan/device.js';
import { layOutAttention } from '../../schedule/attention.js';
import type { Operation } from '../../schedule/operation.js';
import type { Lowerer } from '../context.js';

interface Scores {
  readonly product: Node<'MATMUL'>;
  readonly scale: number;
  /** What is added, the shape in which it is, and the factor that applies to it afterwards. */
  readonly bias?: { readonly value: Value; readonly shape: Shape; readonly scale: number };
  readonly nodes: readonly Node[];
}

const lastOf = (value: Value): number => value.type.shape[value.type.shape.length - 1];

class AttentionFinder {
  constructor(private readonly b: Lowerer) {}

  /** The producer of a value that nothing outside the pattern needs. */
  private made<Op extends OperatorName>(op: Op, value: Value | undefined, uses: number = 1): Node<Op> | undefined {
    return value && this.b.usesOf(value) === uses ? this.b.made(op, value) : undefined;
  }

  /** A cast between floats, or a reshape that keeps the rows. */
  private unchanged(value: Value, uses: number = 1): Node | undefined {
    const node = this.made('CAST', value, uses) ?? this.made('RESHAPE', value, uses);
    const [x] = node?.inputs ?? [];
    return node && isFloat(x.type.element) && isFloat(value.type.element) && lastOf(x) === lastOf(value)
      ? node
      : undefined;
  }

  private alongRows<Op extends 'REDUCE_MAX' | 'REDUCE_SUM'>(
    op: Op,
    value: Value | undefined,
    of: Value,
  ): Node | undefined {
    const node = this.made(op, value) as Node<'REDUCE_SUM'> | undefined;
    return node?.inputs[0] === of && node.attributes.axis === of.type.shape.length - 1 ? node : undefined;
  }

  /** `value`, which has `uses` readers, as a scaled and biased product. */
  private scores(value: Value, uses: number, scale: number, mayAdd: boolean): Scores | undefined {
    const product = this.made('MATMUL', value, uses);
    if (product) return { product, scale, nodes: [product] };
    const through = (node: Node, rest: Scores | undefined): Scores | undefined =>
      rest && { ...rest, nodes: [...rest.nodes, node] };
    const same = this.unchanged(value, uses);
    if (same) return through(same, this.scores(same.inputs[0], 1, scale, mayAdd));
    const node = this.made('MUL', value, uses) ?? (mayAdd ? this.made('ADD', value, uses) : undefined);
    for (const side of node ? [0, 1] : []) {
      const [x, other] = [node!.inputs[side], node!.inputs[1 - side]];
      if (!sameShape(x.type.shape, value.type.shape) || (node!.op === 'MUL' && !isLiteral(other))) continue;
      if (node!.op === 'MUL') {
        return through(node!, this.scores(x, 1, scale * literalValue(other)!, mayAdd));
      }
      const rest = through(node!, this.scores(x, 1, scale, false));
      if (rest) return { ...rest, bias: { value: other, shape: value.type.shape, scale } };
    }
    return undefined;
  }

  /** The scores of which `value` is the softmax. */
  private softmax(value: Value): Scores | undefined {
    const same = this.unchanged(value);
    const node = same ?? this.made('MUL', value);
    if (!node) return undefined;
    const ending = (scores: Scores | undefined, ...nodes: Node[]): Scores | undefined =>
      scores && { ...scores, nodes: [...scores.nodes, ...nodes, node] };
    if (same) return ending(this.softmax(same.inputs[0]));
    for (const side of [0, 1]) {
      const [exp, reciprocal] = [
        this.made('EXP', node.inputs[side], 2),
        this.made('RECIPROCAL', node.inputs[1 - side]),
      ];
      const sum = exp && this.alongRows('REDUCE_SUM', reciprocal?.inputs[0], exp.outputs[0]);
      const difference = this.made('SUB', exp?.inputs[0]);
      const max = difference && this.alongRows('REDUCE_MAX', difference.inputs[1], difference.inputs[0]);
      if (sum && max) return ending(this.scores(max.inputs[0], 2, 1, true), max, difference, exp, sum, reciprocal!);
    }
    return undefined;
  }

  /** The result of a MATMUL that ends attention; undefined for any other. */
  replace(node: Node<'MATMUL'>, device: DeviceProfile): Value | undefined {
    const { b } = this;
    const [weights, values] = node.inputs;
    const scores = values.type.element === 'f16' ? this.softmax(weights) : undefined;
    if (!scores || !sameShape(scores.product.outputs[0].type.shape, weights.type.shape)) return undefined;
    const [queries, keys] = scores.product.inputs;
    const layout =
      queries.type.element === 'f16' ? layOutAttention(lastOf(queries), lastOf(values), device) : undefined;
    if (!layout) return undefined;

    const { bias, scale } = scores;
    const inputs = [queries, b.transpose(keys, [0, 2, 1]), values];
    if (bias) inputs.push(b.reshape(b.tileTo(bias.value, bias.shape), weights.type.shape));
    const output: Value = { type: node.outputs[0].type };
    const attributes = { scale, biasScale: bias?.scale ?? 0, layout };
    const sources = sourcesOf([...scores.nodes, node]);
    return b.add({ op: 'ATTENTION', attributes, inputs, outputs: [output], location: node.location, sources })[0];
  }
}

export function attentionRule(device: DeviceProfile): Rule<Operation> {
  return rule<Operation, 'MATMUL'>('recognize attention', ['MATMUL'], (node, b) =>
    new AttentionFinder(b).replace(node, device),
  );
}
