/** The converter's passes, in order. */
import { GraphError, UnsupportedError } from '../../base/errors.js';
import { DYNAMIC, formatShape, formatType, isShaped } from '../../base/shape.js';
import { withOneLineErrors } from '../messages.js';
import { printMlir } from '../mlir/print.js';
import type { ExternalReader } from '../onnx/index.js';
import type { OnnxModel } from '../onnx/model.js';
import type { InputShapes } from '../tosa/input-shapes.js';
import type { CustomNode, TosaModel, ModelNode } from '../tosa/model.js';
import { raiseModel } from '../tosa/raise.js';
import { writeTosaJson, writeTosaProgram } from '../tosa/write.js';
import { decodeVgf, isVgf } from '../vgf/decode.js';
import { encodeVgf, type VgfEncodeOptions } from '../vgf/encode.js';
import type { VgfModel } from '../vgf/model.js';
import { removeDeadNodes } from '../../graph/dataflow.js';
import { joinArithmetic, spellArithmetic } from '../../graph/idioms/arithmetic.js';
import type { Graph, Value } from '../../graph/ir.js';
import { foldConstants } from '../../graph/fold.js';
import { type AssembleOptions, assembleVgf, opcodeOf, portNames } from './assemble.js';
import { CheckPlan, type RunChecks } from './checks.js';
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
  /**
   * For a model that goes straight to a device. Operators on large constants stay in the graph, where the compiler runs
   * them once, and the constants are views of the source.
   */
  readonly deferWeights?: boolean;
  /** @internal Adds the `checks` that `loadModel` makes in each run. */
  readonly checked?: boolean;
  /** @internal An ONNX source, decoded once for the conversions of many shapes. */
  readonly decoded?: OnnxModel;
  /** Is told how many of an ONNX model's operators have been imported, and how many it has. */
  readonly onImport?: (done: number, total: number) => void;
  /** Receives the model as MLIR text after each pass. */
  readonly dump?: (pass: string, mlir: string) => void;
  /** Receives each operator of a TOSA or MLIR model, with the reason if it cannot be converted. */
  readonly analyze?: (operator: string, location: string, failure?: string) => void;
}

export interface CheckedModel extends VgfModel {
  readonly checks?: RunChecks;
}

/** Larger constants count as weights. */
const MOST_SMALL_ELEMENTS = 4096;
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

function toVgf(source: ModelSource, options: ConvertOptions): CheckedModel {
  const checkCustom = (node: CustomNode): void => void (isShader(node) ? parseShader(node) : opcodeOf(node, options));
  const imported = importNamed(source, options, checkCustom);
  const isNarrowed = (options.typeNarrowing ?? 'none') !== 'none';
  const isCheckable = imported.nodes.every(({ op }) => op !== 'CUSTOM') && dynamicTensors(imported).length === 0;
  const plan = isCheckable ? new CheckPlan(imported as TosaModel & Graph, isNarrowed) : undefined;
  const model = plan && options.checked ? plan.withGuardOutput() : imported;
  const narrowed = joinArithmetic(narrow(model, options, (value) => plan?.rounded.add(value)));
  const folded = { ...narrowed, ...foldConstants(narrowed, { maxElements: maxFoldedElements(options) }) };
  const watched = plan && options.checked ? plan.withOverflowOutput(folded) : folded;
  const spelled = { ...watched, nodes: spellArithmetic<ModelNode>(watched.nodes) };
  const vgf = assembleVgf(dumped('constant folding', spelled, options), options);
  if (!plan) return vgf;
  if (options.checked) return { ...vgf, checks: plan.checks() };
  return options.deferWeights ? vgf : { ...vgf, modules: [...vgf.modules, ...plan.modules(options.warn)] };
}

function maxFoldedElements({ deferWeights }: ConvertOptions): number {
  return deferWeights ? MOST_SMALL_ELEMENTS : Infinity;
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

function prepare(source: ModelSource, options: ConvertOptions): TosaModel {
  return narrow(importNamed(source, options), options);
}

function importNamed(
  source: ModelSource,
  options: ConvertOptions,
  checkCustom?: (node: CustomNode) => void,
): TosaModel {
  const { analyze } = options;
  const imported = importModel(source, {
    ...options,
    checkCustom,
    maxFoldedElements: maxFoldedElements(options),
    observe: analyze && (({ op, location }, failure) => analyze(op, location ?? '', failure?.message)),
  });
  // Passes replace values, so the interface takes its names now.
  const names = { inputNames: portNames(imported.inputs, 'input'), outputNames: portNames(imported.outputs, 'output') };
  const model = dumped('import', { ...names, ...imported }, options);
  if (options.requireStaticShape) requireStatic(dynamicTensors(model));
  return model;
}

function narrow(model: TosaModel, options: ConvertOptions, onRounded?: (value: Value) => void): TosaModel {
  const { typeNarrowing = 'none' } = options;
  if (typeNarrowing === 'none') return model;
  const joined = joinArithmetic(model);
  const live = { ...joined, ...removeDeadNodes(joined) };
  const narrowed = narrowTypes(live, typeNarrowing, {
    maxElements: maxFoldedElements(options),
    splitsBiases: options.deferWeights,
    onRounded,
  });
  return dumped('type narrowing', { ...narrowed, nodes: spellArithmetic<ModelNode>(narrowed.nodes) }, options);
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

function dumped(pass: string, model: TosaModel, { dump }: ConvertOptions): TosaModel {
  dump?.(pass, printMlir(raiseModel(model), { maxElements: MAX_DUMPED_ELEMENTS }));
  return model;
}

function dynamicTensors({ inputs, inputNames, nodes }: TosaModel): string[] {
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
