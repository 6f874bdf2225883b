/** Writes TOSA 1.0 as a FlatBuffer, or as the JSON that `flatc` turns into one. */
import type { ElementType } from '../../base/element.js';
import { encodeElements } from '../../base/elements.js';
import { LimitError } from '../../base/errors.js';
import { roundUp, sum } from '../../base/math.js';
import { encodeUtf8 } from '../../base/utf8.js';
import { type TableField, type Fields, writeFlatBuffer } from '../flatbuffer/writer.js';
import {
  type AttributeSpec,
  enumSpelling,
  type TosaElement,
  type TosaOperation,
  type TosaProgram,
  type TosaTensor,
} from './program.js';
import * as schema from './schema.js';

const VERSION = { _major: 1, _minor: 0, _patch: 0, _draft: false };
const MAIN = 'main';
const MAX_DATA_BYTES = 2 ** 31 - (1 << 26);
const MAX_JSON_TENSOR_BYTES = 1 << 26;
/** More than the tables of one tensor or operator take, names aside. */
const BYTES_PER_ENTRY = 256;

/** An attribute's value in both forms. */
interface StoredAttribute {
  readonly name: string;
  readonly binary: TableField;
  readonly json: unknown;
}

interface StoredOperator {
  readonly op: string;
  readonly attributes: readonly StoredAttribute[];
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly location?: string;
}

interface StoredBlock {
  readonly operators: readonly StoredOperator[];
  readonly tensors: readonly (TosaTensor & { readonly name: string })[];
  readonly shapes: readonly (TosaTensor & { readonly name: string })[];
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
}

export function writeTosaProgram(program: TosaProgram): Uint8Array {
  const { operators, tensors, shapes, inputs, outputs } = storedBlock(program);
  const dataBytes = sum(tensors.map(({ type, read }) => (read ? schema.storedBytes(type) : 0)));
  if (dataBytes > MAX_DATA_BYTES) throw new LimitError('a TOSA file is written with less than 2 GiB of constants');
  const data = (tensor: TosaTensor): TableField => ({ scalars: storedData(tensor), alignment: schema.DATA_ALIGNMENT });
  const tensorFields = (tensor: StoredBlock['tensors'][number]): Fields => [
    tensor.name,
    { scalars: Int32Array.from(tensor.type.shape) },
    { u32: dataType(tensor.type.element) },
    data(tensor),
    undefined,
    tensor.type.unranked && { u8: 1 },
  ];
  const block: Fields = [
    MAIN,
    { tables: operators.map(operatorFields) },
    { tables: tensors.map(tensorFields) },
    { strings: inputs },
    { strings: outputs },
    { tables: shapes.map((shape) => [shape.name, { u32: shape.type.shape[0] }, data(shape)]) },
  ];
  const version = [{ u32: VERSION._major }, { u32: VERSION._minor }, { u32: VERSION._patch }, { u8: +VERSION._draft }];
  const sizeHint = roundUp(
    dataBytes + BYTES_PER_ENTRY * (operators.length + tensors.length + 4),
    schema.DATA_ALIGNMENT,
  );
  return writeFlatBuffer([{ table: version }, { tables: [[MAIN, { tables: [block] }]] }], schema.IDENTIFIER, sizeHint);
}

function operatorFields({ op, attributes, inputs, outputs, location }: StoredOperator): Fields {
  return [
    { u32: schema.OPS.indexOf(op) },
    { u8: schema.OPS.indexOf(op) },
    { table: attributes.map(({ binary }) => binary) },
    { strings: inputs },
    { strings: outputs },
    { table: [location ?? ''] },
  ];
}

/** One line for each operator and tensor, made as it is needed. */
export function* writeTosaJson(program: TosaProgram): Generator<Uint8Array> {
  const { operators, tensors, shapes, inputs, outputs } = storedBlock(program);
  function* list<T>(name: string, entries: readonly T[], toJson: (entry: T) => unknown): Generator<Uint8Array> {
    yield encodeUtf8(`,\n  "${name}": [`);
    for (const [index, entry] of entries.entries()) {
      yield encodeUtf8(`${index > 0 ? ',' : ''}\n    ${JSON.stringify(toJson(entry))}`);
    }
    yield encodeUtf8('\n  ]');
  }
  yield encodeUtf8(
    `{"version": ${JSON.stringify(VERSION)}, "regions": [{"name": "${MAIN}", "blocks": [{\n  "name": "${MAIN}"`,
  );
  yield* list('operators', operators, ({ op, attributes, inputs, outputs, location }) => ({
    op,
    attribute_type: attributeTableName(op),
    attribute: Object.fromEntries(attributes.map(({ name, json }) => [name, json])),
    inputs,
    outputs,
    location: { text: location ?? '' },
  }));
  yield* list('tensors', tensors, (tensor) => ({
    name: tensor.name,
    shape: tensor.type.shape,
    type: schema.DATA_TYPES[dataType(tensor.type.element)][0],
    data: jsonData(tensor),
    is_unranked: tensor.type.unranked,
  }));
  yield* list('inputs', inputs, String);
  yield* list('outputs', outputs, String);
  yield* list('shapes', shapes, (shape) => ({ name: shape.name, rank: shape.type.shape[0], data: jsonData(shape) }));
  yield encodeUtf8('\n}]}]}\n');
}

