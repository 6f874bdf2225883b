/** Gives MLIR's operations their TOSA meaning: finds the model's function, and reads its operators and constants. */
import { FormatError, GraphError, LimitError, UnsupportedError } from '../../base/errors.js';
import { DYNAMIC, elementCount, sameShape } from '../../base/shape.js';
import { decodeUtf8 } from '../../base/utf8.js';
import {
  attributesOf,
  type AttributeSpec,
  TOSA_ELEMENT_BYTES,
  type TosaAttribute,
  type TosaOperation,
  tosaOperator,
  type TosaProgram,
  type TosaTensor,
  type TosaType,
} from '../tosa/program.js';
import { denseReader } from './dense.js';
import { elementName, type MlirAttribute, type MlirOperation, type MlirType, type MlirValue, typeName } from './ir.js';
import { isConstantOperation, mlirCase, operatorName, tosaElement } from './names.js';

/** Splats and shared attributes let a small file describe any amount of data, so all of it is charged to a budget. */
const BUDGET_PER_BYTE = 16;
const BUDGET_FLOOR = 256 << 20;
const LONGEST_NAME = 1024;
const CONTAINERS = ['builtin.module', 'func.func'];

export function programOf(
  top: readonly MlirOperation[],
  fileBytes: number,
  warn?: (message: string) => void,
): TosaProgram {
  const members = membersOf(top);
  const main = mainFunction(members, warn);
  const [body, ...branches] = main.blocks;
  if (branches.length > 0) {
    throw new UnsupportedError(`the function at ${main.location} branches, but a Vulkan graph has no control flow`);
  }
  const last = body.operations.at(-1);
  if (last?.name !== 'func.return') throw new FormatError(`the function at ${main.location} does not end with return`);

  const builder = new ProgramBuilder(BUDGET_FLOOR + BUDGET_PER_BYTE * fileBytes);
  const inputs = body.arguments.map((value, index) => builder.define(value, `argument ${index}`));
  // Declarations beside the function, such as variables, are there to be refused.
  const declarations = members.filter(({ name }) => !CONTAINERS.includes(name));
  const operations = [...declarations, ...body.operations.slice(0, -1)].flatMap((each) => builder.operation(each));
  const outputs = last.operands.map((value) => builder.use(value, last));
  const inputNames = interfaceNames(main, 'inputs', inputs.length);
  const outputNames = interfaceNames(main, 'outputs', outputs.length);
  return { inputs, outputs, operations, constants: builder.constants, inputNames, outputNames };
}

function membersOf(operations: readonly MlirOperation[]): MlirOperation[] {
  return operations.flatMap((operation) =>
    operation.name === 'builtin.module' ? operation.blocks.flatMap((block) => membersOf(block.operations)) : operation,
  );
}

function textOf(attribute: MlirAttribute | undefined, longest: number = LONGEST_NAME): string | undefined {
  return attribute?.kind === 'string' ? decodeUtf8(attribute.bytes.subarray(0, longest)) : undefined;
}

/** `main`, or else the first public function. */
function mainFunction(members: readonly MlirOperation[], warn?: (message: string) => void): MlirOperation {
  const nameOf = (each: MlirOperation): string | undefined => textOf(each.attribute('sym_name'));
  const functions = members.filter(({ name, blocks }) => name === 'func.func' && blocks.length > 0);
  const exported = functions.filter((each) => (textOf(each.attribute('sym_visibility')) ?? 'public') === 'public');
  const main = functions.find((each) => nameOf(each) === 'main') ?? exported[0] ?? functions[0];
  if (!main) throw new FormatError('the MLIR holds no function');
  if (exported.length > 1) warn?.(`a VGF holds one function of the ${exported.length}: @${nameOf(main)} is taken`);
  return main;
}

function interfaceNames(main: MlirOperation, side: 'inputs' | 'outputs', count: number): string[] | undefined {
  const entry = main.attribute('tf.entry_function');
  const names =
    entry?.kind === 'dictionary'
      ? textOf(entry.entries.get(side), LONGEST_NAME * (count + 1))
          ?.split(',')
          .filter(Boolean)
      : undefined;
  return names?.length === count ? names : undefined;
}

function label({ name, location }: MlirOperation): string {
  return `${name} at ${location}`;
}

function tosaType(type: MlirType, owner: string): TosaType {
  const element = type.kind === 'tensor' && tosaElement(type.element);
  if (!element) throw new UnsupportedError(`${owner} has the type ${typeName(type)}, which is not in TOSA 1.0`);
  const { shape, unranked } = type;
  return { element, shape, ...(unranked && { unranked }) };
}

class ProgramBuilder {
  readonly constants: TosaTensor[] = [];
  private readonly tensors = new Map<MlirValue, TosaTensor>();

  constructor(private budget: number) {}

  define(value: MlirValue, owner: string): TosaTensor {
    const tensor = { type: tosaType(value.type, owner) };
    this.tensors.set(value, tensor);
    return tensor;
  }

