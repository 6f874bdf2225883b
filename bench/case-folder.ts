/** A case on disk, where every contender finds the same model and inputs, and leaves its outputs. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isFloat } from '../src/base/element.js';
import { ScoriaError } from '../src/base/errors.js';
import { sum } from '../src/base/math.js';
import { elementCount } from '../src/base/shape.js';
import { encodeGraph } from '../src/formats/convert/index.js';
import { encodeVgfChunks } from '../src/formats/vgf/encode.js';
import type { Graph, Node, Value } from '../src/graph/ir.js';
import { openModel } from '../src/host/model-file.js';
import { writeAtomically } from '../src/host/write.js';
import { portOf } from '../src/runtime/ports.js';
import { readSegmentGraph } from '../src/runtime/reference-runner.js';
import { Workload } from '../src/runtime/workload.js';
import { worstError } from './compare.js';
import { buildWorkload, LOOSEST_TOLERANCE, type WorkloadSize } from './workloads/index.js';
import { RandomData } from './workloads/random-data.js';

export type CaseSource = { readonly workload: string; readonly size: WorkloadSize } | { readonly file: string };

export interface CaseFacts {
  /** Two for each multiply-add of the convolutions and matrix products. */
  readonly operations: number;
  /** How long the reference takes, counted in such operations. */
  readonly work: number;
  /** For each output, the largest `worstError` allowed. */
  readonly tolerances: readonly number[];
  /** Whether the folder holds the graph in the form that `torch_peer.py` reads. */
  readonly hasTorchGraph: boolean;
}

/** The reference rounds and stores each element of each result, which costs far more than a multiply-add. */
const WORK_PER_RESULT = 30;

function multiplyAdds(node: Node): number {
  const { op, inputs, outputs } = node;
  const results = elementCount(outputs[0].type.shape);
  if (op === 'MATMUL') return results * inputs[0].type.shape[2];
  if (op === 'DEPTHWISE_CONV2D') return results * elementCount(inputs[1].type.shape.slice(0, 2));
  const perChannel = (): number => elementCount(inputs[1].type.shape.slice(1));
  if (node.op === 'TRANSPOSE_CONV2D') return (results * perChannel()) / elementCount(node.attributes.stride);
  return op === 'CONV2D' || op === 'CONV3D' ? results * perChannel() : 0;
}

function workOf(nodes: readonly Node[]): Pick<CaseFacts, 'operations' | 'work'> {
  const operations = 2 * sum(nodes.map(multiplyAdds));
  const results = sum(nodes.map(({ outputs }) => elementCount(outputs[0].type.shape)));
  return { operations, work: operations + WORK_PER_RESULT * results };
}

export class CaseFolder {
  constructor(readonly path: string) {}

  prepare(source: CaseSource, forTorch: boolean): CaseFacts {
    if ('file' in source) return this.prepareFile(source.file);
    const { graph, inputs, tolerance } = buildWorkload(source.workload, source.size);
    writeFileSync(this.modelPath, encodeGraph(graph));
    this.write(
      'input',
      inputs.map(({ bytes }) => bytes),
    );
    // PyTorch has no quantized convolutions on CUDA.
    const hasTorchGraph = forTorch && !graph.nodes.some(({ op }) => op === 'RESCALE');
    if (hasTorchGraph) this.writeTorchGraph(graph);
    return { ...workOf(graph.nodes), tolerances: graph.outputs.map(() => tolerance), hasTorchGraph };
  }

  /** The model is read whole, so that no timing includes the disk. */
  open(): { readonly workload: Workload; readonly inputs: Uint8Array[] } {
    const workload = Workload.fromVgf(readFileSync(this.modelPath));
    return { workload, inputs: workload.inputs.map((_, i) => this.read('input', i)) };
  }

  write(name: string, tensors: readonly Uint8Array[]): void {
    tensors.forEach((bytes, i) => writeFileSync(join(this.path, `${name}_${i}.bin`), bytes));
  }

  /** The `worstError` of each output that `name` left, against those that `expected` left. */
  errors(name: string, expected: string): number[] {
    using workload = Workload.fromVgf(this.modelPath);
    return workload.outputs.map(portOf).map((port, i) => {
      const [found, wanted] = [name, expected].map((each) => ({ ...port, bytes: this.read(each, i) }));
      // JSON has no infinity.
      return Math.min(worstError(found, wanted), Number.MAX_VALUE);
    });
  }

  private get modelPath(): string {
    return join(this.path, 'model.vgf');
  }

  private read(name: string, index: number): Uint8Array {
    return readFileSync(join(this.path, `${name}_${index}.bin`));
  }

  private prepareFile(file: string): CaseFacts {
    using model = openModel(file);
    writeAtomically(this.modelPath, encodeVgfChunks(model));
    using workload = Workload.fromVgf(model);
    if (!workload.isShaped)
      throw new ScoriaError('its shapes are dynamic: fix them with `scoria convert --input-shape`');
    const random = new RandomData(1);
    this.write(
      'input',
      workload.inputs.map((input) => random.inputTensor(portOf(input)).bytes),
    );
    const graphs = workload.executables.filter(({ type }) => type === 'graph');
    const nodes = graphs.flatMap((executable) => readSegmentGraph(executable).graph.nodes);
    const tolerances = workload.outputs.map((output) => (isFloat(portOf(output).element) ? LOOSEST_TOLERANCE : 0));
    return { ...workOf(nodes), tolerances, hasTorchGraph: false };
  }

  private writeTorchGraph(graph: Graph): void {
    const values = [...new Set([...graph.inputs, ...graph.nodes.flatMap((node) => [...node.inputs, ...node.outputs])])];
    const numbers = new Map(values.map((value, number) => [value, number]));
    const numbered = (list: readonly Value[]): unknown[] => list.map((value) => numbers.get(value));
    const held = values.flatMap(({ constant }, number) => (constant ? [{ number, bytes: constant.read() }] : []));
    let end = 0;
    const description = {
      types: values.map(({ type }) => type),
      constants: held.map(({ number, bytes }) => [number, end, (end += bytes.length)]),
      inputs: numbered(graph.inputs),
      outputs: numbered(graph.outputs),
      nodes: graph.nodes.map(({ op, attributes, inputs, outputs }) => ({
        op,
        attributes: op === 'RESHAPE' ? { shape: outputs[0].type.shape } : attributes,
        inputs: numbered(inputs),
        output: numbers.get(outputs[0]),
      })),
    };
    writeFileSync(join(this.path, 'graph.json'), JSON.stringify(description));
    writeFileSync(join(this.path, 'constants.bin'), Buffer.concat(held.map(({ bytes }) => bytes)));
  }
}
