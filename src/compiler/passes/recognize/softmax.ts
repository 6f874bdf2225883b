/** Finds the softmax in a row program, with the guards that exporters put around it. */
import { isFloat } from '../../../base/element.js';
import { nodesBetween, producersOf } from '../../../graph/dataflow.js';
import type { Dataflow, Value } from '../../../graph/ir.js';
import { literalValue } from '../../../graph/node-builder.js';
import type { Operation, ReductionNode } from '../../schedule/operation.js';
import { isReduction, type Softmax } from '../../schedule/row-program.js';

class SoftmaxFinder {
  private readonly producers: Map<Value, Operation>;

  constructor(nodes: readonly Operation[]) {
    this.producers = producersOf(nodes);
  }

  /** A kernel computes in f32, so casts between floats change nothing in it. */
  private uncast(value: Value): Value {
    const node = this.producers.get(value);
    const isPlain = node?.op === 'CAST' && [value, node.inputs[0]].every(({ type }) => isFloat(type.element));
    return isPlain ? this.uncast(node.inputs[0]) : value;
  }

  /** The operands of the value's producer, if that is an `op`. */
  private operands(op: Operation['op'], value: Value | undefined): Value[] {
    const node = value && this.producers.get(this.uncast(value));
    return node?.op === op ? node.inputs.map((input) => this.uncast(input)) : [];
  }

  private reductionsOf(values: readonly Value[]): ReductionNode[] {
    return nodesBetween((value) => this.producers.get(value), [], values).filter(isReduction);
  }

  private logitsOf(weights: Value): Value | undefined {
    const [a, b] = this.operands('MUL', weights);
    const quotients = [
      this.operands('DIVIDE', weights),
      [a, ...this.operands('RECIPROCAL', b)],
      [b, ...this.operands('RECIPROCAL', a)],
    ];
    const [powers] = quotients.find(([top, bottom]) => top && this.operands('REDUCE_SUM', bottom)[0] === top) ?? [];
    const [logits, largest] = this.operands('SUB', this.operands('EXP', powers)[0]);
    return logits && this.operands('REDUCE_MAX', largest)[0] === logits ? logits : undefined;
  }

  /** Whether `condition` has the value `when` exactly where `x` is NaN. */
  private testsNan(condition: Value, when: boolean, x: Value): boolean {
    const [negated] = this.operands('LOGICAL_NOT', condition);
    if (negated) return this.testsNan(negated, !when, x);
    const [a, b] = this.operands('EQUAL', condition);
    return !when && a === x && b === x;
  }

  find(weights: Value): Softmax | undefined {
    const [condition, then, otherwise] = this.operands('SELECT', weights);
    if (!condition) {
      const logits = this.logitsOf(weights);
      const isPlain = logits && this.reductionsOf([logits]).length === 0;
      return isPlain ? { logits, hidesNan: false, guards: [], reductions: [] } : undefined;
    }
    const hidesIf = literalValue(then) === 0;
    const kept = hidesIf ? otherwise : then;
    const inner = hidesIf || literalValue(otherwise) === 0 ? this.find(kept) : undefined;
    if (!inner) return undefined;
    if (this.testsNan(condition, hidesIf, kept)) return { ...inner, hidesNan: true };
    const guards = [...inner.guards, { condition, hidesIf }];
    const reductions = this.reductionsOf(guards.map((guard) => guard.condition));
    const areFirst = reductions.every(({ inputs }) => this.reductionsOf(inputs).length === 0);
    return condition.type.shape[2] === 1 && areFirst ? { ...inner, guards, reductions } : undefined;
  }
}

export function findSoftmax({ nodes, outputs }: Dataflow<Operation>): Softmax | undefined {
  return new SoftmaxFinder(nodes).find(outputs[0]);
}
