/** How far a result lies from another. */
import { ELEMENT_BYTES, type ElementType, isFloat } from '../src/base/element.js';
import { decodeElements, encodeElements } from '../src/base/elements.js';
import { range } from '../src/base/math.js';
import { elementCount } from '../src/base/shape.js';
import type { HostTensor } from '../src/base/tensor.js';

const CHUNK_ELEMENTS = 1 << 16;

/** Decodes a piece at a time, as a large tensor would take gigabytes as doubles. */
function* chunks({ element, bytes }: HostTensor): Generator<Float64Array, undefined> {
  const step = CHUNK_ELEMENTS * ELEMENT_BYTES[element];
  const decode = ELEMENT_BYTES[element] === 2 && bytes.length > step ? tableDecoder(element) : undefined;
  for (let start = 0; start < bytes.length; start += step) {
    const piece = bytes.subarray(start, start + step);
    yield decode?.(piece) ?? decodeElements(element, piece);
  }
}

/** Looking a 16-bit element up is ten times faster than decoding it. */
function tableDecoder(element: ElementType): (bytes: Uint8Array) => Float64Array {
  const table = decodeElements(element, encodeElements('i16', range(1 << 16)));
  return (bytes) => {
    const values = new Float64Array(bytes.length / 2);
    for (let i = 0; i < values.length; i++) values[i] = table[bytes[2 * i] | (bytes[2 * i + 1] << 8)];
    return values;
  };
}

function rootMeanSquare(tensor: HostTensor): number {
  let squares = 0;
  for (const chunk of chunks(tensor)) {
    for (let i = 0; i < chunk.length; i++) if (Number.isFinite(chunk[i])) squares += chunk[i] * chunk[i];
  }
  return Math.sqrt(squares / elementCount(tensor.shape));
}

/**
 * The largest error of any element: absolute for integers; for floats, relative to the larger of the expected element
 * and the expected tensor's root mean square.
 */
export function worstError(actual: HostTensor, expected: HostTensor): number {
  if (actual.element !== expected.element || actual.bytes.length !== expected.bytes.length) return Infinity;
  if (Buffer.compare(actual.bytes, expected.bytes) === 0) return 0;
  const relative = isFloat(expected.element);
  const floor = relative ? rootMeanSquare(expected) : 0;
  const actualChunks = chunks(actual);
  let worst = 0;
  for (const wanted of chunks(expected)) {
    const found = actualChunks.next().value as Float64Array;
    for (let i = 0; i < wanted.length; i++) {
      if (found[i] === wanted[i] || Object.is(found[i], wanted[i])) continue;
      const error = Math.abs(found[i] - wanted[i]) / (relative ? Math.max(Math.abs(wanted[i]), floor) : 1);
      if (Number.isNaN(error)) return Infinity;
      worst = Math.max(worst, error);
    }
  }
  return worst;
}

/** The length of the difference over that of the expected tensor. Integers that differ at all are infinitely far. */
export function relativeError(actual: HostTensor, expected: HostTensor): number {
  if (actual.element !== expected.element || actual.bytes.length !== expected.bytes.length) return Infinity;
  if (Buffer.compare(actual.bytes, expected.bytes) === 0) return 0;
  if (!isFloat(expected.element)) return Infinity;
  const actualChunks = chunks(actual);
  let [difference, length] = [0, 0];
  for (const wanted of chunks(expected)) {
    const found = actualChunks.next().value as Float64Array;
    for (let i = 0; i < wanted.length; i++) {
      if (Number.isFinite(wanted[i])) length += wanted[i] * wanted[i];
      if (!Object.is(found[i], wanted[i])) difference += (found[i] - wanted[i]) ** 2;
    }
  }
  return Number.isNaN(difference) ? Infinity : difference && Math.sqrt(difference / length);
}
