/** Reads a model from any format that the converter takes. The content tells the format, not a file's name. */
import { type ByteSource, toByteSource } from '../base/byte-source.js';
import { FormatError } from '../base/errors.js';
import type { InputShapes } from '../formats/tosa/input-shapes.js';
import { shapesByPosition } from '../formats/tosa/input-shapes.js';
import { type LowerOptions, lowerProgram } from '../formats/tosa/lower.js';
import type { Model } from '../formats/tosa/model.js';
import { isTosa, readTosaProgram } from '../formats/tosa/read.js';
import { inferShapes } from '../graph/infer.js';
import type { Graph } from '../graph/ir.js';
import { foldNode } from '../passes/fold.js';
import { portNames } from './assemble.js';

/** A file's content, or a graph made by a `GraphBuilder`. */
export type ModelSource = Uint8Array | ArrayBuffer | ByteSource | Graph;

export type ImportOptions = Omit<LowerOptions, 'fold'>;

/** The model, verified, with all the shapes that can be inferred. */
export function importModel(input: ModelSource, options: ImportOptions): Model {
  if ('nodes' in input) return shapeGraph(input, options.inputShapes);
  const source = toByteSource(input);
  if (source.byteLength === 0) throw new FormatError('the model is empty');
  if (!isTosa(source)) throw new FormatError('not a model that Scoria reads');
  const program = readTosaProgram(source);
  return lowerProgram(program, { ...options, fold: (node) => foldNode(node, { maxElements: 1 }) });
}

export function shapeGraph(graph: Graph, inputShapes?: InputShapes): Graph {
  return inferShapes(graph, shapesByPosition(inputShapes, portNames(graph.inputs, 'input')));
}
