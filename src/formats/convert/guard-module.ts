/**
 * Keeps guards in a VGF, as a graph module that no segment uses and other readers therefore pass over. Each output is a
 * guard's value held to its range by MAXIMUM and MINIMUM, and the name of that MINIMUM is the message.
 */
import { FormatError } from '../../base/errors.js';
import { elementCount } from '../../base/shape.js';
import { producersOf, removeDeadNodes } from '../../graph/dataflow.js';
import { type Guard, guardGraph, type Guards, type InputGuards } from '../../graph/guards.js';
import { inferShapes } from '../../graph/infer.js';
import type { Node, Slot, Value } from '../../graph/ir.js';
import { literalValue, NodeBuilder } from '../../graph/node-builder.js';
import { readSpirvGraph } from '../spirv-graph/read.js';
import { writeSpirvGraph } from '../spirv-graph/write.js';
import type { VgfModel, VgfModule } from '../vgf/model.js';

const NAME = 'scoria_guards';
const SEPARATOR = ': ';
/** Debug names are cut at 200 characters, and the explanation must survive. */
const LONGEST_SUBJECT = 90;
const MOST_INLINE_ELEMENTS = 1 << 14;

/** The module holds its own constants, so it cannot keep a guard that needs weights. */
export function storableGuards({ list, nodes }: Guards): Guards {
  const isWeight = ({ constant, type }: Value): boolean =>
    !!constant && elementCount(type.shape) > MOST_INLINE_ELEMENTS;
  const weighty = new Set<Value>();
  for (const { inputs, outputs } of nodes) {
    if (inputs.some((value) => isWeight(value) || weighty.has(value))) outputs.forEach((value) => weighty.add(value));
  }
  return { list: list.filter(({ value }) => !weighty.has(value)), nodes };
}

export function writeGuardModule(inputs: readonly Value[], guards: Guards): VgfModule {
  const b = new NodeBuilder<Node>();
  const outputs = guards.list.map(({ value, allowed: [low, high], subject, explain }) => {
    const bound = (op: 'MAXIMUM' | 'MINIMUM', x: Value, limit: number, location?: string): Value => {
      const operands = [x, b.literal('i32', x.type.shape.length, limit)];
      return b.append({
        op,
        attributes: { nanMode: 'propagate' },
        inputs: operands,
        outputs: [{ type: x.type }],
        location,
      })[0];
    };
    return bound(
      'MINIMUM',
      bound('MAXIMUM', value, low),
      high,
      subject.slice(0, LONGEST_SUBJECT) + SEPARATOR + explain(0),
    );
  });
  const graph = { inputs, outputs, nodes: [...guardGraph(inputs, guards).nodes, ...b.all] };
  const slots = [...inputs, ...outputs].map((_, binding): Slot => ({ set: 0, binding, arrayElement: 0 }));
  const { words } = writeSpirvGraph(
    { graph, inputSlots: slots.slice(0, inputs.length), outputSlots: slots.slice(inputs.length) },
    { entryPoint: NAME, maxInlineElements: Infinity, debugInfo: true },
  );
  return { type: 'graph', name: NAME, entryPoint: NAME, code: { language: 'spirv', words } };
}

export function readGuardModule({ modules }: VgfModel): InputGuards | undefined {
  const code = modules.find(({ name }) => name === NAME)?.code;
  if (code?.language !== 'spirv' || !code.words) return undefined;
  const graph = inferShapes(readSpirvGraph(code.words, { entryPoint: NAME }).graph);
  const producers = producersOf(graph.nodes);
  const list = graph.outputs.map((output): Guard => {
    const upper = producers.get(output);
    const lower = upper && producers.get(upper.inputs[0]);
    const [low, high] = [lower, upper].map((node) => literalValue(node?.inputs[1]));
    if (low === undefined || high === undefined) throw new FormatError(`the module ${NAME} is malformed`);
    const [subject, ...why] = (upper!.location ?? '').split(SEPARATOR);
    return {
      value: lower!.inputs[0],
      allowed: [low, high],
      kind: 'integer',
      subject,
      explain: () => why.join(SEPARATOR),
    };
  });
  const { nodes } = removeDeadNodes({ ...graph, outputs: list.map(({ value }) => value) });
  return { inputs: graph.inputs, list, nodes };
}
