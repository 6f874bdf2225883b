/** Gives the checks an input's data, wherever that is. */
import { elementCount } from '../../base/shape.js';
import type { DeviceArray } from '../../gpu/compute/array.js';
import { copyRuns, regionsOf } from '../box.js';
import type { RunnerInput } from '../runner.js';

/** Starts to fetch an input that is on the device, ahead of any later work on it. The result gives its packed bytes. */
export function fetchBytes(input: RunnerInput): () => Uint8Array {
  if (input instanceof Uint8Array) return () => input;
  if ('stored' in input) {
    const [{ shape, stored }, whole] = [input, fetchBytes(input.data)];
    return () => {
      const width = whole().length / elementCount(stored);
      return copyRuns(regionsOf(shape, stored, shape, width), whole(), new Uint8Array(width * elementCount(shape)));
    };
  }
  // Tensors and images are read as an array is.
  const reading = (input as DeviceArray).read();
  return () => {
    const { buffer, byteOffset, byteLength } = reading.result();
    return new Uint8Array(buffer, byteOffset, byteLength);
  };
}
