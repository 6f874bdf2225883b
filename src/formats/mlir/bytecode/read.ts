/** Reads the operations of MLIR bytecode, versions 0 to 6. */
import { UnsupportedError } from '../../../base/errors.js';
import { attributesOf } from '../../tosa/program.js';
import {
  checkListLength,
  Limits,
  type MlirAttribute,
  type MlirBlock,
  type MlirOperation,
  type MlirValue,
} from '../ir.js';
import { isConstantOperation, operatorName } from '../names.js';
import { AttributeDecoder } from './attributes.js';
import { damaged, entryAt, type Stream } from './stream.js';
import { readTables, SINCE, type Tables } from './tables.js';

/** The bits that tell which parts an operation has. */
const HAS = { attributes: 1, results: 2, operands: 4, successors: 8, regions: 16, useOrders: 32, properties: 64 };

/** A name that ends in `?` is optional. */
const FUNCTION_PROPERTIES = ['arg_attrs?', 'function_type', 'no_inline?', 'res_attrs?', 'sym_name', 'sym_visibility?'];
const OPTIONAL_PROPERTIES = ['local_bound', 'nan_mode'];

/** The values that a region can see, by number. A region reserves numbers for its own, and fills them in order. */
interface Scope {
  readonly values: Map<number, MlirValue>;
  next: number;
  readonly end: number;
}

/** The operations at the top of the file. */
export function readMlirBytecode(bytes: Uint8Array): readonly MlirOperation[] {
  const tables = readTables(bytes);
  return new Reader(tables).block(tables.operations, { values: new Map(), next: 0, end: 0 }).operations;
}

/** Properties are stored without names, in the alphabetical order of those that the operation has. */
function propertyNames(operation: string, count: number): readonly string[] {
  if (operation === 'func.func') {
    return FUNCTION_PROPERTIES.filter((name) => name !== 'no_inline?' || count >= FUNCTION_PROPERTIES.length);
  }
  if (isConstantOperation(operation)) return ['values'];
  if (operation === 'tosa.cast') return ['input_unsigned?'];
  const names = attributesOf(operatorName(operation)).map(({ name }) => name);
  return names.sort().map((name) => (OPTIONAL_PROPERTIES.includes(name) ? `${name}?` : name));
}

class Reader {
  private readonly limits = new Limits();
  private readonly decoder: AttributeDecoder;

  constructor(private readonly tables: Tables) {
    this.decoder = new AttributeDecoder(tables, this.limits);
  }

  block(stream: Stream, scope: Scope): MlirBlock {
    const { version } = this.tables;
    this.limits.countOperation();
    const [count, hasArguments] = stream.flagged();
    const parameter = (): MlirValue => {
      const [type, hasLocation] = version < SINCE.optionalLocations ? [stream.number(), true] : stream.flagged();
      if (hasLocation) stream.number();
      return this.define(scope, type);
    };
    const parameters = hasArguments ? stream.list(parameter) : [];
    if (hasArguments && version >= SINCE.useOrders && stream.byte() !== 0) skipUseOrders(stream, parameters.length);
    const operations = stream.repeat(count, () => this.limits.nested(() => this.operation(stream, scope)));
    return { arguments: parameters, operations };
  }

  private define(scope: Scope, type: number): MlirValue {
    if (scope.next >= scope.end) throw damaged('a region has more values than it declares');
    const value = { type: this.decoder.type(type) };
    scope.values.set(scope.next++, value);
    return value;
  }

  private operation(stream: Stream, scope: Scope): MlirOperation {
    const { decoder } = this;
    const position = this.limits.countOperation();
    const { name, isRegistered } = entryAt(this.tables.operationNames, stream.number(), 'operation name');
    const mask = stream.byte();
    const location = decoder.location(stream.number()) || `operation ${position}`;
    const dictionary = mask & HAS.attributes ? stream.number() : undefined;
    const properties = mask & HAS.properties ? entryAt(this.tables.properties, stream.number(), 'property') : undefined;
    const types = mask & HAS.results ? stream.list(() => stream.number()) : [];
    const operands = mask & HAS.operands ? stream.list(() => operand(scope, stream.number())) : [];
    if (mask & HAS.successors) stream.list(() => stream.number());
    if (mask & HAS.useOrders) skipUseOrders(stream, types.length);
    const results = types.map((type) => this.define(scope, type));
    const blocks = mask & HAS.regions ? this.regions(stream, scope) : [];

    const entry = (index: number | undefined, key: string): MlirAttribute | undefined => {
      const found = index === undefined ? undefined : decoder.attribute(index);
      return found?.kind === 'dictionary' ? found.entries.get(key) : undefined;
    };
    const property = (key: string): MlirAttribute | undefined =>
      isRegistered ? this.property(properties!.fork(), name, key) : entry(properties!.fork().number(), key);
    const attribute = (key: string): MlirAttribute | undefined =>
      (properties && property(key)) ?? entry(dictionary, key);
    return { name, operands, results, blocks, location, attribute };
  }

  private property(stream: Stream, operation: string, key: string): MlirAttribute | undefined {
    const stored: number[] = [];
    while (stream.remaining > 0 && stored.length <= 2 * FUNCTION_PROPERTIES.length) stored.push(stream.number());
    const names = propertyNames(operation, stored.length);
    if (operation !== 'func.func' && (stored.length < names.length || stored.slice(names.length).some(Boolean))) {
      throw new UnsupportedError(
        `${operation} does not have the attributes of TOSA 1.0 in this bytecode: export the model for TOSA 1.0, or as text`,
      );
    }
    const position = names.findIndex((name) => name === key || name === `${key}?`);
    if (position < 0) return undefined;
    const value = entryAt(stored, position, 'property');
    if (names[position] === key) return this.decoder.attribute(value);
    return value % 2 === 1 ? this.decoder.attribute((value - 1) / 2) : undefined;
  }

  private regions(outer: Stream, parent: Scope): MlirBlock[] {
    const [count, isIsolated] = outer.flagged();
    const stream = isIsolated && this.tables.version >= SINCE.regionSections ? outer.section().body : outer;
    const region = (): MlirBlock[] => {
      const blocks = stream.number();
      if (blocks === 0) return [];
      const next = isIsolated ? 0 : parent.end;
      const scope = { values: isIsolated ? new Map() : parent.values, next, end: next + stream.number() };
      return stream.repeat(blocks, () => this.block(stream, scope));
    };
    checkListLength(count);
    return stream.repeat(count, region).flat();
  }
}

function operand({ values }: Scope, number: number): MlirValue {
  const value = values.get(number);
  if (!value) throw damaged(`value ${number} is used, but nothing before it defines it`);
  return value;
}

/** The order in which a value's uses were linked matters only to MLIR's own passes. */
function skipUseOrders(stream: Stream, values: number): void {
  stream.repeat(values > 1 ? stream.number() : 1, () => {
    if (values > 1) stream.number();
    stream.repeat(stream.flagged()[0], () => void stream.number());
  });
}
