/**
 * Walks an ONNX graph in order and applies each node's rule. A node that fails is noted and the walk goes on, so that
 * one message can list everything that a model lacks.
 */
import { FormatError, LimitError, UnsupportedError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import { sameShape, type Shape } from '../../base/shape.js';
import { and, not, select } from './arithmetic.js';
import { Call, type CallContext, check, NeedsData } from './call.js';
import type { GraphEmitter } from './emitter.js';
import { toleratingEmpty } from './empty.js';
import {
  MAX_SUBGRAPH_DEPTH,
  type OnnxAttribute,
  type OnnxFunction,
  type OnnxGraph,
  type OnnxModel,
  type OnnxNode,
  type OnnxTensor,
} from './model.js';
import { functionKey, operatorOf } from './nodes.js';
import { Problems } from './problems.js';
import { CONTROL_OPERATORS, RULES } from './rules/index.js';
import { SEED_PORT } from './seed.js';
import { checkAttributes } from './survey.js';
import { storedShape, ImportedTensor } from './tensor.js';
import { type ExternalReader, readTensorData, type TensorData } from './tensor-data.js';
import { BOOL } from './types.js';
import { type Body, unrollLoop, unrollScan } from './unroll.js';
import { applyRule, requireHeld } from './wide-types.js';

/** Counts a function's nodes once for each call. */
export const MAX_NODES = 500_000;

/** Stands for the outputs of a node that could not be lowered. */
const FAILED = Symbol('failed');
type Outcome = ImportedTensor | typeof FAILED;

/** The names that a graph, a branch or a function's body can see. */
interface Scope {
  /** An initializer stays undecoded until it is used. An omitted argument of a function is `undefined`. */
  readonly names: Map<string, Outcome | OnnxTensor | undefined>;
  readonly outer?: Scope;
  readonly opset: number;
  readonly depth: number;
  /** Inside a function: the attributes of its call. */
  readonly attributes: ReadonlyMap<string, OnnxAttribute>;
}

/** Stops a loop whose body failed. The cause has been noted. */
class BodyFailed extends Error {}

export function constantTensor(emitter: GraphEmitter, shape: Shape, data: TensorData): ImportedTensor {
  const { type, exact } = data;
  const raw = emitter.weights({ element: type.element, shape: storedShape(shape) }, data);
  if (type.offset === 0 || shape.includes(0))
    return Object.assign(new ImportedTensor(emitter, type, raw, range(shape.length)), { exact });
  // Subtracting half the range flips the top bit.
  const value = emitter.emit('BITWISE_XOR', {}, [
    raw,
    emitter.literal(type.element, raw.type.shape.length, type.offset),
  ]);
  return Object.assign(new ImportedTensor(emitter, type, value, range(shape.length)), { raw });
}

export class Lowering {
  private readonly problems = new Problems();
  private readonly functions: ReadonlyMap<string, OnnxFunction>;
  private readonly loaded = new Map<OnnxTensor, ImportedTensor>();
  private readonly inputs: Scope['names'] = new Map();
  private visited = 0;
  private draws = 0;

  constructor(
    private readonly model: OnnxModel,
    private readonly emitter: GraphEmitter,
    private readonly readExternal: ExternalReader | undefined,
    private readonly mostSteps: number,
    private readonly onImport?: (done: number, total: number) => void,
  ) {
    this.functions = new Map(model.functions.map((definition) => [functionKey(definition), definition]));
    this.problems.isConditional = () => emitter.condition !== undefined;
  }

  /** The model's outputs. `input` makes each of `inputNames`. */
  run(inputNames: readonly string[], input: (index: number) => ImportedTensor): ImportedTensor[] {
    const outer: Scope = { names: this.inputs, opset: this.model.opset, depth: 0, attributes: new Map() };
    inputNames.forEach((name, index) => {
      outer.names.set(name, this.problems.attempt('input', name, () => input(index)) ?? FAILED);
    });
    const outputs = this.graph(this.model.graph, outer);
    outputs.forEach((y, index) => {
      if (y === FAILED) return;
      const [op, name] = [y.source?.op ?? 'output', this.model.graph.outputs[index].name];
      outputs[index] = this.problems.attempt(op, name, () => (requireHeld(y), y)) ?? FAILED;
    });
    if (outputs.includes(FAILED) || [...outer.names.values()].includes(FAILED)) throw this.problems.toError();
    return outputs as ImportedTensor[];
  }

  private graph(graph: OnnxGraph, outer: Scope, inputs: readonly ImportedTensor[] = []): Outcome[] {
    if (graph.sparseInitializers > 0) throw new UnsupportedError('sparse initializers are not supported');
    const names: Scope['names'] = new Map(graph.initializers.map((tensor) => [tensor.name, tensor]));
    inputs.forEach((input, index) => names.set(graph.inputs[index].name, input));
    this.count(names.size);
    const outputs = graph.outputs.map(({ name }) => name);
    return this.body(graph.nodes, outputs, { ...outer, outer, names });
  }

  private body(nodes: readonly OnnxNode[], outputs: readonly string[], scope: Scope): Outcome[] {
    if (scope.depth > MAX_SUBGRAPH_DEPTH) {
      throw new LimitError(`functions and branches nest more than ${MAX_SUBGRAPH_DEPTH} deep`);
    }
    this.count(nodes.length + outputs.length);
    for (const [at, node] of nodes.entries()) {
      if (nodes === this.model.graph.nodes) this.onImport?.(at, nodes.length);
      this.count((node.inputs.length + node.outputs.length + node.attributes.size) / 16);
      const results = this.node(node, scope);
      node.outputs.forEach((name, index) => scope.names.set(name, results?.[index] ?? FAILED));
    }
    return outputs.map((name) => this.find(name, scope) ?? FAILED);
  }

  private count(nodes: number): void {
    this.visited += nodes;
    if (this.visited > MAX_NODES) throw new LimitError(`the ONNX model expands to more than ${MAX_NODES} nodes`);
  }

  private find(name: string, scope: Scope | undefined): Outcome | undefined {
    if (name === '') return undefined;
    if (!scope) throw new FormatError(`the tensor ${JSON.stringify(name)} is used, but nothing before defines it`);
    if (!scope.names.has(name)) return this.find(name, scope.outer);
    const entry = scope.names.get(name);
    if (entry === undefined || entry === FAILED || entry instanceof ImportedTensor) return entry;
    const outcome = this.problems.attempt('initializer', name, () => this.load(entry)) ?? FAILED;
    scope.names.set(name, outcome);
    return outcome;
  }

  private load(proto: OnnxTensor): ImportedTensor {
    if (!this.loaded.has(proto)) {
      this.loaded.set(proto, constantTensor(this.emitter, proto.dims, readTensorData(proto, this.readExternal)));
    }
    return this.loaded.get(proto)!;
  }

  private node(node: OnnxNode, scope: Scope): readonly Outcome[] | undefined {
    const inputs = node.inputs.map((name) => this.find(name, scope));
    const attributes = resolveReferences(node, scope.attributes);
    const label = node.name || node.outputs[0] || node.op;
    const operator = operatorOf(node);
    const rule = RULES.get(operator);
    const definition = this.functions.get(functionKey(node));
    if (definition && !rule) return this.inline(definition, inputs, attributes, scope);
    if (!rule && !CONTROL_OPERATORS.includes(operator)) return void this.problems.missingOperator(operator);
    if (inputs.includes(FAILED)) return void this.problems.attempt(node.op, label, () => checkAttributes(node));

    let stream: number | undefined;
    const context: CallContext = {
      emitter: this.emitter,
      opset: node.opset ?? scope.opset,
      mostSteps: this.mostSteps,
      load: (proto) => this.load(proto),
      random: () => ({ seed: this.inputs.get(SEED_PORT.name) as ImportedTensor, stream: (stream ??= this.draws++) }),
    };
    const call = new Call(operator, inputs as (ImportedTensor | undefined)[], node.outputs, attributes, context);
    this.emitter.location = label;
    this.emitter.subject = `${node.op} ${JSON.stringify(label)}`;
    return this.problems.attempt(node.op, label, () => {
      if (!rule) return node.op === 'If' ? this.branch(call, label, scope) : this.loop(call, scope);
      const results = applyRule(toleratingEmpty(rule), call);
      const unmade = node.outputs.findIndex((name, index) => name !== '' && index >= results.length);
      if (unmade >= 0) throw new UnsupportedError(`its output ${unmade} is not supported`);
      if (results.length > 0 && !inputs.includes(results[0])) results[0].source = call;
      return results;
    });
  }

  private inline(
    definition: OnnxFunction,
    inputs: readonly (Outcome | undefined)[],
    attributes: ReadonlyMap<string, OnnxAttribute>,
    caller: Scope,
  ): Outcome[] {
    this.count((definition.inputs.length + definition.attributes.size) / 16);
    return this.body(definition.nodes, definition.outputs, {
      names: new Map(definition.inputs.map((name, index) => [name, inputs[index]])),
      opset: definition.opset ?? caller.opset,
      depth: caller.depth + 1,
      attributes: new Map([...definition.attributes, ...attributes]),
    });
  }

  private loop(call: Call, scope: Scope): Outcome[] | undefined {
    const graph = call.attribute('body')?.graph;
    check(graph, 'it has no body');
    const body: Body = (inputs) => {
      check(inputs.length === graph.inputs.length, `its body must have ${inputs.length} inputs`);
      const outputs = this.graph(graph, { ...scope, depth: scope.depth + 1 }, inputs);
      if (outputs.includes(FAILED)) throw new BodyFailed();
      return outputs as ImportedTensor[];
    };
    try {
      return (call.op === 'Loop' ? unrollLoop : unrollScan)(call, body);
    } catch (error) {
      if (error instanceof BodyFailed) return undefined;
      throw error;
    }
  }

  /** A constant condition picks its branch at import. Otherwise both are computed, and must have one shape. */
  private branch(call: Call, label: string, scope: Scope): Outcome[] {
    const lower = (name: string): Outcome[] => {
      const graph = call.attribute(name)?.graph;
      check(graph?.outputs.length === call.outputNames.length, `${name} must have an output for each of the node's`);
      return this.graph(graph, { ...scope, depth: scope.depth + 1 });
    };
    const condition = call.input(0).reshape([]);
    const known = condition.scalar();
    if (known !== undefined) return lower(known ? 'then_branch' : 'else_branch');
    const outer = this.emitter.condition;
    const lowerUnder = (isTaken: ImportedTensor, name: string): Outcome[] => {
      this.emitter.condition = (outer ? and(isTaken, isTaken.with(outer, BOOL, [])) : isTaken).value;
      try {
        return lower(name);
      } finally {
        this.emitter.condition = outer;
      }
    };
    const [thens, elses] = [lowerUnder(condition, 'then_branch'), lowerUnder(not(condition), 'else_branch')];
    this.emitter.location = label;
    return thens.map((then, index) => {
      const otherwise = elses[index];
      if (then === FAILED || otherwise === FAILED) return FAILED;
      if (!sameShape(then.shape, otherwise.shape)) throw new NeedsData('its branches differ in shape');
      [then, otherwise].forEach(requireHeld);
      return select(condition, then, otherwise);
    });
  }
}

/** The node's attributes, with those of the call in place of references to them. */
export function resolveReferences({ attributes }: OnnxNode, ofCall: Scope['attributes']): Map<string, OnnxAttribute> {
  const resolved = new Map<string, OnnxAttribute>();
  for (const [name, attribute] of attributes) {
    const value = attribute.reference ? ofCall.get(attribute.reference) : attribute;
    if (value) resolved.set(name, value);
  }
  return resolved;
}
