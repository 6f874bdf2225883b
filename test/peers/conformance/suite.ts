/** Runs cases of Arm's conformance suite. Its reference model gives the expected results, and its verifier judges. */
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ScoriaError } from '../../../src/base/errors.js';
import { elementCount } from '../../../src/base/shape.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import { npyToTensor, readNpy, tensorToNpy, writeNpy } from '../../../src/formats/npy/index.js';
import { readTosa } from '../../../src/formats/tosa/index.js';
import type { Graph } from '../../../src/graph/ir.js';
import type { TosaTools } from './tools.js';

export type Execute = (graph: Graph, inputs: readonly HostTensor[]) => HostTensor[];

interface Description {
  readonly tosa_file: string;
  readonly ifm_name: string[];
  readonly ifm_file: string[];
  readonly ofm_name: string[];
  readonly ofm_file: string[];
  readonly expected_failure: boolean;
  readonly test_details: { readonly output_shapes: number[][] };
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

/** The parts of a case's name that give types, modes and the data set, rather than shapes and windows. */
const KIND =
  /^((acc|out)?(b|i\d+|u\d+|b?f\d+(e\dm\d)?)(x[a-z]\w*)?|lclbnd\d|s\d|fs|is|full|mode\w+|nan\w*|sc\d|rm\w*|pc\d|[io]u\d|round\w*)$/;

/** Arm's model takes many seconds over a convolution with more results than this. */
const QUICK_ELEMENTS = 10_000;

function resultElements({ description }: ConformanceCase): number {
  return elementCount(description.test_details.output_shapes[0]);
}

function quickest(cases: readonly ConformanceCase[]): ConformanceCase[] {
  const limit = Math.max(QUICK_ELEMENTS, Math.min(...cases.map(resultElements)));
  return cases.filter((test) => resultElements(test) <= limit);
}

/** Up to `count` of the quicker cases of each kind, evenly spaced. */
export function sample(cases: readonly ConformanceCase[], count: number): ConformanceCase[] {
  if (count === Infinity) return [...cases];
  const kinds = new Map<string, ConformanceCase[]>();
  for (const test of cases) {
    const kind = test.name.split('_').filter((part) => KIND.test(part));
    kinds.set(kind.join(), [...(kinds.get(kind.join()) ?? []), test]);
  }
  // Each kind starts elsewhere, so that together they cover the shapes.
  return [...kinds.values()].map(quickest).flatMap((alike, start) => {
    const share = Math.min(count / alike.length, 1);
    return alike.filter((_, i) => Math.floor((i + start) * share) !== Math.floor((i + start - 1) * share));
  });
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
export function runCase(tools: TosaTools, test: ConformanceCase, execute: Execute): void {
  if (test.description.expected_failure) return expectRefusal(test);
  const graph = readGraph(test);
  const outputs = execute(...withAnInput(graph, readInputs(test, graph)));
  computeExpected(tools, test);
  graph.outputs.forEach(({ name }, index) => {
    verifyOutput(tools, test, test.description.ofm_name.indexOf(name!), outputs[index]);
  });
}
