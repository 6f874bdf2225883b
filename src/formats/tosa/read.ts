/** Reads a TOSA FlatBuffer. Tensors are joined to operators by name, and constants stay in the source until read. */
import { type ByteSource, startsWith, subSource, toByteSource, viewOf } from '../../base/byte-source.js';
import { decodeElements } from '../../base/elements.js';
import { FormatError, GraphError, UnsupportedError } from '../../base/errors.js';
import { DYNAMIC, formatShape } from '../../base/shape.js';
import { Table } from '../flatbuffer/reader.js';
import {
  type AttributeSpec,
  checkOperatorCount,
  isTosaOperator,
  type TosaAttribute,
  type TosaElement,
  type TosaOperation,
  type TosaProgram,
  type TosaTensor,
  type TosaType,
} from './program.js';
import * as schema from './schema.js';

interface Declaration {
  readonly name: string;
  readonly type: TosaType;
  readonly data: ByteSource;
}

interface StoredOperator {
  readonly op: string;
  readonly attributes: Table | undefined;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly location: string;
}

const LONGEST_LOCATION = 200;

export function isTosa(data: Uint8Array | ByteSource): boolean {
  return startsWith(toByteSource(data), schema.IDENTIFIER, schema.IDENTIFIER_OFFSET);
}

export function readTosaProgram(data: Uint8Array | ByteSource): TosaProgram {
  const source = toByteSource(data);
  if (!isTosa(source)) throw new FormatError('not a TOSA FlatBuffer: it lacks the identifier "TOSA"');
  const root = Table.root(source, 'the TOSA file');
  checkVersion(root.table(0));
  const block = mainBlock(root);
  const operatorTables = block.tables(1, (table) => table);
  checkOperatorCount(operatorTables.filter((table) => !isConstant(schema.OPS[table.u32(0)])).length);
  const operators = operatorTables.map(readOperator);
  const constants = new Set(operators.filter(({ op }) => isConstant(op)).flatMap(({ outputs }) => outputs));
  const tensors = new Map<string, TosaTensor>();
  const tensorTables = block.tables(2, (table) => table);
  for (const declared of [...tensorTables.map((table) => readTensor(table, source)), ...block.tables(5, readShape)]) {
    const { name, type } = declared;
    if (tensors.has(name)) throw new FormatError(`the TOSA file declares ${name} twice`);
    tensors.set(name, constants.has(name) ? constantTensor(declared) : { name, type });
  }
  const find = (name: string): TosaTensor => {
    const tensor = tensors.get(name);
    if (!tensor) throw new FormatError(`the TOSA file uses the tensor "${name}", but does not declare it`);
    return tensor;
  };

  const computing = operators.filter(({ op }) => !isConstant(op));
  const operations = computing.map(({ op, location, ...stored }): TosaOperation => {
    // Such an operator will be refused. It may close a cycle through a variable, so it goes without its inputs.
    if (!isTosaOperator(op)) return { op, attributes: {}, inputs: [], outputs: stored.outputs.map(find), location };
    const inputs = stored.inputs.map(find);
    const attributes = schema
      .attributeSlots(op)
      .map((spec, slot) => [spec.name, stored.attributes && readAttribute(stored.attributes, slot, spec, inputs[0])]);
    if (op === 'CAST') attributes.push(['input_unsigned', stored.attributes?.bool(0)]);
    return { op, attributes: Object.fromEntries(attributes), inputs, outputs: stored.outputs.map(find), location };
  });
  for (const variable of tensorTables.filter((table) => table.bool(4))) {
    operations.push({ op: 'VARIABLE', attributes: {}, inputs: [], outputs: [], location: variable.string(0) });
  }
  return {
    inputs: block.strings(3).map(find),
    outputs: block.strings(4).map(find),
    operations: inOrder(operations),
    constants: [...constants].flatMap((name) => tensors.get(name) ?? []),
  };
}

function isConstant(op: string): boolean {
  return op === 'CONST' || op === 'CONST_SHAPE';
}

function checkVersion(version: Table | undefined): void {
  if (!version) throw new FormatError('the TOSA file states no version');
  const [major, minor, patch] = [0, 1, 2].map((slot) => version.i32(slot, -1));
  if (major === 1 && (minor === 0 || minor === 1)) return;
  throw new UnsupportedError(
    `the file is TOSA ${major}.${minor}.${patch}, whose operators differ from those of 1.0; export the model again for TOSA 1.0`,
  );
}

