/** Judges test cases on a device, and reduces one that fails to the few operators that matter. */
import { ScoriaError } from '../../../src/base/errors.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import type { Device } from '../../../src/gpu/compute/device.js';
import { deviceProfile } from '../../../src/gpu/compute/graph-pipeline.js';
import type { Graph, Node, Value } from '../../../src/graph/ir.js';
import { printGraph } from '../../../src/graph/print.js';
import { removeDeadNodes } from '../../../src/graph/dataflow.js';
import type { DeviceProfile } from '../../../src/compiler/plan/device.js';
import { asStored, evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import type { TestCase } from './draft.js';
import { runGuarded, type Variant } from './guarded-run.js';
import { boundGraph, findViolation } from './intervals.js';
import { withTilings } from './random-tilings.js';
import { findInvalidKernel } from './validate.js';

export function caseOf(graph: Graph, inputs: readonly HostTensor[]): TestCase {
  return { graph, inputs, expected: boundGraph(graph, inputs) };
}

/** Independent cases as one graph, which saves pipelines and makes them share the session memory. */
export function pack(cases: readonly TestCase[]): TestCase {
  const graphs = cases.map(({ graph }) => graph);
  return {
    graph: {
      inputs: graphs.flatMap(({ inputs }) => inputs),
      outputs: graphs.flatMap(({ outputs }) => outputs),
      nodes: graphs.flatMap(({ nodes }) => nodes),
    },
    inputs: cases.flatMap(({ inputs }) => inputs),
    expected: cases.flatMap(({ expected }) => expected),
  };
}

/** Says what is wrong with the treatment of a case, if anything. */
export type Judge = (testCase: TestCase) => string | undefined;

function reportingErrors(judge: Judge): Judge {
  return (testCase) => {
    try {
      return judge(testCase);
    } catch (error) {
      return String(error instanceof ScoriaError ? error.message : (error as Error).stack);
    }
  };
}

export function byResults(device: Device, variant: Variant): Judge {
  return reportingErrors(({ graph, inputs, expected }) => {
    const tiled = withTilings(variant, graph, deviceProfile(device) as DeviceProfile);
    const outputs = runGuarded(device, graph, inputs, tiled);
    const violations = outputs.map((output, i) => findViolation(expected[i], output));
    const first = violations.findIndex(Boolean);
    return first < 0
      ? undefined
      : `output ${first}: ${violations[first]} ${tiled.settings?.SCORIA_TUNING_CHOICES ?? ''}`.trim();
  });
}

export function byValidity(profile: DeviceProfile, variant: Variant): Judge {
  return reportingErrors(({ graph }) => findInvalidKernel(profile, graph, withTilings(variant, graph, profile)));
}

/** The cases that are one step smaller: with fewer outputs, with an earlier one, or with a result made an input. */
function* reductions({ graph, inputs }: TestCase): Generator<TestCase> {
  const tensors = new Map(graph.inputs.map((value, i) => [value, inputs[i]]));
  evaluateGraph(graph, inputs, (node, results) =>
    node.outputs.forEach((value, i) => tensors.set(value, asStored(results[i], value))),
  );
  const reduced = (nodes: readonly Node[], outputs: readonly Value[]): TestCase => {
    const live = removeDeadNodes({ inputs: [], nodes, outputs }).nodes;
    const made = new Set(live.flatMap((node) => node.outputs));
    const used = new Set([...live.flatMap((node) => node.inputs), ...outputs]);
    const given = [...used].filter((value) => !value.constant && !made.has(value));
    return caseOf(
      { inputs: given, nodes: live, outputs },
      given.map((value) => tensors.get(value)!),
    );
  };
  const { nodes, outputs } = graph;
  for (const node of nodes.slice(0, outputs.length > 1 ? undefined : -1))
    yield reduced(nodes, node.outputs.slice(0, 1));
  if (outputs.length > 1) for (const i of outputs.keys()) yield reduced(nodes, outputs.toSpliced(i, 1));
  for (let i = nodes.length - 2; i >= 0; i--) yield reduced(nodes.toSpliced(i, 1), outputs);
}

/** The fault of the smallest part of a failing case that still fails, with that part's text. */
function explainFault(judge: Judge, failing: TestCase, fault: string): string {
  for (const smaller of reductions(failing)) {
    const remaining = judge(smaller);
    if (remaining) return explainFault(judge, smaller, remaining);
  }
  return `${fault}\n${printGraph(failing.graph)}`;
}

/** A report on each case that fails. They run together first, and apart only if that fails. */
export function findFaults(judge: Judge, cases: ReadonlyMap<string, TestCase>): string[] {
  const whole = pack([...cases.values()]);
  const fault = judge(whole);
  if (!fault) return [];
  const reports = [...cases].flatMap(([name, single]) => {
    const own = cases.size === 1 ? fault : judge(single);
    return own ? [`${name}: ${explainFault(judge, single, own)}`] : [];
  });
  return reports.length > 0 ? reports : [`${[...cases.keys()].join(' + ')}: ${explainFault(judge, whole, fault)}`];
}
