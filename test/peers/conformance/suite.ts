/** Runs cases of Arm's conformance suite. Its reference model gives the expected results, and its verifier judges. */
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ScoriaError } from '../../../src/base/errors.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import { npyToTensor, readNpy, tensorToNpy, writeNpy } from '../../../src/formats/npy/index.js';
import { readTosa } from '../../../src/formats/tosa/index.js';
import type { Graph } from '../../../src/graph/ir.js';
import type { TosaTools } from './tools.js';

export type Execute = (graph: Graph, inputs: readonly HostTensor[]) => HostTensor[] | Promise<HostTensor[]>;

interface Description {
  readonly tosa_file: string;
  readonly ifm_name: string[];
  readonly ifm_file: string[];
  readonly ofm_name: string[];
  readonly ofm_file: string[];
  readonly expected_failure: boolean;
  readonly test_requirements: { readonly bounds_file_required: boolean };
}

export interface ConformanceCase {
  readonly name: string;
  readonly folder: string;
  readonly description: Description;
}

/** The cases of one operator, which are generated on first use and kept under `root`. */
export function casesOf(tools: TosaTools, operator: string, root: string): ConformanceCase[] {
  const folder = join(root, operator.toLowerCase());
  if (!existsSync(folder)) {
    const partial = `${folder}.partial`;
    tools.generate(operator, partial);
    rmSync(`${partial}.build`, { recursive: true, force: true });
    renameSync(partial, folder);
  }
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((path) => basename(path) === 'desc.json')
    .sort()
    .map((path) => ({
      name: basename(dirname(path)),
      folder: join(folder, dirname(path)),
      description: JSON.parse(readFileSync(join(folder, path), 'utf8')) as Description,
    }));
}

function readGraph({ folder, description }: ConformanceCase): Graph {
  return readTosa(readFileSync(join(folder, description.tosa_file)));
}

function readInputs({ folder, description }: ConformanceCase, graph: Graph): HostTensor[] {
  return graph.inputs.map(({ name, type }) => {
    const file = description.ifm_file[description.ifm_name.indexOf(name!)];
    return npyToTensor(readNpy(readFileSync(join(folder, file))), type.element);
  });
}

/** The suite makes operands constant at random. If all are, one becomes an input, or no kernel would run. */
function withAnInput(graph: Graph, inputs: HostTensor[]): [Graph, HostTensor[]] {
  if (inputs.length > 0) return [graph, inputs];
  const [{ type, constant }, ...others] = graph.nodes[0].inputs;
  const input = { type };
  const nodes = [{ ...graph.nodes[0], inputs: [input, ...others] }];
  return [{ inputs: [input], nodes, outputs: graph.outputs }, [{ ...type, bytes: constant!.read() }]];
}

function computeExpected(tools: TosaTools, { folder, description }: ConformanceCase): void {
  if (description.ofm_file.every((file) => existsSync(join(folder, file)))) return;
  const { status, stderr } = tools.referenceModel(['--test_desc', join(folder, 'desc.json'), '--precise_mode=1']);
  if (status !== 0) throw new Error(`Arm's reference model failed: ${stderr}`);
}

function verifyOutput(tools: TosaTools, { folder, description }: ConformanceCase, index: number, output: HostTensor) {
  const expected = description.ofm_file[index];
  const actual = join(folder, `actual-${process.pid}.npy`);
  const bounds = ['--bnd_result_file', join(folder, `bounds_${expected}`)];
  writeFileSync(actual, writeNpy(tensorToNpy(output)));
  const { status, stdout, stderr } = tools.verify([
    ...['--test_desc', join(folder, 'desc.json'), '--ofm_name', description.ofm_name[index]],
    ...['--imp_result_file', actual, '--ref_result_file', join(folder, expected)],
    ...(description.test_requirements.bounds_file_required ? bounds : []),
  ]);
  rmSync(actual);
  if (status !== 0) throw new Error(`${stdout}${stderr}`.trim());
}

function expectRefusal(test: ConformanceCase): void {
  try {
    readGraph(test);
  } catch (error) {
    if (error instanceof ScoriaError) return;
    throw error;
  }
  throw new Error('an illegal graph was accepted');
}

/** Throws unless a legal case gives conformant results, or an illegal one is refused. */
export async function runCase(tools: TosaTools, test: ConformanceCase, execute: Execute): Promise<void> {
  if (test.description.expected_failure) return expectRefusal(test);
  const graph = readGraph(test);
  const outputs = await execute(...withAnInput(graph, readInputs(test, graph)));
  computeExpected(tools, test);
  graph.outputs.forEach(({ name }, index) => {
    verifyOutput(tools, test, test.description.ofm_name.indexOf(name!), outputs[index]);
  });
}
