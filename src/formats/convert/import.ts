/** Reads a model from any format that the converter takes. The content tells the format, not a file's name. */
import { type ByteSource, toByteSource } from '../../base/byte-source.js';
import { FormatError, UnsupportedError } from '../../base/errors.js';
import { isMlir, readMlirProgram } from '../mlir/index.js';
import { type ExternalReader, importOnnx, isOnnx } from '../onnx/index.js';
import { type InputShapes, shapesByPosition } from '../tosa/input-shapes.js';
import { type LowerOptions, lowerProgram } from '../tosa/lower.js';
import type { TosaModel } from '../tosa/model.js';
import type { TosaProgram } from '../tosa/program.js';
import { isTosa, readTosaProgram } from '../tosa/read.js';
import { inferShapes } from '../../graph/infer.js';
import type { Graph } from '../../graph/ir.js';
import { foldNode } from '../../graph/fold.js';
import { portNames } from './assemble.js';
import { foreignFormat } from './foreign.js';

/** A file's content, or a graph made by a `GraphBuilder`. */
export type ModelSource = Uint8Array | ArrayBuffer | ByteSource | Graph;

export interface ImportOptions extends Omit<LowerOptions, 'fold'> {
  readonly readExternal?: ExternalReader;
  readonly maxFoldedElements?: number;
  readonly warn?: (message: string) => void;
}

/** The model, verified, with all the shapes that can be inferred. */
export function importModel(input: ModelSource, options: ImportOptions): TosaModel {
  if ('nodes' in input) return shapeGraph(input, options.inputShapes);
  const source = toByteSource(input);
  if (isOnnxSource(source)) return importOnnx(source.read(), options);
  return lowerProgram(readProgram(source, options.warn), {
    ...options,
    // The spellings of float arithmetic begin with these, and must stay whole.
    fold: (node) => (/^(ABS|RECIPROCAL)$/.test(node.op) ? undefined : foldNode(node, { maxElements: 1 })),
  });
}

export function shapeGraph(graph: Graph, inputShapes?: InputShapes): Graph {
  return inferShapes(graph, shapesByPosition(inputShapes, portNames(graph.inputs, 'input')));
}

/** ONNX has no signature, and a FlatBuffer may begin like it. */
export function isOnnxSource(source: ByteSource): boolean {
  return !isTosa(source) && !foreignFormat(source) && isOnnx(source);
}

function readProgram(source: ByteSource, warn?: ImportOptions['warn']): TosaProgram {
  if (source.byteLength === 0) throw new FormatError('the model is empty');
  if (isTosa(source)) return readTosaProgram(source);
  const foreign = foreignFormat(source);
  if (foreign) throw new UnsupportedError(`this is ${foreign}`);
  if (isMlir(source)) return readMlirProgram(source, warn);
  throw new FormatError('not a model: it is none of VGF, TOSA, MLIR and ONNX');
}
