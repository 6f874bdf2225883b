/**
 * Finds what no input could mend: operators, types and modes that the importer lacks. It needs no shapes, so it serves
 * when a model is loaded, and for the nodes that an import never reaches because one before them failed.
 */
import { UnsupportedError } from '../../base/errors.js';
import { decodeUtf8 } from '../../base/utf8.js';
import { inputPorts, portType } from './interface.js';
import type { OnnxGraph, OnnxModel, OnnxNode } from './model.js';
import { functionKey, liveNodes, operatorOf, readsOf, subgraphsOf } from './nodes.js';
import { Problems } from './problems.js';
import { CONTROL_OPERATORS, RULES } from './rules/index.js';
import { dataTypeOf } from './types.js';

const TYPE_ATTRIBUTES = ['to', 'dtype', 'output_dtype', 'output_datatype'];

/** The values of `mode` that the importer has, where files are known to ask for others. */
const MODES: Readonly<Partial<Record<string, readonly string[]>>> = {
  GridSample: ['linear', 'bilinear', 'nearest', 'cubic', 'bicubic'],
  Pad: ['constant', 'edge', 'reflect', 'wrap'],
  Resize: ['nearest', 'linear', 'bilinear', 'cubic'],
};

/** Throws if a node of a known operator asks for what the importer lacks. */
export function checkAttributes(node: OnnxNode): void {
  const { attributes } = node;
  for (const name of TYPE_ATTRIBUTES) {
    const code = attributes.get(name)?.number;
    if (code) dataTypeOf(code);
  }
  const value = attributes.get('value')?.tensor;
  if (value) dataTypeOf(value.dataType, 'weights');
  if (['sparse_value', 'value_string', 'value_strings'].some((name) => attributes.has(name))) {
    throw new UnsupportedError('it holds a string or a sparse tensor');
  }
  const [mode, modes] = [attributes.get('mode')?.text, Object.hasOwn(MODES, node.op) && MODES[node.op]];
  const text = mode && decodeUtf8(mode.subarray(0, 64));
  if (text && modes && !modes.includes(text)) throw new UnsupportedError(`mode is ${JSON.stringify(text)}`);
}

/** Throws one error with every such cause. */
export function surveyModel({ graph, functions }: OnnxModel): void {
  const definitions = new Map(functions.map((definition) => [functionKey(definition), definition]));
  const visited = new Set<OnnxNode>();
  const visitNode = (node: OnnxNode, problems: Problems): void => {
    const [operator, definition] = [operatorOf(node), definitions.get(functionKey(node))];
    if (RULES.has(operator)) {
      problems.attempt(node.op, node.name || node.outputs[0] || node.op, () => checkAttributes(node));
    } else if (definition) {
      if (visited.has(definition)) return;
      visited.add(definition);
      for (const inner of liveNodes(definition.nodes, definition.outputs)) visitNode(inner, problems);
    } else if (!CONTROL_OPERATORS.includes(operator)) {
      problems.missingOperator(operator);
    }
    const inner = subgraphsOf(node).map((each) => visitGraph(each, new Problems()));
    // A branch that is never taken does no harm.
    if (operator !== 'If' || inner.every((each) => !each.isEmpty)) for (const each of inner) problems.add(each);
  };
  const visitGraph = (
    { nodes, initializers, outputs, sparseInitializers }: OnnxGraph,
    problems: Problems,
  ): Problems => {
    const names = outputs.map(({ name }) => name);
    const live = liveNodes(nodes, names);
    const read = new Set([...live.flatMap(readsOf), ...names]);
    for (const { name, dataType } of initializers) {
      if (read.has(name)) problems.attempt('initializer', name, () => dataTypeOf(dataType, 'weights'));
    }
    if (sparseInitializers > 0) problems.missingOperator('sparse initializers');
    for (const node of live) visitNode(node, problems);
    return problems;
  };
  const problems = visitGraph(graph, new Problems());
  for (const port of inputPorts(graph)) problems.attempt('input', port.name, () => portType(port));
  if (!problems.isEmpty) throw problems.toError();
}
