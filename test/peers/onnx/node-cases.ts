/** Runs cases in the form that `node_cases.py` writes: a model, its inputs, and the expected outputs as doubles. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tensorValues } from '../../../src/base/elements.js';
import { UnsupportedError } from '../../../src/base/errors.js';
import { sameShape } from '../../../src/base/shape.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import { importOnnx } from '../../../src/formats/onnx/index.js';
import { decodeModel, decodeTensorProto } from '../../../src/formats/onnx/model.js';
import { readTensorData } from '../../../src/formats/onnx/tensor-data.js';
import { storedShape } from '../../../src/formats/onnx/tensor.js';
import { dataTypeOf } from '../../../src/formats/onnx/types.js';
import type { Device } from '../../../src/gpu/compute/device.js';
import type { Graph } from '../../../src/graph/ir.js';
import { loadModel } from '../../../src/runtime/model.js';
import { repoPath, tempFolder } from '../../support/paths.js';
import { peer } from '../../support/peers.js';
import { runOk } from '../../support/process.js';

export interface NodeCase {
  readonly name: string;
  readonly operators: readonly string[];
  readonly rtol: number;
  readonly atol: number;
  /** Why TOSA cannot hold the case's tensors, if Python can tell. */
  readonly outside?: string;
  /** Whether ONNX Runtime passes the case. It is asked only of DFT and TopK. */
  readonly runtimePasses?: boolean;
  readonly model: string;
  readonly inputs: readonly string[];
  readonly outputs: readonly { readonly shape: number[]; readonly values: string }[];
}

export const bytesOf = (base64: string) => new Uint8Array(Buffer.from(base64, 'base64'));

export async function generate(script: string, args: readonly string[]): Promise<NodeCase[]> {
  const file = join(tempFolder(), 'cases.json');
  runOk((await peer('onnx')).python, ['-B', repoPath('test/peers/onnx', script), file, ...args]);
  return JSON.parse(readFileSync(file, 'utf8')) as NodeCase[];
}

/** For a case that is one static graph. */
export function importCase(testCase: NodeCase): { graph: Graph; inputs: HostTensor[] } {
  const inputs = inputsOf(testCase);
  const inputShapes = new Map(inputs.map(({ shape }, index) => [index, shape]));
  return { graph: importOnnx(bytesOf(testCase.model), { inputShapes }), inputs };
}

export function loadAndRun(testCase: NodeCase, device: Device | 'reference'): HostTensor[] {
  using model = loadModel(bytesOf(testCase.model), { device });
  return model.runSync(inputsOf(testCase));
}

export const inputsOf = ({ inputs }: NodeCase) => inputs.map((input) => toInput(decodeTensorProto(bytesOf(input))));

function toInput(proto: ReturnType<typeof decodeTensorProto>): HostTensor {
  const { type, bytes, exact } = readTensorData(proto);
  if (exact && type.name === 'int64') throw new UnsupportedError('int64 runs in 32 bits');
  return { element: type.element, shape: storedShape(proto.dims), bytes };
}

/** Describes each output that is wrong, by the case's own tolerances. */
export function mismatches(testCase: NodeCase, outputs: readonly HostTensor[]): string[] {
  const ports = decodeModel(bytesOf(testCase.model)).graph.outputs;
  return testCase.outputs.flatMap(({ shape, values }, index) => {
    const output = outputs[index];
    if (!sameShape(output.shape, storedShape(shape))) return `output ${index} is [${output.shape}], not [${shape}]`;
    const { offset, element } = dataTypeOf(ports[index].dataType!);
    if (element !== output.element) return `output ${index} is ${output.element}, not ${element}`;
    const actual = tensorValues(output).map((value) => (value < 0 ? value + 2 * offset : value));
    const expected = new Float64Array(bytesOf(values).buffer);
    // ONNX's own runner widens the tolerance for bfloat16 to two units in the last place.
    const rtol = element === 'bf16' ? Math.max(testCase.rtol, 2 ** -6) : testCase.rtol;
    const isClose = (a: number, b: number) =>
      a === b || Object.is(a, b) || (Number.isFinite(b) && Math.abs(a - b) <= testCase.atol + rtol * Math.abs(b));
    const at = expected.findIndex((value, i) => !isClose(actual[i], value));
    return at < 0 ? [] : `output ${index}[${at}] is ${actual[at]}, not ${expected[at]}`;
  });
}