function mainBlock(root: Table): Table {
  const main = (tables: readonly Table[]): Table | undefined =>
    tables.find((table) => table.string(0) === 'main') ?? tables[0];
  const region = main(root.tables(1, (table) => table));
  const block = region && main(region.tables(1, (table) => table));
  if (!block) throw new FormatError('the TOSA file holds no graph');
  return block;
}

function readOperator(table: Table, index: number): StoredOperator {
  const outputs = table.strings(4);
  // ExecuTorch puts whole stack traces here.
  const text = table.table(5)?.string(0) ?? '';
  const isUseful = text !== '' && text !== 'loc(unknown)' && text.length <= LONGEST_LOCATION;
  return {
    op: schema.OPS[table.u32(0)] ?? `operator number ${table.u32(0)}`,
    attributes: table.table(2),
    inputs: table.strings(3),
    outputs,
    location: isUseful ? text : `operator ${index}${outputs.length > 0 ? ` (${outputs[0]})` : ''}`,
  };
}

function readElement(value: number, owner: string): TosaElement {
  const [name, element] = schema.DATA_TYPES[value] ?? [`number ${value}`];
  if (!element) throw new UnsupportedError(`${owner} has the type ${name}, which is not in TOSA 1.0`);
  return element;
}

function readTensor(table: Table, file: ByteSource): Declaration {
  const name = table.string(0);
  const element = readElement(table.u32(2), `tensor ${name}`);
  const shape = table.i32s(1).map((extent) => (extent < 0 ? DYNAMIC : extent));
  // Files over 2 GiB keep their data after the FlatBuffer.
  const offset = Number(table.i64(7));
  const data = offset > 1 ? subSource(file, offset, Number(table.i64(8)), `tensor ${name}`) : table.bytes(3);
  return { name, type: table.bool(5) ? { element, shape: [], unranked: true } : { element, shape }, data };
}

function readShape(table: Table): Declaration {
  return { name: table.string(0), type: { element: 'shape', shape: [table.u32(1)] }, data: table.bytes(2) };
}

function constantTensor({ name, type, data }: Declaration): TosaTensor {
  if (type.unranked || type.shape.includes(DYNAMIC)) throw new FormatError(`the constant ${name} has no fixed shape`);
  const byteLength = schema.storedBytes(type);
  if (!(byteLength <= data.byteLength)) {
    const needed = `${type.element}${formatShape(type.shape)} takes ${byteLength}`;
    throw new FormatError(`the constant ${name} has ${data.byteLength} bytes, but ${needed}`);
  }
  return { name, type, read: () => schema.unpackElements(type, data.read(0, byteLength)) };
}

function readAttribute(table: Table, slot: number, spec: AttributeSpec, input?: TosaTensor): TosaAttribute | undefined {
  switch (spec.kind) {
    case 'int':
      return table.i32(slot);
    case 'bool':
      return table.bool(slot);
    case 'enum': {
      const value = table.u32(slot);
      if (value === 0) return undefined;
      return spec.name === 'acc_type' ? readElement(value, spec.name) : (spec.cases[value - spec.first] ?? value);
    }
    case 'string':
      return table.string(slot);
    case 'bytes':
      return table.bytes(slot).read();
    case 'scalar':
      return input && readScalar(table.bytes(slot), input.type.element);
    default:
      return table.i32s(slot);
  }
}

function readScalar(data: ByteSource, element: TosaElement): number | undefined {
  const type = { element, shape: [] };
  if (data.byteLength < schema.storedBytes(type)) return undefined;
  const bytes = schema.unpackElements(type, data.read(0, schema.storedBytes(type)));
  if (element === 'i64' || element === 'f64' || element === 'shape') return Number(viewOf(bytes).getBigInt64(0, true));
  return decodeElements(element, bytes)[0];
}

/** Files need not list an operator after those that feed it. Keeps their order where they do. */
function inOrder(operations: readonly TosaOperation[]): TosaOperation[] {
  const producers = new Map(operations.flatMap((operation) => operation.outputs.map((tensor) => [tensor, operation])));
  const ordered = new Set<TosaOperation>();
  const entered = new Set<TosaOperation>();
  const stack = operations.toReversed();
  for (let operation = stack.pop(); operation; operation = stack.pop()) {
    if (ordered.has(operation)) continue;
    const waiting = operation.inputs.flatMap((tensor) => producers.get(tensor) ?? []).filter((o) => !ordered.has(o));
    if (waiting.length === 0) {
      ordered.add(operation);
    } else if (entered.has(operation)) {
      throw new GraphError(`${operation.op} at ${operation.location} depends on its own result`);
    } else {
      entered.add(operation);
      stack.push(operation);
      for (const producer of waiting) stack.push(producer);
    }
  }
  return [...ordered];
}
