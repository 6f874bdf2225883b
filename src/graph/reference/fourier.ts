/** FFT2D and RFFT2D, as one radix-2 transform along each of the two axes. Neither direction scales its result. */
import { packedStrides, type Shape } from '../../base/shape.js';
import { forEachLine, readStrided } from './indexing.js';
import { outputType, zeros, type Evaluators } from './evaluator.js';

function reverseBits(index: number, length: number): number {
  let reversed = 0;
  for (let bit = 1; bit < length; bit <<= 1) reversed = (reversed << 1) | (index & bit ? 1 : 0);
  return reversed;
}

/** Transforms a line in place, given its elements in bit-reversed order. */
function butterflies(real: Float64Array, imaginary: Float64Array, sign: number): void {
  for (let half = 1; half < real.length; half *= 2) {
    for (let k = 0; k < half; k++) {
      const cos = 2 * k === half ? 0 : Math.cos((Math.PI * k) / half);
      const sin = sign * Math.sin((Math.PI * k) / half);
      for (let even = k; even < real.length; even += 2 * half) {
        const odd = even + half;
        const turnedReal = real[odd] * cos - imaginary[odd] * sin;
        const turnedImaginary = real[odd] * sin + imaginary[odd] * cos;
        real[odd] = real[even] - turnedReal;
        imaginary[odd] = imaginary[even] - turnedImaginary;
        real[even] += turnedReal;
        imaginary[even] += turnedImaginary;
      }
    }
  }
}

/** `parts` are the real and imaginary planes; `sign` is that of the exponent. */
function transform(shape: Shape, parts: readonly Float64Array[], sign: number): Float64Array[] {
  const planes = parts.map((part) => part.slice());
  for (const axis of [1, 2]) {
    const order = new Float64Array(shape[axis]).map((_, index) => reverseBits(index, shape[axis]));
    forEachLine(shape, axis, (start, step) => {
      const lines = planes.map((plane) => order.map((index) => plane[start + index * step]));
      butterflies(lines[0], lines[1], sign);
      planes.forEach((plane, part) => lines[part].forEach((value, index) => (plane[start + index * step] = value)));
    });
  }
  return planes;
}

export const FOURIER_EVALUATORS: Evaluators<'FFT2D' | 'RFFT2D'> = {
  FFT2D: (node, [real, imaginary]) =>
    transform(real.shape, [real.values, imaginary.values], node.attributes.inverse ? 1 : -1),
  RFFT2D: (node, [{ shape, values }]) =>
    transform(shape, [values, zeros(shape)], -1).map((plane) =>
      readStrided(plane, outputType(node).shape, packedStrides(shape)),
    ),
};
