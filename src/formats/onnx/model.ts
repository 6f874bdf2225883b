/** The parts of `onnx.proto` that inference needs, as plain data. Numbers below are its field numbers. */
import type { ByteSource } from '../../base/byte-source.js';
import { FormatError, LimitError } from '../../base/errors.js';
import { inOrder } from './nodes.js';
import { type WireEncoding, type WireField, type FieldReaders, readMessage } from './wire.js';

export const MAX_SUBGRAPH_DEPTH = 32;
const MAX_RECORDS = 1_000_000;

export interface OnnxTensor {
  name: string;
  dataType: number;
  dims: number[];
  raw?: Uint8Array;
  /** The elements, still encoded, where a typed list holds them instead of `raw`. */
  list?: { encoding: WireEncoding; pieces: Uint8Array[] };
  /** Keys and values that say where in another file the bytes are. */
  external?: Map<string, string>;
  /** Where the bytes are in the runtime's own store, which then replaces all of the above. See `supplyTensorData`. */
  place?: number;
}

/** A fixed extent, the name of a free one, or nothing known. */
export type Dimension = number | string | undefined;

export interface OnnxPort {
  name: string;
  /** Absent for sequences, maps and optionals. */
  dataType?: number;
  dims?: Dimension[];
}

export interface OnnxAttribute {
  number?: number;
  numbers: number[];
  text?: Uint8Array;
  texts?: string[];
  tensor?: OnnxTensor;
  graph?: OnnxGraph;
  /** Inside a function: the caller's attribute to use instead. */
  reference?: string;
}

export interface OnnxNode {
  name: string;
  op: string;
  domain: string;
  overload: string;
  inputs: string[];
  outputs: string[];
  attributes: Map<string, OnnxAttribute>;
  /** The version of the standard operator set, where it may differ from the model's. */
  opset?: number;
}

export interface OnnxGraph {
  nodes: OnnxNode[];
  initializers: OnnxTensor[];
  sparseInitializers: number;
  inputs: OnnxPort[];
  outputs: OnnxPort[];
}

export interface OnnxFunction extends OnnxNode {
  nodes: OnnxNode[];
}

export interface OnnxModel {
  graph: OnnxGraph;
  /** The version of the standard operator set. */
  opset: number;
  functions: OnnxFunction[];
}

/** ONNX has no magic number, but every writer starts with field 1, a small IR version. */
export function isOnnx(source: ByteSource): boolean {
  const bytes = source.read(0, Math.min(source.byteLength, 3));
  return bytes.length > 2 && bytes[0] === 0x08 && bytes[1] >= 1 && bytes[1] < 0x40 && bytes[2] >= 0x12;
}

export function decodeModel(bytes: Uint8Array): OnnxModel {
  return new Decoder().model(bytes);
}

export function decodeTensorProto(source: WireField | Uint8Array): OnnxTensor {
  const tensor: OnnxTensor = { name: '', dataType: 0, dims: [] };
  const location = new Map<string, string>();
  const list = (encoding: WireEncoding) => (field: WireField) => {
    if (tensor.list?.encoding !== encoding) tensor.list = { encoding, pieces: [] };
    tensor.list.pieces.push(field.encoded(encoding));
  };
  const readers: FieldReaders = {
    1: (field) => field.numbers('varint', tensor.dims),
    2: (field) => (tensor.dataType = field.integer()),
    4: list('float'),
    5: list('varint'),
    7: list('varint'),
    8: (field) => (tensor.name = field.string()),
    9: (field) => (tensor.raw = field.bytes()),
    10: list('double'),
    11: list('varint'),
    13: (field) => location.set(...decodeEntry(field)),
    14: (field) => (tensor.external = field.integer() === 1 ? location : undefined),
  };
  if (source instanceof Uint8Array) readMessage(source, readers);
  else source.message(readers);
  return tensor;
}

function decodeEntry(source: WireField): [string, string] {
  const entry: [string, string] = ['', ''];
  source.message({ 1: (field) => (entry[0] = field.string()), 2: (field) => (entry[1] = field.string()) });
  return entry;
}

function decodeDimension(source: WireField): Dimension {
  let dimension: Dimension;
  source.message({ 1: (field) => (dimension = field.integer()), 2: (field) => (dimension = field.string()) });
  // Some exporters write -1 or an empty name for an unknown extent.
  return dimension === -1 || dimension === '' ? undefined : dimension;
}

function decodePort(source: WireField): OnnxPort {
  const port: OnnxPort = { name: '' };
  const readShape = (shape: WireField): void => {
    const dims: Dimension[] = (port.dims = []);
    shape.message({ 1: (field) => dims.push(decodeDimension(field)) });
  };
  const readTensorType = (type: WireField): void =>
    type.message({ 1: (field) => (port.dataType = field.integer()), 2: readShape });
  source.message({
    1: (field) => (port.name = field.string()),
    2: (field) => field.message({ 1: readTensorType }),
  });
  return port;
}

