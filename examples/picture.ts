/** What several examples share: a test picture, and saving one. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encodeImage } from 'scoria/image';

/** Coloured discs on a gradient, as RGBA. */
export function testPicture(width: number, height: number): Uint8Array {
  const discs = [
    [0.35, 0.38, 230, 60, 50],
    [0.65, 0.38, 50, 200, 90],
    [0.5, 0.64, 60, 90, 240],
  ];
  const pixels = new Uint8Array(4 * width * height);
  for (let at = 0; at < width * height; at++) {
    const [x, y] = [(at % width) / width, Math.floor(at / width) / height];
    const disc = discs.findLast(([centreX, centreY]) => Math.hypot(x - centreX, y - centreY) < 0.22);
    pixels.set([...(disc?.slice(2) ?? [80 * x, 80 * y, 60]), 255], 4 * at);
  }
  return pixels;
}

/** Saves RGBA pixels in the folder that the command line names, or in `build/examples`, and returns the path. */
export function savePicture(name: string, width: number, height: number, pixels: Uint8Array): string {
  const folder = process.argv[2] ?? join('build', 'examples');
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), encodeImage({ width, height, pixels }));
  return join(folder, name);
}
