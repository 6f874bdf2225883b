/** A camera stores pixels as its sensor saw them, and says in EXIF how to turn them upright. */
import { viewOf } from '../base/byte-source.js';
import type { RgbaImage } from './image.js';

const ORIENTATION_TAG = 0x112;
const ENTRY_BYTES = 12;

/** From 1 to 8. `tiff` is the EXIF block; one that is damaged or silent means 1, upright. */
export function readOrientation(tiff: Uint8Array): number {
  if (tiff.length < 8) return 1;
  const [view, isLittle] = [viewOf(tiff), tiff[0] === 0x49];
  const directory = view.getUint32(4, isLittle);
  const count = directory + 2 <= tiff.length ? view.getUint16(directory, isLittle) : 0;
  const end = Math.min(directory + 2 + count * ENTRY_BYTES, tiff.length);
  for (let at = directory + 2; at + ENTRY_BYTES <= end; at += ENTRY_BYTES) {
    if (view.getUint16(at, isLittle) === ORIENTATION_TAG) return view.getUint16(at + 8, isLittle);
  }
  return 1;
}

export function turnUpright(image: RgbaImage, orientation: number): RgbaImage {
  if (orientation < 2 || orientation > 8) return image;
  const swapsAxes = orientation >= 5;
  const [mirrorsColumns, mirrorsRows] = [[2, 3, 7, 8].includes(orientation), [3, 4, 6, 7].includes(orientation)];
  const [width, height] = swapsAxes ? [image.height, image.width] : [image.width, image.height];
  const pixels = new Uint8Array(image.pixels.length);
  for (let row = 0, from = 0; row < image.height; row++) {
    for (let column = 0; column < image.width; column++) {
      const x = mirrorsColumns ? image.width - 1 - column : column;
      const y = mirrorsRows ? image.height - 1 - row : row;
      const to = 4 * (swapsAxes ? x * width + y : y * width + x);
      for (let byte = 0; byte < 4; byte++) pixels[to + byte] = image.pixels[from++];
    }
  }
  return { width, height, pixels };
}
