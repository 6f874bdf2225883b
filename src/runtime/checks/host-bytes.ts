/** Gives the checks an input's data, wherever that is. */
import type { DeviceArray } from '../../gpu/compute/array.js';
import { cornerOf } from '../box.js';
import type { RunnerInput } from '../runner.js';

/** Starts to fetch an input that is on the device, ahead of any later work on it. The result gives its packed bytes. */
export function fetchBytes(input: RunnerInput): () => Uint8Array {
  if (input instanceof Uint8Array) return () => input;
  if ('stored' in input) {
    const [{ shape, stored }, whole] = [input, fetchBytes(input.data)];
    return () => cornerOf(whole(), stored, shape);
  }
  // Tensors and images are read as an array is.
  const reading = (input as DeviceArray).read();
  return () => {
    const { buffer, byteOffset, byteLength } = reading.result();
    return new Uint8Array(buffer, byteOffset, byteLength);
  };
}
