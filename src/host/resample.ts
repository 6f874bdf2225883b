/** Resizes an image with a triangle filter that widens as the image shrinks, as the training of most models does. */
import { range, sum } from '../base/math.js';
import type { RgbaImage } from './image.js';

export interface Size {
  readonly width: number;
  readonly height: number;
}

/** `crop` keeps the proportions, and takes the middle of the image. */
export const FITS = ['crop', 'stretch'] as const;
export type Fit = (typeof FITS)[number];

interface Window {
  readonly first: number;
  readonly weights: readonly number[];
}

/** The window of each of `output` pixels that lie `step` apart, centred on an axis of `input` pixels. */
function windows(input: number, output: number, step: number): Window[] {
  const reach = Math.max(step, 1);
  return range(output).map((at) => {
    const centre = (input - 1) / 2 + (at - (output - 1) / 2) * step;
    const first = Math.max(Math.floor(centre - reach) + 1, 0);
    const last = Math.min(Math.ceil(centre + reach) - 1, input - 1);
    const weights = range(last - first + 1).map((i) => reach - Math.abs(first + i - centre));
    const total = sum(weights);
    return { first, weights: weights.map((weight) => weight / total) };
  });
}

/** Filters the middle axis of `[outer, extent, inner]`. */
function filter(source: ArrayLike<number>, extent: number, inner: number, taps: readonly Window[]): Float32Array {
  const outer = source.length / extent / inner;
  const target = new Float32Array(outer * taps.length * inner);
  for (let row = 0, to = 0; row < outer; row++) {
    for (const { first, weights } of taps) {
      const from = (row * extent + first) * inner;
      for (let i = 0; i < inner; i++) {
        let total = 0;
        for (let tap = 0; tap < weights.length; tap++) total += weights[tap] * source[from + tap * inner + i];
        target[to++] = total;
      }
    }
  }
  return target;
}

/** RGBA from 0 to 255, unrounded. */
export function resample(image: RgbaImage, { width, height }: Size, fit: Fit = 'crop'): ArrayLike<number> {
  if (image.width === width && image.height === height) return image.pixels;
  const steps = [image.width / width, image.height / height];
  const [across, down] = fit === 'crop' ? steps.map(() => Math.min(...steps)) : steps;
  const rows = filter(image.pixels, image.width, 4, windows(image.width, width, across));
  return filter(rows, image.height, 4 * width, windows(image.height, height, down));
}
