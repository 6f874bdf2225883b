/** ONNX import: a model becomes a graph of TOSA operators, for fixed input shapes. */
import { FormatError, UnsupportedError } from '../../base/errors.js';
import type { TensorType } from '../../base/shape.js';
import { removeDeadNodes } from '../../graph/dataflow.js';
import { type Guards, unprovenGuards } from '../../graph/guards.js';
import { spellArithmetic } from '../../graph/idioms/arithmetic.js';
import type { Graph, Node, Value } from '../../graph/ir.js';
import { verifyGraph } from '../../graph/verify.js';
import { widenStatistics } from '../convert/narrow.js';
import { type InputShapes, shapesByPosition } from '../tosa/input-shapes.js';
import { cheapenDivisions } from './cheap-division.js';
import { GraphEmitter } from './emitter.js';
import {
  declareInput,
  inputPorts,
  noteOf,
  type OutputNote,
  outputValue,
  portType,
  requireStatic,
  resolveShapes,
} from './interface.js';
import { Lowering } from './lower.js';
import { decodeModel, type OnnxModel } from './model.js';
import { withSeedInput } from './seed.js';
import { storedShape } from './tensor.js';
import { type ExternalReader, readingOnce } from './tensor-data.js';

export { isOnnx } from './model.js';
export { ONNX_OPERATORS } from './rules/index.js';
export type { ExternalReader };

export interface OnnxOptions {
  /** Needed where the model leaves extents free. */
  readonly inputShapes?: InputShapes;
  /** Needed where the weights are in files of their own. */
  readonly readExternal?: ExternalReader;
  /** Operators on larger constants stay in the graph, and those constants are views of the file's bytes. */
  readonly maxFoldedElements?: number;
  /** The model's bytes as an earlier import decoded them, with the tensors that it read. */
  readonly decoded?: OnnxModel;
  /** Set by `loadModel`, which can give empty outputs, and runs long loops in stages. */
  readonly checked?: boolean;
  /** Is told how many operators have been imported, and how many there are. */
  readonly onImport?: (done: number, total: number) => void;
}

export interface GuardedGraph extends Graph {
  readonly guards: Guards;
  readonly outputNotes: readonly OutputNote[];
}

/** A staged run of more steps than this is ready sooner than their graph would be. */
const MOST_LOADED_STEPS = 64;

export interface OnnxInput {
  readonly name: string;
  readonly type: TensorType;
  readonly unsigned: boolean;
}

/** What the model takes, without importing it. Free extents are `DYNAMIC`. */
export function onnxInputs(model: Uint8Array | OnnxModel): OnnxInput[] {
  const ports = inputPorts(('graph' in model ? model : decodeModel(model)).graph);
  return resolveShapes(ports, []).map((shape, index) => {
    const { element, offset } = portType(ports[index]);
    const type: TensorType = shape ? { element, shape: storedShape(shape) } : { element, shape: [], unranked: true };
    return { name: ports[index].name, type, unsigned: offset !== 0 };
  });
}

export function importOnnx(bytes: Uint8Array, options: OnnxOptions = {}): GuardedGraph {
  return lowerModel(options.decoded ?? decodeModel(bytes), options);
}

export function lowerModel(given: OnnxModel, options: OnnxOptions = {}): GuardedGraph {
  const { inputShapes, readExternal, maxFoldedElements = Infinity, checked } = options;
  const model = withSeedInput(given);
  if (model.graph.outputs.length === 0) throw new FormatError('the ONNX model has no output');
  const emitter = new GraphEmitter();
  const ports = inputPorts(model.graph);
  const lowering = new Lowering(
    model,
    emitter,
    readExternal && readingOnce(readExternal),
    checked ? MOST_LOADED_STEPS : Infinity,
    options.onImport,
  );
  const names = ports.map(({ name }) => name);
  const shapes = requireStatic(ports, resolveShapes(ports, shapesByPosition(inputShapes, names)));
  const inputs: Value[] = [];
  const results = lowering.run(names, (index) => {
    emitter.location = ports[index].name;
    const [value, tensor] = declareInput(emitter, ports[index], shapes[index]);
    if (value) inputs.push(value);
    return tensor;
  });
  const outputs = results.map((result, index) => {
    const { name } = model.graph.outputs[index];
    if (result.size === 0 && !checked)
      throw new UnsupportedError(`the output ${JSON.stringify(name)} is empty, and TOSA has no empty tensors`);
    emitter.location = name;
    return emitter.named(outputValue(result), name);
  });
  return { ...finishGraph(emitter, inputs, outputs, maxFoldedElements), outputNotes: results.map(noteOf) };
}

/** The guards' values go through the last passes as further outputs. */
function finishGraph(
  emitter: GraphEmitter,
  inputs: Value[],
  outputs: Value[],
  maxFoldedElements: number,
): Omit<GuardedGraph, 'outputNotes'> {
  const { list } = unprovenGuards({ list: emitter.guards, nodes: emitter.all });
  const emitted = emitter.finish(inputs, [...outputs, ...list.map(({ value }) => value)]);
  const widened = widenStatistics(emitter.unfold(emitted, maxFoldedElements), (cast) =>
    emitter.rounded.has(cast.outputs[0]),
  );
  const whole = cheapenDivisions(widened);
  const nodes = spellArithmetic<Node>(whole.nodes);
  const results = outputs.map(({ name }, index) => {
    const value = whole.outputs[index];
    if (value.name === name) return value;
    // A cast that widening added or took away has left the output without its name.
    const copy = { type: value.type, name };
    nodes.push({ op: 'RESHAPE', attributes: { shape: value.type.shape }, inputs: [value], outputs: [copy] });
    return copy;
  });
  const graph = removeDeadNodes({ inputs: whole.inputs, outputs: results, nodes });
  verifyGraph(graph);
  const guards = list.map((guard, index) => ({ ...guard, value: whole.outputs[outputs.length + index] }));
  return { ...graph, guards: { list: guards, nodes } };
}
