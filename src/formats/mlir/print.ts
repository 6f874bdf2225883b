/** Prints TOSA as MLIR in the generic operator syntax, which every version of MLIR parses. */
import { viewOf } from '../../base/byte-source.js';
import { type ElementType, isFloat } from '../../base/element.js';
import { decodeElements, encodeElements } from '../../base/elements.js';
import { DYNAMIC, elementCount, type Shape } from '../../base/shape.js';
import { encodeUtf8 } from '../../base/utf8.js';
import {
  attributesOf,
  type AttributeSpec,
  TOSA_ELEMENT_BYTES,
  type TosaElement,
  type TosaOperation,
  type TosaProgram,
  type TosaTensor,
  type TosaType,
} from '../tosa/program.js';
import { MLIR_ELEMENTS, mlirCase } from './names.js';

export interface PrintOptions {
  /** Larger constants are printed as elided, and are not read. */
  readonly maxElements?: number;
}

export function printMlir(program: TosaProgram, { maxElements = Infinity }: PrintOptions = {}): string {
  const lines: string[] = [];
  const names = new Map(program.inputs.map((tensor, index) => [tensor, `%arg${index}`]));
  const define = (tensor: TosaTensor): string => {
    names.set(tensor, `%${names.size - program.inputs.length}`);
    return names.get(tensor)!;
  };
  const use = (tensor: TosaTensor): string => {
    if (!names.has(tensor)) lines.push(`${define(tensor)} = ${printConstant(tensor, maxElements)}`);
    return names.get(tensor)!;
  };
  for (const operation of program.operations) {
    const { op, inputs, outputs, location } = operation;
    const operands = inputs.map(use).join(', ');
    const attributes = attributesOf(op).map((spec) => `${spec.name} = ${printAttribute(operation, spec)}`);
    const properties = attributes.length > 0 ? ` <{${attributes.join(', ')}}>` : '';
    const type = `(${printTypes(inputs)}) -> (${printTypes(outputs)})`;
    const place = location === undefined ? '' : ` loc(${quote(location)})`;
    lines.push(
      `${outputs.map(define).join(', ')} = "tosa.${op.toLowerCase()}"(${operands})${properties} : ${type}${place}`,
    );
  }
  const results = program.outputs.map(use).join(', ');
  lines.push(`return ${results} : ${printTypes(program.outputs)}`);

  const parameters = program.inputs.map((tensor) => `${names.get(tensor)}: ${printType(tensor.type)}`).join(', ');
  const { inputNames, outputNames } = program;
  const entry =
    inputNames && outputNames
      ? ` attributes {tf.entry_function = {inputs = ${quote(inputNames.join())}, outputs = ${quote(outputNames.join())}}}`
      : '';
  return `func.func @main(${parameters}) -> (${printTypes(program.outputs)})${entry} {\n  ${lines.join('\n  ')}\n}\n`;
}

function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0'))
    .join('')
    .toUpperCase();
}

function quote(text: string | Uint8Array): string {
  const characters = Array.from(typeof text === 'string' ? encodeUtf8(text) : text, (byte) => {
    const character = String.fromCharCode(byte);
    return /[ !#-[\]-~]/.test(character) ? character : `\\${hex(Uint8Array.of(byte))}`;
  });
  return `"${characters.join('')}"`;
}

function printTensorType({ element, shape, unranked }: TosaType): string {
  const extents = unranked ? ['*'] : shape.map((extent) => (extent === DYNAMIC ? '?' : extent));
  return `tensor<${[...extents, MLIR_ELEMENTS[element]].join('x')}>`;
}

function printType(type: TosaType): string {
  return type.element === 'shape' ? `!tosa.shape<${type.shape[0]}>` : printTensorType(type);
}

function printTypes(tensors: readonly TosaTensor[]): string {
  return tensors.map(({ type }) => printType(type)).join(', ');
}

function printElement(element: TosaElement, bytes: Uint8Array): string {
  if (element === 'i64' || element === 'shape') return String(viewOf(bytes).getBigInt64(0, true));
  const value = element === 'f64' ? viewOf(bytes).getFloat64(0, true) : decodeElements(element, bytes)[0];
  if (element === 'bool') return String(value !== 0);
  if (element !== 'f64' && !isFloat(element)) return String(value);
  // MLIR spells infinities and NaN by their bits, and wants a point in every other float.
  if (!Number.isFinite(value)) return `0x${hex(bytes.toReversed())}`;
  return Object.is(value, -0) ? '-0.0' : value.toExponential(element === 'f64' ? 16 : 8);
}

function printNested(shape: Shape, element: TosaElement, bytes: Uint8Array): string {
  if (shape.length === 0) return printElement(element, bytes);
  const size = bytes.length / shape[0];
  const rows = Array.from({ length: shape[0] }, (_, i) => bytes.subarray(i * size, (i + 1) * size));
  return `[${rows.map((row) => printNested(shape.slice(1), element, row)).join(', ')}]`;
}

function printConstant({ type, read }: TosaTensor, maxElements: number): string {
  const count = elementCount(type.shape);
  const literal = (bytes: Uint8Array): string => {
    const size = TOSA_ELEMENT_BYTES[type.element];
    const isSplat = type.element !== 'shape' && bytes.every((byte, i) => byte === bytes[i % size]);
    return count === 0
      ? ''
      : printNested(isSplat ? [] : type.shape, type.element, isSplat ? bytes.subarray(0, size) : bytes);
  };
  const values = count > maxElements ? 'dense_resource<__elided__>' : `dense<${literal(read!())}>`;
  const op = type.element === 'shape' ? 'const_shape' : 'const';
  return `"tosa.${op}"() <{values = ${values} : ${printTensorType(type)}}> : () -> ${printType(type)}`;
}

function printAttribute({ attributes, inputs }: TosaOperation, { kind, name }: AttributeSpec): string {
  const value = attributes[name];
  switch (kind) {
    case 'int':
      return `${String(value)} : i32`;
    case 'bool':
      return String(value);
    case 'enum':
      if (name === 'acc_type') return MLIR_ELEMENTS[value as TosaElement];
      return `#tosa.${name === 'mode' ? 'resize_mode' : name}<${mlirCase(name, value as string)}>`;
    case 'string':
    case 'bytes':
      return quote(value as string | Uint8Array);
    case 'scalar': {
      const element = inputs[0].type.element as ElementType;
      return `${printElement(element, encodeElements(element, [value as number]))} : ${MLIR_ELEMENTS[element]}`;
    }
    default: {
      const list = value as readonly number[];
      return `array<${name === 'perms' ? 'i32' : 'i64'}${list.length > 0 ? ': ' : ''}${list.join(', ')}>`;
    }
  }
}
