/**
 * A CONCAT needs no kernel. Either its readers choose among the parts, or the parts' producers write straight into
 * one tensor. The second is the rule, since readers then load whole vectors with no branch.
 */
import { producersOf, useCounts } from '../../../graph/dataflow.js';
import type { Node, Value } from '../../../graph/ir.js';
import { NodeBuilder } from '../../../graph/node-builder.js';
import type { PartPlacement } from '../../schedule/group.js';
import { roleOf } from '../../schedule/operation-table.js';
import type { LoweredGraph, Operation } from '../../schedule/operation.js';
import { type Hoisting, hoist } from './hoisting.js';

const MOST_CHOSEN_PARTS = 4;

export interface AssembledGraph extends LoweredGraph, Hoisting {
  /** The CONCATs whose parts are written in place. */
  readonly assembled: ReadonlySet<Operation>;
  /** The tensor that each such part lies in. */
  readonly placements: ReadonlyMap<Value, PartPlacement>;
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

export function assembleConcats(lowered: LoweredGraph, decodes: boolean): AssembledGraph {
  const graph = returnConcatsDirectly(lowered);
  const [producers, uses] = [producersOf(graph.nodes), useCounts(graph)];
  const { hoisted, decoded } = hoist(graph, decodes);
  const returned = new Set(graph.outputs);
  const placed = new Set<Value>();
  const assembled: Node<'CONCAT'>[] = [];
  const b = new NodeBuilder<Operation>();

  for (const node of graph.nodes) {
    if (node.op !== 'CONCAT') {
      b.append(node);
      continue;
    }
    const [whole] = node.outputs;
    const isWritten = (part: Value): boolean => {
      const producer = producers.get(part);
      if (!producer || placed.has(part) || returned.has(part) || hoisted.has(part) !== hoisted.has(whole)) return false;
      return producer.op === 'CONCAT' ? placed.has(b.producerOf(part)!.inputs[0]) : roleOf(producer) !== 'view';
    };
    // Joined weights are chosen by the kernel that packs them, and so stored only once.
    const isChosen = !hoisted.has(whole) || node.inputs.every((part) => !isWritten(part));
    const fewParts =
      node.inputs.length <= MOST_CHOSEN_PARTS && uses.get(whole) === 1 && !returned.has(whole) && isChosen;
    if (decoded.has(whole) || (fewParts && !node.inputs.every(isWritten))) {
      b.append(node);
      continue;
    }
    b.location = node.location;
    const parts = node.inputs.map((input) => {
      const part = isWritten(input) ? input : b.copy(input);
      placed.add(part);
      if (hoisted.has(whole)) hoisted.add(part);
      return part;
    });
    assembled.push({ ...node, inputs: parts });
    b.append(assembled[assembled.length - 1]);
  }

  // Outer CONCATs come last, and must have their place before those inside them.
  const placements = new Map<Value, PartPlacement>();
  for (const { attributes, inputs, outputs } of [...assembled].reverse()) {
    const whole = placements.get(outputs[0]) ?? { tensor: outputs[0], origin: outputs[0].type.shape.map(() => 0) };
    const origin = [...whole.origin];
    for (const part of inputs) {
      placements.set(part, { tensor: whole.tensor, origin: [...origin] });
      origin[attributes.axis] += part.type.shape[attributes.axis];
    }
  }
  return { ...graph, nodes: b.all, assembled: new Set(assembled), placements, hoisted, decoded };
}
