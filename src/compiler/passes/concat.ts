/**
 * A CONCAT needs no kernel. Either its readers choose among the parts, or the parts' producers write straight into
 * one tensor. The second is the rule, since readers then load whole vectors with no branch.
 */
import type { Node, Value } from '../../graph/ir.js';
import type { Placement } from '../schedule/group.js';
import { type LoweredGraph, type Operation, producersOf, roleOf, useCounts } from '../schedule/operation.js';
import { Rewriter } from './lower/rewriter.js';

const MOST_CHOSEN_PARTS = 4;

export interface AssembledGraph extends LoweredGraph {
  /** The CONCATs whose parts are written in place. */
  readonly assembled: ReadonlySet<Operation>;
  /** The tensor that each such part lies in. */
  readonly placements: ReadonlyMap<Value, Placement>;
  /** The results that depend on constants alone. */
  readonly derived: ReadonlySet<Value>;
}

function derivedValues({ nodes, outputs }: LoweredGraph): Set<Value> {
  const derived = new Set<Value>();
  const returned = new Set(outputs);
  for (const node of nodes) {
    if (!node.inputs.every((input) => input.constant || derived.has(input))) continue;
    for (const output of node.outputs) if (!returned.has(output)) derived.add(output);
  }
  return derived;
}

/** Lets a CONCAT that only an output's copy reads write that output itself. */
function returnConcatsDirectly(graph: LoweredGraph): LoweredGraph {
  const [producers, uses] = [producersOf(graph.nodes), useCounts(graph)];
  const skipped = new Set<Operation | undefined>();
  const outputs = graph.outputs.map((output) => {
    const source = producers.get(output)!.inputs[0];
    const producer = producers.get(source);
    const standsAlone = producer && (producer.op === 'CONCAT' || roleOf(producer) === 'special');
    if (!standsAlone || uses.get(source) !== 1) return output;
    skipped.add(producers.get(output));
    return source;
  });
  return { ...graph, outputs, nodes: graph.nodes.filter((node) => !skipped.has(node)) };
}

export function assembleConcats(lowered: LoweredGraph): AssembledGraph {
  const graph = returnConcatsDirectly(lowered);
  const [producers, uses, derived] = [producersOf(graph.nodes), useCounts(graph), derivedValues(graph)];
  const returned = new Set(graph.outputs);
  const placed = new Set<Value>();
  const assembled: Node<'CONCAT'>[] = [];
  const r = new Rewriter();

  for (const node of graph.nodes) {
    if (node.op !== 'CONCAT') {
      r.add(node);
      continue;
    }
    const [whole] = node.outputs;
    const isWritten = (part: Value): boolean => {
      const producer = producers.get(part);
      if (!producer || placed.has(part) || returned.has(part) || derived.has(part) !== derived.has(whole)) return false;
      return producer.op === 'CONCAT' ? placed.has(r.producerOf(part)!.inputs[0]) : roleOf(producer) !== 'view';
    };
    const fewParts = node.inputs.length <= MOST_CHOSEN_PARTS && uses.get(whole) === 1 && !returned.has(whole);
    if (fewParts && !node.inputs.every(isWritten)) {
      r.add(node);
      continue;
    }
    r.location = node.location;
    const parts = node.inputs.map((input) => {
      const part = isWritten(input) ? input : r.copy(input);
      placed.add(part);
      if (derived.has(whole)) derived.add(part);
      return part;
    });
    assembled.push({ ...node, inputs: parts });
    r.add(assembled[assembled.length - 1]);
  }

  // Outer CONCATs come last, and must have their place before those inside them.
  const placements = new Map<Value, Placement>();
  for (const { attributes, inputs, outputs } of [...assembled].reverse()) {
    const whole = placements.get(outputs[0]) ?? { tensor: outputs[0], origin: outputs[0].type.shape.map(() => 0) };
    const origin = [...whole.origin];
    for (const part of inputs) {
      placements.set(part, { tensor: whole.tensor, origin: [...origin] });
      origin[attributes.axis] += part.type.shape[attributes.axis];
    }
  }
  return { ...graph, nodes: r.nodes, assembled: new Set(assembled), placements, derived };
}
