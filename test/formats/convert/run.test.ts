/** Converted models on a Vulkan device, through the layers. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tensorValues } from '../../../src/base/elements.js';
import { convertModel } from '../../../src/formats/convert/index.js';
import { npyToTensor, readNpy } from '../../../src/formats/npy/index.js';
import { encodeVgf } from '../../../src/formats/vgf/index.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { loadModel } from '../../../src/runtime/model.js';
import { validatedDevice } from '../../support/device.js';
import { describeExtra } from '../../support/extras.js';
import { sharedPath } from '../../support/paths.js';
import { inputsFor, SHADER_MODELS, withShaders } from './models.js';

const device = validatedDevice();

test.for(Object.entries(SHADER_MODELS))('%s', ([, graph]) => {
  using model = loadModel(encodeVgf(convertModel(withShaders(graph))), { device });
  const inputs = inputsFor(graph);
  const [actual, expected] = [model.runSync(inputs), evaluateGraph(graph, inputs)].map(([output]) =>
    tensorValues(output),
  );
  expect([...actual]).toEqual([...expected].map((value) => expect.closeTo(value, 4)));
});

describeExtra('shared', 'real TOSA files', () => {
  test.for([
    ['add-f32', 2],
    ['conv2d-f32', 1],
  ] as const)("%s gives TensorFlow Lite's result", ([name, inputCount]) => {
    const folder = sharedPath('models/tosa', name);
    const load = (file: string) => npyToTensor(readNpy(readFileSync(join(folder, `${file}.npy`))), 'f32');
    using model = loadModel(join(folder, 'model.tosa'), { device });
    const [output] = model.runSync(Array.from({ length: inputCount }, (_, index) => load(`placeholder_${index}`)));
    const expected = load('tflite_result');
    const values = tensorValues(output);
    expect(output.shape).toEqual(expected.shape);
    expect(Math.max(...tensorValues(expected).map((value, index) => Math.abs(value - values[index])))).toBeLessThan(
      1e-5,
    );
  });
});
