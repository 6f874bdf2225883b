/** The device that a test file shares, and the assertions made on it. */
import { afterAll, expect } from 'vitest';
import { tensorValues } from '../../../src/base/elements.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import { Device } from '../../../src/gpu/compute/device.js';
import type { Graph } from '../../../src/graph/ir.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import type { Trial } from './campaigns.js';
import { byResults, caseOf, findFaults } from './check.js';
import { runGuarded, type Variant } from './guarded-run.js';

// Each kernel runs once on little data, so LLVM's optimiser would take most of lavapipe's time.
process.env.GALLIVM_PERF ??= 'nopt';

export const device = Device.open();
afterAll(() => device.dispose());

export const SCHEDULES: readonly Variant[] = ['gpu', 'cpu'].map((style) => ({ settings: { SCORIA_SCHEDULE: style } }));

/** Lavapipe takes seconds to compile a GPU's tiles for a large product, so there only long runs try them. */
export const AFFORDABLE: readonly Variant[] = device.kind === 'cpu' && !process.env.SCORIA_FUZZ_RUNS ? [{}] : SCHEDULES;

export function expectToPass({ cases, variant }: Trial): void {
  expect(findFaults(byResults(device, variant), cases).join('\n\n'), JSON.stringify(variant)).toBe('');
}

/** The device's results lie within TOSA's bounds. */
export function expectConformant(graph: Graph, inputs: readonly HostTensor[], variants = SCHEDULES): void {
  const testCase = caseOf(graph, inputs);
  for (const variant of variants) expect(byResults(device, variant)(testCase), JSON.stringify(variant)).toBeUndefined();
}

/** The device's results equal the reference's, byte for byte. */
export function expectExact(graph: Graph, inputs: readonly HostTensor[], variants = SCHEDULES): void {
  const expected = evaluateGraph(graph, inputs);
  for (const variant of variants) {
    runGuarded(device, graph, inputs, variant).forEach((output, i) => {
      if (Buffer.compare(output.bytes, expected[i].bytes) === 0) return;
      const [actual, wanted] = [output, expected[i]].map(tensorValues);
      const at = actual.findIndex((value, index) => !Object.is(value, wanted[index]));
      expect.fail(`element ${at} of output ${i} is ${actual[at]}, not ${wanted[at]}, with ${JSON.stringify(variant)}`);
    });
  }
}

/** Both the reference and the device give these values for the first output. */
export function expectValues(
  graph: Graph,
  inputs: readonly HostTensor[],
  values: number[],
  variants = SCHEDULES,
): void {
  const results = [
    evaluateGraph(graph, inputs),
    ...variants.map((variant) => runGuarded(device, graph, inputs, variant)),
  ];
  for (const [output] of results) expect([...tensorValues(output)]).toEqual(values);
}
