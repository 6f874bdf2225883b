/** ONNX import: a model becomes a graph of TOSA operators, for fixed input shapes. */
import { FormatError } from '../../base/errors.js';
import type { TensorType } from '../../base/shape.js';
import type { Graph, Value } from '../../graph/ir.js';
import { verifyGraph } from '../../graph/verify.js';
import { type InputShapes, shapesByPosition } from '../tosa/input-shapes.js';
import { Emitter } from './emitter.js';
import { declareInput, inputPorts, outputValue, portType, requireStatic, resolveShapes } from './interface.js';
import { Lowering } from './lower.js';
import { decodeModel, type OnnxModel } from './model.js';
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
}

export interface OnnxInput {
  readonly name: string;
  readonly type: TensorType;
  readonly unsigned: boolean;
}

/** What the model takes, without importing it. Free extents are `DYNAMIC`. */
export function onnxInputs(bytes: Uint8Array): OnnxInput[] {
  const ports = inputPorts(decodeModel(bytes).graph);
  return resolveShapes(ports, []).map((shape, index) => {
    const { element, offset } = portType(ports[index]);
    const type: TensorType = shape ? { element, shape: storedShape(shape) } : { element, shape: [], unranked: true };
    return { name: ports[index].name, type, unsigned: offset !== 0 };
  });
}

export function importOnnx(bytes: Uint8Array, options: OnnxOptions = {}): Graph {
  return lowerModel(decodeModel(bytes), options);
}

export function lowerModel(model: OnnxModel, { inputShapes, readExternal }: OnnxOptions = {}): Graph {
  if (model.graph.outputs.length === 0) throw new FormatError('the ONNX model has no output');
  const emitter = new Emitter();
  const ports = inputPorts(model.graph);
  const lowering = new Lowering(model, emitter, readExternal && readingOnce(readExternal));
  const names = ports.map(({ name }) => name);
  const shapes = requireStatic(ports, resolveShapes(ports, shapesByPosition(inputShapes, names)));
  const inputs: Value[] = [];
  const results = lowering.run(names, (index) => {
    emitter.location = ports[index].name;
    const [value, tensor] = declareInput(emitter, ports[index], shapes[index]);
    inputs.push(value);
    return tensor;
  });
  const outputs = results.map((result, index) => {
    const { name } = model.graph.outputs[index];
    emitter.location = name;
    return emitter.named(outputValue(result), name);
  });
  const graph = emitter.finish(inputs, outputs);
  verifyGraph(graph);
  return graph;
}
