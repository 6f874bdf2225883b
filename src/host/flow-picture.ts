/** Draws a vector field: hue shows a vector's direction, and saturation its length. No motion is white. */
import type { VectorField } from '../formats/flo/index.js';
import type { RgbaImage } from './image.js';

export interface PictureOptions {
  readonly width: number;
  readonly height: number;
  /** The side of the square of pixels that one vector colours. */
  readonly cell: number;
  /** The length that gets the full colour. */
  readonly fullScale: number;
}

/** The lengths of a field's vectors, shortest first. */
export function sortedLengths({ vectors }: VectorField): Float32Array {
  const lengths = new Float32Array(vectors.length / 2);
  for (let i = 0; i < lengths.length; i++) lengths[i] = Math.hypot(vectors[2 * i], vectors[2 * i + 1]);
  return lengths.sort();
}

/** Right is red, down yellow-green, left cyan and up violet. */
function colourOf(x: number, y: number, fullScale: number): number[] {
  const sextant = (3 * Math.atan2(y, x)) / Math.PI + 6;
  const saturation = Math.min(Math.hypot(x, y) / fullScale, 1);
  const channel = (start: number): number => {
    const phase = (start + sextant) % 6;
    return Math.round(255 * (1 - saturation * Math.max(Math.min(phase, 4 - phase, 1), 0)));
  };
  return [channel(5), channel(3), channel(1), 255];
}

export function drawFlow(field: VectorField, { width, height, cell, fullScale }: PictureOptions): RgbaImage {
  const colours = new Uint8Array(field.width * field.height * 4);
  for (let i = 0; i < field.width * field.height; i++) {
    colours.set(colourOf(field.vectors[2 * i], field.vectors[2 * i + 1], fullScale), 4 * i);
  }
  const cells = new Uint32Array(colours.buffer);
  const pixels = new Uint32Array(width * height);
  for (let y = 0; y < height; y++) {
    const row = Math.floor(y / cell) * field.width;
    for (let x = 0; x < width; x++) pixels[y * width + x] = cells[row + Math.floor(x / cell)];
  }
  return { width, height, pixels: new Uint8Array(pixels.buffer) };
}
