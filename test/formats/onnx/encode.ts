/** Writes small ONNX models for tests. The numbers are the field numbers of `onnx.proto`. */
import { PbfWriter } from 'pbf';
import { encodeElements } from '../../../src/base/elements.js';

export const TYPE = {
  float: 1,
  uint8: 2,
  int8: 3,
  int32: 6,
  int64: 7,
  string: 8,
  bool: 9,
  float16: 10,
  double: 11,
} as const;

export interface TensorSpec {
  readonly dims: readonly number[];
  readonly type?: number;
  readonly values?: ArrayLike<number>;
  readonly external?: Readonly<Record<string, string>>;
}

type AttributeSpec = number | { float: number } | readonly number[] | string | { graph: GraphSpec } | TensorSpec;

/** The operator, its inputs and outputs separated by spaces, and its attributes. */
export type NodeSpec = readonly [string, string, string, Readonly<Record<string, AttributeSpec>>?];

export interface PortSpec {
  readonly dims: readonly (number | string)[];
  readonly type?: number;
}

export interface GraphSpec {
  readonly inputs?: Readonly<Record<string, PortSpec>>;
  readonly weights?: Readonly<Record<string, TensorSpec>>;
  readonly nodes: readonly NodeSpec[];
  readonly outputs: readonly string[];
}

/** A whole number is a varint. Each field is a number with its value. */
type Fields = readonly (readonly [number, number | string | Uint8Array | { float: number }])[];

export function message(fields: Fields): Uint8Array {
  const writer = new PbfWriter();
  for (const [tag, value] of fields) {
    if (typeof value === 'number') writer.writeVarintField(tag, value);
    else if (typeof value === 'string') writer.writeStringField(tag, value);
    else if (value instanceof Uint8Array) writer.writeBytesField(tag, value);
    else writer.writeFloatField(tag, value.float);
  }
  return writer.finish();
}

const each = <T>(tag: number, items: readonly T[], encode: (item: T) => Fields[number][1]): Fields =>
  items.map((item) => [tag, encode(item)]);

function rawData({ type = TYPE.float, values = [] }: TensorSpec): Uint8Array {
  if (type === TYPE.float) return new Uint8Array(Float32Array.from(values).buffer);
  if (type === TYPE.double) return new Uint8Array(Float64Array.from(values).buffer);
  if (type === TYPE.float16) return encodeElements('f16', values);
  if (type === TYPE.int32) return new Uint8Array(Int32Array.from(values).buffer);
  if (type === TYPE.int64) return new Uint8Array(BigInt64Array.from(Array.from(values, BigInt)).buffer);
  return Uint8Array.from(values);
}

function tensor(name: string, spec: TensorSpec): Uint8Array {
  const entry = ([key, value]: [string, string]) => message([[1, key], [2, value]]); // prettier-ignore
  const data: Fields = spec.external
    ? [...each(13, Object.entries(spec.external), entry), [14, 1]]
    : [[9, rawData(spec)]];
  return message([...each(1, spec.dims, Number), [2, spec.type ?? TYPE.float], [8, name], ...data]);
}

function attributeValue(value: AttributeSpec): Fields {
  if (typeof value === 'number') return [[3, value]];
  if (typeof value === 'string') return [[4, value]];
  if ('float' in value) return [[2, value]];
  if ('graph' in value) return [[6, graph(value.graph)]];
  return 'dims' in value ? [[5, tensor('', value)]] : each(8, value, Number);
}

function node([op, inputs, outputs, attributes = {}]: NodeSpec): Uint8Array {
  return message([
    ...each(1, inputs ? inputs.split(' ') : [], String),
    ...each(2, outputs.split(' '), String),
    [4, op],
    ...each(5, Object.entries(attributes), ([name, value]) => message([[1, name], ...attributeValue(value)])),
  ]);
}

function port([name, { dims, type = TYPE.float }]: [string, PortSpec]): Uint8Array {
  const shape = message(each(1, dims, (dim) => message([[typeof dim === 'number' ? 1 : 2, dim]])));
  return message([[1, name], [2, message([[1, message([[1, type], [2, shape]])]])]]); // prettier-ignore
}

function graph({ inputs = {}, weights = {}, nodes, outputs }: GraphSpec): Uint8Array {
  return message([
    ...each(1, nodes, node),
    ...each(5, Object.entries(weights), ([name, spec]) => tensor(name, spec)),
    ...each(11, Object.entries(inputs), port),
    ...each(12, outputs, (name) => message([[1, name]])),
  ]);
}

export function encodeModel(spec: GraphSpec, opset = 18): Uint8Array {
  return message([[1, 8], [7, graph(spec)], [8, message([[2, opset]])]]); // prettier-ignore
}
