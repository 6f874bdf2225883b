/** A graph has no state, so a model that draws random numbers takes their seed as one more input. */
import type { OnnxModel, OnnxNode, OnnxPort } from './model.js';
import { allNodes, operatorOf } from './nodes.js';
import { RANDOM_RULES } from './rules/random.js';
import { codeOf, INT32 } from './types.js';

export const SEED_PORT: OnnxPort = { name: 'scoria.seed', dataType: codeOf(INT32), dims: [1] };

export function randomNodes(nodes: readonly OnnxNode[]): OnnxNode[] {
  return allNodes(nodes).filter((node) => Object.hasOwn(RANDOM_RULES, operatorOf(node)));
}

export function withSeedInput(model: OnnxModel): OnnxModel {
  const { graph, functions } = model;
  const draws = [graph, ...functions].some(({ nodes }) => randomNodes(nodes).length > 0);
  if (!draws || graph.inputs.some(({ name }) => name === SEED_PORT.name)) return model;
  return { ...model, graph: { ...graph, inputs: [...graph.inputs, SEED_PORT] } };
}
