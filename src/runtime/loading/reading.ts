/**
 * Reads a model once. One whose shapes are known is converted. Of any other, a private copy is kept, from which each set
 * of shapes is converted later, whatever has become of the file or the caller's buffer by then.
 */
import { checkedSource, toByteSource, type ByteSource } from '../../base/byte-source.js';
import { LimitError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { isShaped, type Shape } from '../../base/shape.js';
import { convertModel, type CheckedModel, type ConvertOptions } from '../../formats/convert/convert.js';
import { isOnnxSource } from '../../formats/convert/import.js';
import { shapeVgf } from '../../formats/convert/shape-vgf.js';
import { withOneLineErrors } from '../../formats/messages.js';
import { NeedsData } from '../../formats/onnx/call.js';
import { onnxInputs, type ExternalReader } from '../../formats/onnx/index.js';
import { inputPorts } from '../../formats/onnx/interface.js';
import { decodeModel, type OnnxModel } from '../../formats/onnx/model.js';
import { withSeedInput } from '../../formats/onnx/seed.js';
import { planStages, type StagePlan } from '../../formats/onnx/stages/plan.js';
import { surveyModel } from '../../formats/onnx/survey.js';
import { shapesByPosition, type InputShapes } from '../../formats/tosa/input-shapes.js';
import { isVgf } from '../../formats/vgf/decode.js';
import type { VgfModel } from '../../formats/vgf/model.js';
import type { Graph } from '../../graph/ir.js';
import { detach } from '../../host/detach.js';
import { externalReader } from '../../host/external.js';
import { openFileSource } from '../../host/file-source.js';
import { checksOf } from '../checks/guards.js';
import { outputPorts } from '../empty-outputs.js';
import { concerningModel, type AnyModel } from '../model-source.js';
import { namedExtents, portOf, withShape, type AxisNames, type Port } from '../ports.js';
import { checkRoom, type Room } from '../room.js';
import { Workload } from '../workload.js';
import { decodeKept, keepModel, weightSizes, type KeptModel } from './onnx-weights.js';
import { packMessage, shelving, unpack, type Packed } from './portable.js';
import type { Shelf } from './shelf.js';

export type ConversionOptions = Pick<ConvertOptions, 'typeNarrowing'> & {
  readonly checked?: boolean;
  readonly deferWeights?: boolean;
};

export interface ReadOptions extends Pick<ConvertOptions, 'readExternal' | 'warn' | 'onImport'> {
  readonly conversion: ConversionOptions;
  readonly inputShapes: InputShapes;
  /** Absent for the reference. */
  readonly room?: Room;
  /** Is told how many bytes of the model's files have been read. */
  readonly onRead?: (bytes: number) => void;
  /** Without a shelf, the weights of a model of free extents stay in memory. */
  readonly openShelf?: () => Shelf | undefined;
}

/** What is known of a model before it has run. */
export interface ModelFace {
  readonly inputs: readonly Port[];
  /** The names of each input's axes. Axes of one name must have one extent. */
  readonly axisNames: readonly AxisNames[];
  /** The names of all inputs of the source model, of which a VGF leaves out those that nothing uses. */
  readonly sourceNames: readonly string[];
  /** Empty where they are not known until the shapes are. */
  readonly outputs: readonly Port[];
  readonly outputNames: readonly string[];
  /** The outputs that the source model gives rank 0. */
  readonly scalars: readonly string[];
}

/** A model of free extents, in memory that threads share. */
export interface Origin extends Omit<KeptModel, 'content'> {
  readonly content: Uint8Array | Packed<VgfModel | Graph>;
  /** Present where the model must run in stages. */
  readonly plan?: StagePlan;
  /** One of those stages, which stands in for the content. */
  readonly part?: OnnxModel;
}

export interface FixedModel extends CheckedModel {
  /** Whether its watched graph has weights of its own, on the shelf. */
  readonly isShelved?: true;
}

export interface Reading {
  readonly face: ModelFace;
  /** One of these two is present. The model's constants are read on demand, until `close`. */
  readonly model?: FixedModel;
  readonly origin?: Origin;
  /** Whether the model may still read from the caller's memory, or from the open file. */
  readonly isBorrowed: boolean;
  /** What was read from files, and so is Scoria's to free. */
  readonly buffers: ReadonlySet<ArrayBuffer>;
  close(): void;
}

/** Writing fewer weights than this to the shelf would cost more of a model's start than their memory is worth. */
const MOST_HELD_BYTES = 32 << 20;

export function readModel(source: AnyModel, options: ReadOptions): Reading {
  const isPath = typeof source === 'string';
  const file = isPath ? openFileSource(source) : undefined;
  const buffers = new Set<ArrayBuffer>();
  const noted = (bytes: Uint8Array): Uint8Array => {
    // Small reads hold names and code, which outlive the weights.
    if (bytes.length >= 1 << 16 && bytes.length === bytes.buffer.byteLength) buffers.add(bytes.buffer as ArrayBuffer);
    options.onRead?.(bytes.length);
    return bytes;
  };
  const beside = isPath ? externalReader(source) : undefined;
  const readExternal: ExternalReader | undefined =
    options.readExternal ?? (beside && ((...range): Uint8Array => noted(beside(...range))));
  try {
    const content = file
      ? checkedSource(file.byteLength, (offset, length) => noted(file.read(offset, length)))
      : source;
    const found = concerningModel(source, () =>
      read(content as Exclude<AnyModel, string>, { ...options, readExternal }),
    );
    if (found.origin) {
      file?.close();
      for (const buffer of buffers) detach(buffer);
    }
    return {
      ...found,
      isBorrowed: !isPath || !!options.readExternal || !found.isInMemory,
      buffers,
      close: () => file?.close(),
    };
  } catch (error) {
    file?.close();
    throw error;
  }
}

type Found = Pick<Reading, 'face' | 'model' | 'origin'> & { readonly isInMemory?: true };

function read(source: Exclude<AnyModel, string>, options: ReadOptions): Found {
  const { conversion, inputShapes, warn } = options;
  const isDecoded = 'segments' in source || 'nodes' in source;
  const bytes = isDecoded ? undefined : toByteSource(source);
  if (bytes && !isVgf(bytes) && isOnnxSource(bytes)) return withOneLineErrors(() => readOnnx(bytes.read(), options));
  const model = convert(source, { ...conversion, inputShapes, warn });
  const workload = Workload.fromVgf(model);
  const face = faceOf(workload);
  if (face.inputs.every(isShaped))
    return { face, model: withShelvedWatch({ ...model, checks: checksOf(workload) }, options) };
  // Only a model's own file can be narrowed, and checked, for each shape.
  if (bytes && (conversion.typeNarrowing ?? 'none') !== 'none')
    return { face, origin: { content: copyOf(bytes), externals: new Map() } };
  let shelf: Shelf | undefined;
  const keep = shelving(() => (shelf = options.openShelf?.()));
  const content = packMessage(bytes ? model : (source as VgfModel | Graph), keep);
  return { face, origin: { content, externals: new Map(), shelf } };
}

/** Finding an f16 overflow takes the weights again. Those of a large model wait on the shelf for that. */
function withShelvedWatch(model: CheckedModel, { openShelf }: ReadOptions): FixedModel {
  const { checks, constants } = model;
  if (!checks?.watched || !openShelf || sum(constants.map(({ data }) => data.byteLength)) < MOST_HELD_BYTES)
    return model;
  const watched = unpack(packMessage(checks.watched, shelving(openShelf)));
  return { ...model, checks: { ...checks, watched }, isShelved: true };
}

export function convert(source: Exclude<AnyModel, string>, options: ConvertOptions): CheckedModel {
  if (!('segments' in source)) return convertModel(source, options);
  return options.inputShapes?.size ? shapeVgf(source, options.inputShapes) : source;
}

function readOnnx(bytes: Uint8Array, options: ReadOptions): Found {
  const { conversion, inputShapes, readExternal, warn, onImport, room } = options;
  const decoded = decodeModel(bytes);
  if (room) checkRoom(room, weightSizes(decoded, (conversion.typeNarrowing ?? 'none') !== 'none'));
  const declared = onnxInputs(decoded).map(({ name, type, unsigned }): Port => ({ ...type, name, unsigned }));
  const sourceNames = declared.map(({ name }) => name);
  const axisNames = inputPorts(decoded.graph).map(({ dims = [] }) =>
    dims.map((dim) => (typeof dim === 'string' ? dim : undefined)),
  );
  const given = shapesByPosition(inputShapes, sourceNames);
  const extents = namedExtents(declared, axisNames, given);
  const inputs = declared.map((port, at) => {
    const filled: Shape = port.shape.map((extent, axis) => extents.get(axisNames[at][axis]) ?? extent);
    return given[at] ? withShape(port, given[at]) : { ...port, shape: filled };
  });
  const scalars = decoded.graph.outputs.filter(({ dims }) => dims?.length === 0).map(({ name }) => name);
  if (inputs.every(isShaped) && withSeedInput(decoded) === decoded) {
    try {
      const model = convertModel(bytes, { ...conversion, inputShapes, readExternal, warn, onImport, decoded });
      return {
        face: { ...faceOf(Workload.fromVgf(model)), sourceNames, scalars },
        model: withShelvedWatch(model, options),
        isInMemory: true,
      };
    } catch (error) {
      if (!(error instanceof NeedsData || error instanceof LimitError) || !planStages(decoded)) throw error;
    }
  }
  surveyModel(decoded);
  const kept = keepModel(bytes, decoded, readExternal, options.openShelf);
  // The plan holds views of the weights, which must be those of the copy.
  const plan = planStages(decoded) && planStages(decodeKept(kept));
  const narrows = !plan && (conversion.typeNarrowing === 'full' || conversion.typeNarrowing === 'partial');
  const ports = inputs.map((port): Port => (narrows && port.element === 'f32' ? { ...port, element: 'f16' } : port));
  const outputNames = decoded.graph.outputs.map(({ name }) => name);
  const face = { inputs: ports, axisNames, sourceNames, outputs: [], outputNames, scalars };
  return { face, origin: { ...kept, plan } };
}

function faceOf(workload: Workload): ModelFace {
  const [inputs, outputs] = [workload.inputs.map(portOf), outputPorts(workload)];
  const [sourceNames, outputNames] = [inputs, outputs].map((ports) => ports.map(({ name }) => name));
  const axisNames = inputs.map(() => []);
  return {
    inputs,
    axisNames,
    sourceNames: workload.model.inputNames ?? sourceNames,
    outputs,
    outputNames,
    scalars: [],
  };
}

/** Copies in pieces, so that a file is never in memory twice. */
function copyOf(source: ByteSource): Uint8Array {
  const [copy, piece] = [new Uint8Array(new SharedArrayBuffer(source.byteLength)), 60 << 10];
  for (let at = 0; at < copy.length; at += piece) copy.set(source.read(at, Math.min(piece, copy.length - at)), at);
  return copy;
}
