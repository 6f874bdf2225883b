/** Gives every tensor of a model a name of its own, inlines functions, and collects the constants of all subgraphs. */
import { FormatError, LimitError } from '../../../base/errors.js';
import { MAX_NODES, resolveReferences } from '../lower.js';
import {
  MAX_SUBGRAPH_DEPTH,
  type OnnxAttribute,
  type OnnxGraph,
  type OnnxModel,
  type OnnxNode,
  type OnnxTensor,
} from '../model.js';
import { functionKey, liveNodes, operatorOf } from '../nodes.js';
import { RULES } from '../rules/index.js';

interface Scope {
  readonly names: Map<string, string>;
  readonly outer?: Scope;
  readonly opset: number;
  readonly depth: number;
  readonly attributes: ReadonlyMap<string, OnnxAttribute>;
}

export class FlatModel {
  /** No graph in it has initializers, or nodes that nothing needs. */
  readonly graph: OnnxGraph;
  readonly constants = new Map<string, OnnxTensor>();
  private readonly uses = new Map<string, number>();
  private readonly functions;
  private count = 0;

  constructor({ graph, opset, functions }: OnnxModel) {
    this.functions = new Map(functions.map((definition) => [functionKey(definition), definition]));
    this.graph = this.flatten(graph, { names: new Map(), opset, depth: 0, attributes: new Map() });
  }

  /** `wanted` itself, if no tensor has that name yet. */
  newName(wanted: string): string {
    const earlier = this.uses.get(wanted) ?? 0;
    this.uses.set(wanted, earlier + 1);
    return earlier === 0 ? wanted : this.newName(`${wanted}#${earlier}`);
  }

  addConstant(wanted: string, tensor: OnnxTensor): string {
    const name = this.newName(wanted);
    this.constants.set(name, { ...tensor, name });
    return name;
  }

  private flatten(graph: OnnxGraph, outer: Scope): OnnxGraph {
    const scope = { ...outer, outer, names: new Map<string, string>() };
    for (const tensor of graph.initializers) scope.names.set(tensor.name, this.addConstant(tensor.name, tensor));
    const inputs = graph.inputs.filter(({ name }) => outer.depth > 0 || !scope.names.has(name));
    for (const { name } of inputs) scope.names.set(name, this.newName(name));
    const renamed = (ports: OnnxGraph['inputs']): typeof ports =>
      ports.map((port) => ({ ...port, name: find(port.name, scope) }));
    const [ownInputs, nodes] = [renamed(inputs), this.body(graph.nodes, scope)];
    const outputs = renamed(graph.outputs);
    const live = liveNodes(
      nodes,
      outputs.map(({ name }) => name),
    );
    return { ...graph, inputs: ownInputs, outputs, nodes: live, initializers: [] };
  }

  private body(nodes: readonly OnnxNode[], scope: Scope): OnnxNode[] {
    if (scope.depth > MAX_SUBGRAPH_DEPTH || (this.count += nodes.length + 1) > MAX_NODES) {
      throw new LimitError(
        `the ONNX model nests more than ${MAX_SUBGRAPH_DEPTH} deep, or expands to more than ${MAX_NODES} nodes`,
      );
    }
    return nodes.flatMap((node) => this.node(node, scope));
  }

  private node(node: OnnxNode, scope: Scope): OnnxNode[] {
    const inputs = node.inputs.map((name) => find(name, scope));
    const attributes = resolveReferences(node, scope.attributes);
    const [operator, definition] = [operatorOf(node), this.functions.get(functionKey(node))];
    const value = operator === 'Constant' ? attributes.get('value')?.tensor : undefined;
    if (value) {
      scope.names.set(node.outputs[0], this.addConstant(node.outputs[0], value));
      return [];
    }
    if (definition && !RULES.has(operator)) {
      const inner: Scope = {
        names: new Map(definition.inputs.map((name, index) => [name, inputs[index] ?? ''])),
        opset: definition.opset ?? scope.opset,
        depth: scope.depth + 1,
        attributes: new Map([...definition.attributes, ...attributes]),
      };
      const nodes = this.body(definition.nodes, inner);
      node.outputs.forEach((name, index) => scope.names.set(name, find(definition.outputs[index] ?? '', inner)));
      return nodes;
    }
    for (const [name, attribute] of attributes) {
      const { graph } = attribute;
      if (graph)
        attributes.set(name, { ...attribute, graph: this.flatten(graph, { ...scope, depth: scope.depth + 1 }) });
    }
    const outputs = node.outputs.map((name) => name && this.newName(name));
    node.outputs.forEach((name, index) => scope.names.set(name, outputs[index]));
    return [{ ...node, inputs, outputs, attributes, opset: scope.opset }];
  }
}

function find(name: string, scope: Scope | undefined): string {
  if (name === '') return name;
  if (!scope) throw new FormatError(`the tensor ${JSON.stringify(name)} is used, but nothing before defines it`);
  return scope.names.get(name) ?? find(name, scope.outer);
}
