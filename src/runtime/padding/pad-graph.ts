/**
 * Lets one compiled graph serve many shapes, each with the results of its own.
 *
 * A model is converted twice: for the exact shapes, and for a larger capacity. The two graphs are walked side by side,
 * and must have the same operators. The capacity's graph then gets a mask or a gather wherever padding could reach a
 * real element, and every number in which the two differ becomes data in a small extra input. Nothing is assumed of
 * how a model depends on its shapes: what cannot be shown to be the same is refused, and compiled exactly instead.
 */
import { createHash } from 'node:crypto';
import { GraphError } from '../../base/errors.js';
import { sameShape, type Shape } from '../../base/shape.js';
import { spellArithmetic } from '../../graph/idioms/arithmetic.js';
import { inferShapes } from '../../graph/infer.js';
import type { Graph, Node, Value } from '../../graph/ir.js';
import { isLiteral } from '../../graph/node-builder.js';
import { capacityOf, extentOf, leadingLayout, need, Unpaddable } from './layout.js';
import { PaddedBuilder, type ExtraInput, type Padded } from './padded-builder.js';
import { reconciled } from './reconcile.js';
import { padOperator } from './rules.js';
import { PaddingStep } from './step.js';

export interface PaddedGraph {
  /** Its inputs are the capacity's, and then the extras. The real elements of each port lie in its leading corner. */
  readonly graph: Graph;
  /** Two padded graphs of one capacity are the same if this is. */
  readonly signature: string;
  readonly extras: readonly ExtraInput[];
}

/**
 * Throws `Unpaddable` where the results might differ. `outputShapes` asks for outputs of other capacities, so that one
 * can serve as the next run's input. It is heeded where the real elements fit.
 */
export function padGraph(own: Graph, capacity: Graph, outputShapes: readonly (Shape | undefined)[] = []): PaddedGraph {
  const [exact, large] = reconciled(own, capacity);
  const counts = ({ inputs, nodes, outputs }: Graph): Shape => [inputs.length, nodes.length, outputs.length];
  need(sameShape(counts(exact), counts(large)), 'the graphs have different operators');
  const b = new PaddedBuilder();
  const partners = new Map<Value, Value>();
  const padded = new Map<Value, Padded>();
  const define = (value: Value, partner: Value, form: Padded): void => {
    const fits =
      value.type.element === partner.type.element &&
      sameShape(form.layout.map(extentOf), value.type.shape) &&
      sameShape(form.layout.map(capacityOf), partner.type.shape);
    need(fits, 'a result does not have the shape that its operands give it');
    partners.set(value, partner);
    padded.set(value, form);
  };
  const arePaired = (value: Value, partner: Value): boolean =>
    value.constant
      ? !!partner.constant && value.type.element === partner.type.element
      : partners.get(value) === partner;

  exact.inputs.forEach((input, at) => {
    const value = large.inputs[at];
    define(input, value, { value, layout: leadingLayout(input.type.shape, value.type.shape) });
  });
  exact.nodes.forEach((node, at) => {
    const other = large.nodes[at];
    const isSame = node.op === other.op && node.inputs.length === other.inputs.length;
    need(isSame && node.inputs.every((x, i) => arePaired(x, other.inputs[i])), 'the graphs have different operators');
    b.location = other.location;
    padOperator(new PaddingStep(b, node, other, padded)).forEach((form, i) =>
      define(node.outputs[i], other.outputs[i], form),
    );
  });
  const outputs = exact.outputs.map((output, at) => {
    const partner = large.outputs[at];
    need(arePaired(output, partner), 'the graphs have different outputs');
    const { shape } = output.type;
    const form = padded.get(output) ?? b.constant(output, partner, leadingLayout(shape, partner.type.shape));
    const [{ value }, wanted] = [b.compacted(form), outputShapes[at]];
    const fits = (extent: number, axis: number): boolean => extent >= shape[axis] && extent <= value.type.shape[axis];
    return wanted?.length === shape.length && wanted.every(fits)
      ? b.slice(
          value,
          shape.map(() => 0),
          wanted,
        )
      : value;
  });

  const { values, extras } = b.finishExtras();
  const live = b.finish([...large.inputs, ...values], outputs);
  const graph = { ...live, nodes: spellArithmetic<Node>(live.nodes) };
  return { graph, signature: signatureOf(graph), extras };
}

/** The graph as TOSA's rules see it. They refuse a mask on some of the rarer element types. */
export function verified(graph: Graph): Graph {
  try {
    return inferShapes(graph);
  } catch (error) {
    throw error instanceof GraphError ? new Unpaddable(error.message) : error;
  }
}

/** The capacity's own constants are the same for every shape, so only where they are used matters. */
function signatureOf({ inputs, nodes, outputs }: Graph): string {
  const names = new Map<Value, string>(inputs.map((value, at) => [value, `input ${at} ${value.type.shape}`]));
  const nameOf = (value: Value): string =>
    names.get(value) ?? (isLiteral(value) ? `${value.constant!.read()}` : `${value.name} ${value.type.shape}`);
  const hash = createHash('sha256');
  nodes.forEach((node, at) => {
    hash.update(`${node.op} ${JSON.stringify(node.attributes)} ${node.inputs.map(nameOf).join(';')}\n`);
    node.outputs.forEach((value, i) => names.set(value, `%${at}.${i}`));
  });
  return hash.update(outputs.map(nameOf).join(';')).digest('base64');
}