function jsonData(tensor: TosaTensor): number[] {
  if (tensor.read && schema.storedBytes(tensor.type) > MAX_JSON_TENSOR_BYTES) {
    throw new LimitError(`the constant ${tensor.name} is over 64 MiB, too large for JSON: write a FlatBuffer`);
  }
  return Array.from(storedData(tensor));
}

const IRREGULAR_TABLE_NAMES: Partial<Record<string, string>> = {
  ARGMAX: 'ArgMax',
  FFT2D: 'FFT2d',
  INTDIV: 'IntDiv',
  MATMUL: 'MatMul',
  RFFT2D: 'RFFT2d',
};

function attributeTableName(op: string): string {
  const words = op.split('_').map((word) => word[0] + word.slice(1).toLowerCase());
  return `${IRREGULAR_TABLE_NAMES[op] ?? words.join('')}Attribute`;
}

function dataType(element: TosaElement): number {
  return schema.DATA_TYPES.findIndex((entry) => entry[1] === element);
}

function storedData({ type, read }: TosaTensor): Uint8Array {
  return read ? schema.packElements(type, read()) : new Uint8Array();
}

/** Gives every tensor a name of its own, and every constant and output an operator that produces it. */
function storedBlock(program: TosaProgram): StoredBlock {
  const operators: StoredOperator[] = [];
  const names = new Map<TosaTensor, string>();
  const taken = new Set<string>();
  const nameOf = (tensor: TosaTensor): string => {
    let name = names.get(tensor);
    if (name !== undefined) return name;
    name = tensor.name || `tensor_${names.size}`;
    while (taken.has(name)) name += `_${names.size}`;
    taken.add(name);
    names.set(tensor, name);
    const op = tensor.type.element === 'shape' ? 'CONST_SHAPE' : 'CONST';
    if (tensor.read) operators.push({ op, attributes: [], inputs: [], outputs: [name] });
    return name;
  };
  const add = (operation: TosaOperation): void => {
    const { op, location } = operation;
    const attributes = schema.attributeSlots(op).map((spec) => storedAttribute(operation, spec));
    const [inputs, outputs] = [operation.inputs.map(nameOf), operation.outputs.map(nameOf)];
    operators.push({ op, attributes, inputs, outputs, location });
  };

  const inputs = program.inputs.map(nameOf);
  program.operations.forEach(add);
  const inInterface = new Set(program.inputs);
  const outputs = program.outputs.map((tensor) => {
    const own = inInterface.has(tensor) ? { type: tensor.type } : tensor;
    if (own !== tensor) add({ op: 'IDENTITY', attributes: {}, inputs: [tensor], outputs: [own] });
    inInterface.add(tensor);
    return nameOf(own);
  });
  const named = [...names].map(([tensor, name]) => ({ ...tensor, name }));
  const shapes = named.filter(({ type }) => type.element === 'shape');
  return { operators, tensors: named.filter(({ type }) => type.element !== 'shape'), shapes, inputs, outputs };
}

function storedAttribute({ attributes, inputs }: TosaOperation, spec: AttributeSpec): StoredAttribute {
  const { name } = spec;
  const value = attributes[name];
  switch (spec.kind) {
    case 'int':
      return { name, binary: { u32: value as number }, json: value };
    case 'bool':
      return { name, binary: { u8: Number(value) }, json: value };
    case 'enum': {
      if (name === 'acc_type') {
        const index = dataType(value as TosaElement);
        return { name, binary: { u32: index }, json: schema.DATA_TYPES[index][0] };
      }
      const index = spec.cases.indexOf(value as string) + spec.first;
      return { name, binary: { u32: index }, json: enumSpelling(name, value as string) };
    }
    case 'string':
      return { name, binary: value as string, json: value };
    case 'bytes':
      return { name, binary: { scalars: value as Uint8Array }, json: Array.from(value as Uint8Array) };
    case 'scalar': {
      const scalars = new Uint8Array(schema.DATA_ALIGNMENT);
      scalars.set(encodeElements(inputs[0].type.element as ElementType, [value as number]));
      return { name, binary: { scalars, alignment: schema.DATA_ALIGNMENT }, json: Array.from(scalars) };
    }
    default:
      return { name, binary: { scalars: Int32Array.from(value as readonly number[]) }, json: value };
  }
}
