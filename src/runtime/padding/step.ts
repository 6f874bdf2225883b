/** One operator as the exact graph and the capacity's graph have it, and what rules need to pad it. */
import { isDeepStrictEqual } from 'node:util';
import { range } from '../../base/math.js';
import type { OperatorName } from '../../graph/attributes.js';
import type { Node, Value } from '../../graph/ir.js';
import {
  capacityOf,
  extentOf,
  isPadded,
  leading,
  leadingLayout,
  need,
  sameAxis,
  withoutFills,
  type AxisLayout,
  type PaddedLayout,
} from './layout.js';
import type { Padded, PaddedBuilder } from './padded-builder.js';

export class PaddingStep<Op extends OperatorName = OperatorName> {
  constructor(
    readonly b: PaddedBuilder,
    readonly exact: Node<Op>,
    readonly large: Node<Op>,
    /** The padded form of each of the exact graph's values. */
    private readonly padded: Map<Value, Padded>,
  ) {}

  isConstant(index: number): boolean {
    return this.exact.inputs[index].constant !== undefined;
  }

  /** A constant is laid out to suit its user: with `wishes` on some axes, and otherwise with its real elements first. */
  operand(index: number, wishes: readonly (AxisLayout | undefined)[] = []): Padded {
    const [exact, large] = [this.exact.inputs[index], this.large.inputs[index]];
    if (!exact.constant) return this.padded.get(exact) as Padded;
    const layout = leadingLayout(exact.type.shape, large.type.shape).map((own, axis) => {
      const wish = wishes[axis];
      return wish && extentOf(wish) === extentOf(own) && capacityOf(wish) === capacityOf(own) ? wish : own;
    });
    return this.b.constant(exact, large, layout);
  }

  /** An operand that must not depend on the shapes at all, such as a convolution's weights. */
  fixed(index: number): Value {
    const { value, layout } = this.operand(index);
    need(!layout.flat().some(isPadded) && this.isConstant(index) === !!value.constant, 'a parameter changes');
    return value;
  }

  /** Later users of an operand get this form of it, which has the same real elements. */
  replace(index: number, form: Padded): void {
    if (!this.isConstant(index)) this.padded.set(this.exact.inputs[index], form);
  }

  /**
   * These operands, with one layout on each of the axes that they share. `groups` lists those as the axis in each
   * operand. An extent of 1 broadcasts, and is left alone.
   */
  aligned(indices: readonly number[], groups: readonly (readonly number[])[]): Padded[] {
    const forms = indices.map((index) => (this.isConstant(index) ? undefined : this.operand(index)));
    const wishes = indices.map((): AxisLayout[] => []);
    for (const axes of groups) {
      const layouts = (): AxisLayout[] =>
        forms.flatMap((form, at) => (form && form.layout[axes[at]].length > 0 ? [form.layout[axes[at]]] : []));
      if (layouts().some((layout, _, [first]) => !sameAxis(layout, first)))
        forms.forEach((form, at) => (forms[at] = form && this.b.compacted(form, [axes[at]])));
      axes.forEach((axis, at) => (wishes[at][axis] = layouts()[0]));
    }
    const operands = indices.map((index, at) => forms[at] ?? this.operand(index, wishes[at]));
    for (const axes of groups) {
      const layouts = operands.map(({ layout }, at) => layout[axes[at]]).filter(({ length }) => length > 0);
      need(
        layouts.every((layout) => sameAxis(layout, layouts[0])),
        'an operand broadcasts in only one of the graphs',
      );
    }
    return operands;
  }

  /** The layout of an axis of the result, where its real elements come first. */
  leadingAxis(axis: number): AxisLayout {
    return leading(this.exact.outputs[0].type.shape[axis], this.large.outputs[0].type.shape[axis]);
  }

  /** Requires the two operators to have equal attributes, apart from these. */
  sameBut(...keys: readonly string[]): void {
    const rest = ({ attributes }: Node<Op>): unknown =>
      Object.entries(attributes).filter(([key]) => !keys.includes(key));
    need(isDeepStrictEqual(rest(this.exact), rest(this.large)), 'an attribute changes');
  }

  /** Adds the capacity's operator on these operands. Its results have `layout`, with nothing known of their padding. */
  emit(inputs: readonly Value[], layout: PaddedLayout, attributes: object = this.large.attributes): Padded[] {
    const outputs = this.large.outputs.map(({ type }) => ({ type }));
    this.b.append({ ...this.large, attributes, inputs, outputs } as Node);
    return outputs.map((value) => ({ value, layout: withoutFills(layout) }));
  }

  get operands(): number[] {
    return range(this.exact.inputs.length);
  }
}