  use(value: MlirValue, user: MlirOperation): TosaTensor {
    const tensor = this.tensors.get(value);
    if (!tensor) throw new GraphError(`${label(user)} uses a value from outside its function`);
    return tensor;
  }

  operation(operation: MlirOperation): TosaOperation[] {
    const { name, operands, results, location } = operation;
    if (isConstantOperation(name)) {
      const constant = this.constant(operation);
      this.tensors.set(results[0], constant);
      this.constants.push(constant);
      return [];
    }
    const op = operatorName(name);
    const attributes: Record<string, TosaAttribute | undefined> = {};
    for (const spec of attributesOf(op)) attributes[spec.name] = readAttribute(operation, spec);
    if (attributes.implementation_attrs instanceof Uint8Array)
      this.charge(attributes.implementation_attrs.length, operation);
    if (op === 'CAST') attributes.input_unsigned = castsUnsigned(operation);
    const inputs = operands.map((value) => this.use(value, operation));
    // Another dialect's types would hide the reason why its operation is refused.
    if (op === name && results.some(({ type }) => type.kind !== 'tensor')) tosaOperator(op, location);
    return [
      { op, attributes, inputs, outputs: results.map((value) => this.define(value, label(operation))), location },
    ];
  }

  private constant(operation: MlirOperation): TosaTensor {
    const owner = label(operation);
    if (operation.results.length !== 1) throw new FormatError(`${owner} must have one result`);
    const declared = tosaType(operation.results[0].type, owner);
    const values = operation.attribute('values');
    if (!values && operation.attribute('value')) {
      throw new UnsupportedError(
        `${owner} is of TOSA 0.80, whose operators differ; export the model again for TOSA 1.0`,
      );
    }
    if (values?.kind !== 'elements') throw new UnsupportedError(`${owner} must have dense or dense_resource values`);
    const stored = tosaType(values.type, owner);
    // The shape of a scalar has no extents, which older versions could only store as one.
    if (declared.element === 'shape' && declared.shape[0] === 0)
      return { type: declared, read: () => new Uint8Array() };
    const fits =
      declared.unranked ||
      sameShape(
        stored.shape,
        declared.shape.map((n, i) => (n === DYNAMIC ? stored.shape[i] : n)),
      );
    if (stored.unranked || stored.shape.includes(DYNAMIC) || stored.element !== declared.element || !fits) {
      throw new FormatError(
        `${owner} holds ${typeName(values.type)}, but gives ${typeName(operation.results[0].type)}`,
      );
    }
    this.charge(elementCount(stored.shape) * TOSA_ELEMENT_BYTES[stored.element], operation);
    return { type: stored, read: denseReader(stored, values.data(), owner) };
  }

  private charge(bytes: number, operation: MlirOperation): void {
    this.budget -= bytes;
    if (this.budget >= 0) return;
    throw new LimitError(
      `${label(operation)}: the constants expand to over 256 MiB and ${BUDGET_PER_BYTE} times the file`,
    );
  }
}

/** Before CAST had a flag for it, an unsigned input showed only in its type. */
function castsUnsigned({ operands: [input], results: [result], attribute }: MlirOperation): boolean {
  const flag = attribute('input_unsigned');
  if (flag?.kind === 'number' && flag.value !== 0) return true;
  if (input?.type.kind !== 'tensor' || result?.type.kind !== 'tensor') return false;
  const [from, to] = [input.type.element, result.type.element];
  const narrows = /i\d/.test(to) && Number(to.replace(/\D/g, '')) <= Number(from.slice(2));
  return from.startsWith('ui') && !narrows;
}

function readAttribute(operation: MlirOperation, spec: AttributeSpec): TosaAttribute | undefined {
  const attribute = operation.attribute(spec.name);
  const value = attribute && attributeValue(attribute, spec);
  if (attribute && value === undefined) {
    throw new FormatError(`${label(operation)}: ${spec.name} is not a value that TOSA 1.0 allows`);
  }
  return value;
}

function attributeValue(attribute: MlirAttribute, spec: AttributeSpec): TosaAttribute | undefined {
  switch (spec.kind) {
    case 'int':
    case 'scalar':
      return attribute.kind === 'number' ? attribute.value : undefined;
    case 'bool':
      return attribute.kind === 'number' ? attribute.value !== 0 : undefined;
    case 'string':
      return textOf(attribute);
    case 'bytes':
      return attribute.kind === 'string' ? attribute.bytes : undefined;
    case 'enum': {
      if (attribute.kind === 'type') return tosaElement(elementName(attribute.type));
      const spelling = attribute.kind === 'keyword' ? attribute.name : textOf(attribute);
      return spec.cases.find((value) => mlirCase(spec.name, value) === spelling);
    }
    default:
      return attribute.kind === 'numbers' ? attribute.values : undefined;
  }
}
