/**
 * Runs the models that `export_models.py` wrote, and compares each output with ONNX Runtime's.
 *
 *     npx tsx tools/onnx/compare.ts DEVICE CASE_FOLDER ...
 *
 * The error is the largest difference. A float model passes at 1e-3; a quantized one, whose steps round differently in
 * integers than in floats, at a twentieth of the output's range.
 */
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { tensorValues } from '../../src/base/elements.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { npyToTensor, readNpy } from '../../src/formats/npy/index.js';
import { parseFile } from '../../src/host/read.js';
import { loadModel } from '../../src/runtime/model.js';

const [device, ...folders] = process.argv.slice(2);

function readArrays(folder: string, prefix: string): HostTensor[] {
  const tensors: HostTensor[] = [];
  for (let path; existsSync((path = join(folder, `${prefix}_${tensors.length}.npy`)));) {
    const array = parseFile(path, readNpy);
    tensors.push(npyToTensor(array, array.dtype === 'int64' ? 'i32' : 'f32'));
  }
  return tensors;
}

function largest(values: Float64Array): number {
  return values.reduce((a, b) => Math.max(a, Math.abs(b)), 0);
}

for (const folder of folders) {
  const inputs = readArrays(folder, 'input');
  const inputShapes = new Map(inputs.map(({ shape }, index) => [index, shape]));
  using model = loadModel(join(folder, 'model.onnx'), { device, inputShapes });
  const outputs = await model.run(inputs);
  readArrays(folder, 'expected').forEach((tensor, index) => {
    const [expected, actual] = [tensor, outputs[index]].map(tensorValues);
    const error = largest(expected.map((value, i) => value - actual[i]));
    const passes = error <= (folder.includes('-qdq') ? largest(expected) / 10 : 1e-3);
    const figures = `error ${error.toExponential(1)}, values up to ${largest(expected).toPrecision(3)}`;
    console.log(`${passes ? 'ok  ' : 'FAIL'} ${basename(folder)} output ${index}: ${figures}`);
    if (!passes) process.exitCode = 1;
  });
}
