import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, it } from 'vitest';
import { testPicture } from '../../examples/picture.js';
import { decodeImage } from '../../src/host/image.js';
import { repoPath, tempFolder } from '../support/paths.js';
import { runProgram } from '../support/process.js';

const folder = tempFolder();

function pixelsOf(name) {
  const { width, pixels } = decodeImage(readFileSync(join(folder, name)));
  return (x, y) => [...pixels.subarray(4 * (y * width + x)).subarray(0, 4)];
}

function checkSobel() {
  const [width, height] = [301, 200];
  const [picture, edges] = [testPicture(width, height), pixelsOf('sobel.png')];
  const y = 76;
  for (let x = 1; x < width - 1; x++) {
    const red = (dx, dy) => picture[4 * ((y + dy) * width + x + dx)];
    const slope = (at) => Math.abs(at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1));
    expect(edges(x, y)[0]).toBe(Math.min(255, Math.round((slope(red) + slope((a, b) => red(b, a))) / 2)));
  }
}

function checkMandelbrot() {
  const at = pixelsOf('mandelbrot.png');
  expect(at(300, 160)).toEqual([0, 0, 0, 255]);
  expect(at(0, 0)[0]).toBeGreaterThan(0);
}

const EXAMPLES = {
  'start.ts': [/equal the reference's.\nTime: \d/, () => expect(pixelsOf('start.png')(128, 128)[3]).toBe(255)],
  'saxpy.ts': [/^6 12 18 24\n$/],
  'mandelbrot.ts': [/mandelbrot.png/, checkMandelbrot],
  'overlap.ts': [/^8 tiles are right/],
  'sobel.ts': [/sobel.png/, checkSobel],
  'kernel-to-model.ts': [/^18 36 54 72\n$/],
  'own-commands.ts': [/^1 4 9 16\n$/],
};

it.each(Object.keys(EXAMPLES))('%s runs with no validation message', (name) => {
  const [output, check] = EXAMPLES[name];
  // Inside the package, so that `scoria` resolves through its exports as it does for a user.
  const outfile = repoPath('build/examples', name.replace('.ts', '.mjs'));
  const entryPoints = [repoPath('examples', name)];
  buildSync({
    entryPoints,
    outfile,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    target: 'node20',
    tsconfigRaw: {},
  });
  const { status, stdout, stderr } = runProgram(process.execPath, [outfile, folder], {
    env: { SCORIA_VALIDATION: '1' },
  });
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(output);
  expect(stdout).not.toMatch(/VUID|Validation/);
  check?.();
});
