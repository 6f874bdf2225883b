/**
 * The one driver of graph rewrites. It rebuilds a graph node by node, and offers each new node to the rules, those that
 * rules add included. So a rule always sees operands that are rewritten already, and one walk is enough.
 */
import { useCounts } from './dataflow.js';
import type { AnyNode, Dataflow, Value } from './ir.js';
import { NodeBuilder } from './node-builder.js';

export interface Rule<N extends AnyNode> {
  readonly name: string;
  /** The operations that it looks at. */
  readonly ops: readonly string[];
  /** Values equal to the node's results, or undefined to leave it. Nodes that it adds in vain are dropped. */
  apply(node: N, b: Rewriter<N>): Value | readonly Value[] | undefined;
}

/** A rule whose node has the type that its operations give. */
export function rule<N extends AnyNode, Op extends N['op']>(
  name: string,
  ops: readonly Op[],
  apply: (node: Extract<N, { op: Op }>, b: Rewriter<N>) => Value | readonly Value[] | undefined,
): Rule<N> {
  return { name, ops, apply };
}

/** Rules add nodes, which meet rules in turn. Beyond this depth they stay as they are, which bounds the stack. */
const MOST_NESTED_RULES = 24;

export class Rewriter<N extends AnyNode> extends NodeBuilder<N> {
  private readonly rules = new Map<string, Rule<N>[]>();
  private readonly uses = new Map<Value, number>();
  private readonly replaced = new Map<Value, Value>();
  private depth = 0;

  /** `applied` counts the uses of each rule. */
  constructor(
    rules: readonly Rule<N>[],
    private readonly applied?: Map<string, number>,
  ) {
    super();
    for (const each of rules) for (const op of each.ops) this.rules.set(op, [...(this.rules.get(op) ?? []), each]);
  }

  /** How many operands and outputs of the original graph the value serves. One that a rule made serves one. */
  usesOf(value: Value): number {
    return this.uses.get(value) ?? 1;
  }

  /** What stands for a value of the original graph that has been reached. */
  current(value: Value): Value {
    return this.replaced.get(value) ?? value;
  }

  protected override simplify(node: N): readonly Value[] | undefined {
    const rules = this.rules.get(node.op);
    if (!rules || this.depth >= MOST_NESTED_RULES) return undefined;
    const outer = this.location;
    this.location = node.location;
    this.depth++;
    let results: readonly Value[] | undefined;
    for (let i = 0; i < rules.length && !results; i++) {
      const found = rules[i].apply(node, this);
      if (!found || found === node.outputs[0]) continue;
      results = 'type' in found ? [found] : found;
      this.applied?.set(rules[i].name, (this.applied.get(rules[i].name) ?? 0) + 1);
    }
    this.depth--;
    this.location = outer;
    return results;
  }

  run(graph: Dataflow<N>): Dataflow<N> {
    const counts = useCounts(graph);
    const { replaced } = this;
    const current = (value: Value): Value => this.current(value);
    for (const input of graph.inputs) this.uses.set(input, counts.get(input) ?? 0);
    for (const node of graph.nodes) {
      const changed = node.inputs.some((value) => replaced.has(value));
      const results = this.add(changed ? { ...node, inputs: node.inputs.map(current) } : node);
      node.outputs.forEach((output, i) => {
        const result = results[i];
        if (result !== output) replaced.set(output, result);
        // A node that gives way to its own operand no longer uses it.
        const vanished = node.inputs.some((input) => current(input) === result) ? 1 : 0;
        this.uses.set(result, (this.uses.get(result) ?? vanished) + (counts.get(output) ?? 0) - vanished);
      });
    }
    return this.finish(graph.inputs, graph.outputs.map(current));
  }
}

/** The graph after the rules, with no common subexpressions and no dead nodes. `applied` counts each rule's uses. */
export function rewrite<N extends AnyNode>(
  graph: Dataflow<N>,
  rules: readonly Rule<N>[],
  applied?: Map<string, number>,
): Dataflow<N> {
  return new Rewriter(rules, applied).run(graph);
}
