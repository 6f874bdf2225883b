/** A tensor's elements as numbers, for drawing and reports. */
import { INTEGER_BITS, isInteger } from '../base/element.js';
import { tensorValues } from '../base/elements.js';
import type { HostTensor } from '../base/tensor.js';

/** Unsigned integers are read as such. */
export function numbersOf(tensor: HostTensor & { readonly unsigned?: boolean }): Float64Array {
  const values = tensorValues(tensor);
  if (!tensor.unsigned || !isInteger(tensor.element)) return values;
  const count = 2 ** INTEGER_BITS[tensor.element];
  return values.map((value) => (value < 0 ? value + count : value));
}

/** The least and the greatest. Both are NaN if any value is. */
export function valueRange(values: ArrayLike<number>): [number, number] {
  let [low, high] = [Infinity, -Infinity];
  for (let at = 0; at < values.length; at++) {
    low = Math.min(low, values[at]);
    high = Math.max(high, values[at]);
  }
  return [low, high];
}
