/** The model that is run on each platform, with one input and the bytes that it must give. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildWorkload } from '../../bench/workloads/index.js';
import { ScoriaError } from '../../src/base/errors.js';
import { encodeGraph } from '../../src/formats/convert/index.js';
import { tensorToNpy, writeNpy } from '../../src/formats/npy/index.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import { writeTree } from '../support/files.js';

export interface Sample {
  readonly model: string;
  readonly input: string;
  readonly expected: string;
}

/** The benchmarks' int8 MobileNetV2 at their small scale, with the output of the CPU reference. */
export function writeDefaultSample(folder: string): Sample {
  const { graph, inputs } = buildWorkload('mobilenetv2-int8', { small: true });
  writeTree(folder, {
    'model.vgf': encodeGraph(graph),
    'input.npy': writeNpy(tensorToNpy(inputs[0])),
    'expected.npy': writeNpy(tensorToNpy(evaluateGraph(graph, inputs)[0])),
  });
  const [model, input, expected] = ['model.vgf', 'input.npy', 'expected.npy'].map((file) => join(folder, file));
  return { model, input, expected };
}

export function expectOutput(output: string, { expected }: Sample): void {
  if (!readFileSync(output).equals(readFileSync(expected)))
    throw new ScoriaError(`the output differs from ${expected}`);
}
