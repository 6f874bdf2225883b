/** The importer against the `onnx` package's own node tests, and against ONNX Runtime, on the reference. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ScoriaError } from '../../../src/base/errors.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import { NeedsData } from '../../../src/formats/onnx/call.js';
import { ONNX_OPERATORS } from '../../../src/formats/onnx/index.js';
import { Device } from '../../../src/gpu/compute/device.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { fuzzRuns } from '../../support/fuzz.js';
import { repoPath, tempFolder } from '../../support/paths.js';
import { peer } from '../../support/peers.js';
import { runOk } from '../../support/process.js';
import { type EdgeCase, judge } from './edge-cases.js';
import { generate, importCase, loadAndRun, mismatches, type NodeCase } from './node-cases.js';

/** What TOSA cannot express. A case may be refused for nothing else. */
const BEYOND_TOSA = /no element type|runs in 32 bits|allows at most 6|drops at random|seven digits/;

/** The stored answers of these are the numbers of NumPy's generator. */
const RANDOM = /^(Bernoulli|Multinomial|Random)/;
const TESTED_ELSEWHERE = /^(Bernoulli|Multinomial|Random|Simplified|com\.microsoft)/;

/** Cases whose stored answer Scoria misses. Each must still differ, so that this list stays true. */
const KNOWN_DIFFERENCES = [
  // It needs doubles.
  /log1p_near_negative_one_float64/,
  // These spell out log(sum(exp(x))), and expect digits that the sum has lost by the time it is near 1.
  /logsoftmax_small_log_probability_float(32|64)_.*_expanded(_ver18)?$/,
  // These expect the rounding noise of NumPy's f32 transform, 1.9e-7, where the result is 0.
  /dft_inverse(_opset19)?$/,
  // One element is two steps of f16 away: the stored answer rounds its steps elsewhere.
  /attention_4d_causal_fp16/,
];

/** Only a case that is not one static graph goes through `loadModel`, whose checks would refuse many of the doubles. */
function evaluate(testCase: NodeCase): HostTensor[] {
  try {
    const { graph, inputs } = importCase(testCase);
    return evaluateGraph(
      graph,
      inputs.filter(({ shape }) => !shape.includes(0)),
    );
  } catch (error) {
    if (error instanceof NeedsData || /is empty/.test(String(error))) return loadAndRun(testCase, 'reference');
    throw error;
  }
}

test('random chains of operators agree with ONNX Runtime', async () => {
  const cases = await generate('random_cases.py', [String(fuzzRuns(150)), process.env.SCORIA_FUZZ_SEED ?? '1']);
  expect(cases).toHaveLength(fuzzRuns(150));
  for (const testCase of cases) {
    const { graph, inputs } = importCase(testCase);
    expect(mismatches(testCase, evaluateGraph(graph, inputs)), testCase.name).toEqual([]);
  }
});

test('edge cases agree with ONNX Runtime, on the reference and on the device', async () => {
  const file = join(tempFolder(), 'edges.jsonl');
  const args = [file, String(fuzzRuns(460)), process.env.SCORIA_FUZZ_SEED ?? '1'];
  runOk((await peer('onnx')).python, ['-B', repoPath('test/peers/onnx/edge_cases.py'), ...args]);
  const lines = readFileSync(file, 'utf8').trim().split('\n');
  expect(lines).toHaveLength(fuzzRuns(460));
  using device = Device.open();
  const failures: string[] = [];
  const counts = { reference: 0, device: 0, refused: 0 };
  lines.forEach((line, index) => {
    const edge = JSON.parse(line) as EdgeCase;
    // Compiling costs ten times what the reference does.
    for (const where of index % 10 === 0 ? (['reference', 'device'] as const) : (['reference'] as const)) {
      const verdict = judge(edge, where === 'device' ? device : where);
      counts[where]++;
      if (verdict === 'refused') counts.refused++;
      else if (verdict) failures.push(`${edge.name} on the ${where}: ${verdict}`);
    }
  });
  console.log('edge cases:', counts);
  expect(failures).toEqual([]);
});

test('every node test passes, or is beyond TOSA', async () => {
  const cases = await generate('node_cases.py', ONNX_OPERATORS);
  const passed: NodeCase[] = [];
  const failures: string[] = [];
  for (const testCase of cases.filter(
    ({ outside, operators }) => !outside && !operators.some((each) => RANDOM.test(each)),
  )) {
    try {
      const wrong = mismatches(testCase, evaluate(testCase));
      const isKnown = KNOWN_DIFFERENCES.some((pattern) => pattern.test(testCase.name));
      if (wrong.length > 0 !== isKnown) failures.push(`${testCase.name}: ${wrong[0] ?? 'passes now'}`);
      if (wrong.length === 0) passed.push(testCase);
    } catch (error) {
      if (!(error instanceof ScoriaError && BEYOND_TOSA.test(error.message)))
        failures.push(`${testCase.name}: ${error}`);
    }
  }
  console.log(`${passed.length} of ${cases.length} node tests pass`);
  expect(failures).toEqual([]);
  expect(passed.length).toBeGreaterThanOrEqual(1675);
  const missed = cases.filter((each) => each.runtimePasses !== undefined && !passed.includes(each));
  expect(missed.map(({ name, runtimePasses }) => [name, runtimePasses])).toEqual([
    ['test_dft_inverse_opset19', false],
    ['test_dft_inverse', false],
    ['test_top_k_uint64', false],
  ]);
  const covered = new Set(passed.flatMap(({ operators }) => operators));
  expect(ONNX_OPERATORS.filter((operator) => !covered.has(operator) && !TESTED_ELSEWHERE.test(operator))).toEqual([]);
});
