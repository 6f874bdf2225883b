/**
 * Numbers and constants as MLIR stores them. An element takes whole bytes, so i4 takes one and i48 six. A splat stores one
 * element for all. Booleans take a bit each, except in the text of recent versions, where they take a byte.
 */
import { type ByteSource, viewOf } from '../../base/byte-source.js';
import { isFloat } from '../../base/element.js';
import { decodeElements, encodeElements } from '../../base/elements.js';
import { FormatError } from '../../base/errors.js';
import { elementCount, formatShape } from '../../base/shape.js';
import { TOSA_ELEMENT_BYTES, type TosaElement, type TosaType } from '../tosa/program.js';
import { packElements, unpackElements } from '../tosa/schema.js';

export function storedSize(element: TosaElement): number {
  return element === 'i48' ? 6 : TOSA_ELEMENT_BYTES[element];
}

export function isFloatElement(element: TosaElement): boolean {
  return element !== 'i64' && element !== 'shape' && (element === 'f64' || isFloat(element));
}

/** The number that an element with these bits holds. */
export function numberFromBits(element: TosaElement, bits: bigint): number {
  const bytes = new Uint8Array(8);
  viewOf(bytes).setBigUint64(0, bits, true);
  if (element === 'f64') return viewOf(bytes).getFloat64(0, true);
  if (element === 'i64' || element === 'shape') return Number(BigInt.asIntN(64, bits));
  return decodeElements(element, bytes)[0];
}

/** The nearest float of the type, or the integer wrapped into it. */
export function fitNumber(element: TosaElement, value: number): number {
  if (element === 'i64' || element === 'shape' || element === 'f64') return value;
  return decodeElements(element, encodeElements(element, [value]))[0];
}

export function storeNumbers(element: TosaElement, values: Float64Array): Uint8Array {
  if (element === 'f64') return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
  if (element === 'i64' || element === 'shape') {
    // The largest integer rounds up as a double, and must not wrap.
    const exact = (value: number): bigint => (value >= 2 ** 63 ? 2n ** 63n - 1n : BigInt(value));
    return new Uint8Array(BigInt64Array.from(values, exact).buffer);
  }
  const bytes = encodeElements(element, values);
  return element === 'i48' ? packElements({ element, shape: [values.length] }, bytes) : bytes;
}

/** Checks the size of the data, and returns what gives its elements, `TOSA_ELEMENT_BYTES` each. */
export function denseReader({ element, shape }: TosaType, data: ByteSource, owner: string): () => Uint8Array {
  const count = elementCount(shape);
  const size = storedSize(element);
  if (data.byteLength === count * size) return () => widen(element, data.read());
  if (element === 'bool' && data.byteLength === Math.ceil(count / 8)) return () => unpackBits(data.read(), count);
  if (data.byteLength === size) return () => repeat(widen(element, data.read()), count);
  const needed = `${element}${formatShape(shape)} takes ${count * size}`;
  throw new FormatError(`${owner} has ${data.byteLength} bytes, but ${needed}`);
}

function widen(element: TosaElement, stored: Uint8Array): Uint8Array {
  if (element === 'i48') return unpackElements({ element, shape: [stored.length / 6] }, stored);
  if (element === 'i4') return stored.map((byte) => (byte << 28) >> 28);
  return element === 'bool' ? stored.map((byte) => Number(byte !== 0)) : stored;
}

function unpackBits(bits: Uint8Array, count: number): Uint8Array {
  return new Uint8Array(count).map((_, i) => (bits[i >>> 3] >> (i & 7)) & 1);
}

function repeat(one: Uint8Array, count: number): Uint8Array {
  const bytes = new Uint8Array(one.length * count);
  if (count > 0) bytes.set(one);
  for (let filled = one.length; filled < bytes.length; filled *= 2) bytes.copyWithin(filled, 0, filled);
  return bytes;
}
