/** A folder with the files that the manual's examples name. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tensorOf, tensorValues } from '../../src/base/elements.js';
import { range } from '../../src/base/math.js';
import { npyToTensor, readNpy, tensorToNpy, writeNpy } from '../../src/formats/npy/index.js';
import { encodeImage, type RgbaImage } from '../../src/host/image.js';
import { encodeModel } from '../formats/onnx/encode.js';
import { CLASSIFIER, ENCODER, noise, UPSCALER } from '../formats/onnx/models.js';
import { tempFolder } from '../support/paths.js';
import { type ProgramOptions, runScoria } from '../support/process.js';

export const LABELS = ['basalt', 'granite', 'obsidian', 'pumice', 'scoria'];

export function picture(width: number, height: number): RgbaImage {
  const pixels = range(width * height).flatMap((at) => [(7 * at) % 256, (11 * Math.floor(at / width)) % 256, 90, 255]);
  return { width, height, pixels: Uint8Array.from(pixels) };
}

export function workspace() {
  const folder = tempFolder();
  const path = (name: string) => join(folder, name);
  const files = {
    'classifier.onnx': encodeModel(CLASSIFIER),
    'upscaler.onnx': encodeModel(UPSCALER),
    'encoder.onnx': encodeModel(ENCODER),
    'input.npy': writeNpy(tensorToNpy(tensorOf('f32', [1, 3, 16, 16], noise([1, 3, 16, 16]).values!))),
    'ids.npy': writeNpy(tensorToNpy(tensorOf('i48', [1, 6], [3, 1, 4, 1, 5, 9]))),
    'photo.jpg': encodeImage(picture(40, 30), 'jpeg'),
    'small.png': encodeImage(picture(12, 9)),
    'labels.txt': `${LABELS.join('\n')}\n`,
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(path(name), content);
  const scoria = (line: string, env?: ProgramOptions['env']) => runScoria(line.split(' '), { cwd: folder, env });
  return {
    folder,
    path,
    scoria,
    /** The report of a command that ends with `status`. */
    report(line: string, env?: ProgramOptions['env'], status = 0) {
      const outcome = scoria(`${line} --json`, env);
      if (outcome.status !== status)
        throw new Error(`${line} gave ${outcome.status}\n${outcome.stdout}${outcome.stderr}`);
      return JSON.parse(outcome.stdout);
    },
    floats: (name: string) => [...tensorValues(npyToTensor(readNpy(readFileSync(path(name))), 'f32'))],
  };
}
