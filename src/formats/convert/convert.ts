/** The converter's passes, in order. */
import { GraphError, UnsupportedError } from '../../base/errors.js';
import { DYNAMIC, formatShape, formatType, isShaped } from '../../base/shape.js';
import { withOneLineErrors } from '../messages.js';
import { printMlir } from '../mlir/print.js';
import type { ExternalReader } from '../onnx/index.js';
import type { InputShapes } from '../tosa/input-shapes.js';
import type { CustomNode, Model } from '../tosa/model.js';
import { raiseModel } from '../tosa/raise.js';
import { writeTosaJson, writeTosaProgram } from '../tosa/write.js';
import { decodeVgf, isVgf } from '../vgf/decode.js';
import { encodeVgf, type VgfEncodeOptions } from '../vgf/encode.js';
import type { VgfModel } from '../vgf/model.js';
import type { Graph } from '../../graph/ir.js';
import { foldConstants } from '../../graph/fold.js';
import { type AssembleOptions, assembleVgf, opcodeOf, portNames } from './assemble.js';
import { importModel, type ModelSource, shapeGraph } from './import.js';
import { narrowTypes, type TypeNarrowing } from './narrow.js';
import { isShader, parseShader } from './shader.js';
import { shapeVgf } from './shape-vgf.js';

export interface ConvertOptions extends AssembleOptions {
  /** Fixes the dynamic extents of a model. */
  readonly inputShapes?: InputShapes;
  /** Reads the weights that an ONNX model keeps in other files. */
  readonly readExternal?: ExternalReader;
  /** Fails if any extent stays dynamic. */
  readonly requireStaticShape?: boolean;
  /** Narrows f32 to f16. 64-bit types always become 32-bit. */
  readonly typeNarrowing?: TypeNarrowing;
  /** Receives the model as MLIR text after each pass. */
  readonly dump?: (pass: string, mlir: string) => void;
  /** Receives each operator of a TOSA or MLIR model, with the reason if it cannot be converted. */
  readonly analyze?: (operator: string, location: string, failure?: string) => void;
}

const MAX_DUMPED_ELEMENTS = 64;
const LISTED_TENSORS = 8;

/**
 * Converts a TOSA FlatBuffer, MLIR text or bytecode, an ONNX model or a graph. A VGF stays as it is, but for
 * `inputShapes`. Constants are read from `source` as the result is encoded: keep it open and unchanged until then.
 */
export function convertModel(source: ModelSource, options: ConvertOptions = {}): VgfModel {
  const isConverted = !('nodes' in source) && isVgf(source);
  return withOneLineErrors(() => (isConverted ? reviseVgf(decodeVgf(source), options) : toVgf(source, options)));
}

function toVgf(source: ModelSource, options: ConvertOptions): VgfModel {
  const checkCustom = (node: CustomNode): void => void (isShader(node) ? parseShader(node) : opcodeOf(node, options));
  const prepared = prepare(source, options, checkCustom);
  const folded = { ...prepared, ...foldConstants(prepared, { maxElements: Infinity }) };
  return assembleVgf(dumped('constant folding', folded, options), options);
}

/** The model as a TOSA 1.0 FlatBuffer, after shape inference and type narrowing. */
export function convertToTosa(source: ModelSource, options: ConvertOptions = {}): Uint8Array {
  return withOneLineErrors(() => writeTosaProgram(raiseModel(prepare(source, options))));
}

/** As `convertToTosa`, but in the JSON form of the FlatBuffer, as consecutive pieces of UTF-8. */
export function convertToTosaJson(source: ModelSource, options: ConvertOptions = {}): Iterable<Uint8Array> {
  return withOneLineErrors(() => writeTosaJson(raiseModel(prepare(source, options))));
}

/** The graph as a VGF of one segment, operator for operator: nothing is folded or dropped. */
export function graphToVgf(graph: Graph, options: AssembleOptions = {}): VgfModel {
  return assembleVgf(shapeGraph(graph), options);
}

/** The bytes of `graphToVgf`. */
export function encodeGraph(graph: Graph, options: AssembleOptions & VgfEncodeOptions = {}): Uint8Array {
  return encodeVgf(graphToVgf(graph, options), options);
}

function prepare(source: ModelSource, options: ConvertOptions, checkCustom?: (node: CustomNode) => void): Model {
  const { analyze, typeNarrowing = 'none' } = options;
  const imported = importModel(source, {
    ...options,
    checkCustom,
    observe: analyze && (({ op, location }, failure) => analyze(op, location ?? '', failure?.message)),
  });
  // Passes replace values, so the interface takes its names now.
  const names = { inputNames: portNames(imported.inputs, 'input'), outputNames: portNames(imported.outputs, 'output') };
  const model = dumped('import', { ...names, ...imported }, options);
  if (options.requireStaticShape) requireStatic(dynamicTensors(model));
  return typeNarrowing === 'none' ? model : dumped('type narrowing', narrowTypes(model, typeNarrowing), options);
}

function reviseVgf(vgf: VgfModel, options: ConvertOptions): VgfModel {
  if ((options.typeNarrowing ?? 'none') !== 'none') {
    throw new UnsupportedError('the types of a VGF cannot be narrowed: convert the model that it was made from');
  }
  const revised = options.inputShapes?.size ? shapeVgf(vgf, options.inputShapes) : vgf;
  const dynamic = revised.resources.flatMap(({ category, shape }, index) =>
    shape.includes(DYNAMIC) ? `${category} resource ${index} ${formatShape(shape)}` : [],
  );
  if (options.requireStaticShape) requireStatic(dynamic);
  return revised;
}

function dumped(pass: string, model: Model, { dump }: ConvertOptions): Model {
  dump?.(pass, printMlir(raiseModel(model), { maxElements: MAX_DUMPED_ELEMENTS }));
  return model;
}

function dynamicTensors({ inputs, inputNames, nodes }: Model): string[] {
  const labelled = [
    ...inputs.map(({ type }, index) => ({ type, label: `input ${inputNames?.[index]}` })),
    ...nodes.flatMap(({ op, location, outputs }) =>
      outputs.map(({ type }) => ({ type, label: location === undefined ? op : `${op} at ${location}` })),
    ),
  ];
  return labelled.filter(({ type }) => !isShaped(type)).map(({ type, label }) => `${label}: ${formatType(type)}`);
}

function requireStatic(dynamic: readonly string[]): void {
  if (dynamic.length === 0) return;
  const more = dynamic.length > LISTED_TENSORS ? `; and ${dynamic.length - LISTED_TENSORS} more` : '';
  throw new GraphError(
    `the model has dynamic shapes, which --input-shape fixes: ${dynamic.slice(0, LISTED_TENSORS).join('; ')}${more}`,
  );
}