function decodeStandardOpset(source: WireField): number | undefined {
  const opset = { domain: '', version: 0 };
  source.message({
    1: (field) => (opset.domain = standardize(field.string())),
    2: (field) => (opset.version = field.integer()),
  });
  return opset.domain === '' ? opset.version : undefined;
}

function standardize(domain: string): string {
  return domain === 'ai.onnx' ? '' : domain;
}

function emptyNode(): OnnxNode {
  return { name: '', op: '', domain: '', overload: '', inputs: [], outputs: [], attributes: new Map() };
}

/** Counts the larger objects that it makes. */
class Decoder {
  private records = 0;

  model(bytes: Uint8Array): OnnxModel {
    const model: Partial<OnnxModel> = {};
    const functions: OnnxFunction[] = [];
    readMessage(bytes, {
      7: (field) => (model.graph = this.graph(this.record(field), 0)),
      8: (field) => (model.opset = decodeStandardOpset(field) ?? model.opset),
      25: (field) => functions.push(this.function(this.record(field))),
    });
    if (!model.graph) throw new FormatError('the ONNX model has no graph');
    if (!model.opset) throw new FormatError('the ONNX model names no version of the standard operator set');
    return { graph: model.graph, opset: model.opset, functions };
  }

  private record(field: WireField): WireField {
    if (++this.records > MAX_RECORDS) {
      throw new LimitError(`the ONNX model has more than ${MAX_RECORDS} nodes, attributes and tensors`);
    }
    return field;
  }

  private graph(source: WireField, depth: number): OnnxGraph {
    if (depth > MAX_SUBGRAPH_DEPTH) throw new LimitError(`ONNX graphs nest more than ${MAX_SUBGRAPH_DEPTH} deep`);
    const graph: OnnxGraph = {
      nodes: [],
      initializers: [],
      sparseInitializers: 0,
      inputs: [],
      outputs: [],
    };
    source.message({
      1: (field) => graph.nodes.push(this.node(this.record(field), depth)),
      5: (field) => graph.initializers.push(decodeTensorProto(this.record(field))),
      11: (field) => graph.inputs.push(decodePort(this.record(field))),
      12: (field) => graph.outputs.push(decodePort(this.record(field))),
      15: () => graph.sparseInitializers++,
    });
    return { ...graph, nodes: inOrder(graph.nodes) };
  }

  private node(source: WireField, depth: number): OnnxNode {
    const node = emptyNode();
    source.message({
      1: (field) => node.inputs.push(field.string()),
      2: (field) => node.outputs.push(field.string()),
      3: (field) => (node.name = field.string()),
      4: (field) => (node.op = field.string()),
      5: (field) => node.attributes.set(...this.attribute(this.record(field), depth)),
      7: (field) => (node.domain = standardize(field.string())),
      8: (field) => (node.overload = field.string()),
    });
    return node;
  }

  private attribute(source: WireField, depth: number): [string, OnnxAttribute] {
    let name = '';
    const attribute: OnnxAttribute = { numbers: [] };
    source.message({
      1: (field) => (name = field.string()),
      2: (field) => (attribute.number = field.number('float')),
      3: (field) => (attribute.number = field.integer()),
      4: (field) => (attribute.text = field.bytes()),
      5: (field) => (attribute.tensor = decodeTensorProto(field)),
      6: (field) => (attribute.graph = this.graph(this.record(field), depth + 1)),
      7: (field) => field.numbers('float', attribute.numbers),
      8: (field) => field.numbers('varint', attribute.numbers),
      9: (field) => (attribute.texts ??= []).push(field.string()),
      21: (field) => (attribute.reference = field.string()),
    });
    return [name, attribute];
  }

  /** A function reads like the node that calls it; its `attributes` are the defaults. */
  private function(source: WireField): OnnxFunction {
    const definition: OnnxFunction = { ...emptyNode(), nodes: [] };
    source.message({
      1: (field) => (definition.op = field.string()),
      4: (field) => definition.inputs.push(field.string()),
      5: (field) => definition.outputs.push(field.string()),
      7: (field) => definition.nodes.push(this.node(this.record(field), 0)),
      9: (field) => (definition.opset = decodeStandardOpset(field) ?? definition.opset),
      10: (field) => (definition.domain = standardize(field.string())),
      11: (field) => definition.attributes.set(...this.attribute(this.record(field), 0)),
      13: (field) => (definition.overload = field.string()),
    });
    return { ...definition, nodes: inOrder(definition.nodes) };
  }
}
