/** An array as a model's input. Values reach the model as they are, or are refused. */
import {
  convertBytes,
  formatStoredType,
  type StoredType,
  storedValues,
  ValueError,
} from '../../base/convert-values.js';
import { type ElementType, isFloat } from '../../base/element.js';
import { decodeElements } from '../../base/elements.js';
import { carriesBits, type NpyArray, storedTypeOf } from './array.js';

/** Doubles may be rounded to f32 by this share of the distance between the least and the greatest. */
const MOST_ROUNDING = 1e-5;

/**
 * The array's elements as `type`. Floats are rounded only where the caller allows it, and from NumPy's default,
 * float64, to f32 where that leaves their whole parts and their differences.
 */
export function convertArray(array: NpyArray, type: StoredType<ElementType>, mayRound: boolean = false): Uint8Array {
  if (carriesBits(array.dtype, type.element)) return array.bytes;
  const from = storedTypeOf(array.dtype);
  const bytes = convertBytes(array.bytes, from, type);
  if (mayRound || bytes === array.bytes || !isFloat(type.element) || !array.dtype.startsWith('float')) return bytes;

  const [given, kept] = [storedValues(array.bytes, from) as Float64Array, decodeElements(type.element, bytes)];
  const allowed = type.element === 'f32' ? allowedRounding(given) : 0;
  // Past 2 ** 53 a double is itself rounded, and stands for "very large", as in a mask.
  const isHuge = (value: number): boolean => type.element === 'f32' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  const at = given.findIndex((value, i) => Math.abs(value - kept[i]) > allowed && !isHuge(value));
  if (at < 0) return bytes;
  const name = formatStoredType(type);
  throw new ValueError(
    `element ${at} is ${given[at]}, which ${name} would round to ${kept[at]}: to accept that, save the array as ${name.replace(/^f(?=\d)/, 'float')}`,
  );
}

function allowedRounding(values: Float64Array): number {
  let [least, greatest] = [Infinity, -Infinity];
  for (const value of values) {
    if (value < least) least = value;
    if (value > greatest) greatest = value;
  }
  return Math.min(greatest > least ? MOST_ROUNDING * (greatest - least) : Infinity, 0.25);
}
