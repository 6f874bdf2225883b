/** Numbers in MLIR text. Their meaning depends on a type that follows them, so they are read once that is known. */
import { type ByteSource, toByteSource } from '../../../base/byte-source.js';
import { elementCount } from '../../../base/shape.js';
import type { TosaElement } from '../../tosa/program.js';
import { isFloatElement, numberFromBits, storedSize, storeNumbers } from '../dense.js';
import { type MlirTensorType, typeName } from '../ir.js';
import type { Scanner } from './scanner.js';

/** Hexadecimal gives a float's bits. An integer may fill its type as signed or as unsigned. */
export function parseNumber(scanner: Scanner, text: string, element: TosaElement): number {
  const bits = element === 'bool' ? 1 : element === 'i4' ? 4 : 8 * storedSize(element);
  const isHex = /^-?0x[\da-f]+$/i.test(text);
  let value = NaN;
  if (isFloatElement(element)) {
    if (/^-?\d+(\.\d*)?(e[-+]?\d+)?$/i.test(text)) return Number(text);
    if (isHex && text[0] !== '-' && BigInt(text) >> BigInt(bits) === 0n) return numberFromBits(element, BigInt(text));
  } else if (isHex || /^-?\d+$/.test(text)) {
    value = text[0] === '-' ? 0 - Number(text.slice(1)) : Number(text);
  } else if (element === 'bool') {
    value = text === 'true' ? 1 : text === 'false' ? 0 : NaN;
  }
  if (value >= -(2 ** (bits - 1)) && value <= 2 ** bits - 1) return value;
  throw scanner.error(`${text.slice(0, 40)} is not a value of ${element}`);
}

/** One number, for a splat, or lists nested as the type's shape. `room` is the length of their text. */
export function parseElements(scanner: Scanner, type: MlirTensorType, element: TosaElement, room: number): ByteSource {
  if (scanner.sees('>')) return toByteSource(new Uint8Array());
  const shape = scanner.sees('[') ? type.shape : [];
  const misfit = (): Error => scanner.error(`the elements do not have the shape of ${typeName(type)}`);
  if (shape.some((extent) => extent < 0) || !(elementCount(shape) <= room)) {
    throw misfit();
  }
  const values = new Float64Array(elementCount(shape));
  let count = 0;
  const fill = (axis: number): void => {
    if (scanner.accept('[') !== axis < shape.length) throw misfit();
    if (axis === shape.length) {
      values[count++] = parseNumber(scanner, scanner.literal(), element);
      return;
    }
    for (let i = 0; i < shape[axis]; i++) {
      if (i > 0 && !scanner.accept(',')) throw misfit();
      fill(axis + 1);
    }
    if (!scanner.accept(']')) throw misfit();
  };
  fill(0);
  return toByteSource(storeNumbers(element, values));
}
