/** The work between the two products of attention, which treats each query's row of scores by itself. */
import type { Dataflow, Value } from '../../graph/ir.js';
import { isLiteral, literalValue } from '../../graph/node-builder.js';
import { formatAttributes } from '../../graph/print.js';
import type { Operation, ReductionNode } from './operation.js';

/** Weights that are the softmax of `logits`, or zero in whole rows. */
export interface Softmax {
  readonly logits: Value;
  /** A row whose weights would be NaN gets zeros. */
  readonly hidesNan: boolean;
  /** So does a row for which a condition has this value. */
  readonly guards: readonly { readonly condition: Value; readonly hidesIf: boolean }[];
  /** What the conditions need. None of these depends on another. */
  readonly reductions: readonly ReductionNode[];
}

export function isReduction(node: Operation): node is ReductionNode {
  return node.op.startsWith('REDUCE_');
}

/**
 * Elementwise operations, and reductions along the last axis, from the scores to the weights. Its values are
 * `[batches, queries, keys]` or `[batches, queries, 1]`. Its inputs are the scores, and then masks, biases and tables.
 */
export class RowProgram implements Dataflow<Operation> {
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  readonly nodes: readonly Operation[];

  /** With `softmax`, one pass over the keys is enough. Otherwise each reduction takes a pass of its own. */
  constructor(
    { inputs, outputs, nodes }: Dataflow<Operation>,
    readonly softmax: Softmax | undefined,
  ) {
    [this.inputs, this.outputs, this.nodes] = [inputs, outputs, nodes];
  }

  get reductions(): ReductionNode[] {
    return this.nodes.filter(isReduction);
  }

  /** The inputs that have an element for each score. */
  get masks(): Value[] {
    return this.inputs.slice(1).filter(({ type: { shape } }) => shape.length === 3 && shape[2] > 1);
  }

  /** The tables of bytes, which kernels copy to shared memory. */
  get tables(): Value[] {
    return this.inputs.filter(({ type }) => type.shape.length === 1 && type.element === 'i8');
  }

  /** Equal texts mean equal programs, which is how nodes and kernels are told apart. */
  toJSON(): string {
    const values = [...this.inputs, ...this.nodes.map(({ outputs }) => outputs[0])];
    const name = (value: Value): string => {
      const literal = literalValue(value);
      return isLiteral(value) ? `${Object.is(literal, -0) ? '-0' : literal}` : `$${values.indexOf(value)}`;
    };
    const steps = this.nodes.map(
      ({ op, inputs, outputs, attributes }) =>
        `${outputs[0].type.element} ${op}(${inputs.map(name).join(', ')})${formatAttributes(attributes)}`,
    );
    return steps.join('; ');
  }
}
