/** Plans the part of a graph that ends in chosen operators, whose results the layer then saves as `.npy` files. */
import { UsageError } from '../base/errors.js';
import { npyTypeOf } from '../formats/npy/array.js';
import { npyHeader } from '../formats/npy/write.js';
import { removeDeadNodes } from '../graph/dataflow.js';
import type { Node } from '../graph/ir.js';
import { compileGraph } from './compile-graph.js';
import { loadPipelineGraph } from './load.js';
import type { CapturePlan, CompiledPlan } from './plan/plan.js';
import type { CompilerHost, IntermediatesRequest } from './plan/request.js';
import { readOptions } from './settings.js';

/** The operators that an item of the list names: by name, by kind, by position, or by a range of positions. */
function positionsOf(nodes: readonly Node[], item: string): number[] {
  const where = (test: (node: Node, position: number) => boolean): number[] =>
    nodes.flatMap((node, position) => (test(node, position) ? position : []));
  const [, first, last = first] = /^#?(\d+)(?:-(\d+))?$/.exec(item) ?? [];
  if (first) return where((_, position) => position >= Number(first) && position <= Number(last));
  const named = where(({ location }) => location === item);
  return named.length > 0 ? named : where(({ op }) => item === 'all' || op === item.toUpperCase());
}

function chooseOperators(nodes: readonly Node[], list: string): number[] {
  // A name may hold commas.
  const items = nodes.some(({ location }) => location === list) ? [list] : list.split(',').map((item) => item.trim());
  // The list is meant for all of an application's graphs, so an item may well name nothing in this one.
  const positions = new Set(items.flatMap((item) => positionsOf(nodes, item)));
  if (positions.size > 0) return [...positions].sort((a, b) => a - b);
  const examples = nodes.slice(0, 3).map(({ op, location }, position) => `${position} is ${op} at ${location}`);
  throw new UsageError(
    `SCORIA_CAPTURE_TENSORS=${list} names none of its ${nodes.length} operators: ${examples.join(', ')}`,
  );
}

export function planIntermediates(request: IntermediatesRequest, host: CompilerHost): CompiledPlan {
  const { graph, inputSlots } = loadPipelineGraph(request, host);
  const chosen = chooseOperators(graph.nodes, request.operators).flatMap((position) => {
    const { op, outputs } = graph.nodes[position];
    return outputs.map((value, index) => ({
      value,
      name: `operator-${position}-${op}${outputs.length > 1 ? `-${index}` : ''}.npy`,
    }));
  });
  const part = removeDeadNodes({ ...graph, outputs: chosen.map(({ value }) => value) });
  const options = { ...readOptions(request), watchesOverflow: false };
  const compiled = compileGraph({ graph: part, inputSlots, outputSlots: [] }, request.resources, options);
  const blobs = [...compiled.blobs];
  const files = chosen.map(({ name, value: { type } }, index) => ({
    name,
    header: blobs.push(npyHeader(npyTypeOf(type.element), type.shape)) - 1,
    ...compiled.plan.unboundOutputs![index],
  }));
  const plan: CapturePlan = { ...compiled.plan, files };
  return { plan, blobs };
}
